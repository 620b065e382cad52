package tune

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stampede/stampede/internal/text"
)

// Mechanism is something that a team would have to build. Where a built-in
// strategy is just that mechanism, it has the strategy's name.
type Mechanism string

// The mechanisms that a search can use.
const (
	Jitter            Mechanism = "jitter"
	FixedWindow       Mechanism = "fixed-window"
	Linear            Mechanism = "linear"
	XFetch            Mechanism = "xfetch"
	Periodic          Mechanism = "periodic"
	Grace             Mechanism = "grace"
	Singleflight      Mechanism = "singleflight"
	Lease             Mechanism = "lease"
	GlobalLimit       Mechanism = "global-limit"
	FleetLimit        Mechanism = "fleet-limit"
	StaleIfError      Mechanism = "stale-if-error"
	Backoff           Mechanism = "backoff"
	ErrorCaching      Mechanism = "error-caching"
	NonBlockingMisses Mechanism = "non-blocking-misses"
	InvalidationGuard Mechanism = "invalidation-guard"
	Warming           Mechanism = "warming"
)

// Mechanisms lists them all.
func Mechanisms() []Mechanism {
	return []Mechanism{
		Jitter, FixedWindow, Linear, XFetch, Periodic, Grace, Singleflight, Lease, GlobalLimit, FleetLimit,
		StaleIfError, Backoff, ErrorCaching, NonBlockingMisses, InvalidationGuard, Warming,
	}
}

// synonyms are the other names by which reports and settings know mechanisms.
var synonyms = map[string][]Mechanism{
	"early-refresh":          {FixedWindow, Linear, XFetch, Periodic},
	"refresh":                {FixedWindow, Linear, XFetch, Periodic},
	"window":                 {FixedWindow},
	"stale-while-revalidate": {Grace, Singleflight},
	"standard":               {Jitter, FixedWindow, Singleflight},
	"layered":                {Jitter, Linear, Singleflight, GlobalLimit, Backoff},
	"lock":                   {Singleflight},
	"locks":                  {Singleflight},
	"fleet-coordination":     {Lease, FleetLimit},
	"limit":                  {GlobalLimit},
	"error-ttl":              {ErrorCaching},
	"on-miss":                {NonBlockingMisses},
	"on-invalidate":          {InvalidationGuard},
	"warm":                   {Warming},
	"ttl":                    {},
	"naive":                  {},
}

// ParseMechanisms reads names of mechanisms, each of which may be "a+b". The
// result is never nil.
func ParseMechanisms(names []string) ([]Mechanism, error) {
	allowed := []Mechanism{}
	for name := range strings.SplitSeq(strings.Join(names, "+"), "+") {
		if mechanism, ok := text.Find(name, Mechanisms()); ok {
			allowed = append(allowed, mechanism)
		} else if synonym, ok := text.Find(name, slices.Collect(maps.Keys(synonyms))); ok {
			allowed = append(allowed, synonyms[synonym]...)
		} else {
			return nil, fmt.Errorf("unknown mechanism %s; %s", text.Quote(name), text.Suggest(name, Mechanisms()))
		}
	}
	return allowed, nil
}

// effort is how much there is to build and run, in plain mechanisms. A timer
// needs a scheduler, and anything fleet-wide needs coordination.
func (m Mechanism) effort() float64 {
	switch m {
	case Periodic:
		return 2.25
	case Lease, FleetLimit:
		return 2
	}
	return 1
}
