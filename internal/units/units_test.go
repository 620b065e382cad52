package units

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stampede/stampede/internal/property"
)

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]time.Duration{
		"800ms": 800 * time.Millisecond, "200 ms": 200 * time.Millisecond, "1.5h": 90 * time.Minute,
		"1d": Day, "5 min": 5 * time.Minute, "60S": time.Minute, "1h 30m": 90 * time.Minute,
		"2 Hours": 2 * time.Hour, "0": 0, "1ns": 1, "250µs": 250 * time.Microsecond,
	} {
		if got, err := ParseDuration(typed); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", typed, got, err, want)
		}
	}
}

func TestRatesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]float64{
		"2000/s": 2000, "2k/s": 2000, "1M/s": 1e6, "120000/min": 2000, "50": 50, "0/s": 0,
		"2K req/s": 2000, "300 rps": 300, "7200/h": 2, "50/10s": 5, "1_000/sec": 1000,
	} {
		if got, err := ParseRate(typed); err != nil || got != want {
			t.Errorf("ParseRate(%q) = %v, %v; want %v", typed, got, err, want)
		}
	}
}

func errorOf[T comparable](_ T, err error) error { return err }

func TestErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		err  error
		want string
	}{
		{errorOf(ParseDuration("60")), "write 60s or 60ms"},
		{errorOf(ParseDuration("-1s")), "negative"},
		{errorOf(ParseDuration("1,5s")), "comma"},
		{errorOf(ParseDuration("36500d")), "ten years"},
		{errorOf(ParseDuration("0.1ns")), "at least 1ns"},
		{errorOf(ParseRate("1e18/s")), "limit of 1B/s"},
		{errorOf(ParseRate("NaN")), "not a rate"},
		{errorOf(ParseRate("1m/s")), "not a rate"},
		{errorOf(ParseRate("5/0s")), "not a rate"},
		{errorOf(ParseShare("0.1")), "as in 10%"},
		{errorOf(ParseShare("120%")), "at most 100%"},
		{errorOf(ParseFactor("5")), "such as 5x"},
		{errorOf(ParseCount("1.5", 1, 10)), "not a whole number"},
		{errorOf(ParseCount("2M", 1, 1000000)), "limit of 1,000,000"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want a message with %q", c.err, c.want)
		}
	}
}

func TestThreeFigures(t *testing.T) {
	for _, c := range [][2]string{
		{Count(14409.2), "14.4k"}, {Count(999.6), "1k"}, {Count(3.6e9), "3.6B"}, {Count(0.25), "0.25"},
		{Seconds(0.8), "800 ms"}, {Seconds(0.9996), "1 s"}, {Seconds(60.04), "60 s"}, {Seconds(3600), "60 min"},
		{Percent(0.12345), "12.3%"}, {Share(0.07), "7%"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestWrittenDurationsReadBack(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{time.Microsecond, time.Millisecond, time.Second, time.Hour}).Draw(t, "unit")
		want := unit * time.Duration(rapid.IntRange(0, 80000).Draw(t, "count"))
		if got, err := ParseDuration(Duration(want)); err != nil || (got-want).Abs() > 1 {
			t.Fatalf("%v was written %q and read as %v, %v", want, Duration(want), got, err)
		}
	})
}
