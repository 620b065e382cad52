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

// concerns reports whether a call is still where a timer of this kind was set for it.
func (k timerKind) concerns(c *call) bool {
	switch k {
	case clientTimeout:
		return c.is(awaited)
	case waitTimeout:
		return c.stage == awaitsLock || c.stage == awaitsPoll
	case loadTimeout:
		return c.stage == loading
	case pollDue:
		return c.stage == awaitsPoll
	default:
		return true
	}
}

func (e *engine) fire(at time.Duration, t timer) {
	if t.kind == leaseOver {
		if l := e.findLock(cellID(t.subject), holder(t.check)); l != nil && l.leaseEnds == at {
			e.now = at
			e.touch(e.classes[l.class], l.cell)
			e.passOn(e.classes[l.class], l)
		}
		return
	}
	id := callID(t.subject)
	c := e.calls.at(id)
	if c.generation != t.check || !t.kind.concerns(c) {
		return
	}
	cl := e.classes[c.class]
	e.now = at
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
