package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/kube/credential"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/provision"
)

func init() { commands = append(commands, (*app).kubeconfigCommand) }

// kubeconfigRun is one call of `installer kubeconfig`.
type kubeconfigRun struct {
	*app
	node, account string
	ttl           time.Duration
	force         bool
}

func (a *app) kubeconfigCommand() *cobra.Command {
	k := &kubeconfigRun{app: a}
	cmd := &cobra.Command{
		Use:   "kubeconfig (--node NAME | --service-account node-bootstrapper)",
		Short: "Print an expiring kubeconfig with which a host can ask to join",
		Long: `Print a bootstrap kubeconfig, for installer bootstrap or for a kubelet. It can ask for a certificate,
read the request back, and do nothing else; installer approve decides on the request.

With --node it is good for that name alone. With --service-account it is shared, and good for any
listed name that has no Node yet; the account is created if it is missing. Keep either one secret.`,
		Example: `  installer kubeconfig --node node7 | ssh node7 sudo installer bootstrap --kubeconfig -
  installer kubeconfig --service-account node-bootstrapper --ttl 24h >bootstrap.kubeconfig`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return k.print(cmd.Context()) },
	}
	a.addClusterFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&k.node, "node", "", "a token for the node `NAME` alone")
	flags.StringVar(&k.account, "service-account", "", "a token of the shared account `[NAMESPACE/]node-bootstrapper` (default namespace kube-system)")
	flags.DurationVar(&k.ttl, "ttl", time.Hour, "how long the token is good for")
	flags.BoolVar(&k.force, "force", false, "mint a token for the name of a Node that is alive, which lets its holder take that node over")
	flags.DurationVar(&a.connect.timeout, "connect-timeout", time.Minute, "how long to keep trying an API that does not answer")
	return cmd
}

func (k *kubeconfigRun) validate() error {
	switch {
	case (k.node == "") == (k.account == ""):
		return errors.New("give either --node NAME or --service-account " + kube.BootstrapAccount)
	case k.ttl < time.Second:
		return errors.New("--ttl must be at least 1s, such as 1h: the token always expires")
	case k.connect.timeout <= 0:
		return errors.New("--connect-timeout must be above zero, such as 30s")
	case k.node != "":
		return nodespec.CheckName(k.node)
	case k.force:
		return errors.New("--force is for --node")
	case k.ttl < credential.MinSharedTTL:
		return fmt.Errorf("--ttl must be at least %s for a service account, as the API gives no less", credential.MinSharedTTL)
	}
	return nil
}

func (k *kubeconfigRun) print(ctx context.Context) error {
	k.node = strings.ToLower(strings.TrimSpace(k.node))
	if err := k.validate(); err != nil {
		return err
	}
	k.cluster.Log = func(message string) { fmt.Fprintln(k.stderr, message) }
	client, err := kube.New(k.cluster)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, k.connect.timeout)
	defer cancel()
	version, err := client.Version(ctx)
	if err != nil {
		return err
	}
	info, err := client.Info(ctx, version)
	if err != nil {
		return err
	}
	if info, err = client.WithRootCAs(ctx, info); err != nil {
		return err
	}
	minted, err := k.mint(ctx, client)
	if err != nil {
		return err
	}
	endpoint := info.PublishedEndpoint
	if endpoint == "" {
		endpoint = client.Server()
		k.report.Warn("the cluster publishes no address, so the kubeconfig has this machine's: " + endpoint + "; hosts must reach it too")
	}
	if err := k.printSecret(nodeconfig.BootstrapKubeconfig(endpoint, info.ServerCA(), minted.Token).Content); err != nil {
		return fmt.Errorf("cannot write the kubeconfig: %w", err)
	}
	fmt.Fprintf(k.stderr, "this kubeconfig is a secret, and expires at %s\n", minted.Expires.UTC().Format(time.RFC3339))
	return nil
}

func (k *kubeconfigRun) mint(ctx context.Context, client *kube.Client) (credential.Credential, error) {
	if k.account != "" {
		namespace, name, qualified := strings.Cut(k.account, "/")
		if !qualified {
			namespace, name = kube.Namespace, k.account
		}
		return credential.Shared(ctx, client, namespace, name, k.ttl)
	}
	if !k.force {
		if err := checkTokenIsHarmless(ctx, client, k.node); err != nil {
			return credential.Credential{}, err
		}
	}
	return credential.ForNode(ctx, client, k.node, k.ttl)
}

// checkTokenIsHarmless fails if whoever is handed a token for a node's name could pass for a live node.
func checkTokenIsHarmless(ctx context.Context, client *kube.Client, node string) error {
	if alive, err := provision.IsAlive(ctx, client, node); err != nil {
		return err
	} else if alive {
		return failure.New(failure.NameTaken, fmt.Sprintf("Node %s is alive, and a token for its name would let the holder take it over", node),
			"if it is for that very machine, or one that replaces it, pass --force")
	}
	unbound, err := client.TokensAutoApproved(ctx)
	if err != nil || !unbound {
		return err
	}
	return failure.New(failure.Usage, "the cluster itself approves any node name for the group "+csr.TokenGroup+", so a token for "+node+" could take over any node",
		"take system:bootstrappers out of the binding that grants certificatesigningrequests/nodeclient; or pass --force")
}
