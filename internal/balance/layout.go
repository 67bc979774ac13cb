package balance

import (
	"cmp"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
)

// layout is an assignment of a window's rows to its bins.
type layout struct {
	*window
	bin     []int32   // of each row; -1 until it is placed
	members [][]int32 // of each bin
	slot    []int32   // each row's place among its bin's members
	tokens  []int64   // of each bin
	loads   []float64 // of each rank, padding included
}

func (w *window) emptyLayout() *layout {
	l := &layout{
		window: w, bin: slices.Repeat([]int32{-1}, len(w.costs)), members: make([][]int32, w.bins()), tokens: make([]int64, w.bins()),
		slot:  make([]int32, len(w.costs)),
		loads: slices.Repeat([]float64{float64(w.MicroBatches) * w.paddingCost(0)}, w.steps*w.Ranks),
	}
	share := 2*len(w.costs)/w.bins() + 1 // one allocation serves most bins
	room := make([]int32, share*w.bins())
	for bin := range l.members {
		l.members[bin] = room[bin*share : bin*share : (bin+1)*share]
	}
	return l
}

// arrange returns the layout in which row i is in bins[i].
func (w *window) arrange(bins []int32) *layout {
	l := w.emptyLayout()
	for row, bin := range bins {
		l.move(int32(row), bin)
	}
	return l
}

// paddingCost returns what a bin that holds so many tokens pays for the rest. In the middle of an exchange a bin
// may be over capacity.
func (w *window) paddingCost(tokens int64) float64 {
	if w.padding == nil {
		return 0
	}
	return w.padding.costs[max(0, w.Capacity-tokens)]
}

// loadChange returns how much dearer a bin becomes when it gains the given cost and tokens.
func (l *layout) loadChange(bin int32, cost float64, tokens int64) float64 {
	if l.padding == nil {
		return cost
	}
	return cost + (l.paddingCost(l.tokens[bin]+tokens) - l.paddingCost(l.tokens[bin]))
}

// move takes a row out of its bin, if it has one, and puts it in another, unless that is -1.
func (l *layout) move(row, to int32) {
	if from := l.bin[row]; from >= 0 {
		last := len(l.members[from]) - 1
		l.swapMembers(from, int(l.slot[row]), last)
		l.members[from] = l.members[from][:last]
		l.loads[l.rankOf(from)] += l.loadChange(from, -l.costs[row], -l.lengths[row])
		l.tokens[from] -= l.lengths[row]
	}
	l.bin[row] = to
	if to >= 0 {
		l.slot[row], l.members[to] = int32(len(l.members[to])), append(l.members[to], row)
		l.loads[l.rankOf(to)] += l.loadChange(to, l.costs[row], l.lengths[row])
		l.tokens[to] += l.lengths[row]
	}
}

func (l *layout) swapMembers(bin int32, i, j int) {
	members := l.members[bin]
	members[i], members[j] = members[j], members[i]
	l.slot[members[i]], l.slot[members[j]] = int32(i), int32(j)
}

// allows reports whether a bin may gain so many tokens and rows.
func (l *layout) allows(bin int32, tokens int64, rows int) bool {
	return l.tokens[bin]+tokens <= l.Capacity && (len(l.members[bin])+rows > 0 || int(bin) >= l.required)
}

func (l *layout) objective() float64 {
	sum := 0.0
	for from := 0; from < len(l.loads); from += l.Ranks {
		if loads := l.loads[from : from+l.Ranks]; l.Objective == Variance {
			sum += stats.SquaredDeviations(loads) / float64(l.Ranks)
		} else {
			sum += slices.Max(loads)
		}
	}
	return sum
}

// ranksByLoad lists the ranks, lightest first.
func (l *layout) ranksByLoad() []int32 {
	ranks := make([]int32, len(l.loads))
	for i := range ranks {
		ranks[i] = int32(i)
	}
	slices.SortFunc(ranks, func(a, b int32) int { return cmp.Or(cmp.Compare(l.loads[a], l.loads[b]), int(a-b)) })
	return ranks
}

// distance measures how far the rows are from home.
func (l *layout) distance() int {
	sum := 0
	for row, bin := range l.bin {
		sum += l.displacement(int32(row), bin)
	}
	return sum
}

// displacement counts a change of rank, which sends a row over the network, above any number of changes within one.
func (w *window) displacement(row, bin int32) int {
	switch home := w.home[row]; {
	case bin == home:
		return 0
	case w.rankOf(bin) == w.rankOf(home):
		return 1
	}
	return len(w.home) + 1
}
