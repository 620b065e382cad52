package trace

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/stampede/stampede/workload"
)

// Split is a recording whose keys are divided into groups.
type Split struct {
	*Recording
	Groups []Group
	// Unmatched counts the requests that no group took.
	Unmatched int64
	// places has each key's group and its rank there.
	places []place

	measuring sync.Mutex
	rates     [][]workload.Step
}

// Group is some of a recording's keys.
type Group struct {
	// upTo adds up the requests for its keys, from the hottest on.
	upTo      []int64
	hasWrites bool
}

// Keys is the number of keys in the group.
func (g Group) Keys() int { return len(g.upTo) }

// Requests is the number of requests for them.
func (g Group) Requests() int64 {
	if len(g.upTo) == 0 {
		return 0
	}
	return g.upTo[len(g.upTo)-1]
}

// place packs a group's number above a rank, which MaxKeys keeps below 2^25.
type place uint32

const (
	rankBits        = 25
	maxGroups       = 1<<(32-rankBits) - 1
	nowhere   place = math.MaxUint32
)

func (p place) group() int   { return int(p >> rankBits) }
func (p place) rank() uint32 { return uint32(p) % (1 << rankBits) }

// Split gives each requested key to the first group with a pattern that matches
// it, or else to the group without patterns. There can be up to 127 groups.
func (r *Recording) Split(patterns [][]string) *Split {
	s := &Split{Recording: r, Groups: make([]Group, len(patterns)), places: slices.Repeat([]place{nowhere}, r.Keys.Len())}
	rest := slices.IndexFunc(patterns, func(own []string) bool { return len(own) == 0 })
	for _, key := range r.Ranked() {
		i := slices.IndexFunc(patterns, func(own []string) bool {
			return slices.ContainsFunc(own, func(pattern string) bool { return Matches(pattern, r.Keys.Name(key)) })
		})
		if i < 0 {
			i = rest
		}
		if i < 0 {
			s.Unmatched += r.Requests[key]
			continue
		}
		g := &s.Groups[i]
		s.places[key] = place(i<<rankBits | g.Keys())
		g.upTo, g.hasWrites = append(g.upTo, g.Requests()+r.Requests[key]), g.hasWrites || r.written[key]
	}
	return s
}

// rate returns a group's requests per second over the recording's own time.
func (s *Split) rate(ctx context.Context, group int) ([]workload.Step, error) {
	// A step of this many requests is good to 3%, so chance is not mistaken for a peak.
	const requestsPerStep = 1000
	s.measuring.Lock()
	defer s.measuring.Unlock()
	if s.rates != nil {
		return s.rates[group], nil
	}
	type openStep struct {
		since        time.Duration
		inStep, seen int64
	}
	rates, open := make([][]workload.Step, len(s.Groups)), make([]openStep, len(s.Groups))
	endStep := func(g int, at time.Duration) {
		o := &open[g]
		rates[g] = append(rates[g], workload.Step{At: o.since, Value: float64(o.inStep) / (at - o.since).Seconds()})
		o.since, o.inStep = at, 0
	}
	err := s.Each(ctx, func(events []Event) {
		for _, e := range events {
			if p := s.places[e.Key]; p != nowhere && e.Op().IsRequest() {
				o, at := &open[p.group()], e.At-s.Start
				if o.inStep >= requestsPerStep && at > o.since && s.Groups[p.group()].Requests()-o.seen > requestsPerStep/2 {
					endStep(p.group(), at)
				}
				o.inStep++
				o.seen++
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for g := range rates {
		endStep(g, s.Span)
	}
	s.rates = rates
	return rates[group], nil
}
