package balance

import (
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
)

const (
	maxExactRows = 14
	// nodesPerRow is the exhaustive search's budget at an effort of 1. It grows with the cube of the effort, so
	// that a small job is solved exactly.
	nodesPerRow = 50
)

// isTiny reports whether the window has so few layouts that searching them all beats any heuristic.
func (w *window) isTiny() bool {
	layouts := 1
	for range w.costs {
		layouts *= w.bins()
		if layouts > 64 {
			return false
		}
	}
	return len(w.costs) <= maxExactRows
}

// exhaustive is a branch-and-bound search that places the rows dearest first.
type exhaustive struct {
	*layout
	work     []float64 // the load of each rank without padding, which placing a row can only raise
	rankRows []int
	meanWork float64
	budget   int

	// The first pass looks for the best objective, and skips layouts that only rename bins. The second looks for
	// the nearest layout that is as good.
	nearest      bool
	best         []int32
	bestValue    float64
	bestDistance int
}

// searchAll returns the best layout with the fewest moves or, if its budget runs out, one no worse than known.
func (w *window) searchAll(known *layout) *layout {
	s := exhaustive{
		layout: w.emptyLayout(), work: make([]float64, w.steps*w.Ranks), rankRows: make([]int, w.steps*w.Ranks),
		meanWork: stats.Sum(w.costs) / float64(w.Ranks),
		best:     slices.Clone(known.bin), bestValue: known.objective(), bestDistance: known.distance(),
	}
	for _, s.nearest = range []bool{false, true} {
		s.budget = max(4*64, int(w.effort*w.effort*w.effort*nodesPerRow)*len(w.costs))
		s.place(0, 0, w.required)
	}
	return w.arrange(s.best)
}

func (s *exhaustive) place(placed, distance, empty int) {
	if placed == len(s.byCost) {
		s.consider(distance)
		return
	}
	row, bins := s.byCost[placed], int32(s.bins())
	for i := int32(0); i < bins && s.budget > 0; i++ {
		s.budget--
		bin := i
		if s.nearest {
			bin = (s.home[row] + i) % bins
		}
		further, stillEmpty := distance+s.displacement(row, bin), empty
		if len(s.members[bin]) == 0 && int(bin) < s.required {
			stillEmpty--
		}
		if s.tokens[bin]+s.lengths[row] > s.Capacity || stillEmpty >= len(s.byCost)-placed ||
			s.nearest && further >= s.bestDistance || !s.nearest && s.hasEmptyTwin(bin) {
			continue
		}
		rank := s.rankOf(bin)
		work, load := s.work[rank], s.loads[rank]
		s.work[rank] += s.costs[row]
		if s.worthwhile(s.bound()) {
			s.move(row, bin)
			s.rankRows[rank]++
			s.place(placed+1, further, stillEmpty)
			s.rankRows[rank]--
			s.move(row, -1)
		}
		s.work[rank], s.loads[rank] = work, load // exactly, where subtracting would round
	}
}

// hasEmptyTwin reports whether bin is empty and has an equivalent before it.
func (s *exhaustive) hasEmptyTwin(bin int32) bool {
	if int(bin)%s.MicroBatches > 0 {
		return len(s.members[bin]) == 0 && len(s.members[bin-1]) == 0
	}
	rank := int(s.rankOf(bin))
	return rank%s.Ranks > 0 && s.rankRows[rank] == 0 && s.rankRows[rank-1] == 0
}

func (s *exhaustive) worthwhile(value float64) bool {
	if s.nearest {
		return !s.better(s.bestValue, value)
	}
	return s.better(value, s.bestValue)
}

// bound is at most the objective of any way to place the remaining rows.
func (s *exhaustive) bound() float64 {
	s.budget -= len(s.work) / 8
	bound := 0.0
	switch {
	case s.Objective == Makespan:
		for from := 0; from < len(s.work); from += s.Ranks {
			bound += slices.Max(s.work[from : from+s.Ranks])
		}
		return max(bound, s.meanWork)
	case s.steps > 1 || s.padding != nil:
		return 0
	}
	// What some ranks have above the mean, the others must lack between them.
	excess, others := 0.0, s.Ranks
	for _, work := range s.work {
		if over := work - s.meanWork; over > 0 {
			bound, excess, others = bound+float64(over*over), excess+over, others-1
		}
	}
	return (bound + excess*excess/float64(max(others, 1))) / float64(s.Ranks)
}

func (s *exhaustive) consider(distance int) {
	if value := s.objective(); s.worthwhile(value) {
		s.bestValue, s.bestDistance = min(value, s.bestValue), distance
		copy(s.best, s.bin)
	}
}
