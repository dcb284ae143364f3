package ansiblecfg

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Inventory is the settings that decide which hosts there are, and their variables.
type Inventory struct {
	Variables
	// PlaybookDir is the default of --playbook-dir.
	PlaybookDir        string
	VaultPasswordFiles []string
	// IgnoreSuffixes, unless nil, replace the usual ends of the names to pass over in a directory.
	IgnoreSuffixes []string
	IgnorePatterns []*regexp.Regexp
	// Plugins, unless nil, are the only formats that may be read.
	Plugins []string
}

// Variables is the settings that hold wherever variables are read.
type Variables struct {
	// Merge is hash_behaviour = merge: a mapping adds to a weaker one, and does not replace it.
	Merge bool
	// RefuseDuplicateKeys makes an error of a key that a YAML mapping has twice.
	RefuseDuplicateKeys bool
}

// Sources returns the default of -i.
func (c *Config) Sources() ([]string, error) {
	r := &reader{Config: c}
	sources := r.get("ANSIBLE_INVENTORY", "defaults.inventory").trusted().paths(",")
	return sources, r.problems.Err()
}

// Inventory returns the settings, or every reason to refuse them.
func (c *Config) Inventory() (Inventory, error) {
	r := &reader{Config: c}
	settings := Inventory{
		Variables:          r.variables(),
		PlaybookDir:        r.get("ANSIBLE_PLAYBOOK_DIR", "defaults.playbook_dir").path(),
		VaultPasswordFiles: r.vaultPasswordFiles(),
		Plugins:            r.get("ANSIBLE_INVENTORY_ENABLED", "inventory.enable_plugins").plugins(),
		IgnoreSuffixes: r.get("ANSIBLE_INVENTORY_IGNORE",
			"defaults.inventory_ignore_extensions", "inventory.ignore_extensions").list(),
	}
	patterns := r.get("ANSIBLE_INVENTORY_IGNORE_REGEX",
		"defaults.inventory_ignore_patterns", "inventory.ignore_patterns")
	for _, text := range patterns.list() {
		pattern, err := regexp.Compile(text)
		if err != nil {
			patterns.errorf("must be regular expressions in RE2's syntax: %v", err)
		}
		settings.IgnorePatterns = append(settings.IgnorePatterns, pattern)
	}
	r.get("ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS", "defaults.force_valid_group_names").choice("never", "ignore")
	r.refuseOtherVariables()
	return settings, r.problems.Err()
}

func (r *reader) variables() Variables {
	hashes := r.get("ANSIBLE_HASH_BEHAVIOUR", "defaults.hash_behaviour")
	duplicates := r.get("ANSIBLE_DUPLICATE_YAML_DICT_KEY", "defaults.duplicate_dict_key")
	return Variables{
		Merge:               hashes.choice("replace", "merge") == "merge",
		RefuseDuplicateKeys: duplicates.choice("warn", "error", "ignore") == "error",
	}
}

// vaultPasswordFiles leaves out prompts and files that are not there. A run that needs their
// password says so, and one that does not should not fail for it.
func (r *reader) vaultPasswordFiles() []string {
	files := []string{r.get("ANSIBLE_VAULT_PASSWORD_FILE", "defaults.vault_password_file").trusted().path()}
	for _, identity := range r.get("ANSIBLE_VAULT_IDENTITY_LIST", "defaults.vault_identity_list").trusted().list() {
		if _, source, labelled := strings.Cut(identity, "@"); labelled {
			identity = source
		}
		// A client script has to be told which ID it is asked for, and we keep no IDs.
		if !strings.HasSuffix(strings.TrimSuffix(identity, filepath.Ext(identity)), "-client") {
			files = append(files, resolve(".", identity))
		}
	}
	return slices.DeleteFunc(files, func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// refuseOtherVariables refuses what would read other variables, or stack them in another order.
func (r *reader) refuseOtherVariables() {
	const order = "all_inventory,groups_inventory,all_plugins_inventory,all_plugins_play," +
		"groups_plugins_inventory,groups_plugins_play"
	if s := r.get("ANSIBLE_PRECEDENCE", "defaults.precedence"); s.text != "" && strings.Join(s.list(), ",") != order {
		s.refuse("", "")
	}
	for _, s := range []setting{
		r.get("ANSIBLE_YAML_FILENAME_EXT", "defaults.yaml_valid_extensions"),
		r.get("ANSIBLE_INVENTORY_PLUGIN_EXTS", "inventory_plugin_yaml.yaml_valid_extensions"),
	} {
		if s.text != "" && !slices.Equal(slices.Sorted(slices.Values(s.list())), []string{".json", ".yaml", ".yml"}) {
			s.refuse("", "")
		}
	}
	enabled := r.get("ANSIBLE_VARS_ENABLED", "defaults.vars_plugins_enabled")
	if enabled.name != "" && !slices.Equal(enabled.plugins(), []string{"host_group_vars"}) {
		enabled.refuse("host_group_vars", "")
	}
	r.get("ANSIBLE_RUN_VARS_PLUGINS", "defaults.run_vars_plugins").choice("demand")
	r.get("ANSIBLE_VARS_PLUGIN_STAGE", "vars_host_group_vars.stage").choice("all")
	plugins := r.get("ANSIBLE_VARS_PLUGINS", "defaults.vars_plugins")
	for _, dir := range plugins.paths(":") {
		if found, _ := filepath.Glob(filepath.Join(dir, "[^_]*.py")); len(found) > 0 {
			plugins.refuse("", "put the variables of "+found[0]+" in the inventory, and ")
		}
	}
}

// home is where Ansible keeps a user's roles and plugins.
func (r *reader) home() string {
	return cmp.Or(r.get("ANSIBLE_HOME", "defaults.home").path(), resolve(".", "~/.ansible"))
}
