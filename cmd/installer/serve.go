package main

import (
	"context"
	"errors"
	"log"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/provision/server"
	"github.com/installer/installer/internal/report"
)

func init() { commands = append(commands, (*app).serveCommand) }

// serving is one call of serve.
type serving struct {
	provisioning
	listen, certFile, keyFile string
	plainHTTP                 bool
}

func (a *app) serveCommand() *cobra.Command {
	s := &serving{provisioning: provisioning{app: a}}
	cmd := &cobra.Command{
		Use:   "serve --secrets DIR --tls-cert FILE --tls-key FILE",
		Short: "Serve new hosts their Ignition config, over HTTPS",
		Long: `Serve the configs of installer render, each with a short-lived credential, until stopped.

  GET /ign/v1/role/ROLE, /ignition?profile=ROLE   with the secret in DIR/role-ROLE
  GET /ign/v1/host/NAME                           with the secret in DIR/host-NAME
  GET /healthz, /readyz

A request carries its secret as "Authorization: Bearer SECRET"; installer render --pointer makes a
config that does. Changes to the inventory, the secrets and the certificate need no restart.`,
		Example: `  mkdir -m 700 secrets && head -c 32 /dev/urandom | base64 >secrets/role-worker
  installer serve -i hosts.yaml --secrets secrets --tls-cert tls.crt --tls-key tls.key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	s.addFlags(cmd, 30*time.Minute)
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", ":22623", "listen on `ADDR`")
	flags.StringVar(&s.certFile, "tls-cert", "", "the server's certificate `FILE`, with any intermediates")
	flags.StringVar(&s.keyFile, "tls-key", "", "the certificate's key `FILE`")
	flags.BoolVar(&s.plainHTTP, "plain-http", false, "serve without TLS, as behind a proxy that provides it")
	return cmd
}

func (s *serving) checkFlags() error {
	switch {
	case s.secrets == "":
		return errors.New("name the directory of secrets with --secrets DIR")
	case s.plainHTTP && s.certFile+s.keyFile != "":
		return errors.New("--plain-http takes no --tls-cert or --tls-key")
	case !s.plainHTTP && (s.certFile == "" || s.keyFile == ""):
		return errors.New("give --tls-cert FILE and --tls-key FILE; or --plain-http, behind a proxy that provides TLS")
	}
	return s.checkTTL()
}

func (s *serving) run(ctx context.Context) error {
	if err := s.checkFlags(); err != nil {
		return err
	}
	logger := log.New(s.stderr, "", log.LstdFlags|log.LUTC)
	say := func(message string) { logger.Print(report.Printable(message)) }
	catalog, err := s.catalogReader(ctx, func(warnings []string) {
		for _, warning := range warnings {
			say("warning: " + warning)
		}
	})
	if err != nil {
		return err
	}
	client, err := kube.New(s.cluster)
	if err != nil {
		return err
	}
	server, err := server.New(server.Options{
		CertFile: s.certFile, KeyFile: s.keyFile, SecretsDir: s.secrets, Catalog: catalog, Log: say,
		Issuer: &server.ClusterIssuer{Client: client, NodeConfig: s.nodeConfig, TTL: s.ttl, Log: say},
	})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return err
	}
	if s.plainHTTP {
		say("warning: without TLS, anyone on the way can read the secrets and credentials")
	}
	say("listening on " + listener.Addr().String())
	return server.Serve(ctx, listener)
}
