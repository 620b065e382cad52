package datafile

import (
	"bytes"
	"slices"
	"strings"
)

// FindTable works out a file's separator and header from its head. A header is
// easier to tell from a title if isName knows some of the names to expect.
func FindTable(f *File, isName func(string) bool) *Table {
	t, lines := &Table{}, f.Head
	if declared, ok := bytes.CutPrefix(bytes.ToLower(bytes.Trim(lines[0].Text, `"`)), []byte("sep=")); ok && len(declared) > 0 && len(lines) > 1 {
		t.Separator, lines = declared[0], lines[1:]
	} else {
		t.Separator = findSeparator(lines)
	}
	var rows [][][]byte
	var kept []Line
	for _, line := range lines {
		// W3C logs name their columns in a comment.
		text := bytes.TrimPrefix(line.Text, []byte("#Fields: "))
		if cells, err := (&Table{Separator: t.Separator}).Split(text); err == nil && !blank(cells) {
			rows, kept = append(rows, cells), append(kept, line)
		}
	}
	t.Width, _ = usualWidth(rows)
	// A separator at the end of every line is not a column.
	for t.Width > 1 && !slices.ContainsFunc(rows, func(row [][]byte) bool { return len(row) >= t.Width && len(row[t.Width-1]) > 0 }) {
		t.Width--
	}
	for i := range rows {
		rows[i] = t.trimmed(rows[i])
	}
	header, first := findHeader(rows, t.Width, isName)
	if header >= 0 {
		t.headerLine = kept[header].Text
		for _, name := range rows[header] {
			t.Header = append(t.Header, strings.TrimLeft(string(name), "# "))
		}
		t.Width = max(t.Width, len(t.Header))
		t.Header = append(t.Header, make([]string, t.Width-len(t.Header))...)
		t.FirstLine = kept[header].Number + 1
	} else if first < len(rows) {
		t.FirstLine = kept[first].Number
	}
	t.Sample = rows[first:]
	return t
}

// findSeparator picks what cuts most lines into equally many cells. Commas and
// spaces come last, because they also occur inside cells.
func findSeparator(lines []Line) byte {
	lines = lines[:min(len(lines), 200)]
	numbers, commas := 0, 0
	for _, line := range lines {
		if IsNumber(bytes.Trim(line.Text, `"`)) {
			numbers++
		}
		commas += min(bytes.Count(line.Text, []byte(",")), 1)
	}
	if headed := !IsNumber(lines[0].Text); numbers*2 > len(lines) && (commas == 0 || headed && commas <= numbers) {
		return 0
	}
	best, most := byte(0), len(lines)/3
	for _, separator := range []byte("\t;|, ") {
		var rows [][][]byte
		for _, line := range lines {
			if cells, err := (&Table{Separator: separator}).Split(line.Text); err == nil && len(cells) > 1 {
				rows = append(rows, cells)
			}
		}
		if _, alike := usualWidth(rows); alike > most && (best == 0 || separator != ' ' && alike*2 > most*3) {
			best, most = separator, alike
		}
	}
	return best
}

func usualWidth(rows [][][]byte) (width, most int) {
	counts := map[int]int{}
	for _, row := range rows {
		if counts[len(row)]++; counts[len(row)] >= most {
			width, most = len(row), counts[len(row)]
		}
	}
	return width, most
}

// findHeader returns the header's row, or -1, and the first row of data.
func findHeader(rows [][][]byte, width int, isName func(string) bool) (header, first int) {
	const longestTitle = 30
	isValue := func(cell []byte) bool { return IsNumber(cell) || IsTime(cell) }
	isKnown := func(cell []byte) bool { return isName(string(cell)) }
	top := rows[:min(len(rows), longestTitle)]
	header, most := -1, 0
	for i, row := range top {
		names := count(row, isKnown)
		if names > most && 2*filled(row) > min(width, 3) && (names > 1 || !slices.ContainsFunc(row, isValue)) {
			header, most = i, names
		}
	}
	if header >= 0 {
		return header, header + 1
	}
	// Failing that, data starts at the first row that has a value where most rows have their first.
	starts := map[int]int{}
	usual := 0
	for _, row := range rows[:min(len(rows), 4*longestTitle)] {
		if column := slices.IndexFunc(row, isValue); column >= 0 {
			if starts[column]++; starts[column] > starts[usual] {
				usual = column
			}
		}
	}
	first = slices.IndexFunc(top, func(row [][]byte) bool { return len(row) >= max(width, usual+1) && isValue(row[usual]) })
	if first > 0 && 2*filled(rows[first-1]) > width {
		if above := rows[first-1]; count(above, isKnown) > 0 || count(above, isValue) == 0 {
			return first - 1, first
		}
		first-- // a row of data with a fault
	}
	return -1, max(first, 0)
}
