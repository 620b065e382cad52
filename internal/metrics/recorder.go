package metrics

import (
	"math"
	"time"

	"github.com/stampede/stampede/internal/units"
)

// Frame is what a recorder must know of a run in advance.
type Frame struct {
	Duration time.Duration
	// TTLs holds each class's workload TTL, the yardstick for stale answers.
	TTLs []time.Duration
	// Capacity is the backend's; 0 is unlimited.
	Capacity int
	// Incident spans the scenario's events. It is nil without any.
	Incident *Span
	// CanFail asks for the bookkeeping that errors need.
	CanFail bool
	// Closeup is the length of the close-up around the worst moment. With 0, no
	// time series are kept.
	Closeup time.Duration
}

// Span is a stretch of a run.
type Span struct{ From, To time.Duration }

// Recorder gathers the metrics of one run. Times are from the run's start and
// must not go backwards. It is not safe for concurrent use.
type Recorder struct {
	frame   Frame
	classes []*Tally
	whole   levels
	film    *film

	overSince, overCapacity time.Duration
}

// NewRecorder returns an empty recorder.
func NewRecorder(frame Frame) *Recorder {
	r := &Recorder{frame: frame}
	for _, ttl := range frame.TTLs {
		r.classes = append(r.classes, r.newTally(ttl))
	}
	if frame.Closeup > 0 {
		r.film = newFilm(frame, &r.whole)
	}
	return r
}

func (r *Recorder) newTally(ttl time.Duration) *Tally {
	t := &Tally{recorder: r, ttl: ttl, history: newHistory(r.frame), firstError: units.Never}
	for _, h := range t.histograms() {
		*h = newHistogram()
	}
	t.age.least, t.dataAge.least = 0, 0 // following their minimum would slow every hit
	return t
}

// Class returns the tally of one key class.
func (r *Recorder) Class(i int) *Tally { return r.classes[i] }

// Run is everything measured in one run.
type Run struct {
	Whole   Values
	Classes []Values
	// Charts is nil unless the frame asked for time series.
	Charts *Charts
	// CollapsedAt is when the run was given up for too much outstanding work, or 0.
	CollapsedAt time.Duration
}

// Collapse marks a run as given up. The calm that follows is no recovery.
func (r *Run) Collapse(at time.Duration) {
	r.CollapsedAt = at
	unrecovered := func(values *Values) {
		if !math.IsNaN(values[RecoveryTime]) {
			values[RecoveryTime] = math.Inf(1)
		}
	}
	unrecovered(&r.Whole)
	for i := range r.Classes {
		unrecovered(&r.Classes[i])
	}
}

// Finish closes the recorder at the time the last work ended.
func (r *Recorder) Finish(now time.Duration) Run {
	if r.isOverCapacity() {
		r.overCapacity += now - r.overSince
	}
	whole := r.classes[0]
	if len(r.classes) > 1 {
		whole = r.newTally(0)
		defer whole.release()
		for _, t := range r.classes {
			whole.merge(t)
		}
		whole.levels = r.whole
		whole.close()
	}
	defer r.Discard()
	var run Run
	for _, t := range r.classes {
		t.close()
		run.Classes = append(run.Classes, t.values())
	}
	run.Whole = whole.values()
	if r.film != nil {
		run.Charts = r.film.develop(now)
		run.Charts.Waits, run.Charts.Ages = quantilesOf(&whole.wait, waitRanks), quantilesOf(&whole.age, ageRanks)
	}
	return run
}

// Discard ends the recorder's use without a result.
func (r *Recorder) Discard() {
	for _, t := range r.classes {
		t.release()
	}
}

func (r *Recorder) isOverCapacity() bool {
	return r.frame.Capacity > 0 && r.whole.inFlight.now > int64(r.frame.Capacity)
}

// gauge is a level and the highest it has been.
type gauge struct{ now, peak int64 }

func (g *gauge) move(by int64) {
	g.now += by
	g.peak = max(g.peak, g.now)
}

// levels holds the peaks, which cannot be added up from the classes afterwards.
type levels struct {
	inFlight, queued, blocked gauge
	thisSecond                gauge
	secondEnds                time.Duration
}

func (l *levels) countLoad(now time.Duration) {
	if now >= l.secondEnds {
		l.secondEnds, l.thisSecond.now = now.Truncate(time.Second)+time.Second, 0
	}
	l.thisSecond.move(1)
}
