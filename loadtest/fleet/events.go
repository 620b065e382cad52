package fleet

import (
	"github.com/stampede/stampede/loadtest/store"
	"github.com/stampede/stampede/loadtest/trial"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/workload"
)

// loss says which entries of a cache an event removes.
type loss func(trial.Cell) bool

func everything(trial.Cell) bool { return true }

// Apply carries out an event.
func (f *Fleet) Apply(event scenarios.Event, seed workload.Seed) {
	s := f.trial.Scenario
	switch event.Kind {
	case scenarios.Flush:
		lost := func(cell trial.Cell) bool { return event.Loses(cell.Class, f.numberOf(cell), seed) }
		for cache := range s.Caches() {
			if event.Planned {
				f.warmThenSwap(cache, lost, func() {})
			} else {
				f.emptyThenWarm(cache, lost)
			}
		}
	case scenarios.Crash:
		for _, i := range event.Instances(s.Instances, seed) {
			if f.instances[i].Swap(f.newInstance()).crash(); s.Cache == scenarios.Local {
				f.emptyThenWarm(i, everything)
			}
		}
	case scenarios.Deploy:
		if s.Cache == scenarios.Local {
			f.restart(event, event.Instances(s.Instances, seed), 0)
		}
	case scenarios.CacheDown:
		f.changeOutages(event, 1)
	default: // already part of the classes' curves
	}
}

// restart gracefully replaces the nth instance of a deploy, then the next. Its
// requests and loads finish; only its cache is lost.
func (f *Fleet) restart(deploy scenarios.Event, instances []int, n int) {
	if n < len(instances) {
		f.warmThenSwap(instances[n], everything, func() {
			f.trial.At(deploy.RestartAt(n+1), func() { f.restart(deploy, instances, n+1) })
		})
	}
}

// scheduleRecoveries runs before the events are scheduled, so that an outage
// which ends at some instant is over before that instant's events.
func (f *Fleet) scheduleRecoveries() {
	for _, event := range f.trial.Scenario.Events {
		if event.Kind == scenarios.CacheDown {
			f.trial.At(event.At+event.For, func() { f.changeOutages(event, -1) })
		}
	}
}

// changeOutages begins (+1) or ends (-1) an outage, during which the instances
// leave the store alone.
func (f *Fleet) changeOutages(event scenarios.Event, change int32) {
	for class := range f.outages {
		if event.Covers(class) {
			f.outages[class].Add(change)
		}
	}
}

func (f *Fleet) empty(cache int, lost loss) {
	var cells []trial.Cell
	for cell := range f.cellsOf(cache) {
		if lost(cell) {
			cells = append(cells, cell)
		}
	}
	// Nothing is sent meanwhile, so a silent store must not hold up Ctrl-C as well.
	_ = store.Within(f.trial.Context(), func() error {
		f.remove(cells...)
		return nil
	})
}
