package sim

import "github.com/stampede/stampede/strategies"

// slotPool is the limit of one instance, or of the fleet.
type slotPool struct {
	free    int
	waiters callList
}

func (e *engine) makeSlots() {
	p := e.strategy.Policies[0]
	switch {
	case p.Limit == 0:
	case p.LimitScope == strategies.Fleet:
		e.slots = make([]slotPool, 1)
	default:
		e.slots = make([]slotPool, e.scenario.Instances)
	}
	for i := range e.slots {
		e.slots[i].free = p.Limit
	}
}

func (e *engine) poolOf(instance int32) *slotPool {
	return &e.slots[min(int(instance), len(e.slots)-1)]
}

func (e *engine) hasSlot(instance int32) bool {
	return e.slots == nil || e.poolOf(instance).free > 0 && e.poolOf(instance).waiters.first == 0
}

func (e *engine) takeSlot(c *call) {
	if e.slots != nil {
		e.poolOf(c.instance).free--
		c.traits |= holdsSlot
	}
}

// seekSlot takes a call from the lock to the backend, as far as the limit allows.
func (e *engine) seekSlot(cl *class, id callID) {
	switch c := e.calls.at(id); {
	case e.hasSlot(c.instance):
		e.takeSlot(c)
		e.startLoad(cl, id)
	case cl.policy.WhenFull == strategies.Wait || c.is(warming):
		e.block(cl, id)
		e.calls.enqueue(&e.poolOf(c.instance).waiters, id, awaitsSlot)
	case cl.policy.WhenFull == strategies.Fail:
		e.conclude(cl, id, outcome{})
	default:
		e.startLoad(cl, id)
	}
}

func (e *engine) freeSlot(instance int32) {
	pool := e.poolOf(instance)
	pool.free++
	for pool.free > 0 && pool.waiters.first != 0 {
		id := e.calls.dequeue(&pool.waiters)
		c := e.calls.at(id)
		cl := e.classes[c.class]
		if e.touch(cl, c.cell); c.is(staged) || !e.answerFromCache(cl, id) {
			e.takeSlot(c)
			e.startLoad(cl, id)
		}
	}
}
