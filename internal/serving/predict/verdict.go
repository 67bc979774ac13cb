package predict

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// sustainedLatencies is how many mean latencies a trace that is too short is repeated to last.
const sustainedLatencies = 3 * metrics.SettlingLatencies

// Case is a candidate on a trace, with the memory to simulate it in.
type Case struct {
	Candidate *fleet.Candidate
	// Config has those of the candidate's cells that the SLO reads.
	Config  table.Record
	Trace   *Trace
	Buffers *Buffers

	// finished, if set, is shown the plain prediction on the trace as it is, if that ran to its end.
	finished func(*Case, *Evaluation) error
	// exposure is found when it is first needed.
	exposure *exposure
}

// Verdict says whether a candidate is at least so likely to meet the SLO.
type Verdict struct {
	Confidence float64
	Passes     bool
	// Reason says what it missed, and Margin by how much it passed: see metrics.Verdict.
	Reason string
	Margin float64
	// Abandoned says that the miss was certain before the simulation had ended.
	Abandoned bool
	// Unfit says that the candidate could not run at all, and Swamped that this was for having too many requests at once.
	Unfit, Swamped bool
	// MeanReplicas is what the simulation paid for, if it ran to its end.
	MeanReplicas float64
}

// explain gives the reason for a miss, with what it says about the likelihood.
func (v Verdict) explain() string {
	if v.Unfit || v.Confidence == results.PlainConfidence {
		return v.Reason
	}
	return "under " + readable.Percent(v.Confidence) + " likely to hold: " + v.Reason
}

// Confidence is the likelihood that the evaluator's verdicts ask for: the SLO's, if any error is known.
func (e Evaluator) Confidence() float64 {
	if e.Errors == nil || e.Judge == nil || !e.Judge.SLO().Given() {
		return results.PlainConfidence
	}
	return max(e.Judge.SLO().Confidence, results.PlainConfidence)
}

func (e Evaluator) cautious() bool { return e.Confidence() > results.PlainConfidence }

// sustains reports whether verdicts on a trace are about traffic that goes on. A closed loop cannot fall behind.
func (e Evaluator) sustains(trace *Trace) bool {
	return e.Judge.SLO().Given() && e.Judge.SLO().Sustained && !e.Reference && trace.span() > 0
}

// Passes says whether a candidate meets the SLO with the given confidence, on sustained traffic unless the SLO is for
// one pass. That takes one simulation, which stops once it must miss, and a second if the trace is too short to tell.
func (e Evaluator) Passes(ctx context.Context, c *Case, confidence float64) (Verdict, error) {
	var err error
	e.scenario, err = e.scenarioAt(ctx, c, confidence)
	if err != nil {
		return Verdict{}, err
	}
	verdict, pace, err := e.try(ctx, c, c.Trace)
	if err == nil && verdict.Passes {
		verdict, err = e.sustain(ctx, c, verdict, pace)
	}
	if !verdict.Passes && !verdict.Unfit && confidence > results.PlainConfidence {
		verdict.Reason += " (" + e.scenario.describe(c.Candidate.Split()) + ")"
	}
	verdict.Confidence = confidence
	return verdict, err
}

// try simulates and judges the candidate on a trace, with no more figures than the SLO reads.
func (e Evaluator) try(ctx context.Context, c *Case, trace *Trace) (Verdict, metrics.Pace, error) {
	e.StopEarly = true
	v, err := e.Run(ctx, c.Candidate, trace, c.Buffers, sim.Observer{})
	if err != nil {
		return Verdict{}, metrics.Pace{}, err
	}
	if reason := cmp.Or(v.Unfit, v.Abandoned); reason != "" {
		return Verdict{Reason: reason, Abandoned: true, Unfit: v.Unfit != "", Swamped: v.swamped}, metrics.Pace{}, nil
	}
	row := e.blank()
	row.Config = c.Config
	if e.Judge.ReadsFigures() {
		row.Figures = v.Outcomes.Figures()
	}
	verdict, err := e.judge(&row, c.Candidate, v)
	return verdict, v.pace(), err
}

// sustain takes a pass on the trace as it is. If that run did not settle, the trace is repeated and judged again.
func (e Evaluator) sustain(ctx context.Context, c *Case, once Verdict, pace metrics.Pace) (Verdict, error) {
	if !e.sustains(c.Trace) || pace.Settled() {
		return once, nil
	}
	longer, err := c.Trace.repeated(math.Ceil(sustainedLatencies * pace.MeanLatencyS / pace.SpanS))
	if err != nil {
		return Verdict{}, err
	}
	if longer == nil {
		return Verdict{Reason: "its backlog is still growing as the trace ends, and the trace is too large to repeat; set slo.sustained to false to judge one pass"}, nil
	}
	e.Judge = e.Judge.Repeated()
	verdict, pace, err := e.try(ctx, c, longer)
	if behind := pace.FallsBehind(); verdict.Passes && behind != "" {
		verdict = Verdict{Reason: behind}
	}
	if !verdict.Passes {
		verdict.Reason = fmt.Sprintf("%s, with the trace repeated to last %s", verdict.Reason, readable.Duration(metrics.Seconds(longer.span())))
	}
	return verdict, err
}

