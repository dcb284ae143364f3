package ignition

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/installer/installer/internal/base"
	"github.com/installer/installer/internal/remote/hostcmd"
	"github.com/installer/installer/tasks"
)

// Plan is what makes a host match a config. It has no diffs: nothing marks which of a config's files
// are secret, and OpenShift's bootstrap kubeconfig has mode 0644.
type Plan struct {
	Changes []tasks.Change
	// Replaced lists the files that Changes write or remove.
	Replaced []string
	Warnings []string
}

// Plan looks at a host. It fails, naming each, if something is in the way of a node.
func (c *Config) Plan(ctx context.Context, host tasks.Host) (*Plan, error) {
	nodes := slices.Clone(c.Nodes)
	slices.SortStableFunc(nodes, func(a, b Node) int { return cmp.Compare(a.rank(), b.rank()) })
	found, err := look(ctx, host, nodes)
	if err != nil {
		return nil, err
	}
	p := &Plan{Warnings: slices.Clone(c.Warnings)}
	var obstacles []error
	var changed []string
	for i, node := range nodes {
		// Replacing a file breaks its hard links, so they have to be made again.
		if node.Kind == HardLink && slices.Contains(p.Replaced, node.Target) && found[i].same {
			found[i].same, node.Overwrite = false, true
		}
		before := len(p.Changes)
		obstacles = append(obstacles, p.add(node, found[i]))
		if len(p.Changes) > before {
			changed = append(changed, node.Path)
		}
	}
	if err := errors.Join(obstacles...); err != nil {
		return nil, err
	}
	return p, p.addUnits(ctx, host, c, changed)
}

// rank puts parents before what they hold, and hard links after their targets.
func (n Node) rank() int {
	if n.Kind == HardLink {
		return 1 << 30
	}
	return strings.Count(n.Path, "/")
}

// state is what is at a node's path.
type state struct {
	tasks.FileInfo
	// same says that a file has the node's content, that a hard link is its target, or that a
	// link in a directory's place leads to one.
	same bool
	// content is read only where it is to be appended to.
	content []byte
}

// compareScript prints a line for each pair of arguments: a file's checksum, or whether two paths are one file.
const compareScript = `while [ $# -gt 0 ]; do
	if [ -z "$2" ]; then sha256sum <"$1" || exit; elif [ "$1" -ef "$2" ]; then echo same; else echo other; fi
	shift 2
done`

// batch keeps a command under the kernel's limit on arguments.
const batch = 200

func look(ctx context.Context, host tasks.Host, nodes []Node) ([]state, error) {
	var all []state
	for nodes := range slices.Chunk(nodes, batch) {
		states, err := lookAtBatch(ctx, host, nodes)
		if err != nil {
			return nil, err
		}
		all = append(all, states...)
	}
	return all, nil
}

func lookAtBatch(ctx context.Context, host tasks.Host, nodes []Node) ([]state, error) {
	var paths, pairs []string
	for _, node := range nodes {
		paths = append(paths, node.Path)
	}
	infos, err := host.Stat(ctx, paths...)
	if err != nil {
		return nil, err
	}
	states := make([]state, len(nodes))
	var compared []int
	for i, node := range nodes {
		states[i].FileInfo = infos[i]
		switch isFile := infos[i].Exists && infos[i].Mode.IsRegular(); {
		case node.Kind == Directory && infos[i].Mode&fs.ModeSymlink != 0:
			compared, pairs = append(compared, i), append(pairs, node.Path, node.Path+"/.")
		case !isFile:
		case node.Kind == File && node.Keep && len(node.Appended) > 0:
			if states[i].content, err = host.ReadFile(ctx, node.Path); err != nil {
				return nil, err
			}
		case node.Kind == HardLink, node.Kind == File && !node.Keep && infos[i].Size == int64(len(node.Content)):
			compared, pairs = append(compared, i), append(pairs, node.Path, node.Target)
		}
	}
	answers, err := probeLines(ctx, host, "compare the config's files", len(compared),
		tasks.Script(compareScript, pairs...))
	for n, answer := range answers {
		i := compared[n]
		states[i].same = answer == "same" ||
			strings.HasPrefix(answer, fmt.Sprintf("%x", sha256.Sum256(nodes[i].Content)))
	}
	return states, err
}

func (p *Plan) add(node Node, found state) error {
	isLink := found.Mode&fs.ModeSymlink != 0
	switch {
	case node.Kind == Absent && found.Exists, node.Kind == Unmasked && isLink && found.LinkTarget == nullDevice:
		p.run(node.Path+": remove", "rm", "-f", "--", node.Path)
		if !isLink {
			p.Replaced = append(p.Replaced, node.Path)
		}
	case node.Kind == Absent, node.Kind == Unmasked:
	case !found.Exists:
		p.create(node, found, "create")
	case node.Kind == File && node.Keep && found.Mode.IsRegular():
		p.appendTo(node, found)
	case node.Kind == Directory && found.same: // such as /lib, without which the host would run nothing
		if node.Mode != nil || node.Owner+node.Group != "" {
			p.Warnings = append(p.Warnings,
				node.Path+" is a link to a directory, whose mode and owner are left as they are")
		}
	case found.same,
		node.Kind == Directory && found.Mode.IsDir(),
		node.Kind == Symlink && isLink && found.LinkTarget == node.Target:
		p.setAttributes(node, found)
	case found.Mode.IsDir():
		return fmt.Errorf("%s is a directory, which is never deleted from a running host; move it away first",
			node.Path)
	case !node.Overwrite:
		return fmt.Errorf("%s exists and differs from the config; remove it, or give it \"overwrite\": true", node.Path)
	default:
		p.create(node, found, "replace")
	}
	return nil
}

