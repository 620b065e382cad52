package fleet

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/loadtest/store"
	"github.com/stampede/stampede/loadtest/trial"
	"github.com/stampede/stampede/sim"
	"github.com/stampede/stampede/strategies"
)

// batchSize is how many keys go to the store in one command.
const batchSize = 500

// cellState is what the instances remember of a cell outside the store.
type cellState struct {
	// timed is the entry that a periodic timer is set for.
	timed  strategies.Entry
	health strategies.Health
	// stored and locked say which of its keys may be in the store.
	stored, locked bool
}

func (f *Fleet) numberOf(cell trial.Cell) int {
	return f.firstCell[cell.Class] + cell.Index*f.trial.Scenario.Caches() + cell.Cache
}

// stateOf needs the mutex.
func (f *Fleet) stateOf(cell trial.Cell) *cellState { return &f.cells[f.numberOf(cell)] }

func (f *Fleet) keyOf(cell trial.Cell) string { return f.keyAt(f.numberOf(cell)) }

func (f *Fleet) keyAt(number int) string { return f.name + ":" + strconv.Itoa(number) }

func (f *Fleet) cellsOf(cache int) iter.Seq[trial.Cell] {
	return func(yield func(trial.Cell) bool) {
		for class := range f.trial.Scenario.Classes {
			for key := range f.trial.Scenario.Classes[class].Popularity.Keys {
				if !yield(trial.Cell{Key: trial.Key{Class: class, Index: key}, Cache: cache}) {
					return
				}
			}
		}
	}
}

func (f *Fleet) isDown(class int) bool { return f.outages[class].Load() > 0 }

// works counts an error of the store, and reports whether there was none.
func (f *Fleet) works(err error) bool {
	if err != nil {
		f.trial.Trouble("store", err)
	}
	return err == nil
}

// get reports false if the store failed.
func (f *Fleet) get(cell trial.Cell) (strategies.Entry, bool) {
	if f.isDown(cell.Class) {
		return strategies.Entry{}, true
	}
	entry, err := f.store.Get(f.trial.Context(), f.keyOf(cell))
	return entry, f.works(err)
}

// note remembers an entry that is about to be stored, and sets its timer.
func (f *Fleet) note(cell trial.Cell, entry strategies.Entry) store.Item {
	f.mu.Lock()
	defer f.mu.Unlock()
	state := f.stateOf(cell)
	if state.stored = true; f.policy(cell.Class).Refresh == strategies.Periodic {
		state.timed = entry
		f.setTimer(cell, state)
	}
	return store.Item{Key: f.keyOf(cell), Entry: entry}
}

func (f *Fleet) setAll(items []store.Item) error {
	for batch := range slices.Chunk(items, batchSize) {
		if err := f.store.Set(f.trial.Context(), f.expiry, batch...); err != nil {
			return err
		}
	}
	return nil
}

// remove drops entries, and leaves their locks and loads alone.
func (f *Fleet) remove(cells ...trial.Cell) {
	var keys []string
	f.mu.Lock()
	for _, cell := range cells {
		if state := f.stateOf(cell); state.stored {
			state.timed, keys = strategies.Entry{}, append(keys, f.keyOf(cell))
		}
	}
	f.mu.Unlock()
	f.works(f.deleteAll(f.trial.Context(), keys))
}

func (f *Fleet) deleteAll(ctx context.Context, keys []string) error {
	for batch := range slices.Chunk(keys, batchSize) {
		if err := f.store.Delete(ctx, batch...); err != nil {
			return err
		}
	}
	return nil
}

// Invalidate removes a key from every cache.
func (f *Fleet) Invalidate(key trial.Key) {
	cells := make([]trial.Cell, f.trial.Scenario.Caches())
	for cache := range cells {
		cells[cache] = trial.Cell{Key: key, Cache: cache}
	}
	f.remove(cells...)
}

// Fill puts in the store the entries that the simulator has at time 0.
func (f *Fleet) Fill() error {
	var items []store.Item
	t := f.trial
	err := sim.Opening(t.Context(), t.Scenario, t.Strategy, t.Run, func(class, key, cache int, entry strategies.Entry) {
		// A load that the simulator has under way at time 0 has just ended here.
		entry.Stored = min(entry.Stored, 0)
		items = append(items, f.note(trial.Cell{Key: trial.Key{Class: class, Index: key}, Cache: cache}, entry))
	})
	if err != nil {
		return err
	}
	return f.setAll(items)
}

// Clear deletes every key that the fleet has written.
func (f *Fleet) Clear(ctx context.Context) error {
	var keys []string
	f.mu.Lock()
	for number := range f.cells {
		if f.cells[number].stored {
			keys = append(keys, f.keyAt(number))
		}
		if f.cells[number].locked {
			keys = append(keys, f.lockKey(lockID{cell: number}))
		}
	}
	f.mu.Unlock()
	return f.deleteAll(ctx, keys)
}

// setTimer needs the mutex. A timer whose entry has been replaced does nothing.
func (f *Fleet) setTimer(cell trial.Cell, state *cellState) {
	due := state.timed.Stored + state.timed.RefreshAge
	f.trial.At(due, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if entry := state.timed; entry.Present() && entry.Stored+entry.RefreshAge == due {
			f.postpone(cell, state, f.trial.Now())
			c := f.newCall(cell.Key, f.anyInstance(cell))
			if c.entry = entry; !f.trial.Go(func() { c.refresh() }) {
				f.trial.Count(cell.Class, metrics.RefreshSuppressed)
			}
		}
	})
}

func (f *Fleet) postpone(cell trial.Cell, state *cellState, now time.Duration) {
	f.policy(cell.Class).Postpone(&state.timed, state.health, now, f.random)
	f.setTimer(cell, state)
}

// anyInstance draws one of the instances that use a cell's cache.
func (f *Fleet) anyInstance(cell trial.Cell) int {
	if f.trial.Scenario.Caches() > 1 {
		return cell.Cache
	}
	return int(f.random.Float64() * float64(len(f.instances)))
}
