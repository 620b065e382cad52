package chart

import (
	"image/color"
	"strings"
	"sync"
	"unicode"

	"codeberg.org/go-fonts/liberation/liberationsansbold"
	"codeberg.org/go-fonts/liberation/liberationsansregular"
	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"

	"github.com/stampede/stampede/internal/text"
)

// typeface is a size, weight and colour of Liberation Sans, which has Arial's widths.
type typeface struct {
	size  float64
	bold  bool
	color color.NRGBA
}

var (
	titleFont    = typeface{14, true, Ink}
	subtitleFont = typeface{10, false, Gray}
	headingFont  = typeface{10, true, Ink}
	labelFont    = typeface{9.5, false, Ink}
	noteFont     = typeface{9, false, Gray}
)

func embedded(ttf []byte) func() *opentype.Font {
	return sync.OnceValue(func() *opentype.Font {
		parsed, err := opentype.Parse(ttf)
		if err != nil {
			panic(err) // the font is compiled in
		}
		return parsed
	})
}

var regularOutlines, boldOutlines = embedded(liberationsansregular.TTF), embedded(liberationsansbold.TTF)

func (t typeface) face() font.Face {
	face := font.Face{Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: font.Length(t.size)}, Face: regularOutlines()}
	if t.bold {
		face.Font.Weight, face.Face = xfont.WeightBold, boldOutlines()
	}
	return face
}

func (t typeface) in(c color.NRGBA) typeface {
	t.color = c
	return t
}

func hasGlyph(r rune) bool {
	index, err := regularOutlines().GlyphIndex(nil, r)
	return err == nil && index != 0
}

// substitute replaces the letters that the font lacks.
func substitute(s string, with rune) string {
	return strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII || hasGlyph(r) {
			return r
		}
		return with
	}, s)
}

// width allows a full em for a letter that a browser must take from another font.
func (t typeface) width(s string) float64 {
	face := t.face()
	return face.Width(substitute(s, '—')).Points()
}

// printable keeps out what XML forbids, besides control characters.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if r == 0xfffe || r == 0xffff {
			return unicode.ReplacementChar
		}
		return r
	}, text.Plain(s))
}

// fit shortens s in the middle, since long names tend to differ at their ends.
func (t typeface) fit(s string, limit float64) string {
	s = printable(s)
	letters := []rune(s)
	for keep, size := len(letters), t.width(s); size > limit; size = t.width(s) {
		if keep = min(keep-1, int(float64(keep)*limit/size)); keep <= 0 {
			return ""
		}
		s = string(letters[:(keep+1)/2]) + "…" + string(letters[len(letters)-keep/2:])
	}
	return s
}

func (t typeface) wrap(s string, limit float64) (lines []string) {
	for _, word := range strings.Fields(printable(s)) {
		if last := len(lines) - 1; last >= 0 && t.width(lines[last]+" "+word) <= limit {
			lines[last] += " " + word
		} else {
			lines = append(lines, t.fit(word, limit))
		}
	}
	return lines
}
