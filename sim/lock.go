package sim

import (
	"slices"
	"time"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/strategies"
)

// holder is the instance that a lock belongs to, or the fleet. A refresh lock
// and a miss lock of one scope have the same holder, and so are one lock.
type holder int32

const fleet holder = -1

func holderOf(scope strategies.Scope, instance int32) holder {
	if scope == strategies.Fleet {
		return fleet
	}
	return holder(instance)
}

// enforces reports whether a lock of this scope keeps anyone out. The fleet's
// locks live in the shared cache.
func (cl *class) enforces(scope strategies.Scope) bool {
	return scope == strategies.Instance || scope == strategies.Fleet && cl.down == 0
}

// lock exists only while it is held.
type lock struct {
	cell   cellID
	holder holder
	class  uint8
	// owner is 0 once it has crashed.
	owner     callID
	leaseEnds time.Duration
	waiters   callList
	// position is its index among its cell's locks.
	position int
	lockCrowds
}

// lockForMiss takes the miss lock for a call, or else makes it wait.
func (e *engine) lockForMiss(cl *class, id callID) (mayLoad bool) {
	c, scope := e.calls.at(id), cl.policy.MissLock
	if c.is(tookLock) || !cl.enforces(scope) {
		return true
	}
	l := e.findLock(c.cell, holderOf(scope, c.instance))
	if l == nil {
		e.own(cl, e.newLock(cl, c.cell, holderOf(scope, c.instance)), id)
		return true
	}
	if !c.is(coalesced) {
		c.traits |= coalesced
		cl.tally.Count(metrics.Coalesced, 1)
		if timeout := cl.policy.WaitTimeout; timeout > 0 {
			e.setTimer(e.now+timeout, waitTimeout, id)
		}
	}
	e.block(cl, id)
	if cl.policy.Poll > 0 {
		e.park(cl, id, l.holder)
	} else {
		e.calls.enqueue(&l.waiters, id, awaitsLock)
		e.gather(cl, l)
	}
	return false
}

func (e *engine) own(cl *class, l *lock, id callID) {
	c := e.calls.at(id)
	if l.owner, c.traits = id, c.traits|tookLock; l.holder == fleet {
		c.traits |= fleetLock
	}
	if lease := cl.policy.Lease; lease > 0 {
		l.leaseEnds = units.After(e.now, lease)
		e.timers.Push(l.leaseEnds, timer{kind: leaseOver, subject: uint32(l.cell), check: uint32(l.holder)})
	}
}

// lockOf returns the lock that a call took, which may have a new owner or be gone.
func (e *engine) lockOf(c *call) *lock { return e.findLock(c.cell, c.lockHolder()) }

func (c *call) lockHolder() holder {
	if c.is(fleetLock) {
		return fleet
	}
	return holder(c.instance)
}

// unlock ends a call's ownership with the outcome that its waiters take.
func (e *engine) unlock(cl *class, id callID, o outcome) {
	l, p := e.lockOf(e.calls.at(id)), cl.policy
	switch {
	case l == nil:
	case l.owner != id:
		// Its lease is over, but its value still answers those who wait.
		if o.ok {
			e.answerWaiters(cl, l, o)
		}
	case p.Poll == 0 && (o.ok || p.OnLoadError == strategies.ShareError):
		e.answerWaiters(cl, l, o)
		e.dropLock(l)
	default:
		e.passOn(cl, l)
	}
}

func (e *engine) answerWaiters(cl *class, l *lock, o outcome) {
	if len(l.crowds) > 0 {
		e.answerCrowds(cl, l, o)
	}
	for l.waiters.first != 0 {
		e.conclude(cl, e.calls.dequeue(&l.waiters), o)
	}
}

// passOn frees a lock without an answer: for the first waiter, or the next poll.
func (e *engine) passOn(cl *class, l *lock) {
	if l.waiters.first == 0 {
		e.dropLock(l)
		e.resumeFirstPoll(cl, l.cell, l.holder)
		return
	}
	heir := e.calls.dequeue(&l.waiters)
	e.own(cl, l, heir)
	e.setTimer(e.now, lookAgain, heir)
}

// alertWaiters follows a change in what a miss of the cell would do: crowds stop
// growing, and polls become worth making.
func (e *engine) alertWaiters(cl *class, id cellID) {
	if a := e.activityOf(&e.cells[id]); a.gathering > 0 || cl.policy.Poll > 0 {
		// Backwards, because an emptied bench gives its place to the last lock.
		for _, l := range slices.Backward(a.locks) {
			if e.stopGathering(cl, l); l.holder.isBench() {
				e.resumeAllPolls(cl, l)
			}
		}
	}
}

// stopWaiting is a waiter's wait_timeout.
func (e *engine) stopWaiting(cl *class, id callID) {
	e.leaveQueue(cl, id)
	switch cl.policy.OnWaitTimeout {
	case strategies.Fail:
		e.conclude(cl, id, outcome{})
		return
	case strategies.Bypass:
		e.calls.at(id).traits |= bypassing
	default:
	}
	e.seekSlot(cl, id)
}
