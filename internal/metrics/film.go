package metrics

import (
	"math"
	"time"

	"github.com/stampede/stampede/internal/units"
)

const (
	maxTimelineFrames = 1000
	closeupFrames     = 240
)

// frame is one interval of a time series: peaks for levels, totals for counts.
type frame struct {
	inFlight, waiters        int64
	loads, refreshes, errors int64
}

// held is the levels during a stretch in which nothing was recorded.
type held struct {
	inFlight, blocked int64
	undrawn           drift
}

func (h held) frameEnding(at time.Duration) frame {
	return frame{inFlight: h.inFlight, waiters: h.blocked + h.undrawn.at(at)}
}

// exposure is a frame in which something happened, and the quiet before it.
type exposure struct {
	frame
	// number counts frames from the start of the run.
	number int64
	before held
}

// strip keeps the latest exposures of one length, in a ring. Quiet frames are
// filled in only at the end, so a long gap costs nothing.
type strip struct {
	step      time.Duration
	exposures []exposure
	head      int
	current   *exposure
	ends      time.Duration
	// last is the number of the frame that takes everything after it.
	last int64
}

func newStrip(step time.Duration, frames int, last int64) strip {
	s := strip{step: step, exposures: make([]exposure, frames), last: last, ends: step}
	s.current = &s.exposures[0]
	return s
}

// wind closes the current frame and opens a later one.
func (s *strip) wind(number int64, levels held) {
	if number = min(number, s.last); number > s.current.number {
		s.current.waiters = max(s.current.waiters, levels.frameEnding(s.ends).waiters)
		if s.head++; s.head == len(s.exposures) {
			s.head = 0
		}
		s.current, s.ends = &s.exposures[s.head], time.Duration(number+1)*s.step
		*s.current = exposure{levels.frameEnding(s.ends - s.step), number, levels}
	}
	if number == s.last {
		s.ends = units.Never
	}
}

// series returns as many frames as the ring is long, up to the current one.
func (s *strip) series(maxWaiters int64) Series {
	last := s.exposures[s.head].number
	first := max(last-int64(len(s.exposures))+1, 0)
	n := last - first + 1
	series := Series{
		Start: (time.Duration(first) * s.step).Seconds(), Step: s.step.Seconds(),
		InFlight: make([]int64, n), Waiters: make([]int64, n), Loads: make([]int64, n), Refreshes: make([]int64, n), Errors: make([]int64, n),
	}
	var quiet held
	for number, i := last, s.head; number >= first; number-- {
		f := quiet.frameEnding(time.Duration(number+1) * s.step)
		if e := &s.exposures[i]; e.number == number {
			f, quiet, i = e.frame, e.before, (i+len(s.exposures)-1)%len(s.exposures)
		}
		at := number - first
		// Expected waiters may overshoot the number that was then drawn.
		series.InFlight[at], series.Waiters[at] = f.inFlight, min(f.waiters, maxWaiters)
		series.Loads[at], series.Refreshes[at], series.Errors[at] = f.loads, f.refreshes, f.errors
	}
	return series
}

// drift is the number of waiters expected but not yet drawn, as a line in time.
type drift struct {
	since            time.Duration
	level, perSecond float64
}

func (d drift) at(t time.Duration) int64 {
	return int64(d.level + d.perSecond*float64(t-d.since)*1e-9)
}

// film records two time series in bounded memory: the whole run, and a fine one
// that is copied out some time after each new peak of loads in flight.
type film struct {
	levels       *levels
	undrawn      drift
	coarse, fine strip

	// replaces is the expiry of the entry that the latest load replaces.
	replaces time.Duration
	worst    int64
	// peakAt is when worst was reached, and expiryAt what replaces was then.
	peakAt, expiryAt time.Duration
	// kept is the fine strip as it was when the close-up was complete.
	kept strip
	// copyAt is the fine frame that completes the pending close-up, or 0.
	copyAt int64
}

func newFilm(f Frame, l *levels) *film {
	step := roundStep(f.Duration / maxTimelineFrames)
	frames := max((f.Duration+step-1)/step, 1)
	return &film{
		levels: l,
		coarse: newStrip(step, int(frames), int64(frames)-1),
		fine:   newStrip(roundStep(f.Closeup/closeupFrames), closeupFrames, math.MaxInt64),
	}
}

// roundStep rounds up to 1, 2 or 5 times a power of ten.
func roundStep(d time.Duration) time.Duration {
	for power := time.Duration(1); ; power *= 10 {
		for _, step := range []time.Duration{power, 2 * power, 5 * power} {
			if step >= d {
				return step
			}
		}
	}
}

// advance must precede every change of a level.
func (f *film) advance(now time.Duration) {
	if now >= f.coarse.ends || now >= f.fine.ends {
		f.windBoth(now)
	}
}

func (f *film) windBoth(now time.Duration) {
	levels := held{f.levels.inFlight.now, f.levels.blocked.now, f.undrawn}
	if now >= f.coarse.ends {
		f.coarse.wind(int64(now/f.coarse.step), levels)
	}
	number := int64(now / f.fine.step)
	if f.copyAt > 0 && number > f.copyAt {
		f.fine.wind(f.copyAt, levels)
		f.kept = strip{step: f.fine.step, head: f.fine.head, exposures: append(f.kept.exposures[:0], f.fine.exposures...)}
		f.copyAt = 0
	}
	f.fine.wind(number, levels)
}

func (f *film) count(now time.Duration, add frame) {
	f.advance(now)
	for _, to := range [2]*exposure{f.coarse.current, f.fine.current} {
		to.loads += add.loads
		to.refreshes += add.refreshes
		to.errors += add.errors
	}
}

func (f *film) exposeInFlight(now time.Duration) {
	level := f.levels.inFlight.now
	f.coarse.current.inFlight = max(f.coarse.current.inFlight, level)
	f.fine.current.inFlight = max(f.fine.current.inFlight, level)
	if level > f.worst {
		f.worst, f.copyAt = level, f.fine.current.number+closeupFrames/2
		f.peakAt, f.expiryAt = now, f.replaces
	}
}

func (f *film) exposeWaiters(now time.Duration, arriving int64) {
	level := f.levels.blocked.now + arriving + f.undrawn.at(now)
	f.coarse.current.waiters = max(f.coarse.current.waiters, level)
	f.fine.current.waiters = max(f.fine.current.waiters, level)
}

func (f *film) develop(now time.Duration) *Charts {
	f.advance(max(now, time.Duration(f.coarse.last)*f.coarse.step, time.Duration(f.copyAt+1)*f.fine.step))
	charts := &Charts{Timeline: f.coarse.series(f.levels.blocked.peak)}
	if f.worst > 0 {
		charts.Closeup = &Closeup{Series: f.kept.series(f.levels.blocked.peak), PeakAt: f.peakAt.Seconds(), ExpiryAt: f.expiryAt.Seconds()}
	}
	return charts
}
