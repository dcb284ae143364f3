package node

import "sync"

// ByName holds one value for each host or node. It is how one task hands its result to later ones.
// The zero ByName is ready to use, from any goroutine.
type ByName[T any] struct{ values sync.Map }

// Set stores a value.
func (b *ByName[T]) Set(name string, value T) { b.values.Store(name, value) }

// Lookup returns a value, and whether there is one.
func (b *ByName[T]) Lookup(name string) (value T, found bool) {
	stored, found := b.values.Load(name)
	if found {
		value = stored.(T)
	}
	return value, found
}

// Get returns a value, or the zero value.
func (b *ByName[T]) Get(name string) T {
	value, _ := b.Lookup(name)
	return value
}
