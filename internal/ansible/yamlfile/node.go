// Package yamlfile reads YAML and JSON as Ansible does, and keeps each value's file and line.
// Its errors never quote a value, which may be a secret.
package yamlfile

import (
	"github.com/installer/installer/internal/ansible/value"
	"github.com/installer/installer/internal/base/problem"
)

// Kind is the shape of a Node.
type Kind int

// The kinds of Node. Null is a Scalar.
const (
	Scalar Kind = iota
	Sequence
	Mapping
)

// Node is a value and where it was written. An alias is the same Node as its anchor, so nodes
// must not be changed. The methods take a nil *Node as null.
type Node struct {
	File  string
	Line  int
	Kind  Kind
	Items []*Node // of a Sequence
	Pairs []Pair  // of a Mapping, with merges expanded and each key once

	// Warnings, on the root only, are the keys that were given twice. The last one counts.
	Warnings []problem.Problem

	text   string
	scalar any
}

// Pair is an entry of a Mapping. Its Key is a Scalar.
type Pair struct{ Key, Value *Node }

// Value returns a new copy of the node's data, in the types of package value.
func (n *Node) Value() any {
	if n == nil {
		return nil
	}
	switch n.Kind {
	case Sequence:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return items
	case Mapping:
		entries := value.NewMap()
		for _, pair := range n.Pairs {
			entries.Set(pair.Key.scalar, pair.Value.Value())
		}
		return entries
	}
	return n.scalar
}

// Get returns the value of a Mapping's key, or nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	for _, pair := range n.Pairs {
		if pair.Key.text == key {
			return pair.Value
		}
	}
	return nil
}

// Text returns a Scalar as it was written, without quotes: "0644" or "yes".
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	return n.text
}

// IsNull reports whether the node is absent, empty, ~ or null.
func (n *Node) IsNull() bool { return n == nil || n.Kind == Scalar && n.scalar == nil }

// Describe names the node's type for a message, such as "a list".
func (n *Node) Describe() string {
	switch {
	case n.IsNull():
		return "nothing"
	case n.Kind == Sequence:
		return "a list"
	case n.Kind == Mapping:
		return "a mapping"
	}
	switch n.scalar.(type) {
	case bool:
		return "a boolean"
	case int, float64:
		return "a number"
	}
	return "text"
}
