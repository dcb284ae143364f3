package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/kube"
	"github.com/installer/installer/internal/kube/credential"
	"github.com/installer/installer/internal/model/csr"
	"github.com/installer/installer/internal/model/nodeconfig"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/internal/provision"
)

// Kubeconfig prints an expiring kubeconfig with which a host can ask to join: for one Node, or for a shared Account.
type Kubeconfig struct {
	Cluster             Cluster
	Node, Account       string
	TTL, ConnectTimeout time.Duration
	Force               bool
}

func (k Kubeconfig) validate() error {
	switch {
	case (k.Node == "") == (k.Account == ""):
		return errors.New("give either --node NAME or --service-account " + kube.BootstrapAccount)
	case k.TTL < time.Second:
		return errors.New("--ttl must be at least 1s, such as 1h: the token always expires")
	case k.Node != "":
		return nodespec.CheckName(k.Node)
	case k.Force:
		return errors.New("--force is for --node")
	case k.TTL < credential.MinSharedTTL:
		return fmt.Errorf("--ttl must be at least %s for a service account, as the API gives no less",
			credential.MinSharedTTL)
	}
	return nil
}

func (k Kubeconfig) Run(ctx context.Context, s *Session) error {
	k.Node = strings.ToLower(strings.TrimSpace(k.Node))
	if err := k.validate(); err != nil {
		return err
	}
	client, err := k.Cluster.client(func(message string) { fmt.Fprintln(s.Stderr, message) })
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, k.ConnectTimeout)
	defer cancel()
	info, err := readCluster(ctx, client)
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
	endpoint := cmp.Or(info.PublishedEndpoint, info.Server)
	if info.PublishedEndpoint == "" {
		s.Report.Warn("the cluster publishes no address, so the kubeconfig has this machine's: " + endpoint +
			"; hosts must reach it too")
	}
	kubeconfig := nodeconfig.BootstrapKubeconfig(endpoint, info.ServerCA(), minted.Token)
	if err := s.printSecret(kubeconfig.Content); err != nil {
		return fmt.Errorf("cannot write the kubeconfig: %w", err)
	}
	fmt.Fprintf(s.Stderr, "this kubeconfig is a secret, and expires at %s\n", minted.Expires.UTC().Format(time.RFC3339))
	return nil
}

func (k Kubeconfig) mint(ctx context.Context, client *kube.Client) (credential.Credential, error) {
	if k.Account != "" {
		namespace, name, qualified := strings.Cut(k.Account, "/")
		if !qualified {
			namespace, name = kube.Namespace, k.Account
		}
		return credential.Shared(ctx, client, namespace, name, k.TTL)
	}
	if !k.Force {
		if err := checkTokenIsHarmless(ctx, client, k.Node); err != nil {
			return credential.Credential{}, err
		}
	}
	return credential.ForNode(ctx, client, k.Node, k.TTL)
}

// checkTokenIsHarmless fails if whoever is handed a token for a node's name could pass for a live node.
func checkTokenIsHarmless(ctx context.Context, client *kube.Client, name string) error {
	if alive, err := provision.IsAlive(ctx, client, name); err != nil {
		return err
	} else if alive {
		return failure.New(failure.NameTaken,
			"Node "+name+" is alive, and a token for its name would let the holder take it over",
			"if it is for that very machine, or one that replaces it, pass --force")
	}
	unbound, err := client.TokensAutoApproved(ctx)
	if err != nil || !unbound {
		return err
	}
	return failure.New(failure.Usage,
		"the cluster itself approves any node name for the group "+csr.TokenGroup+
			", so a token for "+name+" could take over any node",
		"take system:bootstrappers out of the binding that grants certificatesigningrequests/nodeclient; "+
			"or pass --force")
}
