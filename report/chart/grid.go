package chart

import (
	"math"
	"slices"
)

// Grid is one panel, or several on shared axes.
type Grid struct {
	X, Y   Axis
	Panels []Panel
	// Columns is the most panels side by side in the wide layout.
	Columns int
	// Height is that of each panel's data, in points.
	Height float64
	// Events are marked in every panel, and named above the top ones.
	Events []Event
}

// Panel is a pair of axes with layers of data, the first at the back.
type Panel struct {
	Title, Note string
	// Alarming notes are in red.
	Alarming bool
	Layers   []Layer
	// Y, if set, is this panel's own vertical axis.
	Y *Axis
}

// Event is a moment, or a stretch if To is later than From.
type Event struct {
	From, To float64
	Label    string
}

// frame is a panel's place in a picture, and its scales.
type frame struct {
	*Picture
	box
	x, y scale
}

func (f frame) locate(x, y float64) point {
	return point{f.left + f.x.share(x)*(f.right-f.left), f.bottom - f.y.share(y)*(f.bottom-f.top)}
}

const (
	lineHeight = 12
	// minPanelWidth is the least room for a panel with its share of the gaps.
	minPanelWidth = 125
	panelGap      = 20
)

func (g Grid) columns(width float64) int {
	most := max(min(g.Columns, int(math.Round(float64(g.Columns)*width/Wide)), int(width/minPanelWidth)), 1)
	rows := (len(g.Panels) + most - 1) / most
	return (len(g.Panels) + rows - 1) / rows
}

// scales fits the axes: one x scale, and a y scale for each panel.
func (g Grid) scales() (x extent, ys []scale) {
	const tickSpacing = 26
	x, shared, own := newExtent(), newExtent(), make([]extent, len(g.Panels))
	for i, panel := range g.Panels {
		y := &shared
		if own[i] = newExtent(); panel.Y != nil {
			y = &own[i]
		}
		for _, layer := range panel.Layers {
			layer.extend(&x, y)
		}
	}
	steps := min(int(g.Height/tickSpacing)+1, 6)
	for i, panel := range g.Panels {
		if panel.Y != nil {
			ys = append(ys, panel.Y.fit(own[i], steps))
		} else {
			ys = append(ys, g.Y.fit(shared, steps))
		}
	}
	return x, ys
}

func (g Grid) layOut(p *Picture) {
	if len(g.Panels) == 0 {
		return
	}
	if columns := g.columns(p.width); columns > 1 {
		// Panels that a narrow picture squeezes stay wider than they are high.
		g.Height = min(g.Height, 0.62*p.width/float64(columns))
	}
	xData, ys := g.scales()
	gutter := 0.0
	for _, y := range ys {
		for _, tick := range y.ticks {
			gutter = max(gutter, min(noteFont.width(printable(tick.Label)), p.width/4)+5)
		}
	}
	ownAxes := slices.ContainsFunc(g.Panels, func(panel Panel) bool { return panel.Y != nil })
	columns, between := g.columns(p.width), float64(panelGap)
	if ownAxes {
		between += gutter
	}
	// The last tick's label needs room to the right.
	const overhang = 14
	panelWidth := (p.width - 2*margin - gutter - overhang - between*float64(columns-1)) / float64(columns)
	x := g.X.fit(xData, min(int(panelWidth/42), 10))
	headingLines := g.headingLines(panelWidth)

	p.paragraph(g.Y.caption(ys[0]), labelFont)
	for first := 0; first < len(g.Panels); first += columns {
		row := g.Panels[first:min(first+columns, len(g.Panels))]
		frames := make([]frame, len(row))
		for i := range row {
			left := margin + gutter + float64(i)*(panelWidth+between)
			frames[i] = frame{p, box{left: left, right: left + panelWidth}, x, ys[first+i]}
		}
		if p.height += 4; first == 0 {
			g.nameEvents(frames)
		}
		// Small panels each have their ticks labelled, and a long column every fourth.
		labelled := columns > 2 || columns == 1 && len(g.Panels) > 6 && (first+1)%4 == 0
		top := p.height + float64(headingLines)*lineHeight + 4
		for i, panel := range row {
			f := frames[i]
			f.top, f.bottom = top, top+g.Height
			f.heading(panel, headingLines)
			f.draw(panel, g.Events)
			if i == 0 || ownAxes {
				f.labelY(gutter - 5)
			}
			if labelled || first+i+columns >= len(g.Panels) {
				f.labelX()
			}
		}
		if p.height = top + g.Height + 6; labelled || first+2*columns > len(g.Panels) {
			p.height += lineHeight
		}
	}
	caption := labelFont.fit(g.X.caption(x), p.width-2*margin)
	p.write(caption, labelFont, point{p.width / 2, p.height + lineHeight/2}, alignCenter)
	p.height += lineHeight
}

