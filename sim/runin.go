package sim

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/strategies"
	"github.com/stampede/stampede/workload"
)

// A steady start is the end of a run-in: a second engine, unrecorded and always
// skipping, on a backend that keeps up.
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

// classRunIn is one class's part in a run-in.
type classRunIn struct {
	rate     float64
	busyKeys int
	// Busy keys run for at most length, and rare ones for lifetime.
	length, lifetime time.Duration
}

// runIn leaves the cells in their long-run state, with some loads under way. If
// there is a trace, it returns the feed that goes on with it.
func (e *engine) runIn() (trace *feed) {
	seed := e.seed.Derive(uint64(workload.ForRunIn))
	random := seed.Stream(workload.ForRunIn)
	parts, length := e.planRunIn(random)
	s, strategy := e.idealized(parts, length)
	before := newEngine(context.Background(), s, strategy, seed, Options{}, e.cells)
	before.interrupted, before.meter = e.interrupted, e.meter
	for i, cl := range before.classes {
		if cl.Rate != nil {
			before.seedBusyKeys(cl, parts[i], random)
			before.seedRareKeys(cl, parts[i], random)
			before.startTraffic(cl, parts[i].busyKeys, length-parts[i].lifetime)
		}
	}
	if s.Trace != nil {
		before.seedFromTrace(length-e.scenario.RunIn(), random)
		trace = before.newFeed(s.Trace.Replay(), length-e.scenario.RunIn(), e.seed)
	}
	before.at(length, func() { before.halted = true })
	before.run()
	before.recorder.Discard()
	if e.err = before.err; before.collapsedAt > 0 { // the steady state itself is past the bound
		clear(e.cells)
		e.collapsedAt, e.halted = 1, true
	} else if e.err == nil {
		e.takeOver(before)
	}
	if trace != nil {
		trace.shift = -e.scenario.RunIn()
	}
	return trace
}

func (e *engine) planRunIn(r *workload.Random) (parts []classRunIn, length time.Duration) {
	length = max(e.scenario.RunIn(), 1)
	for i, cl := range e.classes {
		var part classRunIn
		if cl.Rate != nil || cl.Users > 0 {
			// An event at time 0 is a change from the steady state, not part of it.
			if part.rate = e.scenario.Demand(i).At(0); cl.Pace.At(0) > 0 {
				part.rate /= cl.Pace.At(0)
			}
		}
		if part.rate > 0 {
			part.lifetime = units.Clamp(float64(cl.policy.LongestLifetime() + cl.Typical().Mean))
			part.busyKeys = cl.Popularity.KeysWith(seededRequests * float64(e.caches) / (part.rate * part.lifetime.Seconds()))
			if cl.policy.Refresh == strategies.Periodic { // a key that was ever read stays
				part.busyKeys = cl.Popularity.Keys
			}
			if part.length = part.lifetime; part.busyKeys > 0 {
				part.length = max(part.length, e.meanCycle(cl, part.rate, part.busyKeys-1, r))
			}
			part.length *= seedDraws
		}
		parts, length = append(parts, part), max(length, part.length)
	}
	return parts, length
}

// idealized returns the scenario and strategy of the run-in: the opening rates,
// no events, no failures, and no backlog behind a limit.
func (e *engine) idealized(parts []classRunIn, length time.Duration) (*scenarios.Scenario, *scenarios.Strategy) {
	s := *e.scenario
	s.Duration, s.Events, s.Backend, s.Clients = length, nil, scenarios.Backend{}, scenarios.Clients{}
	s.Classes = slices.Clone(s.Classes)
	strategy := &scenarios.Strategy{}
	sheds := !slices.ContainsFunc(e.strategy.Policies, func(p *strategies.Policy) bool { return p.WhenFull != strategies.Fail })
	for i := range s.Classes {
		c := &s.Classes[i]
		if c.Rate != nil || c.Users > 0 {
			c.Rate = workload.NewCurve([]workload.Step{{At: length - parts[i].length, Value: parts[i].rate}})
		}
		c.Spacing, c.Users, c.Slowdown, c.ErrorChance = workload.Poisson, 0, workload.Constant(1), workload.Constant(0)
		p := *e.strategy.Policies[i]
		if p.LoadTimeout, p.Poll, p.Epoch = 0, 0, length; !sheds {
			p.Limit = 0
		}
		strategy.Policies = append(strategy.Policies, &p)
	}
	return &s, strategy
}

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

// takeOver continues from the cells and running loads of a run-in.
func (e *engine) takeOver(before *engine) {
	for i, cl := range e.classes {
		if cl.writes != nil {
			cl.writes.continueFrom(before.classes[i].writes, before.end)
		}
		for id, c := range e.cellsOf(cl) {
			// Cells that were never used stay untouched, and so take no memory.
			if *c == (cell{}) {
				continue
			}
			if *c = (cell{Entry: c.Entry}); c.Present() {
				c.Stored = min(c.Stored-before.end, 0)
				e.watch(cl, id)
			}
		}
	}
	for finish := before.server.Next(); finish != never && !e.stopped(); finish = before.server.Next() {
		id, _ := before.server.Finish(finish)
		e.adopt(before.calls.at(callID(id)), before.end, finish-before.end)
	}
}

// adopt carries a load over time 0. One that the limit or the backend has no
// room for ends at once, because a steady start has no backlog.
func (e *engine) adopt(running *call, runInEnd, left time.Duration) {
	cl := e.classes[running.class]
	if !e.hasSlot(running.instance) || !e.server.HasRoom() {
		if e.cells[running.cell].atBackend == 0 {
			e.store(cl, running.cell, cl.policy.NewEntry(0, runInEnd-running.since, e.random.policy))
		}
		return
	}
	id, c := e.calls.add(cl, running.cell, running.instance, 0)
	c.since, c.traits = running.since-runInEnd, unrecorded|running.traits&(refreshing|bypassing|fleetLock)
	if running.is(tookLock) && e.lockOf(c) == nil {
		e.own(cl, e.newLock(cl, c.cell, c.lockHolder()), id)
	}
	if cl.Writes > 0 {
		e.awaitWrite(cl, c.cell, 0)
	}
	e.takeSlot(c)
	e.submit(cl, id, max(left, 0))
}
