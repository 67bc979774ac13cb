package sizing

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

const (
	// Of more than fewPairs pairs of layouts, only those of the keptLayouts cheapest for each pool are tried together.
	fewPairs, keptLayouts = 4, 2
	// poolSlack lets a pool be considered that costs a little more than the best, since a short run is a rough guide.
	poolSlack = 1.25
)

// rebalanced moves replicas to the main pool, or from it, within a limit on the cost.
func (s *shape) rebalanced(c candidate, direction int, limit float64) (moved candidate, exists bool) {
	from, to := fleet.MainPool, fleet.DecodePool
	if direction > 0 {
		from, to = to, from
	}
	const steps = 12
	position := s.Sizes[from].Position(c.Replicas[from])
	for i := position - max(1, position/steps); i >= s.lowest(from); i-- {
		moved = c
		moved.Replicas[from] = s.Sizes[from].At(i)
		moved, exists = s.fill(moved, to, limit)
		if exists && moved.Replicas[to] > c.Replicas[to] {
			moved, _ = s.fill(moved, from, limit)
			return moved, true
		}
	}
	return c, false
}

// sizedPool is a layout, with the fewest replicas that passed a short run beside an ample other pool.
type sizedPool struct {
	layout   fleet.Layout
	replicas int
	tuning   fleet.Tuning
}

func (p sizedPool) gpus() int { return p.layout.GPUs() * p.replicas }

// shortlist picks among the pairs of layouts of one space. Prefill and decode hardly depend on each other while
// the other has room to spare, so each layout is sized once, and not once for each partner.
func (s *searcher) shortlist(pairs []*shape) (chosen []*shape) {
	affordable := slices.DeleteFunc(slices.Clone(pairs), func(shape *shape) bool { return shape.Cost(shape.scaled(leastNeed).Point) >= s.limit })
	if len(affordable) <= fewPairs {
		return affordable
	}
	ample, found := s.amplePair(affordable)
	if !found {
		return affordable[:1]
	}
	byLayouts := map[[2]fleet.Layout]*shape{}
	for _, shape := range pairs {
		byLayouts[shape.first.Layouts] = shape
	}
	mains := s.sizePool(fleet.MainPool, ample, affordable, byLayouts)
	decodes := s.sizePool(fleet.DecodePool, ample, affordable, byLayouts)
	for _, main := range mains {
		for _, decode := range decodes {
			if shape := byLayouts[[2]fleet.Layout{main.layout, decode.layout}]; shape != nil {
				shape.balance, shape.first.Tuning = [2]float64{float64(main.replicas), float64(decode.replicas)}, main.tuning
				chosen = append(chosen, shape)
			}
		}
	}
	// Where one pool's layout follows the other's, they cannot be sized apart.
	mainLayouts, decodeLayouts := map[fleet.Layout]bool{}, map[fleet.Layout]bool{}
	for _, layouts := range pairs[0].Layouts {
		mainLayouts[layouts[fleet.MainPool]], decodeLayouts[layouts[fleet.DecodePool]] = true, true
	}
	if len(mainLayouts)*len(decodeLayouts) > len(pairs[0].Layouts) {
		for _, shape := range affordable[:min(len(affordable), len(mainLayouts))] {
			if !slices.Contains(chosen, shape) {
				chosen = append(chosen, shape)
			}
		}
	}
	return chosen
}

// amplePair returns a candidate with so many replicas that it passes a short run, or nearly: of the cheapest layouts, or else the fastest.
func (s *searcher) amplePair(pairs []*shape) (best candidate, found bool) {
	fastest := slices.MinFunc(pairs, func(a, b *shape) int {
		return cmp.Or(cmp.Compare(a.pools[0].aloneS, b.pools[0].aloneS), cmp.Compare(a.pools[1].aloneS, b.pools[1].aloneS))
	})
	for _, ample := range []float64{firstAmple, firstAmple * ampleGrowth} {
		for _, shape := range []*shape{pairs[0], fastest} {
			c := s.tune(shape, shape.scaled(ample), 0)[0]
			if s.promising(c) {
				return c, true
			}
			if !found || s.improves(c, best) {
				best, found = c, true
			}
		}
	}
	return best, !s.hopeless(best)
}

// sizePool returns the layouts with which one pool of an ample candidate needs the fewest GPUs.
func (s *searcher) sizePool(pool int, ample candidate, pairs []*shape, byLayouts map[[2]fleet.Layout]*shape) (sized []sizedPool) {
	// If even the ample candidate misses, another must do nearly as well.
	bar := min(0, poolSlack*s.score(ample).Margin)
	mostGPUs := float64(ample.Layouts[pool].GPUs() * ample.Replicas[pool])
	var seen []fleet.Layout
	for _, pair := range pairs {
		c := ample
		c.Layouts[pool] = pair.first.Layouts[pool]
		shape := byLayouts[c.Layouts]
		if shape == nil || slices.Contains(seen, c.Layouts[pool]) {
			continue
		}
		seen = append(seen, c.Layouts[pool])
		sizes, lowest := shape.Sizes[pool], shape.lowest(pool)
		above := sort.Search(sizes.Len(), func(i int) bool {
			alone := shape.first
			alone.Replicas[pool] = sizes.At(i)
			return float64(c.Layouts[pool].GPUs()*sizes.At(i)) > math.Max(mostGPUs, 1) || shape.Cost(alone.Point) > poolSlack*s.limit && i > lowest
		})
		if above <= lowest {
			continue
		}
		c.Replicas[pool] = sizes.At(above - 1)
		if s.overloaded(shape, c) {
			continue
		}
		if pool == fleet.MainPool && s.score(c).Margin < bar {
			c = s.tune(shape, c, 0)[0]
		}
		if s.score(c).Margin < bar {
			continue
		}
		least := sort.Search(above-1-lowest, func(i int) bool {
			c.Replicas[pool] = sizes.At(lowest + i)
			return !s.overloaded(shape, c) && s.score(c).Margin >= bar
		})
		one := sizedPool{c.Layouts[pool], sizes.At(lowest + least), c.Tuning}
		sized, mostGPUs = append(sized, one), min(mostGPUs, poolSlack*float64(one.gpus()))
	}
	slices.SortStableFunc(sized, func(a, b sizedPool) int { return a.gpus() - b.gpus() })
	return sized[:min(len(sized), keptLayouts)]
}
