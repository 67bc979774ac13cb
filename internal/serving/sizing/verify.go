package sizing

import (
	"cmp"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// verify spends the budget on the cheaper candidates that only a heuristic has discarded. If it allows, they are all run on the
// whole trace, and the answer is proven. Failing that, the largest of each family are, which takes it that more replicas help.
func (s *searcher) verify() (proven bool) {
	for {
		if rest, fits := s.undecided(false); fits {
			if i := slices.IndexFunc(rest, s.passes); i >= 0 {
				s.take(rest[i])
			}
			return true
		}
		rest, _ := s.undecided(true)
		i := slices.IndexFunc(rest, s.passes)
		if i < 0 {
			return false
		}
		s.take(s.shrink(s.shapeOf(rest[i]), rest[i], s.passes))
	}
}

// undecided lists, from the cheapest up, the candidates below the limit that no bound rules out, unless they are more than the budget allows.
func (s *searcher) undecided(onlyLargest bool) (rest []candidate, fits bool) {
	const mostListed = 1_000_000
	room := int(min(s.budget/s.demand.verdictRequests(), mostListed))
	for _, shape := range s.all {
		if shape.excluded() {
			continue
		}
		if math.IsInf(s.limit, 1) && !shape.Bounded() {
			return nil, false
		}
		tunings := shape.Tunings()
		for c := range shape.sizesBelow(s.limit, onlyLargest) {
			for _, c.Tuning = range tunings {
				if c == canonical(c) {
					rest = append(rest, c)
				}
			}
			if len(rest) > room {
				return nil, false
			}
		}
	}
	slices.SortStableFunc(rest, func(a, b candidate) int { return cmp.Compare(s.cost(a), s.cost(b)) })
	return rest, true
}

// sizesBelow yields a candidate of each size that costs less than a limit. With onlyLargest, it has one for each size of the decode pool.
func (s *shape) sizesBelow(limit float64, onlyLargest bool) func(yield func(candidate) bool) {
	return func(yield func(candidate) bool) {
		mains, decodes := s.Sizes[fleet.MainPool], s.Sizes[fleet.DecodePool]
		c := s.first
		for k := s.lowest(fleet.DecodePool); k < decodes.Len(); k++ {
			c.Replicas = [2]int{mains.At(s.lowest(fleet.MainPool)), decodes.At(k)}
			if s.Cost(c.Point) >= limit {
				return
			}
			largest, found := s.fill(c, fleet.MainPool, limit)
			for i := mains.Position(largest.Replicas[fleet.MainPool]); found && i >= s.lowest(fleet.MainPool); i-- {
				c.Replicas[fleet.MainPool] = mains.At(i)
				if s.HasSizes(c.Point) && !yield(c) {
					return
				}
				found = !onlyLargest
			}
		}
	}
}
