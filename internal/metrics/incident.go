package metrics

import (
	"math"
	"time"

	"github.com/stampede/stampede/internal/units"
)

const (
	// incidentWindow is the stretch over which errors and backend load are judged.
	incidentWindow = 10 * time.Second
	// maxTicks bounds a history's memory however long the run.
	maxTicks = 1 << 17

	// A window counts as recovered within these margins of the worst one before
	// the incident, so that ordinary noise is not taken for damage.
	errorShareMargin = 0.01
	loadFactorMargin = 1.5
	loadLevelMargin  = 1.0
)

// history is the coarse record from which an incident is judged: requests and
// errors by time of arrival, and loads in flight. A track is nil when the
// scenario cannot need it.
type history struct {
	tick                    time.Duration
	requests, errors, loads *track
}

// track holds an amount per tick. Once closed, it holds running totals.
type track struct {
	perTick float64 // ticks per nanosecond
	amounts []float64
	slopes  []float64
}

func newHistory(frame Frame) history {
	h := history{tick: max(time.Second, (frame.Duration/maxTicks + time.Second).Truncate(time.Second))}
	if frame.Duration <= 20*time.Minute {
		h.tick = 100 * time.Millisecond
	}
	newTrack := func() *track {
		n := max((frame.Duration+h.tick-1)/h.tick, 1) + 1
		return &track{1 / float64(h.tick), make([]float64, n), make([]float64, n+1)}
	}
	if frame.CanFail {
		h.requests, h.errors = newTrack(), newTrack()
	}
	if frame.Incident != nil {
		h.loads = newTrack()
	}
	return h
}

// locate returns the tick that holds t and how far through it t is. The last
// tick takes everything after the run's duration and is never read.
func (k *track) locate(t time.Duration) (tick int, within float64) {
	position := min(max(float64(t)*k.perTick, 0), float64(len(k.amounts)-1))
	return int(position), position - math.Floor(position)
}

// rise adds perTick to every tick from t on.
func (k *track) rise(t time.Duration, perTick float64) {
	tick, within := k.locate(t)
	k.amounts[tick] += perTick * (1 - within)
	k.slopes[tick+1] += perTick
}

func (k *track) spread(during Span, amount float64) {
	first, _ := k.locate(during.From)
	if last, _ := k.locate(during.To); first == last {
		k.amounts[first] += amount
		return
	}
	perTick := amount / (float64(during.To-during.From) * k.perTick)
	k.rise(during.From, perTick)
	k.rise(during.To, -perTick)
}

// close makes amounts[i] the total before tick i.
func (k *track) close() {
	slope, total := 0.0, 0.0
	for i, amount := range k.amounts {
		slope += k.slopes[i]
		k.amounts[i] = total
		total += max(amount+slope, 0)
	}
}

func (k *track) ticks() int { return len(k.amounts) - 1 }

func (k *track) sum(from, ticks int) float64 { return k.amounts[from+ticks] - k.amounts[from] }

func (h *history) arrived(at time.Duration) {
	if h.requests != nil {
		h.requests.spread(Span{at, at}, 1)
	}
}

func (h *history) spreadArrivals(during Span, n float64) {
	if h.requests != nil {
		h.requests.spread(during, n)
	}
}

func (h *history) failed(arrived Span, n float64) {
	if h.errors != nil {
		h.errors.spread(arrived, n)
	}
}

func (h *history) moveLoad(now time.Duration, change int64) {
	if h.loads != nil {
		h.loads.rise(now, float64(change))
	}
}

func (h *history) tracks() [3]*track { return [3]*track{h.requests, h.errors, h.loads} }

func (h *history) close() {
	for _, k := range h.tracks() {
		if k != nil {
			k.close()
		}
	}
}

func (h *history) merge(other *history) {
	for i, k := range h.tracks() {
		if k != nil {
			for tick, amount := range other.tracks()[i].amounts {
				k.amounts[tick] += amount
				k.slopes[tick] += other.tracks()[i].slopes[tick]
			}
		}
	}
}

// ticksIn returns how many ticks cover d: at least one, and at most limit.
func (h *history) ticksIn(d time.Duration, limit int) int { return min(max(int(d/h.tick), 1), limit) }

func (h *history) errorShare(from, ticks int) float64 {
	const dust = 1e-3 // left by rounding in running totals
	if h.errors == nil || h.errors.sum(from, ticks) < dust {
		return 0
	}
	return min(h.errors.sum(from, ticks)/h.requests.sum(from, ticks), 1)
}

func (h *history) meanLoad(from, ticks int) float64 { return h.loads.sum(from, ticks) / float64(ticks) }

// worst returns the highest level over the windows of a length that end by a tick.
func worst(level func(from, ticks int) float64, length, end int) float64 {
	highest := 0.0
	for from := 0; length > 0 && from+length <= end; from++ {
		highest = max(highest, level(from, length))
	}
	return highest
}

func (t *Tally) worstErrorShare() float64 {
	h := &t.history
	switch {
	case t.counts[Errors] == 0:
		return 0
	case h.errors == nil:
		return math.NaN()
	}
	return worst(h.errorShare, h.ticksIn(incidentWindow, h.errors.ticks()), h.errors.ticks())
}

func (t *Tally) timeToFirstError() float64 {
	switch incident := t.recorder.frame.Incident; {
	case t.firstError == units.Never:
		return math.Inf(1)
	case incident != nil:
		return (t.firstError - incident.From).Seconds()
	}
	return t.firstError.Seconds()
}

// recoveryTime finds the first moment after the incident from which both the
// next second and the next whole window are calm. The second is what places the
// moment; the window keeps a lull from passing as recovery.
func (t *Tally) recoveryTime() float64 {
	h, incident := &t.history, t.recorder.frame.Incident
	if incident == nil || incident.To >= t.recorder.frame.Duration {
		return math.NaN()
	}
	before, end := int(incident.From/h.tick), h.loads.ticks()
	first := min(int((incident.To+h.tick-1)/h.tick), end-1)
	calmFor := func(d time.Duration) func(from int) bool {
		errorShare := worst(h.errorShare, h.ticksIn(d, before), before) + errorShareMargin
		load := worst(h.meanLoad, h.ticksIn(d, before), before)*loadFactorMargin + loadLevelMargin
		return func(from int) bool {
			ticks := h.ticksIn(d, end-from)
			return h.errorShare(from, ticks) <= errorShare && h.meanLoad(from, ticks) <= load
		}
	}
	calmSecond, calmWindow := calmFor(time.Second), calmFor(incidentWindow)
	for from := first; from <= end-h.ticksIn(time.Second, end-first); from++ {
		if calmSecond(from) && calmWindow(from) {
			return (time.Duration(from-first) * h.tick).Seconds()
		}
	}
	if calmSecond(end - 1) { // too late to tell a recovery from a lull
		return math.NaN()
	}
	return math.Inf(1)
}
