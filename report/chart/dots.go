package chart

const dotRadius = 2.8

// Dots is a layer of small unnamed markers, for more points than a Scatter suits.
type Dots struct {
	Points []XY
	Style  Style
}

func (d Dots) extend(x, y *extent) { extendBy(d.Points, x, y) }

func (d Dots) draw(f frame) {
	for _, p := range d.Points {
		if drawable(p.X, p.Y) {
			f.marker(d.Style, f.locate(p.X, p.Y), dotRadius)
		}
	}
}

// Cloud is a few named marks among many dots, which the names avoid.
type Cloud struct {
	Dots  []Dots
	Marks Scatter
}

func (c Cloud) extend(x, y *extent) {
	for _, d := range c.Dots {
		d.extend(x, y)
	}
	c.Marks.extend(x, y)
}

func (c Cloud) draw(f frame) {
	var taken []box
	for _, d := range c.Dots {
		d.draw(f)
		for _, p := range d.Points {
			at := f.locate(p.X, p.Y)
			taken = append(taken, box{at.x, at.y, at.x, at.y}.grown(dotRadius))
		}
	}
	c.Marks.drawAmong(f, taken)
}