// headingLines is 2 if any panel's note does not fit beside its title.
func (g Grid) headingLines(width float64) (lines int) {
	for _, panel := range g.Panels {
		if panel.Title != "" || panel.Note != "" {
			lines = max(lines, 1)
		}
		if panel.Note != "" && headingFont.width(printable(panel.Title))+noteFont.width(printable(panel.Note))+10 > width {
			return 2
		}
	}
	return lines
}

func (f frame) heading(panel Panel, lines int) {
	width, y := f.right-f.left, f.top-4-lineHeight/2
	note := noteFont
	if panel.Alarming {
		note = note.in(Alarm)
	}
	f.write(headingFont.fit(panel.Title, width), headingFont, point{f.left, y - float64(lines-1)*lineHeight}, alignLeft)
	if lines == 2 {
		f.write(note.fit(panel.Note, width), note, point{f.left, y}, alignLeft)
	} else {
		f.write(panel.Note, note, point{f.right, y}, alignRight)
	}
}

var eventColor = rgb(0x8a6100)

// nameEvents flags the events above a row of panels, on as few lines as will
// hold them. Past a few lines, the rest go unnamed.
func (g Grid) nameEvents(row []frame) {
	const maxLines = 3
	p, used, font := row[0].Picture, 0, noteFont.in(eventColor)
	for _, f := range row {
		for _, event := range g.Events {
			if !f.shows(event) {
				continue
			}
			x := f.locate(event.From, 0).x
			name, align := "▼ "+font.fit(event.Label, (f.right-f.left)/2-10), alignLeft
			half := font.width("▼") / 2
			if x+font.width(name) > f.right+half {
				name, align, half = name[len("▼ "):]+" ▼", alignRight, -half
			}
			for line := range maxLines {
				if p.place(measure(name, font, point{x - half, p.height + (float64(line)+0.5)*lineHeight}, align)) {
					used = max(used, line+1)
					break
				}
			}
		}
	}
	p.height += float64(used) * lineHeight
}

func (f frame) shows(e Event) bool {
	return drawable(e.From, e.To) && e.From <= f.x.max && max(e.From, e.To) >= f.x.min
}

func (f frame) draw(panel Panel, events []Event) {
	// Events closer than a few points are drawn as one.
	const apart = 3
	var stretches []box
	var moments []float64
	for _, event := range events {
		if !f.shows(event) {
			continue
		}
		from, to := f.locate(event.From, 0).x, f.locate(event.To, 0).x
		if last := len(stretches) - 1; to > from && last >= 0 && from >= stretches[last].left && from < stretches[last].right+apart {
			stretches[last].right = max(stretches[last].right, to)
		} else if to > from {
			stretches = append(stretches, box{from, f.top, to, f.bottom})
		}
		if len(moments) == 0 || math.Abs(from-moments[len(moments)-1]) >= apart*3 {
			moments = append(moments, from)
		}
	}
	for _, stretch := range stretches {
		f.fill(Shade, stretch.corners()...)
	}
	for _, tick := range f.y.ticks {
		y := f.locate(0, tick.Value).y
		f.stroke(Style{Color: gridColor}, 0.5, point{f.left, y}, point{f.right, y})
	}
	for _, x := range moments {
		f.stroke(Style{Color: eventColor, Dash: Dotted}, 0.8, point{x, f.top}, point{x, f.bottom})
	}
	f.stroke(Style{Color: Faint}, 0.7, point{f.left, f.bottom}, point{f.right, f.bottom})
	for _, tick := range f.x.ticks {
		x := f.locate(tick.Value, 0).x
		f.stroke(Style{Color: Faint}, 0.7, point{x, f.bottom}, point{x, f.bottom + 2.5})
	}
	for _, layer := range panel.Layers {
		layer.draw(f)
	}
}

func (f frame) labelY(room float64) {
	for _, tick := range f.y.ticks {
		f.place(measure(noteFont.fit(tick.Label, room+0.01), noteFont, point{f.left - 5, f.locate(0, tick.Value).y}, alignRight))
	}
}

// labelX labels every tick, or every second or third if they are crowded.
func (f frame) labelX() {
	var labels []label
	for _, tick := range f.x.ticks {
		l := measure(noteFont.fit(tick.Label, (f.right-f.left)/2), noteFont, point{f.locate(tick.Value, 0).x, f.bottom + 10}, alignCenter)
		// Labels at the ends lean inwards, clear of the next panel's.
		const overhang = panelGap/2 - 2
		shift := max(f.left-overhang-l.box.left, 0) + min(f.right+overhang-l.box.right, 0)
		l.box.left, l.box.right = l.box.left+shift, l.box.right+shift
		labels = append(labels, l)
	}
	stride := 1
	for i := 0; i+stride < len(labels); i += stride {
		if labels[i].box.grown(4).overlaps(labels[i+stride].box) {
			stride++
			i = -stride
		}
	}
	zero := max(slices.IndexFunc(f.x.ticks, func(t Tick) bool { return t.Value == 0 }), 0)
	for i := zero % stride; i < len(labels); i += stride {
		f.place(labels[i])
	}
}
