package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

// serveProbes answers /healthz while the process runs, and /readyz while it could approve. A
// standby is ready too, or a rolling update would never get past it.
func (w *watchRun) serveProbes() (stop func(), err error) {
	if w.listen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", w.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(answer http.ResponseWriter, _ *http.Request) { fmt.Fprintln(answer, "ok") })
	routes.HandleFunc("GET /readyz", func(answer http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), 3*time.Second)
		defer cancel()
		if client := w.started.Load(); client == nil {
			http.Error(answer, "starting", http.StatusServiceUnavailable)
		} else if client.Ping(ctx) != nil {
			http.Error(answer, "the API does not answer", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(answer, "ok")
		}
	})
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // if it ends early, the liveness probe tells
	w.logf("answering probes at %s", listener.Addr())
	return func() { _ = server.Close() }, nil
}
