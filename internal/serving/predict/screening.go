package predict

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Evaluator is the one that the sweep's options describe.
func (s *Sweep) Evaluator() Evaluator { return s.evaluator }

// TraceOf returns the requests that a config is offered.
func (s *Sweep) TraceOf(config int) *Trace { return s.configs.familyOf[config].trace }

// Adapt gives a candidate the defaults that depend on the trace. given has the cells that it was made from.
func (t *Trace) Adapt(c *fleet.Candidate, given table.Record) {
	if t.Priorities != nil {
		given = slices.Clone(given)
		prioritize(c, &given)
	}
}

// Excerpt returns the stretch of a trace with the most tokens a second, for short runs. A short trace is its own excerpt.
func (t *Trace) Excerpt() (*Trace, error) {
	const share, fewest, shortest = 20, 600, 30 * time.Second
	n := max(t.Len()/share, fewest, 4*t.Concurrency)
	if t.BlockTokens > 0 { // A prefix cache takes time to fill.
		n *= 2
	}
	if span := t.span(); span > 0 {
		n = max(n, int(min(float64(t.Len())/3, float64(t.Len())*float64(shortest)/float64(span))))
	}
	if 2*n > t.Len() {
		return t, nil
	}
	// Prompt and output tokens each count by their share of the trace's.
	var totals, inWindow [2]float64
	for i := range t.Len() {
		totals[0], totals[1] = totals[0]+float64(t.input[i]), totals[1]+float64(t.output[i])
	}
	busiest, most := 0, 0.0
	for i := 0; i < t.Len() && t.span() > 0; i++ {
		inWindow[0], inWindow[1] = inWindow[0]+float64(t.input[i]), inWindow[1]+float64(t.output[i])
		first := i + 1 - n
		if first < 0 {
			continue
		}
		if load := (inWindow[0]/totals[0] + inWindow[1]/totals[1]) / (t.arrivals[i] - t.arrivals[first]); load > most {
			busiest, most = first, load
		}
		inWindow[0], inWindow[1] = inWindow[0]-float64(t.input[first]), inWindow[1]-float64(t.output[first])
	}
	return NewTrace(t.Table.Slice(busiest, busiest+n), t.clients)
}

// Score is how a candidate did in a short run. It decides nothing by itself.
type Score struct {
	// Margin is that of metrics.Verdict: below 0 for a miss, and -Inf if the candidate cannot run.
	Margin       float64
	MeanLatencyS float64
}

// scenarioAt is nil for the plain prediction.
func (e Evaluator) scenarioAt(ctx context.Context, c *Case, confidence float64) (*scenario, error) {
	if confidence == results.PlainConfidence {
		return nil, nil
	}
	if c.exposure == nil {
		x, err := e.exposure(ctx, c.Candidate, c.Trace)
		if err != nil {
			return nil, err
		}
		c.exposure = &x
	}
	return c.exposure.at(confidence), nil
}

// TTFTFactor is how many times as long as predicted a candidate takes over a prompt, in the scenario of some confidence.
func (e Evaluator) TTFTFactor(c *fleet.Candidate, confidence float64) float64 {
	if confidence == results.PlainConfidence {
		return 1
	}
	main, _, _ := e.errorsOf(c)
	return exposure{ttft: main.Prefill}.at(confidence).ttft
}

// shortRun simulates the whole of a case in the evaluator's scenario, and judges it by the limits that do not grow with a trace.
func (e Evaluator) shortRun(ctx context.Context, c *Case) (*Evaluation, results.Row, Verdict, error) {
	e.StopEarly, e.Judge = false, e.Judge.Repeated()
	row := e.blank()
	v, err := e.Run(ctx, c.Candidate, c.Trace, c.Buffers, sim.Observer{})
	if err != nil || v.Unfit != "" {
		return v, row, Verdict{Unfit: true}, err
	}
	row.Config = c.Config
	if e.Judge.ReadsFigures() {
		row.Figures = v.Outcomes.Figures()
	}
	verdict, err := e.judge(&row, c.Candidate, v)
	return v, row, verdict, err
}

// Screen scores a candidate on an excerpt, in the scenario of some confidence. It adds credit to the margin, for an excerpt that is harder than its trace.
func (e Evaluator) Screen(ctx context.Context, c *Case, confidence, credit float64) (score Score, err error) {
	e.scenario, err = e.scenarioAt(ctx, c, confidence)
	if err != nil {
		return score, err
	}
	if e.scenario != nil {
		e.scenario.rate = 1 // An excerpt is the busiest stretch already.
	}
	v, _, verdict, err := e.shortRun(ctx, c)
	if verdict.Unfit {
		return Score{Margin: math.Inf(-1)}, err
	}
	const nearMiss = -0.001
	if !verdict.Passes { // It may have missed something that has no margin.
		verdict.Margin = min(verdict.Margin, nearMiss)
	}
	pace := v.pace()
	score = Score{verdict.Margin + credit, pace.MeanLatencyS}
	if e.sustains(c.Trace) && !pace.Short() && pace.FallsBehind() != "" {
		score.Margin = min(score.Margin, nearMiss)
	}
	return score, err
}

// BindingLimit names what a candidate runs into first on an excerpt as the load rises, at the SLO's confidence. That is
// the cache if a far larger one would put the miss right. It is empty if the candidate cannot run or never misses.
func (e Evaluator) BindingLimit(ctx context.Context, c *Case) (results.Limit, error) {
	const largerCache, mostLoad = 8, 1000
	s, err := e.scenarioAt(ctx, c, e.Confidence())
	if err != nil {
		return "", err
	}
	if s == nil {
		s = exposure{}.at(results.PlainConfidence)
	}
	e.scenario, s.rate = s, 1
	for rise := 0.1; s.rate < mostLoad; rise *= 1.5 {
		v, row, verdict, err := e.shortRun(ctx, c)
		if err != nil || verdict.Unfit {
			return "", err
		}
		if verdict.Passes {
			s.rate *= 1 + rise
			continue
		}
		limit, err := e.Judge.MostMissed(c.Trace.Table, v.Outcomes, row.Record())
		if err != nil {
			return "", err
		}
		s.main.cache, s.decode.cache = largerCache*s.main.cache, largerCache*s.decode.cache
		_, _, roomier, err := e.shortRun(ctx, c)
		if roomier.Passes {
			limit = results.CacheLimit
		}
		return limit, err
	}
	return "", nil
}

// Adopt is Collect for a row that a search outside the sweep has found.
func (s *Sweep) Adopt(config int, encoded []byte) error {
	f := finding{reported{config: config}, s.evaluator.blank()}
	if err := f.row.Decode(encoded); err != nil {
		return err
	}
	err := s.add(&s.results, &f)
	s.reported = append(s.reported, f.reported)
	return err
}
