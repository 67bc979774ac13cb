package sizing

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

// candidate is a point of one of a group's spaces.
type candidate struct {
	Space int
	fleet.Point
}

// shape is the candidates of a space that have the same layouts. They differ in their sizes and their tuning.
type shape struct {
	*fleet.Space
	// first has the smallest sizes, and the tuning that has done best so far.
	first candidate
	pools [2]capacity
	// unfit says that no tuning starts.
	unfit bool
	// balance is the sizes of two pools that are thought to match.
	balance [2]float64
	// hopelessAt is the highest cost at which it missed by far.
	hopelessAt float64
	// estimate is the cost of the replicas that it is thought to need.
	estimate float64
}

// excluded reports whether a bound rules out every candidate of the shape.
func (s *shape) excluded() bool {
	for pool := range s.Pools() {
		sizes := s.Sizes[pool]
		if s.pools[pool].tooSlow || s.pools[pool].fewest > sizes.At(sizes.Len()-1) {
			return true
		}
	}
	return s.unfit
}

// likelyLate reports whether it is estimated to miss an attainment with no load at all.
func (s *shape) likelyLate(attainment float64) bool {
	return max(s.pools[0].lateAlone, s.pools[1].lateAlone) > 1-attainment
}

// lowest is the position of a pool's smallest size that the bounds allow.
func (s *shape) lowest(pool int) int { return s.Sizes[pool].Position(s.pools[pool].fewest) }

// scaled returns the candidate whose pools have at least a multiple of the replicas that they are thought to need.
func (s *shape) scaled(by float64) candidate {
	c := s.first
	for pool := range s.Pools() {
		replicas := int(min(math.Ceil(by*s.balance[pool]), sim.MaxReplicas))
		c.Replicas[pool] = s.Sizes[pool].At(max(s.lowest(pool), s.Sizes[pool].Position(replicas)))
	}
	return c
}

// fill gives one pool the most replicas that keep the cost below a limit.
func (s *shape) fill(c candidate, pool int, limit float64) (filled candidate, found bool) {
	sizes := s.Sizes[pool]
	above := sort.Search(sizes.Len(), func(i int) bool {
		c.Replicas[pool] = sizes.At(i)
		return s.Cost(c.Point) >= limit
	})
	for i := above - 1; i >= s.lowest(pool); i-- {
		c.Replicas[pool] = sizes.At(i)
		if s.HasSizes(c.Point) {
			return c, true
		}
	}
	return c, false
}

// below returns the largest candidate that costs less than a limit, with two pools in their balance.
func (s *shape) below(limit float64) (c candidate, found bool) {
	c = s.first
	if s.Pools() == 1 {
		return s.fill(c, fleet.MainPool, limit)
	}
	sizes, decodes := s.Sizes[fleet.MainPool], s.Sizes[fleet.DecodePool]
	above := sort.Search(sizes.Len(), func(i int) bool {
		matching := int(min(math.Round(float64(sizes.At(i))*s.balance[fleet.DecodePool]/s.balance[fleet.MainPool]), sim.MaxReplicas))
		c.Replicas = [2]int{sizes.At(i), decodes.At(max(decodes.Position(matching), s.lowest(fleet.DecodePool)))}
		return s.Cost(c.Point) >= limit
	})
	for i := max(above-1, s.lowest(fleet.MainPool)); i >= s.lowest(fleet.MainPool); i-- {
		c, found = s.beside(c, i, limit)
		if found {
			return c, true
		}
	}
	return c, false
}

// beside gives the main pool the size at a position, and the decode pool the rest of a limit.
func (s *shape) beside(c candidate, position int, limit float64) (filled candidate, found bool) {
	c.Replicas[fleet.MainPool] = s.Sizes[fleet.MainPool].At(position)
	c, found = s.fill(c, fleet.DecodePool, limit)
	if found {
		c, _ = s.fill(c, fleet.MainPool, limit)
	}
	return c, found
}

// shapes lists those of a group, from the lowest estimate up.
func (g *group) shapes(confidence float64) []*shape {
	var all []*shape
	for index, space := range g.spaces {
		known := [2]map[fleet.Layout]capacity{{}, {}}
		for _, layouts := range space.Layouts {
			s := &shape{Space: space, first: candidate{index, fleet.Point{Layouts: layouts, Tuning: space.Likeliest()}}}
			s.first.Replicas = [2]int{space.Sizes[fleet.MainPool].At(0), space.Sizes[fleet.DecodePool].At(0)}
			for pool := range space.Pools() {
				c, found := known[pool][layouts[pool]]
				if !found {
					c, found = g.capacity(s, pool, confidence)
				}
				if found {
					known[pool][layouts[pool]] = c
				}
				const leastNeed = 0.05
				s.pools[pool], s.balance[pool], s.unfit = c, max(c.need, leastNeed), s.unfit || !found
			}
			s.estimate = space.Cost(s.scaled(usualReserve).Point)
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b *shape) int { return cmp.Compare(a.estimate, b.estimate) })
	return all
}

// usualReserve is how many times the replicas that its mean load keeps busy a fleet tends to need.
const usualReserve = 2

func (g *group) capacity(s *shape, pool int, confidence float64) (c capacity, starts bool) {
	lean := s.first.Point
	lean.Tuning = s.Leanest()
	config, _ := s.Candidate(lean)
	cluster, err := g.evaluator.Cluster(config)
	if err != nil {
		return capacity{}, false
	}
	tokens, sequences := int64(cluster.MaxNumBatchedTokens*lean.Layouts[pool].PP), int64(cluster.MaxNumSeqs)
	if s.Values(fleet.TokensKnob) > 1 || cluster.Batching == sim.TRTLLM {
		tokens = largestPrompt
	}
	if s.Values(fleet.SequencesKnob) > 1 || s.Values(fleet.TokensKnob) > 1 {
		sequences = largestBatch
	}
	pools := [...]*sim.Pool{&cluster.Main, &cluster.Decode}
	r := role{prefills: pool == fleet.MainPool, decodes: pool == s.Pools()-1, ttftFactor: g.evaluator.TTFTFactor(config, confidence)}
	c = g.demand.capacity(&cluster.Config, pools[pool], lean.Layouts[pool], r, tokens, sequences)
	if !c.tooSlow {
		c.lateAlone, c.lateInExcerpt = g.demand.usuallyLate(&cluster.Config, pools[pool], r), g.excerptDemand.usuallyLate(&cluster.Config, pools[pool], r)
	}
	return c, true
}
