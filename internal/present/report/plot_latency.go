package report

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/present/report/chart"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// curveSteps is the number of equal steps of percentile in a distribution.
const curveSteps = 200

func latencyChart(name string) *chart.Chart {
	return &chart.Chart{
		Title: latencyTitle(name),
		X:     chart.Axis{Label: strings.ToUpper(name) + " (ms)", Scale: chart.Auto},
		Y:     chart.Axis{Label: "Requests at least this fast (%)", Scale: chart.Share},
	}
}

// latencyDistributions plots every request where a stage kept them, and otherwise the percentiles
// of the leading results.
func (s *stored) latencyDistributions(ctx context.Context, d *decision, winners []string) []group {
	var groups []group
	holdsOutcomes := func(r *pipeline.Result) bool { return isOutcomes(s.columnsOf(r)) }
	for _, r := range s.instances() {
		p := port{r, "requests"}
		if holdsOutcomes(r) && !s.feeds(r, holdsOutcomes) {
			p.name = pipeline.Main
		}
		if len(groups) == maxInstances || ctx.Err() != nil {
			break
		}
		if t := s.readAnySize(p); t != nil && isOutcomes(t.Names()) && t.Len() > 0 {
			groups = append(groups, s.distributions(p, t, winners))
		}
	}
	if d != nil {
		leaders := d.leaders()
		names := mapped(filtered(d.Choices, (*choice).won), func(c *choice) string { return c.Group })
		if len(d.Choices) == 1 {
			names = mapped(leaders, row.name)
		}
		if groups == nil {
			groups = append(groups, s.percentiles(d.Stage, leaders, names))
		}
	} else if groups == nil {
		for _, stage := range s.lastResults() {
			if rows := rowsOf(s.stacked(stage, pipeline.Main)); len(rows) <= chart.Colours {
				axes := mapped(stage[0].Matrix, func(c table.Cell) string { return c.Name })
				groups = append(groups, s.percentiles(stage[0].StageName, rows, mapped(rows, func(r row) string {
					return strings.TrimSpace(r.name() + " " + r.describe(axes...))
				})))
			}
		}
	}
	return groups
}

func (s *stored) percentiles(stage string, rows []row, names []string) group {
	g := group{Stage: stage, Text: "The median, p90, p95 and p99. A stage that keeps its requests gives the whole curve."}
	for _, r := range head(rows, 1) {
		g.Text = lead(basisOfRows(r.table)) + g.Text
	}
	for _, name := range latencies() {
		c := latencyChart(name)
		for i, colour := range s.palette.colours(head(rows, chart.Colours)) {
			r := rows[i]
			var points []chart.Point
			for _, percentile := range []float64{50, 90, 95, 99} {
				column := fmt.Sprintf("%s_ms_p%g", name, percentile)
				if r.get(column).Valid {
					points = append(points, chart.Point{X: r.number(column), Y: percentile / 100, Tip: names[i] + "\n" + r.describe(column)})
				}
			}
			c.Add(names[i], chart.Line, colour, points...)
			c.Add("", chart.Dots, colour, points...)
		}
		g.charts = append(g.charts, c)
	}
	return g
}

func (s *stored) distributions(p port, outcomes *table.Table, winners []string) group {
	runs := relational.GroupBy(outcomes.Only("config", "probe"))
	members, starts := runs.Members()
	starters := mapped(runs.First, func(i int32) []row { return []row{{outcomes, int(i)}} })
	sound := filtered(starters, func(first []row) bool {
		return !first[0].get("partial").Bool && first[0].get("verdict").Str != "invalid"
	})
	shown := head(variedFirst(winnersFirst(sound, winners)), chart.Colours)
	g := group{Stage: p.label(), Text: "A request that failed counts as infinitely slow, so its curve ends below 100%."}
	g.Text = lead(s.basisOf(p.Result)) + g.Text
	if len(shown) < len(starters) {
		g.Text += fmt.Sprintf(" These are %d of %s.", len(shown), readable.Count(len(starters), "run"))
	}
	shares := make([]float64, curveSteps+1)
	for i := range shares {
		shares[i] = float64(i) / curveSteps
	}
	status := outcomes.Column("status")
	for _, name := range latencies() {
		column := outcomes.Column(name + "_ms")
		if column == nil || !column.Type.Numeric() {
			continue
		}
		c := latencyChart(name)
		for i, colour := range s.palette.colours(firsts(shown)) {
			first := shown[i]
			run := runs.Of[first[0].index]
			values := make([]float64, 0, starts[run+1]-starts[run])
			for _, member := range members[starts[run]:starts[run+1]] {
				if at := int(member); status.Value(at).Str != "ok" {
					values = append(values, math.Inf(1))
				} else if !column.IsNull(at) {
					values = append(values, column.Number(at))
				}
			}
			var curve []chart.Point
			for step, value := range stats.Quantiles(values, shares...) {
				curve = append(curve, chart.Point{X: value, Y: shares[step]})
			}
			label := first[0].name()
			if slices.ContainsFunc(shown, func(other []row) bool { return other[0] != first[0] && other[0].name() == label }) {
				label += ", probe " + first[0].text("probe")
			}
			c.Add(label, chart.Line, colour, curve...)
		}
		g.charts = append(g.charts, c)
	}
	return g
}

// latencyTitle words the latency that a column's name starts with, or returns "".
func latencyTitle(column string) string {
	name, _, _ := strings.Cut(column, "_")
	return map[string]string{"ttft": "Time to first token", "tpot": "Time per output token", "e2e": "End-to-end latency"}[name]
}

// lead makes a sentence of a table's basis, less what it says of other columns.
func lead(basis string) string {
	if basis == "" {
		return ""
	}
	basis, _, _ = strings.Cut(basis, ";")
	return "These are " + basis + ". "
}
