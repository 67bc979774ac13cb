package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/report/chart"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// predictions plots the simulator against measurements: of a replay's finalists, and before and after a fit.
func (s *stored) predictions() []group {
	var groups []group
	for _, r := range head(s.instances("replay"), maxInstances) {
		groups = append(groups, replayedAgainstPredicted(r, s.read(r, pipeline.Main)))
	}
	for _, stage := range filtered(s.stages, func(stage []*pipeline.Result) bool { return stage[0].Kind.Name == "fit" }) {
		t := s.stacked(stage, "predictions")
		if t == nil {
			continue
		}
		g := group{Stage: stage[0].StageName, Text: "The simulator with its prior coefficients, and with the fitted ones."}
		if len(stage) > 1 {
			g.Text += " The " + readable.Count(len(stage), "fit") + " are pooled."
		}
		for _, rows := range head(groupRows(t, "measure"), 2*maxInstances) {
			g.charts = append(g.charts, fitted(rows))
		}
		groups = append(groups, g)
	}
	return groups
}

// replayedAgainstPredicted draws every replay that has a verdict. One that stopped early may have no finite latency, but it has a bar.
func replayedAgainstPredicted(r *pipeline.Result, t *table.Table) group {
	g := group{Stage: inert(r.Name), Text: "What the simulator said of each config before it was measured."}
	rows := filtered(rowsOf(t), func(r row) bool { return r.get("verdict").Str != string(results.Invalid) })
	if option[string](r, "search") == "rate" {
		// Their latencies are at the peak, and the predicted ones need not be.
		c := agreement("Peak rate", "requests/s")
		c.Add("", chart.Dots, chart.Blue, plotted(rows, "peak_requests_per_s", "predicted_peak_requests_per_s")...)
		g.charts = append(g.charts, withDiagonal(c))
		return g
	}
	rows = filtered(rows, func(r row) bool { return r.get("predicted_e2e_ms_p50").Valid })
	g.charts = append(g.charts, verdictMeters(rows, sloOf(r)))
	failed := filtered(rows, func(r row) bool { return r.get("verdict").Str == string(results.Fail) })
	for _, name := range latencies() {
		c := agreement(latencyTitle(name), "ms")
		points := func(rows []row, percentile string) []chart.Point {
			return plotted(rows, name+"_ms_"+percentile, "predicted_"+name+"_ms_"+percentile)
		}
		c.Add("median", chart.Dots, chart.Blue, points(rows, "p50")...)
		c.Add("p99", chart.Rings, chart.Orange, points(rows, "p99")...)
		c.Add("missed the SLO", chart.Targets, chart.Vermilion, slices.Concat(points(failed, "p50"), points(failed, "p99"))...)
		if lost := filtered(failed, func(r row) bool { return !chart.Finite(r.number(name + "_ms_p50")) }); len(lost) > 0 {
			c.Caption = "Off the scale: " + listed(mapped(lost, row.name)) + ", where most requests had not finished when the replay ended."
		}
		g.charts = append(g.charts, withDiagonal(c))
	}
	return g
}

func verdictMeters(rows []row, slo metrics.SLO) *chart.Meters {
	m := &chart.Meters{Title: "Attainment, predicted and measured", Caption: "The mark is the target, " + readable.Percent(slo.Attainment) + ".", Rule: slo.Attainment}
	rows = filtered(rows, func(r row) bool { return r.get("predicted_attainment").Valid && r.get("attainment").Valid })
	slices.SortStableFunc(rows, byAttainment)
	for _, r := range head(rows, maxMeters/2) {
		predicted := chart.Part{Name: "simulated", Colour: chart.Grey, Size: r.number("predicted_attainment")}
		measured := chart.Part{Name: "measured", Colour: chart.Blue, Size: r.number("attainment")}
		value := "measured " + readable.Percent(measured.Size)
		if r.get("verdict").Str == string(results.Fail) {
			measured.Name, measured.Colour, value = "measured, and missed the SLO", chart.Vermilion, "✗ "+value
		}
		if r.get("partial").Bool {
			value += ", stopped early with unfinished requests as misses"
		}
		m.Rows = append(m.Rows,
			chart.Meter{Name: r.name(), Value: "simulated " + readable.Percent(predicted.Size), Parts: []chart.Part{predicted}},
			chart.Meter{Value: value, Parts: []chart.Part{measured}})
	}
	return m
}

// fitted plots one measure of a fit, on the rows that the fit never saw if there are any.
func fitted(rows []row) *chart.Chart {
	measure, scope := rows[0].text("measure"), "all"
	if held := filtered(rows, func(r row) bool { return r.get("split").Str == "test" }); len(held) > 0 {
		rows, scope = held, "the test split's"
	}
	name, rest, _ := strings.Cut(measure, "_ms")
	c := agreement(cmp.Or(latencyTitle(name), "One "+strings.ReplaceAll(name, "_", " "))+strings.ReplaceAll(rest, "_", ", "), "ms")
	points := func(column string) []chart.Point {
		return mapped(rows, func(r row) chart.Point {
			return chart.Point{X: r.number("measured_ms"), Y: r.number(column), Tip: r.describe("run", "measured_ms", column)}
		})
	}
	before, after := points("prior_ms"), points("predicted_ms")
	c.Add("before the fit", chart.Rings, chart.Orange, before...)
	c.Add("after it", chart.Dots, chart.Blue, after...)
	c.Caption = "Mean error on " + scope + " " + readable.Count(len(rows), "row") + ": " + meanError(before) + " before, " + meanError(after) + " after."
	return withDiagonal(c)
}

func meanError(points []chart.Point) string {
	errors := mapped(points, func(p chart.Point) float64 { return math.Abs(p.Y-p.X) / p.X })
	return readable.Percent(stats.Mean(filtered(errors, chart.Finite)))
}

func agreement(title, unit string) *chart.Chart {
	return &chart.Chart{
		Title: title,
		X:     chart.Axis{Label: "Measured (" + unit + ")", Scale: chart.Auto},
		Y:     chart.Axis{Label: "Predicted (" + unit + ")", Scale: chart.Auto},
	}
}

// withDiagonal adds the line of perfect predictions, which also gives both axes one range.
func withDiagonal(c *chart.Chart) *chart.Chart {
	var values []float64
	for _, s := range c.Series {
		for _, p := range s.Points {
			if chart.Finite(p.X) && chart.Finite(p.Y) {
				values = append(values, p.X, p.Y)
			}
		}
	}
	if values != nil {
		low, high := 0.9*slices.Min(values), 1.1*slices.Max(values)
		c.Add("exact", chart.Dashes, chart.Ink, chart.Point{X: low, Y: low}, chart.Point{X: high, Y: high})
	}
	return c
}
