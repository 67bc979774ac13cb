package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// choice is the outcome among one group of candidates.
type choice struct {
	Group, Sentence string
	// Config is empty if nothing won.
	Config, SLO string
	Facts       []fact
	Caveats     []string
	// Measurements are those of a winner that was chosen by simulation.
	Measurements []string
	RunnersUp    *table.Table
	Launch       *launch
	LosersTitle  string
	Losers       *table.Table

	contest *contest
	key     table.Record // the matrix values and `per` columns that make the group
	rows    []row
	origin  *pipeline.Result // the simulate or replay stage of the first row, if there is one
	judged  row              // the first row, as origin gave it
	peak    *peak
}

func (c *choice) won() bool { return len(c.rows) > 0 && c.rows[0].get(outcomeColumn).Str == chosen }

// ties counts the other candidates that are as good as the winner.
func (c *choice) ties() int {
	return len(filtered(c.rows, func(r row) bool { return r.number(selection.RankColumn) == 1 })) - 1
}

func (s *results) explain(ctx context.Context, c *choice) {
	if len(c.rows) == 0 {
		c.Sentence = "There are no candidates to choose from."
		return
	}
	first := c.rows[0]
	c.origin, c.judged = s.origin(c.contest.Result, first)
	c.SLO = c.describeSLO()
	failed := filtered(c.rows, func(r row) bool { return r.get(outcomeColumn).Str == rejected })
	if !c.won() {
		c.Sentence = fmt.Sprintf("None of the %s %s.", readable.Count(len(c.rows), "candidate"), c.contest.test(1))
		if len(c.rows) == 1 {
			c.Sentence = fmt.Sprintf("The only candidate, %s, does not %s.", first.name(), c.contest.test(2))
		}
		c.LosersTitle, c.Losers = "Why each candidate lost", c.contest.losers(failed)
		return
	}

	c.Config, c.Sentence, c.Launch = first.name(), c.sentence(len(c.rows)-len(failed)), launchOf(first)
	if first.get("source").Str == "simulated" {
		c.Measurements = s.measurements(first)
	}
	c.peak = s.headroom(ctx, c)
	c.Facts = c.facts()
	c.RunnersUp = c.contest.listing(c.runnersUp(), perMillionColumn, "attainment", "peak_requests_per_s", "ttft_ms_p99", "tpot_ms_p99", "requests_per_s")
	better := filtered(failed, func(r row) bool { return c.contest.beats(r, first) })
	c.Losers, c.LosersTitle = c.contest.losers(better), "Why each cheaper candidate lost"
	if !c.contest.byCost() {
		c.LosersTitle = "Why each candidate with a better " + inert(c.contest.objective) + " lost"
	}
}

// caveatsOf lists the reasons to doubt a verdict, from the row that leads its group.
func caveatsOf(first row) (caveats []string) {
	if fraction := first.number("prefix_fraction"); fraction < 1 {
		caveats = append(caveats, "Provisional: judged on the first "+readable.Percent(fraction)+" of the trace. Confirm it on the whole trace.")
	}
	if first.get(outcomeColumn).Str != chosen {
		return caveats
	}
	for caveat := range strings.SplitSeq(clipped(inert(first.get("caveat").String())), "; ") {
		if caveat != "" {
			caveats = append(caveats, "Caveat: "+caveat+".")
		}
	}
	if rate := first.number("peak_requests_per_s"); rate > 0 {
		caveats = append(caveats, "Its figures are those at its peak rate, "+readable.Number(rate)+" requests/s.")
	}
	return caveats
}

// sentence words a decision that has a winner.
func (c *choice) sentence(passing int) string {
	winner, contest := c.rows[0], c.contest
	action := "Choose " + winner.name()
	if fleet := describeFleet(winner); fleet != "" {
		action = "Serve " + fleet
	}
	if load := winner.number("peak_load"); load < 1 {
		action += ", at " + readable.Percent(load) + " of the trace's rate,"
	}
	if cost := winner.number(costColumn); !math.IsNaN(cost) {
		action += " for " + readable.Money(cost) + " an hour"
	}
	action = strings.TrimSuffix(action, ",")
	among := fmt.Sprintf("the %s that %s", readable.Count(passing, "candidate"), contest.test(passing))
	tied := ""
	if ties := c.ties(); ties > 0 {
		tied = ", tied with " + readable.Count(ties, "other")
	}
	switch front := len(filtered(c.rows, func(r row) bool { return r.get(outcomeColumn).Str == chosen })); {
	case contest.byCost() && !contest.pareto && c.origin != nil && option[string](c.origin, "search") == "replicas":
		// The search lists only the smallest fleets that pass, so a count would mislead.
		return fmt.Sprintf("%s: the cheapest fleet that %s%s.", action, contest.test(1), tied)
	case passing == 1:
		return fmt.Sprintf("%s: the only candidate that %s.", action, contest.test(1))
	case contest.pareto:
		return fmt.Sprintf("The Pareto front has %d of %s; %s is its %s.", front, among, winner.name(), contest.goal())
	case contest.byCost():
		return fmt.Sprintf("%s: the cheapest of %s%s.", action, among, tied)
	}
	return fmt.Sprintf("%s: the %s, %s, of %s%s.", action, contest.goal(), contest.format(contest.value(winner)), among, tied)
}

// runnersUp lists the rest of a Pareto front, or else the next best. Apart from a few that won too, it
// passes over hardware that is listed already, as a larger fleet of the same kind says nothing new.
func (c *choice) runnersUp() []row {
	var next []row
	seen := map[string]bool{c.rows[0].hardware(): true}
	for _, r := range c.rows[1:] {
		outcome, kind := r.get(outcomeColumn).Str, r.hardware()
		fresh := kind == "" || !seen[kind]
		if outcome == chosen && (c.contest.pareto || len(next) < maxRunnersUp/2) || outcome != rejected && fresh && len(next) < maxRunnersUp {
			next, seen[kind] = append(next, r), true
		}
	}
	return next
}

// losers lists rejected rows with their reasons: the highest attainment first, then the worst objective,
// as those came nearest to passing.
func (c *contest) losers(rows []row) *table.Table {
	slices.Reverse(rows)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.number("attainment"), a.number("attainment")) })
	return c.listing(rows, selection.ReasonColumn)
}

// listing is a table of candidates: their names, objective and cost, and those of the other columns that say something.
func (c *contest) listing(rows []row, columns ...string) *table.Table {
	if len(rows) == 0 {
		return nil
	}
	all := take(rows).With(table.NewStrings("config", mapped(rows, row.name)), table.NewFloatsOrNull(perMillionColumn, mapped(rows, costPerMillion)))
	if c.values != nil {
		all = all.With(table.NewFloatsOrNull(c.objective, mapped(rows, c.value)))
	}
	return withoutEmpty(all.Only(slices.Concat([]string{"config", c.objective, costColumn}, columns)...))
}

// origin finds the simulate or replay stage that a select stage's candidate came from, and its row there.
// The result is nil if there is none.
func (s *results) origin(selected *pipeline.Result, candidate row) (*pipeline.Result, row) {
	same := func(r row) bool { return r.agrees(candidate, "config", "source", "requests_per_s", "attainment") }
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
