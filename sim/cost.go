package sim

import (
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/strategies"
)

// The rough CPU time of each piece of work, in seconds.
const (
	costPerRun     = 300e-6
	costPerEntry   = 20e-9
	costPerRequest = 25e-9
	costPerLoad    = 300e-9
)

// Cost estimates the CPU-seconds of one run on a good day, to within a factor of
// a few. It is for refusing work that could never finish.
func Cost(s *scenarios.Scenario, strategy *scenarios.Strategy, everyRequest bool) float64 {
	cost := costPerRun + costPerEntry*float64(s.Entries())
	for i, p := range strategy.Policies {
		c := &s.Classes[i]
		requests, skipped := s.Demand(i).Total(0, s.Duration), 0.0
		if !everyRequest {
			skipped = c.Popularity.ShareOfTop(worthwhileKeys(s, c, p))
		}
		latency, cycle := float64(c.Typical().Mean), float64(p.TTL)
		if p.Refresh == strategies.Periodic || p.Refresh == strategies.Window {
			cycle = max(float64(p.RefreshAt[0].Fixed)+p.RefreshAt[0].Share*cycle, 1)
		}
		cycles := float64(s.Duration) / (cycle + latency)
		if s.Start == scenarios.Steady {
			cycles += seedDraws / 2.0
		}
		loads := cycles * float64(c.Popularity.Keys*s.Caches())
		if p.Refresh != strategies.Periodic {
			loads = min(loads, requests*max(1, cycles*(cycle+latency)/float64(s.Duration)))
		} else if p.RefreshLock == strategies.None {
			loads *= (cycle + latency) / cycle
		}
		if p.MissLock == strategies.None && (p.Refresh == strategies.NoRefresh || p.Refresh == strategies.Window) {
			// A stampede larger than the bound on outstanding work ends the run.
			if stampede := requests / float64(s.Duration) * latency; stampede < MaxOutstanding*float64(c.Popularity.Keys) {
				loads += stampede * cycles
			}
		}
		cost += costPerRequest*requests*(1-skipped) + costPerLoad*loads
	}
	return cost
}
