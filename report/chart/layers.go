package chart

import (
	"math"
	"slices"
)

// Layer is data drawn in a panel.
type Layer interface {
	extend(x, y *extent)
	draw(f frame)
}

// XY is a point of data.
type XY struct{ X, Y float64 }

func extendBy(points []XY, x, y *extent) {
	for _, p := range points {
		if drawable(p.X, p.Y) {
			x.add(p.X)
			y.add(p.Y)
		}
	}
}

// trace locates points, leaving out those that add nothing to a level line.
func (f frame) trace(data []XY) (points []point) {
	for _, p := range data {
		if !drawable(p.X, p.Y) {
			continue
		}
		at := f.locate(p.X, p.Y)
		if n := len(points); n >= 2 && points[n-1].y == at.y && points[n-2].y == at.y {
			points = points[:n-1]
		}
		points = append(points, at)
	}
	return points
}

// Line joins points.
type Line struct {
	Points []XY
	Style  Style
	// Markers shows each point; Filled tints the area below; Thin suits a line for comparison.
	Markers, Filled, Thin bool
}

func (l Line) extend(x, y *extent) { extendBy(l.Points, x, y) }

func (l Line) draw(f frame) {
	points := f.trace(l.Points)
	if len(points) == 0 {
		return
	}
	if l.Filled {
		tint := l.Style.Color
		tint.A = 50
		f.fill(tint, append(slices.Clone(points), point{points[len(points)-1].x, f.bottom}, point{points[0].x, f.bottom})...)
	}
	thickness := 1.7
	if l.Thin {
		thickness = 0.9
	}
	f.stroke(l.Style, thickness, points...)
	for _, p := range l.Points {
		if l.Markers && drawable(p.X, p.Y) {
			f.marker(l.Style, f.locate(p.X, p.Y), 3)
		}
	}
}

// Series is a value for each of a run of equal intervals. An interval too narrow
// to see is widened over its lower neighbours, so no spike is lost.
type Series struct {
	Start, Step float64
	Values      []float64
	Style       Style
	// Outline draws a line in place of a solid area.
	Outline bool
}

func (s Series) extend(x, y *extent) {
	x.add(s.Start, s.Start+s.Step*float64(len(s.Values)))
	y.add(s.Values...)
}

func (s Series) draw(f frame) {
	// The least width and height, in points, of anything above zero.
	const leastWidth, leastHeight = 1.4, 1.3
	if len(s.Values) == 0 || !drawable(s.Start, s.Step) || s.Step <= 0 {
		return
	}
	edge := func(i int) float64 { return f.locate(s.Start+s.Step*float64(i), 0).x }
	// Intervals are taken in groups a third of the least width, with one on either side.
	group, reach := 1, 0
	if width := (edge(len(s.Values)) - edge(0)) / float64(len(s.Values)); width < leastWidth {
		group = int(min(math.Ceil(leastWidth/3/math.Abs(width)), float64(len(s.Values))))
		reach = group
	}
	points := []point{{edge(0), f.bottom}}
	for from := 0; from < len(s.Values); from += group {
		peak := newExtent()
		peak.add(s.Values[max(from-reach, 0):min(from+group+reach, len(s.Values))]...)
		y := f.bottom
		if peak.most > 0 {
			y = min(f.bottom-math.Round((f.bottom-f.locate(0, peak.most).y)*2)/2, f.bottom-leastHeight)
		}
		if last := points[len(points)-1]; last.y != y {
			points = append(points, point{edge(from), last.y}, point{edge(from), y})
		}
	}
	end := edge(len(s.Values))
	if points = append(points, point{end, points[len(points)-1].y}); s.Outline {
		// A line starts at its first value, not at the axis.
		first := 0
		if len(points) > 3 && points[2].x == points[0].x {
			first = 2
		}
		f.stroke(s.Style, 1, points[first:]...)
	} else {
		f.fill(s.Style.Color, append(points, point{end, f.bottom})...)
	}
}

// Level is a horizontal line across a panel, such as a capacity or a bound.
type Level struct {
	Y     float64
	Style Style
}

func (l Level) extend(_, y *extent) { y.add(l.Y) }

func (l Level) draw(f frame) {
	if drawable(l.Y) {
		y := f.locate(0, l.Y).y
		f.stroke(l.Style, 0.9, point{f.left, y}, point{f.right, y})
	}
}

// Moment is a vertical line across a panel.
type Moment struct {
	X     float64
	Style Style
}

func (m Moment) extend(x, _ *extent) { x.add(m.X) }

func (m Moment) draw(f frame) {
	if drawable(m.X) && m.X >= f.x.min && m.X <= f.x.max {
		x := f.locate(m.X, 0).x
		f.stroke(m.Style, 1, point{x, f.top}, point{x, f.bottom})
	}
}

// Rug puts markers along the top of a panel, leaving out those that would touch.
type Rug struct {
	X     []float64
	Style Style
}

func (r Rug) extend(x, _ *extent) { x.add(r.X...) }

func (r Rug) draw(f frame) {
	const radius = 2.6
	last := math.Inf(-1)
	for _, x := range r.X {
		if at := f.locate(x, 0).x; drawable(x) && at-last >= 3*radius {
			f.marker(r.Style, point{at, f.top + radius}, radius)
			last = at
		}
	}
}

// Whisker is a vertical interval.
type Whisker struct {
	X, Low, High float64
	Style        Style
}

func (w Whisker) extend(x, y *extent) { extendBy([]XY{{w.X, w.Low}, {w.X, w.High}}, x, y) }

func (w Whisker) draw(f frame) {
	if drawable(w.X, w.Low, w.High) {
		f.stroke(Style{Color: w.Style.Color}, 0.9, f.locate(w.X, w.Low), f.locate(w.X, w.High))
	}
}
