// Package balance spreads rows of different costs over data-parallel ranks, so that the slowest rank waits least.
//
// Rows are packed in order into bins; a rank has MicroBatches bins in each step, and a window is some steps that
// may trade rows. Each window is solved alone: a greedy start (greedy.go), exchanges between bins (exchange.go), a
// search of every layout if it is small (exact.go), and the return of rows that need not have moved (home.go).
// Effort is counted in operations, never in time, so results are the same everywhere. Read balance.go, then window.go.
package balance

import (
	"context"
	"fmt"
	"math"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
)

// Limits on a job.
const (
	MaxWindowBins = 1 << 20 // ranks × micro-batches × steps in a window
	MaxCost       = 1e100   // of one row, so that variances stay finite
)

// The objectives.
const (
	Makespan = "makespan" // the cost of the busiest rank
	Variance = "balance"  // the population variance of the ranks' costs
)

// Options describes the machine and the goal. The schema of the balance kind documents them.
type Options struct {
	Ranks        int     `json:"ranks"`
	MicroBatches int     `json:"micro_batches"`
	Capacity     int64   `json:"capacity"`
	Window       int     `json:"window"`
	Objective    string  `json:"objective"`
	MinGain      float64 `json:"min_gain"`
}

// Job is the rows to balance.
type Job struct {
	Options
	Lengths []int64
	Costs   []float64
	// PaddingCosts[n] is the cost of n unused tokens in a bin, up to Capacity. It is nil if padding is free.
	PaddingCosts []float64
}

// RowError is a row that cannot be placed.
type RowError struct {
	Row   int
	Cause string
}

func (e *RowError) Error() string { return fmt.Sprintf("row %d %s", e.Row+1, e.Cause) }

// Decision is the outcome for one window. Over several steps, an objective is the sum of theirs.
type Decision struct {
	Step, Steps                     int // the first, and how many
	Rows, Moved                     int // Moved changed step or rank
	Original, Candidate, LowerBound float64
	Gain                            float64 // relative
	Accepted                        bool
}

// Objective returns that of the layout which was kept.
func (d Decision) Objective() float64 {
	if d.Accepted {
		return d.Candidate
	}
	return d.Original
}

// Plan is a job's layouts. Bins are numbered through the whole job by step, then rank, then micro-batch.
type Plan struct {
	Job
	Before, After []int32 // each row's bin
	Decisions     []Decision
}

// Balance packs the rows, and proposes a better layout for each window.
func Balance(ctx context.Context, job Job) (*Plan, error) {
	before, starts, err := job.pack()
	if err != nil {
		return nil, err
	}
	plan := &Plan{Job: job, Before: before, After: make([]int32, len(before)), Decisions: make([]Decision, len(starts)-1)}
	padding := newPadding(job.PaddingCosts)
	return plan, parallel.For(len(plan.Decisions), func(i int) error {
		plan.Decisions[i] = plan.decide(ctx, i*job.Window, starts[i], starts[i+1], padding)
		return ctx.Err()
	})
}

func (o Options) binsPerStep() int { return o.Ranks * o.MicroBatches }

// pack is next-fit. It returns each row's bin, and the row at which each window starts, and then the row count.
func (j Job) pack() (bins []int32, starts []int, err error) {
	bins = make([]int32, len(j.Lengths))
	bin, room := int32(-1), int64(-1)
	for row, length := range j.Lengths {
		switch cost := j.Costs[row]; {
		case length > j.Capacity:
			return nil, nil, &RowError{row, fmt.Sprintf("has %d tokens, more than the capacity of %d", length, j.Capacity)}
		case length < 0:
			return nil, nil, &RowError{row, fmt.Sprintf("has the negative length %d", length)}
		case !(cost >= 0 && cost <= MaxCost):
			return nil, nil, &RowError{row, fmt.Sprintf("has the cost %g, outside the limits of 0 and %g", cost, MaxCost)}
		case length > room:
			bin, room = bin+1, j.Capacity
			if int(bin)%(j.binsPerStep()*j.Window) == 0 {
				starts = append(starts, row)
			}
		}
		bins[row], room = bin, room-length
	}
	return bins, append(starts, len(bins)), nil
}

// decide solves the window that starts at step and holds rows [from, to), and records its rows' bins.
func (p *Plan) decide(ctx context.Context, step, from, to int, padding *padding) Decision {
	firstBin, home := int32(step*p.binsPerStep()), make([]int32, to-from)
	for i := range home {
		home[i] = p.Before[from+i] - firstBin
	}
	used := int(home[len(home)-1]) + 1
	w := &window{
		Options: p.Options, ctx: ctx, padding: padding, lengths: p.Lengths[from:to], costs: p.Costs[from:to], home: home,
		steps: (used + p.binsPerStep() - 1) / p.binsPerStep(), required: used - used%p.binsPerStep(),
		effort: min(maxEffort, max(1, fullEffortRows/float64(len(p.Lengths)))),
	}
	original := w.prepare(home)
	candidate := w.solve(original)
	d := Decision{Step: step, Steps: w.steps, Rows: to - from, Original: original.objective(), Candidate: w.arrange(candidate.bin).objective()}
	d.LowerBound = math.Min(w.lowerBound(), d.Candidate)
	if d.Original > 0 { // the two may differ by rounding
		d.Gain = (d.Original - d.Candidate) / d.Original
	}
	d.Accepted = d.Gain > p.MinGain
	if !d.Accepted {
		candidate = original
	}
	for i, bin := range candidate.bin {
		p.After[from+i] = firstBin + bin
		if w.rankOf(bin) != w.rankOf(home[i]) {
			d.Moved++
		}
	}
	return d
}
