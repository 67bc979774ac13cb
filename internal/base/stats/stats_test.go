package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var levels = []float64{0.99, 0, 0.5, 0.9, 0.95, 0.013, 1}

func TestQuantilesOfKnownValues(t *testing.T) {
	inf := math.Inf(1)
	for _, c := range []struct{ values, qs, want []float64 }{
		{[]float64{4, 1, 3, 2}, []float64{0.5, 0.25, 1}, []float64{2.5, 1.75, 4}},
		{[]float64{7}, []float64{0, 0.5, 1}, []float64{7, 7, 7}},
		{[]float64{inf, 1, 2}, []float64{0.5, 0.51, 1}, []float64{2, inf, inf}},
		{[]float64{inf, inf}, []float64{0.5}, []float64{inf}},
		{append(make([]float64, 8), slices.Repeat([]float64{inf}, 93)...), []float64{0.07, 0.071}, []float64{0, inf}},
	} {
		if got := Quantiles(slices.Clone(c.values), c.qs...); !slices.Equal(got, c.want) {
			t.Errorf("Quantiles(%v, %v) = %v, want %v", c.values, c.qs, got, c.want)
		}
	}
	if got := Quantiles(nil, 0.5); !math.IsNaN(got[0]) {
		t.Errorf("the median of nothing is %v", got[0])
	}
}

func TestEveryMethodAgreesWithSorting(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for round := range 600 {
		ints := make([]int64, 1+r.IntN(1<<r.IntN(14)))
		spread, shift := int64(1)<<r.IntN(20), int64(round%2*5)
		for i := range ints {
			ints[i] = r.Int64N(spread) - shift
		}
		if round%5 == 0 {
			slices.Sort(ints)
		}
		floats, counts := make([]float64, len(ints)), map[int64]float64{}
		for i, v := range ints {
			floats[i] = float64(v)
			counts[v]++
		}
		var points []Weighted
		for v, n := range counts {
			points = append(points, Weighted{float64(v), n})
		}
		sorted := slices.Sorted(slices.Values(floats))
		for name, got := range map[string][]float64{
			"selection": Quantiles(floats, levels...),
			"integers":  IntQuantiles(ints, levels...),
			"weighted":  AppendWeightedQuantiles(nil, points, levels...),
		} {
			for i, q := range levels {
				at := q * float64(len(sorted)-1)
				low, high := sorted[int(at)], sorted[int(math.Ceil(at))]
				if want := low + (high-low)*(at-math.Floor(at)); math.Abs(got[i]-want) > 1e-6 {
					t.Fatalf("%s: quantile %v of %d values = %v, want %v", name, q, len(ints), got[i], want)
				}
			}
		}
	}
}

func TestFractionalWeights(t *testing.T) {
	got := AppendWeightedQuantiles(nil, []Weighted{{30, 0.25}, {10, 0.5}, {20, 0.25}}, 0, 0.5, 0.6, 1)
	if want := []float64{10, 10, 20, 30}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMoments(t *testing.T) {
	values := []int64{2, 4, 6}
	if mean, sd := Mean(values), StdDev(values); mean != 4 || sd != 2 {
		t.Errorf("mean %v and deviation %v, want 4 and 2", mean, sd)
	}
}

func BenchmarkQuantiles(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	values, scratch := make([]float64, 20_000), make([]float64, 20_000)
	for i := range values {
		values[i] = r.ExpFloat64()
	}
	for b.Loop() {
		copy(scratch, values)
		Quantiles(scratch, 0.5, 0.9, 0.95, 0.99)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(values)), "ns/value")
}
