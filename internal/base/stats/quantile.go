// Package stats holds the project's only percentile code, with the sums and moments that go with it.
//
// Percentiles interpolate linearly, as numpy's do, and are found by selection or counting rather than by
// sorting. Every result has the same bits on every processor. No input may be NaN. Read quantile.go first.
package stats

import (
	"math"
	"slices"
)

// Number is the element type of a numeric column.
type Number interface{ int64 | float64 }

// Quantiles returns the quantiles qs (each in [0, 1], in any order) of values, which it may reorder.
// +Inf ranks last, and a quantile that touches one is +Inf. With no values every quantile is NaN.
func Quantiles(values []float64, qs ...float64) []float64 {
	return AppendQuantiles(make([]float64, 0, len(qs)), values, qs...)
}

// AppendQuantiles is Quantiles for either kind of number, appending its results to dst.
func AppendQuantiles[T Number](dst []float64, values []T, qs ...float64) []float64 {
	if len(values) == 0 {
		return appendNaNs(dst, len(qs))
	}
	var room [16]int
	ranks := room[:0]
	for _, q := range qs {
		below, fraction := position(float64(len(values)), q)
		ranks = append(ranks, int(below))
		if fraction > 0 {
			ranks = append(ranks, int(below)+1)
		}
	}
	slices.Sort(ranks)
	placeRanks(values, slices.Compact(ranks), 0)
	for _, q := range qs {
		below, fraction := position(float64(len(values)), q)
		low, high := values[int(below)], values[int(math.Ceil(below+fraction))]
		dst = append(dst, interpolate(float64(low), float64(high), fraction))
	}
	return dst
}

// IntQuantiles is Quantiles for whole numbers, which it leaves in their order. Values in a narrow range, such
// as token counts, are counted in one pass without a copy.
func IntQuantiles(values []int64, qs ...float64) []float64 {
	var h Histogram
	for _, v := range values {
		if !h.Add(v, len(values)) {
			return AppendQuantiles(nil, slices.Clone(values), qs...)
		}
	}
	return h.AppendQuantiles(nil, qs...)
}

// position locates quantile q among n sorted values: the rank below it, and how far it is towards the next.
func position(n, q float64) (below, fraction float64) {
	return math.Modf(float64((n - 1) * min(max(q, 0), 1)))
}

func interpolate(low, high, fraction float64) float64 {
	// A product such as 100 × 0.07 lands a rounding error past its rank, and does not touch the next value.
	const roundingError = 1e-9
	switch {
	case fraction == 0, low == high, math.IsInf(high, 1) && fraction < roundingError:
		return low
	case math.IsInf(high, 1):
		return high
	case math.IsInf(low, -1):
		return low
	case fraction < 0.5:
		return low + float64((high-low)*fraction)
	default:
		return high - float64((high-low)*(1-fraction))
	}
}

func appendNaNs(dst []float64, n int) []float64 {
	for range n {
		dst = append(dst, math.NaN())
	}
	return dst
}
