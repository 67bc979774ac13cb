package profile

import (
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// BinsPerOctave is how many bins of [Lengths] each doubling has.
const BinsPerOctave = 4

// Lengths describes a column of token counts. Without values, its figures are NaN.
type Lengths struct {
	Total, Mean, P50, P90, P99, Max float64
	// Empty counts the values under one token, which no bin holds.
	Empty int
	// Bins run from the octave of the least value to that of the greatest.
	Bins []Bin
}

// Bin counts the values in [From, To).
type Bin struct {
	From, To float64
	Count    int
}

// octaveSteps returns the edges of the bins between 1 and 2.
func octaveSteps() [BinsPerOctave + 1]float64 {
	const fourthRootOfTwo = 1.189207115002721
	return [...]float64{1, fourthRootOfTwo, math.Sqrt2, math.Sqrt2 * fourthRootOfTwo, 2}
}

func lengthsOf(c *table.Column) Lengths {
	const octaves = 64
	var l Lengths
	var counts [octaves][BinsPerOctave]int
	steps, least, greatest, known := octaveSteps(), octaves, -1, 0
	for row := range c.Len() {
		v := c.Number(row)
		if math.IsNaN(v) {
			continue
		}
		known, l.Total = known+1, l.Total+v
		if v < 1 {
			l.Empty++
			continue
		}
		half, exponent := math.Frexp(min(v, math.MaxInt64))
		octave, step := exponent-1, 0
		for 2*half >= steps[step+1] {
			step++
		}
		counts[octave][step]++
		least, greatest = min(least, octave), max(greatest, octave)
	}
	for octave := least; octave <= greatest; octave++ {
		for step, count := range counts[octave] {
			l.Bins = append(l.Bins, Bin{math.Ldexp(steps[step], octave), math.Ldexp(steps[step+1], octave), count})
		}
	}
	q := Quantiles(c, 0.5, 0.9, 0.99, 1)
	l.Mean, l.P50, l.P90, l.P99, l.Max = l.Total/float64(known), q[0], q[1], q[2], q[3]
	return l
}

// Quantiles returns quantiles of a numeric column's values, leaving out its nulls.
func Quantiles(c *table.Column, qs ...float64) []float64 {
	if c.Type == table.Int && !slices.Contains(c.Null, true) {
		return stats.IntQuantiles(c.Ints, qs...)
	}
	values := make([]float64, 0, c.Len())
	for row := range c.Len() {
		if !c.IsNull(row) {
			values = append(values, c.Number(row))
		}
	}
	return stats.Quantiles(values, qs...)
}

// Octaves merges the bins into one for each doubling.
func (l Lengths) Octaves() []Bin {
	var octaves []Bin
	for bins := range slices.Chunk(l.Bins, BinsPerOctave) {
		octave := Bin{From: bins[0].From, To: bins[len(bins)-1].To}
		for _, bin := range bins {
			octave.Count += bin.Count
		}
		octaves = append(octaves, octave)
	}
	return octaves
}
