package sim

import "github.com/stampede/stampede/strategies"

// activityID is a position in the lock table.
type activityID uint32

// idle is the activity of a cell without locks or failures, as most cells are.
const idle activityID = 0

// activity is the state that a cell needs only now and then.
type activity struct {
	health strategies.Health
	locks  []*lock
	// instanceLocks counts the locks of single instances, and gathering
	// those whose waiters arrive in bulk.
	instanceLocks, gathering int
}

type lockKey struct {
	cell   cellID
	holder holder
}

// lockTable recycles activities and locks, so that memory follows the work under way.
type lockTable struct {
	instancesPerCache int
	activities        []activity
	spareActivities   []activityID
	spareLocks        []*lock
	// crowded indexes the locks beyond a cell's first few.
	crowded map[lockKey]*lock
}

// scannedLocks is how many of a cell's locks are quicker to scan than to look up.
const scannedLocks = 4

// activityOf returns a cell's activity, to be read before the next one is added.
func (e *engine) activityOf(c *cell) *activity { return &e.locks.activities[c.activity] }

func (e *engine) activate(c *cell) *activity {
	t := &e.locks
	switch spare := len(t.spareActivities) - 1; {
	case c.activity != idle:
	case spare >= 0:
		c.activity, t.spareActivities = t.spareActivities[spare], t.spareActivities[:spare]
	default:
		c.activity, t.activities = activityID(len(t.activities)), append(t.activities, activity{})
	}
	return e.activityOf(c)
}

func (e *engine) retireIfIdle(c *cell) {
	if a := e.activityOf(c); len(a.locks) == 0 && a.health.Failures == 0 {
		c.activity, e.locks.spareActivities = idle, append(e.locks.spareActivities, c.activity)
	}
}

func (e *engine) health(c *cell) strategies.Health { return e.activityOf(c).health }

func (e *engine) setHealth(id cellID, h strategies.Health) {
	if c := &e.cells[id]; h != e.health(c) {
		e.activate(c).health = h
		e.retireIfIdle(c)
	}
}

func (e *engine) findLock(id cellID, h holder) *lock {
	for i, l := range e.activityOf(&e.cells[id]).locks {
		if i == scannedLocks {
			return e.locks.crowded[lockKey{id, h}]
		}
		if l.holder == h {
			return l
		}
	}
	return nil
}

func (e *engine) newLock(cl *class, id cellID, h holder) *lock {
	t, a := &e.locks, e.activate(&e.cells[id])
	if len(t.spareLocks) == 0 {
		t.spareLocks = append(t.spareLocks, &lock{})
	}
	l := t.spareLocks[len(t.spareLocks)-1]
	t.spareLocks = t.spareLocks[:len(t.spareLocks)-1]
	l.cell, l.holder, l.class, l.position = id, h, cl.index, len(a.locks)
	if a.locks = append(a.locks, l); h > fleet {
		a.instanceLocks++
	}
	if l.position >= scannedLocks {
		t.crowded[lockKey{id, h}] = l
	}
	return l
}

// dropLock removes a lock that has no waiters. The cell's last lock takes its position.
func (e *engine) dropLock(l *lock) {
	t, c := &e.locks, &e.cells[l.cell]
	a := e.activityOf(c)
	last := a.locks[len(a.locks)-1]
	switch {
	case l.position >= scannedLocks:
		delete(t.crowded, lockKey{l.cell, l.holder})
	case last.position >= scannedLocks:
		delete(t.crowded, lockKey{last.cell, last.holder})
	}
	a.locks[l.position], last.position = last, l.position
	if a.locks = a.locks[:len(a.locks)-1]; l.holder > fleet {
		a.instanceLocks--
	}
	t.spareLocks = append(t.spareLocks, l)
	e.retireIfIdle(c)
}
