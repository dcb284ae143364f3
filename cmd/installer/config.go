package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/installer/installer/internal/ansible/ansiblecfg"
	"github.com/installer/installer/inventory"
)

// ansibleSettings is what ansible.cfg and ANSIBLE_* say that no flag does. The inventory and each
// user's playbook read their own settings as they load.
type ansibleSettings struct {
	inventory ansiblecfg.Inventory
	login     ansiblecfg.Login
}

// readAnsibleConfig gives a command's flags their defaults, or refuses what it can't honour.
func (a *app) readAnsibleConfig(cmd *cobra.Command) error {
	flags := cmd.Flags()
	if flags.Lookup("inventory") == nil {
		return nil
	}
	config, err := ansiblecfg.Read()
	if err != nil {
		return err
	}
	a.report.Warn(config.Warnings...)
	var inventoryErr, loginErr, forksErr error
	a.ansible.inventory, inventoryErr = config.Inventory()
	if flags.Lookup("ssh-config") != nil {
		given := ansiblecfg.Flags{Connection: a.connect.connection != "", SSHConfig: a.connect.sshConfig != ""}
		a.ansible.login, loginErr = config.Login(given)
		if !flags.Changed("become") {
			a.connect.become = a.ansible.login.Become
		}
	}
	if cmd.Name() == "run" && !flags.Changed("forks") {
		var forks int
		forks, forksErr = config.Forks()
		a.play.forks = cmp.Or(forks, a.play.forks)
	}
	return errors.Join(inventoryErr, loginErr, forksErr, a.defaultInventory(cmd.Name(), config))
}

// defaultInventory takes the configured inventory only in the commands that stand in for Ansible's
// own. It is likely to list more machines than the ones that are meant to be nodes.
func (a *app) defaultInventory(command string, config *ansiblecfg.Config) error {
	if len(a.source.inventories) > 0 {
		return nil
	}
	sources, err := config.Sources()
	switch command {
	case "run", "inventory":
		a.source.inventories = sources
		return err
	case "render", "serve": // these would go on without the inventory's variables
		if len(sources) > 0 {
			return fmt.Errorf("%s takes no inventory from ansible.cfg or ANSIBLE_INVENTORY; "+
				"give -i %s, or -i , for none", command, sources[0])
		}
	}
	return nil
}

func (a *app) inventoryOptions(s *sources, varsDirs ...string) inventory.Options {
	return inventory.Options{
		Stdin: a.stdin, VarsDirs: varsDirs, VaultPasswords: s.vaultPasswords,
		AnsibleConfig: true, Strict: a.source.strict,
	}
}
