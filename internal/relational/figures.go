package relational

import (
	"context"
	"math"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// cancelEvery is how many groups or rows a long loop handles between looks at its context.
const cancelEvery = 1 << 12

// request says which figures are wanted of a numeric column.
type request struct {
	column    *table.Column
	groups    Groups
	weights   []float64 // nil for none
	quantiles []float64
	deviation bool
}

func (r request) compute(ctx context.Context) (*figures, error) {
	f := newFigures(len(r.groups.First), len(r.quantiles), r.deviation)
	switch {
	case r.weights != nil:
		return f, r.weigh(ctx, f)
	case r.column.Type == table.Float:
		return f, rank(ctx, r, r.column.Floats, f)
	case r.count(f):
		return f, nil
	}
	return f, rank(ctx, r, r.column.Ints, f)
}

// count takes the figures from a histogram per group, in one pass and with no copy. It reports false, having set
// nothing, if the histograms would be larger than the column.
func (r request) count(f *figures) bool {
	const leastUsefulRange = 1 << 10
	limit := r.column.Len() / max(1, len(r.groups.First))
	if r.deviation || limit < leastUsefulRange {
		return false
	}
	histograms := make([]stats.Histogram, len(r.groups.First))
	for row, group := range r.groups.Of {
		if !r.column.IsNull(row) && !histograms[group].Add(r.column.Ints[row], limit) {
			return false
		}
	}
	for group, h := range histograms {
		count, sum := h.Totals()
		f.weight[group], f.sum[group] = float64(count), float64(sum)
		f.setQuantiles(group, h.AppendQuantiles(nil, r.quantiles...))
	}
	return true
}

// rank gathers each group's values, and selects among them.
func rank[T stats.Number](ctx context.Context, r request, values []T, f *figures) error {
	if len(r.quantiles) == 0 && !r.deviation {
		for row, group := range r.groups.Of {
			if !r.column.IsNull(row) {
				f.weight[group]++
				f.sum[group] += float64(values[row])
			}
		}
		return nil
	}
	var found []float64
	return eachGroup(ctx, r.groups, func(row int) (T, bool) { return values[row], !r.column.IsNull(row) }, func(group int, members []T) {
		f.weight[group], f.sum[group] = float64(len(members)), stats.Sum(members)
		if r.deviation {
			f.deviation[group] = stats.StdDev(members)
		}
		found = stats.AppendQuantiles(found[:0], members, r.quantiles...)
		f.setQuantiles(group, found)
	})
}

func (r request) weigh(ctx context.Context, f *figures) error {
	var found []float64
	return eachGroup(ctx, r.groups, func(row int) (stats.Weighted, bool) {
		return stats.Weighted{Value: r.column.Number(row), Weight: r.weights[row]}, !r.column.IsNull(row) && r.weights[row] > 0
	}, func(group int, points []stats.Weighted) {
		weight, sum, squares, whole := 0.0, 0.0, 0.0, true
		for _, p := range points {
			weight, sum, whole = weight+p.Weight, sum+float64(p.Value*p.Weight), whole && p.Weight == math.Trunc(p.Weight)
		}
		f.weight[group], f.sum[group] = weight, sum
		if r.deviation {
			for _, p := range points {
				squares += float64(p.Weight * (p.Value - sum/weight) * (p.Value - sum/weight))
			}
			if whole { // as for percentiles, whole weights are repeats
				weight = max(0, weight-1)
			}
			f.deviation[group] = math.Sqrt(squares / weight)
		}
		if len(r.quantiles) > 0 {
			found = stats.AppendWeightedQuantiles(found[:0], points, r.quantiles...)
			f.setQuantiles(group, found)
		}
	})
}

// eachGroup calls do with the values that get accepts from each group's rows, in row order.
func eachGroup[T any](ctx context.Context, groups Groups, get func(row int) (T, bool), do func(group int, members []T)) error {
	sizes, ends, start := groups.Sizes(), table.Slots[int32](len(groups.First)), int32(0)
	for group, size := range sizes {
		ends[group], start = start, start+int32(size)
	}
	gathered := table.Slots[T](len(groups.Of))
	for row, group := range groups.Of {
		if v, ok := get(row); ok {
			gathered[ends[group]] = v
			ends[group]++
		}
	}
	start = 0
	for group, size := range sizes {
		if (group%cancelEvery == 0 || size > cancelEvery) && ctx.Err() != nil {
			return ctx.Err()
		}
		do(group, gathered[start:ends[group]])
		start += int32(size)
	}
	return nil
}
