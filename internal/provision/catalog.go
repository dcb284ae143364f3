// Package provision makes the config that a host boots with: the node config, the user's own files
// and units, and a credential, as Ignition or cloud-init.
package provision

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/installer/installer/internal/ansible/hostvars"
	"github.com/installer/installer/internal/ansible/playfs"
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/model/nodespec"
	"github.com/installer/installer/inventory"
)

// Subject says whose config is meant: a role's or a host's.
type Subject struct {
	Kind Kind
	Name string
}

// Kind is a kind of subject, as routes and the files of secrets spell it.
type Kind string

// The kinds.
const (
	Role Kind = "role"
	Host Kind = "host"
)

func (s Subject) String() string { return string(s.Kind) + " " + s.Name }

// Roles holds the names of the roles.
var Roles = map[string]nodespec.Role{"worker": nodespec.Worker, "master": nodespec.ControlPlane}

// ErrUnknown is the cause for a subject that has no config.
var ErrUnknown = errors.New("has no config")

// Profile is what the inventory declares for a subject.
type Profile struct {
	Spec        *nodespec.Spec
	KubeletPath string
	Files       []File
	Units       []Unit
}

// Catalog gives the profiles of one reading of an inventory. It is safe for concurrent use.
type Catalog struct {
	inventory *inventory.Inventory
	resolver  *hostvars.Resolver
	extra     *value.Map
	specs     []*nodespec.Spec
}

var bootVariables = []string{filesVariable, unitsVariable, kubeletVariable}

// NewCatalog judges the whole inventory, and returns warnings about it too.
func NewCatalog(inv *inventory.Inventory, extra *value.Map, files *playfs.Files) (*Catalog, []string, error) {
	resolver := hostvars.NewForRun(inv, extra, files)
	specs, warnings, err := nodespec.Load(inv, resolver, extra, bootVariables...)
	return &Catalog{inventory: inv, resolver: resolver, extra: extra, specs: specs}, warnings, err
}

// Profile reads a subject's variables, and renders its templates.
func (c *Catalog) Profile(subject Subject) (*Profile, error) {
	if subject.Kind == Role {
		return c.forRole(subject)
	}
	i := slices.IndexFunc(c.specs, func(spec *nodespec.Spec) bool { return spec.Host.Name() == subject.Name })
	if i < 0 {
		return nil, fmt.Errorf("%s %w: it is not in the inventory%s",
			subject, ErrUnknown, base.DidYouMean(subject.Name, hostvars.Names(c.inventory.Hosts())))
	}
	switch spec := c.specs[i]; {
	case spec.Role == nodespec.NoRole:
		return nil, fmt.Errorf("%s %w: it is not a node; list it in the group workers or control_plane",
			subject, ErrUnknown)
	case spec.Name == "":
		return nil, fmt.Errorf("%s %w: it is listed by address, so its node name is not known; set node_name (%s)",
			subject, ErrUnknown, spec.Where(""))
	default:
		return readProfile(spec, c.resolver.Scope(spec.Host, hostvars.Layers{Dirs: templateDirs(spec.Host)}))
	}
}

// Check refuses a role that does not exist.
func (s Subject) Check() error {
	if s.Kind == Role && Roles[s.Name] == nodespec.NoRole {
		return fmt.Errorf("%s %w: the roles are worker and master", s, ErrUnknown)
	}
	return nil
}

func (c *Catalog) forRole(subject Subject) (*Profile, error) {
	if err := subject.Check(); err != nil {
		return nil, err
	}
	role := Roles[subject.Name]
	standIn := c.inventory.StandIn("", nodespec.RoleGroup(c.inventory, role))
	variables := &value.Map{}
	for _, name := range standIn.VarNames() {
		v, _ := standIn.Var(name)
		variables.Set(name, v)
	}
	// The scope has no host, so that inventory_hostname is an error rather than a made-up name.
	scope := c.resolver.Scope(nil, hostvars.Layers{
		Defaults: []*value.Map{variables}, Dirs: templateDirs(standIn),
		Locals: []*value.Map{value.NewMap("group_names", hostvars.List(standIn.Groups()))},
	})
	spec, err := nodespec.ForRole(standIn, role, scopeVariables{scope}, c.extra, bootVariables...)
	if err != nil {
		return nil, err
	}
	return readProfile(spec, scope)
}

type scopeVariables struct{ scope *hostvars.Scope }

func (s scopeVariables) Lookup(_ *inventory.Host, name string) (any, bool, error) {
	return s.scope.Var(name)
}

func (s scopeVariables) Mask(text string) string { return s.scope.Secrets().Text(text) }

// templateDirs returns the directories of the inventories that name templates, then the working directory.
func templateDirs(host *inventory.Host) []string {
	var dirs []string
	for _, variable := range []string{filesVariable, unitsVariable} {
		file, _ := host.Source(variable)
		dir := filepath.Dir(file) + "/"
		for _, folder := range []string{"group_vars", "host_vars"} {
			if i := strings.LastIndex("/"+dir, "/"+folder+"/"); i >= 0 {
				dir = dir[:i]
			}
		}
		dirs = append(dirs, filepath.Clean(cmp.Or(dir, ".")))
	}
	return slices.Compact(append(dirs, "."))
}
