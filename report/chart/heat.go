package chart

import (
	"image/color"
	"math"
)

// Heat is maps of a value over a grid, on one scale of colour.
type Heat struct {
	// X and Y name the axes; Columns run rightwards and Rows downwards.
	X, Y          string
	Columns, Rows []string
	// Scale describes the value. Without a label, tiles show only their standing.
	Scale  Axis
	Panels []HeatPanel
}

// HeatPanel is one map, with a tile for each column of each row in turn.
type HeatPanel struct {
	Title string
	Tiles []Tile
}

// Tile is one cell of a map. Its label is shown if all labels fit.
type Tile struct {
	Value    float64
	Label    string
	Standing Standing
}

// Standing says whether a tile meets the requirements.
type Standing int

// The standings. Passing tiles are outlined together, and failing ones flagged.
const (
	Unjudged Standing = iota
	Passing
	Failing
)

// The fills of tiles that show only their standing.
var (
	PassFill = rgb(0x9fd8c4)
	FailFill = rgb(0xf6e3e1)
)

// ramp runs from light to dark, so that it reads in grey too.
var ramp = []color.NRGBA{rgb(0xf4f8fc), rgb(0xc4dcee), rgb(0x7db4dc), rgb(0x3a7fbc), rgb(0x163f78)}

func shade(share float64) color.NRGBA {
	position := share * float64(len(ramp)-1)
	i := min(int(position), len(ramp)-2)
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (position-float64(i))*(float64(b)-float64(a)) + 0.5) }
	return color.NRGBA{mix(ramp[i].R, ramp[i+1].R), mix(ramp[i].G, ramp[i+1].G), mix(ramp[i].B, ramp[i+1].B), 255}
}

func (h Heat) layOut(p *Picture) {
	const leastPanel, widestTile, tallestTile, tallestMap = 190, 90, 20, 320
	if len(h.Panels) == 0 || len(h.Columns) == 0 || len(h.Rows) == 0 {
		return
	}
	data, labels, gutter := newExtent(), 0.0, 0.0
	for _, panel := range h.Panels {
		for _, tile := range panel.Tiles {
			data.add(tile.Value)
			labels = max(labels, noteFont.width(printable(tile.Label))+5)
		}
	}
	for _, row := range h.Rows {
		gutter = max(gutter, min(noteFont.width(printable(row)), p.width/3)+5)
	}
	colors := h.Scale.fit(data, 5)
	colors.inset = 0
	if h.Scale.Label != "" {
		h.key(p, colors)
	}
	// Maps stand side by side, but not so many that labels which could fit do not.
	room, wanted := p.width-2*margin-gutter-panelGap/2, labels*float64(len(h.Columns))
	if wanted > room {
		wanted = 0
	}
	most := max(int((room+panelGap)/(max(wanted, leastPanel)+panelGap)), 1)
	rows := (len(h.Panels) + most - 1) / most
	across := (len(h.Panels) + rows - 1) / rows
	width := min((room+panelGap)/float64(across)-panelGap, max(widestTile, labels)*float64(len(h.Columns)))
	height := min(tallestTile*float64(len(h.Rows)), tallestMap)
	labelled := width/float64(len(h.Columns)) >= labels && height/float64(len(h.Rows)) >= lineHeight
	if !labelled {
		height = min(height, max(width, lineHeight*float64(min(len(h.Rows), 10))))
	}

	p.paragraph(h.Y, labelFont)
	for i, panel := range h.Panels {
		left, top := margin+gutter+float64(i%across)*(width+panelGap), p.height+4
		if panel.Title != "" {
			top += lineHeight + 4
		}
		f := h.frame(p, box{left, top, left + width, top + height})
		f.heading(Panel{Title: panel.Title}, 1)
		h.draw(f, panel.Tiles, colors, labelled)
		if f.labelX(); i%across == 0 {
			f.labelY(gutter - 5)
		}
		if i%across == across-1 || i == len(h.Panels)-1 {
			p.height = f.bottom + lineHeight + 6
		}
	}
	middle := margin + gutter + (float64(across)*(width+panelGap)-panelGap)/2
	p.write(labelFont.fit(h.X, 2*min(middle-margin, p.width-margin-middle)), labelFont, point{middle, p.height + lineHeight/2}, alignCenter)
	p.height += lineHeight
}

