// Package value is the data that inventories, playbooks and templates share. A value is nil, a
// bool, an int, a float64, a string, a []any, a *Map, an Unsafe or a Sealed.
package value

import (
	"iter"
	"slices"
)

// Unsafe is text that is never evaluated as a template: YAML's !unsafe.
type Unsafe string

// Sealed is text that is decrypted only when it is used: YAML's !vault.
type Sealed interface {
	Open() (string, error)
}

// Map is a dictionary that keeps its insertion order, as Python's does: rendered files depend on
// it. Keys are nil, bools, numbers or strings. A nil *Map reads as empty.
type Map struct {
	keys   []any
	values map[any]any
}

// NewMap returns a map of alternating keys and values.
func NewMap(pairs ...any) *Map {
	m := &Map{}
	for i := 0; i+1 < len(pairs); i += 2 {
		m.Set(pairs[i], pairs[i+1])
	}
	return m
}

// Len returns the number of keys.
func (m *Map) Len() int {
	if m == nil {
		return 0
	}
	return len(m.keys)
}

// Get returns a key's value.
func (m *Map) Get(key any) (any, bool) {
	if m == nil {
		return nil, false
	}
	v, ok := m.values[key]
	return v, ok
}

// Set gives a key a value. A key that exists keeps its place.
func (m *Map) Set(key, v any) {
	if m.values == nil {
		m.values = map[any]any{}
	}
	if _, ok := m.values[key]; !ok {
		m.keys = append(m.keys, key)
	}
	m.values[key] = v
}

// Delete removes a key.
func (m *Map) Delete(key any) {
	if _, ok := m.Get(key); ok {
		delete(m.values, key)
		m.keys = slices.DeleteFunc(slices.Clone(m.keys), func(k any) bool { return k == key })
	}
}

// All yields the entries in order.
func (m *Map) All() iter.Seq2[any, any] {
	return func(yield func(key, v any) bool) {
		if m == nil {
			return
		}
		for _, key := range m.keys {
			if !yield(key, m.values[key]) {
				return
			}
		}
	}
}

// Update sets every entry of other.
func (m *Map) Update(other *Map) {
	for key, v := range other.All() {
		m.Set(key, v)
	}
}

// Clone returns a shallow copy.
func (m *Map) Clone() *Map {
	clone := &Map{}
	clone.Update(m)
	return clone
}
