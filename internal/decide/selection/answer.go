package selection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	maxNamed  = 3 // winners or groups in a sentence
	maxMisses = 8 // rows in the table of those that failed
)

// Passage is some sentences, with a small table under them.
type Passage struct {
	Text  string
	Table *table.Table
}

// Answer names the winners, and then shows why the rows that would have beaten them failed.
func (s *Selection) Answer() []Passage {
	winners := s.winners
	if len(winners) == 0 {
		return s.noWinner()
	}
	text := s.headline(winners) + s.provenance(winners) + s.caveats(winners)
	if empty := s.EmptyGroups(); empty != "" {
		text += "\nNo candidate qualifies for " + empty + "."
	}
	figures := s.shown(s.rows, "cost_per_hour", "gpus", "attainment", "ttft_ms_p99", "tpot_ms_p99", "requests_per_s")
	passages := []Passage{{text, figures.Take(s.leadersFirst(winners))}}

	objective := s.rule.Objectives[0]
	compare := relational.Comparer(objective.keys())
	better := s.where(func(row int32) bool {
		best := s.best[s.groups.Of[row]]
		return !s.qualified[row] && (best < 0 || compare(row, best) < 0)
	})
	if len(better) == 0 {
		return passages
	}
	what := "candidate with a better " + objective.Values.Name
	if objective.isCost() {
		what = "cheaper candidate"
	}
	if len(better) == 1 {
		return append(passages, s.misses("One "+what+" failed", better))
	}
	return append(passages, s.misses(fmt.Sprintf("%d %s failed", len(better), strings.Replace(what, "candidate", "candidates", 1)), better))
}

// leadersFirst keeps one group's many winners from pushing other groups out of a table that will be cut short.
func (s *Selection) leadersFirst(winners []int32) []int32 {
	if len(winners) <= maxMisses {
		return winners
	}
	leads := func(row int32) bool { return s.best[s.groups.Of[row]] == row }
	return append(those(winners, leads), those(winners, func(row int32) bool { return !leads(row) })...)
}

func (o Objective) isCost() bool { return !o.Maximize && strings.HasPrefix(o.Values.Name, "cost") }

func (s *Selection) noWinner() []Passage {
	if s.rows.Len() == 0 {
		return []Passage{{Text: "There are no candidates to choose from."}}
	}
	rows := s.where(func(int32) bool { return true })
	if len(rows) == 1 {
		return []Passage{s.misses("The only candidate does not qualify", rows)}
	}
	return []Passage{s.misses(fmt.Sprintf("None of the %d candidates qualifies", len(rows)), rows)}
}

// misses shows the rows that came nearest: by attainment, or else from the worst objective, which is next to the
// winner's. If there are many, it shows each kind of hardware once, not one kind at every size.
func (s *Selection) misses(text string, rows []int32) Passage {
	slices.Reverse(rows)
	if c := s.rows.Column("attainment"); c != nil && c.Type.Numeric() {
		slices.SortStableFunc(rows, relational.Comparer(Objective{c, true}.keys()))
	}
	if len(rows) > maxMisses {
		text += "; the nearest"
		if hardware := s.rows.Only(slices.Concat(s.rule.Per, []string{"model", "gpu", "tp"})...); len(hardware.Columns()) > 0 {
			if first := relational.GroupBy(hardware.Take(rows)).First; len(first) > 1 {
				rows, text = pick(rows, first), text+" of each kind"
			}
		}
	}
	return Passage{text + ":", s.shown(s.withReasons(), ReasonColumn).Take(rows[:min(len(rows), maxMisses)])}
}

func pick(rows, positions []int32) []int32 {
	picked := make([]int32, len(positions))
	for i, at := range positions {
		picked[i] = rows[at]
	}
	return picked
}

// shown returns the columns of t that identify and rank a row, and then those of extra that it has.
func (s *Selection) shown(t *table.Table, extra ...string) *table.Table {
	shown := t.Only(s.rule.Per...)
	if s.names != nil {
		shown = shown.With(s.names)
	}
	for _, o := range s.rule.Objectives {
		shown = shown.With(o.Values)
	}
	if s.rule.Where != nil && !slices.Contains(extra, ReasonColumn) {
		extra = append(s.rule.Where.Columns(), extra...)
	}
	for _, c := range t.Only(extra...).Columns() {
		if !c.AllNull() {
			shown = shown.With(c)
		}
	}
	return shown
}

