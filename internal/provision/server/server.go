// Package server is the HTTP server of installer serve. It gives a booting host that shows the right secret its
// config from package provision, as Ignition or cloud-init.
package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/installer/installer/internal/provision"
)

const (
	// answerTimeout is below the 10 s after which Ignition gives up on an answer's headers.
	answerTimeout   = 8 * time.Second
	shutdownTimeout = 10 * time.Second
)

// Options set up a Server.
type Options struct {
	// CertFile and KeyFile are empty for plain HTTP.
	CertFile, KeyFile string
	SecretsDir        string
	// Catalog reads the inventory.
	Catalog func() (*provision.Catalog, error)
	Issuer  Issuer
	// Log is called from any goroutine, and never with a secret.
	Log func(message string)
}

// Issuer is the cluster's part in a config.
type Issuer interface {
	// Ready returns nil if configs can be issued.
	Ready(ctx context.Context) error
	// Issue completes a profile. An error means "not yet", unless it is errLeft.
	Issue(ctx context.Context, profile *provision.Profile) (provision.Config, error)
}

// Server is an http.Handler that can also listen.
type Server struct {
	http.ServeMux
	options     Options
	secrets     reloader[secrets]
	catalog     reloader[*provision.Catalog]
	certificate reloader[*tls.Certificate]
	limiter     *limiter
}

// New reads and checks every file. It does not need the cluster.
func New(options Options) (*Server, error) {
	s := &Server{options: options, limiter: newLimiter()}
	// An unreadable secret is dropped, not kept from the last reading: its file may have been removed to revoke it.
	s.secrets.read = func(secrets) (secrets, error) { return readSecrets(options.SecretsDir) }
	s.secrets.complain = func(err error) { s.logf("%v", err) }
	s.catalog.read, s.catalog.complain = orLast(options.Catalog), s.keeping("inventory")
	s.certificate.read, s.certificate.complain = orLast(s.readCertificate), s.keeping("certificate")
	for _, start := range []func() error{s.certificate.start, s.secrets.start, s.catalog.start, s.checkSubjects} {
		if err := start(); err != nil {
			return nil, err
		}
	}
	s.route()
	return s, nil
}

func orLast[T any](read func() (T, error)) func(T) (T, error) {
	return func(last T) (T, error) {
		value, err := read()
		if err != nil {
			return last, err
		}
		return value, nil
	}
}

func (s *Server) keeping(what string) func(error) {
	return func(err error) { s.logf("keeping the %s that was last read: %v", what, err) }
}

func (s *Server) readCertificate() (*tls.Certificate, error) {
	if s.options.CertFile == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(s.options.CertFile, s.options.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificate %s with the key %s: %w",
			s.options.CertFile, s.options.KeyFile, err)
	}
	return &pair, nil
}

// Serve answers until ctx ends, and then lets the requests under way finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: 30 * time.Second, IdleTimeout: 30 * time.Second,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       log.New(io.Discard, "", 0), // failed handshakes, of which anyone can cause a flood
	}
	if s.options.CertFile != "" {
		listener = tls.NewListener(listener, &tls.Config{
			MinVersion:     tls.VersionTLS12,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificate.get(), nil },
		})
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func (s *Server) logf(format string, args ...any) { s.options.Log(fmt.Sprintf(format, args...)) }
