// Package chart lays out charts and draws them with gonum/plot, as SVG and PNG.
//
// A chart is only a description: a Grid of panels with layers of data, or Bars.
// Layout measures all its text and places it for one width, so that nothing
// overlaps or is clipped, on a slide or on a phone. Values that are not finite
// are left out.
package chart

// The widths, in points, that charts are laid out for.
const (
	Wide   = 720
	Narrow = 300
)

const margin = 8

// Chart is one picture.
type Chart struct {
	// Name is the stem of its files' names. It never comes from a user.
	Name            string
	Title, Subtitle string
	Legend          []Key
	Body            Body
}

// Body is what a chart shows: a Grid or Bars.
type Body interface {
	// layOut draws below what the picture holds so far.
	layOut(p *Picture)
}

// Key is an entry in a legend. It shows a line, a marker, or else a patch of colour.
type Key struct {
	Label  string
	Style  Style
	Line   bool
	Marker bool
	// Ringed circles the marker, as a Mark is.
	Ringed bool
}

// Layout places the chart on a picture of a width, and as high as it needs.
func (c *Chart) Layout(width float64) *Picture {
	p := &Picture{title: c.Title, width: width, height: margin}
	p.paragraph(c.Title, titleFont)
	p.height += 2
	p.paragraph(c.Subtitle, subtitleFont)
	p.legend(c.Legend)
	p.height += 8
	c.Body.layOut(p)
	p.height += margin
	return p
}

func (p *Picture) legend(keys []Key) {
	const sample, spacing, rowHeight = 18, 16, 15
	x := p.width
	for i, key := range keys {
		name := labelFont.fit(key.Label, p.width-2*margin-sample-4)
		size := sample + 4 + labelFont.width(name)
		if i == 0 {
			p.height += 4
		}
		if x+size > p.width-margin {
			x, p.height = margin, p.height+rowHeight
		}
		y := p.height - rowHeight/2
		if key.Line {
			p.stroke(key.Style, 1.3, point{x, y}, point{x + sample, y})
		}
		if key.Ringed {
			p.marker(Style{Color: Ink}, point{x + sample/2, y}, ringRadius-1)
			p.marker(Style{Color: white}, point{x + sample/2, y}, ringRadius-2)
		}
		if key.Marker {
			p.marker(key.Style, point{x + sample/2, y}, 3.5)
		}
		if !key.Line && !key.Marker {
			p.fill(key.Style.Color, box{x, y - 4, x + sample, y + 4}.corners()...)
		}
		p.write(name, labelFont, point{x + sample + 4, y}, alignLeft)
		x += size + spacing
	}
}
