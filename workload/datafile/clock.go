package datafile

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stampede/stampede/internal/units"
)

// DateOrder says how to read a date such as 01/02/2024.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// Faults in a time.
var (
	ErrNotTime = errors.New("is not a time")
	// ErrDateOrder is returned only once the order changes the time between two lines.
	ErrDateOrder = errors.New("the dates could have the day or the month first")
	ErrRounded   = errors.New("the times were rounded to a few digits, as a spreadsheet does to long numbers; export the file again without opening it")
)

// longestTime bounds the bytes of a time.
const longestTime = 80

// Clock reads the times in one column, as time since 1970 or since whatever
// moment the file counts from. Times without a zone are taken as UTC.
type Clock struct {
	// Unit is that of plain numbers. If it is 0, the size of the first one decides.
	Unit  time.Duration
	Order DateOrder

	// Local says that the last time was a date with no zone; Coarse, that it had no seconds.
	Local, Coarse bool

	lastDate  []byte
	lastDay   time.Duration
	days      map[string]time.Duration
	undecided *[2]time.Duration // the first date that could be read both ways
	// dayless is the last time that had no date, counting midnights.
	dayless time.Duration
}

// IsTime reports whether a cell is a date or a time of day. A plain number is not.
func IsTime(cell []byte) bool {
	_, err := new(Clock).parseDate(cell)
	return err == nil && !IsNumber(cell)
}

// MaybeSerialDates reports whether cells could all be a spreadsheet's dates in
// this half century, which count days.
func MaybeSerialDates(cells [][]byte) bool {
	const year2000, year2050 = 36526, 54789
	numbers := 0
	for _, cell := range cells {
		whole, _, ok := fixedPoint(bytes.Replace(cell, []byte(","), []byte("."), 1), '.')
		if ok && (whole < year2000 || whole > year2050) {
			return false
		} else if ok {
			numbers++
		}
	}
	return 2*numbers > len(cells)
}

// Learn settles the order of day and month from later cells, before any is parsed.
func (c *Clock) Learn(cells [][]byte) {
	for _, cell := range cells {
		if c.Order != "" || len(cell) < 6 || cell[1]-'0' <= 9 && cell[2]-'0' <= 9 {
			return
		}
		trial := Clock{}
		if _, err := trial.parseDate(cell); err == nil {
			c.Order = trial.Order
		}
	}
}

// Parse reads a number of time units, a date with its time, or a duration such as "90s".
func (c *Clock) Parse(cell []byte) (time.Duration, error) {
	if whole, nanos, ok := fixedPoint(cell, '.'); ok {
		return c.count(whole, nanos)
	}
	if bytes.IndexByte(cell, ':') >= 0 {
		return c.parseDate(cell)
	}
	if whole, nanos, ok := fixedPoint(cell, ','); ok {
		return c.count(whole, nanos)
	}
	if at, err := c.parseDate(cell); !errors.Is(err, ErrNotTime) {
		return at, err
	}
	return c.parseQuantity(cell)
}

// parseQuantity reads numbers with separators or exponents, and durations.
func (c *Clock) parseQuantity(cell []byte) (time.Duration, error) {
	const fewestDigits, exactBits = 10, 128
	for _, mark := range []Decimal{Point, Comma} {
		value, dimension, err := mark.Parse(cell)
		if err != nil || dimension != Bare || value < 1e-9 && value != 0 || value > math.MaxInt64 {
			continue
		}
		if exponent := bytes.IndexAny(cell, "eE"); value > 1e9 && exponent > 0 && exponent < fewestDigits {
			return 0, ErrRounded
		}
		if value == 0 {
			return c.count(0, 0)
		}
		if exact, _, err := big.ParseFloat(mark.plain(cell), 10, exactBits, big.ToNearestEven); err == nil {
			if whole, nanos, ok := fixedPoint(exact.Append(nil, 'f', 9), '.'); ok {
				return c.count(whole, nanos)
			}
		}
	}
	if d, err := units.ParseDuration(string(cell[:min(len(cell), longestTime)])); err == nil && len(cell) <= longestTime {
		return d, nil
	}
	return 0, ErrNotTime
}