func (p *Plan) create(node Node, found state, verb string) {
	const parents = `umask 022; mkdir -p -- "$2" && rm -f -- "$1" && `
	parent := path.Dir(node.Path)
	switch node.Kind {
	case File:
		p.write(node, found, verb)
		return
	case Directory:
		mode := fmt.Sprintf("%04o", base.ModeBits(*cmp.Or(node.Mode, new(fs.FileMode(0o755)))))
		// The script tests first, as it may be sent again after a lost connection.
		p.script(node.Path+": "+verb+" directory",
			`[ -d "$1" ] && [ ! -L "$1" ] || { `+parents+`mkdir -m "$3" -- "$1"; }`, node.Path, parent, mode)
	case Symlink:
		p.script(node.Path+": link to "+node.Target, parents+`ln -s -- "$3" "$1"`, node.Path, parent, node.Target)
	case HardLink:
		p.script(node.Path+": hard link to "+node.Target, parents+`ln -- "$3" "$1"`, node.Path, parent, node.Target)
	}
	p.setOwner(node, state{})
}

func (p *Plan) write(node Node, found state, verb string) {
	if node.Mode == nil && (!found.Exists || !found.Mode.IsRegular()) {
		node.Mode = new(fs.FileMode(0o644))
	}
	p.Replaced = append(p.Replaced, node.Path)
	write := func(ctx context.Context, host tasks.Writer) error {
		return host.WriteFile(ctx, tasks.File{
			Path: node.Path, Content: bytes.NewReader(node.Content),
			Mode: node.Mode, Owner: node.Owner, Group: node.Group, MakeParents: true,
		})
	}
	p.Changes = append(p.Changes, tasks.Change{Summary: node.Path + ": " + verb, Apply: write})
}

func (p *Plan) appendTo(node Node, found state) {
	node.Content = found.content
	for _, fragment := range node.Appended {
		if !startsALine(found.content, fragment) {
			if len(node.Content) > 0 && !bytes.HasSuffix(node.Content, []byte("\n")) &&
				!bytes.HasPrefix(fragment, []byte("\n")) {
				node.Content = slices.Concat(node.Content, []byte("\n")) // or the next run would not find it
			}
			node.Content = slices.Concat(node.Content, fragment)
		}
	}
	if len(node.Content) > len(found.content) {
		p.write(node, found, "append")
	} else {
		p.setAttributes(node, found)
	}
}

// startsALine reports whether content has the fragment at the start of a line, and not only within one, as
// in a comment.
func startsALine(content, fragment []byte) bool {
	return bytes.HasPrefix(content, fragment) ||
		bytes.HasPrefix(fragment, []byte("\n")) && bytes.Contains(content, fragment) ||
		bytes.Contains(content, slices.Concat([]byte("\n"), fragment))
}

func (p *Plan) setAttributes(node Node, found state) {
	chowned := p.setOwner(node, found) // which clears setuid and setgid
	if node.Mode == nil {
		return
	}
	if old, want := base.ModeBits(found.Mode), base.ModeBits(*node.Mode); old != want || chowned && want&0o6000 != 0 {
		// Only with five digits does GNU chmod clear a directory's setgid bit.
		p.run(fmt.Sprintf("%s: mode %04o -> %04o", node.Path, old, want),
			"chmod", "--", fmt.Sprintf("%05o", want), node.Path)
	}
}

func (p *Plan) setOwner(node Node, found state) (changed bool) {
	differs := func(want, name string, id int) bool {
		return want != "" && (!found.Exists || want != name && want != strconv.Itoa(id))
	}
	if changed = differs(node.Owner, found.Owner, found.UID) || differs(node.Group, found.Group, found.GID); changed {
		owner := strings.TrimSuffix(node.Owner+":"+node.Group, ":")
		p.run(node.Path+": owner "+owner, "chown", "-h", "--", owner, node.Path)
	}
	return changed
}

func (p *Plan) script(summary, script string, args ...string) {
	p.run(summary, tasks.Script(script, args...).Args...)
}

func (p *Plan) run(summary string, args ...string) {
	p.Changes = append(p.Changes, hostcmd.Change(summary, hostcmd.Args(args...)))
}

// probeLines runs a command that prints count lines. For none, it runs nothing.
func probeLines(
	ctx context.Context, host tasks.Host, doing string, count int, command tasks.Command,
) ([]string, error) {
	if count == 0 {
		return nil, nil
	}
	output, err := host.Probe(ctx, command)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSuffix(string(output.Stdout), "\n"), "\n")
	if output.ExitCode != 0 || len(lines) != count {
		return nil, fmt.Errorf("cannot %s: %s", doing, hostcmd.Cause(output))
	}
	return lines, nil
}
