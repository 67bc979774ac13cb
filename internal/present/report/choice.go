package report

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// choice is the outcome among one group of candidates.
type choice struct {
	Group, Sentence string
	// Config is empty if nothing won.
	Config   string
	Standing selection.Standing
	Terms    []term
	Facts    []fact
	// Caveats are reasons to doubt the winner, and Notes say what a measurement could gain.
	Caveats, Notes []string
	RunnersUp      *table.Table
	Launch         *launch
	LosersTitle    string
	Losers         *table.Table

	contest *contest
	key     table.Record // the matrix values and `per` columns that make the group
	decided selection.Choice
	best    row
	origin  *pipeline.Result // the simulate or replay stage of the best row, if there is one
	judged  row              // the best row, as origin gave it
	peak    *peak
	// simulates says that its trace has been counted against maxSimulated.
	simulates bool
}

func newChoice(in *contest, key table.Record, decided selection.Choice) *choice {
	c := &choice{key: key, contest: in, decided: decided, best: row{in.candidates, decided.Best.Row}}
	if fraction := c.best.number(results.PrefixFractionColumn); fraction < 1 {
		c.Caveats = append(c.Caveats, "Provisional: judged on the first "+readable.Percent(fraction)+" of the trace. Confirm it on the whole trace.")
	}
	for _, caveat := range decided.Caveats {
		c.Caveats = append(c.Caveats, "Caveat: "+clipped(inert(caveat.Text))+".")
	}
	decided.Likelihood = nil // a fact has it
	c.Notes = mapped(answer.Assurance(in.Goals[0], decided, c.hourly), func(note string) string { return inert(strings.Replace(note, "`fit`", "a fit stage", 1)) })
	if together := answer.Together(in.Decision); together != "" && (len(in.Choices) == 1 || len(in.Matrix) > 0) {
		c.Notes = append(c.Notes, inert(together))
	}
	if rate := c.best.number("peak_requests_per_s"); c.won() && rate > 0 {
		c.Caveats = append(c.Caveats, "Its figures are those at its peak rate, "+readable.Number(rate)+" requests/s.")
	}
	return c
}

func (c *choice) won() bool { return c.decided.Won() }

// Doubtful reports whether a measurement speaks against the winner.
func (c *choice) Doubtful() bool {
	return c.Standing == selection.Refuted || c.Standing == selection.Doubted
}

func (c *choice) money(amount float64) string { return currency(c.contest.Currency).money(amount) }

func (c *choice) hourly(cost table.Value) string { return c.money(cost.Number()) + " an hour" }

// ties counts the other candidates that are as good as the winner.
func (c *choice) ties() int { return c.decided.Tied.Total - 1 }

// value is the best row's objective.
func (c *choice) value() float64 { return c.decided.Best.Values[0].Number() }

func (s *stored) explain(ctx context.Context, c *choice, checks []replayed) {
	if c.decided.Candidates == 0 {
		c.Sentence = "There are no candidates to choose from."
		return
	}
	c.origin, c.judged = s.origin(c.contest.Result, c.best)
	c.Standing = s.standing(c, checks)
	c.Terms = s.terms(c)
	c.Losers = c.contest.listing(c.decided.Losers, results.ReasonColumn)
	if !c.won() {
		c.Sentence = fmt.Sprintf("None of the %s %s.", readable.Count(c.decided.Candidates, "candidate"), c.contest.test(1))
		if c.decided.Candidates == 1 {
			c.Sentence = fmt.Sprintf("The only candidate, %s, does not %s.", c.best.name(), c.contest.test(2))
		}
		c.LosersTitle = "Why each candidate lost"
		return
	}

	c.Config, c.Sentence, c.Launch = c.best.name(), c.sentence(), launchOf(c.best)
	if c.Standing == selection.Refuted {
		c.Launch = nil
	}
	c.peak = s.headroom(ctx, c)
	c.Facts = c.facts()
	c.RunnersUp = c.contest.listing(c.decided.RunnersUp, perMillionColumn, results.ConfidenceColumn, "attainment", "peak_requests_per_s", "ttft_ms_p99", "tpot_ms_p99", "requests_per_s")
	c.LosersTitle = "Why each cheaper candidate lost"
	if !c.contest.byCost() {
		c.LosersTitle = "Why each candidate that would have won failed"
	}
}

