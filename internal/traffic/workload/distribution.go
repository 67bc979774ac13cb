package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
)

// Distribution describes a random, non-negative quantity. In JSON a bare number is a constant.
type Distribution struct {
	Name    string    `json:"distribution"`
	Mean    *float64  `json:"mean"`
	Std     *float64  `json:"std"`
	Median  *float64  `json:"median"`
	Sigma   *float64  `json:"sigma"`
	Min     *float64  `json:"min"`
	Max     *float64  `json:"max"`
	Values  []float64 `json:"values"`
	Weights []float64 `json:"weights"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Distribution) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		d.Name = "constant"
		return json.Unmarshal(data, &d.Mean)
	}
	type fields Distribution
	return json.Unmarshal(data, (*fields)(d))
}

// Check reports parameters that are missing, or that the distribution would ignore.
func (d *Distribution) Check() error {
	given := ""
	for _, p := range []struct {
		name string
		set  bool
	}{
		{"mean", d.Mean != nil}, {"std", d.Std != nil}, {"median", d.Median != nil},
		{"sigma", d.Sigma != nil}, {"values", d.Values != nil}, {"weights", d.Weights != nil},
	} {
		if p.set && given != "" {
			given += " and "
		}
		if p.set {
			given += p.name
		}
	}
	takes := map[string][]string{
		"constant": {"mean"}, "exponential": {"mean"}, "normal": {"mean and std"}, "gamma": {"mean and std"},
		"lognormal": {"mean and std", "median and sigma"}, "choice": {"values", "values and weights"}, "uniform": {""},
	}[d.Name]
	switch {
	case d.Name == "uniform" && (given != "" || d.Min == nil || d.Max == nil):
		return errors.New("a uniform distribution takes min and max, and nothing else")
	case !slices.Contains(takes, given):
		return fmt.Errorf("a %s distribution takes %q, with min and max if you like, but it has %q", d.Name, takes, given)
	case d.Min != nil && d.Max != nil && *d.Min > *d.Max:
		return fmt.Errorf("min %g is above max %g", *d.Min, *d.Max)
	case d.Weights != nil && len(d.Weights) != len(d.Values):
		return fmt.Errorf("there are %d values but %d weights", len(d.Values), len(d.Weights))
	case d.Std != nil && *d.Mean == 0:
		return errors.New("mean must be above 0")
	}
	return nil
}

// sampler returns a function that draws from a checked distribution, clamped to its bounds. Whole draws are at least 1.
func (d *Distribution) sampler(r random, whole bool) func() float64 {
	low, high := 0.0, math.Inf(1)
	if d.Min != nil {
		low = *d.Min
	}
	if d.Max != nil {
		high = *d.Max
	}
	draw := d.unbounded(r, whole)
	if whole {
		return func() float64 { return max(1, math.Round(min(max(draw(), low), high))) }
	}
	return func() float64 { return min(max(draw(), low), high) }
}

func (d *Distribution) unbounded(r random, whole bool) func() float64 {
	switch {
	case d.Name == "uniform":
		low, width := *d.Min, *d.Max-*d.Min
		if whole { // so that rounding gives the ends their full share
			low, width = low-0.5, width+1
		}
		return func() float64 { return low + float64(width*r.uniform()) }
	case d.Name == "choice":
		weights := d.Weights
		if weights == nil {
			weights = slices.Repeat([]float64{1}, len(d.Values))
		}
		pick := weightedPicker(r, weights)
		return func() float64 { return d.Values[pick()] }
	case d.Name == "exponential":
		return func() float64 { return *d.Mean * r.exponential() }
	case d.Median != nil:
		return lognormal(r, *d.Median, *d.Sigma)
	case d.Name == "constant" || *d.Std <= *d.Mean*1e-6:
		return func() float64 { return *d.Mean }
	case d.Name == "normal":
		return func() float64 { return *d.Mean + float64(*d.Std*r.normal()) }
	}
	cv := *d.Std / *d.Mean
	variance := min(float64(cv*cv), math.MaxFloat32)
	if d.Name == "gamma" {
		return func() float64 { return *d.Mean * variance * r.gamma(1/variance) }
	}
	return lognormal(r, *d.Mean/math.Sqrt(1+variance), math.Sqrt(detmath.Log(1+variance)))
}

func lognormal(r random, median, sigma float64) func() float64 {
	return func() float64 { return median * detmath.Exp(float64(sigma*r.normal())) }
}

// weightedPicker returns a function that draws an index in proportion to its weight.
func weightedPicker(r random, weights []float64) func() int {
	cumulative, total := make([]float64, len(weights)), 0.0
	for i, w := range weights {
		total += w
		cumulative[i] = total
	}
	return func() int { return sort.SearchFloat64s(cumulative[:len(weights)-1], total*r.uniform()) }
}

// zipfPicker draws from [0, n), where index i has weight (i+1)**-skew.
func zipfPicker(r random, n int, skew float64) func() int {
	if skew == 0 {
		return func() int { return r.IntN(n) }
	}
	weights := make([]float64, n)
	for i := range weights {
		weights[i] = detmath.Pow(float64(i+1), -skew)
	}
	return weightedPicker(r, weights)
}
