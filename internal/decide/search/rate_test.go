package search_test

import (
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type server func(search.Trial) search.Observation

func passesUpTo(peak float64) server {
	return func(t search.Trial) search.Observation {
		return search.Observation{Verdict: results.VerdictOf(t.Load <= peak)}
	}
}

func run(t rapid.TB, r search.Rate, s server) search.Peak {
	t.Helper()
	trials := 0
	peak, err := r.Run(context.Background(), func(_ context.Context, trial search.Trial) (search.Observation, error) {
		trials++
		if trials > 200 {
			t.Fatal("the search does not end")
		}
		return s(trial), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return peak
}

func expectPeak(t rapid.TB, peak search.Peak, finding results.Finding, passing, failing float64) {
	t.Helper()
	load := func(i int) float64 {
		if i < 0 {
			return 0
		}
		return peak.Probes[i].Load
	}
	if peak.Finding != finding || load(peak.Passing) != passing || load(peak.Failing) != failing {
		t.Fatalf("got %s, %v to %v; want %s, %v to %v\n%+v", peak.Finding, load(peak.Passing), load(peak.Failing), finding, passing, failing, peak.Probes)
	}
}

func TestFindings(t *testing.T) {
	threshold := search.Rate{Vary: search.ByThreshold, Max: 64, Steps: 6}
	auto := search.Rate{Vary: search.Automatic, Max: 10, Steps: 6}
	expectPeak(t, run(t, threshold, passesUpTo(0)), results.NoneFeasible, 0, 1.0/64)
	expectPeak(t, run(t, threshold, passesUpTo(5)), results.AtLeast, 1, 0)
	expectPeak(t, run(t, auto, passesUpTo(5.1)), results.Bracket, 5, 5.125)
	expectPeak(t, run(t, auto, passesUpTo(11)), results.AtLeast, 10, 0)

	peak := run(t, threshold, passesUpTo(0.4))
	expectPeak(t, peak, results.Bracket, 25.0/64, 26.0/64)
	if len(peak.Probes) != 6 || peak.Contradiction {
		t.Errorf("a six-step bisection gave %+v", peak)
	}
}

func TestNeitherPredictionNorForecastChangesTheAnswer(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		r := search.Rate{Max: rapid.Float64Range(0.1, 100).Draw(t, "max"), Steps: rapid.IntRange(1, 8).Draw(t, "steps")}
		s := passesUpTo(rapid.Float64Range(0, 20).Draw(t, "peak"))
		blind := run(t, r, s)
		r.Predicted = rapid.Float64Range(0.001, 200).Draw(t, "predicted")
		guided := run(t, r, func(trial search.Trial) search.Observation {
			seen := s(trial)
			seen.Forecast = rapid.Float64Range(0, 20).Draw(t, "forecast")
			return seen
		})
		if guided.Finding != blind.Finding || guided.Probes[guided.Decisive()].Load != blind.Probes[blind.Decisive()].Load {
			t.Fatalf("blind: %+v\nguided: %+v", blind, guided)
		}
		if len(guided.Probes) > 3*r.Steps+16 {
			t.Fatalf("misleading hints cost %d probes", len(guided.Probes))
		}
	})
}

func TestContradictionIsFlaggedAndRepeated(t *testing.T) {
	r := search.Rate{Max: 64, Steps: 6, Loads: []float64{8, 4, 6}, Noisy: true}
	peak := run(t, r, func(trial search.Trial) search.Observation {
		return search.Observation{Verdict: results.VerdictOf(trial.Load != 6)}
	})
	expectPeak(t, peak, results.Bracket, 4, 6)
	if last := peak.Probes[len(peak.Probes)-1]; !peak.Contradiction || last.Load != 6 || !last.Confirm {
		t.Errorf("got %+v", peak)
	}

	fluke := run(t, r, func(trial search.Trial) search.Observation {
		return search.Observation{Verdict: results.VerdictOf(trial.Load != 6 || trial.Confirm)}
	})
	expectPeak(t, fluke, results.AtLeast, 8, 0)
	if !fluke.Contradiction || len(fluke.Probes) != 5 {
		t.Errorf("two passes should outvote a failure, and leave the flag: %+v", fluke)
	}
}

func TestVerifyLooksAboveTheBracket(t *testing.T) {
	peak := run(t, search.Rate{Max: 1, Steps: 3, Verify: 2}, func(trial search.Trial) search.Observation {
		return search.Observation{Verdict: results.VerdictOf(trial.Load < 0.5 || trial.Load == 0.75)}
	})
	expectPeak(t, peak, results.Bracket, 0.375, 0.5)
	if !peak.Contradiction {
		t.Error("the pass at 0.75 was not flagged")
	}
}

func TestInvalidProbesAreNeitherPassesNorFailures(t *testing.T) {
	r := search.Rate{Max: 64, Steps: 2, Noisy: true}
	invalidIf := func(spoiled func(search.Trial) bool) server {
		return func(trial search.Trial) search.Observation {
			if spoiled(trial) {
				return search.Observation{Verdict: results.Invalid}
			}
			return passesUpTo(5)(trial)
		}
	}
	tries := map[float64]int{}
	firstTryAt4 := func(t search.Trial) bool {
		tries[t.Load]++
		return t.Load == 4 && tries[4] == 1
	}
	expectPeak(t, run(t, r, invalidIf(firstTryAt4)), results.Bracket, 4, 6)
	expectPeak(t, run(t, r, invalidIf(func(t search.Trial) bool { return t.Load > 2 })), results.AtLeast, 2, 0)
	expectPeak(t, run(t, r, invalidIf(func(search.Trial) bool { return true })), results.Inconclusive, 0, 0)
}

func TestProvisionalVerdictsAreConfirmed(t *testing.T) {
	for _, prefixPeak := range []float64{0, 0.2, 0.6, 1} {
		peak := run(t, search.Rate{Max: 1, Steps: 4}, func(trial search.Trial) search.Observation {
			if trial.Confirm {
				return passesUpTo(0.4)(trial)
			}
			return search.Observation{Verdict: results.VerdictOf(trial.Load <= prefixPeak), Provisional: true}
		})
		expectPeak(t, peak, results.Bracket, 0.375, 0.4375)
		if slices.ContainsFunc([]int{peak.Passing, peak.Failing}, func(i int) bool { return peak.Probes[i].Provisional }) {
			t.Errorf("the bracket rests on a prefix: %+v", peak)
		}
	}
}

func TestOverVariesATraceAndReportsRates(t *testing.T) {
	arrivals := make([]float64, 21)
	for i := range arrivals {
		arrivals[i] = float64(i)
	}
	trace := table.New(table.NewFloats("arrival_s", arrivals))
	over := func(vary search.Variation, passes func(*table.Table) bool) search.Result {
		result, err := search.Rate{Vary: vary, Max: 64, Steps: 8}.Over(t.Context(), trace,
			func(_ context.Context, _ search.Trial, offered *table.Table) (results.Row, search.Observation, error) {
				if offered.Len() == 0 {
					t.Error("an empty sample was probed")
				}
				return results.Row{}, search.Observation{Verdict: results.VerdictOf(passes(offered))}, nil
			})
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	for want, got := range map[string]search.Result{
		"passes at 0.5 requests/s and fails at 0.55":                         over(search.ByThreshold, func(t *table.Table) bool { return t.Len() <= 10 }),
		"passes at 2.1 requests/s and fails at 2.12":                         over(search.Automatic, func(t *table.Table) bool { return workload.Duration(t) >= 10 }),
		"passes at 0.525 requests/s and fails at 0.529":                      over(search.BySpeedup, func(t *table.Table) bool { return workload.Duration(t) >= 40 }),
		"has no feasible rate: it fails at the lowest, 0.05 requests/s":      over(search.Automatic, func(*table.Table) bool { return false }),
		"sustains at least 1.05 requests/s, the highest rate with a verdict": over(search.ByThreshold, func(*table.Table) bool { return true }),
	} {
		if got.String() != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
