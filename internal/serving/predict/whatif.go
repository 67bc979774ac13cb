package predict

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// WhatIf is a study's question, ready to be asked again under other conditions.
type WhatIf struct {
	// Configs may have open rows. Leaders has the fleets that did best in the study, from the best down.
	Configs, Leaders *table.Table
	Traffic          fleet.Traffic
	Breadth          Breadth
	// Limits has factors on the SLO's bounds, by latency. None may be looser than a later one in every latency.
	Limits []map[string]float64
}

// Breadth says which of the configs a what-if searches.
type Breadth int

// The breadths, from the widest down.
const (
	AllFleets Breadth = iota
	// PlainFleets has the leaders' settings. With the likeliest tuning, it also has each degree of tensor parallelism
	// in one pool, and each leader's main layout in two.
	PlainFleets
	LeadingFleets
)

// Demand is a speed-up of the trace, and the confidence with which a fleet must take it.
type Demand struct{ Speedup, Confidence float64 }

// Explored has a demand's offers under each of the limits, and how many requests it took to simulate them.
type Explored struct {
	Offers    [][]Offer
	Simulated int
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

// Searches counts the kinds of fleet whose sizes are searched under each limit.
func (w WhatIf) Searches() (int, error) {
	lines, err := w.lines()
	return len(lines), err
}

func (w WhatIf) lines() (lines []line, err error) {
	spaces, err := fleet.Spaces(w.Configs, w.Traffic)
	if err != nil {
		return nil, err
	}
	leaders, parser := make([]fleet.Candidate, w.Leaders.Len()), fleet.NewParser(catalog.GPUs())
	for i := range leaders {
		leaders[i], err = parser.Parse(w.Leaders.Record(i))
		if err != nil {
			return nil, err
		}
	}
	for _, space := range slices.DeleteFunc(spaces, func(s *fleet.Space) bool { return !s.Priced() }) {
		for _, layouts := range space.Layouts {
			lines = append(lines, linesOf(space, layouts, leaders, w.Breadth)...)
		}
	}
	if len(lines) == 0 {
		return nil, errors.New("no fleet has a price")
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.rank, b.rank) })
	return lines, nil
}

// linesOf lists the tunings of some layouts, from the likeliest down.
func linesOf(space *fleet.Space, layouts [2]fleet.Layout, leaders []fleet.Candidate, breadth Breadth) (lines []line) {
	point := fleet.Point{Layouts: layouts, Replicas: space.Example().Replicas, Tuning: space.Likeliest()}
	likeliest, _ := space.Candidate(point)
	alike := func(leader fleet.Candidate) bool {
		return slices.EqualFunc(leader.Pools(), likeliest.Pools(), sameHardware)
	}
	plain := breadth == PlainFleets && isPlain(likeliest, leaders)
	if breadth != AllFleets && !plain && !slices.ContainsFunc(leaders, alike) {
		return nil
	}
	for _, tuning := range slices.Backward(space.Tunings()) {
		l := line{space: space, point: point, rank: len(leaders)}
		l.point.Tuning = tuning
		if i := slices.IndexFunc(leaders, func(leader fleet.Candidate) bool { return alike(leader) && l.holds(leader) }); i >= 0 {
			l.rank, l.led = i, sizesOf(leaders[i])
		}
		if _, allowed := space.Candidate(l.point); allowed && (breadth == AllFleets || l.rank < len(leaders) || plain && tuning == point.Tuning) {
			lines = append(lines, l)
		}
	}
	return lines
}

func sameHardware(a, b fleet.Pool) bool { return a.GPU.Name == b.GPU.Name && a.Layout() == b.Layout() }

func isPlain(c *fleet.Candidate, leaders []fleet.Candidate) bool {
	if !c.Split() {
		return c.Main.PP*c.Main.DP == 1
	}
	return sameHardware(c.Main, c.Decode) && slices.ContainsFunc(leaders, func(leader fleet.Candidate) bool { return sameHardware(leader.Main, c.Main) })
}

func sizesOf(c fleet.Candidate) [2]int { return [2]int{c.Main.Replicas, c.Decode.Replicas} }

func (l line) holds(c fleet.Candidate) bool {
	l.point.Replicas = sizesOf(c)
	own, _ := l.space.Candidate(l.point)
	return own.ID() == c.ID()
}

// Explore finds the passing fleets that some set of prices makes the cheapest, with those that tie with them.
func (w WhatIf) Explore(ctx context.Context, o Options, trace *table.Table, d Demand) (Explored, error) {
	offered, err := workload.Speedup(trace, d.Speedup)
	if err != nil {
		return Explored{}, err
	}
	lines, err := w.lines()
	if err != nil {
		return Explored{}, err
	}
	verdicts, err := newLimitVerdicts(o, lines, offered, d.Confidence, w.Limits)
	if err != nil {
		return Explored{}, err
	}
	r, offers := newResizer(verdicts, d.Speedup), make([][]Offer, len(w.Limits))
	for limit := range slices.Backward(w.Limits) {
		offers[limit] = r.offers(ctx, limit)
	}
	return Explored{offers, verdicts.simulated}, verdicts.err
}
