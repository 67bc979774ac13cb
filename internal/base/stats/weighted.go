package stats

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// Weighted is a value with a finite, positive weight.
type Weighted struct{ Value, Weight float64 }

// AppendWeightedQuantiles appends the quantiles qs of points to dst, overwriting points.
//
// Whole-number weights count as repeated values. Other weights have no count to interpolate by, so a quantile is
// then the least value at which the cumulative share of weight reaches q (numpy's inverted_cdf).
func AppendWeightedQuantiles(dst []float64, points []Weighted, qs ...float64) []float64 {
	if len(points) == 0 {
		return appendNaNs(dst, len(qs))
	}
	slices.SortFunc(points, func(a, b Weighted) int {
		return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Weight, b.Weight))
	})
	total, whole := 0.0, true
	for i, p := range points {
		whole = whole && p.Weight == math.Trunc(p.Weight)
		total += p.Weight
		points[i].Weight = total
	}
	reaching := func(weight float64) float64 {
		return points[sort.Search(len(points)-1, func(i int) bool { return points[i].Weight >= weight })].Value
	}
	for _, q := range qs {
		if whole {
			below, fraction := position(total, q)
			dst = append(dst, interpolate(reaching(below+1), reaching(below+2), fraction))
		} else {
			dst = append(dst, reaching(q*total))
		}
	}
	return dst
}
