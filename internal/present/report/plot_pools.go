package report

import (
	"cmp"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/present/report/chart"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline"
)

// designSpaces plots the verdicts of clusters with two pools over the sizes of the pools.
func (s *stored) designSpaces(winners []string) []group {
	var groups []group
	for _, r := range s.instances("simulate", "derive", "replay") {
		x, y := "replicas", "decode_replicas"
		if !hasAll(s.columnsOf(r), y) {
			x, y = "prompt_servers", "token_servers"
		}
		if !hasAll(s.columnsOf(r), x, y, "meets_slo") || hasAll(s.columnsOf(r), "peak") || len(groups) == maxInstances {
			continue
		}
		t := cmp.Or(s.read(r, "probes"), s.read(r, pipeline.Main))
		if t == nil || s.input(r, "configs").isSelection() || option[predict.Search](r, "search") == predict.Cheapest {
			continue
		}
		g := group{Stage: inert(r.Name), Text: "The shade covers the clusters that are at least as large as one that passed."}
		family := slices.Concat([]string{"system", "trace"}, fleet.Columns(fleet.Hardware))
		for _, rows := range head(groupRows(t, family...), 2*maxInstances) {
			rows = filtered(rows, func(r row) bool { return r.number(y) > 0 })
			if len(rows) >= 2 {
				c := designSpace(rows, x, y, winners, s.palette.colours(rows[:1])[0])
				c.Title = "Prefill × decode: " + cmp.Or(rows[0].text("system"), rows[0].describe(family...))
				g.charts = append(g.charts, c)
			}
		}
		if (port{r, "probes"}).info().IsTable {
			g.Text += " The marks are the sizes that the search tried."
		}
		if g.charts != nil {
			groups = append(groups, g)
		}
	}
	return groups
}

// designSpace fits its axes to the boundary between the clusters that pass and those that do not.
func designSpace(rows []row, x, y string, winners []string, colour chart.Colour) *chart.Chart {
	c := &chart.Chart{X: chart.Axis{Label: "Prefill pool (replicas)", Scale: chart.Whole}, Y: chart.Axis{Label: "Decode pool (replicas)", Scale: chart.Whole}}
	won := filtered(rows, func(r row) bool { return slices.Contains(winners, r.name()) })
	corners := paretoPoints(plotted(filtered(rows, meetsSLO), x, y), false, false)
	if len(corners) > 0 {
		// A corner far out along one axis, where the other pool is barely large enough, is no one's choice.
		const reach, room = 3, 3
		nearest := slices.MinFunc(corners, func(a, b chart.Point) int { return cmp.Compare(a.X+a.Y, b.X+b.Y) })
		var right, top float64
		for _, p := range append(filtered(corners, func(p chart.Point) bool { return p.X+p.Y <= reach*(nearest.X+nearest.Y) }), plotted(won, x, y)...) {
			right, top = max(right, p.X+room), max(top, p.Y+room)
		}
		inside := func(p chart.Point) bool { return p.X <= right && p.Y <= top }
		shown := filtered(rows, func(r row) bool { return inside(chart.Point{X: r.number(x), Y: r.number(y)}) })
		if beyond := len(rows) - len(shown); beyond > 0 {
			c.Caption = "Not drawn: " + readable.Count(beyond, "larger cluster") + "."
		}
		rows, corners = shown, filtered(corners, inside)
		outline := append(chart.Steps(corners), chart.Point{X: right, Y: corners[len(corners)-1].Y}, chart.Point{X: right, Y: top}, chart.Point{X: corners[0].X, Y: top})
		c.Add("", chart.Area, colour, outline...)
	}
	c.Add("misses the SLO", chart.Crosses, chart.Grey, plotted(filtered(rows, func(r row) bool { return !meetsSLO(r) }), x, y)...)
	c.Add("meets it", chart.Dots, colour, plotted(filtered(rows, meetsSLO), x, y)...)
	c.Add("", chart.Targets, chart.Ink, plotted(won, x, y)...)
	c.Add("", chart.Labels, chart.Ink, mapped(won, func(r row) chart.Point {
		return chart.Point{X: r.number(x), Y: r.number(y), Tip: "chosen: " + r.text(x) + " + " + r.text(y)}
	})...)
	return c
}
