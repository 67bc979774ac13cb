// Package answer puts decisions and verdicts in words for the terminal.
package answer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Passage is some sentences, with a small table under them.
type Passage struct {
	Text  string
	Table *table.Table
}

// Verdict states the verdict on a single config, for which a study needs no select.
func Verdict(row results.Row) string {
	name := row.Config.Get(fleet.NameColumn).String()
	text := name + " meets the SLO in simulation."
	if !row.Meets() {
		text = name + " misses the SLO in simulation: " + Reason(row.Reason) + "."
	} else if s := row.Simulation; s.Confidence.Known {
		text += "\nIt is " + likelihood(selection.Likelihood{Confidence: s.Confidence.Value, ErrorBasis: s.ErrorBasis}) + "."
	}
	for _, caveat := range row.Caveats {
		text += "\nCaveat: " + caveat.Text + "."
	}
	return text
}

// Peaks states what the rate search of each row found, which findings has in words.
func Peaks(rows *table.Table, findings []string, confidence float64) string {
	var clauses []string
	var caveats strings.Builder
	for i, finding := range findings {
		row := results.FromRecord(rows.Record(i))
		name := row.Config.Get(fleet.NameColumn).String()
		clauses = append(clauses, name+" "+finding)
		for _, caveat := range row.Caveats {
			fmt.Fprintf(&caveats, "\nCaveat for %s: %s.", name, caveat.Text)
		}
	}
	text := "In simulation, " + strings.Join(clauses, "; ") + "."
	if confidence > results.PlainConfidence {
		text += " A rate passes if it is at least " + readable.Percent(confidence) + " likely to meet the SLO on real hardware."
	}
	return text + caveats.String()
}

// decision is a decision beside the two tables that its entries point into.
type decision struct {
	*selection.Decision
	winners, rejected *table.Table
}

// Decision names the winners, and then shows why the rows that would have beaten them failed.
// A measurement that contradicts a prediction comes before all that.
func Decision(decided *selection.Decision, winners, rejected *table.Table) []Passage {
	passages := decision{decided, winners, rejected}.passages()
	passages[0].Text = strings.Join(append(Contradictions(decided.Checks), passages[0].Text), "\n")
	return passages
}

func (d decision) passages() []Passage {
	switch {
	case d.Candidates == 0:
		return []Passage{{Text: "There are no candidates to choose from."}}
	case d.Winners == 0 && d.Candidates == 1:
		return d.withoutWinner("The only candidate does not qualify")
	case d.Winners == 0:
		return d.withoutWinner(fmt.Sprintf("None of the %d candidates qualifies", d.Candidates))
	}
	text := d.headline() + d.provenance() + d.caveats() + d.assurance()
	if d.Empty.Total > 0 {
		text += "\nNo candidate qualifies for " + d.Empty.String() + "."
	}
	figures := slices.Concat(d.WhereColumns, []string{fleet.CostColumn, fleet.GPUsColumn, results.ConfidenceColumn, results.AttainmentColumn, "ttft_ms_p99", "tpot_ms_p99", "requests_per_s", "peak_requests_per_s"})
	passages := []Passage{{text, d.leaders(figures...)}}
	if d.Misses.Total == 0 {
		return passages
	}
	count, candidates := readable.Number(float64(d.Misses.Total)), english.PluralWord(d.Misses.Total, "candidate", "")
	if d.Misses.Total == 1 {
		count = "One"
	}
	if d.Goals[0].IsCost() {
		return append(passages, d.misses(count+" cheaper "+candidates+" failed"))
	}
	return append(passages, d.misses(count+" "+candidates+" would have won, but failed"))
}

func (d decision) withoutWinner(text string) []Passage {
	passages := []Passage{d.misses(text)}
	if assurance := d.assurance(); assurance != "" {
		passages = append(passages, Passage{Text: strings.TrimPrefix(assurance, "\n")})
	}
	return passages
}

// assurance has a line for each sentence. With more than a few groups, the winners' confidence column speaks for them.
func (d decision) assurance() string {
	const mostGroups = 3
	var lines []string
	if together := Together(d.Decision); together != "" {
		lines = append(lines, together)
	}
	for _, c := range d.Choices {
		if c.Standing != "" && len(lines) < selection.MaxExplained {
			lines = append(lines, Standing(c.Best.Name, c.Standing))
		}
		if len(d.Choices) <= mostGroups && !d.Pareto {
			lines = append(lines, Assurance(d.Goals[0], c, PerHour)...)
		}
	}
	if prices := Prices(d.Decision); prices != "" {
		lines = append(lines, prices)
	}
	return strings.Join(slices.Insert(lines, 0, ""), "\n")
}

