package sim

import (
	"iter"
	"time"

	"github.com/stampede/stampede/sim/backend"
)

// callID is a position in the arena. 0 is no call.
type callID uint32

// call is work that does not end at once: a request that missed, a refresh, or
// both in turn. Millions can be under way, so it is small and holds no pointers.
type call struct {
	arrived time.Duration
	// since is when it last read the cache or, once it loads, when the load began.
	since    time.Duration
	cell     cellID
	instance int32
	// next and previous link it into the one list that its stage implies.
	next, previous callID
	// generation tells its timers from those of earlier calls in the same place.
	generation uint32
	ticket     backend.Ticket
	traits     trait
	class      uint8
	attempt    uint8
	stage      stage
}

type stage uint8

const (
	unused     stage = iota
	deciding         // in no list; a timer or the current step moves it on
	awaitsLock       // in a lock's list
	parked           // polls in vain, on a lock's bench
	awaitsPoll       // has a poll timer
	awaitsSlot       // in a slot pool's list
	loading          // its loader waits for the backend
	abandoned        // still at the backend, but nobody waits
)

type trait uint16

const (
	awaited    trait = 1 << iota // a caller waits for its outcome
	blocked                      // that caller is counted among the waiters
	fromUser                     // that caller is a closed loop's user
	coalesced                    // it has found the lock held
	refreshing                   // it is a refresh
	tookLock                     // it became a lock's owner, and may have lost it since
	fleetLock                    // that lock is the fleet's
	holdsSlot                    // it counts against the limit
	bypassing                    // its value is not stored
	doomed                       // its load will fail
	refused                      // its load found the backend's queue full
	warming                      // it belongs to a warming job
	staged                       // that job fills a cache that is not serving yet
	unrecorded                   // its load began before time 0
)

func (c *call) is(t trait) bool { return c.traits&t != 0 }

const callsPerBlock = 1024

// callArena allocates calls in blocks, so that they never move.
type callArena struct {
	blocks []*[callsPerBlock]call
	free   callID
	last   callID
	live   int
}

func (a *callArena) at(id callID) *call { return &a.blocks[id/callsPerBlock][id%callsPerBlock] }

func (a *callArena) add(cl *class, cell cellID, instance int32, now time.Duration) (callID, *call) {
	id := a.free
	if id == 0 {
		if a.last++; int(a.last/callsPerBlock) == len(a.blocks) {
			a.blocks = append(a.blocks, new([callsPerBlock]call))
		}
		id = a.last
	}
	c := a.at(id)
	a.free = c.next
	a.live++
	*c = call{arrived: now, since: now, cell: cell, instance: instance, class: cl.index, stage: deciding, generation: c.generation}
	return id, c
}

func (a *callArena) release(id callID) {
	c := a.at(id)
	c.generation++
	c.stage, c.next, a.free = unused, a.free, id
	a.live--
}

func (a *callArena) all() iter.Seq2[callID, *call] {
	return func(yield func(callID, *call) bool) {
		for id := callID(1); id <= a.last && a.live > 0; id++ {
			if c := a.at(id); c.stage != unused && !yield(id, c) {
				return
			}
		}
	}
}

// callList is a first-come queue from which any call can leave.
type callList struct{ first, last callID }

func (a *callArena) enqueue(l *callList, id callID, s stage) {
	c := a.at(id)
	c.stage, c.next, c.previous = s, 0, l.last
	if l.last == 0 {
		l.first = id
	} else {
		a.at(l.last).next = id
	}
	l.last = id
}

func (a *callArena) unlink(l *callList, id callID) {
	c := a.at(id)
	if c.stage = deciding; c.previous == 0 {
		l.first = c.next
	} else {
		a.at(c.previous).next = c.next
	}
	if c.next == 0 {
		l.last = c.previous
	} else {
		a.at(c.next).previous = c.previous
	}
}

func (a *callArena) dequeue(l *callList) callID {
	id := l.first
	a.unlink(l, id)
	return id
}
