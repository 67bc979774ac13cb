// Package sizing finds the cheapest config that meets an SLO on each GPU type, among more candidates than could be listed.
//
// Bounds (bounds.go) rule candidates out for certain. Short runs on an excerpt of the trace (search.go, split.go) discard
// more, as a heuristic. Only the whole trace at the SLO's confidence lets a candidate win, and what is left of a budget
// checks the discarded ones (verify.go). Start with sizing.go; docs/sizing.md has the method in words.
package sizing

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The default budgets of one group, in simulated requests: where a pool may have any size, and where the configs list every size.
const openBudget, listedBudget = 1_000_000, 20_000_000

// maxRate bounds the requests a second, since each verdict simulates minutes of them.
const maxRate = 5000

// Search goes through two rounds of independent units, one for each group: at the SLO's confidence, and then as plainly
// predicted. Run may be called for different units at once. Collect must be called for every unit of a round before the next.
type Search struct {
	options predict.Options
	trace   *table.Table
	groups  []*group
}

// group is the spaces of one model and GPU type that have the same labels.
type group struct {
	spaces []*fleet.Space
	// cohort is the same for the groups that compete with each other, and key covers all that the group takes from the configs.
	cohort, key string
	budget      int64
	options     predict.Options
	evaluator   predict.Evaluator
	*traffic

	// found has the outcome of each round.
	found [Rounds]outcome
}

// traffic is the requests that one model is offered.
type traffic struct {
	trace, excerpt        *predict.Trace
	demand, excerptDemand *demand
	prepare               func() error
}

// Rounds is how many there are.
const Rounds = 2

// TrafficOf says what a trace has for a router to go by.
func TrafficOf(trace *table.Table) fleet.Traffic {
	return fleet.Traffic{Sessions: workload.Has(trace, workload.Session), Prefixes: workload.Has(trace, workload.Blocks)}
}

// New prepares to search configs, whose rows may be open, on a trace.
func New(o predict.Options, configs, trace *table.Table) (*Search, error) {
	o.Search = predict.Exhaustive
	if rate := workload.Rate(trace); o.SLO.Sustained && o.Concurrency == 0 && workload.Duration(trace) > 0 && rate > maxRate {
		return nil, option.Errorf("input", "`search: cheapest` takes at most %s requests a second, and this trace has %s; size a fleet for a share of the traffic, and multiply its replicas",
			readable.Number(maxRate), readable.Number(rate))
	}
	s := &Search{options: o, trace: trace}
	if err := s.divide(results.Configs(configs)); err != nil {
		return nil, option.Errorf("configs", "%w", err)
	}
	var examples table.Builder
	for _, g := range s.groups {
		if err := examples.Add(g.spaces[0].Record(g.spaces[0].Example())); err != nil {
			return nil, err
		}
	}
	sweep, err := predict.NewSweep(o, examples.Table(), trace)
	if err != nil {
		return nil, err
	}
	byTrace := map[*predict.Trace]*traffic{}
	for i, g := range s.groups {
		g.options, g.evaluator = o, sweep.Evaluator()
		g.evaluator.StopEarly = false
		own := sweep.TraceOf(i)
		if byTrace[own] == nil {
			byTrace[own] = g.newTraffic(own)
		}
		g.traffic, g.key, g.budget = byTrace[own], g.key+sweep.Key(i), listedBudget
		if o.SearchBudget != nil {
			g.budget = *o.SearchBudget
		} else if slices.ContainsFunc(g.spaces, func(space *fleet.Space) bool { return !space.Bounded() }) {
			g.budget = openBudget
		}
	}
	return s, nil
}

func (s *Search) divide(configs *table.Table) error {
	if configs.Len() == 0 || configs.Len() > fleet.MaxCandidates {
		return fmt.Errorf("there are %d configs, and a search takes 1 to %d", configs.Len(), fleet.MaxCandidates)
	}
	spaces, err := fleet.Spaces(configs, TrafficOf(s.trace))
	if err != nil {
		return err
	}
	groups := map[string]*group{}
	for _, space := range spaces {
		if c, _ := space.Candidate(space.Example()); c.Autoscales() {
			return errors.New("`search: cheapest` needs costs that are known beforehand, which those of autoscale are not; find a fixed fleet first, and then autoscale its settings")
		}
		labels, _ := json.Marshal(space.Labels) // cells always encode
		cohort := space.Model().Name + string(labels)
		name := fmt.Sprint(cohort, space.GPUs()[0].GPU, space.GPUs()[1].GPU)
		if groups[name] == nil {
			groups[name] = &group{cohort: cohort}
			s.groups = append(s.groups, groups[name])
		}
		g := groups[name]
		g.spaces, g.key = append(g.spaces, space), fmt.Sprintf("%x", sha256.Sum256([]byte(g.key+space.Identity())))
	}
	return nil
}

