package recorded

import (
	"slices"
	"strings"

	"github.com/stampede/stampede/workload/datafile"
)

var presetColumns = map[Kind][]string{
	Twitter: {"time", "key", "key size", "value size", "client", "op", "ttl"},
	Vegeta:  {"time_ns", "status", "latency_ns", "bytes out", "bytes in", "error", "body", "attack", "seq", "method", "url", "headers"},
}

// kindByShape recognises the well-known tables that have no header.
func kindByShape(t *datafile.Table) Kind {
	switch {
	case t.Width == len(presetColumns[Twitter]) && mostly(t.Column(5), isVerb) && mostly(t.Column(6), datafile.IsNumber):
		return Twitter
	case t.Width >= 11 && t.Width <= 12 && mostly(t.Column(9), isVerb) && mostly(t.Column(2), datafile.IsNumber):
		return Vegeta
	}
	return ""
}

// mostly reports whether a test holds for over half of the first cells that have a value.
func mostly(cells [][]byte, test func([]byte) bool) bool {
	lead, seen := 0, 0
	for _, cell := range cells {
		if datafile.Missing(cell) {
			continue
		}
		if lead--; test(cell) {
			lead += 2
		}
		if seen++; seen == 100 {
			break
		}
	}
	return lead > 0
}

// nameColumns gives the table a header if it has none, or if the user gave another.
func (in *input) nameColumns(kind Kind) error {
	t := in.table
	timed := mostly(t.Column(0), datafile.IsValue)
	names := presetColumns[kind]
	switch {
	case names != nil:
		names = names[:min(len(names), t.Width)]
	case len(in.columns) > t.Width:
		return in.Faultf(0, "has %s, but %s names %d", Counted(int64(t.Width), "column"), in.Option("columns", ""), len(in.columns))
	case in.columns != nil:
		names = in.columns
	case t.Header != nil, in.fields != [roleCount]string{}, in.column != nil:
		names = t.Header
	case t.Width == 1 && mostly(t.Column(0), datafile.IsNumber):
		names = []string{"latency"}
	case t.Width == 2 && timed && (kind == RequestTable || in.use == ForReplay || !mostly(t.Column(1), datafile.IsNumber)):
		names = []string{"time", "key"}
	case t.Width == 2 && timed && (kind == SeriesTable || in.use == ForRate || in.values != "" || mostly(t.Column(0), datafile.IsTime)):
		names = []string{"time", "value"}
	case t.Width == 3 && timed && mostly(t.Column(2), isVerb):
		names = []string{"time", "key", "op"}
	case t.Width == 3 && timed && mostly(t.Column(1), isVerb):
		names = []string{"time", "op", "key"}
	case t.Width == 3 && mostly(t.Column(0), datafile.IsTime) && mostly(t.Column(1), isTimeOfDay) && !mostly(t.Column(2), datafile.IsNumber):
		names = []string{"date", "time", "key"}
	default:
		return in.Faultf(0, "is in no known format, or has no header. For a table, name its columns in order, as in %s or %s; for a log, give %s",
			in.Option("columns", "time,key"), in.Option("columns", "time,rate"), in.Option("log_format", "'…'"))
	}
	t.Header = append(slices.Clone(names), make([]string, t.Width-len(names))...)
	for i, name := range t.Header {
		t.Header[i] = strings.TrimSpace(name)
	}
	return nil
}

// kindByColumns tells requests, rates and latencies apart by their header.
func (in *input) kindByColumns() (Kind, error) {
	names := in.table.Header
	timed := in.timeColumn() >= 0
	switch {
	case in.fields[keyRole] != "", in.use == ForReplay, timed && in.keyColumn() >= 0 && in.column == nil && in.values == "":
		return RequestTable, nil
	case in.use == ForRate, in.values != "":
		return SeriesTable, nil
	case in.use == ForLatency, !timed:
		return Samples, nil
	}
	chosen, err := in.chosenColumns(names)
	if chosen == nil {
		chosen = in.numberColumns()
	}
	if err == nil && len(chosen) > 0 && !slices.ContainsFunc(chosen, func(i int) bool { return !in.holdsLatency(i) }) {
		return Samples, nil
	}
	return SeriesTable, err
}
