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
	entries := float64(s.Entries())
	cost := costPerRun + costPerEntry*entries
	for _, event := range s.Events {
		switch event.Kind {
		case scenarios.Burst:
			cost += costPerLoad * float64(event.Count)
		case scenarios.Flush:
			cost += costPerEntry * entries
		}
	}
	for i, p := range strategy.Policies {
		c := &s.Classes[i]
		requests, skipped := s.Demand(i).Total(0, s.Duration), 0.0
		if !everyRequest {
			skipped = c.Popularity.ShareOfTop(worthwhileKeys(s, c, p))
		}
		cost += costPerRequest*requests*(1-skipped) + costPerLoad*eventfulSteps(s, c, p, requests, waitersArePassive(s, strategy, p))
	}
	return cost
}

// eventfulSteps estimates a class's loads, and the requests that wait one by one.
func eventfulSteps(s *scenarios.Scenario, c *scenarios.Class, p *strategies.Policy, requests float64, passiveWaiters bool) float64 {
	cells, length := float64(c.Popularity.Keys*s.Caches()), float64(s.Duration)
	latency, fresh := float64(c.Typical().Mean), float64(p.TTL)
	if p.Refresh == strategies.Periodic || p.Refresh == strategies.Window {
		fresh = max(float64(p.RefreshAt[0].Fixed)+p.RefreshAt[0].Share*fresh, 1)
	}
	if p.Refresh == strategies.Periodic {
		if s.Start == scenarios.Steady {
			length += seedDraws * (fresh + latency) / 2
		}
		return cells * length / fresh
	}
	loads := min(cells*length/(fresh+latency)+c.Writes*s.Duration.Seconds()*float64(s.Caches()), requests)
	crowdsIn := p.Refresh == strategies.NoRefresh && p.Grace == 0 && (p.MissLock == strategies.None || !passiveWaiters) ||
		p.Refresh == strategies.Window && p.RefreshLock == strategies.None
	// A stampede larger than the bound on outstanding work ends the run.
	if stampede := requests / length * latency; crowdsIn && stampede < MaxOutstanding*cells {
		loads += requests * latency / (fresh + latency)
	}
	if s.Start == scenarios.Steady {
		loads += seedDraws / 2.0 * min(cells, requests/length*fresh)
	}
	return loads
}
