package sim

import (
	"math"
	"time"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/strategies"
	"github.com/stampede/stampede/workload"
)

// This file puts each key at a random point of its cycle before a run-in.
//
// A busy key cycles like a clock and never forgets its phase, so it is seeded at
// a random one: the sum of three uniform draws, each over its mean cycle. One
// draw would be enough if that mean were exact; three make its error negligible.
// A rare key gets an age from the stationary law of a plain TTL, and one
// lifetime of run-in to correct for its policy.
const (
	seedDraws = 3
	// seededRequests is how many requests per lifetime make a key count as busy here.
	seededRequests = 1
)

// meanCycle estimates the time from one store of a key to the next.
func (e *engine) meanCycle(cl *class, classRate float64, key int, r *workload.Random) time.Duration {
	share := cl.Popularity.Share(key)
	return cl.cycleAt(classRate*share/float64(e.caches), cl.Writes*share, r)
}

func (cl *class) cycleAt(reads, writes float64, r *workload.Random) time.Duration {
	const samples = 32
	p, total := cl.policy, 0.0
	for range samples {
		entry := p.NewEntry(0, cl.Latency.Draw(r), r)
		if p.Refresh == strategies.Periodic {
			total += float64(entry.RefreshAge + entry.LoadTime)
			continue
		}
		gap := units.Clamp(r.ExpFloat64() / reads * 1e9)
		cycle := p.AgeAt(&entry, float64(gap)+1)
		if writes > 0 && cl.OnWrite == scenarios.Invalidate {
			cycle = min(cycle, units.Clamp(r.ExpFloat64()/writes*1e9)+gap)
		}
		// Swapping the drawn gap for its mean takes out most of the noise.
		total += float64(cycle+entry.LoadTime-gap) + 1e9/reads
	}
	return max(units.Clamp(total/samples), 1)
}

func (e *engine) seedBusyKeys(cl *class, part classRunIn, r *workload.Random) {
	var cycle time.Duration
	estimateAt := 0
	for id, c := range e.cellRange(cl.first, e.cellOf(cl, part.busyKeys, 0), 1) {
		if key := e.keyOf(cl, id); key >= estimateAt {
			// One estimate serves the keys whose rates are within a tenth of each other.
			cycle = min(e.meanCycle(cl, part.rate, key, r), part.length/seedDraws)
			estimateAt = max(cl.Popularity.KeysWith(cl.Popularity.Share(key)*0.9), key+1)
		}
		phase := 0.0
		for range seedDraws {
			phase += r.Float64()
		}
		c.Entry = cl.policy.NewEntry(e.end-time.Duration(phase*float64(cycle)), cl.Latency.Draw(r), r)
		e.watch(cl, id)
	}
}

func (e *engine) seedRareKeys(cl *class, part classRunIn, r *workload.Random) {
	if part.rate == 0 {
		return
	}
	p, start := cl.policy, e.end-part.lifetime
	// An older entry makes no difference, unless the lock cares that it is there.
	useful := p.LongestLifetime() + p.Grace + p.StaleIfError
	if !p.LockExpired {
		useful = never
	}
	alive := float64(p.TTL + (p.JitterLow+p.JitterHigh)/2)
	var meanGap, cycle float64
	for id, c := range e.cellRange(e.cellOf(cl, part.busyKeys, 0), cl.end, 1) {
		if e.cacheOf(cl, id) == 0 {
			share := cl.Popularity.Share(e.keyOf(cl, id))
			meanGap = 1e9 * float64(e.caches) / (part.rate * share)
			cycle = alive + meanGap
			if writes := cl.Writes * share * 1e-9; writes > 0 && cl.OnWrite == scenarios.Invalidate {
				cycle = -math.Expm1(-writes*alive)/writes + meanGap
			}
		}
		age := r.Float64() * cycle
		if age >= alive {
			age = alive + r.ExpFloat64()*meanGap
		}
		if age := units.Clamp(age); age < useful {
			if c.Entry = p.NewEntry(start-age, cl.Latency.Draw(r), r); cl.Writes > 0 {
				e.awaitWrite(cl, id, c.LoadStarted())
			}
		}
	}
}

// seedFromTrace gives the keys that are read often during a trace's run-in a
// random phase at its start. From an empty cache they would all be stored at
// once, and all expire at time 0.
func (e *engine) seedFromTrace(start time.Duration, r *workload.Random) {
	span := e.end - start
	reads := make([]uint32, len(e.cells)/e.caches)
	for f := e.newFeed(e.scenario.Trace.Replay(), 0, e.seed); f.next < span && (f.first > 0 || !e.stopped()); e.refill(f) {
		if !f.batch[f.first].Write {
			reads[int(f.targets[f.first].cell)/e.caches]++
		}
		f.first++
	}
	e.feeds = e.feeds[:len(e.feeds)-1]
	e.now = start
	for _, cl := range e.classes {
		cycles := map[int]time.Duration{}
		for id, c := range e.cellsOf(cl) {
			// One read says nothing of the rate: most keys that are seen once are rare.
			if repeats := float64(reads[int(id)/e.caches]) - 1; repeats > 0 {
				level := int(10 * math.Log(repeats))
				if cycles[level] == 0 {
					cycles[level] = cl.cycleAt(repeats/span.Seconds()/float64(e.caches), 0, r)
				}
				c.Entry = cl.policy.NewEntry(start-time.Duration(r.Float64()*float64(cycles[level])), cl.Latency.Draw(r), r)
				e.watch(cl, id)
			}
		}
	}
	e.now = 0
}
