package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/internal/units"
)

var (
	peak     = metric(metrics.PeakConcurrency)
	loads    = metric(metrics.Loads)
	meanWait = metric(metrics.WaitMean)
)

// verdict says in two or three sentences what is best at what, and at what cost.
//
// It narrows the field step by step: to those that meet the requirements, that
// fail the fewest requests, that peak lowest, and that make callers wait least.
func (c *comparison) verdict() (sentences []string) {
	if len(c.all) == 0 {
		return []string{"Nothing was measured."}
	}
	if len(c.all) == 1 {
		if c.hasRequirements() {
			sentences = append(sentences, c.requirementsVerdict())
		}
		return append(sentences, describe(c.all[0])...)
	}
	contenders, among := c.all.sound(), ""
	passing := c.all.where((*metrics.Strategy).Passed)
	if c.hasRequirements() && len(passing) > 0 {
		return c.recommendation(passing.sound())
	}
	if c.hasRequirements() {
		sentences = append(sentences, c.requirementsVerdict())
	}
	if len(contenders) == 0 {
		return append(sentences, "Every strategy collapsed, so none can be ranked.", "Try a limit with when_full: fail, fewer retries, or more capacity.")
	}
	if !contenders.has(c.baseline) || failures.mean(contenders[0]) > 0 && len(contenders) < len(c.all) {
		sentences, among = append(sentences, c.failuresVerdict(contenders)), "Of those, "
	} else if len(contenders) < len(c.all) {
		among = "Of those that answer every request, "
	}
	finalists := contenders
	if len(contenders) > 1 {
		var sentence string
		sentence, finalists = c.backendVerdict(contenders, among)
		sentences = append(sentences, sentence)
		if sentence, finalists = c.callersVerdict(contenders, finalists); sentence != "" && len(sentences) < 2 {
			sentences = append(sentences, sentence)
		}
	}
	// Nothing is put forward if it fails a requirement.
	if !c.hasRequirements() {
		sentences = append(sentences, c.costVerdict(finalists.simplest(), len(finalists) > 1)...)
	}
	return sentences[:min(len(sentences), 3)]
}

// recommendation is the verdict when some strategy meets the requirements.
func (c *comparison) recommendation(passing field) []string {
	sentences := []string{c.requirementsVerdict()}
	choice := c.all.recommended()
	sentences = append(sentences, c.costVerdict(choice, false)...)
	for _, rival := range []struct {
		measure
		boast string
	}{{peak, "a lower peak of loads at once"}, {meanWait, "a shorter mean wait"}} {
		if best := passing.lowest(rival.measure); best != nil && rival.clearlyLess(best, choice) && len(sentences) < 3 {
			better := passing.leaders(rival.measure).near(rival.measure).where(func(s *metrics.Strategy) bool { return rival.clearlyLess(s, choice) })
			return append(sentences, fmt.Sprintf("%s too, with %s: %s against %s.",
				better.subject("passes", "pass"), rival.boast, better.spread(rival.measure), rival.word(choice)))
		}
	}
	return sentences
}

// against gives the baseline's value for comparison, unless it is among those praised.
func (c *comparison) against(m measure, praised field) string {
	switch {
	case praised.has(c.baseline) || math.IsNaN(m.mean(c.baseline)):
		return ""
	case !survived(c.baseline):
		return ", where " + c.baseline.Name + " collapses"
	}
	return fmt.Sprintf(", against %s for %s", m.word(c.baseline), c.baseline.Name)
}

func (c *comparison) failuresVerdict(sound field) string {
	claim := sound.subject("answers", "answer") + " every request"
	if failures.mean(sound.highest(failures)) > 0 {
		claim = sound.subject("fails", "fail") + " the fewest requests: " + sound.spread(failures) + c.against(failures, sound)
	} else if survived(c.baseline) {
		claim += fmt.Sprintf(", where %s %s %s", c.baseline.Name, failsOrDegrades(field{c.baseline}, "s"), failures.word(c.baseline))
	} else {
		claim += c.against(failures, sound)
	}
	recovery := metric(metrics.RecoveryTime)
	recovers := func(s *metrics.Strategy) bool { return recovery.of(s).Mean.Finite() }
	if len(sound.where(recovers)) == len(sound) && survived(c.baseline) && recovery.of(c.baseline).Mean.Never() {
		claim += ", which does not recover"
	}
	return claim + "."
}

