package search

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"sync"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Evaluator runs one config on a trace, which is already at the trial's load, and returns its results row.
type Evaluator func(ctx context.Context, trial Trial, trace *table.Table) (results.Row, Observation, error)

// Result is a rate search as rows.
type Result struct {
	Peak
	// Row is the decisive probe's, with what the search found.
	Row results.Row
	// Rows has each probe's results row, with its load and verdict.
	Rows []results.Row
}

// Over searches for the peak rate of one config on a trace.
func (r Rate) Over(ctx context.Context, trace *table.Table, evaluate Evaluator) (Result, error) {
	window := workload.Duration(trace)
	if trace.Len() == 0 {
		return Result{}, metrics.ErrNothingOffered
	} else if window == 0 {
		return Result{}, errors.New("the trace has no rate to vary, since all its requests arrive at once")
	}
	sampler := sync.OnceValue(func() *workload.Sampler { return workload.NewSampler(trace, 0) })
	sample := func(load float64) *table.Table {
		if threshold, _ := r.Vary.Split(load); threshold < 1 {
			return sampler().At(threshold)
		}
		return trace
	}
	// A sample without requests can neither pass nor fail, so the ladder starts above those.
	rungs := r.ladder()
	if sample(rungs[0]).Len() == 0 {
		first := sort.Search(len(rungs), func(i int) bool { return sample(rungs[i]).Len() > 0 })
		if first == len(rungs) || len(r.Loads) > 0 {
			return Result{}, fmt.Errorf("at load %g: %w", rungs[first-1], metrics.ErrNothingOffered)
		}
		rungs = rungs[first:]
	}

	var result Result
	var err error
	result.Peak, err = r.climb(ctx, rungs, func(ctx context.Context, trial Trial) (Observation, error) {
		threshold, speedup := r.Vary.Split(trial.Load)
		offered, err := workload.Speedup(sample(trial.Load), speedup)
		if err != nil {
			return Observation{}, err
		}
		row, seen, err := evaluate(ctx, trial, offered)
		row.Verdict = seen.Verdict
		row.Probe = &results.Probe{
			Load: results.Number(trial.Load), Threshold: results.Number(threshold), Speedup: results.Number(speedup),
			OfferedPerS: results.Number(float64(offered.Len()-seen.Dropped) * speedup / window),
		}
		result.Rows = append(result.Rows, row)
		return seen, err
	})
	if err != nil {
		return Result{}, err
	}
	result.describe()
	return result, nil
}

func (r *Result) describe() {
	peak := &results.Peak{Finding: r.Finding, Contradiction: results.Flag(r.Contradiction), Probes: results.Count(len(r.Probes))}
	r.Row = r.Rows[r.Decisive()]
	r.Row.Peak = peak
	if r.Failing >= 0 {
		peak.FailingRequestsPerS = r.Rows[r.Failing].Probe.OfferedPerS
	}
	if r.Passing >= 0 {
		passing := r.Rows[r.Passing].Probe
		peak.Load, peak.RequestsPerS = passing.Load, passing.OfferedPerS
		if peak.Load.Value < 1 {
			r.Row.Doubt(results.Caveatf(results.BelowTraceRate, "it meets the SLO at %.3g of the trace's rate, not at all of it", peak.Load.Value))
		}
	}
	if r.Contradiction {
		r.Row.Doubt(results.Caveatf(results.Contradiction, "its probes contradict each other: one passed at or above a load that failed"))
	}
}

// String says what the search found, as in "passes at 4 requests/s and fails at 6".
func (r Result) String() string {
	rate := func(probe int) string { return table.FloatValue(r.Rows[probe].Probe.OfferedPerS.Value).Brief() }
	switch r.Finding {
	case results.Bracket:
		return fmt.Sprintf("passes at %s requests/s and fails at %s", rate(r.Passing), rate(r.Failing))
	case results.AtLeast:
		return fmt.Sprintf("sustains at least %s requests/s, the highest rate with a verdict", rate(r.Passing))
	case results.NoneFeasible:
		return fmt.Sprintf("has no feasible rate: it fails at the lowest, %s requests/s", rate(r.Failing))
	}
	return "has no known peak, since its probes were invalid"
}
