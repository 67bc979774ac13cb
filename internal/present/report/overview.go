package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// nameGroups names each choice by the parts of its key in which the choices differ, and returns
// what those are called. A lone piece of text speaks for itself.
func nameGroups(choices []*choice) (axes string) {
	var names []string
	for _, cell := range choices[0].key {
		if slices.ContainsFunc(choices, func(c *choice) bool { return c.key.Get(cell.Name).String() != cell.Value.String() }) {
			names = append(names, cell.Name)
		}
	}
	for _, c := range choices {
		c.Group = inert(strings.Join(mapped(names, func(name string) string {
			if value := c.key.Get(name); len(names) == 1 && value.Str != "" {
				return value.Brief()
			}
			return name + "=" + c.key.Get(name).Brief()
		}), ", "))
	}
	return cmp.Or(inert(answer.Columns(names)), "group")
}

// hoistShared moves what holds for every choice to the decision, where the first screen shows it.
func (d *decision) hoistShared(choices []*choice) {
	d.Terms = filtered(d.Choices[0].Terms, func(t term) bool {
		return !slices.ContainsFunc(d.Choices, func(c *choice) bool { return !slices.Contains(c.Terms, t) })
	})
	won := filtered(choices, (*choice).won)
	for _, c := range head(won, 1) {
		d.Caveats = filtered(c.Caveats, func(caveat string) bool {
			return !slices.ContainsFunc(won, func(other *choice) bool { return !slices.Contains(other.Caveats, caveat) })
		})
	}
	for _, c := range choices {
		c.Caveats = filtered(c.Caveats, func(caveat string) bool { return !slices.Contains(d.Caveats, caveat) })
		c.Terms = filtered(c.Terms, func(t term) bool { return !slices.Contains(d.Terms, t) })
	}
}

// overviewSentence words a decision that has a choice for each of several groups.
func overviewSentence(choices []*choice, axes string) string {
	contest := choices[0].contest
	won := filtered(choices, (*choice).won)
	if len(won) == 0 {
		return fmt.Sprintf("No candidate %s, for any %s.", contest.test(1), axes)
	}
	value := func(c *choice) float64 { return c.value() }
	order := func(a, b *choice) int { return cmp.Compare(value(a), value(b)) }
	low, high := slices.MinFunc(won, order), slices.MaxFunc(won, order)
	subject, verb := "the "+contest.goal()+" of a candidate", "ranges"
	span := fmt.Sprintf("from %s (%s) to %s (%s)", contest.format(value(low)), low.Group, contest.format(value(high)), high.Group)
	if order(low, high) == 0 {
		span, verb = contest.format(value(low)), "is"
	}
	if contest.byCost() {
		subject, verb = "the cheapest candidate", "costs"
	}
	sentence := fmt.Sprintf("For each %s, %s that %s %s %s", axes, subject, contest.test(1), verb, span)
	if lost := len(choices) - len(won); lost > 0 {
		sentence += fmt.Sprintf("; %s of the %s %s no winner", readable.Number(float64(lost)), readable.Count(len(choices), "group"), english.PluralWord(lost, "has", "have"))
	}
	return sentence + "."
}

// overview lists each group's winner.
func overview(choices []*choice, axes string) *table.Table {
	var rows table.Builder
	for _, c := range choices {
		record := table.Record{{Name: "for each " + axes, Value: table.StringValue(c.Group)}, {Name: "config", Value: table.StringValue("no winner")}}
		if c.won() {
			winner := c.best
			record.Set("config", table.StringValue(winner.name()))
			if objective := c.contest.objective(); !record.Get(objective).Valid {
				record.Set(objective, table.FloatValue(c.value()))
			}
			record.Set(costColumn, table.FloatValue(winner.number(costColumn)))
			record.Set(perMillionColumn, table.FloatValue(costPerMillion(winner)))
			record.Set(fleet.PowerColumn, table.FloatValue(winner.number(fleet.PowerColumn)))
			record.Set(results.SourceColumn, table.StringOrNull(string(c.decided.Source)))
			for _, f := range c.Facts {
				if f.Known() && (f.Label == marginLabel || f.Label == headroomLabel || f.Label == likelihoodLabel) {
					record.Set(f.Label, table.StringValue(f.Value))
				}
			}
			if ties := c.ties(); ties > 0 {
				record.Set("tied with", table.StringValue(readable.Count(ties, "other")))
			}
			record.Set("its own caveats", table.StringOrNull(strings.Join(c.Caveats, " ")))
		}
		_ = rows.Add(record) // each column has one type, since no expression can have these names
	}
	// Names are long, so the figures go before them, where a phone shows them.
	t := withoutEmpty(rows.Table())
	last := []string{results.SourceColumn, "config", "tied with", "its own caveats"}
	return t.Without(last...).With(t.Only(last...).Columns()...)
}
