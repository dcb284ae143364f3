// Package memo lets many hosts share one answer to a question that each of them asks.
package memo

import (
	"context"
	"sync"
	"time"
)

// Value is an answer that is computed at first need. Unlike sync.OnceValues it forgets an error,
// which may have been only that of the first caller's context. The zero Value is ready to use.
type Value[T any] struct {
	init sync.Once
	turn chan struct{}

	value    T
	computed time.Time
}

// Get returns the answer, computing it if no call has yet.
func (v *Value[T]) Get(ctx context.Context, compute func() (T, error)) (T, error) {
	return v.Since(ctx, time.Time{}, compute)
}

// Since returns an answer whose computing began after a time.
func (v *Value[T]) Since(ctx context.Context, after time.Time, compute func() (T, error)) (T, error) {
	v.init.Do(func() { v.turn = make(chan struct{}, 1) })
	var none T
	select {
	case v.turn <- struct{}{}:
		defer func() { <-v.turn }()
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	if !v.computed.After(after) {
		began := time.Now()
		value, err := compute()
		if err != nil {
			return none, err
		}
		v.value, v.computed = value, began
	}
	return v.value, nil
}

// Map is a Value for each key. The zero Map is ready to use.
type Map[K comparable, T any] struct{ values sync.Map }

// Get returns the key's answer, computing it if no call has yet.
func (m *Map[K, T]) Get(ctx context.Context, key K, compute func() (T, error)) (T, error) {
	value, _ := m.values.LoadOrStore(key, &Value[T]{})
	return value.(*Value[T]).Get(ctx, compute)
}
