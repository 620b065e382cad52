package chart

// Dots is a layer of small unnamed markers, for more points than a Scatter suits.
type Dots struct {
	Points []XY
	Style  Style
}

func (d Dots) extend(x, y *extent) { extendBy(d.Points, x, y) }

func (d Dots) draw(f frame) {
	const radius = 2.8
	for _, p := range d.Points {
		if drawable(p.X, p.Y) {
			f.marker(d.Style, f.locate(p.X, p.Y), radius)
		}
	}
}
