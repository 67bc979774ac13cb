package balance

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
)

const (
	// offeredRows is how many of a bin's rows are up for exchange at a time, in every combination.
	offeredRows = 5
	// workPerRow is the search's budget, in subsets looked at, at an effort of 1.
	workPerRow = 400
	// cancelEvery is how many rounds a long loop makes between looks at its context.
	cancelEvery = 1 << 8
)

// subset is some of the rows that a bin offers.
type subset struct {
	cost   float64
	tokens int32
	mask   uint32
}

// offer lists every subset of some of a bin's rows, cheapest first.
type offer struct {
	rows    [offeredRows]int32
	subsets []subset // empty if it must be drawn again
}

// exchanger improves one step by trading subsets of rows between pairs of bins.
type exchanger struct {
	*layout
	offers  []offer
	scratch []subset
	random  *rand.Rand
	budget  int
}

// improve lowers the objective towards goal, and never raises it. Unless it is to persist, it stops at the first dead end.
func (l *layout) improve(goal float64, persist bool) {
	e := exchanger{
		layout: l, offers: make([]offer, l.bins()), random: rand.New(rand.NewPCG(1, 1)),
		budget: int(l.effort * workPerRow * float64(len(l.costs))),
	}
	if l.Objective == Variance {
		e.even()
	} else {
		e.lowerPeak(goal, persist)
	}
}

// lowerPeak relieves the busiest rank. When no other rank can take from it, the others trade among themselves,
// below the peak, until one can.
func (e *exchanger) lowerPeak(goal float64, persist bool) {
	for round := 0; e.budget > 0 && (round%cancelEvery > 0 || e.ctx.Err() == nil); round++ {
		busiest, lightest := e.extremes()
		peak := e.loads[busiest]
		if peak <= goal+e.tolerance {
			return
		}
		relieved := e.level(busiest, lightest) || e.padding != nil && e.level(busiest, busiest)
		for i, first := 0, e.random.IntN(e.Ranks); i < e.Ranks && !relieved && e.budget > 0; i++ {
			other := int32((first + i) % e.Ranks)
			relieved = other != busiest && other != lightest && e.level(busiest, other)
		}
		for tries := 1; !relieved; tries++ {
			if !persist || e.budget <= 0 || tries%cancelEvery == 0 && e.ctx.Err() != nil {
				return
			}
			a, b := e.randomBin(), e.randomBin()
			e.budget -= 1 << offeredRows
			if e.rankOf(a) == busiest || e.rankOf(b) == busiest {
				e.redraw(a)
				e.redraw(b)
			} else if !e.shuffle(a, b, peak) {
				continue
			}
			relieved = e.level(busiest, e.rankOf(a)) || e.level(busiest, e.rankOf(b))
		}
	}
}

// even levels pairs of ranks: the lightest with the busiest and so inwards, and then pairs at random.
func (e *exchanger) even() {
	for e.budget > 0 && e.ctx.Err() == nil && e.better(0, e.objective()) {
		ranks := e.ranksByLoad()
		e.budget -= 8 * len(ranks)
		for i, rank := range ranks {
			other := ranks[len(ranks)-1-i]
			if i >= len(ranks)/2 || !e.level(other, rank) {
				e.redraw(e.randomBin())
				e.level(rank, e.rankOf(e.randomBin()))
			}
		}
	}
}

func (e *exchanger) extremes() (busiest, lightest int32) {
	for rank, load := range e.loads {
		if load > e.loads[busiest] {
			busiest = int32(rank)
		} else if load < e.loads[lightest] {
			lightest = int32(rank)
		}
	}
	e.budget -= len(e.loads)/8 + 1
	return busiest, lightest
}

func (e *exchanger) randomBin() int32 { return int32(e.random.IntN(len(e.offers))) }

// level makes a trade that lowers the busier of two ranks without the other overtaking it, if it finds one.
func (e *exchanger) level(a, b int32) bool {
	const maxPairs = 16
	size := int32(e.MicroBatches)
	mean, gap := float64((e.loads[a]+e.loads[b])/2), float64(math.Abs(e.loads[a]-e.loads[b])/2)
	for pair := range min(size*size, maxPairs) {
		if size*size > maxPairs {
			pair = e.random.Int32N(size * size)
		}
		if from, to := a*size+pair/size, b*size+pair%size; from != to && (a != b || e.padding != nil) && e.trade(from, to, mean, mean, gap-e.tolerance) {
			return true
		}
	}
	return false
}

