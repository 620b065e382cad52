package recorded

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"github.com/stampede/stampede/workload/datafile"
)

// commonPattern is how the common and combined formats, and most that extend them, begin.
var commonPattern = &logPattern{variables: []logVariable{
	{name: "remote", until: []byte(" [")}, {name: "time_local", until: []byte(`] "`)},
	{name: "request", until: []byte(`" `)}, {name: "status", until: []byte(" ")}, {name: "rest"},
}}

// vhostPattern is Apache's vhost_combined, which begins with the site and its port.
var (
	vhostPattern = &logPattern{variables: append([]logVariable{{name: "host", until: []byte(" ")}}, commonPattern.variables...)}
	vhostLine    = regexp.MustCompile(`^[\w.-]*[A-Za-z][\w.-]*(:\d+)? [\da-fA-F.:]{3,} \S+ \S+ \[`)
)

// logLayout is an access log in the user's format or, failing that, in the
// common one followed by any name=value pairs and a bare cache status.
type logLayout struct {
	pattern *logPattern
	fields  []string
	// markers has the text that starts each added field, such as " rt=".
	markers [][]byte
	head    []datafile.Line
	cells   [][]byte
}

var (
	errOtherFormat = errors.New("it does not fit the log format")
	quotedText     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	addedField     = regexp.MustCompile(` ([A-Za-z_][\w-]*)=`)
	bareStatus     = regexp.MustCompile(` "?(HIT|MISS|EXPIRED|STALE|UPDATING|REVALIDATED)"?( |$)`)
	bareNumber     = regexp.MustCompile(` "?\d+\.\d{3}"?( |$)`)
)

func newLogLayout(in *input) *logLayout {
	l := &logLayout{pattern: in.logFormat, head: in.Head}
	if l.pattern == nil {
		if l.pattern = commonPattern; vhostLine.Match(in.Head[len(in.Head)/2].Text) {
			l.pattern = vhostPattern
		}
	}
	for _, v := range l.pattern.variables {
		l.fields = append(l.fields, v.name)
	}
	if in.logFormat != nil {
		return l
	}
	add := func(name, marker string) {
		if !slices.Contains(l.fields, name) && isKnownName(name) {
			l.fields, l.markers = append(l.fields, name), append(l.markers, []byte(marker))
		}
	}
	unnamed := false
	for _, rest := range l.sample(len(l.fields) - 1) {
		if !bytes.Contains(rest, []byte("=")) && bytes.Count(rest, []byte(`"`)) <= 4 && bytes.HasSuffix(rest, []byte(`"`)) {
			continue // the plain combined format, which is most logs
		}
		for _, pair := range addedField.FindAllSubmatch(quotedText.ReplaceAll(rest, nil), -1) {
			add(string(pair[1]), string(pair[0]))
		}
		if bareStatus.Match(rest) {
			add("cache_status", "")
		}
		unnamed = unnamed || bareNumber.Match(rest)
	}
	if unnamed && guessField(loadRole, l.fields) < 0 && guessField(tookRole, l.fields) < 0 {
		in.warnf("its lines end in numbers without names, which may be latencies; to use them give %s", in.Option("log_format", "'…'"))
	}
	return l
}

func (l *logLayout) names() []string { return l.fields }

func (l *logLayout) sample(field int) (values [][]byte) {
	for _, line := range l.head {
		if cells, err := l.split(line.Text, []int{field}); err == nil {
			values = append(values, cells[field])
		}
	}
	return values
}

func (l *logLayout) split(line []byte, wanted []int) ([][]byte, error) {
	cells, fits := l.pattern.match(line, l.cells[:0])
	if l.cells = cells; !fits {
		return nil, errOtherFormat
	}
	if len(l.markers) == 0 {
		return cells, nil
	}
	own, rest := len(cells), afterAgent(cells[len(cells)-1])
	l.cells = append(l.cells, l.markers...) // as placeholders
	for _, field := range wanted {
		if field >= own {
			l.cells[field] = addedValue(rest, l.markers[field-own])
		}
	}
	return l.cells, nil
}

// afterAgent drops the referrer and user agent, in which a client can write anything.
func afterAgent(rest []byte) []byte {
	rest = rest[max(bytes.IndexByte(rest, ' '), 0):]
	for range 2 {
		if quoted, ok := bytes.CutPrefix(rest, []byte(` "`)); ok {
			rest = quoted[closingQuote(quoted)+1:]
		}
	}
	return rest
}

var unquotedValue = logVariable{until: []byte(" "), listed: true}

// addedValue returns the value after a marker or, for no marker, the bare cache status.
func addedValue(rest, marker []byte) []byte {
	if len(marker) == 0 {
		for word := range bytes.SplitSeq(rest, []byte(" ")) {
			switch word = bytes.Trim(word, `"`); string(word) {
			case "HIT", "MISS", "EXPIRED", "STALE", "UPDATING", "REVALIDATED":
				return word
			}
		}
		return nil
	}
	_, value, _ := bytes.Cut(rest, marker)
	if quoted, ok := bytes.CutPrefix(value, []byte(`"`)); ok {
		return quoted[:max(closingQuote(quoted), 0)]
	}
	if end := unquotedValue.end(value); end >= 0 {
		return value[:end]
	}
	return value
}