// sentence words a decision that has a winner.
func (c *choice) sentence() string {
	winner, contest, passing := c.best, c.contest, c.decided.Qualified
	if c.Standing == selection.Refuted {
		return answer.Standing(winner.name(), c.Standing)
	}
	if c.Standing == selection.Doubted {
		return "Measure " + winner.name() + " before you rely on it: it wins in simulation, but with the same timing."
	}
	action := "Choose " + winner.name()
	if servers := describeFleet(winner); servers != "" {
		action = "Serve " + servers
	}
	if load := winner.number("peak_load"); load < 1 {
		action += ", at " + readable.Percent(load) + " of the trace's rate,"
	}
	if cost := winner.number(costColumn); !math.IsNaN(cost) {
		action += " for " + c.money(cost) + " an hour"
		if autoscales(winner) {
			action += " on average"
		}
	}
	action = strings.TrimSuffix(action, ",")
	among := fmt.Sprintf("the %s that %s", readable.Count(passing, "candidate"), contest.test(passing))
	tied := ""
	if ties := c.ties(); ties > 0 {
		tied = ", tied with " + readable.Count(ties, "other")
	}
	switch {
	case contest.byCost() && !contest.Pareto && c.origin != nil && option[predict.Search](c.origin, "search") != predict.Exhaustive && c.origin.Kind.Name == "simulate" && !winner.get("peak").Valid:
		// The search lists only the smallest fleets that pass, so a count would mislead.
		return fmt.Sprintf("%s: the cheapest fleet that %s%s.", action, contest.test(1), tied)
	case passing == 1:
		return fmt.Sprintf("%s: the only candidate that %s.", action, contest.test(1))
	case contest.Pareto:
		return fmt.Sprintf("The Pareto front has %d of %s; of those, %s has the %s.", c.decided.Winners, among, winner.name(), contest.goal())
	case contest.byCost():
		return fmt.Sprintf("%s: the cheapest of %s%s.", action, among, tied)
	}
	return fmt.Sprintf("%s: it has the %s (%s) of %s%s.", action, contest.goal(), contest.format(c.value()), among, tied)
}

// listing is a table of candidates: their names, objective and cost, and those of the other columns that say something.
func (c *contest) listing(entries []selection.Entry, columns ...string) *table.Table {
	if len(entries) == 0 {
		return nil
	}
	rows := c.rows(entries)
	all := take(rows).With(
		table.NewStrings("config", mapped(rows, row.name)),
		table.NewFloatsOrNull(perMillionColumn, mapped(rows, costPerMillion)),
		table.NewFloatsOrNull(c.objective(), mapped(entries, func(e selection.Entry) float64 { return e.Values[0].Number() })))
	return withoutEmpty(all.Only(slices.Concat([]string{"config", results.SourceColumn, c.objective(), costColumn}, columns)...))
}

// origin finds the simulate or replay stage that a select stage's candidate came from, and its row there.
// The result is nil if there is none.
func (s *stored) origin(selected *pipeline.Result, candidate row) (*pipeline.Result, row) {
	same := func(r row) bool {
		return r.agrees(candidate, "config", fleet.IDColumn, "source", "requests_per_s", "attainment")
	}
	seen := map[*pipeline.Result]bool{}
	for pending := []*pipeline.Result{selected}; len(pending) > 0; pending = pending[1:] {
		switch r := pending[0]; {
		case seen[r] || r.Manifest == nil:
		case r.Kind.Name == "simulate" || r.Kind.Name == "replay":
			seen[r] = true
			if found := filtered(rowsOf(s.read(r, pipeline.Main)), same); len(found) > 0 {
				return r, found[0]
			}
		default:
			seen[r] = true
			for _, edge := range r.Edges {
				pending = append(pending, mapped(edge.From, func(in *pipeline.Instance) *pipeline.Result { return s.of[in] })...)
			}
		}
	}
	return nil, row{}
}
