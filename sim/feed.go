package sim

import (
	"math/bits"
	"time"

	"github.com/stampede/stampede/workload"
)

const batchSize = 256

// feed is a stream of arrivals that are delivered one by one: a trace, or a
// class's keys that are not skipped.
type feed struct {
	source workload.Source
	// shift turns the source's times into the engine's.
	shift time.Duration
	// The arrivals of the batch from first up to end are pending; next is when the first is due.
	first, end int
	next       time.Duration
	// ticket counts arrivals from a random start. An arrival's instance follows
	// from it, and so is the same under every strategy.
	ticket  uint64
	batch   [batchSize]workload.Arrival
	targets [batchSize]target
}

type target struct {
	cell     cellID
	instance int32
}

func (e *engine) addFeed(f *feed) {
	e.feeds = append(e.feeds, f)
	e.refill(f)
}

func (e *engine) newFeed(source workload.Source, shift time.Duration, seed workload.Seed) *feed {
	f := &feed{source: source, shift: shift, ticket: uint64(seed.Derive(uint64(workload.ForInstances)))}
	e.addFeed(f)
	return f
}

func (e *engine) refill(f *feed) {
	if f.first == f.end {
		n, err := f.source.Read(f.batch[:])
		if err != nil {
			n, e.err = 0, err
		}
		f.first, f.end = 0, n
		e.aim(f)
	}
	if f.next = never; f.first < f.end {
		f.next = f.batch[f.first].At + f.shift
	}
}

// aim finds the instance and the cell of each arrival in a fresh batch.
func (e *engine) aim(f *feed) {
	instances := uint64(e.scenario.Instances)
	for i, arrival := range f.batch[:f.end] {
		t := target{cell: e.cellOf(e.classes[arrival.Class], int(arrival.Key), 0)}
		if instances > 1 {
			f.ticket++
			instance, _ := bits.Mul64(workload.Scramble(f.ticket), instances)
			if t.instance = int32(instance); e.caches > 1 {
				t.cell += cellID(instance)
			}
		}
		f.targets[i] = t
	}
	for _, t := range f.targets[:f.end] {
		e.prefetch(t.cell)
	}
}

// firstFeed returns the feed that is due first, when, and when the next one is.
func (e *engine) firstFeed() (first *feed, due, following time.Duration) {
	due, following = never, never
	for _, f := range e.feeds {
		if f.next < due {
			first, due, following = f, f.next, due
		} else {
			following = min(following, f.next)
		}
	}
	return first, due, following
}

// deliver handles a feed's arrivals up to a time, but stops after any that may
// have scheduled something sooner.
func (e *engine) deliver(f *feed, until time.Duration) {
	i := f.first
	for plain := true; plain && i < f.end && f.batch[i].At+f.shift <= until; i++ {
		arrival, cl := &f.batch[i], e.classes[f.batch[i].Class]
		if e.now = arrival.At + f.shift; arrival.Write {
			e.write(cl, int(arrival.Key))
		} else {
			plain = e.read(cl, f.targets[i].cell, caller{instance: f.targets[i].instance})
		}
	}
	e.steps += (i - f.first) / 8 // a plain hit is that much quicker than a step
	f.first = i
	e.refill(f)
}