// failsOrDegrades is the verb for what the strategies do to requests, with an ending.
func failsOrDegrades(f field, ending string) string {
	switch {
	case !f.anyAbove(metrics.Degraded):
		return "fail" + ending
	case !f.anyAbove(metrics.Errors):
		return "degrade" + ending
	}
	return "fail" + ending + " or degrade" + ending
}

// backendVerdict ranks by peak concurrency or, where that is level, by loads.
func (c *comparison) backendVerdict(contenders field, among string) (string, field) {
	if leaders := contenders.leaders(peak); len(leaders) > 0 && len(leaders) < len(contenders) {
		leaders = leaders.near(peak)
		noun := "loads"
		if leaders.spread(peak) == "1" {
			noun = "load"
		}
		return fmt.Sprintf("%s%s easiest on the backend, with a peak of %s %s at once%s.",
			among, leaders.subject("is", "are"), leaders.spread(peak), noun, c.against(peak, leaders)), leaders
	}
	level := "Peak concurrency is level, within noise, at " + contenders.spread(peak)
	if among != "" {
		level = "Among those, p" + level[1:]
		if among != "Of those, " {
			level = among + level[len("Among those, "):]
		}
	}
	if leaders := contenders.leaders(loads); len(leaders) > 0 && len(leaders) < len(contenders) {
		leaders = leaders.near(loads)
		return fmt.Sprintf("%s; %s the fewest loads: %s%s.", level, leaders.subject("makes", "make"), leaders.spread(loads), c.against(loads, leaders)), leaders
	}
	return level + ", and so are loads, at " + contenders.spread(loads) + ".", contenders
}

// callersVerdict ranks by mean wait, and narrows the finalists by it.
func (c *comparison) callersVerdict(contenders, finalists field) (string, field) {
	leaders := contenders.leaders(meanWait)
	switch len(leaders) {
	case 0:
		return "", finalists
	case len(contenders):
		return "Callers wait about as long under each: " + leaders.spread(meanWait) + " on average.", finalists
	}
	leaders = leaders.near(meanWait)
	opening := ""
	if both := finalists.where(leaders.has); len(both) > 0 && len(finalists) < len(contenders) {
		if opening, leaders = "Of those, ", both; len(both) == len(finalists) {
			opening = ""
		}
	}
	subject := opening + leaders.subject("makes", "make")
	if slices.Equal(leaders, finalists) {
		subject = map[bool]string{true: "It also makes", false: "They also make"}[len(leaders) == 1]
	}
	finalists = finalists.leaders(meanWait).near(meanWait)
	if leaders.spread(meanWait) == "0" && !leaders.has(c.baseline) && survived(c.baseline) && meanWait.mean(c.baseline) > 0 {
		waiting := c.baseline.Metrics.Mean(metrics.HardMisses)
		if waiting > 0 {
			return fmt.Sprintf("%s no caller wait, where %s has %s.", subject, c.baseline.Name, counted(waiting, "hard miss", "hard misses")), finalists
		}
	}
	return fmt.Sprintf("%s callers wait least: %s on average%s.", subject, leaders.spread(meanWait), c.against(meanWait, leaders)), finalists
}

// costVerdict weighs a strategy against the baseline: its loads, and all that it makes clearly worse.
func (c *comparison) costVerdict(s *metrics.Strategy, simplest bool) []string {
	base := c.baseline
	switch {
	case s == nil:
		return nil
	case s == base && c.hasRequirements():
		return describe(s)
	case s == base:
		return []string{"No other strategy improves on " + base.Name + " for both the backend and callers."}
	case !survived(base):
		return describe(s)[:1]
	}
	name := s.Name
	if simplest {
		name += ", the simplest of the leaders,"
	}
	effort := "about as many loads"
	if loads.clearlyLess(s, base) || loads.clearlyLess(base, s) {
		effort = change(loads.mean(base), loads.mean(s)) + " loads"
	}
	var costs []string
	for _, cost := range []struct {
		measure
		name string
	}{
		{failures, "the share of requests without a value"},
		{peak, "peak concurrency"},
		{metric(metrics.DataAgeMax), "the age of the oldest data"},
		{metric(metrics.WaitMax), "the longest wait"},
		{metric(metrics.HardMisses), "hard misses"},
		{metric(metrics.OutdatedServed), "outdated answers"},
	} {
		if cost.clearlyLess(base, s) && len(costs) < 3 {
			costs = append(costs, fmt.Sprintf("%s from %s to %s", cost.name, cost.word(base), cost.word(s)))
		}
	}
	price := ", with no clear cost in staleness or waiting"
	if len(costs) > 0 {
		price = "; it raises " + text.Join(costs, "and")
	}
	return []string{fmt.Sprintf("Against %s, %s makes %s (%s against %s)%s.", c.baselineName(), name, effort, loads.word(s), loads.word(base), price)}
}