// newTraffic leaves the work to the first unit that needs it, so that stored results cost none.
func (g *group) newTraffic(trace *predict.Trace) *traffic {
	t := &traffic{trace: trace}
	t.prepare = sync.OnceValue(func() (err error) {
		t.excerpt, err = trace.Excerpt()
		if err != nil {
			return err
		}
		t.demand, err = g.demandOf(trace)
		if err == nil {
			t.excerptDemand, err = g.demandOf(t.excerpt)
		}
		return err
	})
	return t
}

func (g *group) demandOf(trace *predict.Trace) (*demand, error) {
	if g.options.Timing == predict.TableTiming { // Measured times need not grow with the batch.
		return newDemand(trace, nil), nil
	}
	deadlines, err := g.evaluator.Judge.Deadlines(trace.Table)
	return newDemand(trace, deadlines), err
}

// Units is the number of units in a round.
func (s *Search) Units(round int) int {
	if round > 0 && s.groups[0].evaluator.Confidence() == results.PlainConfidence {
		return 0
	}
	return len(s.groups)
}

// goal is the confidence that a unit asks for, and the cost that it must beat. The plain prediction matters only where it beats every winner.
func (s *Search) goal(round int, g *group) (confidence, ceiling float64) {
	ceiling = math.Inf(1)
	if round == 0 {
		return g.evaluator.Confidence(), ceiling
	}
	for _, other := range s.groups {
		rivals := other == g || other.cohort == g.cohort && other.spaces[0].Priced() && g.spaces[0].Priced()
		if found := other.found[0]; rivals && found.Won {
			ceiling = min(ceiling, other.spaces[found.Best.Space].Cost(found.Best.Point))
		}
	}
	return results.PlainConfidence, ceiling
}

// Key covers all that a unit takes from the configs, the search's settings and the round before.
func (s *Search) Key(round, unit int) string {
	g := s.groups[unit]
	confidence, ceiling := s.goal(round, g)
	return fmt.Sprint("cheapest ", round, confidence, ceiling, g.budget, s.options.MaxFailureRate, " ", g.key)
}

// outcome is what a unit found.
type outcome struct {
	// Best is the winner if Won, and otherwise the candidate that came nearest. Row is its row, or nil if there is none to show.
	Best   candidate
	Won    bool
	Row    []byte
	Proven bool
	Limit  results.Limit
	// Judged has the candidates that were simulated on the whole trace, and Smaller those that lack one size of the winner's.
	Judged, Smaller []judged
	ShortRuns       int
}

type judged struct {
	Candidate candidate
	Verdict   predict.Verdict
}

// Run computes a unit.
func (s *Search) Run(ctx context.Context, round, unit int) ([]byte, error) {
	g := s.groups[unit]
	if err := g.prepare(); err != nil {
		return nil, err
	}
	confidence, ceiling := s.goal(round, g)
	r := &searcher{trials: trials{
		group: g, ctx: ctx, confidence: confidence, all: g.shapes(confidence),
		scores: map[candidate]predict.Score{}, verdicts: map[candidate]predict.Verdict{}, rows: map[candidate]results.Row{},
	}}
	o := outcome{Proven: r.run(ceiling)}
	if round == 0 {
		r.explain(&o)
	} else if r.found {
		o.Best, o.Won, o.Row = r.best, true, r.row(r.best).Encode()
	}
	if r.err != nil {
		return nil, r.err
	}
	for _, c := range r.judged {
		o.Judged = append(o.Judged, r.verdictOn(c))
	}
	o.ShortRuns = len(r.scores)
	return json.Marshal(o)
}

// Collect takes a unit's result.
func (s *Search) Collect(round, unit int, result []byte) error {
	return json.Unmarshal(result, &s.groups[unit].found[round])
}
