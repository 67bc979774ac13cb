package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/report/chart"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// field is a table of candidates to plot against each other.
type field struct {
	table *table.Table
	per   []string // candidates compete only within these groups
	slo   metrics.SLO
	// spent is a column that the study makes least. It stands in for a cost that the table lacks.
	spent    string
	currency currency
	palette  *palette
}

// tradeOffs plots the decision's candidates or, without one, the study's last results.
func (s *stored) tradeOffs(d *decision) []group {
	var groups []group
	add := func(stage string, f field) {
		if f.table != nil && f.table.Len() > 1 && isResults(f.table.Names()) {
			f.currency, f.palette = s.currency, s.palette
			text := strings.TrimSpace(readable.Count(f.table.Len(), "candidate") + ". " + lead(basisOfRows(f.table)))
			groups = append(groups, group{Stage: inert(stage), Text: text, charts: f.charts()})
		}
	}
	if d != nil {
		for _, c := range head(d.contests, maxInstances) {
			f := field{table: c.candidates, per: c.Per}
			if goal := c.Goals[0]; !goal.Maximize && results.RoleOf(goal.Name) != results.Latency {
				f.spent = goal.Name
			}
			if len(c.Choices) > 0 {
				f.slo = c.Choices[0].SLO
			}
			add(c.Name, f)
		}
	}
	if groups != nil {
		return groups
	}
	for _, stage := range s.lastResults() {
		axes := mapped(stage[0].Matrix, func(c table.Cell) string { return c.Name })
		if t := s.stacked(stage, pipeline.Main); t != nil {
			add(stage[0].StageName, field{table: t, per: axes, slo: sloOf(stage[0])})
		}
	}
	return groups
}

// lastResults lists the stages with results rows that no later stage has reworked.
func (s *stored) lastResults() [][]*pipeline.Result {
	holdsResults := func(r *pipeline.Result) bool { return isResults(s.columnsOf(r)) && r.Kind.Name != "select" }
	return head(filtered(s.stages, func(stage []*pipeline.Result) bool {
		return holdsResults(stage[0]) && !s.feeds(stage[0], holdsResults)
	}), maxInstances)
}

func (f field) has(column string) bool {
	c := f.table.Column(column)
	return c != nil && c.Type.Numeric() && !c.AllNull()
}

// latency names the percentile of a latency that is nearest to what the SLO judges, or returns "".
func (f field) latency(name string) string {
	var columns []string
	for _, percentile := range []string{"_p99", "_p95", "_p90", "_p50", "_mean"} {
		columns = append(columns, name+"_ms"+percentile, name+"_slowdown"+percentile)
	}
	columns = filtered(columns, f.has)
	judged := func(column string) bool {
		return strings.Contains(f.slo.Summary, column) || f.slo.Request != "" && strings.HasSuffix(column, fmt.Sprintf("_ms_p%.0f", 100*f.slo.Attainment))
	}
	return cmp.Or(append(filtered(columns, judged), columns...)...)
}

func (f field) charts() []chart.Figure {
	x, noun := costColumn, "cost"
	if !f.has(x) && f.has(f.spent) {
		x, noun = f.spent, inert(f.spent)
	} else if !f.has(x) {
		x, noun = cmp.Or(filtered([]string{"output_tokens_per_s", "requests_per_s"}, f.has)...), "throughput"
	}
	if f.has("peak_requests_per_s") && x == costColumn {
		// Each row is at a load of its own, so latencies do not compare.
		return []chart.Figure{f.scatter("Peak rate against cost", x, "peak_requests_per_s")}
	}
	charts := []chart.Figure{f.interactivity()}
	for _, name := range latencies() {
		if y := f.latency(name); y != "" && x != "" && len(charts) < 3 {
			charts = append(charts, f.scatter(latencyTitle(name)+" against "+noun, x, y))
		}
	}
	if x == costColumn && f.has("attainment") {
		charts = append(charts, f.scatter("Attainment against cost", x, "attainment"))
	}
	return charts
}

// sloRules marks the SLO's limit on a column, where that is a plain number.
func sloRules(slo metrics.SLO, column string) []chart.Rule {
	if column == "attainment" && slo.Request != "" {
		return []chart.Rule{{At: slo.Attainment, Label: "target " + readable.Percent(slo.Attainment)}}
	}
	if limit, found := slo.UpperBound(column); found {
		return []chart.Rule{{At: limit, Label: "limit " + readable.Number(limit)}}
	}
	return nil
}

