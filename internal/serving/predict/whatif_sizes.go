package predict

import (
	"context"
	"math"
	"slices"
	"sort"

	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// A pool that may have any size is tried up to leastCeiling replicas, or ceilingGrowth times the leaders' largest if that is more.
const leastCeiling, ceilingGrowth = 256, 16

// sized is a line at some positions among its pools' sizes.
type sized struct {
	line int
	at   [2]int
}

// resizer finds the smallest passing sizes of some lines, under one limit after another from the loosest down.
type resizer struct {
	*limitVerdicts
	speedup float64
	ceiling int
	// floors has, by line and limit, the positions below which each pool was seen to fail.
	floors [][][2]int
	// found has the offers under the current limit, and best those that stood under each limit so far.
	found []costed
	best  [][]costed
}

type costed struct {
	sized
	gpus map[string]int
}

func newResizer(verdicts *limitVerdicts, speedup float64) *resizer {
	r := &resizer{limitVerdicts: verdicts, speedup: speedup, ceiling: leastCeiling, best: make([][]costed, len(verdicts.limits))}
	for _, l := range r.lines {
		r.floors = append(r.floors, make([][2]int, len(r.limits)))
		r.ceiling = max(r.ceiling, ceilingGrowth*max(l.led[0], l.led[1]))
	}
	return r
}

func (l line) at(positions [2]int) fleet.Point {
	p := l.point
	for pool, sizes := range l.space.Sizes {
		p.Replicas[pool] = sizes.At(positions[pool])
	}
	return p.Canonical()
}

func (r *resizer) gpus(s sized) map[string]int {
	l, gpus := r.lines[s.line], map[string]int{}
	c, _ := l.space.Candidate(l.at(s.at))
	for _, pool := range c.Paid() {
		gpus[pool.GPU.Name] += pool.GPUs()
	}
	return gpus
}

// beaten reports whether an offer needs no more of any GPU, and fewer of some. No prices can then make that offer the dearer.
func (r *resizer) beaten(gpus map[string]int) bool {
	return slices.ContainsFunc(r.found, func(offer costed) bool {
		fewer := len(offer.gpus) < len(gpus)
		for name, count := range offer.gpus {
			if count > gpus[name] {
				return false
			}
			fewer = fewer || count < gpus[name]
		}
		return fewer
	})
}

func (r *resizer) offers(ctx context.Context, limit int) (offers []Offer) {
	r.found = nil
	for _, line := range r.order(limit) {
		r.search(ctx, line, limit)
	}
	r.best[limit] = slices.DeleteFunc(slices.Clone(r.found), func(offer costed) bool { return r.beaten(offer.gpus) })
	for _, offer := range r.best[limit] {
		l := r.lines[offer.line]
		offers = append(offers, Offer{l.space.Record(l.at(offer.at)), offer.gpus})
	}
	return offers
}

// order puts first the lines that were offered under the nearest looser limits, since a good offer spares the others most of their search.
func (r *resizer) order(limit int) (lines []int) {
	listed := make([]bool, len(r.lines))
	add := func(line int) {
		if !listed[line] {
			lines, listed[line] = append(lines, line), true
		}
	}
	for looser := limit + 1; looser < len(r.limits); looser++ {
		for _, offer := range r.best[looser] {
			if r.noLooser(limit, looser) {
				add(offer.line)
			}
		}
	}
	for line := range r.lines {
		add(line)
	}
	return lines
}

// count is how many sizes of a pool may be tried.
func (r *resizer) count(line, pool int) int {
	sizes := r.lines[line].space.Sizes[pool]
	if sizes == nil {
		return min(sizes.Len(), r.ceiling)
	}
	return sizes.Len()
}

// open counts the sizes of a pool that no offer beats, and says whether that is all of them.
func (r *resizer) open(s sized, pool int) (n int, all bool) {
	count := r.count(s.line, pool)
	n = sort.Search(count, func(i int) bool {
		s.at[pool] = i
		return r.beaten(r.gpus(s))
	})
	return n, n == count
}

// search adds a line's offers. It finds the floor of each pool beside an ample other pool, and then pairs sizes from there up.
func (r *resizer) search(ctx context.Context, line, limit int) {
	l, floor := r.lines[line], &r.floors[line][limit]
	for looser := limit + 1; looser < len(r.limits); looser++ {
		if known := r.floors[line][looser]; r.noLooser(limit, looser) {
			*floor = [2]int{max(floor[0], known[0]), max(floor[1], known[1])}
		}
	}
	if floor[0] >= r.count(line, 0) || floor[1] >= r.count(line, 1) {
		return
	}
	for pool := range l.space.Pools() {
		n, all := r.open(sized{line, *floor}, pool)
		others, _ := r.open(sized{line, *floor}, 1-pool)
		if floor[pool] >= n || floor[1-pool] >= others {
			return
		}
		ample, guess := sized{line, *floor}, n-1
		ample.at[1-pool] = others - 1
		if all {
			guess = floor[pool]
		}
		if all && guess == 0 { // The first limit is the loosest, which needs fewer replicas than the study did.
			guess = l.space.Sizes[pool].Position(int(math.Round(r.speedup * float64(l.led[pool]) / 2)))
		}
		floor[pool] = r.lowest(ctx, ample, pool, floor[pool], n, guess, limit)
		if floor[pool] == n {
			return
		}
	}
	// No decode pool beyond this is worth the prefill replicas that it may spare.
	decodes, _ := r.open(sized{line, *floor}, fleet.DecodePool)
	decodes = min(decodes, 4*(floor[fleet.DecodePool]+2))
	for s := (sized{line, *floor}); s.at[fleet.DecodePool] < decodes; s.at[fleet.DecodePool]++ {
		n, _ := r.open(s, fleet.MainPool)
		least := s
		least.at[fleet.MainPool] = r.lowest(ctx, s, fleet.MainPool, floor[fleet.MainPool], n, floor[fleet.MainPool], limit)
		for ; least.at[fleet.MainPool] < n; least.at[fleet.MainPool]++ {
			if l.space.HasSizes(l.at(least.at)) && r.passes(ctx, least, limit) {
				r.found = append(r.found, costed{least, r.gpus(least)})
				break
			}
		}
	}
}

// lowest returns the first position of a pool, from floor to before n, that passes, or else n. A larger fleet now and
// then just misses where a smaller one passes, so after a near miss it tries one size more.
func (r *resizer) lowest(ctx context.Context, s sized, pool, floor, n, guess, limit int) int {
	at := func(position int) sized {
		s.at[pool] = position
		return s
	}
	for floor < n {
		k, _ := search.Near(n-floor, guess-floor, func(i int) (bool, error) { return r.passes(ctx, at(floor+i), limit), nil })
		best := floor + k
		if k < 2 || r.missedByFar(at(best-1), limit) || !r.passes(ctx, at(best-2), limit) {
			return best
		}
		n, guess = best-1, best-2
	}
	return n
}
