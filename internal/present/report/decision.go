package report

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	costColumn = fleet.CostColumn
	// outcomeColumn says what a select stage made of a candidate.
	outcomeColumn = "outcome"
	chosen        = "chosen"
	qualified     = "qualified"
	rejected      = "rejected"
)

// decision is the select stage that answers the study.
type decision struct {
	Stage, Sentence string
	// Sources says where the winners' figures come from: simulated, measured or both.
	Sources []results.Source
	// Choices has one for each matrix instance and `per` group, as far as they are explained.
	Choices []*choice
	// Overview has a row for every group, if there are several.
	Overview *table.Table
	// Terms and Caveats are those that all of several groups share.
	Terms   []term
	Caveats []string
	// Together sums up the fleets of several groups that run side by side.
	Together []string

	contests []*contest
	// upstream is the basis of what the stage read, for winners whose rows do not give their source.
	upstream string
}

// Basis says in words where the figures come from.
func (d *decision) Basis() string {
	switch {
	case len(d.Sources) == 0:
		return d.upstream
	case len(d.Sources) > 1:
		return "partly measured, partly simulated"
	case d.Sources[0] == results.Measured:
		return "measured"
	case slices.ContainsFunc(d.Choices, func(c *choice) bool { return c.Standing == selection.Refuted }):
		return "simulated, and it failed when measured"
	case slices.ContainsFunc(d.Choices, func(c *choice) bool { return c.Standing == selection.Doubted }):
		return "simulated, with timing that a measurement contradicts"
	case !slices.ContainsFunc(d.Choices, func(c *choice) bool { return c.Standing != selection.Confirmed }):
		return "simulated, and confirmed by a measurement"
	}
	return "simulated, not measured"
}

// Doubtful reports whether a measurement speaks against a winner.
func (d *decision) Doubtful() bool { return slices.ContainsFunc(d.Choices, (*choice).Doubtful) }

// contest is one instance of a select stage.
type contest struct {
	*pipeline.Result
	*selection.Decision
	// candidates has the winners and then the others, each from best to worst, with outcomeColumn.
	candidates *table.Table
}

// decisionOf returns nil for a stage that stored no decision.
func (s *stored) decisionOf(r *pipeline.Result) *selection.Decision {
	text, err := r.File(selection.DecisionFile)
	if err != nil || text == nil || r.Manifest.Kind != "select" {
		s.fail(err)
		return nil
	}
	d := new(selection.Decision)
	if err := json.Unmarshal(text, d); err != nil {
		s.fail(fmt.Errorf("the stored decision of %s is damaged (%w); run it again", r.Name, err))
		return nil
	}
	return d
}

// leadingSelect picks the select stage whose answer leads the report: one that no other builds on,
// then one that makes cost least, then one with a single answer, then a measured one, then the last.
func (s *stored) leadingSelect() []*pipeline.Result {
	var leader []*pipeline.Result
	best := -1
	for _, stage := range s.stages {
		d := s.decisionOf(stage[0])
		if d == nil || storedRows(stage, pipeline.Main)+storedRows(stage, rejected) > maxRows || s.onlyPrepares(stage[0]) {
			continue
		}
		merit := 0
		for _, has := range []bool{
			!s.feeds(stage[0], func(later *pipeline.Result) bool { return later.Kind.Name == "select" }),
			!d.Pareto,
			d.Goals[0].IsCost(),
			len(stage) == 1 && len(d.Per) == 0,
			slices.Contains(d.Sources, results.Measured),
		} {
			merit *= 2
			if has {
				merit++
			}
		}
		if merit >= best {
			leader, best = stage, merit
		}
	}
	return leader
}

// onlyPrepares reports whether a select stage picks traffic or data for a simulation or a replay, and not fleets.
func (s *stored) onlyPrepares(r *pipeline.Result) bool {
	t := s.read(r, pipeline.Main)
	return t != nil && t.Column(fleet.NameColumn) == nil && s.feeds(r, func(later *pipeline.Result) bool { return later.Kind.Name == "simulate" || later.Kind.Name == "replay" })
}

