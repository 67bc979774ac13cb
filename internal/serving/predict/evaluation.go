// Package predict turns simulations into results rows. An Evaluator runs one config on one trace, and
// everything that predicts goes through it: a Sweep of a configs table, a server's Twin, a fit.
// Start with evaluation.go, and then verdict.go.
package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Evaluator says how configs are simulated and judged. Its methods are pure functions of it and their
// arguments, so a copy with another Timer is another evaluator.
type Evaluator struct {
	Timer fleet.Timer
	// Errors, if set, says how far real servers may be from the timer. Without it every verdict is the plain prediction.
	Errors *timing.Profile
	// Reference copies SplitwiseSim's faults, and has a timer of its own.
	Reference bool
	// Baseline, if set, is the replica that slowdowns are measured against. A TP of 0 is each candidate's own.
	Baseline *fleet.Pool
	// Judge is needed for rows, and to stop early.
	Judge *metrics.Judge
	// StopEarly abandons a simulation as soon as the SLO is certainly missed.
	StopEarly bool

	// scenario is nil for the plain prediction.
	scenario *scenario
}

// Buffers is memory that one evaluation after another can use. It changes no result.
type Buffers struct {
	outcomes metrics.Outcomes
	// baselineOf is what the outcomes' Baseline was computed for.
	baselineOf baselineKey
}

// Evaluation is how a candidate served a trace.
type Evaluation struct {
	// Outcomes lies in the buffers, and is valid until they are next used.
	Outcomes *metrics.Outcomes
	sim.Totals
	Caveats []results.Caveat
	// Unfit says why the candidate could not start or finish, and Abandoned why it was stopped early.
	Unfit, Abandoned string

	trace    *Trace
	scenario *scenario
	// scales is the size over time of a fleet that autoscales.
	scales []sim.Scale
	// seen is one more than the highest request in the outcomes.
	seen                      int
	rejected, swamped         bool
	cachedTokens, inputTokens int64
}

// Cluster builds a candidate's simulation, or says why it cannot run.
func (e Evaluator) Cluster(c *fleet.Candidate) (fleet.Cluster, error) {
	if e.Reference {
		return c.ReferenceCluster()
	}
	cluster, err := c.Cluster(e.Timer)
	if err != nil || e.scenario == nil {
		return cluster, err
	}
	e.scenario.apply(&cluster.Config)
	return cluster, cluster.Check()
}

// Run simulates a candidate on a trace. watch also hears of its progress.
func (e Evaluator) Run(ctx context.Context, c *fleet.Candidate, trace *Trace, b *Buffers, watch sim.Observer) (*Evaluation, error) {
	if e.scenario != nil {
		trace = trace.faster(e.scenario.rate)
	}
	v := &Evaluation{Outcomes: &b.outcomes, trace: trace, scenario: e.scenario}
	v.Outcomes.Reset(trace.Len())
	cluster, unfit := e.Cluster(c)
	unfit = cmp.Or(unfit, e.setBaseline(c, trace, b))
	if unfit == nil && c.Autoscales() && trace.span() > maxAutoscaledSpan {
		unfit = fmt.Errorf("the trace spans %.0f days, and the limit with autoscale is %.0f", trace.span().Hours()/24, maxAutoscaledSpan.Hours()/24)
	}
	if unfit != nil {
		for i := range trace.Len() {
			v.miss(i, trace.At(i).Arrival, metrics.Rejected)
		}
		v.Unfit = unfit.Error()
		return v, ctx.Err()
	}
	v.Caveats = results.WithCaveats(cluster.Caveats, trace.doubts(c)...)
	if c.Autoscales() {
		cluster.Autoscale = trace.onClock(*cluster.Autoscale)
	}
	observer := watch
	observer.Scaled = func(s sim.Scale) { v.scales = append(v.scales, s) }
	observer.Ended = v.record
	if watch.Ended != nil {
		observer.Ended = func(id int, o sim.Outcome) {
			v.record(id, o)
			watch.Ended(id, o)
		}
	}
	simulation, err := sim.New(cluster.Config, &trace.Workload, observer)
	if err != nil {
		return nil, err
	}
	if e.StopEarly {
		v.Abandoned, err = v.advanceUntilDoomed(ctx, simulation, e.Judge)
	}
	if v.Abandoned == "" && err == nil {
		err = simulation.Advance(ctx, sim.Never)
	}
	if errors.Is(err, sim.ErrSwamped) {
		v.Unfit, v.swamped, err = err.Error(), true, nil
	} else if errors.Is(err, sim.ErrRestless) {
		v.Unfit, v.scales, err = err.Error(), nil, nil
	}
	v.Totals = simulation.Totals()
	if v.rejected {
		v.Caveats = results.WithCaveats(v.Caveats, trace.refusals(c.MaxModelLen)...)
	}
	return v, cmp.Or(err, ctx.Err())
}

// advanceUntilDoomed simulates most of the trace, unless it finds a reason why the SLO must be missed.
func (v *Evaluation) advanceUntilDoomed(ctx context.Context, simulation *sim.Simulation, judge *metrics.Judge) (reason string, err error) {
	// Each look costs as much as the requests so far, so their spacing grows.
	for _, sixtyFourths := range []int{1, 3, 6, 10, 15, 22, 32, 46} {
		if err := simulation.Advance(ctx, v.trace.At(v.trace.Len()*sixtyFourths/64).Arrival); err != nil {
			return "", err
		}
		for id, best := range simulation.Unfinished {
			v.complete(id, best)
			v.Outcomes.Status[id] = metrics.Unfinished
		}
		reason, err = judge.Doomed(v.trace.Table, v.Outcomes, v.seen)
		if reason != "" || err != nil {
			break
		}
	}
	return reason, err
}

func (v *Evaluation) complete(id int, o sim.Outcome) {
	v.seen = max(v.seen, id+1)
	v.Outcomes.CompleteMs(id, v.trace.seconds(o.Due), since(o.Due, o.FirstToken), since(o.Due, o.End), v.trace.output[id])
	if v.scenario != nil {
		v.Outcomes.TTFT[id] *= v.scenario.ttft
		v.Outcomes.E2E[id] = max(v.Outcomes.E2E[id], v.Outcomes.TTFT[id])
	}
}

func (v *Evaluation) miss(id int, due time.Duration, status metrics.Status) {
	v.seen = max(v.seen, id+1)
	v.Outcomes.Miss(id, v.trace.seconds(due), status)
}

func (v *Evaluation) record(id int, o sim.Outcome) {
	switch o.Status {
	case sim.OK:
		v.complete(id, o)
		v.cachedTokens += int64(o.CachedTokens)
		v.inputTokens += v.trace.input[id]
	case sim.TimedOut:
		v.miss(id, o.Due, metrics.Timeout)
	default:
		v.miss(id, o.Due, metrics.Rejected)
		v.rejected = true
	}
}

func since(due, at time.Duration) float64 { return metrics.Milliseconds(at - due) }
