package remote

import (
	"context"
	"sync"
)

// memo computes a value once for each key. Its zero value is ready.
type memo[T any] struct {
	mu      sync.Mutex
	results map[string]func() (T, error)
}

func (m *memo[T]) get(key string, compute func() (T, error)) (T, error) {
	m.mu.Lock()
	if m.results == nil {
		m.results = map[string]func() (T, error){}
	}
	if m.results[key] == nil {
		m.results[key] = sync.OnceValues(compute)
	}
	result := m.results[key]
	m.mu.Unlock()
	return result()
}

// values returns what was computed without error.
func (m *memo[T]) values() (values []T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, result := range m.results {
		if value, err := result(); err == nil {
			values = append(values, value)
		}
	}
	return values
}

// gate admits as many holders as its capacity. Unlike with a mutex, a wait can be given up.
type gate chan struct{}

func (g gate) enter(ctx context.Context) error {
	if g.tryEnter() {
		return nil
	}
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) tryEnter() bool {
	select {
	case g <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g gate) leave() { <-g }
