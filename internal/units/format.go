package units

import (
	"math"
	"strconv"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Duration writes d exactly, in the form that ParseDuration reads.
func Duration(d time.Duration) string {
	if d < 0 {
		return "-" + Duration(-d)
	}
	whole := func(unit time.Duration, name string) string { return strconv.FormatInt(int64(d/unit), 10) + name }
	switch {
	case d >= Day && d%Day == 0:
		return whole(Day, "d")
	case d >= time.Hour && d%time.Hour == 0:
		return whole(time.Hour, "h")
	case d >= 2*time.Minute && d%time.Minute == 0:
		return whole(time.Minute, "m")
	case d >= time.Minute && d < time.Hour:
		return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s"
	}
	return d.String()
}

// Share writes a fraction in the form that ParseShare reads.
func Share(fraction float64) string { return plain(Round(fraction*100, 10)) + "%" }

// Rate writes events per second to three figures, in the form that ParseRate reads.
func Rate(perSecond float64) string { return Count(perSecond) + "/s" }

// Round keeps the given number of significant figures.
func Round(x float64, figures int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', figures-1, 64), 64)
	return rounded
}

// Figures writes x to three significant figures, without trailing zeros.
func Figures(x float64) string {
	if x != 0 && math.Abs(x) < 1e-6 {
		return strconv.FormatFloat(x, 'g', 3, 64)
	}
	return plain(Round(x, 3))
}

// Count writes x to three figures with k, M, B or T: 14409 is "14.4k".
func Count(x float64) string {
	x = Round(x, 3)
	for i, suffix := range []string{"T", "B", "M", "k"} {
		if scale := math.Pow10(12 - 3*i); math.Abs(x) >= scale {
			return Figures(x/scale) + suffix
		}
	}
	return Figures(x)
}

// Grouped writes a whole number in full: "1,260,000".
func Grouped(x float64) string { return message.NewPrinter(language.English).Sprintf("%.0f", x) }

// Percent writes a fraction to three figures: 0.12345 is "12.3%".
func Percent(fraction float64) string { return Figures(fraction*100) + "%" }

// Seconds writes a time to three figures in the unit that reads best: "800 ms".
func Seconds(s float64) string {
	switch size := math.Abs(Round(s, 3)); {
	case size == 0:
		return "0"
	case size < 1e-6:
		return Figures(s*1e9) + " ns"
	case size < 1e-3:
		return Figures(s*1e6) + " µs"
	case size < 1:
		return Figures(s*1e3) + " ms"
	case size < 300:
		return Figures(s) + " s"
	case size < 3*3600:
		return Figures(s/60) + " min"
	case size < 3*Day.Seconds():
		return Figures(s/3600) + " h"
	}
	return Figures(s/Day.Seconds()) + " d"
}

func plain(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
