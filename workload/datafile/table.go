package datafile

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// ErrOpenQuote is a row that ends inside a quoted cell.
var ErrOpenQuote = errors.New("a quote is not closed")

// Table is the layout of delimited text.
type Table struct {
	// Separator is 0 for a single column. A space stands for any run of them.
	Separator byte
	Width     int
	// Header is nil if there is none.
	Header []string
	// Sample is the rows of data in the file's head.
	Sample [][][]byte
	// FirstLine is the number of the first line after the title and header.
	FirstLine int

	headerLine []byte
	cells      [][]byte
	unquoted   []byte
}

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

func count(cells [][]byte, test func([]byte) bool) (n int) {
	for _, cell := range cells {
		if test(cell) {
			n++
		}
	}
	return n
}

func filled(cells [][]byte) int { return count(cells, func(cell []byte) bool { return len(cell) > 0 }) }

func blank(cells [][]byte) bool { return filled(cells) == 0 }

// Column returns a column of the sample.
func (t *Table) Column(i int) (cells [][]byte) {
	for _, row := range t.Sample {
		if i < len(row) {
			cells = append(cells, row[i])
		}
	}
	return cells
}

// Row splits the line that f returned last. It returns nil for a line that holds
// no data: a title, a header, a comment or a row of empty cells.
func (t *Table) Row(f *File, line []byte) ([][]byte, error) {
	if f.Line < t.FirstLine || line[0] == '#' && bytes.Count(line, []byte{t.Separator}) < max(t.Width-1, 1) || bytes.Equal(line, t.headerLine) {
		return nil, nil
	}
	cells, err := t.Split(line)
	if err != nil {
		cells, err = t.splitAcrossLines(f, line)
	}
	if err != nil || len(cells[0]) == 0 && blank(cells) {
		return nil, err
	}
	return t.trimmed(cells), nil
}

// trimmed drops empty cells beyond the table's width.
func (t *Table) trimmed(cells [][]byte) [][]byte {
	for len(cells) > t.Width && len(cells[len(cells)-1]) == 0 {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// splitAcrossLines takes a quoted cell with line breaks in it, if it is closed
// soon and leaves a row of the usual width. A stray quote spoils only its own line.
func (t *Table) splitAcrossLines(f *File, line []byte) ([][]byte, error) {
	const mostLines, mostBytes = 20, 4096
	row := bytes.Clone(line)
	ahead, _ := f.text.Peek(mostBytes) // an error here recurs in Next
	taken := 0
	for n, more := range bytes.SplitAfterN(ahead, []byte{f.newline}, mostLines) {
		row, taken = append(append(row, ' '), trim(more)...), taken+len(more)
		cells, err := t.Split(row)
		if err == nil && len(t.trimmed(cells)) == t.Width && n < mostLines-1 {
			_, err = f.text.Discard(taken)
			f.Line += n + 1
			return cells, err
		} else if err == nil {
			break
		}
	}
	return nil, ErrOpenQuote
}

// Split cuts a line into cells, without their quotes and padding. They are
// valid until the next call. It does the work of encoding/csv without allocating.
func (t *Table) Split(line []byte) ([][]byte, error) {
	cells, separator := t.cells[:0], t.Separator
	t.unquoted = t.unquoted[:0]
	for {
		for len(line) > 0 && line[0] == ' ' {
			line = line[1:]
		}
		var cell []byte
		quoted := len(line) > 0 && line[0] == '"'
		if quoted {
			if cell, line = t.unquote(line[1:]); line == nil {
				return nil, ErrOpenQuote
			}
		}
		end := bytes.IndexByte(line, separator)
		last := end < 0
		if last {
			end = len(line)
		}
		if !quoted {
			cell = line[:end]
		}
		for len(cell) > 0 && cell[len(cell)-1] <= ' ' {
			cell = cell[:len(cell)-1]
		}
		if cells = append(cells, cell); last {
			t.cells = cells
			return cells, nil
		}
		line = line[end+1:]
	}
}

// unquote reads up to the closing quote. The rest is nil if there is none.
func (t *Table) unquote(line []byte) (cell, rest []byte) {
	start := len(t.unquoted)
	for {
		end := bytes.IndexByte(line, '"')
		if end < 0 {
			return nil, nil
		}
		if end+1 == len(line) || line[end+1] != '"' {
			t.unquoted = append(t.unquoted, line[:end]...)
			return t.unquoted[start:], line[end+1:]
		}
		t.unquoted, line = append(t.unquoted, line[:end+1]...), line[end+2:]
	}
}
