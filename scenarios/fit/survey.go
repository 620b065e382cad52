package fit

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/workload/recorded"
	"github.com/stampede/stampede/workload/trace"
)

// survey is what one pass over a trace, in time order, finds.
type survey struct {
	*trace.Recording
	ranked []uint32
	times  recorded.TraceTimes

	// requests counts each class's in bins of binWidth; writes, in all.
	requests [][]float64
	writes   []int64
	binWidth time.Duration
	// firstClass is the keys of the first class, if there are two.
	firstClass []uint32

	second         time.Duration
	inSecond, peak int64

	// keys is nil until a load shows.
	keys      []keyState
	loads     Loads
	stampedes int64
	worst     Stampede
	worstKey  uint32
	// The ages at which entries that were read until the end had expired, or were gone.
	expiredAt, goneAt []float64
}

type keyState struct {
	Loads
	// The latest overlapping loads began at since and ended at until, and there were crowd of them.
	since, until time.Duration
	crowd        int64
	lastHit      time.Duration
	// spoiled says that their entry was written or refreshed unseen, so its age says nothing of the TTL.
	spoiled bool
}

const mostBins = 100_000

func takeSurvey(ctx context.Context, r *trace.Recording, ranked []uint32, classes []class) (*survey, error) {
	s := &survey{Recording: r, ranked: ranked, writes: make([]int64, len(classes))}
	s.binWidth = (r.Span/mostBins + time.Second).Truncate(time.Second)
	for range classes {
		s.requests = append(s.requests, make([]float64, (r.Span-1)/s.binWidth+1))
	}
	if len(classes) > 1 {
		s.firstClass = ranked[:classes[0].seen]
	}
	return s, r.Each(ctx, func(events []trace.Event) {
		for _, e := range events {
			s.add(e)
		}
	})
}

func (s *survey) add(e trace.Event) {
	if s.Requests[e.Key] == 0 { // such as a lock
		return
	}
	class, op := 0, e.Op()
	if s.firstClass != nil && !slices.Contains(s.firstClass, e.Key) {
		class = 1
	}
	switch {
	case op.IsRequest():
		s.requests[class][(e.At-s.Start)/s.binWidth]++
		if second := e.At / time.Second; second != s.second {
			s.second, s.inSecond = second, 0
		}
		s.inSecond++
		s.peak = max(s.peak, s.inSecond)
	case op == trace.Write:
		s.writes[class]++
	}
	s.times.Add(e)
	switch {
	case op.IsLoad():
		s.addLoad(e)
	case s.keys == nil:
	case op == trace.Hit:
		s.keys[e.Key].lastHit = e.At
	case op == trace.Write || op == trace.Stale:
		s.keys[e.Key].spoiled = true
	}
}

func (s *survey) addLoad(e trace.Event) {
	if s.keys == nil {
		s.keys = make([]keyState, len(s.Requests))
	}
	k, end := &s.keys[e.Key], e.At+units.Clamp(e.Seconds()*1e9)
	k.Loads.Loads++
	s.loads.Loads++
	if k.crowd == 0 || e.At >= k.until {
		s.noteLifetime(k, e)
		k.since, k.until, k.crowd, k.spoiled = e.At, end, 1, false
		return
	}
	k.Duplicates++
	s.loads.Duplicates++
	if k.until, k.crowd = max(k.until, end), k.crowd+1; k.crowd == 2 {
		s.stampedes++
	}
	if k.crowd > s.worst.Loads {
		s.worst, s.worstKey = Stampede{At: units.Round(max(k.since-s.Start, 0).Seconds(), 6), Loads: k.crowd}, e.Key
	}
}

// noteLifetime keeps an entry's age at its next load if a hit came shortly before, so that the TTL lies between the two.
func (s *survey) noteLifetime(k *keyState, load trace.Event) {
	const mostKept = 100_000
	age, ages := load.At-k.until, &s.goneAt
	if load.Op() == trace.Expired {
		ages = &s.expiredAt
	}
	if k.crowd > 0 && !k.spoiled && k.lastHit > k.until && load.At-k.lastHit <= age/5 && len(*ages) < mostKept {
		*ages = append(*ages, age.Seconds())
	}
}

// ttl returns the seconds that most entries were given or lived, or 0 if the trace does not show them.
func (s *survey) ttl(spread time.Duration) float64 {
	const fewest = 2
	slices.Sort(s.expiredAt)
	slices.Sort(s.goneAt)
	switch set := s.times.Lifetimes(); {
	case set != nil:
		return units.Round(set.Quantile(0.5), 5)
	// nginx expires on the whole second after the TTL, so its entries live up to a second longer.
	case len(s.expiredAt) >= fewest && spread >= time.Second:
		return math.Floor(s.expiredAt[len(s.expiredAt)/2] + 0.2)
	case len(s.expiredAt) >= fewest && s.expiredAt[0] >= 1:
		return math.Floor(s.expiredAt[len(s.expiredAt)/10] + 0.005)
	case len(s.expiredAt) >= fewest:
		return units.Round(s.expiredAt[len(s.expiredAt)/2], 2)
	// Entries that were evicted are gone at all sorts of ages.
	case len(s.goneAt) >= fewest && s.goneAt[len(s.goneAt)*3/4] < 1.5*s.goneAt[len(s.goneAt)/4]:
		return units.Round(s.goneAt[len(s.goneAt)/2], 2)
	}
	return 0
}

func (s *survey) report(o *Observed, showKeys bool) {
	const topKeys = 5
	o.PeakRate, o.Writes, o.Loads, o.Stampedes = float64(s.peak), sum(s.writes), s.loads, s.stampedes
	if s.stampedes > 0 {
		s.worst.Rank = slices.Index(s.ranked, s.worstKey) + 1
		o.Worst = new(s.worst)
	}
	for _, key := range s.ranked[:min(len(s.ranked), topKeys)] {
		top := TopKey{Requests: s.Requests[key], Share: units.Round(float64(s.Requests[key])/float64(s.Total), 6)}
		if s.keys != nil {
			top.Loads = s.keys[key].Loads
		}
		if showKeys {
			top.Key = string(s.Keys.Name(key))
		}
		o.TopKeys = append(o.TopKeys, top)
	}
}
