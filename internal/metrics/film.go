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

// strip keeps the latest frames of one length, in a ring.
type strip struct {
	step   time.Duration
	frames []frame
	// head numbers the current frame from the start of the run; none follows last.
	head, last int64
	current    *frame
	ends       time.Duration
}

func newStrip(step time.Duration, frames int, last int64) strip {
	s := strip{step: step, frames: make([]frame, frames), last: last, ends: step}
	s.current = &s.frames[0]
	return s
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
	closeup  Closeup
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
	if now >= f.coarse.ends {
		f.wind(&f.coarse, int64(now/f.coarse.step))
	}
	target := int64(now / f.fine.step)
	if f.copyAt > 0 && target > f.copyAt {
		f.wind(&f.fine, f.copyAt)
		f.leave(&f.fine)
		f.closeup.Series, f.copyAt = f.fine.series(), 0
	}
	f.wind(&f.fine, target)
}

// wind opens each frame up to target, at the levels that have held since the last change.
func (f *film) wind(s *strip, target int64) {
	target = min(target, s.last)
	for size := int64(len(s.frames)); s.head < target; {
		f.leave(s)
		s.head = max(s.head+1, target-size+1)
		s.current, s.ends = &s.frames[s.head%size], time.Duration(s.head+1)*s.step
		*s.current = frame{inFlight: f.levels.inFlight.now, waiters: f.levels.blocked.now}
	}
	if s.head == s.last {
		s.ends = units.Never
	}
}

// leave gives the current frame the waiters that have gathered by its end.
func (f *film) leave(s *strip) {
	s.current.waiters = max(s.current.waiters, f.levels.blocked.now+f.undrawn.at(s.ends))
}

func (f *film) count(now time.Duration, add frame) {
	f.advance(now)
	for _, to := range [2]*frame{f.coarse.current, f.fine.current} {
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
		f.worst, f.copyAt = level, f.fine.head+closeupFrames/2
		f.closeup.PeakAt, f.closeup.ExpiryAt = now.Seconds(), f.replaces.Seconds()
	}
}

func (f *film) exposeWaiters(now time.Duration, arriving int64) {
	level := f.levels.blocked.now + arriving + f.undrawn.at(now)
	f.coarse.current.waiters = max(f.coarse.current.waiters, level)
	f.fine.current.waiters = max(f.fine.current.waiters, level)
}

func (f *film) develop(now time.Duration) *Charts {
	f.advance(max(now, time.Duration(f.coarse.last)*f.coarse.step, time.Duration(f.copyAt+1)*f.fine.step))
	charts := &Charts{Timeline: f.coarse.series()}
	if f.worst > 0 {
		closeup := f.closeup
		charts.Closeup = &closeup
	}
	// Expected waiters may overshoot the number that was then drawn.
	for _, waiters := range [][]int64{charts.Timeline.Waiters, f.closeup.Waiters} {
		for i := range waiters {
			waiters[i] = min(waiters[i], f.levels.blocked.peak)
		}
	}
	return charts
}

func (s *strip) series() Series {
	size := int64(len(s.frames))
	first := max(s.head-size+1, 0)
	series := Series{Start: (time.Duration(first) * s.step).Seconds(), Step: s.step.Seconds()}
	for i := first; i <= s.head; i++ {
		f := s.frames[i%size]
		series.InFlight, series.Waiters = append(series.InFlight, f.inFlight), append(series.Waiters, f.waiters)
		series.Loads, series.Refreshes = append(series.Loads, f.loads), append(series.Refreshes, f.refreshes)
		series.Errors = append(series.Errors, f.errors)
	}
	return series
}
