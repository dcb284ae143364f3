package playbook

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/ansible/yamlfile"
)

// configured returns what every play inherits from Ansible's configuration.
func (p *parser) configured() Inherited {
	var in Inherited
	if p.settings.AnyErrorsFatal {
		in.AnyErrorsFatal = true
	}
	if p.settings.NoLog {
		in.NoLog = true
	}
	if p.settings.Timeout > 0 {
		in.Timeout = p.settings.Timeout
	}
	return in
}

// shadow returns layers without the names that vars defines. Even under hash_behaviour = merge, the
// vars of a task replace those of the blocks and includes around it.
func (p *parser) shadow(layers []*value.Map, vars ...*value.Map) []*value.Map {
	if !p.settings.Merge {
		return layers
	}
	layers = slices.Clone(layers)
	for i := range layers {
		layers[i] = layers[i].Clone()
		for _, inner := range vars {
			for name := range inner.All() {
				layers[i].Delete(name)
			}
		}
	}
	return layers
}

// notePlugins looks beside a playbook, or in a role, for Python that Ansible would use unasked.
func (p *parser) notePlugins(dir string) {
	for _, path := range p.filesIn(filepath.Join(dir, "vars_plugins")) {
		if filepath.Ext(path) == ".py" && !strings.HasPrefix(filepath.Base(path), "_") {
			p.problems.Addf(path, 0, "vars plugins are not supported; move its variables to the inventory")
		}
	}
	p.noteModules(filepath.Join(dir, "library"))
	p.noteModules(filepath.Join(dir, "action_plugins"))
}

func (p *parser) noteModules(dir string) {
	for _, path := range p.filesIn(dir) {
		if extension := filepath.Ext(path); extension == ".py" || extension == "" {
			p.ownModules[strings.TrimSuffix(filepath.Base(path), extension)] = path
		}
	}
}

func (p *parser) filesIn(dir string) (paths []string) {
	entries, _ := p.files.ReadDir(dir) // most of these directories don't exist
	for _, entry := range entries {
		if !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// checkNotReplaced refuses a call that Ansible would give to the user's own module of that name.
func (p *parser) checkNotReplaced(c call) {
	if path, ok := p.ownModules[strings.TrimPrefix(c.name, "ansible.legacy.")]; ok {
		p.errorf(c.at, "Ansible would run %s here, which is not supported; "+
			"for the usual module, write ansible.builtin.%s", path, shortName(c.name))
	}
}

// checkVarsBeside refuses an imported playbook with variables of its own, which Ansible would give
// to its plays alone.
func (p *parser) checkVarsBeside(path string, at *yamlfile.Node) {
	for _, name := range []string{"group_vars", "host_vars"} {
		own, read := filepath.Join(filepath.Dir(path), name), filepath.Join(filepath.Dir(p.book.Path), name)
		ownInfo, err := p.files.Stat(own)
		readInfo, _ := p.files.Stat(read) // nil is no file's
		if err == nil && own != read && !os.SameFile(ownInfo, readInfo) {
			p.errorf(at, "%s is beside an imported playbook, where it is not read; move it to %s, or run %s by itself",
				own, read, path)
		}
	}
}
