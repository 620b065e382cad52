package report

import (
	"fmt"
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

// subject names the strategies with the form of a verb that agrees with them.
func (f field) subject(singular, plural string) string {
	if len(f) == 1 {
		return f.names() + " " + singular
	}
	return f.names() + " " + plural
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
	case from == 0 || to == 0:
		return units.Count(to)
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
