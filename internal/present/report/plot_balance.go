package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/present/report/chart"
)

// maxSteps is the most points in a plot over steps, and the most bars in one over ranks.
const maxSteps = 128

// stepLoad has each rank's cost in one step.
type stepLoad struct {
	step          int64
	before, after []float64
}

// idle is the share of a step's rank time that is spent waiting for the busiest rank.
func idle(costs []float64) float64 {
	if busiest := slices.Max(costs); busiest > 0 {
		return 1 - stats.Mean(costs)/busiest
	}
	return 0
}

func (s *stored) balances() []group {
	var groups []group
	for _, r := range head(s.instances("balance"), maxInstances) {
		bins := s.readAnySize(port{r, "bins"})
		if bins == nil || bins.Len() == 0 {
			continue
		}
		var steps []stepLoad
		for i := range bins.Len() {
			bin := row{bins, i} // in order of step, then rank
			if step := bin.get("step").Int; len(steps) == 0 || steps[len(steps)-1].step != step {
				steps = append(steps, stepLoad{step: step})
			}
			load, rank := &steps[len(steps)-1], int(bin.get("rank").Int)
			for len(load.before) <= rank {
				load.before, load.after = append(load.before, 0), append(load.after, 0)
			}
			load.before[rank] += bin.number("cost_before")
			load.after[rank] += bin.number("cost_after")
		}
		groups = append(groups, group{Stage: inert(r.Name), Text: readable.Count(len(steps), "step") + ".", Picker: s.stepPicker(steps), charts: []chart.Figure{idleTimes(steps)}})
	}
	return groups
}

// stepPicker opens on the step that is the median by the imbalance that balancing leaves. If not all of
// them fit, it offers steps at even ranks from the best to the worst.
func (s *stored) stepPicker(steps []stepLoad) *picker {
	const mostBars = 1600
	ordered := slices.SortedStableFunc(slices.Values(steps), func(a, b stepLoad) int { return cmp.Compare(idle(a.after), idle(b.after)) })
	median, last := len(ordered)/2, len(ordered)-1
	offered := min(last, max(1, mostBars/(2*len(steps[0].before))))
	var places []int
	for i := range offered + 1 {
		places = append(places, i*last/max(offered, 1))
	}
	places = filtered(places, func(place int) bool { return place != median })
	slices.SortFunc(places, func(a, b int) int { return cmp.Compare(ordered[a].step, ordered[b].step) })
	p := &picker{Label: "Show"}
	for _, place := range slices.Insert(places, 0, median) {
		standing := humanize.Ordinal(place+1) + " best of " + readable.Number(float64(len(ordered)))
		if place == median {
			standing = "median"
		}
		figure, err := rankLoads(ordered[place], standing).HTML()
		s.fail(err)
		p.Options = append(p.Options, pickerOption{fmt.Sprintf("step %d, the %s", ordered[place].step, standing), figure})
	}
	return p
}

func rankLoads(load stepLoad, standing string) *chart.Chart {
	c := &chart.Chart{
		Title: fmt.Sprintf("Rank loads in step %d", load.step),
		Caption: fmt.Sprintf("The %s by the wait that is left: %s of rank time before, %s after. A step lasts as long as its busiest rank.",
			standing, readable.Percent(idle(load.before)), readable.Percent(idle(load.after))),
		X: chart.Axis{Label: "Rank", Scale: chart.Whole}, Y: chart.Axis{Label: "Load (units of cost)", Scale: chart.Zeroed},
	}
	for side, costs := range [][]float64{load.before, load.after} {
		name, colour := []string{"before", "after"}[side], []chart.Colour{chart.Orange, chart.Blue}[side]
		mark, points := chart.Bars, make([]chart.Point, len(costs))
		for rank, cost := range costs {
			const width = 0.4
			left := float64(rank) + float64(width*float64(side-1))
			points[rank] = chart.Point{X: left, ToX: left + width, Y: cost, Tip: fmt.Sprintf("rank %d %s: %s", rank, name, readable.Number(cost))}
		}
		if len(costs) > maxSteps {
			mark = chart.Dots
		}
		c.Add(name, mark, colour, points...)
	}
	return c
}

func idleTimes(steps []stepLoad) *chart.Chart {
	c := &chart.Chart{
		Title: "Time spent waiting for the busiest rank", Caption: "What shows of the orange is what balancing saves.",
		X: chart.Axis{Label: "Step", Scale: chart.Whole}, Y: chart.Axis{Label: "Idle (% of rank time)", Scale: chart.Zeroed},
	}
	size := (len(steps) + maxSteps - 1) / maxSteps
	if size > 1 {
		c.Caption += " Each bar is the mean of " + readable.Count(size, "step") + "."
	}
	var before, after []chart.Point
	for run := range slices.Chunk(steps, size) {
		bar := func(side string, share func(stepLoad) float64) chart.Point {
			mean := stats.Mean(mapped(run, share))
			tip := fmt.Sprintf("step %d %s: %s", run[0].step, side, readable.Percent(mean))
			return chart.Point{X: float64(run[0].step) - 0.4, ToX: float64(run[len(run)-1].step) + 0.4, Y: 100 * mean, Tip: tip}
		}
		before = append(before, bar("before", func(s stepLoad) float64 { return idle(s.before) }))
		after = append(after, bar("after", func(s stepLoad) float64 { return idle(s.after) }))
	}
	c.Add("before", chart.Bars, chart.Orange, before...)
	c.Add("after", chart.Bars, chart.Blue, after...)
	return c
}
