package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/provision"
	"github.com/installer/installer/inventory"
)

// provisioning is what render and serve share.
type provisioning struct {
	*app
	nodeConfig, secrets string
	ttl                 time.Duration
}

func (p *provisioning) addFlags(cmd *cobra.Command, ttl time.Duration) {
	p.addSourceFlags(cmd)
	p.addClusterFlags(cmd)
	flags := cmd.Flags()
	flags.Lookup("limit").Hidden = true
	flags.StringVar(&p.nodeConfig, "node-config", "", "add the kubelet settings in the ConfigMap `NAMESPACE/NAME`")
	flags.StringVar(&p.secrets, "secrets", "", "the `DIR` of bearer secrets, one a file, named role-ROLE or host-NAME")
	flags.DurationVar(&p.ttl, "ttl", ttl, "how long a config's credential lasts; a role's lasts at least 10m")
}

func (p *provisioning) checkTTL() error {
	if p.ttl < time.Minute {
		return errors.New("--ttl must be at least 1m, for a host to boot in")
	}
	return nil
}

// catalogReader returns what reads the inventory as it is at each call. warn hears of the first reading.
func (p *provisioning) catalogReader(ctx context.Context, warn func([]string)) (func() (*provision.Catalog, error), error) {
	if p.source.limited {
		return nil, errors.New("--limit has no meaning here: a config is that of one role or host")
	}
	s, err := p.readSecretsAndExtra(ctx)
	if err != nil {
		return nil, err
	}
	sources := p.source.inventories
	if len(sources) == 0 {
		sources = []string{","} // a list of no hosts
	}
	var first sync.Once
	read := func() (*provision.Catalog, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		inv, err := inventory.Load(ctx, sources, p.inventoryOptions(s))
		if err != nil {
			return nil, failure.From(err, failure.InventoryInvalid)
		}
		catalog, warnings, err := provision.NewCatalog(inv, s.extra, &s.files)
		first.Do(func() { warn(append(inv.Warnings(), warnings...)) })
		if err != nil {
			return nil, failure.From(err, failure.InventoryInvalid)
		}
		return catalog, nil
	}
	if slices.ContainsFunc(sources, isStream) {
		return sync.OnceValues(read), nil
	}
	return read, nil
}

// isStream reports whether an inventory can be read only once, as stdin and <(command) can.
func isStream(source string) bool {
	info, err := os.Stat(source)
	return source == "-" || err == nil && !info.IsDir() && !info.Mode().IsRegular()
}
