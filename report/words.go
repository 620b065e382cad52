package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/internal/units"
)

// listed joins items as a sentence does, and only counts those past a few.
func listed(items []string) string {
	const most = 4
	if len(items) > most {
		items = append(slices.Clone(items[:most-1]), fmt.Sprintf("%d others", len(items)-most+1))
	}
	return text.Join(items, "and")
}

func (f field) names() string {
	var names []string
	for _, s := range f {
		names = append(names, s.Name)
	}
	return listed(names)
}

// agree picks the words that agree in number with the strategies.
func (f field) agree(singular, plural string) string {
	if len(f) == 1 {
		return singular
	}
	return plural
}

// subject names the strategies and adds a verb.
func (f field) subject(singular, plural string) string {
	return f.names() + " " + f.agree(singular, plural)
}

// clock words a time in a scenario as one would read it off a clock: "4 min", "7 min 59 s".
func clock(seconds float64) string {
	const minute, hour, day = 60, 3600, 86400
	for _, unit := range []struct {
		size, part      float64
		name, partsName string
	}{{day, hour, "d", "h"}, {hour, minute, "h", "min"}, {minute, 1, "min", "s"}} {
		if rounded := math.Round(seconds/unit.part) * unit.part; rounded >= 2*unit.size {
			words := units.Count(math.Floor(rounded/unit.size)) + " " + unit.name
			if rest := math.Mod(rounded, unit.size) / unit.part; rest > 0 {
				words += " " + units.Count(rest) + " " + unit.partsName
			}
			return words
		}
	}
	return units.Seconds(seconds)
}

// spread words the range of the strategies' means: "1", or "12 to 14".
func (f field) spread(m measure) string {
	low, high := f.lowest(m), f.highest(m)
	if low == nil || m.word(low) == m.word(high) {
		return m.word(high)
	}
	return m.word(low) + " to " + m.word(high)
}

// counted words a number of things: "1 load", "14.4k loads".
func counted(n float64, singular, plural string) string {
	if number := units.Count(n); number != "1" {
		return number + " " + plural
	}
	return "1 " + singular
}

// change words how a count differs from another: "12% more", "99.3% fewer".
func change(from, to float64) string {
	const large = 3
	switch {
	case to == 0:
		return "no"
	case from == 0:
		return "more"
	case to >= large*from:
		return units.Grouped(units.Round(to/from, 3)) + " times as many"
	case to > from:
		return units.Percent(units.Round(to/from-1, 2)) + " more"
	case to < from/1000:
		return "over 99.9% fewer"
	case to < from/10:
		return units.Percent(1-to/from) + " fewer"
	}
	return units.Percent(units.Round(1-to/from, 2)) + " fewer"
}