// misses has a line for each of the nearest, since a table would cut their reasons short.
func (d decision) misses(text string) Passage {
	switch {
	case len(d.Misses.Nearest) < d.Misses.Total && d.Misses.OneOfEach:
		text += ". These are the nearest of each kind"
	case len(d.Misses.Nearest) < d.Misses.Total:
		text += ". These are the nearest"
	}
	lines := []string{text + ":"}
	for _, e := range d.Misses.Nearest {
		row := d.rejected.Record(e.Row - d.Winners)
		line := "- " + escape.Line(e.Name)
		for _, column := range d.Per {
			group := escape.Line(row.Get(column).Brief())
			if named := strings.Contains(line, group) && (fleet.IsColumn(column) || row.Get(column).Type == table.String); !named {
				line += ", for " + Condition(column) + " " + group
			}
		}
		if value := e.Values[0].Value; value.Valid {
			line += ", " + having(d.Goals[0], value, PerHour)
		}
		lines = append(lines, line+": "+escape.Line(Reason(row.Get(results.ReasonColumn).Str))+".")
	}
	return Passage{Text: strings.Join(lines, "\n")}
}

// leaders has the columns that identify and rank the first winners, and then those of extra that say something.
func (d decision) leaders(extra ...string) *table.Table {
	rows := make([]int32, len(d.Leaders))
	for i, e := range d.Leaders {
		rows[i] = int32(e.Row)
	}
	t := d.winners.Take(rows)
	shown := t.Only(slices.Concat(d.Per, []string{d.NameColumn})...)
	for k, goal := range d.Goals {
		var values table.ColumnBuilder
		for _, e := range d.Leaders {
			_ = values.Append(e.Values[k].Value) // they come from one column
		}
		shown = shown.With(values.Column(goal.Name))
	}
	return shown.With(slices.DeleteFunc(slices.Clone(t.Only(extra...).Columns()), (*table.Column).AllNull)...)
}

func (d decision) headline() string {
	goals := make([]string, len(d.Goals))
	for i, goal := range d.Goals {
		goals[i] = "the " + Superlative(goal)
	}
	among := fmt.Sprintf("%s of %s qualified", readable.Number(float64(d.Qualified)), readable.Count(d.Candidates, "candidate"))
	if d.BySLO {
		among = strings.TrimSuffix(among, "qualified") + "met the SLO"
	}
	per := ""
	if len(d.Per) > 0 {
		per = " for each " + Columns(d.Per)
	}
	byCost := d.Goals[0] == selection.Goal{Name: fleet.CostColumn}
	switch {
	case d.Pareto:
		return fmt.Sprintf("The Pareto front of %s%s has %s; %s.", english.WordSeries(goals, "and"), per, readable.Count(d.Winners, "candidate"), among)
	case per != "" && byCost:
		return fmt.Sprintf("These are the cheapest%s; %s.", per, among)
	case per != "":
		return fmt.Sprintf("These have %s%s; %s.", goals[0], per, among)
	}
	tied, value := d.Choices[0].Tied, d.Choices[0].Best.Values[0].Value
	if byCost {
		return fmt.Sprintf("%s %s the cheapest, at %s; %s.", tied, english.PluralWord(tied.Total, "is", "tie as"), PerHour(value), among)
	}
	_, unit := Figure(d.Goals[0].Name)
	return fmt.Sprintf("%s %s %s (%s); %s.", tied, english.PluralWord(tied.Total, "has", "tie for"), goals[0], value.Brief()+unit, among)
}

func (d decision) provenance() string {
	switch {
	case len(d.Sources) == 0:
		return ""
	case len(d.Sources) > 1:
		return " Some winners are measured, and some only simulated."
	case d.Sources[0] == results.Simulated && slices.ContainsFunc(d.Choices, func(c selection.Choice) bool { return c.Standing == selection.Confirmed }):
		return " These figures are simulated."
	case d.Sources[0] == results.Simulated:
		return " This is simulated, not measured."
	}
	return " This is measured."
}

func (d decision) caveats() string {
	var text strings.Builder
	if d.PrefixFraction < 1 {
		fmt.Fprintf(&text, "\nProvisional: judged on the first %.0f%% of the trace. Confirm it on the whole trace.", 100*d.PrefixFraction)
	}
	for _, doubt := range d.Doubts {
		if doubt.Holders.Total < d.Winners {
			fmt.Fprintf(&text, "\nCaveat for %s: %s.", doubt.Holders, doubt.Text)
		} else {
			fmt.Fprintf(&text, "\nCaveat: %s.", doubt.Text)
		}
	}
	if d.MoreDoubts {
		text.WriteString("\nThe winners' caveat column has more.")
	}
	return text.String()
}
