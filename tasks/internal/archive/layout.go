package archive

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
	"github.com/installer/installer/tasks/internal/hostfile"
)

// placed is a member at its real place: its name passes through no link on the host.
type placed struct {
	member
	state hostfile.State
}

// realPathsScript prints, for each path, where it really is, or nothing if that is no directory.
const realPathsScript = `for dir; do if cd -P -- "$dir" 2>/dev/null; then printf %s "$PWD"; fi; printf '\0'; done`

// realPaths takes absolute paths, or one relative one.
func realPaths(ctx context.Context, host tasks.Host, dirs ...string) ([]string, error) {
	var found []string
	for dirs := range slices.Chunk(dirs, hostfile.Batch) {
		output, err := hostcmd.Check(ctx, host.Probe, "looking at "+dirs[0], hostcmd.Script(realPathsScript, dirs...))
		if err != nil {
			return nil, err
		}
		paths := strings.Split(output, "\x00")
		if len(paths) != len(dirs)+1 {
			return nil, fmt.Errorf("looking at %s: the host's answer is incomplete", dirs[0])
		}
		found = append(found, paths[:len(dirs)]...)
	}
	return found, nil
}

// place decides where each member goes below root, a real path. It follows a link on the host only
// to a directory inside root, and never one of the archive's, so nothing can land outside.
func place(ctx context.Context, host tasks.Host, root string, members []member) ([]placed, error) {
	members = withParents(members)
	dirs, err := resolveDirectories(ctx, host, root, members)
	if err != nil {
		return nil, err
	}
	byName := map[string]member{}
	for _, m := range members {
		if m.kind == hostfile.Directory {
			m.name = dirs[m.name]
		} else {
			m.name = path.Join(dirs[path.Dir(m.name)], path.Base(m.name))
		}
		if other, ok := byName[m.name]; ok && (other.kind == hostfile.Directory) != (m.kind == hostfile.Directory) {
			return nil, fmt.Errorf("the archive has %s both as a %s and as a %s", m.name, other.kind, m.kind)
		}
		byName[m.name] = m
	}
	delete(byName, ".")
	return inspect(ctx, host, root, byName)
}

// withParents puts first the directories that members need, for those that the archive does not list.
func withParents(members []member) []member {
	var parents []member
	seen := map[string]bool{".": true}
	for _, m := range members {
		for dir := path.Dir(m.name); !seen[dir]; dir = path.Dir(dir) {
			seen[dir], parents = true, append(parents, member{index: -1, name: dir, kind: hostfile.Directory})
		}
	}
	return append(parents, members...)
}

// resolveDirectories maps the name of each directory to where it is, or will be, relative to root.
func resolveDirectories(
	ctx context.Context, host tasks.Host, root string, members []member,
) (map[string]string, error) {
	var names, paths []string
	for _, m := range members {
		if m.kind == hostfile.Directory && m.name != "." {
			names = append(names, m.name)
		}
	}
	slices.Sort(names) // parents first
	names = slices.Compact(names)
	for _, name := range names {
		paths = append(paths, hostfile.Join(root, name))
	}
	found, err := realPaths(ctx, host, paths...)
	if err != nil {
		return nil, err
	}
	dirs := map[string]string{".": "."}
	for i, name := range names {
		relative, inside := strings.CutPrefix(hostfile.Join(found[i], ""), hostfile.Join(root, ""))
		switch {
		case found[i] == "":
			dirs[name] = path.Join(dirs[path.Dir(name)], path.Base(name))
		case inside:
			dirs[name] = path.Clean(relative)
		default:
			return nil, fmt.Errorf("%s is a link to %s, which is outside dest", paths[i], found[i])
		}
	}
	return dirs, nil
}

func inspect(ctx context.Context, host tasks.Host, root string, byName map[string]member) ([]placed, error) {
	names := slices.Sorted(maps.Keys(byName))
	queries := make([]hostfile.Query, len(names))
	for i, name := range names {
		queries[i] = hostfile.Query{Path: hostfile.Join(root, name), Checksum: byName[name].checksum}
	}
	states, err := hostfile.Inspect(ctx, host, queries...)
	if err != nil {
		return nil, err
	}
	layout := make([]placed, len(names))
	for i, state := range states {
		m := byName[names[i]]
		if state.Exists && (state.Kind == hostfile.Directory) != (m.kind == hostfile.Directory) {
			return nil, fmt.Errorf("%s is a %s, where the archive has a %s", state.Path, state.Kind, m.kind)
		}
		layout[i] = placed{m, state}
	}
	return layout, nil
}

// differs reports whether the member has to be unpacked.
func (p placed) differs() bool {
	return p.state.Kind != p.kind || p.state.Checksum != p.checksum || p.state.Target != p.target
}
