package sim

import (
	"iter"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/workload"
)

// The kinds of skipped hit, as bits of an index.
const (
	staleHit = 1 << iota
	outdatedHit
	suppressedHit
	hitKinds
)

// settle books the hits that a busy cell has skipped since it was last settled.
// Its state has not changed meanwhile, or it would have been touched.
func (e *engine) settle(cl *class, id cellID) {
	c := &e.cells[id]
	from := c.settled
	if from >= e.now {
		return
	}
	if c.settled = e.now; !cl.servable(c, from) {
		return
	}
	to := min(e.now, cl.policy.ServableUntil(&c.Entry))
	if record := max(from, c.Stored+cl.tally.OldestServed(c.LoadTime)); record < to {
		to = e.drawLastHit(cl, id, record, to)
	}
	outdated := e.valueAt(cl, id, from).Outdated
	staleAt, retryAt := c.Stored+cl.TTL, e.health(c).RetryAt
	for from < to {
		until, kind := to, 0
		if from >= staleAt {
			kind = staleHit
		} else {
			until = min(until, staleAt)
		}
		if from < retryAt {
			until = min(until, retryAt)
		}
		if outdated {
			kind |= outdatedHit
		}
		e.bookHits(cl, c, metrics.Span{From: from, To: until}, kind, e.suppressedShare(cl, id, from))
		from = until
	}
}

// suppressedShare is the part of the reads wanting a refresh that are skipped.
func (e *engine) suppressedShare(cl *class, id cellID, at time.Duration) float64 {
	if e.health(&e.cells[id]).BackingOff(at) {
		return 1
	}
	return e.lockedShare(cl, id)
}

// drawLastHit records the last skipped hit of a stretch, if it has any, as a
// request of its own, so that maximum ages are real. It returns the end of what is left to book.
func (e *engine) drawLastHit(cl *class, id cellID, from, to time.Duration) time.Duration {
	c, r := &e.cells[id], e.random.skipping
	for left := cl.Rate.Total(from, to); ; {
		if left -= r.ExpFloat64() / c.share; left <= 0 {
			return from
		}
		at := min(cl.Rate.Reach(from, left), to-1)
		if chance := cl.policy.Chance(&c.Entry, at-c.Stored); chance > 0 && r.Float64() < chance {
			if r.Float64() >= e.suppressedShare(cl, id, at) {
				continue // such a read would have been drawn and delivered, so there was none
			}
			cl.tally.Count(metrics.RefreshSuppressed, 1)
		}
		cl.tally.Hit(at, e.valueAt(cl, id, at))
		return at
	}
}

// bookHits adds the expected hits of a stretch to the class's totals. A sum of
// Poisson counts is Poisson, so one draw at the end of the run is exact.
func (e *engine) bookHits(cl *class, c *cell, during metrics.Span, kind int, suppressed float64) {
	// Misplacing hits by less than this share of their age cannot move a percentile.
	const negligible = 0.008
	all := c.share * cl.Rate.Total(during.From, during.To)
	if all == 0 {
		return
	}
	onset := min(max(during.From, c.Stored+cl.policy.Onset(&c.Entry)), during.To)
	wanting := min(cl.wanting(c, metrics.Span{From: onset, To: during.To}), all)
	cl.skipped[kind] += all - wanting
	cl.skipped[kind|suppressedHit] += wanting * suppressed

	// The reads that would have been delivered are missing, mostly from the end.
	missing := wanting * (1 - suppressed)
	if cut := missing / all * float64(during.To-during.From); cut <= negligible*float64(during.To-c.Stored) {
		during.To -= time.Duration(cut)
		e.spreadHits(cl, c, during, all-missing)
		return
	}
	// The hits thin out as the chance rises: follow that in ever shorter pieces.
	const halvings = 5
	piece := metrics.Span{From: during.From, To: onset}
	for i := 0; piece.From < during.To; i++ {
		e.spreadHits(cl, c, piece, c.share*cl.Rate.Total(piece.From, piece.To)-(1-suppressed)*cl.wanting(c, piece))
		piece = metrics.Span{From: piece.To, To: during.To}
		if i < halvings && cl.policy.Chance(&c.Entry, piece.From-c.Stored) < 1 {
			piece.To -= (piece.To - piece.From) / 2
		}
	}
}

// wanting returns how many reads of a cell are expected to want a refresh.
func (cl *class) wanting(c *cell, during metrics.Span) (expected float64) {
	if during.From == during.To || during.To-c.Stored <= cl.policy.Onset(&c.Entry) {
		return 0
	}
	before := cl.policy.Exposure(&c.Entry, during.From-c.Stored)
	for step := cl.Rate.Index(during.From); ; step++ {
		rate, _, to := cl.Rate.Step(step)
		after := cl.policy.Exposure(&c.Entry, min(to, during.To)-c.Stored)
		if expected, before = expected+rate*(after-before), after; to >= during.To {
			return expected * c.share * 1e-9
		}
	}
}

func (e *engine) spreadHits(cl *class, c *cell, during metrics.Span, expected float64) {
	for piece, weight := range e.evenPieces(cl.Rate, during, expected) {
		cl.tally.SpreadHits(piece, c.Stored, c.LoadTime, weight)
	}
}

// evenPieces shares out the requests of a stretch among pieces of constant rate.
// If there are too many of those for so few requests, it takes an unbiased sample.
func (e *engine) evenPieces(rate *workload.Curve, during metrics.Span, requests float64) iter.Seq2[metrics.Span, float64] {
	return func(yield func(metrics.Span, float64) bool) {
		const dust, requestsPerPiece, maxPieces = 1e-9, 256, 512
		if requests < dust {
			return
		}
		first, last := rate.Index(during.From), rate.Index(during.To-1)
		if first >= last {
			yield(during, requests)
			return
		}
		total, pieces := rate.Total(during.From, during.To), int(min(2+requests/requestsPerPiece, maxPieces))
		exact, offset := last-first < pieces, e.random.skipping.Float64()
		for i := range min(pieces, last-first+1) {
			step, weight := first+i, requests/float64(pieces)
			if !exact {
				step = min(rate.Index(rate.Reach(during.From, total*(float64(i)+offset)/float64(pieces))), last)
			}
			_, from, to := rate.Step(step)
			piece := metrics.Span{From: max(from, during.From), To: min(to, during.To)}
			if exact {
				weight = requests * rate.Total(piece.From, piece.To) / total
			}
			if weight > 0 && !yield(piece, weight) {
				return
			}
		}
	}
}

// countSkipped turns a class's expected hits into counts.
func (e *engine) countSkipped(cl *class) {
	for kind, expected := range cl.skipped {
		n := e.poisson(expected)
		if cl.tally.CountHits(n, kind&staleHit != 0, kind&outdatedHit != 0); kind&suppressedHit != 0 {
			cl.tally.Count(metrics.RefreshSuppressed, n)
		}
	}
}

func (e *engine) poisson(mean float64) int64 {
	if mean <= 0 {
		return 0
	}
	return int64(distuv.Poisson{Lambda: mean, Src: e.random.skipping}.Rand())
}
