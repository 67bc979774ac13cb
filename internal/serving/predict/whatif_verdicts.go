package predict

import (
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// prefixWork is about how many times as long a request takes to simulate if it has prefix blocks.
const prefixWork = 4

// outcome is what is known of a candidate under one limit.
type outcome int8

const (
	untried outcome = iota
	passed
	missed
	// missedEarly is a miss that was certain within the first quarter of the trace.
	missedEarly
)

// limitVerdicts is Evaluator.Passes on one trace and at one confidence, under several limits. A run that gets to its
// end is judged by all of them. After an error it runs nothing, and every candidate misses.
type limitVerdicts struct {
	lines      []line
	traces     []*Trace // by line
	limits     []map[string]float64
	judges     []*metrics.Judge // by limit
	evaluator  Evaluator
	options    Options
	confidence float64

	attempts map[attemptKey]*attempt
	buffers  Buffers
	err      error
	// simulated counts requests, and each with prefix blocks as prefixWork of them.
	simulated int
}

type attemptKey struct {
	space *fleet.Space
	fleet.Point
}

type attempt struct {
	*Case
	outcomes []outcome // by limit
}

func newLimitVerdicts(o Options, lines []line, trace *table.Table, confidence float64, limits []map[string]float64) (*limitVerdicts, error) {
	o.Search = Exhaustive
	var examples table.Builder
	for _, l := range lines {
		if err := examples.Add(l.space.Record(l.point)); err != nil {
			return nil, err
		}
	}
	sweep, err := NewSweep(o, examples.Table(), trace)
	if err != nil {
		return nil, err
	}
	x := &limitVerdicts{lines: lines, limits: limits, evaluator: sweep.evaluator, options: o, confidence: confidence, attempts: map[attemptKey]*attempt{}}
	for i := range lines {
		x.traces = append(x.traces, sweep.TraceOf(i))
	}
	bound := o.SLO.Bound(o.Params)
	for _, factors := range limits {
		o.SLO, _ = bound.ScaleLimits(factors)
		e, err := o.evaluator(sweep.configs, sweep.trace)
		if err != nil {
			return nil, err
		}
		x.judges = append(x.judges, e.Judge)
	}
	return x, nil
}

func (x *limitVerdicts) attemptOf(s sized) *attempt {
	l := x.lines[s.line]
	key := attemptKey{l.space, l.at(s.at)}
	if x.attempts[key] == nil {
		candidate, _ := l.space.Candidate(key.Point)
		c := &Case{Candidate: candidate, Trace: x.traces[s.line], Buffers: &x.buffers}
		c.Trace.Adapt(candidate, l.space.Given())
		if len(x.options.Judged()) > 0 {
			c.Config = l.space.Record(key.Point)
		}
		x.attempts[key] = &attempt{c, make([]outcome, len(x.limits))}
	}
	return x.attempts[key]
}

func (x *limitVerdicts) passes(ctx context.Context, s sized, limit int) bool {
	t := x.attemptOf(s)
	if t.outcomes[limit] == untried && x.err == nil {
		x.err = x.run(ctx, t, limit)
	}
	return t.outcomes[limit] == passed
}

func (x *limitVerdicts) missedByFar(s sized, limit int) bool {
	return x.attemptOf(s).outcomes[limit] == missedEarly
}

// run settles a limit, and as many of the tighter ones as the same simulations can.
func (x *limitVerdicts) run(ctx context.Context, t *attempt, limit int) (err error) {
	e := x.evaluator
	e.scenario, err = e.scenarioAt(ctx, t.Case, x.confidence)
	if err != nil {
		return err
	}
	pace, err := x.narrow(ctx, e, t, t.Trace, limit)
	if err != nil || !slices.Contains(t.outcomes, passed) || pace == nil || !e.sustains(t.Trace) || pace.Settled() {
		return err
	}
	longer, err := t.Trace.repeated(math.Ceil(sustainedLatencies * pace.MeanLatencyS / pace.SpanS))
	if err == nil && longer != nil {
		pace, err = x.narrow(ctx, e, t, longer, limit)
	}
	if longer == nil || pace == nil || pace.FallsBehind() != "" {
		x.withdraw(t, pace == nil && longer != nil)
	}
	return err
}

// withdraw takes back the passes of an attempt that did not last. If its longer run was only abandoned, other limits may yet pass.
func (x *limitVerdicts) withdraw(t *attempt, abandoned bool) {
	for limit, known := range t.outcomes {
		if known == passed && abandoned {
			t.outcomes[limit] = untried
		} else if known == passed {
			t.outcomes[limit] = missed
		}
	}
}

// narrow simulates an attempt on a trace until it must miss a limit. If it gets to the end, every limit that has not missed
// yet is judged, and its pace is returned.
func (x *limitVerdicts) narrow(ctx context.Context, e Evaluator, t *attempt, trace *Trace, limit int) (*metrics.Pace, error) {
	judge := func(limit int) *metrics.Judge {
		if trace != t.Trace {
			return x.judges[limit].Repeated()
		}
		return x.judges[limit]
	}
	e.Judge, e.StopEarly = judge(limit), true
	v, err := e.Run(ctx, t.Candidate, trace, t.Buffers, sim.Observer{})
	if err != nil {
		return nil, err
	}
	x.simulated += v.seen
	if trace.BlockTokens > 0 {
		x.simulated += (prefixWork - 1) * v.seen
	}
	switch {
	case v.Abandoned != "" && v.seen >= trace.Len()/4:
		x.miss(t, limit, missed)
		return nil, nil
	case v.Abandoned != "":
		x.miss(t, limit, missedEarly)
		return nil, nil
	case v.Unfit != "" || v.failureRate() > x.options.MaxFailureRate:
		x.miss(t, len(x.limits)-1, missedEarly)
		return nil, nil
	}
	row := e.blank()
	row.Config = t.Config
	if e.Judge.ReadsFigures() {
		row.Figures = v.Outcomes.Figures()
	}
	// A pass holds for all looser limits and a miss for all tighter ones, so few need to be judged.
	passes := make([]bool, len(x.limits))
	for _, next := range x.middleFirst(limit) {
		if passes[next] || t.outcomes[next] >= missed {
			continue
		}
		e.Judge = judge(next)
		verdict, err := e.judge(&row, t.Candidate, v)
		if err != nil {
			return nil, err
		}
		if !verdict.Passes {
			x.miss(t, next, missed)
			continue
		}
		for other := range passes {
			passes[other] = passes[other] || x.noLooser(next, other)
		}
	}
	for other, passing := range passes {
		if passing && t.outcomes[other] == untried {
			t.outcomes[other] = passed
		}
	}
	pace := v.pace()
	return &pace, nil
}

// middleFirst lists the limits, after the few that settle the most.
func (x *limitVerdicts) middleFirst(first int) []int {
	order := []int{first, len(x.limits) / 2}
	for limit := range x.limits {
		order = append(order, limit)
	}
	return order
}

// miss records one under a limit, and so under all that are no looser.
func (x *limitVerdicts) miss(t *attempt, limit int, how outcome) {
	for other, known := range t.outcomes {
		if x.noLooser(other, limit) {
			t.outcomes[other] = max(known, how)
		}
	}
}

func (x *limitVerdicts) noLooser(limit, than int) bool {
	for latency, factor := range x.limits[limit] {
		if factor > x.limits[than][latency] {
			return false
		}
	}
	return true
}

func (v *Evaluation) failureRate() float64 {
	failed := 0
	for _, status := range v.Outcomes.Status {
		if status != metrics.OK {
			failed++
		}
	}
	return float64(failed) / float64(v.Outcomes.Len())
}
