// Package listing prints an inventory the ways that ansible-inventory does.
package listing

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/inventory"
)

// JSON writes the groups and variables of some hosts, as ansible-inventory --list does.
// The extra variables win. Encrypted values stay encrypted.
func JSON(w io.Writer, inv *inventory.Inventory, hosts []*inventory.Host, extra *value.Map) error {
	hostvars := value.NewMap()
	for _, h := range hosts {
		if vars := varsOf(inv, h, extra); vars.Len() > 0 {
			hostvars.Set(h.Name(), vars)
		}
	}
	// Ansible reads "profile" when this output comes back to it from a script.
	root := value.NewMap("_meta", value.NewMap("hostvars", hostvars, "profile", "inventory_legacy"))
	shown := setOf(hosts)
	for _, name := range inv.Groups() {
		children, members := inv.Children(name)
		entry := value.NewMap()
		if names := namesIn(shown, members); len(names) > 0 && name != "all" {
			entry.Set("hosts", names)
		}
		if len(children) > 0 {
			entry.Set("children", children)
		}
		if entry.Len() > 0 {
			root.Set(name, entry)
		}
	}
	return encode(w, root)
}

// HostJSON writes one host's variables, as ansible-inventory --host does.
func HostJSON(w io.Writer, inv *inventory.Inventory, h *inventory.Host, extra *value.Map) error {
	return encode(w, varsOf(inv, h, extra))
}

func encode(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	return encoder.Encode(v)
}

func varsOf(inv *inventory.Inventory, h *inventory.Host, extra *value.Map) *value.Map {
	vars := value.NewMap()
	for _, name := range h.VarNames() {
		v, _ := h.Var(name)
		vars.Set(name, v)
	}
	vars.Combine(extra, inv.MergesMappings())
	return markUnsafe(vars).(*value.Map)
}

// markUnsafe keeps !unsafe text from becoming a template when the output is read as an inventory.
func markUnsafe(v any) any {
	switch v := v.(type) {
	case value.Unsafe:
		return value.NewMap("__ansible_unsafe", string(v))
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = markUnsafe(item)
		}
		return items
	case *value.Map:
		entries := value.NewMap()
		for key, item := range v.All() {
			entries.Set(key, markUnsafe(item))
		}
		return entries
	}
	return v
}

// Names writes one host a line.
func Names(w io.Writer, hosts []*inventory.Host) error {
	out := bufio.NewWriter(w)
	for _, h := range hosts {
		fmt.Fprintln(out, h.Name())
	}
	return out.Flush()
}

// Graph draws the groups under root, with those of hosts that are in them.
func Graph(w io.Writer, inv *inventory.Inventory, root string, hosts []*inventory.Host) error {
	out, shown := bufio.NewWriter(w), setOf(hosts)
	var draw func(group string, depth int)
	draw = func(group string, depth int) {
		fmt.Fprintf(out, "%s@%s:\n", branch(depth), group)
		children, members := inv.Children(group)
		for _, child := range children {
			draw(child, depth+1)
		}
		if group == "all" {
			return // its hosts are also in another group, if only in "ungrouped"
		}
		for _, name := range namesIn(shown, members) {
			fmt.Fprintf(out, "%s%s\n", branch(depth+1), name)
		}
	}
	draw(root, 0)
	return out.Flush()
}

func branch(depth int) string {
	if depth == 0 {
		return ""
	}
	return strings.Repeat("  |", depth) + "--"
}

func setOf(hosts []*inventory.Host) map[*inventory.Host]bool {
	set := make(map[*inventory.Host]bool, len(hosts))
	for _, h := range hosts {
		set[h] = true
	}
	return set
}

func namesIn(set map[*inventory.Host]bool, hosts []*inventory.Host) []string {
	var names []string
	for _, h := range hosts {
		if set[h] {
			names = append(names, h.Name())
		}
	}
	return names
}
