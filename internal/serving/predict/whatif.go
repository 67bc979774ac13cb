package predict

import (
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// whatIfMargin is the search_margin of a what-if, which makes hundreds of searches.
const whatIfMargin = 2

// WhatIf is a grid of variations on a study. Its points run through the speed-ups, then the confidences, and fastest through the limits.
type WhatIf struct {
	Speedups, Confidences []float64
	// Limits has factors on the SLO's bounds, by latency. Each one must be at least as loose as the first, and none looser than the last.
	Limits []map[string]float64
}

// Offer is a fleet that passes at some point of a grid.
type Offer struct {
	// Config is its row's place in the configs.
	Config int
	// GPUs counts what it pays for, by type.
	GPUs map[string]int
}

// within reports whether the offer needs no more of any GPU than the other, and fewer of some. No prices can then make it the dearer.
func (o Offer) within(other Offer) bool {
	fewer := false
	for name, count := range o.GPUs {
		if count > other.GPUs[name] {
			return false
		}
		fewer = fewer || count < other.GPUs[name]
	}
	return fewer || len(o.GPUs) < len(other.GPUs)
}

// Explore returns, for each point, the passing fleets that some set of prices makes the cheapest, with those that tie with them.
// A fleet is simulated once for each speed-up and confidence, and that run is judged by all the limits.
func (w WhatIf) Explore(ctx context.Context, o Options, configs, trace *table.Table) ([][]Offer, error) {
	points := make([][]Offer, len(w.Speedups)*len(w.Confidences)*len(w.Limits))
	err := parallel.For(len(w.Speedups)*len(w.Confidences), func(i int) error {
		offered, err := workload.Speedup(trace, w.Speedups[i/len(w.Confidences)])
		if err != nil {
			return err
		}
		x, err := w.newExplorer(o, configs, offered, w.Confidences[i%len(w.Confidences)])
		for limit := 0; err == nil && limit < len(w.Limits); limit++ {
			points[i*len(w.Limits)+limit], err = x.offers(ctx, limit)
		}
		return err
	})
	return points, err
}

// explorer searches the points that share a trace and a confidence.
type explorer struct {
	*Sweep
	limits     []map[string]float64
	judges     []*metrics.Judge
	confidence float64
	// verdicts has, for each config that was simulated, whether it passes under each of the limits.
	verdicts map[int][]bool
}

func (w WhatIf) newExplorer(o Options, configs, trace *table.Table, confidence float64) (*explorer, error) {
	o.Search = Exhaustive
	sweep, err := NewSweep(o, configs, trace)
	if err != nil {
		return nil, err
	}
	x := &explorer{Sweep: sweep, limits: w.Limits, confidence: confidence, verdicts: map[int][]bool{}}
	bound := o.SLO.Bound(o.Params)
	for _, factors := range w.Limits {
		o.SLO, _ = bound.ScaleLimits(factors)
		e, err := o.evaluator(sweep.configs, sweep.trace)
		if err != nil {
			return nil, err
		}
		x.judges = append(x.judges, e.Judge)
	}
	return x, nil
}

func (x *explorer) offer(config int) Offer {
	offer := Offer{config, map[string]int{}}
	for _, pool := range x.configs.candidate(config).Paid() {
		offer.GPUs[pool.GPU.Name] += pool.GPUs()
	}
	return offer
}

func (x *explorer) offers(ctx context.Context, limit int) (offers []Offer, err error) {
	beaten := func(offer Offer) bool {
		return slices.ContainsFunc(offers, func(o Offer) bool { return o.within(offer) })
	}
	for _, f := range x.configs.families {
		open := slices.DeleteFunc(slices.Clone(f.rows), func(config int) bool { return beaten(x.offer(config)) })
		sizes := make([]search.Size, len(open))
		for i, config := range open {
			sizes[i] = x.configs.sizes[config]
		}
		frontier, err := search.Frontier(sizes, whatIfMargin, func(i int) (bool, error) { return x.passes(ctx, open[i], limit) })
		if err != nil {
			return nil, err
		}
		for _, i := range frontier {
			offers = append(offers, x.offer(open[i]))
		}
	}
	return slices.DeleteFunc(slices.Clone(offers), beaten), nil
}

func (x *explorer) passes(ctx context.Context, config, limit int) (passes bool, err error) {
	if x.verdicts[config] == nil {
		x.verdicts[config], err = x.judgeAll(ctx, config)
		if err != nil {
			return false, err
		}
	}
	return x.verdicts[config][limit], nil
}

// judgeAll is Evaluator.Passes under each of the limits.
func (x *explorer) judgeAll(ctx context.Context, config int) ([]bool, error) {
	c, e := x.newCase(config, x.configs.familyOf[config].trace), x.evaluator
	defer x.release(c)
	if x.confidence != results.PlainConfidence {
		exposure, err := e.exposure(ctx, c.Candidate, c.Trace)
		if err != nil {
			return nil, err
		}
		e.scenario = exposure.at(x.confidence)
	}
	passes := slices.Repeat([]bool{true}, len(x.judges))
	pace, err := x.narrow(ctx, e, c, c.Trace, passes)
	if err != nil || !slices.Contains(passes, true) || !e.sustains(c.Trace) || pace.Settled() {
		return passes, err
	}
	longer, err := c.Trace.repeated(math.Ceil(sustainedLatencies * pace.MeanLatencyS / pace.SpanS))
	if err == nil && longer != nil {
		pace, err = x.narrow(ctx, e, c, longer, passes)
	}
	if longer == nil || pace.FallsBehind() != "" {
		clear(passes)
	}
	return passes, err
}

// narrow simulates a case on a trace, and clears the passes of the limits that this run misses.
func (x *explorer) narrow(ctx context.Context, e Evaluator, c *Case, trace *Trace, passes []bool) (metrics.Pace, error) {
	judge := func(limit int) *metrics.Judge {
		if trace != c.Trace {
			return x.judges[limit].Repeated()
		}
		return x.judges[limit]
	}
	e.Judge, e.StopEarly = judge(len(passes)-1), true
	v, err := e.Run(ctx, c.Candidate, trace, c.Buffers, sim.Observer{})
	if err != nil || v.Unfit != "" || v.Abandoned != "" || v.failureRate() > x.options.MaxFailureRate {
		clear(passes)
		return metrics.Pace{}, err
	}
	row := e.blank()
	row.Config = c.Config
	if e.Judge.ReadsFigures() {
		row.Figures = v.Outcomes.Figures()
	}
	// A pass holds for all looser limits, and a miss for all tighter ones, so the ends and the middle settle the most.
	settled := make([]bool, len(passes))
	order := []int{0, len(passes) - 1, len(passes) / 2}
	for limit := range passes {
		order = append(order, limit)
	}
	for _, limit := range order {
		if settled[limit] || !passes[limit] {
			continue
		}
		e.Judge = judge(limit)
		verdict, err := e.judge(&row, c.Candidate, v)
		if err != nil {
			return metrics.Pace{}, err
		}
		for other := range passes {
			if verdict.Passes && x.noLooser(limit, other) || !verdict.Passes && x.noLooser(other, limit) {
				settled[other], passes[other] = true, passes[other] && verdict.Passes
			}
		}
	}
	return v.pace(), nil
}

func (x *explorer) noLooser(limit, than int) bool {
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

// Interval simulates one config in the scenario of each likelihood, which its row has as its confidence. The real
// deployment is that likely to do at least as well. The result is nil if the error is not known.
func Interval(ctx context.Context, o Options, config, trace *table.Table) (*table.Table, error) {
	o.Search = Exhaustive
	s, err := NewSweep(o, config, trace)
	if err != nil || s.evaluator.Errors == nil {
		return nil, err
	}
	c, e := s.newCase(0, s.configs.familyOf[0].trace), s.evaluator
	exposure, err := e.exposure(ctx, c.Candidate, c.Trace)
	if err != nil {
		return nil, err
	}
	var rows []table.Record
	for _, likelihood := range []float64{0.05, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95} {
		e.scenario = exposure.at(likelihood)
		p, err := e.predict(ctx, c)
		if err != nil {
			return nil, err
		}
		p.row.Config = s.configs.table.Only(fleet.NameColumn).Record(0)
		record := p.row.Record()
		record.Set(results.ConfidenceColumn, table.FloatValue(likelihood))
		rows = append(rows, record)
	}
	return table.FromRecords(rows...)
}
