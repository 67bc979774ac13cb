package chart

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/readable"
)

const (
	// maxTicks keeps labels apart at the width of a phone.
	maxTicks = 6
	// logRatio is the spread of values beyond which an Auto axis is logarithmic.
	logRatio = 20
	// largest keeps the arithmetic of ticks finite.
	largest = 1e100
)

// Scale is how values map to places.
type Scale int

// The scales.
const (
	Linear Scale = iota
	Zeroed       // linear, and it includes 0
	Whole        // linear, with ticks on whole numbers
	Share        // linear, in percent, and it ends at 1 unless values are greater
	Log          // base 10
	Auto         // Log if the values are positive and far apart, otherwise Linear
)

// Axis is one dimension of a chart.
type Axis struct {
	Label string // with its unit
	Scale Scale
	Rules []Rule
}

func (a Axis) shows(v float64) bool {
	return Finite(v) && math.Abs(v) < largest && (a.Scale != Log || v > 1/largest)
}

// ruler is an axis fitted to its values.
type ruler struct {
	Axis
	from, to float64 // exponents if the scale is Log
	ticks    []float64
}

// fit gives the axis a range that holds the values, which it shows, and the rules. A snug range
// ends at the values, as bars want; any other leaves room for a mark at either end.
func (a Axis) fit(values []float64, snug bool) ruler {
	a.Rules = slices.DeleteFunc(slices.Clone(a.Rules), func(r Rule) bool { return !a.shows(r.At) })
	for _, rule := range a.Rules {
		values = append(values, rule.At)
	}
	low, high := slices.Min(values), slices.Max(values)
	if a.Scale == Auto {
		a.Scale = Linear
		if low > 1/largest && high > logRatio*low {
			a.Scale = Log
		}
	}
	switch a.Scale {
	case Log:
		low, high = detmath.Log10(low), detmath.Log10(high)
	case Zeroed:
		low, high = min(low, 0), max(high, 0)
	case Share:
		high = max(high, 1)
		low = min(low, 0.9)
	}
	room := cmp.Or((high-low)/20, math.Abs(high)/2, 1)
	switch {
	case high-low < 1e-9*math.Abs(high):
		room = math.Abs(high) / 2
	case a.Scale == Whole && !snug:
		room = max(room, 0.5)
	case snug && high > low:
		room = 0
	}
	r := ruler{Axis: a, from: low - room, to: high + room}
	if low >= 0 && a.Scale != Log && a.Scale != Whole {
		r.from = max(r.from, 0)
	}
	if a.Scale == Log {
		r.ticks = logTicks(r.from, r.to)
	} else {
		r.ticks = linearTicks(r.from, r.to, a.Scale == Whole)
	}
	return r
}

func linearTicks(from, to float64, whole bool) []float64 {
	step := math.Pow10(int(math.Floor(detmath.Log10((to - from) / maxTicks))))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (to-from)/(step*factor) <= maxTicks {
			step *= factor
			break
		}
	}
	if whole {
		step = max(step, 1)
	}
	var ticks []float64
	first := math.Ceil(from / step)
	for i := range maxTicks + 1 {
		if tick := readable.Round((first+float64(i))*step, 12); tick <= to {
			ticks = append(ticks, tick)
		}
	}
	return ticks
}

// logTicks returns the most round values between two powers of ten that fit.
func logTicks(from, to float64) []float64 {
	var ticks []float64
	for _, multiples := range [][]float64{{1, 1.5, 2, 3, 5, 7}, {1, 2, 5}, {1, 3}, {1}} {
		ticks = ticks[:0]
		for exponent := int(math.Floor(from)); float64(exponent) <= to; exponent++ {
			for _, multiple := range multiples {
				if at := float64(exponent) + detmath.Log10(multiple); at >= from && at <= to {
					ticks = append(ticks, multiple*math.Pow10(exponent))
				}
			}
		}
		if len(ticks) <= maxTicks {
			break
		}
	}
	if len(ticks) < 2 {
		return linearTicks(detmath.Pow(10, from), detmath.Pow(10, to), false)
	}
	var thinned []float64
	for group := range slices.Chunk(ticks, (len(ticks)+maxTicks-1)/maxTicks) {
		thinned = append(thinned, group[0])
	}
	return thinned
}

// place returns how far along the axis a value lies, in percent.
func (r ruler) place(v float64) float64 {
	if r.Scale == Log {
		v = detmath.Log10(v)
	}
	return 100 * (v - r.from) / (r.to - r.from)
}

func (r ruler) tickLabel(v float64) string {
	suffix := ""
	switch size := math.Abs(v); {
	case r.Scale == Share:
		v, suffix = 100*v, "%"
	case size >= 1e9:
		v, suffix = v/1e9, "G"
	case size >= 1e6:
		v, suffix = v/1e6, "M"
	case size >= 1e3:
		v, suffix = v/1e3, "k"
	}
	return strconv.FormatFloat(v+0, 'g', 6, 64) + suffix // adding 0 turns -0 into 0
}
