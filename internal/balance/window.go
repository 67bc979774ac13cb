package balance

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
)

// The searches get a fixed number of operations for each row. A job with fewer than fullEffortRows can afford
// more, up to maxEffort times as many.
const (
	fullEffortRows = 500_000
	maxEffort      = 16
)

// window is one problem. Its bins are numbered from 0, and so are its ranks, which count again for each step.
type window struct {
	Options
	ctx      context.Context
	padding  *padding // nil if it is free
	lengths  []int64
	costs    []float64
	home     []int32 // each row's original bin
	steps    int
	required int // the first bins, which make up full steps, must not be empty
	effort   float64

	byCost    []int32 // the rows, dearest first
	tolerance float64 // loads that differ by less are equal but for rounding
}

// prepare readies the window, and returns the layout in which row i is in bins[i].
func (w *window) prepare(bins []int32) *layout {
	w.byCost = make([]int32, len(w.costs))
	for i := range w.byCost {
		w.byCost[i] = int32(i)
	}
	slices.SortFunc(w.byCost, func(a, b int32) int {
		if w.costs[a] != w.costs[b] {
			return cmp.Compare(w.costs[b], w.costs[a])
		}
		return cmp.Or(cmp.Compare(w.lengths[b], w.lengths[a]), int(a-b))
	})
	original := w.arrange(bins)
	w.tolerance = float64(slices.Max(original.loads) * 1e-12)
	return original
}

func (w *window) bins() int              { return w.steps * w.binsPerStep() }
func (w *window) rankOf(bin int32) int32 { return bin / int32(w.MicroBatches) }

// solve returns the best layout that it finds, which is original unless another is better.
func (w *window) solve(original *layout) *layout {
	best := original
	if len(original.loads) == 1 && w.padding == nil || w.Objective == Makespan && original.objective() <= w.lowerBound()+w.tolerance {
		return best
	}
	if !w.isTiny() {
		if w.steps == 1 {
			best = w.solveStep(original)
		} else {
			best = w.solveSteps(original)
		}
	}
	if len(w.costs) <= maxExactRows {
		best = w.searchAll(best)
	}
	if !w.better(best.objective(), original.objective()) {
		return original
	}
	return best
}

func (w *window) solveStep(original *layout) *layout {
	best := w.arrange(original.bin)
	for _, greedy := range w.greedyLayouts() {
		if w.better(greedy.objective(), best.objective()) {
			best = greedy
		}
	}
	best.improve(w.goal(), true)
	best = best.sentHome()
	if w.Objective == Makespan {
		// A makespan that a few long rows dictate can often be reached without disturbing the rest.
		modest := w.arrange(original.bin)
		modest.improve(best.objective(), false)
		if !w.better(best.objective(), modest.objective()) {
			modest = modest.sentHome()
			if modest.distance() < best.distance() || w.better(modest.objective(), best.objective()) {
				return modest
			}
		}
	}
	return best
}

// solveSteps takes the better of two starts: the steps as they are, and the full steps dealt again.
func (w *window) solveSteps(original *layout) *layout {
	best := w.solveEachStep(original.bin)
	if w.required < 2*w.binsPerStep() {
		return best
	}
	if other := w.solveEachStep(w.regrouped()); w.better(other.objective(), best.objective()) {
		return other
	}
	return best
}

// regrouped balances the ranks of all the full steps as if they ran at once, and then puts ranks of like cost in
// the same step, so that the rows too long to balance wait for each other.
func (w *window) regrouped() []int32 {
	rows, _ := slices.BinarySearch(w.home, int32(w.required))
	pooled := *w
	pooled.Ranks, pooled.steps, pooled.Objective = w.required/w.MicroBatches, 1, Variance
	pooled.lengths, pooled.costs, pooled.home = w.lengths[:rows], w.costs[:rows], w.home[:rows]
	even := pooled.solveStep(pooled.prepare(pooled.home))

	place := make([]int32, pooled.Ranks)
	for position, rank := range even.ranksByLoad() {
		place[rank] = int32(position)
	}
	bins, size := slices.Clone(w.home), int32(w.MicroBatches)
	for row, bin := range even.bin {
		bins[row] = place[bin/size]*size + bin%size
	}
	relabel(bins[:rows], w.home[:rows], w.required, w.required, w.binsPerStep())
	return bins
}

// solveEachStep improves the given layout without moving any row to another step.
func (w *window) solveEachStep(bins []int32) *layout {
	size := int32(w.binsPerStep())
	parts, rows, starts := make([]window, w.steps), make([][]int, w.steps), make([][]int32, w.steps)
	for row, bin := range bins {
		step := bin / size
		part := &parts[step]
		part.lengths, part.costs, part.home = append(part.lengths, w.lengths[row]), append(part.costs, w.costs[row]), append(part.home, w.home[row]%size)
		rows[step], starts[step] = append(rows[step], row), append(starts[step], bin%size)
	}
	solved := make([]int32, len(bins))
	for step, part := range parts {
		part.Options, part.ctx, part.padding, part.effort, part.steps = w.Options, w.ctx, w.padding, w.effort/2, 1
		part.required = min(int(size), max(0, w.required-step*int(size)))
		for i, bin := range part.solve(part.prepare(starts[step])).bin {
			solved[rows[step][i]] = int32(step)*size + bin
		}
	}
	return w.arrange(solved)
}

// better reports whether objective a beats b by more than rounding.
func (w *window) better(a, b float64) bool {
	if w.Objective == Variance {
		a, b = math.Sqrt(a), math.Sqrt(b)
	}
	return a < b-w.tolerance
}

// lowerBound is at most the objective of any layout. A makespan is at least the mean load. And of the k × Ranks + 1
// dearest rows some rank has k + 1, so it is at least the cheapest k + 1 of those, for every k from 0.
func (w *window) lowerBound() float64 {
	if w.Objective == Variance {
		return 0
	}
	// Summing from the cheap end keeps the dear rows' rounding out of the differences.
	from := make([]float64, len(w.costs)+1)
	for i, row := range slices.Backward(w.byCost) {
		from[i] = from[i+1] + w.costs[row]
	}
	total := from[0]
	if w.padding != nil {
		total += w.padding.least(float64(w.Capacity)-stats.Sum(w.lengths)/float64(w.bins()), w.bins())
	}
	bound := max(total/float64(w.Ranks), w.costs[w.byCost[0]])
	for k := 1; k*w.Ranks < len(w.costs); k++ {
		bound = max(bound, from[k*w.Ranks-k]-from[k*w.Ranks+1])
	}
	return bound
}

// goal is the makespan at which the exchanges stop: the lower bound, or so near it that no machine could tell.
func (w *window) goal() float64 {
	const closeEnough = 1 + 1e-5
	bound := w.lowerBound()
	if w.padding == nil && !slices.ContainsFunc(w.costs, func(c float64) bool { return c != math.Trunc(c) }) {
		return max(math.Ceil(bound), bound*closeEnough)
	}
	return bound * closeEnough
}
