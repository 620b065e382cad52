// Package fleet runs a strategy for real: the application instances of a
// scenario, as goroutines that share a store. Every decision comes from package
// strategies; what is here is the coordination that carries it out.
package fleet

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stampede/stampede/loadtest/store"
	"github.com/stampede/stampede/loadtest/trial"
	"github.com/stampede/stampede/strategies"
	"github.com/stampede/stampede/workload"
)

// Backend carries out a load.
type Backend func(ctx context.Context, load trial.Load) trial.Loaded

// Fleet is one strategy's instances during one trial.
type Fleet struct {
	trial   *trial.Trial
	backend Backend
	store   store.Store
	// name keeps its keys apart from those of other trials in the store.
	name string
	// expiry is how long the store keeps a key: past the end of the trial.
	expiry time.Duration
	// localLocks holds the locks that one instance keeps to itself.
	localLocks store.Store
	random     *random

	instances  []atomic.Pointer[instance]
	fleetSlots slots
	// serial numbers instances and lock tokens.
	serial atomic.Int64
	// outages counts, for each class, the events that have the cache down now.
	outages []atomic.Int32
	// firstCell is where each class's cells begin.
	firstCell []int

	mu    sync.Mutex
	cells []cellState
	rooms map[lockID]*list.List
	// orphans are the fleet locks that nobody is left to release.
	orphans map[lockID]bool
}

// instance is one process, from its start until it crashes.
type instance struct {
	serial int64
	ctx    context.Context
	crash  context.CancelFunc
	slots  slots
}

// New returns a fleet with empty caches.
func New(t *trial.Trial, s store.Store, name string, backend Backend) *Fleet {
	// The margin covers the time from filling the store until time 0.
	const margin = 5 * time.Minute
	scenario := t.Scenario
	f := &Fleet{
		trial: t, backend: backend, store: s, name: name, expiry: scenario.Duration + t.Drain + margin,
		localLocks: store.NewMemory(t.Clock), random: &random{source: t.Seed.Stream(workload.ForPolicy)},
		instances: make([]atomic.Pointer[instance], scenario.Instances), outages: make([]atomic.Int32, len(scenario.Classes)),
		cells: make([]cellState, scenario.Entries()), rooms: map[lockID]*list.List{}, orphans: map[lockID]bool{},
	}
	first := 0
	for i := range scenario.Classes {
		f.firstCell = append(f.firstCell, first)
		first += scenario.Classes[i].Popularity.Keys * scenario.Caches()
	}
	f.fleetSlots = f.newSlots(strategies.Fleet)
	for i := range f.instances {
		f.instances[i].Store(f.newInstance())
	}
	f.scheduleRecoveries()
	return f
}

func (f *Fleet) newInstance() *instance {
	in := &instance{serial: f.serial.Add(1), slots: f.fleetSlots}
	if in.ctx, in.crash = context.WithCancel(f.trial.Context()); in.slots == nil {
		in.slots = f.newSlots(strategies.Instance)
	}
	return in
}

func (f *Fleet) policy(class int) *strategies.Policy { return f.trial.Strategy.Policies[class] }

// random is a source of chance that goroutines can share.
type random struct {
	mu     sync.Mutex
	source *workload.Random
}

func (r *random) Float64() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.source.Float64()
}