func (f field) scatter(title, x, y string) *chart.Chart {
	c := &chart.Chart{Title: title, X: axisOf(x), Y: axisOf(y)}
	if x == costColumn {
		c.X.Label = f.currency.label("Cost per hour")
	}
	c.Y.Rules = sloRules(f.slo, y)
	rows := rowsOf(f.table)
	// A run that was cut short has figures for its start only.
	complete := func(r row) bool { return !r.get("partial").Bool && !r.get("suspect").Bool }
	drawn := func(r row) bool { return complete(r) && chart.Finite(r.number(x)) && chart.Finite(r.number(y)) }
	shown := filtered(rows, drawn)
	if missing := len(rows) - len(shown); missing > 0 {
		c.Caption = fmt.Sprintf("Not drawn: %s of %s, which were stopped early or have no sound figure.", readable.Number(float64(missing)), readable.Count(len(rows), "candidate"))
	}

	if f.has(results.ConfidenceColumn) {
		c.Caption = strings.TrimSpace("A mark is the plain prediction, but its verdict allows for the error. " + c.Caption)
	}

	passes, passed, failed := meetsSLO, "meets the SLO", "misses it"
	if f.table.Column(outcomeColumn) != nil {
		passes, passed, failed = func(r row) bool { return r.get(outcomeColumn).Str != rejected }, "qualifies", "rejected"
	} else if f.table.Column("meets_slo") == nil {
		passes, passed = func(row) bool { return true }, "candidate"
	}
	front := func(rows []row) []chart.Point {
		if y == "attainment" {
			return nil
		}
		corners := paretoPoints(plotted(rows, x, y), x != costColumn && x != f.spent, y == "peak_requests_per_s")
		if len(corners) < 2 {
			return nil
		}
		return chart.Steps(corners)
	}
	groups := groupRows(f.table, f.per...)
	switch {
	case len(groups) == 1:
		c.Add("Pareto front", chart.Line, chart.Grey, front(shown)...)
		fallthrough
	case len(groups) > chart.Colours:
		addVerdicts(c, shown, x, y, passes, passed, failed)
	default:
		c.Add(failed, chart.Crosses, chart.Grey, plotted(filtered(shown, func(r row) bool { return !passes(r) }), x, y)...)
		for i, colour := range f.palette.colours(firsts(groups)) {
			members := filtered(groups[i], drawn)
			c.Add("", chart.Line, colour, front(members)...)
			c.Add(f.nameOf(groups[i][0], f.per), chart.Dots, colour, plotted(filtered(members, passes), x, y)...)
		}
		if y != "attainment" {
			c.Caption = strings.TrimSpace("Each line is a group's Pareto front. " + c.Caption)
		}
	}
	c.Add(chosen, chart.Targets, chart.Ink, plotted(filtered(firsts(groups), func(r row) bool { return drawn(r) && r.get(outcomeColumn).Str == chosen }), x, y)...)
	return c
}

// paretoPoints returns the points that no other beats on both axes, from the best X. Less is better on an axis unless more is.
func paretoPoints(points []chart.Point, moreX, moreY bool) []chart.Point {
	signs := map[bool]float64{false: 1, true: -1}
	x, y := signs[moreX], signs[moreY]
	slices.SortStableFunc(points, func(a, b chart.Point) int { return cmp.Or(cmp.Compare(x*a.X, x*b.X), cmp.Compare(y*a.Y, y*b.Y)) })
	var front []chart.Point
	best := math.Inf(1)
	for _, p := range points {
		if y*p.Y < best {
			front, best = append(front, p), y*p.Y
		}
	}
	return front
}

// interactivity plots what a token costs against how fast each user gets them, with a line for each system.
func (f field) interactivity() *chart.Chart {
	c := &chart.Chart{
		Title: "Cost per million tokens against speed", Caption: "Each line is one kind of fleet at its several sizes, on this traffic. A cross misses the SLO.",
		X: chart.Axis{Label: "Speed for each user (tokens/s, median)", Scale: chart.Zeroed}, Y: chart.Axis{Label: f.currency.label("Cost per million output tokens"), Scale: chart.Zeroed},
	}
	points := func(rows []row) []chart.Point {
		return mapped(rows, func(r row) chart.Point {
			p := chart.Point{X: 1000 / r.number("tpot_ms_p50"), Y: costPerMillion(r)}
			p.Tip = fmt.Sprintf("%s\n%s tokens/s, %s per million", r.name(), readable.Number(p.X), f.currency.money(p.Y))
			return p
		})
	}
	rows := filtered(rowsOf(f.table), func(r row) bool {
		return !r.get("partial").Bool && !r.get("suspect").Bool && r.number("tpot_ms_p50") > 0 && chart.Finite(r.number("tpot_ms_p50")) && chart.Finite(costPerMillion(r))
	})
	if len(rows) < 2 {
		return c
	}
	by := f.per
	if len(by) == 0 {
		by = fleet.Columns(fleet.Hardware)
	}
	all := groupRows(take(rows), by...)
	passes := func(r row) bool { return meetsSLO(r) || !r.get("meets_slo").Valid }
	cheapest := func(members []row) float64 {
		return slices.Min(append(mapped(filtered(members, passes), costPerMillion), math.Inf(1)))
	}
	if len(all) > chart.Colours {
		slices.SortStableFunc(all, func(a, b []row) int { return cmp.Compare(cheapest(a), cheapest(b)) })
	}
	systems := head(all, chart.Colours)
	if len(all) > len(systems) {
		c.Caption += fmt.Sprintf(" These are the best %d of %d kinds.", len(systems), len(all))
	}
	for i, colour := range f.palette.colours(firsts(systems)) {
		members := systems[i]
		c.Add("", chart.Line, colour, paretoPoints(points(members), true, false)...)
		c.Add("", chart.Crosses, colour, points(filtered(members, func(r row) bool { return !passes(r) }))...)
		c.Add("", chart.Dots, colour, points(filtered(members, passes))...)
		c.Key(f.nameOf(members[0], by), colour)
	}
	c.Add(chosen, chart.Targets, chart.Ink, points(filtered(firsts(systems), func(r row) bool { return r.get(outcomeColumn).Str == chosen }))...)
	return c
}

// nameOf names a row's group by those of the columns that vary. A lone piece of text speaks for itself.
func (f field) nameOf(r row, columns []string) string {
	varying := filtered(columns, func(column string) bool { return len(groupRows(f.table, column)) > 1 })
	return strings.Join(mapped(varying, func(column string) string {
		if r.get(column).Type == table.String {
			return r.text(column)
		}
		return r.describe(column)
	}), " ")
}
