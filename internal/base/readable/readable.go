// Package readable rounds figures for sentences, tiles and axes. Exact values stay in the artefacts.
package readable

import (
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Number keeps three significant digits or the whole part, whichever says more, and groups thousands.
// NaN is a dash.
func Number(v float64) string {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return "–"
	case math.IsInf(v, 1):
		return "∞"
	case math.IsInf(v, -1):
		return "-∞"
	case size >= 1e15 || size < 1e-6 && v != 0:
		return strconv.FormatFloat(v, 'g', 3, 64)
	case size >= 100:
		return humanize.Commaf(math.Round(v))
	}
	return humanize.Commaf(Round(v, 3))
}

// Round keeps that many significant digits.
func Round(v float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
	return rounded
}

// Percent writes a share. One that is short of 1 never reads as 100%.
func Percent(share float64) string {
	switch {
	case math.IsNaN(share):
		return Number(share)
	case share > 0.999 && share < 1:
		return strconv.FormatFloat(math.Floor(share*1e4)/100, 'f', -1, 64) + "%"
	}
	return Number(100*share) + "%"
}

// Money writes dollars and cents, or three significant digits of less than a dollar.
func Money(dollars float64) string {
	switch {
	case math.IsNaN(dollars):
		return Number(dollars)
	case dollars >= 1000 || dollars < 1 && Round(dollars, 3) != math.Round(dollars*100)/100:
		return "$" + Number(dollars)
	}
	return "$" + strconv.FormatFloat(dollars, 'f', 2, 64)
}

// TimeUnit returns the unit in which a span reads best, and the seconds in one of it.
func TimeUnit(spanS float64) (name string, seconds float64) {
	const minute, hour, day = 60, 3600, 86400
	switch {
	case spanS >= 3*day:
		return "days", day
	case spanS >= 3*hour:
		return "h", hour
	case spanS >= 3*minute:
		return "min", minute
	case spanS > 0 && spanS < 0.9995: // which would round to 1,000 ms
		return "ms", 1e-3
	}
	return "s", 1
}

// Duration writes a span in its [TimeUnit].
func Duration(spanS float64) string {
	name, seconds := TimeUnit(spanS)
	return Number(spanS/seconds) + " " + name
}

// Count writes a number of things, as in "1,200 requests".
func Count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}
