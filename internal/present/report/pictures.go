package report

import (
	"cmp"
	"context"
	"html/template"
	"slices"

	"github.com/studyrunner/studyrunner/internal/present/report/chart"
)

// pictureBudget is the bytes that each section's pictures may take.
const pictureBudget = 200_000

// section is a part of the page with pictures.
type section struct {
	ID, Title string
	Groups    []group
	// Omitted counts the pictures that did not fit.
	Omitted int
}

// group is the pictures of one stage.
type group struct {
	Stage, Text string
	Figures     []template.HTML

	// Picker, if set, shows one of several more figures.
	Picker *picker

	charts []chart.Figure
}

// picker lets the reader choose among figures. The first is shown to begin with.
type picker struct {
	Label   string
	Options []pickerOption
}

type pickerOption struct {
	Name   string
	Figure template.HTML
}

// sections draws all that the study's tables allow.
func (s *stored) sections(ctx context.Context, d *decision) []section {
	var winners []string
	if d != nil {
		winners = mapped(filtered(d.Choices, (*choice).won), func(c *choice) string { return c.Config })
	}
	s.palette = newPalette(d)
	sections := []section{
		{ID: "accuracy", Title: "Predicted against measured", Groups: s.predictions()},
		{ID: "interval", Title: "Uncertainty", Groups: s.intervals(ctx, d)},
		{ID: "operations", Title: "Over time and by group", Groups: s.operations(winners)},
		{ID: "candidates", Title: "Candidates", Groups: slices.Concat(s.tradeOffs(d), s.designSpaces(winners))},
		{ID: "load", Title: "Load", Groups: s.loads(d, winners)},
		{ID: "latency", Title: "Latency", Groups: s.latencyDistributions(ctx, d, winners)},
		{ID: "memory", Title: "Memory", Groups: s.memories(d)},
		{ID: "balance", Title: "Rank balance", Groups: s.balances()},
		{ID: "workload", Title: "Workload", Groups: slices.Concat(s.workloads(ctx, d), s.convergences())},
	}
	s.fail(ctx.Err())
	for i := range sections {
		s.fail(sections[i].draw())
	}
	return filtered(sections, func(s section) bool { return len(s.Groups) > 0 })
}

func (s *section) draw() error {
	left := pictureBudget
	for i := range s.Groups {
		g := &s.Groups[i]
		for _, c := range g.charts {
			figure, err := c.HTML()
			switch {
			case err != nil:
				return err
			case len(figure) > left:
				s.Omitted++
			case figure != "":
				g.Figures, left = append(g.Figures, figure), left-len(figure)
			}
		}
	}
	s.Groups = filtered(s.Groups, func(g group) bool { return len(g.Figures) > 0 || g.Picker != nil })
	return nil
}

// winnersFirst orders groups of rows, each of one config, so that those of the winners lead.
func winnersFirst(groups [][]row, winners []string) [][]row {
	place := func(rows []row) uint { return uint(slices.Index(winners, rows[0].name())) } // the others wrap to last
	return slices.SortedStableFunc(slices.Values(groups), func(a, b []row) int { return cmp.Compare(place(a), place(b)) })
}

// variedFirst moves behind the others each group of rows whose kind of hardware an earlier group has.
func variedFirst(groups [][]row) [][]row {
	var first, rest [][]row
	seen := map[string]bool{}
	for _, rows := range groups {
		if kind := rows[0].hardware(); kind != "" && seen[kind] {
			rest = append(rest, rows)
		} else {
			first, seen[kind] = append(first, rows), true
		}
	}
	return append(first, rest...)
}

// plotted returns a point for each row.
func plotted(rows []row, x, y string) []chart.Point {
	return mapped(rows, func(r row) chart.Point {
		return chart.Point{X: r.number(x), Y: r.number(y), Tip: r.name() + "\n" + r.describe(x, y)}
	})
}

// addVerdicts draws the rows that fail a test as crosses, under those that pass as dots.
func addVerdicts(c *chart.Chart, rows []row, x, y string, passes func(row) bool, passed, failed string) {
	c.Add(failed, chart.Crosses, chart.Orange, plotted(filtered(rows, func(r row) bool { return !passes(r) }), x, y)...)
	c.Add(passed, chart.Dots, chart.Blue, plotted(filtered(rows, passes), x, y)...)
}

func meetsSLO(r row) bool { return r.get("meets_slo").Bool }

// axisOf labels a results column with its unit.
func axisOf(column string) chart.Axis {
	switch column {
	case "attainment":
		return chart.Axis{Label: "Attainment (% of requests)", Scale: chart.Share}
	case "requests_per_s":
		return chart.Axis{Label: "Throughput (requests/s)", Scale: chart.Auto}
	case "output_tokens_per_s":
		return chart.Axis{Label: "Throughput (output tokens/s)", Scale: chart.Auto}
	case "peak_requests_per_s":
		return chart.Axis{Label: "Peak rate (requests/s)", Scale: chart.Auto}
	case "offered_per_s":
		return chart.Axis{Label: "Offered load (requests/s)", Scale: chart.Auto}
	}
	return chart.Axis{Label: heading(column), Scale: chart.Auto}
}
