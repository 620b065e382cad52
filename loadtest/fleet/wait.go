package fleet

import (
	"container/list"
	"time"
)

// waiter is a call that wants a lock. Waiters are woken within this process,
// which stands in for whatever would carry the news between real instances.
type waiter struct {
	room  *list.List
	place *list.Element
	// answer brings the owner's outcome, and turn says that the lock may be free.
	answer chan outcome
	turn   chan struct{}
}

// waitEnd is why a call stopped waiting for a lock.
type waitEnd uint8

const (
	concluded    waitEnd = iota // its outcome is settled
	mayLookAgain                // it owns the lock, or a poll is due
	outOfPatience
)

// lockOrWait takes the miss lock, or waits for its owner.
func (c *call) lockOrWait() (outcome, waitEnd) {
	id := c.lockFor(c.policy.MissLock)
	// It joins before it tries, or the owner could leave in between and wake nobody.
	w := c.join(id)
	defer c.quit(id, w)
	for {
		if !c.tryLock(id) {
			return outcome{}, concluded
		}
		if c.lock != nil {
			return outcome{}, mayLookAgain
		}
		if o, end, offered := c.await(id, w); !offered {
			return o, end
		}
	}
}

// await waits until the lock is offered or the wait ends.
func (c *call) await(id lockID, w *waiter) (o outcome, end waitEnd, offered bool) {
	t, turn, over := c.trial, w.turn, c.trial.Over()
	c.request.MarkCoalesced()
	c.request.Block()
	var patience, poll <-chan time.Time
	if c.policy.WaitTimeout > 0 {
		if c.patience == nil {
			c.patience = t.Clock.NewTimer(c.policy.WaitTimeout)
		}
		patience = c.patience.Chan()
	}
	if c.policy.Poll > 0 {
		now := t.Now()
		timer := t.Clock.NewTimer(c.policy.NextPoll(c.request.Due, now+1) - now)
		defer timer.Stop()
		poll, turn = timer.Chan(), nil
	}
	for {
		select {
		case <-turn:
			return o, end, true
		case o = <-w.answer:
		case <-poll:
			if end = mayLookAgain; c.outOfPatience() {
				end = outOfPatience
			}
		case <-patience:
			end = outOfPatience
		case <-c.gone():
		case <-c.instance.ctx.Done():
		case <-over:
			if over = nil; !c.stranded(id) {
				continue
			}
			c.request.Strand()
		}
		return o, end, false
	}
}

// outOfPatience lets a wait timeout go before a poll that falls with it.
func (c *call) outOfPatience() bool {
	return c.policy.WaitTimeout > 0 && c.trial.Now()-c.request.Due >= c.policy.WaitTimeout
}

// stranded reports whether nothing will ever end a wait for the lock.
func (c *call) stranded(id lockID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.orphans[id] && c.policy.Lease == 0 && c.policy.WaitTimeout == 0 && c.trial.Scenario.Clients.Timeout == 0
}

func (f *Fleet) join(id lockID) *waiter {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := &waiter{room: f.rooms[id], answer: make(chan outcome, 1), turn: make(chan struct{}, 1)}
	if w.room == nil {
		w.room = list.New()
		f.rooms[id] = w.room
	}
	w.place = w.room.PushBack(w)
	return w
}

// quit leaves the waiters. The first of them may hold an offer that it has not
// used, so unless it got the lock, the next gets one.
func (c *call) quit(id lockID, w *waiter) {
	c.mu.Lock()
	wasFirst := w.room.Front() == w.place
	if w.room.Remove(w.place); w.room.Len() == 0 && c.rooms[id] == w.room {
		delete(c.rooms, id)
	}
	waitsOn := c.rooms[id] == w.room
	c.mu.Unlock()
	if wasFirst && waitsOn && c.lock == nil {
		c.offer(id)
	}
}

// offer tells the first waiter that the lock may be free.
func (f *Fleet) offer(id lockID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if room := f.rooms[id]; room != nil {
		select {
		case room.Front().Value.(*waiter).turn <- struct{}{}:
		default:
		}
	}
}

// answer ends the wait of all who wait now.
func (f *Fleet) answer(id lockID, o outcome) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if room := f.rooms[id]; room != nil {
		delete(f.rooms, id)
		for place := room.Front(); place != nil; place = place.Next() {
			place.Value.(*waiter).answer <- o
		}
	}
}
