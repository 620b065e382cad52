package sim

import (
	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/strategies"
)

// caller is who makes a request.
type caller struct {
	instance int32
	attempt  uint8
	user     bool
	// wanting says that the toss for a refresh has already been won.
	wanting bool
}

// outcome is how a call ends: with a value, or not.
type outcome struct {
	value metrics.Value
	ok    bool
}

// read is the request handler: every request that is not skipped comes here. It
// reports whether the request was a plain hit, which schedules nothing.
func (e *engine) read(cl *class, id cellID, who caller) (plain bool) {
	c := &e.cells[id]
	if !cl.servable(c, e.now) {
		cl.tally.Count(metrics.HardMisses, 1)
		e.miss(cl, e.admit(cl, id, who))
		return false
	}
	value := e.valueAt(cl, id, e.now)
	if who.wanting || cl.policy.WantsRefresh(&c.Entry, e.now, e.random.policy) {
		e.hitAndRefresh(cl, id, who, value)
		return false
	}
	cl.tally.Hit(e.now, value)
	if who.user {
		e.think(cl)
	}
	return !who.user
}

func (e *engine) hitAndRefresh(cl *class, id cellID, who caller, value metrics.Value) {
	switch {
	case !e.mayRefresh(cl, id, who.instance):
	case cl.policy.RefreshMode == strategies.Inline:
		cl.tally.Count(metrics.Hits, 1)
		e.startRefresh(cl, e.admit(cl, id, who))
		return
	default:
		e.startBackgroundRefresh(cl, id, who.instance)
	}
	cl.tally.Hit(e.now, value)
	if who.user {
		e.think(cl)
	}
}

// admit makes a call that a caller waits for.
func (e *engine) admit(cl *class, cell cellID, who caller) callID {
	id, c := e.calls.add(cl, cell, who.instance, e.now)
	if c.traits, c.attempt = awaited, who.attempt; who.user {
		c.traits |= fromUser
	}
	return id
}

// miss moves on a call that has found nothing servable.
func (e *engine) miss(cl *class, id callID) {
	c := e.calls.at(id)
	cell := &e.cells[c.cell]
	switch plan := cl.policy.Miss(cl.sees(cell), e.health(cell), e.now); plan {
	case strategies.LockThenLoad:
		if e.lockForMiss(cl, id) {
			e.seekSlot(cl, id)
		}
	case strategies.LoadUnlocked:
		e.seekSlot(cl, id)
	case strategies.FailAtOnce:
		e.conclude(cl, id, outcome{})
	case strategies.FailAndRefresh, strategies.DegradeAndRefresh:
		e.refreshInBackground(cl, c.cell, c.instance)
		if plan == strategies.DegradeAndRefresh {
			cl.tally.Count(metrics.Degraded, 1)
			cl.tally.Ended(e.now, 0)
			e.dismiss(cl, c, false)
		}
		e.conclude(cl, id, outcome{})
	}
}

// answerFromCache ends a waiting call if the cache can serve it by now.
func (e *engine) answerFromCache(cl *class, id callID) (answered bool) {
	cell := e.calls.at(id).cell
	if answered = cl.servable(&e.cells[cell], e.now); answered {
		e.conclude(cl, id, outcome{e.valueAt(cl, cell, e.now), true})
	}
	return answered
}

// conclude answers a call's caller, and passes on its lock and its slot.
func (e *engine) conclude(cl *class, id callID, o outcome) {
	c := e.calls.at(id)
	if c.is(awaited) {
		e.respond(cl, c, o)
	}
	if c.is(tookLock) {
		e.unlock(cl, id, o)
	}
	if c.is(holdsSlot) {
		e.freeSlot(c.instance)
	}
	if c.is(warming) {
		e.warmed(id)
	}
	if c.stage != abandoned {
		e.calls.release(id)
	}
}

func (e *engine) respond(cl *class, c *call, o outcome) {
	if !o.ok {
		o = e.fallBack(cl, c.cell, c.is(refreshing))
	}
	if !o.ok {
		e.failCaller(cl, c)
		return
	}
	cl.tally.Answered(e.now, e.now-c.arrived, o.value)
	e.dismiss(cl, c, false)
}

// fallBack looks at the cache again for a request that would fail.
func (e *engine) fallBack(cl *class, id cellID, afterRefresh bool) outcome {
	c := &e.cells[id]
	if cl.policy.FallsBack(cl.sees(c), e.now, afterRefresh) {
		return outcome{e.valueAt(cl, id, e.now), true}
	}
	return outcome{}
}

func (e *engine) failCaller(cl *class, c *call) {
	cl.tally.Failed(e.now, e.now-c.arrived)
	e.dismiss(cl, c, true)
}
