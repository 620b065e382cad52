package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/stampede/stampede/internal/metrics"
	"github.com/stampede/stampede/report/chart"
	"github.com/stampede/stampede/report/page"
)

// tradeoffFigure plots every policy tried: its cost against the requirement that
// the cost is paid for. A second panel magnifies those that cost about as much as the winner.
func (t tuned) tradeoffFigure() page.Figure {
	const near = 1.5
	against := t.Search.Against
	all, xs, ys := t.tradeoffPanel(math.Inf(1))
	grid := chart.Grid{
		X: chart.Axis{Label: against.Metric.Metric().Label + " in the worst run", Unit: against.Unit, Zoom: true, Log: chart.NeedsLog(xs...)},
		Y: chart.Axis{Label: "Mean " + t.Minimize.String()}, Columns: 1, Height: 260, Panels: []chart.Panel{all},
	}
	if limit := near * float64(t.Winner.Cost); limit > 0 && slices.ContainsFunc(ys, func(y float64) bool { return y > 2*limit }) {
		closeup, _, _ := t.tradeoffPanel(limit)
		closeup.Title, all.Title = "Those that cost at most half as much again", "All policies"
		grid.Height, grid.Panels = 170, []chart.Panel{closeup, all}
	}
	if len(t.Scenarios) > 1 {
		grid.X.Label += " of " + t.Scenarios[t.Search.Scenario].Name
	}
	legend := []chart.Key{
		{Label: "passed the runs it was given", Style: passedStyle, Marker: true},
		{Label: "failed something", Style: failedStyle, Marker: true},
		{Label: "finalist", Style: finalistStyle, Marker: true},
	}
	caption := "No requirement stands between the search and a cheaper policy."
	if t.Search.Binding {
		legend = append(legend, chart.Key{Label: against.Text, Style: boundStyle, Line: true})
		caption = against.Text + " is the requirement that held the search back most."
	}
	return page.Figure{
		Caption: caption + " Most policies were dropped after a run or two, so a dot below the circled one was lucky, or has more to build.",
		Chart: &chart.Chart{
			Name: tradeoffChart, Title: fmt.Sprintf("The trade-off: %s against %s", t.Minimize, against.Metric), Legend: legend, Body: grid,
			Subtitle: fmt.Sprintf("A dot for each of %s; lower is cheaper.", counted(float64(len(t.Search.Tried)), "policy", "policies")),
		},
	}
}

var (
	passedStyle   = chart.Style{Color: chart.Tint(chart.SeriesStyle(3).Color, 0.6)}
	failedStyle   = chart.Style{Color: chart.Faint, Hollow: true}
	finalistStyle = chart.Style{Color: chart.SeriesStyle(1).Color, Shape: chart.Diamond}
)

// tradeoffPanel plots the policies up to a cost, and returns their values too.
func (t tuned) tradeoffPanel(limit float64) (panel chart.Panel, xs, ys []float64) {
	shows := func(observed, cost metrics.Number) (chart.XY, bool) {
		ok := float64(cost) <= limit && cost.Finite() && observed.Finite()
		if ok {
			xs, ys = append(xs, float64(observed)), append(ys, float64(cost))
		}
		return chart.XY{X: float64(observed), Y: float64(cost)}, ok
	}
	passed, failed := chart.Dots{Style: passedStyle}, chart.Dots{Style: failedStyle}
	for _, tried := range t.Search.Tried {
		if at, ok := shows(tried.Observed, tried.Cost); ok && tried.Passed {
			passed.Points = append(passed.Points, at)
		} else if ok {
			failed.Points = append(failed.Points, at)
		}
	}
	var marks chart.Scatter
	for i, c := range t.Contenders() {
		if at, ok := shows(c.Observed, c.Cost); ok {
			mark := chart.Mark{XY: at, Label: c.Name, Style: finalistStyle, Ringed: i == 0}
			if t.Baseline != nil && i == len(t.RunnersUp)+1 {
				mark.Style = chart.Style{Color: chart.Ink, Shape: chart.Square}
			} else if i > 0 && math.IsInf(limit, 1) && len(ys) > 0 && slices.Max(ys) > 3*float64(t.Winner.Cost) {
				mark.Label = "" // the magnified panel names it
			}
			marks = append(marks, mark)
		}
	}
	panel = chart.Panel{Layers: []chart.Layer{failed, passed, marks}, Y: &chart.Axis{Unit: t.Minimize.Metric().Unit, Zoom: true, Log: chart.NeedsLog(ys...)}}
	if t.Search.Binding {
		panel.Layers = slices.Insert(panel.Layers, 0, chart.Layer(chart.Moment{X: t.Search.Against.Bound, Style: boundStyle}))
	}
	if panel.Y.Log {
		panel.Note = "log scale"
	}
	return panel, xs, ys
}
