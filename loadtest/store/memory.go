package store

import (
	"context"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/stampede/stampede/strategies"
)

type memory struct {
	clock   clockwork.Clock
	mu      sync.Mutex
	entries map[string]strategies.Entry
	locks   map[string]heldLock
}

type heldLock struct {
	token string
	until time.Time
}

// NewMemory returns a store within this process. Its entries need no expiry,
// because they end with it.
func NewMemory(clock clockwork.Clock) Store {
	return &memory{clock: clock, entries: map[string]strategies.Entry{}, locks: map[string]heldLock{}}
}

func (m *memory) Get(_ context.Context, key string) (strategies.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key], nil
}

func (m *memory) Set(_ context.Context, _ time.Duration, items ...Item) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, item := range items {
		m.entries[item.Key] = item.Entry
	}
	return nil
}

func (m *memory) Delete(_ context.Context, keys ...string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		delete(m.entries, key)
		delete(m.locks, key)
	}
	return nil
}

func (m *memory) Lock(_ context.Context, key, token string, lease time.Duration) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock.Now()
	if now.Before(m.locks[key].until) {
		return false, nil
	}
	m.locks[key] = heldLock{token, now.Add(lease)}
	return true, nil
}

func (m *memory) Unlock(_ context.Context, key, token string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.locks[key].token == token {
		delete(m.locks, key)
	}
	return nil
}

func (m *memory) Close() error { return nil }
