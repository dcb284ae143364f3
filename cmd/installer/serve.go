package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/action"
)

func init() { commands = append(commands, app.serveCommand) }

func (a app) serveCommand() *cobra.Command {
	serve := &action.Serve{}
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
		RunE: a.runs(serve),
	}
	flags := cmd.Flags()
	addProvisioningFlags(flags, &serve.Provisioning, 30*time.Minute)
	flags.StringVar(&serve.Listen, "listen", ":22623", "listen on `ADDR`")
	flags.StringVar(&serve.CertFile, "tls-cert", "", "the server's certificate `FILE`, with any intermediates")
	flags.StringVar(&serve.KeyFile, "tls-key", "", "the certificate's key `FILE`")
	flags.BoolVar(&serve.PlainHTTP, "plain-http", false, "serve without TLS, as behind a proxy that provides it")
	return cmd
}
