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
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const loadColumn = "offered_per_s"

// loads plots the probes of each rate search, the report's own included.
func (s *stored) loads(d *decision, winners []string) []group {
	var groups []group
	if d != nil {
		searched := filtered(d.Choices, func(c *choice) bool { return c.peak != nil && c.peak.curve != nil })
		label := func(c *choice) string { return cmp.Or(c.Group, c.Config) }
		var probes []*table.Table
		for _, c := range searched {
			names := table.Repeat("config", table.StringValue(label(c)), c.peak.curve.Len())
			probes = append(probes, c.peak.curve.With(names))
		}
		if all, err := table.Concat(probes...); err == nil && probes != nil {
			groups = append(groups, group{
				Stage: d.Stage, Text: "The report simulated what won at other speeds of the same trace.",
				charts: s.loadCharts(all, searched[0].decided.SLO, mapped(searched, label)),
			})
		}
	}
	curved := len(groups) > 0 && len(d.Choices) == 1
	for _, r := range s.instances("simulate", "replay") {
		from := s.input(r, "configs").Result
		redrawn := curved && from != nil && from.StageName == d.Stage && r.Kind.Name == "simulate" && sameExperiment(r, d.Choices[0].origin)
		if option[string](r, "search") != "rate" || redrawn || len(groups) == maxInstances {
			continue
		}
		if probes := s.read(r, "probes"); probes != nil {
			groups = append(groups, group{Stage: inert(r.Name), Text: readable.Count(probes.Len(), "probe") + ", " + basisOfRows(probes) + ".", charts: s.loadCharts(probes, sloOf(r), winners)})
		}
	}
	return groups
}

func (s *stored) loadCharts(probes *table.Table, slo metrics.SLO, winners []string) []chart.Figure {
	configs := groupRows(probes, "config")
	best := func(rows []row) float64 {
		return slices.Max(append(mapped(filtered(rows, meetsSLO), func(r row) float64 { return r.number(loadColumn) }), 0))
	}
	slices.SortStableFunc(configs, func(a, b []row) int { return cmp.Compare(best(b), best(a)) })
	total := len(configs)
	configs = variedFirst(winnersFirst(configs, winners))
	shown, f := head(configs, chart.Colours), field{table: probes, slo: slo}

	const onAxis = " One on the axis failed with no figure to show."
	var charts []chart.Figure
	for _, y := range filtered([]string{"attainment", f.latency("ttft"), f.latency("tpot")}, f.has) {
		c := &chart.Chart{Title: latencyTitle(y) + " against load", X: axisOf(loadColumn), Y: axisOf(y)}
		c.Caption = "Each mark is a probe: a dot passed, a cross failed."
		if f.has(results.ConfidenceColumn) {
			c.Caption += " A verdict allows for the prediction's error."
		}
		c.Y.Rules = sloRules(slo, y)
		if y == "attainment" {
			c.Title = "Attainment against load"
		}
		for i, colour := range s.palette.colours(firsts(shown)) {
			rows := shown[i]
			slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.number(loadColumn), b.number(loadColumn)) })
			doubtful := func(r row) bool { return r.get("partial").Bool || r.get("verdict").Str == "invalid" }
			sound := filtered(rows, func(r row) bool { return !doubtful(r) })
			c.Add(rows[0].name(), chart.Line, colour, plotted(sound, loadColumn, y)...)
			c.Add("", chart.Dots, colour, plotted(filtered(sound, meetsSLO), loadColumn, y)...)
			c.Add("", chart.Crosses, colour, plotted(filtered(sound, func(r row) bool { return !meetsSLO(r) }), loadColumn, y)...)
			c.Add("stopped early, or invalid", chart.Rings, chart.Grey, plotted(filtered(rows, doubtful), loadColumn, y)...)
			lost := filtered(plotted(filtered(rows, func(r row) bool { return !meetsSLO(r) }), loadColumn, y), func(p chart.Point) bool { return !chart.Finite(p.Y) })
			c.Add("", chart.Floor, colour, lost...)
			if len(lost) > 0 && !strings.Contains(c.Caption, onAxis) {
				c.Caption += onAxis
			}
		}
		if len(shown) == 1 {
			c.X.Rules = []chart.Rule{{At: traceRate(shown[0]), Label: "the trace's rate"}}
		} else if total > len(shown) {
			c.Caption += fmt.Sprintf(" Shown: %d of %s, the best of each kind first.", len(shown), readable.Count(total, "config"))
		}
		charts = append(charts, c)
	}
	return charts
}

// traceRate is the rate at a load of 1. Only a probe that kept the whole trace gives it exactly.
func traceRate(probes []row) float64 {
	for _, probe := range probes {
		if !(probe.number("threshold") < 1) {
			return probe.number(loadColumn) / probe.number("speedup")
		}
	}
	return math.NaN()
}
