package action

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/installer/installer/internal/kube"
)

// serveProbes answers /healthz while the process runs, and /readyz while it could approve. A standby is
// ready too, or a rolling update would never get past it. client returns nil while it is starting.
func serveProbes(address string, client func() *kube.Client, log func(string)) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(answer http.ResponseWriter, _ *http.Request) { fmt.Fprintln(answer, "ok") })
	routes.HandleFunc("GET /readyz", func(answer http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithTimeout(request.Context(), 3*time.Second)
		defer cancel()
		if started := client(); started == nil {
			http.Error(answer, "starting", http.StatusServiceUnavailable)
		} else if started.Ping(ctx) != nil {
			http.Error(answer, "the API does not answer", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(answer, "ok")
		}
	})
	probes := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	go func() { _ = probes.Serve(listener) }() // if it ends early, the liveness probe tells
	log("answering probes at " + listener.Addr().String())
	return func() { _ = probes.Close() }, nil
}
