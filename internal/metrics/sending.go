package metrics

import (
	"math"
	"strings"
	"time"
)

// Sending says how faithfully a load test sent its schedule, over all its
// strategies and runs. Times are in seconds.
type Sending struct {
	// Against names the store or the target, without credentials.
	Against string `json:"against"`
	// Predicts names the strategy whose prediction stands beside a target.
	Predicts string `json:"predicts,omitempty"`
	Sent     int64  `json:"sent"`
	// Dropped requests were never sent, because too many were under way. They count as errors.
	Dropped int64 `json:"dropped"`
	// A send is late by the time from its scheduled moment until it began.
	LateP50 Number `json:"late_p50"`
	LateP99 Number `json:"late_p99"`
	LateMax Number `json:"late_max"`
	// Limited says that the generator could not keep the schedule.
	Limited bool `json:"generator_limited"`
	// Troubles are the errors that came from outside the scenario, commonest first.
	Troubles []Trouble `json:"troubles,omitempty"`
}

// Trouble is one cause of errors, such as "target: status 502".
type Trouble struct {
	Cause string `json:"cause"`
	Count int64  `json:"count"`
}

// Delays is a distribution of times that is not one of the metrics. It is not
// safe for concurrent use.
type Delays struct {
	histogram histogram
	count     int64
}

// NewDelays returns an empty distribution.
func NewDelays() *Delays { return &Delays{histogram: newHistogram()} }

// Add records one time.
func (d *Delays) Add(delay time.Duration) {
	d.histogram.addOne(max(delay, 0))
	d.count++
}

// Merge adds all of another's times.
func (d *Delays) Merge(other *Delays) {
	d.histogram.merge(&other.histogram)
	d.count += other.count
}

// Count is how many times were recorded.
func (d *Delays) Count() int64 { return d.count }

// Quantile is in seconds, and NaN when nothing was recorded. Rank 1 is the maximum.
func (d *Delays) Quantile(rank float64) float64 {
	closed := newHistogram()
	defer closed.release()
	closed.merge(&d.histogram)
	closed.close()
	return closed.quantile(rank)
}

// Forget marks metrics that a load test could not see as unknown.
func (r *Run) Forget(ids ...ID) {
	for _, id := range ids {
		r.Whole[id] = math.NaN()
		for class := range r.Classes {
			r.Classes[class][id] = math.NaN()
		}
	}
}

// StopAt drops the part of a series that an interrupted run never reached.
func (s *Series) StopAt(end time.Duration) {
	reached := max(int(math.Ceil((end.Seconds()-s.Start)/s.Step)), 0)
	for _, track := range []*[]int64{&s.InFlight, &s.Waiters, &s.Loads, &s.Refreshes, &s.Errors} {
		*track = (*track)[:min(reached, len(*track))]
	}
}

// StoreFailed reports whether the store failed so often that it, and not the
// strategies, decided a load test's figures.
func (s *Sending) StoreFailed() bool { return s.shareTroubledBy("store: ") > 0.01 }

// TargetFailed reports the same of a target. Its bar is higher, because a target
// rightly passes on the errors of a scenario's backend.
func (s *Sending) TargetFailed() bool { return s.shareTroubledBy("target: ") > 0.5 }

func (s *Sending) shareTroubledBy(source string) float64 {
	if s == nil {
		return 0
	}
	var failures int64
	for _, trouble := range s.Troubles {
		if strings.HasPrefix(trouble.Cause, source) {
			failures += trouble.Count
		}
	}
	return float64(failures) / float64(max(s.Sent, 1))
}
