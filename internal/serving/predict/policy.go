package predict

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
)

const (
	// A trace with more requests than this is searched on its busiest day first.
	mostUnrehearsed = 1_000_000
	// targetStep is the ratio of each target to the next that is tried.
	targetStep = 1.08
)

// policySearch fills in what a family's autoscale leaves open. It finds the smallest fixed fleet that passes, which
// is the size at the start and by default the largest. Then, for a few values of min_replicas, it finds the
// leanest target or schedule that passes, and keeps the cheapest of those.
type policySearch struct {
	*Sweep
	config int
	open   fleet.Candidate
	// rehearsal is the busiest day of a long trace, or else the whole. Only verdicts on the whole are reported.
	whole, rehearsal *Trace
	verdicts         map[trial]Verdict
	// tried has the candidates that were judged on the whole trace, in that order.
	tried []*fleet.Candidate
}

type trial struct {
	candidate fleet.Candidate
	trace     *Trace
}

// ladder is policies that differ in one thing, from the leanest to the safest.
type ladder []*fleet.Candidate

// searchesPolicy reports whether a config's autoscale is left to a search that the sweep can make.
func (s *Sweep) searchesPolicy(config int) bool {
	return s.configs.familyOf[config].shared.Open() != nil && s.options.SLO.Given() && s.options.Search != ByRate
}

// searchPolicy reports the cheapest policy that it finds or else the safest, and the fixed fleet beside it.
func (s *Sweep) searchPolicy(ctx context.Context, config int) (found, probes []finding, err error) {
	f := s.configs.familyOf[config]
	if config != f.rows[0] {
		return nil, nil, nil // The search sets replicas, in which alone the rows differ.
	}
	p := &policySearch{Sweep: s, config: config, open: f.shared, whole: f.trace, verdicts: map[trial]Verdict{}}
	p.rehearsal, err = f.trace.busiestDay()
	if err != nil {
		return nil, nil, err
	}
	fixed, passes, err := p.smallestFixed(ctx)
	if err != nil {
		return nil, nil, err
	}
	shown := []*fleet.Candidate{fixed}
	if passes {
		policy, err := p.cheapestPolicy(ctx, fixed.Main.Replicas)
		if err != nil {
			return nil, nil, err
		}
		shown = []*fleet.Candidate{policy}
		if !s.configs.lists(fixed) {
			shown = append(shown, fixed)
		}
	}
	for _, c := range shown {
		row, err := p.row(ctx, c)
		if err != nil {
			return nil, nil, err
		}
		found = append(found, finding{reported{config: config, rescaled: c}, row})
	}
	for _, c := range p.tried {
		probes = append(probes, finding{reported{config: config, rescaled: c}, s.evaluator.VerdictRow(p.verdicts[trial{*c, p.whole}], p.whole.Len())})
	}
	return found, probes, nil
}

// repeatsFixedFleet reports whether the search for another policy has already reported this fleet.
func (s *Sweep) repeatsFixedFleet(f finding) bool {
	if f.rescaled == nil || f.rescaled.Autoscales() {
		return false
	}
	cells := func(r reported) string {
		config, _ := r.rescaled.Rescaled(s.configs.table.Record(r.config)) // add reports an error
		return searchKey(config)
	}
	return slices.ContainsFunc(s.reported, func(earlier reported) bool {
		return earlier.rescaled != nil && earlier.rescaled.ID() == f.rescaled.ID() && cells(earlier) == cells(f.reported)
	})
}

// busiestDay returns the trace itself unless it has several days and many requests.
func (t *Trace) busiestDay() (*Trace, error) {
	if t.Len() <= mostUnrehearsed || t.span().Seconds() < 2*workload.DayS {
		return t, nil
	}
	from, err := workload.Busiest(t.Table, workload.DayS)
	if err != nil {
		return nil, err
	}
	day, err := workload.Window(t.Table, from, from+workload.DayS)
	if err != nil {
		return nil, err
	}
	return NewTrace(day, t.clients)
}

// rescaledCase is newCase for a config with the sizes and autoscale of c, if that is set. Release it even after an error.
func (s *Sweep) rescaledCase(config int, c *fleet.Candidate, trace *Trace) (*Case, error) {
	one := s.newCase(config, trace)
	if c == nil {
		return one, nil
	}
	cells, err := c.Rescaled(s.configs.table.Record(config))
	one.Candidate = c
	for i, cell := range one.Config {
		one.Config[i].Value = cells.Get(cell.Name)
	}
	return one, err
}

func (p *policySearch) verdict(ctx context.Context, c *fleet.Candidate, trace *Trace) (Verdict, error) {
	verdict, known := p.verdicts[trial{*c, trace}]
	if known {
		return verdict, nil
	}
	key := c.ID() + p.key(p.config)
	if trace == p.whole {
		p.tried = append(p.tried, c)
	} else {
		key += " busiest day"
	}
	verdict, err := p.storedVerdict(p.Confidence(), key, func() (Verdict, error) {
		one, err := p.rescaledCase(p.config, c, trace)
		defer p.release(one)
		if err != nil {
			return Verdict{}, err
		}
		return p.evaluator.Passes(ctx, one, p.Confidence())
	})
	p.verdicts[trial{*c, trace}] = verdict
	return verdict, err
}

