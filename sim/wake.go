package sim

import "time"

// wake is something due for one key or user. There can be one for every key, so
// wakes have a queue of their own. Like timers, they are checked and not removed.
type wake struct {
	cell  cellID
	class uint8
	kind  wakeKind
}

type wakeKind uint8

const (
	drawnRequest wakeKind = iota // the next request for a busy cell that does something
	refreshDue                   // refresh: periodic
	writeDue
	userAsks
)

func (e *engine) schedule(at time.Duration, w wake) {
	if at < e.end {
		e.wakes.Push(at, w)
	}
}

// wakeStands reports whether a wake has not been overtaken.
func (e *engine) wakeStands(at time.Duration, w wake) bool {
	switch c := &e.cells[w.cell]; w.kind {
	case drawnRequest:
		return c.wake == at
	case refreshDue:
		return c.Present() && at >= c.Stored+c.RefreshAge
	default:
		return true
	}
}

func (e *engine) wakeUp(at time.Duration, w wake) {
	if !e.wakeStands(at, w) {
		return
	}
	e.now = at
	switch cl := e.classes[w.class]; w.kind {
	case drawnRequest:
		e.deliverDrawn(cl, w.cell)
	case refreshDue:
		e.touch(cl, w.cell)
		e.refreshInBackground(cl, w.cell, e.anyInstance(cl, w.cell))
		e.postponeRefresh(cl, w.cell)
	case writeDue:
		e.write(cl, e.keyOf(cl, w.cell))
	case userAsks:
		e.ask(cl, cl.picker.Pick(e.random.users), caller{user: true})
	}
}

// anyInstance draws one of the instances that use a cell's cache.
func (e *engine) anyInstance(cl *class, id cellID) int32 {
	switch {
	case e.caches > 1:
		return int32(e.cacheOf(cl, id))
	case e.scenario.Instances > 1:
		return int32(e.random.instances.Below(e.scenario.Instances))
	}
	return 0
}

func (e *engine) setRefreshTimer(cl *class, id cellID) {
	c := &e.cells[id]
	e.schedule(max(c.Stored+c.RefreshAge, e.now), wake{id, cl.index, refreshDue})
}

func (e *engine) postponeRefresh(cl *class, id cellID) {
	c := &e.cells[id]
	cl.policy.Postpone(&c.Entry, e.health(c), e.now, e.random.policy)
	e.setRefreshTimer(cl, id)
}
