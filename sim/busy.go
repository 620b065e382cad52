package sim

import (
	"iter"
	"slices"
	"time"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/strategies"
	"github.com/stampede/stampede/workload"
)

// classSkipping is a class's part in skipping. Its hottest keys are busy: their
// requests are drawn per cell. The rest are cheaper as one merged feed.
type classSkipping struct {
	// busyKeys are busy now; worthwhileKeys would be, if most requests hit.
	busyKeys, worthwhileKeys int
	feed                     *feed
	feedsOpened              uint64
	// skipped holds the expected number of booked hits of each kind.
	skipped [hitKinds]float64

	// drawn counts the requests delivered to busy cells since the last review,
	// at which the class had seen so many requests and eventful ones.
	drawn                              int64
	reviewedRequests, reviewedEventful float64
	reviewedAt                         time.Duration
}

const (
	// busyRequests is how many requests cost as much to feed as one does to draw.
	busyRequests = 10
	// A class is reviewed after this many requests per cell, and never sooner
	// than minReview, so that changing over costs little in proportion.
	reviewRequests = 4
	minReview      = 20_000
)

// worthwhileKeys counts the keys of a class that skipping should speed up.
func worthwhileKeys(s *scenarios.Scenario, c *scenarios.Class, p *strategies.Policy) int {
	if c.Rate == nil || c.Spacing != workload.Poisson {
		return 0
	}
	cycle := p.TTL
	if p.MissLock != strategies.None {
		cycle += c.Typical().Mean
	}
	requests := c.Rate.Total(0, s.Duration) * min(float64(cycle)/float64(s.Duration), 1)
	return c.Popularity.KeysWith(busyRequests * float64(s.Caches()) / requests)
}

func (e *engine) busyCells(cl *class) iter.Seq2[cellID, *cell] {
	return e.cellRange(cl.first, e.cellOf(cl, cl.busyKeys, 0), 1)
}

// startTraffic makes a class's hottest keys busy from now on, and feeds the rest
// from a given time.
func (e *engine) startTraffic(cl *class, busyKeys int, feedFrom time.Duration) {
	cl.busyKeys = busyKeys
	share := 0.0
	for id, c := range e.busyCells(cl) {
		if e.caches == 1 || e.cacheOf(cl, id) == 0 {
			share = cl.Popularity.Share(e.keyOf(cl, id)) / float64(e.caches)
		}
		// A run-in seeds entries that are stored later.
		c.share, c.settled = share, max(e.now, c.Stored)
		e.plan(cl, id)
	}
	e.feeds = slices.DeleteFunc(e.feeds, func(f *feed) bool { return f == cl.feed })
	if busyKeys < cl.Popularity.Keys {
		seed := e.seed.Derive(uint64(workload.ForArrivals)).Derive(uint64(cl.index)).Derive(cl.feedsOpened)
		cl.feed = e.newFeed(cl.Generate(busyKeys, feedFrom, e.end, seed.Stream(workload.ForArrivals)), 0, seed)
		cl.feedsOpened++
	}
}

// stopSkipping books what a class's busy cells have skipped, and makes them ordinary.
func (e *engine) stopSkipping(cl *class) {
	for id, c := range e.busyCells(cl) {
		e.settle(cl, id)
		for _, l := range e.activityOf(c).locks {
			e.stopGathering(cl, l)
		}
		c.share, c.wake = 0, never
	}
	cl.busyKeys = 0
}

// reviewSkipping stops skipping in a class while most of its requests do
// something, as in a collapse, because a drawn request costs more than a fed
// one; and resumes when most are plain hits again. The choice looks only at the
// past, so it does not bias the arrivals.
func (e *engine) reviewSkipping() {
	for _, cl := range e.classes {
		period := float64(reviewRequests*cl.worthwhileKeys*e.caches + minReview)
		requests := cl.requestsSoFar() - cl.reviewedRequests
		switch {
		case cl.worthwhileKeys == 0 || e.now >= e.end:
			continue
		case cl.busyKeys > 0 && float64(cl.drawn) >= period:
			// Booked hits lag behind, so the rate says how many requests there were.
			if cl.Rate.Total(cl.reviewedAt, e.now) < busyRequests*float64(cl.drawn) {
				e.stopSkipping(cl)
				e.startTraffic(cl, 0, e.now)
			}
		case cl.busyKeys == 0 && requests >= period:
			if requests > 2*busyRequests*(cl.eventfulSoFar()-cl.reviewedEventful) {
				e.startTraffic(cl, cl.worthwhileKeys, e.now)
			}
		default:
			continue
		}
		cl.drawn, cl.reviewedAt, cl.reviewedRequests, cl.reviewedEventful = 0, e.now, cl.requestsSoFar(), cl.eventfulSoFar()
	}
}

func (cl *class) requestsSoFar() float64 {
	return float64(cl.tally.Counted(metrics.Hits) + cl.tally.Counted(metrics.HardMisses))
}

// eventfulSoFar counts the requests that skipping would have had to deliver.
func (cl *class) eventfulSoFar() float64 {
	eventful := cl.tally.Counted(metrics.HardMisses) + cl.tally.Counted(metrics.RefreshAttempts)
	if cl.passiveWaiters {
		eventful -= cl.tally.Counted(metrics.Coalesced)
	}
	if cl.policy.Limit > 0 {
		eventful += cl.tally.Counted(metrics.RefreshSuppressed)
	}
	return float64(eventful)
}
