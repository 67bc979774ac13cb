package sizing

import (
	"cmp"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Findings are those of a finished search.
type Findings struct {
	// Sweep is of the configs in Results, for their details and warnings.
	*predict.Sweep
	// Rows has each group's winner or nearest miss, the winner with one size less, and any cheaper fleet that the plain
	// prediction allows, from the cheapest up. Judged has a row for each simulation of the whole trace.
	Rows, Judged *table.Table
	// Candidates is how many the search stands for, and ShortRuns how many of them it scored on an excerpt.
	Candidates int64
	ShortRuns  int
}

type finding struct {
	config table.Record
	row    []byte
	// cheapest is nil unless it stands for its group.
	cheapest *results.Cheapest
	won      bool
}

func (g *group) record(c candidate) table.Record { return g.spaces[c.Space].Record(c.Point) }

func (g *group) count() (candidates int64) {
	for _, space := range g.spaces {
		candidates += space.Count()
	}
	return candidates
}

func (g *group) findings() (all []finding) {
	sure, plain := g.found[0], g.found[1]
	if sure.Row != nil {
		cheapest := &results.Cheapest{Candidates: results.Count(g.count()), Proven: results.Flag(sure.Proven), Limit: sure.Limit}
		all = append(all, finding{g.record(sure.Best), sure.Row, cheapest, sure.Won})
	}
	if plain.Won && (sure.Row == nil || plain.Best != sure.Best) {
		all = append(all, finding{config: g.record(plain.Best), row: plain.Row})
	}
	for _, smaller := range sure.Smaller {
		if !plain.Won || smaller.Candidate != plain.Best {
			all = append(all, finding{config: g.record(smaller.Candidate), row: g.evaluator.VerdictRow(smaller.Verdict, g.trace.Len()).Encode()})
		}
	}
	return all
}

// Findings gathers the results, once every round has been collected.
func (s *Search) Findings() (f Findings, err error) {
	var all []finding
	var configs, rows, judged table.Builder
	for _, g := range s.groups {
		all = append(all, g.findings()...)
		f.Candidates += g.count()
		f.ShortRuns += g.found[0].ShortRuns + g.found[1].ShortRuns
		for _, j := range slices.Concat(g.found[0].Judged, g.found[1].Judged) {
			row := g.evaluator.VerdictRow(j.Verdict, g.trace.Len())
			if j.Verdict.Confidence < g.evaluator.Confidence() { // A plain pass does not say that it meets the SLO.
				row.Judgement.Meets.Known = !j.Verdict.Passes
			}
			row.Config = g.record(j.Candidate)
			err = cmp.Or(err, judged.Add(row.Record()))
		}
	}
	if len(all) == 0 {
		return f, option.Errorf("configs", "no candidate meets the where of the configs")
	}
	slices.SortStableFunc(all, func(a, b finding) int {
		costA, costB := a.config.Get(fleet.CostColumn), b.config.Get(fleet.CostColumn)
		if costA.Valid != costB.Valid { // A null is NaN, which compares as the lowest.
			return cmp.Compare(costB.Number(), costA.Number())
		}
		return cmp.Compare(costA.Number(), costB.Number())
	})
	for _, one := range all {
		err = cmp.Or(err, configs.Add(one.config))
	}
	if err != nil {
		return f, err
	}
	f.Sweep, err = predict.NewSweep(s.options, configs.Table(), s.trace)
	if err != nil {
		return f, err
	}
	for i, one := range all {
		if err := f.Adopt(i, one.row); err != nil {
			return f, err
		}
	}
	plain := f.Results()
	for i, one := range all {
		row := results.FromRecord(plain.Record(i))
		row.Simulation.Pruned, row.Cheapest = results.Flag(one.won), cmp.Or(one.cheapest, &results.Cheapest{})
		err = cmp.Or(err, rows.Add(row.Record()))
	}
	f.Rows, f.Judged = rows.Table(), judged.Table()
	return f, err
}