func (s *stored) contest(r *pipeline.Result) *contest {
	d, winners, losers := s.decisionOf(r), s.read(r, pipeline.Main), s.read(r, rejected)
	if d == nil || winners == nil || losers == nil {
		return nil
	}
	outcomes := slices.Repeat([]string{chosen}, winners.Len())
	for _, loser := range rowsOf(losers) {
		if loser.get(results.QualifiedColumn).Bool {
			outcomes = append(outcomes, qualified)
		} else {
			outcomes = append(outcomes, rejected)
		}
	}
	all, err := table.Concat(winners.Without(results.ReasonColumn), losers.Without(results.RankColumn))
	if err != nil {
		s.fail(err)
		return nil
	}
	return &contest{r, d, all.With(table.NewStrings(outcomeColumn, outcomes))}
}

func (c *contest) rows(entries []selection.Entry) []row {
	return mapped(entries, func(e selection.Entry) row { return row{c.candidates, e.Row} })
}

// objective is the first thing to be made least or greatest.
func (c *contest) objective() string { return c.Goals[0].Name }

func (c *contest) byCost() bool { return c.Goals[0] == selection.Goal{Name: costColumn} }

func (c *contest) goal() string { return inert(answer.Superlative(c.Goals[0])) }

func (c *contest) format(value float64) string {
	if isHourly(c.objective()) {
		return currency(c.Currency).money(value) + " an hour"
	}
	_, unit := answer.Figure(c.objective())
	return readable.Number(value) + unit
}

// test words the condition to qualify, as a verb for that many candidates.
func (c *contest) test(n int) string {
	if c.BySLO {
		return english.PluralWord(n, "meets", "meet") + " the SLO"
	}
	return english.PluralWord(n, "qualifies", "qualify")
}

func (s *stored) decide(ctx context.Context) *decision {
	d := &decision{}
	var choices []*choice
	for _, r := range s.leadingSelect() {
		c := s.contest(r)
		if c == nil {
			continue
		}
		d.Stage, d.contests = r.StageName, append(d.contests, c)
		if together := answer.Together(c.Decision); together != "" && len(r.Matrix) == 0 {
			d.Together = append(d.Together, inert(together))
		}
		if len(c.Choices) == 0 {
			choices = append(choices, &choice{key: r.Matrix, contest: c})
		}
		for _, decided := range c.Choices {
			key := slices.Concat(r.Matrix, c.candidates.Only(c.Per...).Record(decided.Best.Row))
			choices = append(choices, newChoice(c, key, decided))
			if decided.Source != "" && !slices.Contains(d.Sources, decided.Source) {
				d.Sources = append(d.Sources, decided.Source)
			}
		}
	}
	if choices == nil {
		return nil
	}
	axes := nameGroups(choices)
	d.Choices = head(choices, selection.MaxExplained)
	s.currency = currency(d.contests[0].Currency)
	checks := s.checksOf(d)
	for _, c := range d.Choices {
		s.explain(ctx, c, checks)
	}
	if len(choices) == 1 && choices[0].won() {
		choices[0].Facts = append(choices[0].Facts, s.nextSize(ctx, choices[0])...)
	}
	if d.Sources == nil && slices.ContainsFunc(choices, (*choice).won) {
		d.upstream = s.basisOf(d.contests[0].Result)
	}
	d.Sentence = choices[0].Sentence
	if len(choices) > 1 {
		d.hoistShared(choices)
		d.Sentence, d.Overview = overviewSentence(choices, axes), overview(choices, axes)
		for _, c := range filtered(d.Choices, (*choice).Doubtful) {
			d.Sentence += " " + answer.Standing(c.Config, c.Standing)
		}
	}
	return d
}
