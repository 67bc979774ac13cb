package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// settlingLatencies is how many mean latencies a trace must last for its empty start not to flatter the result.
const settlingLatencies = 10

// evaluation is one candidate on one trace.
type evaluation struct {
	*simulator
	candidate fleet.Candidate
	trace     *Trace
	// impatient gives up as soon as the SLO is certainly missed.
	impatient bool
	// watch, if set, also hears of the simulation's progress.
	watch sim.Observer

	outcomes *metrics.Outcomes
	// baselineOf is what the outcomes' Baseline was computed for.
	baselineOf baselineKey
	// seen is one more than the highest request in the outcomes.
	seen                      int
	rejected                  bool
	cachedTokens, inputTokens int64
}

func (e *evaluation) figures(ctx context.Context, settings table.Record) (table.Record, error) {
	row := slices.Concat(settings, e.blank)
	row.Set("source", table.StringValue(metrics.Simulated))
	row.Set("requests", table.IntValue(e.trace.Len()))

	end, err := e.run(ctx)
	if err != nil {
		return nil, err
	}
	if end.abandoned == "" {
		e.outcomes.Summarize(&row)
	}
	if reason := cmp.Or(end.unfit, end.abandoned); reason != "" {
		e.judge.Reject(&row, reason)
	} else if err := e.conclude(&row, end); err != nil {
		return nil, err
	}
	if e.rejected {
		end.caveats = append(end.caveats, e.trace.refusals(e.candidate.MaxModelLen)...)
	}
	for _, caveat := range end.caveats {
		metrics.AddCaveat(&row, caveat)
	}
	return row[len(settings):], nil
}

func (e *evaluation) conclude(row *table.Record, end ending) error {
	row.Set("preemptions", table.IntValue(end.Preemptions))
	if e.candidate.PrefixCache && e.trace.BlockTokens > 0 {
		row.Set("prefix_hit_ratio", table.FloatValue(float64(e.cachedTokens)/float64(e.inputTokens)))
	}
	if end.Backlog > 0 {
		metrics.AddCaveat(row, fmt.Sprintf("its queue is still growing as the trace ends, with %d requests waiting, so a longer trace may do worse", end.Backlog))
	}
	if span := e.trace.At(e.trace.Len() - 1).Arrival; span > 0 && row.Get("e2e_ms_mean").Number()*settlingLatencies > metrics.Milliseconds(span) {
		metrics.AddCaveat(row, fmt.Sprintf("the trace lasts less than %d times its mean latency, so the cluster spends much of it filling up and a longer one may do worse", settlingLatencies))
	}
	verdict, err := e.judge.Apply(row, e.trace.Table, e.outcomes)
	if err == nil && verdict.Meets && slices.Contains(e.outcomes.Status, metrics.Unfinished) {
		e.judge.Reject(row, "the cluster deadlocked, and some requests never finished")
	}
	return err
}

// ending is how an evaluation went.
type ending struct {
	sim.Totals
	caveats []string
	// unfit says why the candidate could not start or finish, and abandoned why it was given up.
	unfit, abandoned string
}

// run fills the outcomes.
func (e *evaluation) run(ctx context.Context) (end ending, err error) {
	e.outcomes.Reset(e.trace.Len())
	cluster, unfit := e.cluster(e.candidate)
	unfit = cmp.Or(unfit, e.setBaseline())
	if unfit != nil {
		for i := range e.trace.Len() {
			e.miss(i, e.trace.At(i).Arrival, metrics.Rejected)
		}
		return ending{unfit: unfit.Error()}, ctx.Err()
	}
	end.caveats = cluster.Caveats
	simulation, err := sim.New(cluster.Config, &e.trace.Workload, sim.Observer{Ended: e.record, Steps: e.watch.Steps})
	if err != nil {
		return end, err
	}
	if e.impatient {
		end.abandoned, err = e.advanceUntilDoomed(ctx, simulation)
	}
	if end.abandoned == "" && err == nil {
		err = simulation.Advance(ctx, sim.Never)
	}
	if errors.Is(err, sim.ErrSwamped) {
		end.unfit, err = err.Error(), nil
	}
	end.Totals = simulation.Totals()
	return end, cmp.Or(err, ctx.Err())
}

// advanceUntilDoomed simulates most of the trace, unless it finds a reason why the SLO must be missed.
func (e *evaluation) advanceUntilDoomed(ctx context.Context, simulation *sim.Simulation) (reason string, err error) {
	// Each look costs as much as the requests so far, so their spacing grows.
	for _, sixtyFourths := range []int{1, 3, 6, 10, 15, 22, 32, 46} {
		if err := simulation.Advance(ctx, e.trace.At(e.trace.Len()*sixtyFourths/64).Arrival); err != nil {
			return "", err
		}
		for id, best := range simulation.Unfinished {
			e.complete(id, best)
			e.outcomes.Status[id] = metrics.Unfinished
		}
		reason, err = e.judge.Doomed(e.trace.Table, e.outcomes, e.seen)
		if reason != "" || err != nil {
			break
		}
	}
	return reason, err
}

func (e *evaluation) complete(id int, o sim.Outcome) {
	e.seen = max(e.seen, id+1)
	e.outcomes.CompleteMs(id, e.trace.seconds(o.Due), since(o.Due, o.FirstToken), since(o.Due, o.End), e.trace.output[id])
}

func (e *evaluation) miss(id int, due time.Duration, status metrics.Status) {
	e.seen = max(e.seen, id+1)
	e.outcomes.Miss(id, e.trace.seconds(due), status)
}

func (e *evaluation) record(id int, o sim.Outcome) {
	switch o.Status {
	case sim.OK:
		e.complete(id, o)
		e.cachedTokens += int64(o.CachedTokens)
		e.inputTokens += e.trace.input[id]
	case sim.TimedOut:
		e.miss(id, o.Due, metrics.Timeout)
	default:
		e.miss(id, o.Due, metrics.Rejected)
		e.rejected = true
	}
	if e.watch.Ended != nil {
		e.watch.Ended(id, o)
	}
}

func since(due, at time.Duration) float64 { return metrics.Milliseconds(at - due) }

// baselineKey is all that a baseline depends on. A rate search that only speeds a trace up keeps its columns of lengths.
type baselineKey struct {
	deployment    catalog.Deployment
	input, output *table.Column
}

// setBaseline times each request alone on the baseline's hardware.
func (e *evaluation) setBaseline() error {
	if e.baseline == nil {
		return nil
	}
	c, t, n := e.candidate, e.trace.Table, e.trace.Len()
	key := baselineKey{
		c.Deployment(fleet.Pool{GPU: e.baseline.GPU, TP: cmp.Or(e.baseline.TP, c.Main.TP)}),
		t.Column(workload.InputTokens), t.Column(workload.OutputTokens),
	}
	if key == e.baselineOf {
		return nil
	}
	e.baselineOf = baselineKey{}
	if b := e.outcomes.Baseline; b == nil || len(b.TTFT) != n {
		e.outcomes.Baseline = &metrics.Latencies{TTFT: make([]float64, n), TPOT: make([]float64, n), E2E: make([]float64, n)}
	}
	model, _, err := e.timer(key.deployment)
	if err != nil {
		return fmt.Errorf("no baseline: %w", err)
	}
	b := e.outcomes.Baseline
	for i, input := range e.trace.input {
		first, between, last := timing.Alone(model, min(input, sim.MaxTokens), e.trace.output[i])
		b.TTFT[i], b.TPOT[i], b.E2E[i] = 1000*first, 1000*between, 1000*last
	}
	e.baselineOf = key
	return nil
}
