package workload_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// generate makes a trace from options in JSON, on top of plain ones.
func generate(t *testing.T, options string, source *table.Table) *table.Table {
	t.Helper()
	var recipe workload.Recipe
	plain := `{"arrivals": "poisson", "burst": 1, "rate": 10, "requests": 20000, "block_tokens": 16, "draw": "auto"}`
	for _, text := range []string{plain, `{"input_tokens": 100, "output_tokens": 20}`, options} {
		if err := json.Unmarshal([]byte(text), &recipe); err != nil {
			t.Fatal(err)
		}
	}
	trace, err := workload.Generate(t.Context(), recipe, source, 1)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.IsSorted(trace.Column(workload.Arrival).Floats) {
		t.Fatalf("%s: the arrivals are out of order", options)
	}
	if source == nil && !slices.Equal(trace.Names(), recipe.Columns().Names()) {
		t.Fatalf("%s: the columns are %v, but %v were promised", options, trace.Names(), recipe.Columns().Names())
	}
	return trace
}

func within(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*want+1e-9) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestArrivalProcesses(t *testing.T) {
	for options, cv := range map[string]float64{`{}`: 1, `{"arrivals": "constant"}`: 0, `{"arrivals": "gamma", "cv": 2}`: 2, `{"arrivals": "gamma", "cv": 0.5}`: 0.5, `{"burst": 5}`: 3} {
		trace := generate(t, options, nil)
		times, gaps := trace.Column(workload.Arrival).Floats, []float64{}
		for i := range times[1:] {
			gaps = append(gaps, times[i+1]-times[i])
		}
		within(t, options+" rate", workload.Rate(trace), 10, 0.05)
		within(t, options+" burstiness", stats.StdDev(gaps)/stats.Mean(gaps), cv, 0.05)
	}
}

func TestPhases(t *testing.T) {
	trace := generate(t, `{"arrivals": "constant", "phases": [{"rate": 5, "duration_s": 10}, {"rate": 0, "duration_s": 10}, {"rate": 0, "end_rate": 40, "duration_s": 10}]}`, nil)
	for _, c := range [][3]float64{{0, 10, 50}, {10, 20, 0}, {20, 25, 50}, {25, 30, 150}, {30, 99, 0}} {
		part, _ := workload.Window(trace, c[0], c[1])
		within(t, "the count", float64(part.Len()), c[2], 0)
	}
}

func TestDistributions(t *testing.T) {
	for d, want := range map[string][2]float64{
		`"lognormal", "mean": 1000, "std": 500`: {1000, 500}, `"lognormal", "median": 1000, "sigma": 0.5`: {1133.1, 603.9},
		`"normal", "mean": 1000, "std": 100`: {1000, 100}, `"gamma", "mean": 1000, "std": 1500`: {1000, 1500},
		`"exponential", "mean": 300`: {300, 300}, `"uniform", "min": 1, "max": 3`: {2, 0.8165},
		`"choice", "values": [10, 50], "weights": [3, 1]`: {20, 17.32}, `"normal", "mean": 900, "std": 9, "max": 7`: {7, 0},
	} {
		lengths := generate(t, `{"input_tokens": {"distribution": `+d+`}}`, nil).Column(workload.InputTokens).Ints
		within(t, d+" mean", stats.Mean(lengths), want[0], 0.03)
		within(t, d+" deviation", stats.StdDev(lengths), want[1], 0.04)
	}
}

func TestSharing(t *testing.T) {
	for options, want := range map[string]float64{
		`{"prefix": {"tokens": 300, "count": 4, "share": 1}}`:   288.0 / 400,
		`{"prefix": {"tokens": 300, "count": 1, "share": 0.5}}`: 144.0 / 250,
		`{"pool": {"prompts": 2000, "in_order": true}}`:         0.9,
		`{"sessions": {"turns": 2, "think_time_s": 1}}`:         96.0 / (100 + 220),
	} {
		ratio, err := hitRatio(generate(t, options, nil))
		within(t, options, ratio, want, 0.01)
		if err != nil {
			t.Error(err)
		}
	}
}

