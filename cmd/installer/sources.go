package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/playfs"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/ansible/vault"
	"github.com/installer/installer/internal/base/failure"
	"github.com/installer/installer/inventory"
)

// sources is what the source flags name, read.
type sources struct {
	vaultPasswords [][]byte
	extra          *value.Map
	inventory      *inventory.Inventory
	// files knows which of extra are from an encrypted file.
	files playfs.Files
}

// variables resolves hosts' variables outside any play.
func (s *sources) variables() *hostvars.Resolver {
	return hostvars.NewForRun(s.inventory, s.extra, &s.files)
}

// readSecretsAndExtra reads the vault passwords and -e.
func (a *app) readSecretsAndExtra(ctx context.Context) (*sources, error) {
	s := &sources{}
	for _, path := range slices.Concat(a.source.vaultPasswordFiles, a.ansible.inventory.VaultPasswordFiles) {
		password, err := vault.ReadPassword(ctx, path)
		if err != nil {
			return nil, err
		}
		s.vaultPasswords = append(s.vaultPasswords, password)
	}
	var err error
	s.files.Vault = vault.NewSecrets(s.vaultPasswords...)
	s.files.RefuseDuplicateKeys = a.ansible.inventory.RefuseDuplicateKeys
	s.extra, err = hostvars.ReadExtra(a.source.extraVars, &s.files, a.ansible.inventory.Merge)
	return s, err
}

// readSources also reads the inventory, with the group_vars and host_vars in varsDirs.
func (a *app) readSources(ctx context.Context, varsDirs ...string) (*sources, error) {
	s, err := a.readSecretsAndExtra(ctx)
	if err != nil {
		return nil, err
	}
	s.inventory, err = inventory.Load(ctx, a.source.inventories, a.inventoryOptions(s, varsDirs...))
	if err != nil {
		return nil, failure.From(err, failure.InventoryInvalid)
	}
	a.report.Warn(s.inventory.Warnings()...)
	return s, nil
}

// limitHosts returns the hosts that --limit matches, or all without it. An empty --limit, as from
// an unset shell variable, is a mistake rather than every host.
func (a *app) limitHosts(inv *inventory.Inventory) ([]*inventory.Host, error) {
	if !a.source.limited {
		return inv.Hosts(), nil
	}
	hosts, err := inv.Match(a.source.limit)
	if err != nil {
		return nil, err
	}
	if len(hosts) == 0 {
		a.report.Warn(inv.Unmatched(a.source.limit)...)
		return nil, fmt.Errorf("no host matches --limit %q", a.source.limit)
	}
	return hosts, a.checkLimit(inv.Unmatched(a.source.limit))
}

// checkLimit refuses the parts of --limit that match nothing, in a command that changes hosts: a
// misspelt exclusion, as in workers:!nod1, would change the very host that it was meant to spare.
func (a *app) checkLimit(unmatched []string) error {
	if a.onlyLooks || len(unmatched) == 0 {
		a.report.Warn(unmatched...)
		return nil
	}
	return fmt.Errorf("every part of --limit must match a host: %s", strings.Join(unmatched, "; "))
}
