package sim

import (
	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/internal/units"
)

// block counts a call's caller among the waiters and starts its patience.
func (e *engine) block(cl *class, id callID) {
	c := e.calls.at(id)
	if !c.is(awaited) || c.is(blocked) {
		return
	}
	c.traits |= blocked
	cl.tally.Blocked(e.now, 1)
	if timeout := e.scenario.Clients.Timeout; timeout > 0 {
		e.setTimer(c.arrived+timeout, clientTimeout, id)
	}
}

// unblock lowers the number of waiters, once any peak before it is known.
func (e *engine) unblock(cl *class, waiters int64) {
	if len(e.gathering) > 0 {
		e.drawCrowdsNearPeak()
	}
	cl.tally.Blocked(e.now, -waiters)
}

// dismiss lets a caller go on, after its outcome has been recorded.
func (e *engine) dismiss(cl *class, c *call, failed bool) {
	if c.is(blocked) {
		e.unblock(cl, 1)
	}
	c.traits &^= awaited | blocked
	clients := &e.scenario.Clients
	switch retryAt := units.After(e.now, clients.RetryDelay); {
	case failed && int(c.attempt) < clients.Retries && retryAt < e.end:
		id, retry := e.calls.add(cl, c.cell, nobody, retryAt)
		retry.attempt, retry.traits = c.attempt+1, c.traits&fromUser
		e.setTimer(retryAt, retryDue, id)
	case c.is(fromUser):
		e.think(cl)
	}
}

// nobody is the instance of a call that is with its client.
const nobody = -1

func (e *engine) retry(cl *class, id callID) {
	c := e.calls.at(id)
	key, who := e.keyOf(cl, c.cell), caller{attempt: c.attempt, user: c.is(fromUser)}
	e.calls.release(id)
	cl.tally.Count(metrics.Retries, 1)
	e.ask(cl, key, who)
}

// giveUp is a client's timeout. A load that it started, or a lock that others
// wait on, goes on without it.
func (e *engine) giveUp(cl *class, id callID) {
	c := e.calls.at(id)
	e.failCaller(cl, c)
	if c.stage != loading && !c.is(tookLock) {
		e.leaveQueue(cl, id)
		e.calls.release(id)
	}
}

// leaveQueue takes a call out of the list that it waits in, if any.
func (e *engine) leaveQueue(cl *class, id callID) {
	c := e.calls.at(id)
	switch h := holderOf(cl.policy.MissLock, c.instance); c.stage {
	case awaitsLock:
		e.calls.unlink(&e.findLock(c.cell, h).waiters, id)
	case awaitsSlot:
		e.calls.unlink(&e.poolOf(c.instance).waiters, id)
	case parked:
		e.unpark(e.findLock(c.cell, h.bench()), id)
	case awaitsPoll:
		// It may have been the one to find the lock free.
		if c.stage = deciding; e.findLock(c.cell, h) == nil {
			e.resumeFirstPoll(cl, c.cell, h)
		}
	default:
	}
}

// think schedules the next request of a closed loop's user.
func (e *engine) think(cl *class) {
	e.schedule(cl.NextAsk(e.now, e.random.users), wake{kind: userAsks, class: cl.index})
}

// ask sends a request for a key to a random instance.
func (e *engine) ask(cl *class, key int, who caller) {
	who.instance = int32(e.random.instances.Below(e.scenario.Instances))
	id := e.cellOf(cl, key, int(who.instance)%e.caches)
	e.touch(cl, id)
	e.read(cl, id, who)
}
