package action

import (
	"cmp"
	"context"
	"errors"
	"log"
	"net"

	"github.com/installer/installer/internal/provision/server"
	"github.com/installer/installer/internal/report"
)

// Serve serves new hosts their Ignition config, until stopped.
type Serve struct {
	Provisioning
	Listen, CertFile, KeyFile string
	PlainHTTP                 bool
}

func (v Serve) checkFlags() error {
	switch {
	case v.Secrets == "":
		return errors.New("name the directory of secrets with --secrets DIR")
	case v.PlainHTTP && v.CertFile+v.KeyFile != "":
		return errors.New("--plain-http takes no --tls-cert or --tls-key")
	case !v.PlainHTTP && (v.CertFile == "" || v.KeyFile == ""):
		return errors.New("give --tls-cert FILE and --tls-key FILE; or --plain-http, behind a proxy that provides TLS")
	}
	return v.checkTTL()
}

func (v Serve) Run(ctx context.Context, s *Session) error {
	r, err := v.newReader(s, "serve")
	if err := cmp.Or(err, v.checkFlags()); err != nil {
		return err
	}
	logger := log.New(s.Stderr, "", log.LstdFlags|log.LUTC)
	say := func(message string) { logger.Print(report.Printable(message)) }
	catalog, err := r.catalogReader(ctx, func(warnings ...string) {
		for _, warning := range warnings {
			say("warning: " + warning)
		}
	})
	if err != nil {
		return err
	}
	client, err := v.Cluster.client(nil)
	if err != nil {
		return err
	}
	configs, err := server.New(server.Options{
		CertFile: v.CertFile, KeyFile: v.KeyFile, SecretsDir: v.Secrets, Catalog: catalog, Log: say,
		Issuer: &server.ClusterIssuer{Client: client, NodeConfig: v.NodeConfig, TTL: v.TTL, Log: say},
	})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", v.Listen)
	if err != nil {
		return err
	}
	if v.PlainHTTP {
		say("warning: without TLS, anyone on the way can read the secrets and credentials")
	}
	say("listening on " + listener.Addr().String())
	return configs.Serve(ctx, listener)
}
