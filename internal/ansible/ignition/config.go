// Package ignition reads an Ignition config of spec 3, with all that it refers to, and applies it to
// a running host. Types, validation and merging are those of Ignition's own library.
package ignition

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/installer/installer/internal/base"
)

// UnitDir is where Ignition puts units.
const UnitDir = "/etc/systemd/system"

// Config is a whole config, with every content fetched and verified. Any of it may be secret.
type Config struct {
	// Nodes include the units' files and masks.
	Nodes []Node
	// Enabled says, of the units that the config decides on, whether they start at boot.
	Enabled  map[string]bool
	Warnings []string
}

// Kind is what a path is to be.
type Kind int

// The kinds.
const (
	File Kind = iota
	Directory
	Symlink
	HardLink
	// Absent is no file or link, and Unmasked anything but a link to /dev/null.
	Absent
	Unmasked
)

// Node is one path.
type Node struct {
	Path string
	Kind Kind
	// Overwrite lets it replace something else that is there.
	Overwrite bool
	// Mode, Owner and Group are left as they are if not set.
	Mode         *fs.FileMode
	Owner, Group string

	// Content is a file's. With Keep, it is that of a new file, and one that exists only gains
	// those of Appended that it lacks.
	Content  []byte
	Keep     bool
	Appended [][]byte
	// Target is a link's.
	Target string
}

// Find returns the node at a path, or nil.
func (c *Config) Find(path string) *Node {
	if i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Path == path }); i >= 0 {
		return &c.Nodes[i]
	}
	return nil
}

// Supplies reports whether the config brings a unit's own file.
func (c *Config) Supplies(unit string) bool {
	template := unit
	if name, _, isInstance := strings.Cut(unit, "@"); isInstance {
		template = name + "@" + path.Ext(unit)
	}
	return slices.ContainsFunc(c.Nodes, func(n Node) bool {
		return (path.Base(n.Path) == unit || path.Base(n.Path) == template) &&
			(n.Kind == File || n.Target != "" && n.Target != nullDevice)
	})
}

const nullDevice = "/dev/null"

// flatten fetches the contents of a merged config.
func (f *fetcher) flatten(ctx context.Context, merged types.Config) (*Config, error) {
	if sections := unsupported(merged); len(sections) > 0 {
		return nil, fmt.Errorf("the config has %s, which can't be applied to a running host; "+
			"take that out, and leave only files, directories, links and units",
			strings.Join(sections, ", "))
	}
	config := &Config{Enabled: map[string]bool{}, Warnings: f.warnings}
	for _, dir := range merged.Storage.Directories {
		config.Nodes = append(config.Nodes, newNode(dir.Node, Directory, dir.Mode))
	}
	for _, file := range merged.Storage.Files {
		node, err := f.file(ctx, file)
		if err != nil {
			return nil, fmt.Errorf("the content of %s: %w", file.Path, err)
		}
		config.Nodes = append(config.Nodes, node)
	}
	for _, link := range merged.Storage.Links {
		node := newNode(link.Node, Symlink, nil)
		if node.Target = deref(link.Target); deref(link.Hard) {
			node.Kind, node.Owner, node.Group = HardLink, "", ""
			if !path.IsAbs(node.Target) {
				node.Target = path.Join(path.Dir(node.Path), node.Target)
			}
		}
		config.Nodes = append(config.Nodes, node)
	}
	for _, unit := range merged.Systemd.Units {
		if err := config.addUnit(unit); err != nil {
			return nil, err
		}
	}
	return config, config.checkNodes()
}

func unsupported(c types.Config) (sections []string) {
	for name, count := range map[string]int{
		"kernelArguments": len(c.KernelArguments.ShouldExist) + len(c.KernelArguments.ShouldNotExist),
		"passwd.users":    len(c.Passwd.Users), "passwd.groups": len(c.Passwd.Groups),
		"storage.disks": len(c.Storage.Disks), "storage.filesystems": len(c.Storage.Filesystems),
		"storage.luks": len(c.Storage.Luks), "storage.raid": len(c.Storage.Raid),
	} {
		if count > 0 {
			sections = append(sections, name)
		}
	}
	slices.Sort(sections)
	return sections
}

func newNode(from types.Node, kind Kind, mode *int) Node {
	node := Node{
		Path: from.Path, Kind: kind, Overwrite: deref(from.Overwrite),
		Owner: nameOrNumber(from.User.Name, from.User.ID), Group: nameOrNumber(from.Group.Name, from.Group.ID),
	}
	if mode != nil {
		node.Mode = new(base.FileMode(*mode))
	}
	return node
}

func nameOrNumber(name *string, id *int) string {
	if id != nil {
		return strconv.Itoa(*id)
	}
	return deref(name)
}

func (f *fetcher) file(ctx context.Context, file types.File) (node Node, err error) {
	node = newNode(file.Node, File, file.Mode)
	if node.Keep = file.Contents.Source == nil; !node.Keep {
		if node.Content, err = f.fetch(ctx, file.Contents); err != nil {
			return node, err
		}
	}
	for _, resource := range file.Append {
		fragment, err := f.fetch(ctx, resource)
		if err != nil {
			return node, err
		}
		node.Content, node.Appended = append(node.Content, fragment...), append(node.Appended, fragment)
	}
	return node, nil
}

var unitName = regexp.MustCompile(`^[A-Za-z0-9:_.\\@-]+$`)

func (c *Config) addUnit(unit types.Unit) error {
	if !unitName.MatchString(unit.Name) {
		return fmt.Errorf("%q can't be the name of a systemd unit", unit.Name)
	}
	own := UnitDir + "/" + unit.Name
	unitFile := func(path, text string) Node {
		return Node{Path: path, Overwrite: true, Mode: new(fs.FileMode(0o644)), Content: []byte(text)}
	}
	switch {
	case deref(unit.Mask):
		c.Nodes = append(c.Nodes, Node{Path: own, Kind: Symlink, Overwrite: true, Target: nullDevice})
	case deref(unit.Contents) != "":
		c.Nodes = append(c.Nodes, unitFile(own, *unit.Contents))
	case unit.Mask != nil && c.Find(own) == nil:
		c.Nodes = append(c.Nodes, Node{Path: own, Kind: Unmasked})
	}
	for _, dropIn := range unit.Dropins {
		if strings.Contains(dropIn.Name, "/") {
			return fmt.Errorf("%s: the name of the drop-in %q has a slash", unit.Name, dropIn.Name)
		}
		if dropIn.Contents != nil {
			c.Nodes = append(c.Nodes, unitFile(own+".d/"+dropIn.Name, *dropIn.Contents))
		}
	}
	if unit.Enabled != nil && !deref(unit.Mask) {
		c.Enabled[unit.Name] = *unit.Enabled
	}
	return nil
}

func (c *Config) checkNodes() error {
	seen := map[string]bool{}
	for _, node := range c.Nodes {
		switch {
		case seen[node.Path]:
			return fmt.Errorf("the config sets %s twice, in storage and as a unit; keep one", node.Path)
		case strings.ContainsRune(node.Path+node.Target, 0):
			return fmt.Errorf("%q: a path can't hold a NUL", node.Path)
		case strings.ContainsAny(node.Owner+node.Group, ":\x00"):
			return fmt.Errorf("%s: %q is not the name of a user or group", node.Path, cmp.Or(node.Owner, node.Group))
		}
		seen[node.Path] = true
	}
	return nil
}

func deref[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
