package sim

// A poll that finds the same miss and the same held lock changes nothing, so it
// is never made. Waiters that poll are parked on a bench beside the lock, which
// is kept like a lock but outlives its owners. They resume their own rhythm when
// a poll could find something new.

// bench returns the holder under which a lock's polling waiters are kept.
func (h holder) bench() holder { return -3 - h }

func (h holder) isBench() bool { return h < fleet }

func (e *engine) park(cl *class, id callID, h holder) {
	c := e.calls.at(id)
	bench := e.findLock(c.cell, h.bench())
	if c.since = e.now; bench == nil {
		bench = e.newLock(cl, c.cell, h.bench())
	}
	e.calls.enqueue(&bench.waiters, id, parked)
}

func (e *engine) unpark(bench *lock, id callID) {
	if e.calls.unlink(&bench.waiters, id); bench.waiters.first == 0 {
		e.dropLock(bench)
	}
}

func (e *engine) resumePolling(cl *class, bench *lock, id callID) {
	e.unpark(bench, id)
	c := e.calls.at(id)
	c.stage = awaitsPoll
	e.setTimer(cl.policy.NextPoll(c.since, e.now), pollDue, id)
}

// resumeFirstPoll follows the freeing of a lock, which only the next poll can win.
func (e *engine) resumeFirstPoll(cl *class, cell cellID, h holder) {
	bench := e.findLock(cell, h.bench())
	if bench == nil {
		return
	}
	first, due := callID(0), never
	for id := bench.waiters.first; id != 0; id = e.calls.at(id).next {
		if next := cl.policy.NextPoll(e.calls.at(id).since, e.now); next < due {
			first, due = id, next
		}
	}
	e.resumePolling(cl, bench, first)
}

func (e *engine) resumeAllPolls(cl *class, bench *lock) {
	for bench.waiters.first != 0 {
		e.resumePolling(cl, bench, bench.waiters.first)
	}
}