// frame counts tiles from the bottom left, with a tick at the middle of each.
func (h Heat) frame(p *Picture, place box) frame {
	f := frame{Picture: p, box: place, x: scale{max: float64(len(h.Columns))}, y: scale{max: float64(len(h.Rows))}}
	for i, name := range h.Columns {
		f.x.ticks = append(f.x.ticks, Tick{float64(i) + 0.5, name})
	}
	for i, name := range h.Rows {
		f.y.ticks = append(f.y.ticks, Tick{f.y.max - float64(i) - 0.5, name})
	}
	return f
}

// key draws the scale of colour.
func (h Heat) key(p *Picture, colors scale) {
	const steps, thickness, longest = 60, 8, 300
	p.paragraph(h.Scale.caption(colors), noteFont)
	f := frame{Picture: p, box: box{margin + panelGap/2, p.height + 2, min(margin+longest, p.width-margin-panelGap), p.height + 2 + thickness}, x: colors, y: scale{max: 1}}
	for i := range steps {
		// Each step reaches to the end, so that no seams show between them.
		f.fill(shade((float64(i)+0.5)/steps), box{f.left + (f.right-f.left)*float64(i)/steps, f.top, f.right, f.bottom}.corners()...)
	}
	for _, tick := range colors.ticks {
		x := f.locate(tick.Value, 0).x
		f.stroke(Style{Color: Gray}, 0.7, point{x, f.bottom}, point{x, f.bottom + 2.5})
	}
	f.labelX()
	p.height = f.bottom + lineHeight + 12
}

func (h Heat) draw(f frame, tiles []Tile, colors scale, labelled bool) {
	const darkFrom, largestFlag = 0.62, 5
	columns := len(h.Columns)
	place := func(i int) box {
		from := f.locate(float64(i%columns), f.y.max-float64(i/columns))
		to := f.locate(float64(i%columns+1), f.y.max-float64(i/columns+1))
		return box{from.x, from.y, to.x, to.y}
	}
	for i, tile := range tiles {
		b, fill, font := place(i), white, noteFont.in(Ink)
		switch {
		case h.Scale.Label == "":
			fill = [...]color.NRGBA{Unjudged: white, Passing: PassFill, Failing: FailFill}[tile.Standing]
		case drawable(tile.Value):
			if fill = shade(colors.share(tile.Value)); colors.share(tile.Value) > darkFrom {
				font = font.in(white)
			}
		}
		gap := min(b.right-b.left, b.bottom-b.top, 16) / 40
		f.fill(fill, b.grown(-gap).corners()...)
		if flag := min((b.right-b.left)/2, (b.bottom-b.top)/2, largestFlag); tile.Standing == Failing && h.Scale.Label != "" {
			f.fill(Alarm, point{b.right - flag - gap, b.top + gap}, point{b.right - gap, b.top + gap}, point{b.right - gap, b.top + flag + gap})
		}
		if labelled {
			f.write(tile.Label, font, point{(b.left + b.right) / 2, (b.top + b.bottom) / 2}, alignCenter)
		}
	}
	passes := func(i int) bool { return i >= 0 && i < len(tiles) && tiles[i].Standing == Passing }
	for i := range tiles {
		corners := place(i).corners()
		for side, inside := range []bool{passes(i - columns), (i+1)%columns > 0 && passes(i+1), passes(i + columns), i%columns > 0 && passes(i-1)} {
			if passes(i) && !inside {
				f.stroke(Style{Color: Ink}, math.Min(1.4, (f.right-f.left)/float64(columns)/3), corners[side], corners[(side+1)%len(corners)])
			}
		}
	}
}