func (c *Clock) count(whole, nanos int64) (time.Duration, error) {
	if c.Unit == 0 {
		// In each unit, dates from 1973 on are larger than any date in the unit above.
		c.Unit = time.Second
		for size := whole; size >= 1e11; size /= 1000 {
			c.Unit /= 1000
		}
	}
	if float64(whole)*float64(c.Unit) > float64(units.Never/2) {
		return 0, ErrNotTime
	}
	if c.Unit == time.Second {
		return time.Duration(whole)*time.Second + time.Duration(nanos), nil
	}
	at := time.Duration(whole)*c.Unit + time.Duration(float64(nanos)*c.Unit.Seconds())
	if c.Unit == units.Day { // a spreadsheet's date, whose digits stop short of the exact second
		c.Local, at = true, at.Round(time.Millisecond)
	}
	return at, nil
}

func (c *Clock) parseDate(cell []byte) (time.Duration, error) {
	colon := bytes.IndexByte(cell, ':')
	switch {
	case len(cell) > longestTime:
		return 0, ErrNotTime
	case colon < 0:
		return c.day(cell)
	case colon > 4 && cell[colon-3]-'0' <= 9 && cell[colon-2]-'0' <= 9: // access logs put a colon after the year
		colon += 1 + bytes.IndexByte(cell[colon+1:], ':')
	}
	start := colon
	for start > 0 && start > colon-2 && cell[start-1]-'0' <= 9 {
		start--
	}
	sinceMidnight, ok := c.timeOfDay(cell[start:])
	switch {
	case !ok:
		return parseYearLast(cell)
	case start == 0:
		c.dayless = sinceMidnight + (c.dayless - sinceMidnight).Round(units.Day)
		return c.dayless, nil
	}
	day, err := c.day(cell[:start])
	return day + sinceMidnight, err
}

func parseYearLast(cell []byte) (time.Duration, error) {
	for _, layout := range []string{time.ANSIC, time.UnixDate, time.RubyDate} {
		if t, err := time.Parse(layout, string(cell)); err == nil && plausible(t) {
			return time.Duration(t.UnixNano()), nil
		}
	}
	return 0, ErrNotTime
}

func plausible(t time.Time) bool { return t.Year() >= 1970 && t.Year() <= 2100 }

// timeOfDay reads "15:04", then optional seconds, fraction, AM or PM, and zone.
func (c *Clock) timeOfDay(s []byte) (time.Duration, bool) {
	hour, s := upToTwoDigits(s)
	if hour < 0 || hour > 24 || len(s) < 3 || s[0] != ':' {
		return 0, false
	}
	minute, s := upToTwoDigits(s[1:])
	second, nanos := 0, int64(0)
	if c.Coarse = len(s) == 0 || s[0] != ':'; !c.Coarse {
		if second, s = upToTwoDigits(s[1:]); len(s) > 0 && (s[0] == '.' || s[0] == ',') {
			var length int
			nanos, length = fraction(s[1:])
			s = s[1+length:]
		}
	}
	if s = bytes.TrimSpace(s); len(s) >= 2 && s[1]|0x20 == 'm' && (s[0]|0x20 == 'a' || s[0]|0x20 == 'p') {
		if hour %= 12; s[0]|0x20 == 'p' {
			hour += 12
		}
		s = bytes.TrimSpace(s[2:])
	}
	c.Local = len(s) == 0
	offset, ok := zoneOffset(s)
	return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanos) - offset,
		ok && minute >= 0 && minute < 60 && second >= 0 && second <= 60
}

