package recorded

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/workload/datafile"
	"github.com/stampede/stampede/workload/trace"
)

// layout is a format whose lines have named fields: a table, an access log or JSON lines.
type layout interface {
	names() []string
	// sample returns a field's values in the file's head.
	sample(field int) [][]byte
	// split returns a line's fields by position, the wanted ones at least. It
	// returns none for a line without data.
	split(line []byte, wanted []int) ([][]byte, error)
}

// errUnrelated is a sound line that is not a request.
var errUnrelated = errors.New("is not a request")

// decoder reads operations from the fields of lines.
type decoder struct {
	*collector
	layout layout
	// field has each role's position, or -1.
	field  [roleCount]int
	wanted []int

	clock   *datafile.Clock
	numbers [roleCount]numberForm
	// requestLine says that the key's field is "GET /path HTTP/1.1".
	requestLine bool
	endStamped  bool
	// loadMarksMiss says that only some requests have a backend time: the misses.
	loadMarksMiss bool
	servedStale   bool
	// unknownOp is the fault of a line with an operation that has no verb.
	unknownOp string

	verbs    memo[verb]
	outcomes memo[trace.Op]
	// url and joined hold a key and a time that come from two fields each.
	url, joined []byte
}

// numberForm is how a field writes seconds. A scale of 0 is not known.
type numberForm struct {
	decimal datafile.Decimal
	scale   float64
}

func (c *collector) readFields() (err error) {
	d := &decoder{collector: c, verbs: memo[verb]{meaning: verbOf}, outcomes: memo[trace.Op]{meaning: outcomeOf}}
	d.unknownOp = "its operation is not a known one such as get, set or delete (" + c.Option("op_field", "none") + " takes every line as a read)"
	switch c.report.Kind {
	case AccessLog:
		d.layout = newLogLayout(c.input)
	case JSONLines:
		d.layout = newJSONLayout(c.Head)
	default:
		d.layout = tableLayout{c.input}
	}
	if err := d.assignRoles(); err != nil {
		return err
	}
	if err := d.learnForms(); err != nil {
		return err
	}
	f := c.File
	for line := f.Next(); line != nil && err == nil; line = f.Next() {
		switch cells, fault := d.layout.split(line, d.wanted); {
		case cells != nil:
			err = d.decode(line, cells)
		case errors.Is(fault, errUnrelated):
			c.report.Unrelated++
		case fault != nil:
			err = c.bad(line, fault.Error())
		}
	}
	return err
}

func (d *decoder) has(r role) bool { return d.field[r] >= 0 }

func (d *decoder) name(r role) string {
	if !d.has(r) {
		return ""
	}
	return d.layout.names()[d.field[r]]
}

func (d *decoder) sample(r role) [][]byte {
	if !d.has(r) {
		return nil
	}
	return d.layout.sample(d.field[r])
}

func (d *decoder) decode(line []byte, cells [][]byte) error {
	cell := func(r role) []byte {
		if i := d.field[r]; uint(i) < uint(len(cells)) {
			return cells[i]
		}
		return nil
	}
	o := operation{key: cell(keyRole), scope: cell(hostRole), client: cell(clientRole), verb: get}
	if len(o.key) == 0 && d.table != nil {
		return d.bad(line, "it has no key")
	}
	if d.requestLine {
		method, rest := cutWord(o.key)
		if o.key, _, _ = bytes.Cut(rest, []byte(" HTTP/")); d.fields[opRole] == "" {
			o.verb = max(d.verbs.of(method), other) // scanners send all sorts
		}
	}
	if d.has(opRole) && len(o.key) > 0 && o.verb != other {
		if o.verb = d.verbs.of(cell(opRole)); o.verb == unknownVerb {
			return d.bad(line, d.unknownOp)
		}
	}
	// A write that the server refused changed nothing.
	if status := cell(statusRole); len(o.key) == 0 || o.verb == other || o.verb != get && len(status) == 3 && (status[0] == '4' || status[0] == '5') {
		d.report.Unrelated++
		return nil
	}
	if d.dropQuery {
		o.key, _, _ = bytes.Cut(o.key, []byte("?"))
	} else if d.has(queryRole) {
		o.key = d.withQuery(o.key, cell(queryRole))
	}
	stamp := cell(timeRole)
	if d.has(dateRole) {
		d.joined = append(append(append(d.joined[:0], cell(dateRole)...), ' '), stamp...)
		stamp = d.joined
	}
	at, err := d.clock.Parse(stamp)
	if err != nil {
		return d.badTime(line, err)
	}
	if d.clock.Local || d.clock.Coarse {
		at = d.followClock(d.clock, at)
	}
	if o.at = at; d.has(loadRole) || d.has(tookRole) || d.has(ttlRole) || d.has(cacheRole) {
		if !d.measure(&o, cell(loadRole), cell(tookRole), cell(ttlRole), cell(cacheRole)) {
			return d.bad(line, "its latency or TTL is not a length of time")
		}
	}
	times := 1
	if d.has(countRole) {
		if times, err = strconv.Atoi(string(cell(countRole))); err != nil || times < 0 {
			return d.bad(line, "its count is not a whole number")
		} else if d.counted += int64(min(times, MaxCounted+1)); d.counted > MaxCounted {
			return d.Faultf(d.Line, "its counts add up to more than the limit of %s requests; cut the file, or give %s",
				units.Grouped(MaxCounted), d.Option("count_field", "none"))
		}
	}
	for d.noteLine(at, o.at); times > 0 && err == nil; times-- {
		if err = d.collect(&o); times%(1<<16) == 0 && err == nil {
			err = d.ctx.Err()
		}
	}
	return err
}

