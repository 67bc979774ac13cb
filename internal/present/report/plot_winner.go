package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/report/chart"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// intervals plots how much slower than predicted a lone simulated winner may be.
func (s *stored) intervals(ctx context.Context, d *decision) []group {
	if d == nil || d.Overview != nil {
		return nil
	}
	c := d.Choices[0]
	if !c.won() || s.whyNotSimulate(c) != "" || !c.hasErrors() || c.best.get("peak").Valid {
		return nil
	}
	config := take([]row{c.judged})
	t, err := s.simulateOnce(c.origin, "interval "+config.Digest(), func(x experiment) (*table.Table, error) {
		return predict.Interval(ctx, x.options, config, x.trace)
	})
	if err != nil {
		s.fail(err)
		return nil
	}
	g := group{Stage: d.Stage, Text: "Simulated: " + c.Config + " with the errors that predictions of its kind have had."}
	f, rows := field{table: t, slo: c.decided.SLO}, rowsOf(t)
	for _, y := range filtered([]string{f.latency("ttft"), f.latency("tpot"), results.AttainmentColumn}, f.has) {
		picture := &chart.Chart{
			Title: cmp.Or(latencyTitle(y), "Attainment") + " on real hardware",
			X:     chart.Axis{Label: "Likelihood of doing at least this well", Scale: chart.Share}, Y: axisOf(y),
		}
		picture.Y.Rules = sloRules(f.slo, y)
		points := plotted(rows, results.ConfidenceColumn, y)
		central := filtered(points, func(p chart.Point) bool { return p.X >= 0.1 && p.X <= 0.9 })
		low, high, word := central[0].Y, central[len(central)-1].Y, func(v float64) string { return readable.Number(v) + " ms" }
		if y == results.AttainmentColumn {
			low, high, word = high, low, readable.Percent
		}
		picture.Caption = "It is 80% likely to lie from " + word(low) + " to " + word(high) + "."
		if word(low) == word(high) {
			picture.Caption = "It is " + word(low) + " throughout the 80% interval."
		}
		picture.Add("80% interval", chart.Area, chart.Blue, chart.Point{X: 0.1, Y: low}, chart.Point{X: 0.9, Y: low}, chart.Point{X: 0.9, Y: high}, chart.Point{X: 0.1, Y: high})
		picture.Add("", chart.Line, chart.Blue, points...)
		picture.Add("", chart.Dots, chart.Blue, points...)
		picture.Add("the plain prediction", chart.Targets, chart.Ink, filtered(points, func(p chart.Point) bool { return p.X == results.PlainConfidence })...)
		g.charts = append(g.charts, picture)
	}
	return []group{g}
}

// memories shows where the memory of one GPU goes, for each pool of the winners and runners-up.
func (s *stored) memories(d *decision) []group {
	if d == nil {
		return nil
	}
	m := &chart.Meters{Title: "Where a GPU's memory goes", Caption: "The KV cache holds the requests under way, so it bounds how many run at once."}
	parser := fleet.NewParser(catalog.GPUs())
	for _, leader := range d.leaders() {
		candidate, err := parser.Parse(leader.table.Record(leader.index))
		if err != nil || !leader.get(fleet.IDColumn).Valid {
			continue // another tool's row does not say enough
		}
		for _, pool := range candidate.Pools() {
			meter := memoryMeter(pool.GPU.MemoryGiB, candidate.Memory(pool))
			meter.Name = inert(candidate.Model.Name + " " + pool.GPU.Name + " " + pool.Layout())
			if !slices.ContainsFunc(m.Rows, func(other chart.Meter) bool { return other.Name == meter.Name && other.Value == meter.Value }) {
				m.Rows = append(m.Rows, meter)
			}
		}
	}
	return []group{{Stage: d.Stage, Text: "Calculated from the model and the engine's settings, not measured.", charts: []chart.Figure{m}}}
}

func memoryMeter(totalGiB float64, memory catalog.Memory) chart.Meter {
	weights, cache := memory.WeightBytes/catalog.GiB, memory.CacheBytes/catalog.GiB
	part := func(name string, colour chart.Colour, gib float64) chart.Part {
		return chart.Part{Name: name, Tip: name + ": " + readable.Number(gib) + " GiB", Colour: colour, Size: gib}
	}
	return chart.Meter{
		Value: fmt.Sprintf("%s GiB of weights and %s of cache, in %s", readable.Number(weights), readable.Number(cache), readable.Number(totalGiB)),
		Parts: []chart.Part{
			part("weights", chart.Blue, weights), part("KV cache", chart.Green, cache),
			part("the engine's own, and unused", chart.Grey, max(0, totalGiB-weights-cache)),
		},
	}
}

// leaders lists the rows of the winners and, after a lone one, of its runners-up.
func (d *decision) leaders() []row {
	won := filtered(d.Choices, (*choice).won)
	rows := mapped(won, func(c *choice) row { return c.best })
	if len(d.Choices) == 1 && len(won) == 1 {
		rows = append(rows, won[0].contest.rows(won[0].decided.RunnersUp)...)
	}
	return rows
}
