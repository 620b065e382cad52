package chart

import (
	"math"
	"slices"
)

// Scatter is a layer of markers, each named where there is room.
type Scatter []Mark

// Mark is one marker.
type Mark struct {
	XY
	Label string
	Style Style
	// Ringed marks are circled, and named in bold.
	Ringed bool
}

const markRadius, ringRadius = 4, 8

func (s Scatter) extend(x, y *extent) {
	for _, m := range s {
		extendBy([]XY{m.XY}, x, y)
	}
}

func (s Scatter) draw(f frame) { s.drawAmong(f, nil) }

// drawAmong keeps names clear of what is already taken.
func (s Scatter) drawAmong(f frame, taken []box) {
	marks := slices.DeleteFunc(slices.Clone(s), func(m Mark) bool { return !drawable(m.X, m.Y) })
	for _, m := range marks {
		at := f.locate(m.X, m.Y)
		if taken = append(taken, box{at.x, at.y, at.x, at.y}.grown(m.radius())); m.Ringed {
			f.marker(Style{Color: Ink}, at, ringRadius)
		}
	}
	// Rings that touch merge into one outline.
	for _, m := range marks {
		if m.Ringed {
			f.marker(Style{Color: white}, f.locate(m.X, m.Y), ringRadius-1)
		}
	}
	for _, m := range marks {
		if m.Label != "" {
			taken = append(taken, f.name(m, taken)...)
		}
	}
	for _, m := range marks {
		f.marker(m.Style, f.locate(m.X, m.Y), markRadius)
	}
}

func (m Mark) radius() float64 {
	if m.Ringed {
		return ringRadius
	}
	return markRadius + 1
}

// name puts a label at the nearest free place, with a line to its mark unless it
// is adjacent. It returns the room that the line takes.
func (f frame) name(m Mark, taken []box) (line []box) {
	font, at := labelFont, f.locate(m.X, m.Y)
	font.bold = m.Ringed
	name := font.fit(m.Label, max((f.right-f.left)/3, 110))
	shape := measure(name, font, point{}, alignLeft)
	width := shape.box.right
	for _, mayCross := range []bool{false, true} {
		for distance := m.radius() + 4; distance < f.bottom-f.top; distance += 8 {
			for _, degrees := range []float64{0, 180, -30, 30, -150, 150, -60, 60, -120, 120, -90, 90, -75, 75, -105, 105} {
				sin, cos := math.Sincos(degrees * math.Pi / 180)
				end := point{at.x + distance*cos, at.y + distance*sin}
				left := end.x
				if math.Abs(degrees) > 90 {
					left -= width
				}
				l := label{name, font, box{left, end.y - font.size/2, left + width, end.y + font.size/2}}
				if !f.contains(l.box) || slices.ContainsFunc(taken, l.box.grown(1).overlaps) {
					continue
				}
				tip := point{end.x - 2*cos, end.y - 2*sin}
				if line = dots(at, tip); !mayCross && f.crossesLabel(line) || !f.place(l) {
					continue
				}
				if distance == m.radius()+4 && degrees == 0 && !crowded(at, taken) {
					return nil
				}
				f.stroke(Style{Color: m.Style.Color}, 0.6, at, tip)
				return line
			}
		}
	}
	return nil
}

// crowded reports whether more than a mark itself is near it.
func crowded(at point, taken []box) bool {
	near, count := box{at.x, at.y, at.x, at.y}.grown(2*markRadius), 0
	for _, b := range taken {
		if b.overlaps(near) {
			count++
		}
	}
	return count > 1
}

// dots covers a line with small boxes, short of its end.
func dots(from, to point) (boxes []box) {
	const spacing = 4
	length := math.Hypot(to.x-from.x, to.y-from.y)
	for along := 0.0; along < length-spacing; along += spacing {
		x, y := from.x+(to.x-from.x)*along/length, from.y+(to.y-from.y)*along/length
		boxes = append(boxes, box{x, y, x, y}.grown(0.5))
	}
	return boxes
}

func (f frame) crossesLabel(line []box) bool {
	return slices.ContainsFunc(f.labels, func(l label) bool { return slices.ContainsFunc(line, l.box.overlaps) })
}
