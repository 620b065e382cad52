package page

import (
	"bytes"
	_ "embed" // for the template
	"html/template"
	"slices"
	"strings"
	"sync"

	"github.com/stampede/stampede/internal/text"
	"github.com/stampede/stampede/report/chart"
)

// maxChartBytes is the most that charts may take while each has a second layout for phones.
const maxChartBytes = 1_200_000

//go:embed page.html
var htmlSource string

var htmlTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"plain": text.Plain,
		"lines": func(s string) string { return strings.Join(plainLines(s), "\n") },
	}).Parse(htmlSource))
})

// drawing is a chart as markup. The chart package has escaped its text.
type drawing struct{ Wide, Narrow template.HTML }

// HTML renders the page as one file that needs no network and runs no script.
func (p *Page) HTML() ([]byte, error) {
	drawings, size := map[*chart.Chart]*drawing{}, 0
	for _, c := range p.Charts() {
		d := &drawing{template.HTML(c.Layout(chart.Wide).SVG()), template.HTML(c.Layout(chart.Narrow).SVG())}
		drawings[c], size = d, size+len(d.Wide)+len(d.Narrow)
	}
	if size > maxChartBytes {
		for _, d := range drawings {
			d.Narrow = ""
		}
	}
	var verdict []template.HTML
	escape := func(s string) string { return template.HTMLEscapeString(text.Plain(s)) }
	for _, sentence := range p.Verdict {
		verdict = append(verdict, template.HTML(p.markNames(sentence, func(name string) string { return "<b>" + escape(name) + "</b>" }, escape)))
	}
	full := *p
	full.Sections = slices.DeleteFunc(slices.Clone(p.Sections), func(s Section) bool { return s.Digest })
	var out bytes.Buffer
	err := htmlTemplate().Execute(&out, struct {
		*Page
		Drawings  map[*chart.Chart]*drawing
		Sentences []template.HTML
	}{&full, drawings, verdict})
	return out.Bytes(), err
}