// Row simulates and judges a candidate. Its figures are the plain prediction on the trace as it is; its verdict is
// that of Passes, with the likelihood behind it. known are verdicts on this case that need not be found again.
func (e Evaluator) Row(ctx context.Context, c *Case, known ...Verdict) (results.Row, error) {
	p, err := e.predict(ctx, c)
	if err != nil || p.row.Judgement == nil {
		return p.row, err
	}
	verdictAt := func(confidence float64) (Verdict, error) {
		if i := slices.IndexFunc(known, func(v Verdict) bool { return v.Confidence == confidence }); i >= 0 {
			return known[i], nil
		}
		if confidence != results.PlainConfidence {
			return e.Passes(ctx, c, confidence)
		}
		verdict, err := e.sustain(ctx, c, p.verdict, p.pace)
		verdict.Confidence = confidence
		return verdict, err
	}
	var held, missed Verdict
	if p.verdict.Passes {
		held, missed, err = highestPassing(upToFirstMiss(e.confidences(), known), verdictAt)
	}
	if err == nil && !held.Passes && e.cautious() && !p.verdict.Unfit {
		held, err = lastPassing([]float64{0.1, 0.3}, verdictAt)
	}
	e.conclude(&p, held, missed)
	return p.row, err
}

// lastPassing is highestPassing from the bottom up, for a fleet that misses as predicted. Most of those miss by far.
func lastPassing(confidences []float64, verdictAt func(float64) (Verdict, error)) (held Verdict, err error) {
	for _, confidence := range confidences {
		verdict, err := verdictAt(confidence)
		if err != nil || !verdict.Passes {
			return held, err
		}
		held = verdict
	}
	return held, nil
}

// confidences are the steps, from the plain prediction up, to which a likelihood is rounded down.
func (e Evaluator) confidences() []float64 {
	if !e.cautious() {
		return []float64{results.PlainConfidence}
	}
	steps := []float64{results.PlainConfidence, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, e.Confidence()}
	slices.Sort(steps)
	return slices.Compact(steps)
}

// upToFirstMiss leaves out the confidences above one at which a case is known to miss.
func upToFirstMiss(confidences []float64, known []Verdict) []float64 {
	return slices.DeleteFunc(confidences, func(confidence float64) bool {
		return slices.ContainsFunc(known, func(v Verdict) bool { return !v.Passes && v.Confidence < confidence })
	})
}

// highestPassing returns the verdicts at the highest of some ascending confidences that passes, and at the next. Each is zero if
// there is none. A pass costs a whole simulation, so it comes down from the top for as long as the misses cost less, and then bisects.
func highestPassing(confidences []float64, verdictAt func(float64) (Verdict, error)) (held, missed Verdict, err error) {
	low, high := -1, len(confidences)
	for next := high - 1; high-low > 1; {
		verdict, err := verdictAt(confidences[next])
		if err != nil {
			return held, missed, err
		}
		if verdict.Passes {
			low, held = next, verdict
		} else {
			high, missed = next, verdict
		}
		next = (low + high) / 2
		if verdict.Abandoned {
			next = high - 1
		}
	}
	return held, missed, nil
}

// conclude gives a prediction its verdict, from those at the highest confidence that held and the lowest that did not.
func (e Evaluator) conclude(p *prediction, held, missed Verdict) {
	row := &p.row
	if p.verdict.Passes && held.Confidence < e.Confidence() {
		e.Judge.Reject(row, missed.explain())
	}
	if held.Passes && held.Confidence >= results.PlainConfidence && p.sustained {
		// These doubts have been tested.
		row.Caveats = slices.DeleteFunc(row.Caveats, func(c results.Caveat) bool { return c.Code == results.GrowingQueue || c.Code == results.ShortTrace })
	}
	if !e.cautious() {
		return
	}
	row.Simulation.Confidence = results.Number(0)
	if held.Passes {
		row.Simulation.Confidence = results.Number(held.Confidence)
	}
	if row.Meets() {
		row.Simulation.Margin = results.Number(held.Margin)
	}
}

// probe is Row for less: a miss may have no figures, and a pass is shown only to be as likely as the SLO asks.
func (e Evaluator) probe(ctx context.Context, c *Case) (results.Row, error) {
	if !e.cautious() {
		return e.Row(ctx, c)
	}
	verdict, err := e.Passes(ctx, c, e.Confidence())
	if err != nil || !verdict.Passes && !verdict.Unfit {
		return e.VerdictRow(verdict, c.Trace.Len()), err
	}
	p, err := e.predict(ctx, c)
	if err == nil && p.verdict.Passes {
		e.conclude(&p, verdict, verdict)
	}
	return p.row, err
}

// VerdictRow is the row, without figures, of a probe that Passes alone has judged.
func (e Evaluator) VerdictRow(v Verdict, requests int) results.Row {
	row := e.blank()
	row.Requests, row.Judgement.Meets = results.Count(requests), results.Flag(v.Passes)
	if v.Passes {
		row.Simulation.Confidence = results.Number(v.Confidence)
	} else {
		row.Reason = v.explain()
	}
	return row
}
