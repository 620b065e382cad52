package sim

import (
	"math"
	"time"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/strategies"
)

// crowd is the waiters that joined one lock during a stretch, as a number. A
// crowd begins behind a waiter of its own, so the longest wait is always real.
type crowd struct {
	// during ends where the count has been drawn up to.
	during metrics.Span
	size   int64
}

// lockCrowds is a lock's part in this. Its last crowd grows while it is gathering.
type lockCrowds struct {
	crowds    []crowd
	gathering bool
	// share is the lock's part of the class's requests; rank its index in crowds.gathering.
	share float64
	rank  int
}

// classCrowds is a class's part.
type classCrowds struct {
	passiveWaiters bool
	// gatheringShare of its requests join crowds. By undrawnAt, so many were
	// expected that have not been drawn.
	gatheringShare, undrawn float64
	undrawnAt               time.Duration
}

// crowds is the engine's part.
type crowds struct {
	gathering []*lock
	// allDrawnAt is when every crowd was last brought up to date.
	allDrawnAt time.Duration
}

// waitersArePassive reports whether all that a waiter can ever do is take its
// owner's outcome. Only then does it need no identity.
func waitersArePassive(s *scenarios.Scenario, strategy *scenarios.Strategy, p *strategies.Policy) bool {
	actsOnError := s.CanFail(strategy) && (s.Clients.Retries > 0 || p.OnLoadError == strategies.Retry)
	return p.Poll == 0 && p.WaitTimeout == 0 && p.Lease == 0 && s.Clients.Timeout == 0 && !s.Has(scenarios.Crash) && !actsOnError
}

// gather lets further waiters for a lock arrive in bulk, if enough are expected
// to pay for drawing them now and then.
func (e *engine) gather(cl *class, l *lock) {
	const worthwhile, perOtherCrowd, atMost = 6, 0.125, 64
	c := &e.cells[l.cell]
	if c.share == 0 || !cl.passiveWaiters || l.gathering {
		return
	}
	if l.share = c.share; l.holder != fleet {
		l.share /= float64(e.locks.instancesPerCache)
	}
	// A load that has been slow so far is likely to stay so.
	wait := max(cl.Typical().Mean, e.now-e.calls.at(l.waiters.first).arrived)
	if l.share*cl.Rate.At(e.now)*wait.Seconds() < worthwhile+min(perOtherCrowd*float64(len(e.gathering)), atMost) {
		return
	}
	l.gathering, l.rank, e.gathering = true, len(e.gathering), append(e.gathering, l)
	l.crowds = append(l.crowds, crowd{during: metrics.Span{From: e.now, To: e.now}})
	e.activityOf(c).gathering++
	e.changeCrowds(cl, l.share, 0)
}

// gatheringShare is the part of a cell's requests that join crowds.
func (e *engine) gatheringShare(cl *class, c *cell) float64 {
	gathering := float64(e.activityOf(c).gathering)
	if gathering > 0 && cl.policy.MissLock == strategies.Instance {
		return gathering / float64(e.locks.instancesPerCache)
	}
	return gathering
}

func (e *engine) stopGathering(cl *class, l *lock) {
	if !l.gathering {
		return
	}
	e.drawCrowd(cl, l)
	last := e.gathering[len(e.gathering)-1]
	e.gathering[l.rank], last.rank = last, l.rank
	l.gathering, e.gathering = false, e.gathering[:len(e.gathering)-1]
	e.activityOf(&e.cells[l.cell]).gathering--
	e.changeCrowds(cl, -l.share, 0)
}

// drawCrowd brings a gathering crowd's size up to now.
func (e *engine) drawCrowd(cl *class, l *lock) {
	growing := &l.crowds[len(l.crowds)-1]
	expected := l.share * cl.Rate.Total(growing.during.To, e.now)
	joined := e.poisson(expected)
	growing.during.To, growing.size = e.now, growing.size+joined
	e.changeCrowds(cl, 0, -expected)
	cl.tally.Count(metrics.HardMisses, joined)
	cl.tally.Count(metrics.Coalesced, joined)
	cl.tally.Blocked(e.now, joined)
}

// changeCrowds keeps the running expectation of undrawn waiters, and the time
// series that shows them.
func (e *engine) changeCrowds(changed *class, share, undrawn float64) {
	changed.expectUndrawn(e.now)
	changed.gatheringShare += share
	changed.undrawn += undrawn
	var expected, perSecond float64
	for _, cl := range e.classes {
		if len(e.gathering) == 0 { // leave no rounding error behind
			cl.gatheringShare, cl.undrawn = 0, 0
		} else if cl.gatheringShare > 0 {
			expected += cl.expectUndrawn(e.now)
			perSecond += cl.gatheringShare * cl.Rate.At(e.now)
		}
	}
	e.recorder.Gathering(e.now, expected, perSecond)
}

func (cl *class) expectUndrawn(now time.Duration) float64 {
	if cl.gatheringShare > 0 {
		cl.undrawn += cl.gatheringShare * cl.Rate.Total(cl.undrawnAt, now)
	}
	cl.undrawnAt = now
	return max(cl.undrawn, 0)
}

// drawCrowdsNearPeak precedes every fall in the number of waiters. It draws all
// crowds unless they are too small, by five deviations, to make a new peak.
func (e *engine) drawCrowdsNearPeak() {
	if e.allDrawnAt == e.now {
		return
	}
	exceeds := func(expected float64, room int64) bool {
		return expected > 0 && expected+5*math.Sqrt(expected)+2 > float64(room)
	}
	near, total := false, 0.0
	for _, cl := range e.classes {
		expected := cl.expectUndrawn(e.now)
		total += expected
		classRoom, wholeRoom := cl.tally.RoomForWaiters()
		near = near || exceeds(expected, classRoom) || exceeds(total, wholeRoom)
	}
	if near {
		for _, l := range e.gathering {
			e.drawCrowd(e.classes[l.class], l)
		}
		e.allDrawnAt = e.now
	}
}

// answerCrowds gives a lock's crowds their owner's outcome.
func (e *engine) answerCrowds(cl *class, l *lock, o outcome) {
	e.stopGathering(cl, l)
	if !o.ok {
		o = e.fallBack(cl, l.cell, false)
	}
	e.dismissCrowds(cl, l, o)
}

func (e *engine) dismissCrowds(cl *class, l *lock, o outcome) {
	for _, c := range l.crowds {
		if c.size == 0 {
			continue
		}
		for piece, weight := range e.evenPieces(cl.Rate, c.during, float64(c.size)) {
			cl.tally.SpreadWaits(piece, e.now, weight, !o.ok)
		}
		if e.unblock(cl, c.size); o.ok {
			cl.tally.CountAnswers(c.size, o.value)
		} else {
			cl.tally.CountErrors(e.now, c.size)
		}
	}
	l.crowds = l.crowds[:0]
}

// failCrowds ends every crowd of a run that has collapsed.
func (e *engine) failCrowds() {
	for i := range e.locks.activities {
		for _, l := range e.locks.activities[i].locks {
			e.dismissCrowds(e.classes[l.class], l, outcome{})
		}
	}
}
