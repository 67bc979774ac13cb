package report

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/present/report/chart"
	"github.com/studyrunner/studyrunner/internal/traffic/profile"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
)

const (
	maxWorkloads = 3
	timeSlots    = 120
)

// traces lists the traces that were served, the winner's first. If none was, it lists those that
// no later stage reshaped.
func (s *stored) traces(d *decision) []port {
	served := s.instances("simulate", "replay")
	if d != nil && d.Choices[0].origin != nil {
		served = slices.Insert(served, 0, d.Choices[0].origin)
	}
	ports := mapped(served, func(r *pipeline.Result) port { return s.input(r, "input") })
	if len(ports) == 0 {
		holdsTrace := func(r *pipeline.Result) bool {
			return hasAll(s.columnsOf(r), workload.InputTokens, workload.OutputTokens) && !isOutcomes(s.columnsOf(r)) && r.Kind.Name != "select"
		}
		reshapes := func(r *pipeline.Result) bool { return holdsTrace(r) && r.Kind.Name != "converge" }
		// What a fit reads has a trace's columns, but is measurements.
		supersedes := func(r *pipeline.Result) bool { return reshapes(r) || r.Kind.Name == "fit" }
		for _, r := range filtered(s.instances(), func(r *pipeline.Result) bool { return reshapes(r) && !s.feeds(r, supersedes) }) {
			ports = append(ports, port{r, pipeline.Main})
		}
	}
	seen := map[pipeline.Port]bool{}
	return filtered(ports, func(p port) bool {
		first := !seen[p.info()]
		seen[p.info()] = true
		return first && p.info().Rows > 0
	})
}

func (s *stored) workloads(ctx context.Context, d *decision) []group {
	var groups []group
	lengths := "" // of the last trace that was drawn
	for _, source := range head(s.traces(d), maxWorkloads) {
		runtime.GC() // the trace before may be gigabytes
		trace := s.readAnySize(source)
		if trace == nil || ctx.Err() != nil {
			break
		}
		p, err := profile.Of(trace, timeSlots)
		if err != nil {
			continue // its columns only have the names of a trace's
		}
		g := group{Stage: source.label(), Text: readable.Count(p.Requests, "request")}
		if a := p.Arrivals; a != nil {
			g.Text += fmt.Sprintf(" over %s, at %s requests/s", readable.Duration(a.DurationS), readable.Number(a.Rate))
			g.charts = append(g.charts, rateChart(a))
		}
		if p.Sessions > 0 {
			g.Text += ", in " + readable.Count(p.Sessions, "session")
		}
		if len(p.Models) > 1 {
			g.Text += ", for " + readable.Count(len(p.Models), "model")
		}
		g.Text += "."
		if described := p.Input.String() + p.Output.String(); described == lengths {
			g.Text += " Its lengths are as above."
		} else {
			g.charts, lengths = append(g.charts, lengthChart("Input", p.Input, p.Requests), lengthChart("Output", p.Output, p.Requests)), described
		}
		if reuse := readable.Percent(p.PrefixReuse) + " of input tokens could come from an unlimited prefix cache."; p.Arrivals != nil && p.Arrivals.Reuse != nil {
			c := overTime(p.Arrivals, p.Arrivals.Reuse, chart.Green, readable.Percent)
			c.Title, c.Caption, c.Y = "Prefix reuse", reuse, chart.Axis{Label: "Reusable (% of input tokens)", Scale: chart.Share}
			g.charts = append(g.charts, c)
		} else if !math.IsNaN(p.PrefixReuse) {
			g.Text += " " + reuse
		}
		groups = append(groups, g)
	}
	return groups
}

func overTime(a *profile.Arrivals, values []float64, colour chart.Colour, format func(float64) string) *chart.Chart {
	unit, seconds := readable.TimeUnit(a.DurationS)
	c, width := &chart.Chart{X: chart.Axis{Label: "Time (" + unit + ")"}}, a.SlotS/seconds
	bars := make([]chart.Point, len(values))
	for slot, value := range values {
		bars[slot] = chart.Point{X: float64(slot) * width, ToX: float64(slot+1) * width, Y: value, Tip: format(value)}
	}
	c.Add("", chart.Bars, colour, bars...)
	return c
}

