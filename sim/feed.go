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
	shift   time.Duration
	pending []workload.Arrival
	// next is when the first pending arrival is due.
	next time.Duration
	// ticket counts arrivals from a random start. An arrival's instance follows
	// from it, and so is the same under every strategy.
	ticket uint64
	batch  [batchSize]workload.Arrival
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
	if len(f.pending) == 0 {
		n, err := f.source.Read(f.batch[:])
		if err != nil {
			n, e.err = 0, err
		}
		f.pending = f.batch[:n]
	}
	if f.next = never; len(f.pending) > 0 {
		f.next = f.pending[0].At + f.shift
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
	delivered, plain := 0, true
	for instances := uint64(e.scenario.Instances); plain && delivered < len(f.pending); delivered++ {
		arrival := &f.pending[delivered]
		at := arrival.At + f.shift
		if at > until {
			break
		}
		e.now = at
		cl := e.classes[arrival.Class]
		if arrival.Write {
			e.write(cl, int(arrival.Key))
			continue
		}
		var who caller
		id := e.cellOf(cl, int(arrival.Key), 0)
		if instances > 1 {
			f.ticket++
			instance, _ := bits.Mul64(workload.Scramble(f.ticket), instances)
			if who.instance = int32(instance); e.caches > 1 {
				id += cellID(instance)
			}
		}
		plain = e.read(cl, id, who)
	}
	f.pending = f.pending[delivered:]
	e.steps += delivered / 8 // a plain hit is that much quicker than a step
	e.refill(f)
}
