package tune

import (
	"fmt"
	"slices"

	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/scenarios"
	"github.com/stampede/stampede/strategies"
)

// notes says what the search assumed where the user was silent, and what it left untested.
func (t *tuner) notes(winner *candidate) (notes []string) {
	var silent []string
	loses, compares := false, false
	for i, site := range t.sites {
		s := site.scenario
		if len(s.Require) == 0 {
			silent = append(silent, s.Name)
		}
		loses = loses || s.Start == scenarios.Cold || s.Has(scenarios.Flush, scenarios.CacheDown) || s.Cache == scenarios.Local && s.Has(scenarios.Crash, scenarios.Deploy)
		compares = compares || s.HasWrites() || s.CanFail(t.baseline.strategies[i])
	}
	if silent != nil {
		notes = append(notes, fmt.Sprintf("There are no requirements in %s, so only the guards apply there. "+
			"To ask for more, add bounds such as peak_concurrency <= 64 or hard_misses < 0.1%%.", text.Join(silent, "and")))
	}
	if p := winner.strategies[0].Policies[0]; !loses && p.MissLock == strategies.None && p.Limit == 0 {
		notes = append(notes, "This policy has no lock or limit, so a lost entry would still cause a stampede. No scenario here loses any: add one with a flush.")
	} else if !loses {
		notes = append(notes, "No scenario here empties the cache, so the policy is untested against that. Add one with a flush.")
	}
	if t.space.at(winner.point, trigger).mechanism == Periodic {
		notes = append(notes, "Periodic refresh needs one timer for each key of each cache. If you cannot run that, leave it out of --allow.")
	}
	if t.baseline.fresh == nil && compares {
		notes = append(notes, "Naive TTL's stampedes are too large to simulate here, so the guards take their bounds from a policy with locks.")
	}
	if slices.ContainsFunc(t.space.classes, func(room classRoom) bool { return room.oldest == anyAge }) {
		notes = append(notes, fmt.Sprintf("Stale answers are allowed at any age, so TTLs up to %d times the workload's were tried. Bound data_age_max to set a limit.", longestWithoutAge))
	}
	return notes
}
