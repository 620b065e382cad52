package sim

import (
	"time"

	"github.com/stampede/stampede/strategies"
)

// Poisson arrivals have no memory. So for a busy cell, the engine draws the next
// request that does something, delivers that to the handler, and books the hits
// before it in bulk. Whatever changes a cell first touches it, which books its
// hits so far; after the step, its next request is drawn afresh.

// skipper is the engine's part in skipping.
type skipper struct {
	skipping bool
	touched  []touchedCell
	// The cell `changing` is certain to be touched again by changesAt.
	changing  cellID
	changesAt time.Duration
}

type touchedCell struct {
	class *class
	id    cellID
}

// unplanned is the wake of a cell that has been touched in this step.
const unplanned = -1

// touch must precede any change to a cell's entry, locks or health.
func (e *engine) touch(cl *class, id cellID) {
	if c := &e.cells[id]; c.share > 0 && c.wake != unplanned {
		e.settle(cl, id)
		c.wake = unplanned
		e.touched = append(e.touched, touchedCell{cl, id})
	}
}

// expectChange spares the queue a wake that a load's completion would overtake.
func (e *engine) expectChange(id cellID, at time.Duration) { e.changing, e.changesAt = id, at }

func (e *engine) replan() {
	for _, t := range e.touched {
		e.plan(t.class, t.id)
	}
	e.touched, e.changesAt = e.touched[:0], 0
}

// plan draws a busy cell's next request that starts a refresh or misses, other
// than to join a crowd.
func (e *engine) plan(cl *class, id cellID) {
	c := &e.cells[id]
	if c.wake = never; c.share == 0 {
		return
	}
	changesAt := never
	if e.changesAt > 0 && id == e.changing {
		changesAt = e.changesAt
	}
	from, at := c.settled, never
	if cl.servable(c, from) {
		until := min(cl.policy.ServableUntil(&c.Entry), e.end, changesAt)
		at, from = e.drawRefresh(cl, id, until), until
	}
	if outside := 1 - e.gatheringShare(cl, c); at == never && from < changesAt && outside > 0 {
		at = cl.Rate.Reach(from, e.random.skipping.ExpFloat64()/(c.share*outside))
	}
	if at < changesAt {
		c.wake = at
		e.schedule(at, wake{id, cl.index, drawnRequest})
	}
}

// drawRefresh draws the first read before until that wants a refresh and is not
// held back by backoff or a lock, by inverting the integral of its rate.
func (e *engine) drawRefresh(cl *class, id cellID, until time.Duration) time.Duration {
	c, p := &e.cells[id], cl.policy
	from := max(c.settled, c.Stored+p.Onset(&c.Entry), e.health(c).RetryAt)
	if from >= until {
		return never
	}
	share := c.share * (1 - e.lockedShare(cl, id))
	if share == 0 {
		return never
	}
	needed, before := e.random.skipping.ExpFloat64()/share*1e9, p.Exposure(&c.Entry, from-c.Stored)
	for step := cl.Rate.Index(from); from < until; step++ {
		rate, _, to := cl.Rate.Step(step)
		to = min(to, until)
		after := p.Exposure(&c.Entry, to-c.Stored)
		if needed < rate*(after-before) {
			return min(max(c.Stored+p.AgeAt(&c.Entry, before+needed/rate), from), to-1)
		}
		needed, before, from = needed-rate*(after-before), after, to
	}
	return never
}

// lockedShare is the part of a cell's requests that meet a held refresh lock.
func (e *engine) lockedShare(cl *class, id cellID) float64 {
	switch c := &e.cells[id]; {
	case c.activity == idle:
	case cl.policy.RefreshLock == strategies.Instance:
		return float64(e.activityOf(c).instanceLocks) / float64(e.locks.instancesPerCache)
	case cl.policy.RefreshLock == strategies.Fleet && e.findLock(id, fleet) != nil:
		return 1
	}
	return 0
}

// deliverDrawn hands the request that plan drew to the handler, at an instance
// whose requests are not being booked in bulk.
func (e *engine) deliverDrawn(cl *class, id cellID) {
	e.touch(cl, id)
	cl.drawn++
	c := &e.cells[id]
	who := caller{instance: e.anyInstance(cl, id), wanting: cl.servable(c, e.now)}
	for c.activity != idle && e.skipsInstance(cl, id, who) {
		who.instance = e.anyInstance(cl, id)
	}
	e.read(cl, id, who)
}

func (e *engine) skipsInstance(cl *class, id cellID, who caller) bool {
	l := e.findLock(id, holder(who.instance))
	if who.wanting {
		return l != nil && cl.policy.RefreshLock == strategies.Instance
	}
	return l != nil && l.gathering
}
