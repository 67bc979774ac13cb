package predict

import (
	"cmp"
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

// prediction is the plain simulation of a case, judged on one pass of its trace.
type prediction struct {
	row     results.Row
	verdict Verdict
	pace    metrics.Pace
	// sustained says that its final verdict is about traffic that goes on.
	sustained bool
}

// blank returns a row with the parts that all of the evaluator's have, and no figures.
func (e Evaluator) blank() results.Row {
	row := results.Row{Source: results.Simulated, Simulation: &results.Simulation{}}
	if e.Judge != nil {
		row.Judgement = e.Judge.Blank()
	}
	if e.Baseline != nil {
		row.Slowdowns = &results.Latencies{}
	}
	return row
}

func (e Evaluator) predict(ctx context.Context, c *Case) (prediction, error) {
	v, err := e.Run(ctx, c.Candidate, c.Trace, c.Buffers, sim.Observer{})
	if err != nil {
		return prediction{}, err
	}
	p := prediction{row: e.blank(), verdict: Verdict{Unfit: v.Unfit != ""}, sustained: e.sustains(c.Trace)}
	row := &p.row
	row.Config, row.Requests = c.Config, results.Count(c.Trace.Len())
	if v.Abandoned == "" {
		figures := v.Outcomes.Figures()
		figures.Slowdowns = cmp.Or(figures.Slowdowns, row.Slowdowns)
		row.Figures = figures
	}
	if e.cautious() {
		_, _, sort := e.errorsOf(c.Candidate)
		row.Simulation.ErrorBasis = string(sort)
	}
	if reason := cmp.Or(v.Unfit, v.Abandoned); reason != "" {
		e.Judge.Reject(row, reason)
		row.Doubt(v.Caveats...)
		return p, nil
	}
	if c.finished != nil {
		if err := c.finished(c, v); err != nil {
			return p, err
		}
	}
	p.pace = v.pace()
	if v.Backlog > 0 {
		row.Doubt(results.Caveatf(results.GrowingQueue, "its queue is still growing as the trace ends, with %d requests waiting, so a longer trace may do worse", v.Backlog))
	}
	if p.pace.Short() {
		row.Doubt(results.Caveatf(results.ShortTrace,
			"the trace lasts less than %d times its mean latency, so the cluster spends much of it filling up and a longer one may do worse", metrics.SettlingLatencies))
	}
	row.Doubt(v.Caveats...)
	p.verdict, err = e.judge(row, c.Candidate, v)
	if err != nil || c.Trace.Concurrency > 0 {
		return p, err
	}
	hidden, err := e.Judge.HiddenMisses(*row, c.Trace.Table, v.Outcomes)
	row.Doubt(hidden...)
	return p, err
}

// total adds what the outcomes do not say to a finished simulation's row.
func (v *Evaluation) total(row *results.Row, c *fleet.Candidate) {
	row.Simulation.Preemptions = results.Count(v.Preemptions)
	v.usage(row, c)
	row.Config = fleet.AsUsed(row.Config, row.Simulation)
	if c.PrefixCache && (v.trace.BlockTokens > 0 || v.trace.CachedTokens != nil) {
		row.PrefixHitRatio = results.Number(float64(v.cachedTokens) / float64(v.inputTokens))
	}
}

// judge applies the SLO to a finished simulation's row.
func (e Evaluator) judge(row *results.Row, c *fleet.Candidate, v *Evaluation) (Verdict, error) {
	v.total(row, c)
	verdict, err := e.Judge.Apply(row, v.trace.Table, v.Outcomes)
	if err == nil && verdict.Meets && slices.Contains(v.Outcomes.Status, metrics.Unfinished) {
		e.Judge.Reject(row, "the cluster deadlocked, and some requests never finished")
	}
	return Verdict{Passes: row.Meets(), Reason: row.Reason, Margin: verdict.Margin, MeanReplicas: v.MeanReplicas}, err
}

func (v *Evaluation) pace() metrics.Pace {
	return v.Outcomes.Pace(func(i int) float64 { return v.trace.seconds(v.trace.At(i).Arrival) })
}
