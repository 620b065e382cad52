package sim

import (
	"iter"
	"time"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/sim/queue"
	"github.com/stampede/stampede/strategies"
)

// warmJob loads the hottest lost keys of one cache, a few at a time. It takes no
// locks, but waits for the limit's slots.
type warmJob struct {
	cache int
	lost  loss
	// class and key are the next to consider.
	class, key int
	running    int
	// swap is set if the job fills a new cache while the old one still serves.
	swap    func()
	entries []stagedEntry
}

type stagedEntry struct {
	class *class
	cell  cellID
	entry strategies.Entry
}

func (j *warmJob) stage(cl *class, id cellID, entry strategies.Entry) {
	j.entries = append(j.entries, stagedEntry{cl, id, entry})
}

func (e *engine) emptyThenWarm(cache int, lost loss) {
	e.empty(cache, lost)
	e.advanceJob(&warmJob{cache: cache, lost: lost})
}

func (e *engine) warmThenSwap(cache int, lost loss, then func()) {
	j := &warmJob{cache: cache, lost: lost}
	j.swap = func() {
		e.empty(cache, lost)
		for _, s := range j.entries {
			if cl := s.class; cl.writes == nil || cl.OnWrite == scenarios.Ignore || !e.writtenSince(cl, s.cell, s.entry.LoadStarted()) {
				e.touch(cl, s.cell)
				e.store(cl, s.cell, s.entry)
			}
		}
		then()
	}
	e.advanceJob(j)
}

// advanceJob starts loads until enough are running, and ends a job that has none left.
func (e *engine) advanceJob(j *warmJob) {
	for j.class < len(e.classes) && j.running < e.classes[j.class].policy.WarmConcurrency && e.now < e.end {
		cl := e.classes[j.class]
		if j.key >= cl.policy.KeysToWarm(cl.Popularity.Keys) {
			j.class, j.key = j.class+1, 0
			continue
		}
		id := e.cellOf(cl, j.key, j.cache)
		j.key++
		if c := &e.cells[id]; j.lost(cl, id) && (j.swap != nil || !cl.servable(c, e.now) && c.atBackend == 0) {
			e.startWarming(j, cl, id)
		}
	}
	if j.running == 0 && j.swap != nil {
		j.swap()
	}
}

func (e *engine) startWarming(j *warmJob, cl *class, cell cellID) {
	id, c := e.calls.add(cl, cell, e.anyInstance(cl, cell), e.now)
	if c.traits = warming; j.swap != nil {
		c.traits |= staged
	}
	if e.jobs == nil {
		e.jobs = map[callID]*warmJob{}
	}
	e.jobs[id] = j
	j.running++
	e.seekSlot(cl, id)
}

// warmed moves a job on once one of its loads has ended, when that step is over.
func (e *engine) warmed(id callID) {
	j := e.jobs[id]
	delete(e.jobs, id)
	e.at(e.now, func() {
		j.running--
		e.advanceJob(j)
	})
}

// warmCells visits the cells of a cache that a job would load.
func (e *engine) warmCells(cl *class, cache int) iter.Seq2[cellID, *cell] {
	return e.cellRange(cl.first+cellID(cache), e.cellOf(cl, cl.policy.KeysToWarm(cl.Popularity.Keys), 0), e.caches)
}

// warmBeforeStart runs the job of a cold start so that it ends at time 0. Its
// loads are counted, but being outside the run they set no peaks.
func (e *engine) warmBeforeStart(cache int) {
	var workers queue.Heap[struct{}]
	var end time.Duration
	for _, cl := range e.classes {
		p := cl.policy
		for _, c := range e.warmCells(cl, cache) {
			var began time.Duration
			if workers.Len() >= e.warmWidth(p) {
				began = workers.First()
				workers.Pop()
			}
			took, fails := cl.DrawLoad(0, e.random.backend)
			if p.LoadTimeout > 0 && took > p.LoadTimeout {
				took, fails = p.LoadTimeout, true
			}
			cl.tally.Count(metrics.Loads, 1)
			cl.tally.Count(metrics.Regenerations, 1)
			cl.tally.LoadEnded(took, false, fails)
			done := min(began+took, never/4)
			workers.Push(done, struct{}{})
			if end = max(end, done); !fails {
				c.Entry = strategies.Entry{Stored: done, LoadTime: took, Lifetime: p.TTL}
			}
		}
	}
	for _, cl := range e.classes {
		for id, c := range e.warmCells(cl, cache) {
			if c.Present() {
				e.store(cl, id, cl.policy.NewEntry(c.Stored-end, c.LoadTime, e.random.policy))
			}
		}
	}
}

// warmWidth is how many of the job's loads run at full speed at once.
func (e *engine) warmWidth(p *strategies.Policy) int {
	width := p.WarmConcurrency
	for _, bound := range []int{p.Limit, e.scenario.Backend.Capacity} {
		if bound > 0 {
			width = min(width, bound)
		}
	}
	return width
}
