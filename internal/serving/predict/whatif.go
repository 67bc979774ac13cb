package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// WhatIf is a grid of variations on a study. Its points run through the speed-ups, then the confidences, and fastest through the limits.
type WhatIf struct {
	Speedups, Confidences []float64
	// Limits has factors on the SLO's bounds, by latency. None may be looser than a later one in every latency.
	Limits []map[string]float64
	// Shortlist leaves out most of what auto settings stand for. It keeps the leaders' own settings, and each
	// degree of tensor parallelism with one pool and the likeliest tuning.
	Shortlist bool
}

// Question is what a study chose among.
type Question struct {
	// Configs may have open rows. Leaders has the fleets that did best in the study, from the best down.
	Configs, Leaders *table.Table
	Traffic          fleet.Traffic
}

// Offer is a fleet that passes at some point of a grid.
type Offer struct {
	Config table.Record
	// GPUs counts what it pays for, by type.
	GPUs map[string]int
}

// line is the candidates that differ only in the sizes of their pools.
type line struct {
	space *fleet.Space
	point fleet.Point
	// led has the sizes with which it was among the leaders, or zeros, and rank its place there.
	led  [2]int
	rank int
}

// Searches counts the kinds of fleet whose sizes each point searches. One with two pools is as much work as several.
func (q Question) Searches(shortlist bool) (searches int, err error) {
	const splitWork = 8
	lines, err := q.lines(shortlist)
	for _, l := range lines {
		searches += 1 + (l.space.Pools()-1)*(splitWork-1)
	}
	return searches, err
}

func (q Question) lines(shortlist bool) (lines []line, err error) {
	spaces, err := fleet.Spaces(q.Configs, q.Traffic)
	if err != nil {
		return nil, err
	}
	leaders, parser := make([]fleet.Candidate, q.Leaders.Len()), fleet.NewParser(catalog.GPUs())
	for i := range leaders {
		leaders[i], err = parser.Parse(q.Leaders.Record(i))
		if err != nil {
			return nil, err
		}
	}
	for _, space := range slices.DeleteFunc(spaces, func(s *fleet.Space) bool { return !s.Priced() }) {
		for _, layouts := range space.Layouts {
			lines = append(lines, linesOf(space, layouts, leaders, shortlist)...)
		}
	}
	if len(lines) == 0 {
		return nil, errors.New("no fleet has a price")
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.rank, b.rank) })
	return lines, nil
}

func linesOf(space *fleet.Space, layouts [2]fleet.Layout, leaders []fleet.Candidate, shortlist bool) (lines []line) {
	point := fleet.Point{Layouts: layouts, Replicas: space.Example().Replicas, Tuning: space.Likeliest()}
	likeliest, _ := space.Candidate(point)
	hardware := func(c *fleet.Candidate) (text string) {
		for _, pool := range c.Pools() {
			text += pool.GPU.Name + pool.Layout()
		}
		return text
	}
	plain := space.Pools() == 1 && likeliest.Main.PP*likeliest.Main.DP == 1
	if shortlist && !plain && !slices.ContainsFunc(leaders, func(c fleet.Candidate) bool { return hardware(&c) == hardware(likeliest) }) {
		return nil
	}
	for _, tuning := range slices.Backward(space.Tunings()) {
		l := line{space: space, point: point, rank: len(leaders)}
		l.point.Tuning = tuning
		c, allowed := space.Candidate(l.point)
		if i := slices.IndexFunc(leaders, func(leader fleet.Candidate) bool { return leader.Family() == c.Family() }); i >= 0 {
			l.rank, l.led = i, [2]int{leaders[i].Main.Replicas, leaders[i].Decode.Replicas}
		}
		if allowed && (!shortlist || l.rank < len(leaders) || plain && tuning == point.Tuning) {
			lines = append(lines, l)
		}
	}
	return lines
}

// Explore returns, for each point, the passing fleets that some set of prices makes the cheapest. It lists those that tie
// with them too, unless the study's search is for the cheapest, which keeps one. A fleet's simulation at a speed-up and a confidence serves all the limits.
func (w WhatIf) Explore(ctx context.Context, o Options, q Question, trace *table.Table) ([][]Offer, error) {
	points := make([][]Offer, len(w.Speedups)*len(w.Confidences)*len(w.Limits))
	cells := len(w.Speedups) * len(w.Confidences)
	err := parallel.For(cells, func(i int) error {
		i = cells - 1 - i // The heaviest go first, so that the workers end together.
		speedup := w.Speedups[i/len(w.Confidences)]
		offered, err := workload.Speedup(trace, speedup)
		if err != nil {
			return err
		}
		lines, err := q.lines(w.Shortlist) // A space is not safe for concurrent use.
		if err != nil {
			return err
		}
		verdicts, err := newLimitVerdicts(o, lines, offered, w.Confidences[i%len(w.Confidences)], w.Limits)
		if err != nil {
			return fmt.Errorf("at %g times the traffic: %w", speedup, err)
		}
		r := newResizer(verdicts, speedup, o.Search != Cheapest)
		for limit := range slices.Backward(w.Limits) {
			points[i*len(w.Limits)+limit] = r.offers(ctx, limit)
		}
		return verdicts.err
	})
	return points, err
}
