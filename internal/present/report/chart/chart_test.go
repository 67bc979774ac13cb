package chart

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

func TestTicksAreRound(t *testing.T) {
	for _, test := range []struct {
		scale  Scale
		values []float64
		want   string
	}{
		{Zeroed, []float64{3, 97}, "0 20 40 60 80 100"},
		{Auto, []float64{90, 2e6}, "100 1k 10k 100k 1M"},
		{Auto, []float64{0.1, 0.3}, "0.1 0.15 0.2 0.25 0.3"},
		{Whole, []float64{1, 2}, "1 2"},
		{Share, []float64{0.97}, "90% 92% 94% 96% 98% 100%"},
	} {
		r := Axis{Scale: test.scale}.fit(test.values, false)
		var labels []string
		for _, tick := range r.ticks {
			labels = append(labels, r.tickLabel(tick))
		}
		if diff := cmp.Diff(test.want, strings.Join(labels, " ")); diff != "" {
			t.Errorf("%v: %s", test.values, diff)
		}
	}
}

func TestAnyNumbersStayInsideThePlot(t *testing.T) {
	place := regexp.MustCompile(`="([^"]*)%"`)
	number := rapid.OneOf(rapid.Float64(), rapid.Float64Range(0, 100), rapid.SampledFrom([]float64{0, 1, 5e-324, math.NaN(), math.Inf(1), math.MaxFloat64}))
	sharedtest.Check(t, func(t *rapid.T) {
		scale := rapid.SampledFrom([]Scale{Linear, Zeroed, Whole, Share, Log, Auto})
		c := Chart{X: Axis{Scale: scale.Draw(t, "x scale")}, Y: Axis{Scale: scale.Draw(t, "y scale"), Rules: []Rule{{At: number.Draw(t, "rule")}}}}
		for range rapid.IntRange(1, 4).Draw(t, "points") {
			c.Add("", Dots, Blue, Point{X: number.Draw(t, "x"), Y: number.Draw(t, "y")})
		}
		drawn, err := c.HTML()
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range place.FindAllStringSubmatch(string(drawn), -1) {
			if at, err := strconv.ParseFloat(match[1], 64); err != nil || !(at >= 0 && at <= 100) {
				t.Fatalf("%s in %s", match[0], drawn)
			}
		}
	})
}
