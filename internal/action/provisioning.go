package action

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/installer/installer/internal/ansible/ansiblecfg"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/internal/provision"
)

// Provisioning is what render and serve share.
type Provisioning struct {
	Source  Source
	Cluster Cluster
	// NodeConfig is a ConfigMap's name, and Secrets the directory of bearer secrets.
	NodeConfig, Secrets string
	TTL                 time.Duration
}

func (p Provisioning) checkTTL() error {
	if p.TTL < time.Minute {
		return errors.New("--ttl must be at least 1m, for a host to boot in")
	}
	return nil
}

// newReader refuses an inventory that only ansible.cfg names: the command would go on without its variables.
func (p Provisioning) newReader(s *Session, command string) (reader, error) {
	return s.newReader(p.Source, func(config *ansiblecfg.Config) error {
		if configured, _ := config.Sources(); len(p.Source.Inventories) == 0 && len(configured) > 0 {
			return fmt.Errorf("%s takes no inventory from ansible.cfg or ANSIBLE_INVENTORY; "+
				"give -i %s, or -i , for none",
				command, configured[0])
		}
		return nil
	})
}

// catalogReader returns what reads the inventory as it is at each call. warn hears of the first reading.
func (r reader) catalogReader(ctx context.Context, warn func(...string)) (func() (*provision.Catalog, error), error) {
	if r.Limit != nil {
		return nil, errors.New("--limit has no meaning here: a config is that of one role or host")
	}
	in, err := r.readSecretsAndExtra(ctx)
	if err != nil {
		return nil, err
	}
	if len(r.Inventories) == 0 {
		r.Inventories = []string{","} // a list of no hosts
	}
	var first sync.Once
	read := func() (*provision.Catalog, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		inv, err := r.loadInventory(ctx, in)
		if err != nil {
			return nil, err
		}
		catalog, warnings, err := provision.NewCatalog(inv, in.extra, &in.files)
		if first.Do(func() { warn(append(inv.Warnings(), warnings...)...) }); err != nil {
			return nil, failure.From(err, failure.InventoryInvalid)
		}
		return catalog, nil
	}
	if slices.ContainsFunc(r.Inventories, isStream) {
		return sync.OnceValues(read), nil
	}
	return read, nil
}