// zoneHours has the abbreviations that come in pairs, whose change matters within a file.
var zoneHours = map[string]time.Duration{
	"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "AEST": 10, "AEDT": 11, "JST": 9,
	"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}

func zoneOffset(s []byte) (time.Duration, bool) {
	if len(s) == 0 || len(s) == 1 && s[0]|0x20 == 'z' {
		return 0, true
	}
	if s[0] != '+' && s[0] != '-' {
		if hours, ok := zoneHours[string(s)]; ok {
			return hours * time.Hour, true
		}
		if s = bytes.TrimLeft(s, "GMTUC"); len(s) == 0 || s[0] != '+' && s[0] != '-' {
			return 0, false
		}
	}
	hours, rest := upToTwoDigits(s[1:])
	minutes, rest := upToTwoDigits(bytes.TrimPrefix(rest, []byte(":")))
	offset := time.Duration(hours*60+max(minutes, 0)) * time.Minute
	if s[0] == '-' {
		offset = -offset
	}
	return offset, hours >= 0 && (len(rest) == 0 || rest[0] == ' ')
}

// upToTwoDigits returns -1 if there are none.
func upToTwoDigits(s []byte) (int, []byte) {
	switch {
	case len(s) == 0 || s[0]-'0' > 9:
		return -1, s
	case len(s) == 1 || s[1]-'0' > 9:
		return int(s[0] - '0'), s[1:]
	}
	return int(s[0]-'0')*10 + int(s[1]-'0'), s[2:]
}

// day returns the midnight that starts a date. Dates repeat, so each is worked out once.
func (c *Clock) day(date []byte) (time.Duration, error) {
	const mostRemembered = 10_000
	if len(date) > 0 && bytes.Equal(date, c.lastDate) {
		return c.lastDay, nil
	}
	day, known := c.days[string(date)]
	if !known {
		var err error
		if day, err = c.parseDay(string(date)); err != nil {
			return 0, err
		}
		if c.days == nil || len(c.days) > mostRemembered {
			c.days = map[string]time.Duration{}
		}
		c.days[string(date)] = day
	}
	c.lastDate, c.lastDay = append(c.lastDate[:0], date...), day
	return day, nil
}

var (
	dateWord = regexp.MustCompile(`\d+|[A-Za-z]{3,}`)
	dateForm = regexp.MustCompile(`^[\w ,./:@\[-]{6,}$`)
	weekday  = regexp.MustCompile(`^(?i)(mon|tue|wed|thu|fri|sat|sun)`)
)

func (c *Clock) parseDay(date string) (time.Duration, error) {
	if !dateForm.MatchString(date) {
		return 0, ErrNotTime
	}
	words := dateWord.FindAllString(date, -1)
	if len(words) > 0 && weekday.MatchString(words[0]) {
		words = words[1:]
	}
	if len(words) != 3 {
		return 0, ErrNotTime
	}
	for i, word := range words {
		if _, err := strconv.Atoi(word); err != nil && len(word) > 3 {
			words[i] = word[:3]
		}
	}
	read := func(layouts ...string) (time.Duration, bool) {
		for _, layout := range layouts {
			if t, err := time.Parse(layout, strings.Join(words, " ")); err == nil && plausible(t) {
				return time.Duration(t.UnixNano()), true
			}
		}
		return 0, false
	}
	if day, ok := read("2006 1 2", "2 Jan 2006", "Jan 2 2006", "2006 Jan 2", "2 Jan 06"); ok {
		return day, nil
	}
	dayFirst, canDayFirst := read("2 1 2006", "2 1 06")
	monthFirst, canMonthFirst := read("1 2 2006", "1 2 06")
	switch {
	case c.Order != "":
	case canDayFirst && (!canMonthFirst || strings.Contains(date, ".")):
		c.Order = DayFirst
	case canMonthFirst && !canDayFirst:
		c.Order = MonthFirst
	}
	// Until the order is known, dates are read day first, and later ones keep their distance from those.
	first := [2]time.Duration{}
	if c.undecided != nil {
		first = *c.undecided
	}
	switch {
	case c.Order == DayFirst && canDayFirst:
		return dayFirst, nil
	case c.Order == MonthFirst && canMonthFirst:
		return monthFirst - first[1] + first[0], nil
	case c.Order != "" || !canDayFirst:
		return 0, ErrNotTime
	case c.undecided == nil:
		c.undecided = &[2]time.Duration{dayFirst, monthFirst}
	case dayFirst-first[0] != monthFirst-first[1]:
		return 0, ErrDateOrder
	}
	return dayFirst, nil
}
