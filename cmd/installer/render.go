package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/cert"

	"github.com/installer/installer/internal/base/atomicfile"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/base/textfile"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/kube/credential"
	"github.com/installer/installer/internal/provision"
	"github.com/installer/installer/internal/provision/server"
)

func init() { commands = append(commands, (*app).renderCommand) }

// rendering is one call of render.
type rendering struct {
	provisioning
	role, host, format, file string
	pointer, caFile          string
	force                    bool
}

func (a *app) renderCommand() *cobra.Command {
	r := &rendering{provisioning: provisioning{app: a}}
	cmd := &cobra.Command{
		Use:   "render (--role ROLE | --host NAME)",
		Short: "Print the Ignition or cloud-init config that a new host boots with",
		Long: `Print the config that makes a host a node at its first boot, with no SSH.

A worker's holds a bootstrap credential, which expires; installer approve lets the host in. A
master's holds none: it prepares the host, and installer join completes it. With --pointer, it is a
small config that fetches the rest from installer serve, and does not expire.`,
		Example: `  installer render -i hosts.yaml --role worker --output-file worker.ign
  installer render -i hosts.yaml --host node1 --format cloud-init --ttl 1h
  installer render --role worker --pointer https://10.0.0.5:22623 --secrets secrets --tls-ca ca.crt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return r.run(cmd) },
	}
	r.addFlags(cmd, 24*time.Hour)
	a.addConnectTimeoutFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.role, "role", "", "for any host that is a `worker|master`")
	flags.StringVar(&r.host, "host", "", "for the inventory's host `NAME` alone")
	flags.StringVar(&r.format, "format", "ignition", "write `ignition|cloud-init`")
	flags.StringVar(&r.file, "output-file", "", "write to `FILE`, with mode 0600, in place of stdout")
	flags.StringVar(&r.pointer, "pointer", "", "only point at installer serve, at `URL`")
	flags.StringVar(&r.caFile, "tls-ca", "", "with --pointer, trust the CA in `FILE` (default the host's own CAs)")
	flags.BoolVar(&r.force, "force", false, "with --host, render for a Node that is alive, which lets the config's holder take that node over")
	cmd.MarkFlagsOneRequired("role", "host")
	cmd.MarkFlagsMutuallyExclusive("role", "host")
	cmd.MarkFlagsRequiredTogether("pointer", "secrets")
	cmd.MarkFlagsMutuallyExclusive("pointer", "ttl")
	cmd.MarkFlagsMutuallyExclusive("pointer", "node-config")
	return cmd
}

func (r *rendering) run(cmd *cobra.Command) error {
	if r.role == "control-plane" { // as node_role spells it
		r.role = "master"
	}
	subject, isPointer := provision.Subject{Kind: provision.Role, Name: r.role}, cmd.Flags().Changed("pointer")
	if cmd.Flags().Changed("host") {
		subject = provision.Subject{Kind: provision.Host, Name: r.host}
	}
	if err := errors.Join(subject.Check(), r.checkTTL(), r.connect.validate(cmd), r.checkFlags(subject, isPointer)); err != nil {
		return err
	}
	profile, err := r.readProfile(cmd.Context(), subject, isPointer)
	if err != nil {
		return err
	}
	var text []byte
	if isPointer {
		text, err = r.makePointer(subject)
	} else {
		text, err = r.makeConfig(cmd.Context(), profile)
	}
	if err != nil {
		return err
	}
	if r.file != "" {
		return atomicfile.WritePrivate(r.file, text)
	}
	return r.printSecret(text)
}

func (r *rendering) checkFlags(subject provision.Subject, isPointer bool) error {
	switch {
	case r.format != "ignition" && r.format != "cloud-init":
		return fmt.Errorf("--format is ignition or cloud-init, not %q", r.format)
	case isPointer && r.format != "ignition":
		return errors.New("--pointer is for Ignition: cloud-init's #include can send no secret")
	case !isPointer && r.caFile != "":
		return errors.New("--tls-ca needs --pointer")
	case !isPointer && subject.Kind == provision.Host && len(r.source.inventories) == 0:
		return errors.New("--host needs --inventory")
	case r.force && (isPointer || subject.Kind != provision.Host):
		return errors.New("--force is for --host, without --pointer")
	case r.file != "":
		return atomicfile.Check(r.file)
	}
	return nil
}

// readProfile is only a check for a pointer, which needs no inventory.
func (r *rendering) readProfile(ctx context.Context, subject provision.Subject, isPointer bool) (*provision.Profile, error) {
	if isPointer && len(r.source.inventories) == 0 {
		return nil, nil
	}
	read, err := r.catalogReader(ctx, func(warnings []string) { r.report.Warn(warnings...) })
	if err != nil {
		return nil, err
	}
	catalog, err := read()
	if err != nil {
		return nil, err
	}
	profile, err := catalog.Profile(subject)
	if err != nil && !errors.Is(err, provision.ErrUnknown) {
		return nil, failure.From(err, failure.InventoryInvalid)
	}
	return profile, err
}

func (r *rendering) makePointer(subject provision.Subject) ([]byte, error) {
	address, err := url.Parse(r.pointer)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" || address.User != nil {
		return nil, errors.New("--pointer takes the URL of installer serve, such as https://10.0.0.5:22623")
	}
	if address.Scheme == "http" {
		r.report.Warn("over plain HTTP, anyone on the way can read the secret and change the config")
	}
	secret, err := server.ReadSecret(r.secrets, subject)
	if err != nil {
		return nil, err
	}
	ca, err := r.readCA()
	if err != nil {
		return nil, err
	}
	return provision.Pointer(address, subject, secret, ca)
}

// readCA returns the certificates alone, as the file may hold their key too.
func (r *rendering) readCA() ([]byte, error) {
	if r.caFile == "" {
		return nil, nil
	}
	text, err := textfile.Read(r.caFile)
	if err != nil {
		return nil, err
	}
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", r.caFile)
	}
	return cert.EncodeCertificates(certificates...)
}

func (r *rendering) makeConfig(ctx context.Context, profile *provision.Profile) ([]byte, error) {
	client, err := kube.New(r.cluster)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.connect.timeout)
	defer cancel()
	facts, err := provision.ReadCluster(ctx, client, r.nodeConfig)
	if err != nil {
		return nil, err
	}
	if err := facts.Check(profile); err != nil {
		return nil, err
	}
	// First with no token, so that a config that is not valid leaves none behind.
	text, err := r.encode(profile.Config(facts, ""))
	if err != nil {
		return nil, err
	}
	if !profile.JoinsByItself() {
		r.report.Warn("a master's config holds no credential and no CA key; once the host has booted, installer join completes it")
		return text, nil
	}
	if name := profile.Spec.Name; name != "" && !r.force {
		if err := checkTokenIsHarmless(ctx, client, name); err != nil {
			return nil, err
		}
	}
	minted, err := profile.Mint(ctx, client, r.ttl)
	if err != nil {
		return nil, err
	}
	r.warnOfExpiry(minted, client.Now())
	return r.encode(profile.Config(facts, minted.Token))
}

func (r *rendering) warnOfExpiry(minted credential.Credential, now time.Time) {
	r.report.Warn(fmt.Sprintf("this config holds a credential that expires at %s, in %s; a host that boots later can't join (--pointer does not expire)",
		minted.Expires.UTC().Format(time.RFC3339), minted.Expires.Sub(now).Round(time.Minute)))
}

func (r *rendering) encode(config provision.Config) ([]byte, error) {
	if r.format == "cloud-init" {
		return config.CloudInit()
	}
	return config.Ignition(provision.NewestSpec)
}
