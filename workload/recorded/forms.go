package recorded

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/stampede/stampede/internal/units"
	"github.com/stampede/stampede/workload/datafile"
)

// newClock returns a clock for a column of times, of which cells is a sample.
func (in *input) newClock(name string, cells [][]byte) (*datafile.Clock, error) {
	clock := &datafile.Clock{Unit: in.timeUnit, Order: in.dates}
	// nginx's $msec counts seconds.
	if unit := datafile.UnitInName(name); clock.Unit == 0 && unit.Dimension == datafile.Seconds && fold(name) != "msec" && unit.Scale != units.Day.Seconds() {
		clock.Unit = units.Clamp(unit.Scale * 1e9)
	}
	guessed := clock.Unit == 0
	if guessed && slices.Contains(tableKinds, in.report.Kind) && datafile.MaybeSerialDates(cells) {
		return nil, in.Faultf(0, "its times could be a spreadsheet's dates, which count days, or seconds; give %s or %s",
			in.Option("time_unit", "d"), in.Option("time_unit", "s"))
	}
	if guessed && len(cells) > 2 { // so that one wrong first line does not decide
		trial := datafile.Clock{}
		if _, err := trial.Parse(cells[len(cells)/2]); err == nil {
			clock.Unit = trial.Unit
		}
	}
	if clock.Learn(cells); guessed && clock.Unit == time.Second && (in.report.Kind == RequestTable || in.report.Kind == JSONLines) {
		return clock, in.checkSeconds(cells)
	}
	return clock, nil
}

// earliestDate is about 1990. Smaller times count from the start of a recording.
const earliestDate = 20 * 365 * units.Day

// checkSeconds doubts that whole times without a unit or a date are seconds, if
// as such they leave long and uneven waits between many requests.
func (in *input) checkSeconds(cells [][]byte) error {
	const manyRequests, longWait, manyWaits = 500, 10, 20
	var times []int64
	for _, cell := range cells {
		if n, err := strconv.ParseInt(string(cell), 10, 64); err == nil && n < int64(earliestDate/time.Second) {
			times = append(times, n)
		} else if datafile.IsValue(cell) {
			return nil
		}
	}
	slices.Sort(times)
	waits := map[int64]bool{}
	for i := 1; i < len(times); i++ {
		waits[times[i]-times[i-1]] = true
	}
	if n := len(times); n >= manyRequests && len(waits) >= manyWaits && times[n-1]-times[0] >= longWait*int64(n) {
		return in.Faultf(0, "its times have no unit, and as seconds they would be far apart; give %s, %s or %s",
			in.Option("time_unit", "ms"), in.Option("time_unit", "us"), in.Option("time_unit", "s"))
	}
	in.notef("took its times as seconds; for another unit give %s", in.Option("time_unit", "ms"))
	return nil
}

// badTime counts a time that cannot be read, or fails if no time in the file can be trusted.
func (in *input) badTime(line []byte, err error) error {
	switch {
	case errors.Is(err, datafile.ErrDateOrder):
		return in.Faultf(in.Line, "%w; give %s or %s", err, in.Option("dates", "dmy"), in.Option("dates", "mdy"))
	case errors.Is(err, datafile.ErrRounded):
		return in.Faultf(in.Line, "%w", err)
	}
	return in.bad(line, "its time is neither a number nor a date and time")
}

// decimalOf returns the decimal mark of a column, of which cells is a sample.
func (in *input) decimalOf(cells [][]byte) (datafile.Decimal, error) {
	if in.decimal != 0 {
		return in.decimal, nil
	}
	separator := byte(',')
	if in.table != nil {
		separator = in.table.Separator
	}
	mark, sure := datafile.DecimalOf(cells, separator)
	if !sure {
		return 0, in.Faultf(0, "the mark in its numbers could be for thousands or decimals; give %s if a thousand is 1,000, or %s if it is 1.000",
			in.Option("decimal", "point"), in.Option("decimal", "comma"))
	}
	return mark, nil
}