// shuffle makes a random trade between two bins that keeps both their ranks below peak.
func (e *exchanger) shuffle(a, b int32, peak float64) bool {
	if e.rankOf(a) == e.rankOf(b) {
		return false
	}
	sum := e.loads[e.rankOf(a)] + e.loads[e.rankOf(b)]
	slack := float64(float64(e.random.Float64()) * (peak - float64(sum/2)))
	return e.trade(a, b, peak-slack, sum-(peak-slack), slack-e.tolerance)
}

// trade exchanges the subsets of bins a and b that bring their ranks nearest to the wanted loads, provided that
// neither ends more than slack above its own. The wanted loads add up to the present ones.
func (e *exchanger) trade(a, b int32, wantA, wantB, slack float64) bool {
	ours, theirs := e.offerOf(a), e.offerOf(b)
	excessA, excessB := e.loads[e.rankOf(a)]-wantA, e.loads[e.rankOf(b)]-wantB
	var give, take subset
	first, looked := 0, len(ours.subsets)
	for _, out := range ours.subsets {
		// Without padding only a subset whose cost is within slack of this one can do, and the lists are sorted.
		ideal := out.cost - excessA
		for e.padding == nil && first < len(theirs.subsets) && theirs.subsets[first].cost <= ideal-slack {
			first++
		}
		for _, in := range theirs.subsets[first:] {
			if e.padding == nil && in.cost >= ideal+slack {
				break
			}
			looked++
			tokens, rows := int64(in.tokens-out.tokens), bits.OnesCount32(in.mask)-bits.OnesCount32(out.mask)
			if in.mask|out.mask == 0 || !e.allows(a, tokens, rows) || !e.allows(b, -tokens, -rows) {
				continue
			}
			changeA, changeB := e.loadChange(a, in.cost-out.cost, tokens), e.loadChange(b, out.cost-in.cost, -tokens)
			if e.rankOf(a) == e.rankOf(b) {
				changeA, changeB = changeA+changeB, changeA+changeB
			}
			if over := max(excessA+changeA, excessB+changeB); over < slack {
				give, take, slack = out, in, over
			}
		}
	}
	e.budget -= looked + len(theirs.subsets)
	return give.mask|take.mask != 0 && e.apply(a, b, give.mask, take.mask)
}

func (e *exchanger) apply(a, b int32, give, take uint32) bool {
	send := func(o *offer, mask uint32, to int32) {
		for ; mask != 0; mask &= mask - 1 {
			e.move(o.rows[bits.TrailingZeros32(mask)], to)
		}
	}
	// Padding lets the total change, and then levelling two ranks may still spread them all.
	guarded, before := e.padding != nil && e.Objective == Variance, 0.0
	if guarded {
		before = stats.SquaredDeviations(e.loads)
		e.budget -= len(e.loads)
	}
	send(&e.offers[a], give, b)
	send(&e.offers[b], take, a)
	if guarded && stats.SquaredDeviations(e.loads) >= before {
		send(&e.offers[a], give, a)
		send(&e.offers[b], take, b)
		return false
	}
	e.offers[a].subsets, e.offers[b].subsets = e.offers[a].subsets[:0], e.offers[b].subsets[:0]
	return true
}

// redraw makes a bin that has more rows than it can offer choose again.
func (e *exchanger) redraw(bin int32) {
	if len(e.members[bin]) > offeredRows {
		e.offers[bin].subsets = e.offers[bin].subsets[:0]
	}
}

func (e *exchanger) offerOf(bin int32) *offer {
	o, members := &e.offers[bin], e.members[bin]
	if len(o.subsets) > 0 {
		return o
	}
	count := min(len(members), offeredRows)
	o.subsets = append(slices.Grow(o.subsets, 1<<count), subset{})
	for i := range count {
		if len(members) > count {
			e.swapMembers(bin, i, i+e.random.IntN(len(members)-i))
		}
		o.rows[i] = members[i]
		e.scratch = append(e.scratch[:0], o.subsets...)
		o.subsets = mergeWith(o.subsets[:0], e.scratch, subset{e.costs[members[i]], int32(e.lengths[members[i]]), 1 << i})
	}
	e.budget -= 2 * len(o.subsets)
	return o
}

// mergeWith appends each of the sorted subsets, both without and with one more row, in sorted order.
func mergeWith(dst, sorted []subset, row subset) []subset {
	next := 0
	for _, s := range sorted {
		with := subset{s.cost + row.cost, s.tokens + row.tokens, s.mask | row.mask}
		for ; next < len(sorted) && sorted[next].cost <= with.cost; next++ {
			dst = append(dst, sorted[next])
		}
		dst = append(dst, with)
	}
	return dst
}
