package sim

import (
	"time"

	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/workload"
)

// writeLog follows the changes at a class's source.
//
// Only a key's first write after a load begins, or after an entry is stored, can
// change anything. Writes have no memory, so that one is drawn and the rest never are.
type writeLog struct {
	latest  []time.Duration
	awaited []bool
}

const neverWritten = -never / 2

func newWriteLog(keys int) *writeLog {
	log := &writeLog{latest: make([]time.Duration, keys), awaited: make([]bool, keys)}
	for key := range log.latest {
		log.latest[key] = neverWritten
	}
	return log
}

// continueFrom takes over the log of a run-in that ended at the given time.
func (log *writeLog) continueFrom(earlier *writeLog, end time.Duration) {
	for key, at := range earlier.latest {
		log.latest[key] = at - end
	}
}

func (e *engine) writtenSince(cl *class, id cellID, t time.Duration) bool {
	return cl.writes.latest[e.keyOf(cl, id)] > t
}

func (e *engine) awaitWrite(cl *class, id cellID, from time.Duration) {
	if key := e.keyOf(cl, id); !cl.writes.awaited[key] {
		cl.writes.awaited[key] = true
		gap := e.random.writes.ExpFloat64() / (cl.Writes * cl.Popularity.Share(key))
		e.schedule(max(workload.Later(from, gap), e.now), wake{id, cl.index, writeDue})
	}
}

func (e *engine) write(cl *class, key int) {
	cl.writes.awaited[key] = false
	for id, c := range e.cellRange(e.cellOf(cl, key, 0), e.cellOf(cl, key+1, 0), 1) {
		switch {
		case c.Stored > e.now: // seeded for a later part of a run-in
			e.awaitWrite(cl, id, c.Stored)
		case cl.OnWrite == scenarios.Invalidate:
			e.remove(cl, id)
		case c.Present():
			e.touch(cl, id)
		}
	}
	cl.writes.latest[key] = e.now
}