// row claims no more confidence for a pass than the search has shown.
func (p *policySearch) row(ctx context.Context, c *fleet.Candidate) (results.Row, error) {
	verdict, err := p.verdict(ctx, c, p.whole)
	if err != nil {
		return results.Row{}, err
	}
	return p.storedRow(c.ID()+p.key(p.config), func() (results.Row, error) {
		one, err := p.rescaledCase(p.config, c, p.whole)
		defer p.release(one)
		if err != nil {
			return results.Row{}, err
		}
		e := p.evaluator
		e.StopEarly = false
		if !verdict.Passes {
			return e.Row(ctx, one, verdict)
		}
		predicted, err := e.predict(ctx, one)
		if err == nil {
			e.conclude(&predicted, verdict, verdict)
		}
		return predicted.row, err
	})
}

// firstPassing returns the lowest of n positions whose candidate passes on a trace, or n. It looks outwards from a guess.
func (p *policySearch) firstPassing(ctx context.Context, trace *Trace, n, guess int, at func(int) *fleet.Candidate) (int, error) {
	return search.Near(n, guess, func(i int) (bool, error) {
		verdict, err := p.verdict(ctx, at(i), trace)
		return verdict.Passes, err
	})
}

// smallestFixed returns the largest that it tried if none passes.
func (p *policySearch) smallestFixed(ctx context.Context) (c *fleet.Candidate, passes bool, err error) {
	const mostReplicas = 4096
	sizes, at := max(mostReplicas, p.open.Autoscale.Max), func(i int) *fleet.Candidate { return p.open.Fixed(i + 1) }
	if one, err := p.verdict(ctx, at(0), p.rehearsal); err != nil || one.Unfit && !one.Swamped {
		return at(0), false, err
	}
	i, err := p.firstPassing(ctx, p.rehearsal, sizes, 0, at)
	if err == nil {
		i, err = p.firstPassing(ctx, p.whole, sizes, i, at)
	}
	return at(min(i, sizes-1)), i < sizes, err
}

// cheapestPolicy returns the safest that it tried if none passes.
func (p *policySearch) cheapestPolicy(ctx context.Context, fixed int) (*fleet.Candidate, error) {
	most := cmp.Or(p.open.Autoscale.Max, max(fixed, p.open.Autoscale.Min))
	var best, latest ladder
	rung, bestRung, lowest := -1, 0, math.Inf(1)
	for _, least := range p.minimums(min(fixed, most)) {
		if float64(least) >= lowest {
			break
		}
		latest = p.ladder(least, most, fixed)
		if rung < 0 {
			rung = len(latest) / 3
		}
		var err error
		rung, err = p.firstPassing(ctx, p.rehearsal, len(latest), rung, func(i int) *fleet.Candidate { return latest[i] })
		if err != nil {
			return nil, err
		}
		if rung == len(latest) {
			continue
		}
		if mean := p.verdicts[trial{*latest[rung], p.rehearsal}].MeanReplicas; mean < lowest {
			best, bestRung, lowest = latest, rung, mean
		}
	}
	if best == nil {
		return latest[len(latest)-1], nil
	}
	if p.open.Autoscale.Min == fleet.OpenMin { // A floor at the fixed fleet's size is the last resort.
		best = append(slices.Clip(best), p.ladder(min(fixed, most), most, fixed)[0])
	}
	rung, err := p.firstPassing(ctx, p.whole, len(best), bestRung, func(i int) *fleet.Candidate { return best[i] })
	return best[min(rung, len(best)-1)], err
}

// minimums lists the values of min_replicas to try, in rising order.
func (p *policySearch) minimums(most int) (values []int) {
	if given := p.open.Autoscale.Min; given != fleet.OpenMin {
		return []int{given}
	}
	for _, eighths := range []int{0, 1, 2, 3, 4, 6, 8} {
		values = append(values, max(most*eighths/8, 1))
	}
	return slices.Compact(values)
}

func (p *policySearch) ladder(least, most, fixed int) (policies ladder) {
	a := p.open.Autoscale
	a.Min, a.Max = least, most
	start := min(max(fixed, least), most)
	switch {
	case a.Policy == sim.Scheduled && a.Schedule == "":
		for _, a.Schedule = range schedules(p.whole, a, fixed) {
			policies = append(policies, p.open.With(a, start))
		}
	case a.Policy != sim.Scheduled && a.Target == 0:
		for _, a.Target = range targets(&p.open) {
			policies = append(policies, p.open.With(a, start))
		}
	default:
		policies = ladder{p.open.With(a, start)}
	}
	return policies
}

// targets lists round values of a candidate's metric, from the highest that can make sense.
func targets(c *fleet.Candidate) (values []float64) {
	highest, lowest := float64(2*c.MaxNumSeqs*c.Main.DP), 0.25
	switch c.Autoscale.Metric {
	case sim.Waiting:
		highest, lowest = 64, 0.01
	case sim.KVUsage:
		highest, lowest = 0.9, 0.001
	}
	for target := highest; target >= lowest; target /= targetStep {
		values = append(values, readable.Round(target, 2))
	}
	return slices.Compact(values)
}
