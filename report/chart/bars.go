package chart

import "slices"

// Bars compares named rows on several measures, a panel of horizontal bars for each.
type Bars struct {
	Rows   []Row
	Panels []BarPanel
}

// Row is a name and the look of its bars.
type Row struct {
	Label string
	Style Style
}

// BarPanel is one measure, titled by its axis's label, with a bar for each row.
type BarPanel struct {
	Axis Axis
	Bars []Bar
}

// Bar is a value with its label. Its interval is drawn if High is above Low.
type Bar struct {
	Value, Low, High float64
	Label            string
}

const barPitch = 17

func (b Bars) layOut(p *Picture) {
	const leastPanel = 130
	names := 0.0
	for _, row := range b.Rows {
		names = max(names, min(labelFont.width(printable(row.Label)), p.width*0.36)+8)
	}
	if len(b.Panels) == 0 {
		return
	}
	room := p.width - 2*margin - names
	most := max(int(room/leastPanel), 1)
	rows := (len(b.Panels) + most - 1) / most
	columns := (len(b.Panels) + rows - 1) / rows
	width := room / float64(columns)
	for panels := range slices.Chunk(b.Panels, columns) {
		lines := 1
		if slices.ContainsFunc(panels, func(panel BarPanel) bool { return panel.Axis.Log }) {
			lines = 2
		}
		top := p.height + float64(lines)*lineHeight + 6
		bottom := top + barPitch*float64(len(b.Rows))
		for i, row := range b.Rows {
			at := point{margin + names - 8, top + barPitch*(float64(i)+0.5)}
			p.write(labelFont.fit(row.Label, names-7.99), labelFont, at, alignRight)
		}
		for i, panel := range panels {
			left := margin + names + width*float64(i)
			panel.draw(frame{Picture: p, box: box{left, top, left + width - 10, bottom}}, b.Rows, lines)
		}
		p.height = bottom + 2*lineHeight
	}
}

func (b BarPanel) draw(f frame, rows []Row, headingLines int) {
	data, labels := newExtent(), 0.0
	for _, bar := range b.Bars {
		data.add(bar.Value, bar.High)
		labels = max(labels, min(labelFont.width(printable(bar.Label)), (f.right-f.left)/2))
	}
	f.x = b.Axis.fit(data, min(int((f.right-f.left-labels)/32), 6))
	f.y = scale{max: 1}
	heading := Panel{Title: b.Axis.Label}
	if f.x.floor > 0 {
		heading.Note = "log scale"
	}
	f.heading(heading, headingLines)
	f.right -= labels + 4
	if data.most <= 0 {
		f.x.ticks = f.x.ticks[:min(1, len(f.x.ticks))]
	}
	for _, tick := range f.x.ticks {
		x := f.locate(tick.Value, 0).x
		f.stroke(Style{Color: gridColor}, 0.5, point{x, f.top}, point{x, f.bottom})
	}
	f.stroke(Style{Color: Faint}, 0.7, point{f.left, f.top}, point{f.left, f.bottom})
	f.labelX()
	for i, bar := range b.Bars {
		y, end := f.top+barPitch*(float64(i)+0.5), f.left
		if drawable(bar.Value) && bar.Value > 0 {
			end = max(f.locate(bar.Value, 0).x, f.left+1)
			f.fill(rows[i].Style.Color, box{f.left, y - 5.5, end, y + 5.5}.corners()...)
		}
		if low, high := f.locate(bar.Low, 0).x, f.locate(bar.High, 0).x; drawable(bar.Low, bar.High) && high-low > 1 {
			f.stroke(Style{Color: Ink}, 0.8, point{low, y - 2.5}, point{low, y + 2.5}, point{low, y}, point{high, y}, point{high, y - 2.5}, point{high, y + 2.5})
			end = max(end, high)
		}
		f.write(labelFont.fit(bar.Label, labels+0.01), labelFont, point{end + 4, y}, alignLeft)
	}
}
