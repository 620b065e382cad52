package recorded

import (
	"bytes"
	"regexp"
	"slices"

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
		!slices.ContainsFunc(t.Sample[0], func(c []byte) bool { return !datafile.IsValue(c) && !datafile.Missing(c) })
}