func TestRepeatingATraceAddsNoSharing(t *testing.T) {
	once := generate(t, `{"requests": 500, "sessions": {"turns": 3, "think_time_s": 1}}`, nil)
	thrice := generate(t, `{"requests": 1500, "input_tokens": null, "output_tokens": null}`, once)
	want, _ := hitRatio(once)
	got, _ := hitRatio(thrice)
	within(t, "the hit ratio", got, want, 0)
	sessions := func(t *table.Table) float64 { return float64(len(relational.GroupBy(t.Only(workload.Session)).First)) }
	within(t, "the number of sessions", sessions(thrice), 3*sessions(once), 0)
}

func TestSamplesAreNestedWholeSessions(t *testing.T) {
	trace := generate(t, `{"sessions": {"turns": 3, "think_time_s": 1}}`, nil)
	sampler, previous := workload.NewSampler(trace, 0), trace.Head(0)
	for _, threshold := range []float64{0, 0.25, 0.5, 1} {
		sample := sampler.At(threshold)
		within(t, "the share", float64(sample.Len())/float64(trace.Len()), threshold, 0.06)
		sameSession, _ := relational.Match(trace, sample, []string{"session"}, []string{"session"})
		earlier, _ := relational.Match(previous, sample, []string{"id"}, []string{"id"})
		if table.Count(sameSession.Found(), true) != sample.Len() || slices.Contains(earlier.Found(), false) {
			t.Errorf("at %v the sample cuts a session, or lacks a row of a smaller one", threshold)
		}
		previous = sample
	}
}

func TestConverge(t *testing.T) {
	steady := generate(t, `{"input_tokens": {"distribution": "uniform", "min": 50, "max": 150}}`, nil)
	shared := generate(t, `{"pool": {"prompts": 17000, "in_order": true}}`, nil)
	longer := slices.Clone(steady.Column(workload.InputTokens).Ints)
	for i := 18000; i < len(longer); i++ {
		longer[i] *= 10
	}
	rule := workload.ConvergenceRule{Tau: 0.9, TauC: 0.9, StableChecks: 3, Lengths: []string{workload.InputTokens, workload.OutputTokens}}
	for name, c := range map[string]struct {
		trace    *table.Table
		fraction float64
	}{
		"steady":           {steady, 0.15},
		"late long rows":   {steady.With(table.NewInts(workload.InputTokens, longer)), 1},
		"late burst":       {generate(t, `{"phases": [{"rate": 10, "duration_s": 1500}, {"rate": 500, "duration_s": 10}]}`, nil), 1},
		"late cache reuse": {shared, 1},
		"too short to say": {steady.Head(30), 1},
		"empty":            {steady.Head(0), 1},
	} {
		got, err := workload.Converge(t.Context(), c.trace, rule)
		if err != nil || got.Fraction != c.fraction || got.Converged != (c.fraction < 1) {
			t.Errorf("%s: %+v, %v; want the fraction %v", name, got, err, c.fraction)
		}
	}
}

func TestPrefixHitRatioOfPublicTraces(t *testing.T) {
	for name, want := range map[string]float64{"mooncake_conversation.jsonl": 0.373623749129, "bailian_traceA_multiturn_first10.jsonl": 0.369170348552} {
		loaded, err := format.LoadPath(t.Context(), sharedtest.Path(t, "traces/"+name), format.Options{})
		if err != nil {
			t.Fatal(err)
		}
		got, _ := hitRatio(loaded.Table)
		within(t, name, got, want, 0)
	}
}

func hitRatio(t *table.Table) (float64, error) {
	hits, err := workload.PrefixHits(t)
	if hits == nil {
		return math.NaN(), err
	}
	return stats.Sum(hits) / stats.Sum(t.Column(workload.InputTokens).AsFloats()), nil
}

func TestRepeatNumbersRunsAsItDoesTheirElements(t *testing.T) {
	var recipe workload.Recipe
	if err := json.Unmarshal([]byte(`{"rate": 5, "requests": 400, "burst": 1, "block_tokens": 16, "input_tokens": 90, "output_tokens": 30,
		"prefix": {"tokens": 70, "count": 3, "share": 0.8}, "sessions": {"turns": 4, "think_time_s": 2}}`), &recipe); err != nil {
		t.Fatal(err)
	}
	whole, err := workload.Generate(t.Context(), recipe, nil, 1)
	if err != nil {
		t.Fatal(err)
	}
	inRuns := whole.Slice(100, 400)
	plain := inRuns.With(inRuns.Column(workload.Blocks).Expanded())
	if workload.Repeat(inRuns, 3).Digest() != workload.Repeat(plain, 3).Digest() {
		t.Error("the ids differ")
	}
}
