package cmd

import (
	"bytes"
	"fmt"
	"strings"

	pretty "github.com/jedib0t/go-pretty/v6/text"
)

const listingWidth = 100

// listing is plain text that explains names, wrapped to fit a terminal.
type listing struct{ bytes.Buffer }

type listed struct{ name, meaning string }

func (l *listing) paragraph(words string) { l.hang("", words) }

// section is a heading and its rows, after a blank line.
func (l *listing) section(heading string, rows []listed) {
	if l.Len() > 0 {
		l.WriteByte('\n')
	}
	l.paragraph(heading)
	l.rows(rows)
}

func (l *listing) rows(rows []listed) {
	widest := 0
	for _, row := range rows {
		widest = max(widest, len(row.name))
	}
	for _, row := range rows {
		l.hang(fmt.Sprintf("  %-*s  ", widest, row.name), row.meaning)
	}
}

// hang wraps words beside a label.
func (l *listing) hang(label, words string) {
	for line := range strings.Lines(pretty.WrapSoft(words, listingWidth-len(label))) {
		fmt.Fprintln(l, label+strings.TrimSpace(line))
		label = strings.Repeat(" ", len(label))
	}
}
