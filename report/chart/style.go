package chart

import "image/color"

// Style is how one series looks.
type Style struct {
	Color color.NRGBA
	Dash  Dash
	Shape Shape
	// Hollow markers have only an outline.
	Hollow bool
}

// Dash is a line's pattern.
type Dash int

// The patterns.
const (
	Solid Dash = iota
	Dashed
	Dotted
	dashDotted
	numDashes
)

// Shape is a marker's outline.
type Shape int

// The shapes.
const (
	Circle Shape = iota
	Square
	Diamond
	Triangle
	Wedge
	numShapes
)

func rgb(hex uint32) color.NRGBA {
	return color.NRGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 255}
}

// The colours of everything that is not a series.
var (
	Ink   = rgb(0x1f2328)
	Gray  = rgb(0x59636e)
	Faint = rgb(0xa9b1ba)
	Alarm = rgb(0xb3261e)
	Shade = rgb(0xf3eee2)

	gridColor = rgb(0xe6e9ed)
	white     = rgb(0xffffff)
)

// palette draws on the colour-blind-safe schemes of Okabe and Ito and of Paul
// Tol, without the colours that are too pale for a line on white.
var palette = []color.NRGBA{
	rgb(0xd55e00), rgb(0x0072b2), rgb(0xe69f00), rgb(0x009e73), rgb(0xcc79a7), rgb(0x56b4e9),
	rgb(0x882255), rgb(0x999933), rgb(0x332288), rgb(0x117733), rgb(0x777777), rgb(0xaa4499), rgb(0x44aa99),
}

// SeriesStyle returns the look of the ith series. Shapes and dashes cycle at
// other lengths than colours, so series that share a colour differ in both.
func SeriesStyle(i int) Style {
	return Style{Color: palette[i%len(palette)], Dash: Dash(i) % numDashes, Shape: Shape(i) % numShapes}
}

// Tint mixes a colour with white, keeping the given share of it.
func Tint(c color.NRGBA, share float64) color.NRGBA {
	mix := func(v uint8) uint8 { return uint8(255 - share*float64(255-v)) }
	return color.NRGBA{mix(c.R), mix(c.G), mix(c.B), 255}
}
