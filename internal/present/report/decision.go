package report

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	maxRunnersUp = 4
	// maxChoices is how many groups of a decision are explained in full.
	maxChoices = 12

	costColumn = "cost_per_hour"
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
	Sources []string
	// Choices has one for each matrix instance and `per` group, up to maxChoices.
	Choices []*choice
	// Overview has a row for every group, if there are several.
	Overview *table.Table
	// SLO and Caveats are those that all of several groups share.
	SLO     string
	Caveats []string

	contests []*contest
}

// Basis says in words where the figures come from.
func (d *decision) Basis() string {
	switch strings.Join(d.Sources, " ") {
	case "simulated":
		if slices.ContainsFunc(d.Choices, func(c *choice) bool { return len(c.Measurements) > 0 }) {
			return "simulated, with measurements beside it"
		}
		return "simulated, not measured"
	case "measured":
		return "measured"
	}
	return "partly measured, partly simulated"
}

// contest is one instance of a select stage.
type contest struct {
	*pipeline.Result
	// candidates has the winners and then the others, each from best to worst, with outcomeColumn.
	candidates *table.Table
	per        []string
	// objective is the first thing to be made least or greatest. values is nil if it cannot be evaluated.
	objective        string
	values           *table.Column
	maximize, pareto bool
}

// leadingSelect picks the select stage whose answer leads the report: one that no other builds on,
// then one that makes cost least, then one with a single answer, then a measured one, then the last.
func (s *results) leadingSelect() []*pipeline.Result {
	var leader []*pipeline.Result
	best := -1
	for _, stage := range s.stages {
		r := stage[0]
		if r.Manifest.Kind != "select" || storedRows(stage, pipeline.Main)+storedRows(stage, rejected) > maxRows {
			continue
		}
		merit := 0
		for _, has := range []bool{
			!s.feeds(r, func(later *pipeline.Result) bool { return later.Kind.Name == "select" }),
			!isPareto(r),
			strings.HasPrefix(strings.Join(textsOption(r, "minimize"), " "), "cost"),
			len(stage) == 1 && textsOption(r, "per") == nil,
			slices.ContainsFunc(rowsOf(s.read(r, pipeline.Main)), func(w row) bool { return w.get("source").Str == "measured" }),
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

func isPareto(r *pipeline.Result) bool {
	return option[bool](r, "pareto") || textsOption(r, "pareto") != nil
}

func (s *results) contest(r *pipeline.Result) *contest {
	winners, losers := s.read(r, pipeline.Main), s.read(r, rejected)
	if winners == nil || losers == nil {
		return nil
	}
	outcomes := slices.Repeat([]string{chosen}, winners.Len())
	for _, loser := range rowsOf(losers) {
		if loser.get(selection.QualifiedColumn).Bool {
			outcomes = append(outcomes, qualified)
		} else {
			outcomes = append(outcomes, rejected)
		}
	}
	all, err := table.Concat(winners.Without(selection.ReasonColumn), losers.Without(selection.RankColumn))
	if err != nil {
		s.fail(err)
		return nil
	}
	c := &contest{Result: r, candidates: all.With(table.NewStrings(outcomeColumn, outcomes)), per: textsOption(r, "per"), pareto: isPareto(r)}
	if objectives := slices.Concat(textsOption(r, "minimize"), textsOption(r, "maximize"), textsOption(r, "pareto")); len(objectives) > 0 {
		c.objective, c.maximize = objectives[0], slices.Contains(textsOption(r, "maximize"), objectives[0])
		c.values = evaluate(r, c.objective, c.candidates)
	}
	return c
}

func (c *contest) value(r row) float64 {
	if c.values == nil {
		return math.NaN()
	}
	return c.values.Number(r.index)
}

// beats reports whether a is better than b by more than rounding.
func (c *contest) beats(a, b row) bool {
	x, y := readable.Round(c.value(a), 12), readable.Round(c.value(b), 12)
	return c.maximize && x > y || !c.maximize && x < y
}

func (c *contest) byCost() bool { return c.objective == costColumn && !c.maximize }

func (c *contest) goal() string {
	switch {
	case c.byCost():
		return "cheapest"
	case c.maximize:
		return "highest " + inert(c.objective)
	}
	return "lowest " + inert(c.objective)
}

func (c *contest) format(value float64) string {
	if c.objective == costColumn {
		return readable.Money(value) + " an hour"
	}
	return readable.Number(value)
}

// test words the condition to qualify, as a verb for that many candidates.
func (c *contest) test(n int) string {
	if option[string](c.Result, "where") == "" && c.candidates.Column("meets_slo") != nil {
		return english.PluralWord(n, "meets", "meet") + " the SLO"
	}
	return english.PluralWord(n, "qualifies", "qualify")
}

func (s *results) decide(ctx context.Context) *decision {
	d := &decision{}
	var choices []*choice
	for _, r := range s.leadingSelect() {
		c := s.contest(r)
		if c == nil {
			continue
		}
		d.Stage, d.contests = r.StageName, append(d.contests, c)
		if c.candidates.Len() == 0 {
			choices = append(choices, &choice{key: r.Matrix, contest: c})
		}
		for _, rows := range groupRows(c.candidates, c.per...) {
			key := slices.Concat(r.Matrix, c.candidates.Only(c.per...).Record(rows[0].index))
			choices = append(choices, &choice{key: key, contest: c, rows: rows, Caveats: caveatsOf(rows[0])})
			if source := rows[0].text("source"); (source == "simulated" || source == "measured") && !slices.Contains(d.Sources, source) {
				d.Sources = append(d.Sources, source)
			}
		}
	}
	if choices == nil {
		return nil
	}
	axes := nameGroups(choices)
	d.Choices = head(choices, maxChoices)
	for _, c := range d.Choices {
		s.explain(ctx, c)
	}
	d.Sentence = choices[0].Sentence
	if len(choices) > 1 {
		d.hoistShared(choices)
		d.Sentence, d.Overview = overviewSentence(choices, axes), overview(choices, axes)
	}
	return d
}