func (s *Selection) headline(winners []int32) string {
	goals := make([]string, len(s.rule.Objectives))
	for i, o := range s.rule.Objectives {
		goals[i] = "lowest " + o.Values.Name
		if o.Maximize {
			goals[i] = "highest " + o.Values.Name
		}
	}
	first, goal, among := s.rule.Objectives[0], goals[0], fmt.Sprintf("%d of %s", table.Count(s.qualified, true), english.Plural(s.rows.Len(), "candidate", ""))
	if s.rule.Where == nil && s.meetsSLO != nil {
		among += " met the SLO"
	} else {
		among += " qualified"
	}
	per := ""
	if len(s.rule.Per) > 0 {
		per = " for each " + english.WordSeries(s.rule.Per, "and")
	}
	switch {
	case s.rule.Pareto:
		return fmt.Sprintf("The Pareto front of %s%s has %s; %s.", english.WordSeries(goals, "and"), per, english.Plural(len(winners), "candidate", ""), among)
	case per != "":
		return fmt.Sprintf("The %s%s; %s.", goal, per, among)
	}
	var names []string
	for _, row := range winners {
		if s.ranks[row] == 1 {
			names = append(names, s.name(row))
		}
	}
	value, verb := first.Values.Value(int(winners[0])).Brief(), english.PluralWord(len(names), "has", "tie for")
	if first.Values.Name == "cost_per_hour" && !first.Maximize {
		return fmt.Sprintf("%s %s the cheapest, at %s per hour; %s.", series(names, len(names)), english.PluralWord(len(names), "is", "tie as"), value, among)
	}
	return fmt.Sprintf("%s %s the %s, %s; %s.", series(names, len(names)), verb, goal, value, among)
}

// series lists the first few of total names.
func series(names []string, total int) string {
	if total > maxNamed {
		names = append(names[:maxNamed:maxNamed], fmt.Sprintf("%d more", total-maxNamed))
	}
	return english.WordSeries(names, "and")
}

func (s *Selection) provenance(winners []int32) string {
	from := func(source string) bool {
		return slices.ContainsFunc(winners, func(row int32) bool { return cell(s.source, row).String() == source })
	}
	switch simulated, measured := from("simulated"), from("measured"); {
	case simulated && measured:
		return " Some winners are measured, and some only simulated."
	case simulated:
		return " This is simulated, not measured."
	case measured:
		return " This is measured."
	}
	return ""
}

func (s *Selection) caveats(winners []int32) string {
	var caveats []string
	holders := map[string][]string{}
	for _, row := range winners {
		for caveat := range strings.SplitSeq(cell(s.caveat, row).String(), "; ") {
			if caveat != "" && holders[caveat] == nil {
				caveats = append(caveats, caveat)
			}
			holders[caveat] = append(holders[caveat], s.name(row))
		}
	}
	var text strings.Builder
	if fraction := s.leastPrefix(); fraction < 1 {
		fmt.Fprintf(&text, "\nProvisional: judged on the first %.0f%% of the trace. Confirm it on the whole trace.", 100*fraction)
	}
	for _, caveat := range caveats[:min(len(caveats), maxMisses)] {
		if names := holders[caveat]; len(names) < len(winners) {
			fmt.Fprintf(&text, "\nCaveat for %s: %s.", series(names, len(names)), caveat)
		} else {
			fmt.Fprintf(&text, "\nCaveat: %s.", caveat)
		}
	}
	if len(caveats) > maxMisses {
		text.WriteString("\nThe winners' caveat column has more.")
	}
	return text.String()
}

// leastPrefix looks at every row, since a rejection reached on a prefix is provisional too.
func (s *Selection) leastPrefix() float64 {
	least := 1.0
	for row := range int32(s.rows.Len()) {
		if fraction := cell(s.prefixFraction, row).Number(); fraction < least {
			least = fraction
		}
	}
	return least
}

// EmptyGroups names the groups that have no winner, or returns "".
func (s *Selection) EmptyGroups() string {
	var names []string
	keys, total := s.rows.Only(s.rule.Per...), 0
	for group, best := range s.best {
		if best >= 0 {
			continue
		}
		total++
		if total <= maxNamed {
			names = append(names, relational.DescribeRow(keys, int(s.groups.First[group])))
		}
	}
	return series(names, total)
}

// Warnings lists the reasons to doubt the winners that the rule let through.
func (s *Selection) Warnings() []string {
	failedLive := map[string]bool{}
	for row := range int32(s.rows.Len()) {
		if !s.qualified[row] && cell(s.source, row).Str == "measured" {
			failedLive[s.name(row)] = true
		}
	}
	var warnings []string
	warn := func(format string, test func(row int32) bool) {
		rows := those(s.winners, test)
		var names []string
		for _, row := range rows[:min(len(rows), maxNamed)] {
			names = append(names, s.name(row))
		}
		if len(rows) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, series(names, len(rows))))
		}
	}
	warn("failures were not recorded for %s, so max_failure_rate could not be checked", func(row int32) bool {
		return (s.failureRate != nil || cell(s.source, row).Str == "measured") && !cell(s.failureRate, row).Valid
	})
	warn("%s missed the SLO, but won because `where` replaces the test of meets_slo", func(row int32) bool {
		verdict := cell(s.meetsSLO, row)
		return verdict.Valid && !verdict.Bool
	})
	warn("%s won in simulation, but a measurement of the same config does not qualify", func(row int32) bool {
		return cell(s.source, row).Str == "simulated" && failedLive[s.name(row)]
	})
	warn("%s won although marked as a broken run", func(row int32) bool { return cell(s.suspect, row).Bool })
	return warnings
}
