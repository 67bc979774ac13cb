package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/report/chart"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxMeters is how many groups of an SLO get a bar each.
const maxMeters = 12

// operations plots, for the leading configs of each stage, its size over time and its SLO in each window and group.
func (s *stored) operations(winners []string) []group {
	var groups []group
	for _, r := range s.instances("simulate", "replay") {
		parts, scaling := s.read(r, "groups"), s.read(r, "scaling")
		g := group{Stage: inert(r.Name), Text: "Simulated."}
		if parts == nil && scaling == nil {
			continue
		}
		if r.IsLive() {
			g.Text = "Measured."
		}
		shown := leadingConfigs(rowsOf(s.read(r, pipeline.Main)), winners)
		of := func(t *table.Table, config row) []row {
			return filtered(rowsOf(t), func(r row) bool { return r.agrees(config, fleet.NameColumn) })
		}
		colours, slo := s.palette.colours(shown), sloOf(r)
		if scaling != nil && scaling.Len() > 0 {
			g.charts = append(g.charts, replicasOverTime(shown, mapped(shown, func(config row) []row { return of(scaling, config) }), colours))
		}
		if parts != nil && slo.WindowS > 0 {
			g.charts = append(g.charts, attainmentOverTime(shown, mapped(shown, func(config row) []row { return of(parts, config) }), colours, slo))
		}
		for _, config := range shown {
			if rows := of(parts, config); len(slo.Per) > 0 && len(rows) > 0 {
				g.charts = append(g.charts, attainmentByGroup(rows, slo))
			}
		}
		if g.charts != nil && len(groups) < maxInstances {
			groups = append(groups, g)
		}
	}
	return groups
}

// leadingConfigs picks up to three rows that differ in more than size: winners, then the cheapest that pass.
func leadingConfigs(rows []row, winners []string) []row {
	const most = 3
	if passing := filtered(rows, meetsSLO); len(passing) > 0 {
		rows = passing
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.number(costColumn), b.number(costColumn)) })
	var leading []row
	for _, alone := range winnersFirst(mapped(rows, func(r row) []row { return []row{r} }), winners) {
		settings := append(fleet.Columns(fleet.Hardware, fleet.Serving), fleet.AutoscaleColumn)
		if len(leading) < most && !slices.ContainsFunc(leading, func(other row) bool { return other.agrees(alone[0], settings...) }) {
			leading = append(leading, alone[0])
		}
	}
	return leading
}

// timeAxis fits the unit to the times in a column, and returns the seconds in one of it.
func timeAxis(series [][]row, column string) (chart.Axis, float64) {
	last := 0.0
	for _, r := range slices.Concat(series...) {
		last = max(last, r.number(column))
	}
	unit, seconds := readable.TimeUnit(last)
	return chart.Axis{Label: "Time (" + unit + ")"}, seconds
}

func replicasOverTime(configs []row, changes [][]row, colours []chart.Colour) *chart.Chart {
	c := &chart.Chart{Title: "Replicas over time", Caption: "Those that are paid for, starting and draining ones included.", Y: chart.Axis{Label: "Replicas", Scale: chart.Zeroed}}
	var seconds float64
	c.X, seconds = timeAxis(changes, "time_s")
	var end float64
	for _, r := range slices.Concat(changes...) {
		end = max(end, r.number("time_s")/seconds)
	}
	for i, rows := range changes {
		if len(rows) == 0 {
			size := configs[i].number("replicas")
			c.Add(configs[i].name(), chart.Dashes, colours[i], chart.Point{Y: size}, chart.Point{X: end, Y: size})
			continue
		}
		// Where there are too many changes to draw, each step is the greatest of a run of them.
		const mostSteps = 1000
		var points []chart.Point
		for run := range slices.Chunk(rows, (len(rows)+mostSteps-1)/mostSteps) {
			points = append(points, chart.Point{X: run[0].number("time_s") / seconds, Y: slices.Max(mapped(run, func(r row) float64 { return r.number("replicas") }))})
		}
		points = append(points, chart.Point{X: end, Y: points[len(points)-1].Y})
		c.Add(configs[i].name(), chart.Line, colours[i], chart.Steps(points)...)
	}
	return c
}

func attainmentOverTime(configs []row, parts [][]row, colours []chart.Colour, slo metrics.SLO) *chart.Chart {
	c := &chart.Chart{Title: "Attainment over time", Caption: "Each point is a window of " + readable.Duration(slo.WindowS) + ".", Y: axisOf(results.AttainmentColumn)}
	if len(slo.Per) > 0 {
		c.Caption += " It is that of the worst group."
	}
	c.Y.Rules = sloRules(slo, results.AttainmentColumn)
	var seconds float64
	c.X, seconds = timeAxis(parts, metrics.WindowColumn)
	for i, rows := range parts {
		if len(rows) == 0 {
			continue
		}
		worst := mapped(groupRows(take(rows), metrics.WindowColumn), worstOf)
		slices.SortStableFunc(worst, func(a, b row) int { return cmp.Compare(a.number(metrics.WindowColumn), b.number(metrics.WindowColumn)) })
		points := func(rows []row) []chart.Point {
			return mapped(plotted(rows, metrics.WindowColumn, results.AttainmentColumn), func(p chart.Point) chart.Point {
				p.X /= seconds
				return p
			})
		}
		c.Add(configs[i].name(), chart.Line, colours[i], points(worst)...)
		c.Add("misses the SLO", chart.Crosses, chart.Vermilion, points(filtered(worst, func(r row) bool { return !meetsSLO(r) }))...)
	}
	return c
}

// worstOf prefers a row that misses the SLO, and then the lowest attainment.
func worstOf(rows []row) row {
	if missed := filtered(rows, func(r row) bool { return !meetsSLO(r) }); len(missed) > 0 {
		rows = missed
	}
	return slices.MinFunc(rows, byAttainment)
}

func byAttainment(a, b row) int {
	return cmp.Compare(a.number(results.AttainmentColumn), b.number(results.AttainmentColumn))
}

func attainmentByGroup(rows []row, slo metrics.SLO) *chart.Meters {
	m := &chart.Meters{Title: "The SLO by " + inert(listed(slo.Per)), Caption: rows[0].name() + ".", Rule: slo.Attainment}
	if slo.Request != "" {
		m.Caption += " The mark is the target, " + readable.Percent(slo.Attainment) + "."
	}
	if slo.WindowS > 0 {
		m.Caption += " Each bar is the group's worst window."
	}
	worst := mapped(groupRows(take(rows), slo.Per...), worstOf)
	slices.SortStableFunc(worst, byAttainment)
	if len(worst) > maxMeters {
		m.Caption += fmt.Sprintf(" These are the worst %d of %s.", maxMeters, readable.Count(len(worst), "group"))
	}
	for _, r := range head(worst, maxMeters) {
		part := chart.Part{Name: "meets the SLO", Colour: chart.Blue, Size: results.Number(r.number(results.AttainmentColumn)).Or(1)}
		if !meetsSLO(r) {
			part.Name, part.Colour = "misses it", chart.Vermilion
		}
		value := part.Name
		if slo.Request != "" {
			value = readable.Percent(part.Size) + " of " + readable.Number(r.number(results.RequestsColumn)) + " requests; " + value
		}
		m.Rows = append(m.Rows, chart.Meter{Name: r.describe(slo.Per...), Value: value, Parts: []chart.Part{part}})
	}
	return m
}