func rateChart(a *profile.Arrivals) *chart.Chart {
	c := overTime(a, a.Rates, chart.Sky, func(rate float64) string { return readable.Number(rate) + " requests/s" })
	c.Title, c.Caption = "Rate over time", "Each bar is "+readable.Duration(a.SlotS)+"; the line is the mean."
	c.Y = chart.Axis{Label: "Rate (requests/s)", Scale: chart.Zeroed, Rules: []chart.Rule{{At: a.Rate}}}
	if n := len(a.Peaks); n > 0 {
		c.Caption += fmt.Sprintf(" The busiest %s has %s requests/s.", a.Peaks[n-1].Window, readable.Number(a.Peaks[n-1].Rate))
	}
	return c
}

func lengthChart(side string, l profile.Lengths, requests int) *chart.Chart {
	c := &chart.Chart{
		Title: side + " lengths", Caption: "Tokens: " + l.String() + ".",
		X: chart.Axis{Label: side + " (tokens)", Scale: chart.Log}, Y: chart.Axis{Label: "Share (% of requests)", Scale: chart.Zeroed},
	}
	if l.Empty > 0 {
		c.Caption += " Not drawn: " + readable.Count(l.Empty, "request") + " with none."
	}
	c.Add("", chart.Bars, chart.Blue, mapped(l.Bins, func(bin profile.Bin) chart.Point {
		return chart.Point{
			X: bin.From, ToX: bin.To, Y: 100 * float64(bin.Count) / float64(requests),
			Tip: fmt.Sprintf("%s to %s tokens: %s", readable.Number(bin.From), readable.Number(bin.To), readable.Count(bin.Count, "request")),
		}
	})...)
	return c
}

func (s *stored) convergences() []group {
	var groups []group
	for _, r := range head(s.instances("converge"), maxInstances) {
		checks := rowsOf(s.read(r, "checks"))
		if len(checks) == 0 {
			continue
		}
		c := &chart.Chart{
			Title: "Convergence", Caption: "No prefix stays above the thresholds, so the whole trace is kept.",
			X: chart.Axis{Label: "Prefix (% of the trace's requests)", Scale: chart.Share}, Y: chart.Axis{Label: "Similarity to the whole trace (%)", Scale: chart.Share},
		}
		for i, feature := range [][2]string{{"length", "lengths"}, {"arrival", "arrivals"}, {"cache", "cache reuse"}} {
			points := mapped(checks, func(check row) chart.Point {
				column := feature[0] + "_similarity"
				return chart.Point{X: check.number("fraction"), Y: check.number(column), Tip: check.describe("requests", column)}
			})
			c.Add("", chart.Line, chart.Nth(i), points...)
			c.Add(feature[1], []chart.Mark{chart.Dots, chart.Rings, chart.Crosses}[i], chart.Nth(i), points...)
		}
		tau, tauC := checks[0].number("tau"), checks[0].number("tau_c")
		c.Y.Rules = []chart.Rule{{At: tau, Label: "threshold " + readable.Percent(tau)}}
		if tauC != tau && checks[0].get("cache_similarity").Valid {
			c.Y.Rules = append(c.Y.Rules, chart.Rule{At: tauC, Label: "cache threshold " + readable.Percent(tauC)})
		}
		for _, stop := range filtered(checks, func(check row) bool { return check.get("stop").Bool && check.number("fraction") < 1 }) {
			c.X.Rules = []chart.Rule{{At: stop.number("fraction"), Label: "converged"}}
			c.Caption = "The first " + readable.Percent(stop.number("fraction")) + " of the trace resembles the whole."
		}
		groups = append(groups, group{Stage: inert(r.Name), Text: "Is a prefix of the trace typical of it?", charts: []chart.Figure{c}})
	}
	return groups
}