// MaxCounted bounds the requests that a file's counts stand for.
const MaxCounted = 200_000_000

func (d *decoder) withQuery(path, query []byte) []byte {
	if query = bytes.TrimPrefix(query, []byte("?")); len(query) == 0 || string(query) == "-" || bytes.IndexByte(path, '?') >= 0 {
		return path
	}
	d.url = append(append(append(d.url[:0], path...), '?'), query...)
	return d.url
}

// measure adds an operation's latency, TTL and outcome, and reports whether they could be read.
func (d *decoder) measure(o *operation, loadCell, tookCell, ttlCell, cacheCell []byte) bool {
	load, loadOK := d.numbers[loadRole].seconds(loadCell)
	took, tookOK := d.numbers[tookRole].seconds(tookCell)
	ttl, ttlOK := d.numbers[ttlRole].seconds(ttlCell)
	if ttl > shortestLatency {
		o.ttl = ttl
	}
	if d.endStamped {
		o.at -= units.Clamp(max(took, load) * 1e9).Truncate(10 * time.Microsecond)
	}
	if o.latency = took; d.has(loadRole) {
		o.latency = load
	}
	switch {
	case len(cacheCell) > 0:
		if o.outcome = d.outcomes.of(cacheCell); o.outcome == trace.Stale && !d.servedStale {
			d.servedStale = true
			d.notef("some answers were stale; refreshes in the background are not logged, so the backend may have had more loads")
		}
	case d.loadMarksMiss && load > 0:
		o.outcome = trace.Miss
	case d.loadMarksMiss:
		o.outcome = trace.Hit
	}
	// Redis answers -1 for a key without a TTL, and -2 for none.
	return loadOK && tookOK && (ttlOK || string(ttlCell) == "-1" || string(ttlCell) == "-2")
}

// shortestLatency stands in for a measured 0, which in an event means unknown.
const shortestLatency = 1e-6

// seconds reads a length of time, which is 0 if it is missing. nginx lists one
// for each upstream that it tried, and the load took their sum.
func (n numberForm) seconds(cell []byte) (sum float64, ok bool) {
	for len(cell) > 0 {
		part, rest := cutWord(cell)
		if rest != nil && (bytes.HasSuffix(part, []byte(",")) || bytes.HasPrefix(rest, []byte(":"))) {
			part, cell = bytes.TrimSuffix(part, []byte(",")), bytes.TrimLeft(rest, ": ")
		} else {
			part, cell = cell, nil
		}
		value, dimension, err := n.decimal.Parse(part)
		switch {
		case errors.Is(err, datafile.ErrMissing):
			continue
		case err != nil || value < 0 || dimension > datafile.Seconds || dimension == datafile.Bare && n.scale == 0 && value > 0:
			return 0, false
		case dimension == datafile.Bare:
			value *= n.scale
		}
		sum = max(sum+value, shortestLatency)
	}
	return sum, sum <= units.MaxDuration.Seconds()
}
