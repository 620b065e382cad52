package recorded

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stampede/stampede/internal/text"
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

	verbs    memo[verb]
	outcomes memo[trace.Op]
	joined   []byte
}

// numberForm is how a field writes seconds. A scale of 0 is not known.
type numberForm struct {
	decimal datafile.Decimal
	scale   float64
}

func (c *collector) readFields() (err error) {
	d := &decoder{collector: c, verbs: memo[verb]{meaning: verbOf}, outcomes: memo[trace.Op]{meaning: outcomeOf}}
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

func (d *decoder) assignRoles() (err error) {
	names := d.layout.names()
	for r := range roleCount {
		switch typed := d.fields[r]; {
		case typed == "":
			d.field[r] = guessField(r, names)
		case strings.EqualFold(typed, "none") && r != timeRole && r != keyRole:
			d.field[r] = -1
		default:
			if d.field[r], err = d.findField(roles[r].setting, typed, names); err != nil {
				return err
			}
		}
	}
	if !d.has(timeRole) && d.table != nil {
		d.field[timeRole] = d.timeColumn()
	}
	if !d.has(hostRole) && d.fields[hostRole] == "" && d.report.Kind == AccessLog {
		d.field[hostRole] = slices.Index(names, "host") // elsewhere that may be the machine that logged
	}
	if !d.has(keyRole) {
		return d.Faultf(0, "no field looks like a request's key, so it may hold counters and not requests; if it has a key, name it with %s: %s",
			d.Option("key_field", "NAME"), listFields(names))
	}
	if !d.has(timeRole) {
		return d.Faultf(0, "no field looks like a request's time; name it with %s: %s", d.Option("time_field", "NAME"), listFields(names))
	}
	d.dropWrongGuesses()
	return nil
}

// dropWrongGuesses frees the fields whose names suit a role and whose values do not.
func (d *decoder) dropWrongGuesses() {
	isVerb := func(cell []byte) bool { return verbOf(string(cell)) != unknownVerb }
	if name := fold(d.name(opRole)); d.fields[opRole] == "" && (strings.HasSuffix(name, "type") || strings.HasSuffix(name, "action")) && !mostly(d.sample(opRole), isVerb) {
		d.field[opRole] = -1
	}
	isTimeOfDay := func(cell []byte) bool { return bytes.IndexByte(cell[:min(len(cell), 3)], ':') > 0 }
	if !mostly(d.sample(timeRole), isTimeOfDay) {
		d.field[dateRole] = -1
	}
	for _, r := range []role{loadRole, tookRole} {
		if d.field[r] == d.field[timeRole] {
			d.field[r] = -1
		}
	}
	if strings.EqualFold(d.fields[loadRole], "none") {
		d.field[tookRole] = -1
	}
}

// learnForms settles how the fields are written, and which of them are needed.
func (d *decoder) learnForms() (err error) {
	if d.clock, err = d.newClock(d.name(timeRole), d.sample(timeRole)); err != nil {
		return err
	}
	d.clock.Learn(d.sample(dateRole))
	d.requestLine = fold(d.name(keyRole)) == "request" && d.report.Kind == AccessLog || mostly(d.sample(keyRole), func(cell []byte) bool {
		method, rest, _ := bytes.Cut(cell, []byte(" "))
		return verbOf(string(method)) != unknownVerb && (bytes.HasPrefix(rest, []byte("/")) || bytes.Contains(rest, []byte(" HTTP/")))
	})
	caddy := d.name(timeRole) == "ts" && d.name(keyRole) == "request.uri"
	nginx := isNginxTime(d.name(tookRole)) || isNginxTime(d.name(loadRole))
	d.endStamped = d.stamp == atEnd || d.stamp == "" && (caddy || nginx)
	if d.use == ForReplay {
		d.field[cacheRole] = -1
		if d.has(tookRole) || !d.endStamped {
			d.field[loadRole] = -1
		}
		if !d.endStamped {
			d.field[tookRole] = -1
		}
	}
	if d.sets != setsInfer {
		if d.field[clientRole] = -1; d.use != ForAnything {
			d.field[ttlRole] = -1
		}
	}
	for _, r := range []role{loadRole, tookRole, ttlRole} {
		if err := d.learnNumbers(r, caddy); err != nil {
			return err
		}
	}
	if d.stamp == atEnd && !d.has(loadRole) && !d.has(tookRole) {
		return d.Faultf(0, "%s needs each request's latency; name it with %s", d.Option("stamp", "end"), d.Option("latency_field", "NAME"))
	}
	d.loadMarksMiss = !d.has(cacheRole) && slices.ContainsFunc(d.sample(loadRole), datafile.Missing)
	d.TimesCallers = d.TimesCallers || d.has(tookRole) && !d.has(loadRole) && !d.has(cacheRole)
	d.describe()
	return nil
}

func isNginxTime(name string) bool {
	return slices.Contains([]string{"requesttime", "rt", "upstreamresponsetime", "urt"}, fold(name[strings.LastIndexByte(name, '.')+1:]))
}

func (d *decoder) learnNumbers(r role, caddy bool) (err error) {
	if !d.has(r) {
		return nil
	}
	form, named := &d.numbers[r], datafile.UnitInName(d.name(r))
	if form.decimal, err = d.decimalOf(d.sample(r)); err != nil {
		return err
	}
	isBare := func(cell []byte) bool {
		_, dimension, err := form.decimal.Parse(cell)
		return err == nil && dimension == datafile.Bare
	}
	switch {
	case d.unit.Scale > 0 && r != ttlRole && (r == loadRole || !d.has(loadRole) || named.Scale == 0 && !isNginxTime(d.name(r))):
		form.scale = d.unit.Scale
	case named.Dimension == datafile.Seconds:
		form.scale = named.Scale
	case r == ttlRole, caddy, isNginxTime(d.name(r)):
		form.scale = 1
	case slices.Contains(d.layout.names(), "bytes_out") && d.name(r) == "latency", d.name(keyRole) == "RequestPath": // vegeta's and Traefik's JSON
		form.scale = 1e-9
	case mostly(d.sample(r), isBare) && (d.fields[r] != "" || d.stamp == atEnd):
		return d.Faultf(0, "%s has no unit; give it, as in %s", text.Quote(d.name(r)), d.Option("unit", "ms"))
	case mostly(d.sample(r), isBare):
		d.warnf("left out %s, which has no unit; give it, as in %s", text.Quote(d.name(r)), d.Option("unit", "ms"))
		d.field[r] = -1
	}
	return nil
}

// describe lists the fields in use, for splitting and for the report.
func (d *decoder) describe() {
	var used []string
	for r := range roleCount {
		if d.has(r) {
			d.wanted = append(d.wanted, d.field[r])
			if label := strings.TrimSuffix(roles[r].setting, "_field"); d.name(r) != "" && (label != "" || r == tookRole && !d.has(loadRole)) {
				used = append(used, strings.TrimSpace(label+" "+text.Quote(d.name(r))))
			}
		}
	}
	d.notef("fields: %s", strings.Join(used, ", "))
	if d.endStamped && (d.has(loadRole) || d.has(tookRole)) {
		d.notef("moved each request from its end, when it was logged, to its start")
	}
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
			return d.bad(line, "its operation is not a known one such as get, set or delete")
		}
	}
	// A write that the server refused changed nothing.
	if status := cell(statusRole); len(o.key) == 0 || o.verb == other || o.verb != get && len(status) == 3 && (status[0] == '4' || status[0] == '5') {
		d.report.Unrelated++
		return nil
	}
	if d.dropQuery {
		o.key, _, _ = bytes.Cut(o.key, []byte("?"))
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
	d.noteLine(at, o.at)
	return d.collect(&o)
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
	return loadOK && tookOK && (ttlOK || string(ttlCell) == "-1") // which is for ever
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
