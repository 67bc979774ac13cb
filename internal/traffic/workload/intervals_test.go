package workload_test

import (
	"math"
	"slices"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func fromIntervals(t *testing.T, arrivals workload.Arrivals, intervals ...workload.Interval) *table.Table {
	t.Helper()
	read, err := workload.ReadIntervals(workload.IntervalTable(intervals))
	if err != nil {
		t.Fatal(err)
	}
	arrivals.Process, arrivals.Burst = "poisson", 1
	trace, err := workload.GenerateObserved(t.Context(), workload.Recipe{Arrivals: arrivals, Sharing: workload.Sharing{BlockTokens: 16}}, read, 1)
	if err != nil {
		t.Fatal(err)
	}
	return trace
}

func expectNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*want) {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func TestObservedTrafficKeepsEachIntervalsRateLengthsAndReuse(t *testing.T) {
	intervals := []workload.Interval{
		{StartS: 600, DurationS: 60, Requests: 3000, Input: workload.Lengths{Mean: 900}, Output: workload.Lengths{Mean: 50}, PrefixHitRatio: 0.6},
		{StartS: 660, DurationS: 60, Requests: math.NaN()},
		{StartS: 720, DurationS: 30, Requests: 6000, Input: workload.Lengths{Mean: 200}, Output: workload.Lengths{Mean: 400}, PrefixHitRatio: 0.1},
	}
	trace := fromIntervals(t, workload.Arrivals{}, intervals...)
	hits, err := workload.PrefixHits(trace)
	if err != nil {
		t.Fatal(err)
	}
	trace = trace.With(table.NewFloats("hits", hits))
	for _, want := range []workload.Interval{intervals[0], intervals[2]} {
		part, _ := workload.Window(trace, want.StartS-600, want.StartS-600+want.DurationS)
		input := stats.Mean(part.Column(workload.InputTokens).Ints)
		expectNear(t, "the count", float64(part.Len()), want.Requests, 0)
		expectNear(t, "the mean prompt", input, want.Input.Mean, 0.005)
		expectNear(t, "the mean reply", stats.Mean(part.Column(workload.OutputTokens).Ints), want.Output.Mean, 0.005)
		expectNear(t, "the reuse", stats.Mean(part.Column("hits").Floats)/input, want.PrefixHitRatio, 0.01)
		times := part.Column(workload.Arrival).Floats
		gaps := make([]float64, len(times)-1)
		for i := range gaps {
			gaps[i] = times[i+1] - times[i]
		}
		expectNear(t, "the gaps' spread", stats.StdDev(gaps)/stats.Mean(gaps), 1, 0.1)
	}

	pooled := fromIntervals(t, workload.Arrivals{Rate: 5, Requests: 3000}, intervals...)
	expectNear(t, "the rate", workload.Rate(pooled), 5, 0.05)
	expectNear(t, "the pooled mean", stats.Mean(pooled.Column(workload.InputTokens).Ints), (900+2*200)/3.0, 0.005)
}

func TestLengthsAreRecoveredFromVLLMsCoarseBuckets(t *testing.T) {
	edges := []int64{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000}
	for name, d := range map[string]workload.Distribution{
		"lognormal":   {Name: "lognormal", Mean: new(1200.0), Std: new(900.0)},
		"exponential": {Name: "exponential", Mean: new(300.0)},
		"constant":    {Name: "constant", Mean: new(1000.0)},
	} {
		arrivals := workload.Arrivals{Process: "poisson", Burst: 1, Rate: 1, Requests: 20_000}
		original, err := workload.Generate(t.Context(), workload.Recipe{Arrivals: arrivals, InputTokens: &d, OutputTokens: &d}, nil, 1)
		if err != nil {
			t.Fatal(err)
		}
		truth := original.Column(workload.InputTokens).Ints
		lengths := workload.Lengths{Mean: stats.Mean(truth), Histogram: workload.Histogram{Edges: edges, Weights: make([]int64, len(edges)+1)}}
		for _, length := range truth {
			bucket, _ := slices.BinarySearch(edges, length)
			lengths.Weights[bucket]++
		}
		drawn := fromIntervals(t, workload.Arrivals{}, workload.Interval{DurationS: 60, Requests: 20_000, Input: lengths, Output: lengths}).Column(workload.InputTokens).Ints
		expectNear(t, name+" mean", stats.Mean(drawn), lengths.Mean, 0.002)
		for _, q := range []float64{0.1, 0.5, 0.9, 0.99} {
			expectNear(t, name+" quantile", stats.IntQuantiles(drawn, q)[0], stats.IntQuantiles(truth, q)[0], 0.1)
		}
	}
}
