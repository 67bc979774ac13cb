package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Evaluator runs one config on a trace, which is already at the trial's load, and returns its results row.
type Evaluator func(ctx context.Context, trial Trial, trace *table.Table) (table.Record, Observation, error)

// Result is a rate search as rows.
type Result struct {
	Peak
	// Row is the decisive probe's, with the cells of [PeakCells].
	Row table.Record
	// Rows has each probe's results row, with load, threshold, speedup, offered_per_s and verdict.
	Rows []table.Record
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
		row = slices.Clone(row)
		row.Set("load", table.FloatValue(trial.Load))
		row.Set("threshold", table.FloatValue(threshold))
		row.Set("speedup", table.FloatValue(speedup))
		row.Set("offered_per_s", table.FloatValue(float64(offered.Len()-seen.Dropped)*speedup/window))
		row.Set("verdict", table.StringValue(string(seen.Verdict)))
		result.Rows = append(result.Rows, row)
		return seen, err
	})
	if err != nil {
		return Result{}, err
	}
	result.describe()
	return result, nil
}

// PeakCells returns the cells that a rate search adds to a results row, all null.
func PeakCells() table.Record {
	return table.Record{
		{Name: "peak", Value: table.NullOf(table.String)},
		{Name: "peak_load", Value: table.NullOf(table.Float)},
		{Name: "peak_requests_per_s", Value: table.NullOf(table.Float)},
		{Name: "failing_requests_per_s", Value: table.NullOf(table.Float)},
		{Name: "contradiction", Value: table.NullOf(table.Bool)},
		{Name: "probes", Value: table.NullOf(table.Int)},
	}
}

func (r *Result) describe() {
	r.Row = slices.Clone(r.Rows[r.Decisive()])
	for _, cell := range PeakCells() {
		r.Row.Set(cell.Name, cell.Value)
	}
	r.Row.Set("peak", table.StringValue(string(r.Finding)))
	r.Row.Set("contradiction", table.BoolValue(r.Contradiction))
	r.Row.Set("probes", table.IntValue(len(r.Probes)))
	if r.Failing >= 0 {
		r.Row.Set("failing_requests_per_s", r.Rows[r.Failing].Get("offered_per_s"))
	}
	if r.Passing >= 0 {
		load := r.Probes[r.Passing].Load
		r.Row.Set("peak_load", table.FloatValue(load))
		r.Row.Set("peak_requests_per_s", r.Rows[r.Passing].Get("offered_per_s"))
		if load < 1 {
			metrics.AddCaveat(&r.Row, fmt.Sprintf("it meets the SLO at %.3g of the trace's rate, not at all of it", load))
		}
	}
	if r.Contradiction {
		metrics.AddCaveat(&r.Row, "its probes contradict each other: one passed at or above a load that failed")
	}
}

// String says what the search found, as in "passes at 4 requests/s and fails at 6".
func (r Result) String() string {
	rate := func(probe int) string { return r.Rows[probe].Get("offered_per_s").Brief() }
	switch r.Finding {
	case Bracket:
		return fmt.Sprintf("passes at %s requests/s and fails at %s", rate(r.Passing), rate(r.Failing))
	case AtLeast:
		return fmt.Sprintf("sustains at least %s requests/s, the highest rate with a verdict", rate(r.Passing))
	case NoneFeasible:
		return fmt.Sprintf("has no feasible rate: it fails at the lowest, %s requests/s", rate(r.Failing))
	}
	return "has no known peak, since its probes were invalid"
}
