package sim

import "time"

// timer is a timeout, a poll or a step deferred within an instant. Timers are
// never removed: one whose subject has moved on does nothing.
type timer struct {
	// subject and check are a call and its generation, or a lock's cell and holder.
	subject, check uint32
	kind           timerKind
}

type timerKind uint8

const (
	leaseOver timerKind = iota
	clientTimeout
	waitTimeout
	loadTimeout
	loadRefused
	pollDue
	lookAgain
	retryDue
)

func (e *engine) setTimer(at time.Duration, kind timerKind, id callID) {
	e.timers.Push(at, timer{uint32(id), e.calls.at(id).generation, kind})
}

// timerStands reports whether a timer's subject is still where the timer was set for it.
func (e *engine) timerStands(at time.Duration, t timer) bool {
	if t.kind == leaseOver {
		l := e.findLock(cellID(t.subject), holder(t.check))
		return l != nil && l.leaseEnds == at
	}
	c := e.calls.at(callID(t.subject))
	switch {
	case c.generation != t.check:
		return false
	case t.kind == clientTimeout:
		return c.is(awaited)
	case t.kind == waitTimeout:
		return c.stage == awaitsLock || c.stage == parked || c.stage == awaitsPoll
	case t.kind == loadTimeout:
		return c.stage == loading
	case t.kind == pollDue:
		return c.stage == awaitsPoll
	}
	return true
}

func (e *engine) fire(at time.Duration, t timer) {
	if !e.timerStands(at, t) {
		return
	}
	if e.now = at; t.kind == leaseOver {
		l := e.findLock(cellID(t.subject), holder(t.check))
		e.touch(e.classes[l.class], l.cell)
		e.passOn(e.classes[l.class], l)
		return
	}
	id := callID(t.subject)
	c := e.calls.at(id)
	cl := e.classes[c.class]
	switch t.kind {
	case clientTimeout:
		e.giveUp(cl, id)
	case retryDue:
		e.retry(cl, id)
	case waitTimeout:
		e.touch(cl, c.cell)
		e.stopWaiting(cl, id)
	case loadTimeout, loadRefused:
		e.touch(cl, c.cell)
		e.abandon(cl, id)
		e.endLoad(cl, id, false)
	default:
		e.touch(cl, c.cell)
		if c.stage = deciding; !e.answerFromCache(cl, id) {
			e.miss(cl, id)
		}
	}
}