func (c *comparison) baselineName() string {
	switch name := c.baseline.Name; {
	case !isNaive(c.baseline):
		return name
	case name != "naive":
		return "naive TTL (" + name + ")"
	}
	return "naive TTL"
}

// describe says what one strategy does to the backend and to callers, as far as is known.
func describe(s *metrics.Strategy) (sentences []string) {
	m := s.Metrics
	say := func(opening string, clauses ...string) {
		if clauses = slices.DeleteFunc(clauses, func(s string) bool { return s == "" }); len(clauses) > 0 {
			sentences = append(sentences, opening+text.Join(clauses, "and")+".")
		}
	}
	clause := func(id metrics.ID, form string) string {
		if !m.Of(id).Mean.Finite() {
			return ""
		}
		if strings.HasSuffix(form, "(s)") {
			noun := strings.TrimSuffix(strings.TrimPrefix(form, "%s "), "(s)")
			return counted(m.Mean(id), noun, noun+"s")
		}
		return fmt.Sprintf(form, metric(id).word(s))
	}
	say("Under "+s.Name+" the backend sees ", clause(metrics.Loads, "%s load(s)"), clause(metrics.DuplicateLoads, "%s duplicate(s)"),
		clause(metrics.PeakConcurrency, "a peak of %s at once"))
	share := func(n float64, what string) string {
		if requests := m.Mean(metrics.Requests); n > 0 && requests > 0 {
			return units.Percent(n/requests) + " of requests " + what
		}
		return ""
	}
	say("For callers, ", share(unanswered(m), "get no value"), share(m.Mean(metrics.HardMisses), "are hard misses"),
		clause(metrics.WaitMax, "the longest wait is %s"), clause(metrics.DataAgeMax, "the oldest data is %s old"))
	if len(sentences) == 0 {
		return []string{"Nothing was measured for " + s.Name + "."}
	}
	return sentences
}

// alerts states what a glance at the table's first columns would get wrong.
func (c *comparison) alerts() (alerts []string) {
	if c.Partial {
		alerts = append(alerts, "This was interrupted, so the results cover only part of it.")
	}
	collapsed := c.all.without(c.all.where(survived))
	if len(collapsed) > 0 {
		var when []string
		for _, s := range collapsed {
			when = append(when, fmt.Sprintf("%s at %s (%d of %d runs)", s.Name, units.Seconds(s.Collapse.At), s.Collapse.Runs, c.Scenario.Runs))
		}
		alerts = append(alerts, "Collapsed under outstanding work, with figures only up to then: "+listed(when)+".")
	}
	stranding := c.all.where(strands)
	if len(stranding) > 0 {
		alerts = append(alerts, fmt.Sprintf("%s %s callers waiting for ever behind a lock that nobody will release. Give the lock a lease, or waiters a wait_timeout.",
			stranding.subject("leaves", "leave"), stranding.spread(metric(metrics.Stranded))))
	}
	if base := c.baseline; base != nil && survived(base) {
		shedding := c.all.without(collapsed).without(stranding).without(c.all.sound()).where(func(s *metrics.Strategy) bool {
			return failures.clearlyLess(base, s) && (loads.clearlyLess(s, base) || peak.clearlyLess(s, base))
		})
		if len(shedding) > 0 {
			alerts = append(alerts, fmt.Sprintf("%s the backend but %s %s of requests%s.", shedding.subject("spares", "spare"),
				failsOrDegrades(shedding, map[bool]string{true: "s"}[len(shedding) == 1]), shedding.spread(failures), c.against(failures, shedding)))
		}
	}
	return append(alerts, c.predictionAlerts()...)
}
