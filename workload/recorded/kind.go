package recorded

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/stampede/stampede/workload/datafile"
)

// Kind is a file's format.
type Kind string

// The kinds.
const (
	RequestTable Kind = "requests"
	AccessLog    Kind = "log"
	JSONLines    Kind = "json"
	Twitter      Kind = "twitter"
	Vegeta       Kind = "vegeta"
	Monitor      Kind = "monitor"
	SeriesTable  Kind = "series"
	QueryRange   Kind = "query_range"
	Samples      Kind = "samples"
	Histogram    Kind = "histogram"
)

// Describe names the kind in a sentence.
func (k Kind) Describe() string {
	return map[Kind]string{
		RequestTable: "a table of requests", AccessLog: "an access log", JSONLines: "a log in JSON lines",
		Twitter: "a Twitter cache trace", Vegeta: "vegeta's results", Monitor: "Redis MONITOR output",
		SeriesTable: "a time series", QueryRange: "a Prometheus query reply",
		Samples: "a list of latencies", Histogram: "a page of Prometheus metrics",
	}[k]
}

func (k Kind) holdsRequests() bool { return slices.Contains(requestKinds, k) }

func (k Kind) serves(use Use) bool {
	isSeries := k == SeriesTable || k == QueryRange
	return [...]bool{ForAnything: true, ForReplay: k.holdsRequests(), ForRate: isSeries, ForLatency: !isSeries}[use]
}

func (k Kind) properUse() string {
	switch {
	case k.holdsRequests():
		return "replay it with trace: {file: …}, or give it to `stampede fit`"
	case k.serves(ForRate):
		return "if it counts requests, use it as rate: {file: …}"
	}
	return "use it as latency: {file: …}"
}

var (
	monitorLine   = regexp.MustCompile(`^\+?\d+\.\d+ \[\d+ .*?\] "`)
	accessLogLine = regexp.MustCompile(`\s\[\d[^\]]{15,34}\]\s+"`)
	metricLine    = regexp.MustCompile(`^(# (HELP|TYPE) \S|[A-Za-z_:][\w:]*(\{.*\}|_bucket|_sum|_count|_total)\s+[-+\dNI])`)
	jsonLine      = regexp.MustCompile(`^\[?\s*\{\s*"[^"]*"\s*:`)
	queryReply    = regexp.MustCompile(`^\{\s*"(status|data|resultType|result)"\s*:(?s:.*)"(resultType|errorType)"`)
)

// detect settles the file's kind, and finds its table if it is delimited text.
func (in *input) detect() (Kind, error) {
	kind := in.kind
	if kind == "" {
		kind = in.kindByLines()
	}
	if kind == JSONLines && !slices.ContainsFunc(in.Head, func(l datafile.Line) bool { return jsonLine.Match(l.Text) }) {
		return kind, in.Faultf(0, "is JSON, but neither one object a line nor a Prometheus query reply; `jq -c '.[]'` turns an array into lines")
	}
	if kind != "" && kind != Twitter && kind != Vegeta && !slices.Contains(tableKinds, kind) {
		return kind, nil
	}
	in.table = datafile.FindTable(in.File, isKnownName)
	if len(in.table.Sample) == 0 {
		return kind, in.Faultf(0, "has no rows of data")
	}
	if in.table.Header == nil && in.columns == nil && kind == "" {
		kind = kindByShape(in.table)
	}
	if err := in.nameColumns(kind); err != nil || kind != "" {
		return kind, err
	}
	return in.kindByColumns()
}

// kindByLines recognises the kinds that are not delimited text.
func (in *input) kindByLines() Kind {
	top := in.Head[:min(len(in.Head), 200)]
	matching := func(form *regexp.Regexp) (n int) {
		for _, line := range top {
			if form.Match(line.Text[:min(len(line.Text), 4096)]) {
				n++
			}
		}
		return n
	}
	var opening []byte
	for _, line := range top[:min(len(top), 20)] {
		opening = append(opening, line.Text[:min(len(line.Text), 1024)]...)
	}
	switch some := len(top) / 10; {
	case queryReply.Match(opening):
		return QueryRange
	case matching(monitorLine) > some:
		return Monitor
	case matching(metricLine) > some:
		return Histogram
	case in.logFormat != nil && !in.isPlainSeries():
		return AccessLog
	case matching(jsonLine) > some, bytes.Equal(top[0].Text, []byte("{")), bytes.Equal(top[0].Text, []byte("[")):
		return JSONLines
	case matching(accessLogLine) > some:
		return AccessLog
	}
	return ""
}

// isPlainSeries tells a file of numbers under a header from the log, given
// beside it, that log_format is meant for.
func (in *input) isPlainSeries() bool {
	t := datafile.FindTable(in.File, isKnownName)
	_, fits := in.logFormat.match(in.Head[len(in.Head)/2].Text, nil)
	return !fits && len(t.Sample) > 0 && (t.Header != nil || t.Width == 1) &&
		!slices.ContainsFunc(t.Sample[0], func(c []byte) bool { return !datafile.IsNumber(c) && !datafile.IsTime(c) && !datafile.Missing(c) })
}

var presetColumns = map[Kind][]string{
	Twitter: {"time", "key", "key size", "value size", "client", "op", "ttl"},
	Vegeta:  {"time_ns", "status", "latency_ns", "bytes out", "bytes in", "error", "body", "attack", "seq", "method", "url", "headers"},
}

// kindByShape recognises the well-known tables that have no header.
func kindByShape(t *datafile.Table) Kind {
	isVerb := func(cell []byte) bool { return verbOf(string(cell)) != unknownVerb }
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

func isTimeOrNumber(cell []byte) bool { return datafile.IsNumber(cell) || datafile.IsTime(cell) }

// nameColumns gives the table a header if it has none, or if the user gave another.
func (in *input) nameColumns(kind Kind) error {
	t := in.table
	timed := mostly(t.Column(0), isTimeOrNumber)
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
	case t.Width == 3 && timed && mostly(t.Column(2), func(c []byte) bool { return verbOf(string(c)) != unknownVerb }):
		names = []string{"time", "key", "op"}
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
	case in.fields[keyRole] != "", in.use == ForReplay, timed && guessField(keyRole, names) >= 0 && in.column == nil && in.values == "":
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
