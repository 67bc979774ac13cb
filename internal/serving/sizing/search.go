package sizing

import (
	"math"
	"slices"
	"sort"

	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// The heuristics' constants.
const (
	// A fleet with less than leastNeed of the replicas that it is thought to need is not tried.
	leastNeed = 0.75
	// With no cost to beat, a shape gets firstAmple times those replicas, and then ampleGrowth times more for as long as that helps.
	firstAmple, ampleGrowth = 5, 6
	// A round runs the whole trace for at most offersOfShape of one shape. It ends after mostDoubtful failures of
	// candidates that had missed their short runs, or mostFailures of any, unless the budget has room for a near rival.
	offersOfShape, mostDoubtful, mostFailures = 4, 3, 12
	// limitGrowth raises the cost to beat when no candidate below it passes.
	limitGrowth = 1.25
)

// searcher finds the cheapest candidate of a group that passes.
type searcher struct {
	trials
	// listed has the shapes that the heuristics try.
	listed []*shape
	// best is the cheapest so far, if found, and limit the cost that another must be below.
	best  candidate
	found bool
	limit float64
}

func (s *searcher) take(c candidate) { s.best, s.found, s.limit = canonical(c), true, s.cost(c) }

// run looks for a candidate that costs less than ceiling. proven says that all the cheaper ones were ruled out.
func (s *searcher) run(ceiling float64) (proven bool) {
	s.limit = ceiling
	s.explore()
	guess, guessed := s.best, s.found
	for {
		s.found, s.limit = false, ceiling
		if guessed {
			s.decideNear(guess, ceiling)
		}
		if !s.found {
			s.limit = ceiling
			s.descend()
		}
		if !s.found && math.IsInf(ceiling, 1) {
			s.lastResort()
		}
		proven = s.verify()
		if !s.found || s.strict || s.confirmed(s.best) {
			return proven
		}
		s.strict = true
	}
}

// lastResort starts again from the candidate that came closest, if that passes after all.
func (s *searcher) lastResort() {
	c, exists := s.closest()
	if !exists || !s.passes(c) {
		return
	}
	shape := s.shapeOf(c)
	s.take(s.shrink(shape, c, s.passes))
	if !slices.Contains(s.listed, shape) {
		s.listed = append(s.listed, shape)
	}
	s.descend()
}

// explore finds the cheapest candidate that passes a short run, and lists the shapes worth more.
func (s *searcher) explore() {
	bySpace := make([][]*shape, len(s.spaces))
	for _, shape := range s.all {
		switch {
		case shape.excluded() || shape.likelyLate(s.options.SLO.Attainment):
		case shape.Pools() == 2 && len(shape.Layouts) > fewPairs:
			bySpace[shape.first.Space] = append(bySpace[shape.first.Space], shape)
		default:
			s.exploreShape(shape)
		}
	}
	for _, pairs := range bySpace {
		for _, shape := range s.shortlist(pairs) {
			s.exploreShape(shape)
		}
	}
}

func (s *searcher) exploreShape(shape *shape) {
	s.listed = append(s.listed, shape)
	if s.found && s.best.Space == shape.first.Space {
		shape.first.Tuning = s.best.Tuning
		shape.first.Tuning[fleet.SequencesKnob] = 0
	}
	for {
		tried := s.tryBelow(shape)
		if len(tried) == 0 || !s.promising(tried[0]) {
			return
		}
		s.take(s.shrink(shape, tried[0], s.promising))
	}
}

// tryBelow gives short runs to the largest candidates of a shape that beat the limit, and returns them from the best down.
func (s *searcher) tryBelow(shape *shape) (tried []candidate) {
	for ample := float64(firstAmple); ; ample *= ampleGrowth {
		limit := min(s.limit, math.Nextafter(shape.Cost(shape.scaled(ample).Point), math.Inf(1)))
		if s.found {
			limit = s.limit
		}
		c, found := shape.below(limit)
		if !found || shape.Cost(c.Point) <= shape.hopelessAt || s.overloaded(shape, c) {
			if limit < s.limit && ample < float64(s.demand.requests) {
				continue
			}
			return tried
		}
		larger := s.tune(shape, c, limit)
		if len(tried) > 0 && shape.Cost(larger[0].Point) > shape.Cost(tried[0].Point) && !s.improves(larger[0], tried[0]) {
			return tried
		}
		tried = larger
		shape.first.Tuning = tried[0].Tuning
		if s.hopeless(tried[0]) {
			shape.hopelessAt = shape.Cost(c.Point)
		}
		idle := float64(slices.Min(c.Replicas[:shape.Pools()])) >= s.underWay(tried[0])
		if s.promising(tried[0]) || limit == s.limit || idle || ample > float64(s.demand.requests) {
			return tried
		}
	}
}

func (s *searcher) overloaded(shape *shape, c candidate) bool {
	if s.demand.spanS == 0 || !s.options.SLO.Sustained || s.trace.ChainTurns {
		return false
	}
	return float64(c.Replicas[0]) < leastNeed*shape.pools[0].need || float64(c.Replicas[1]) < leastNeed*shape.pools[1].need
}

// mayReachLimit reports whether the batches of a candidate that has been scored come near its max_num_seqs or another's.
func (s *searcher) mayReachLimit(shape *shape, scored, other candidate) bool {
	const peakOverMean = 4
	decodes := shape.Pools() - 1
	perRank := s.underWay(scored) / float64(scored.Replicas[decodes]*scored.Layouts[decodes].DP)
	a, _ := shape.Candidate(scored.Point)
	b, _ := shape.Candidate(other.Point)
	return peakOverMean*perRank >= float64(min(a.MaxNumSeqs, b.MaxNumSeqs))
}

// improves reports whether a candidate scores clearly better than another.
func (s *searcher) improves(c, than candidate) bool {
	const clearlyShorter = 0.95
	a, b := s.score(c), s.score(than)
	return a.Margin > b.Margin || a.Margin == b.Margin && a.MeanLatencyS < clearlyShorter*b.MeanLatencyS
}

// tune changes one thing at a time for as long as that helps, until a candidate is promising. It returns all that it tried, from the best down.
func (s *searcher) tune(shape *shape, best candidate, limit float64) []candidate {
	for _, tuning := range append([]fleet.Tuning{shape.Leanest()}, shape.Tunings()...) {
		if math.IsInf(s.score(best).Margin, -1) {
			best.Tuning = tuning
		}
	}
	if math.IsInf(s.score(best).Margin, -1) {
		return []candidate{canonical(best)}
	}
	tried := []candidate{canonical(best)}
	try := func(c candidate) (improved bool) {
		if s.promising(best) {
			return false
		}
		if !slices.Contains(tried, canonical(c)) {
			tried = append(tried, canonical(c))
		}
		improved = s.improves(c, best)
		if improved {
			best = c
		}
		return improved
	}
	walk := func(neighbour func(direction int) (candidate, bool)) {
		for _, direction := range []int{-1, 1} {
			moved := false
			for c, exists := neighbour(direction); exists && try(c); c, exists = neighbour(direction) {
				moved = true
			}
			if moved {
				return
			}
		}
	}
	budgets := func(direction int) (candidate, bool) {
		c := best
		c.Tuning[fleet.TokensKnob] += direction
		return c, c.Tuning[fleet.TokensKnob] >= 0 && c.Tuning[fleet.TokensKnob] < shape.Values(fleet.TokensKnob)
	}
	if shape.Pools() == 2 {
		walk(func(direction int) (candidate, bool) { return shape.rebalanced(best, direction, limit) })
	}
	walk(budgets)
	with := func(knob fleet.Knob, value int) candidate {
		c := best
		c.Tuning[knob] = value
		return c
	}
	for router := 0; router < shape.Values(fleet.RouterKnob) && !s.hopeless(best); router++ {
		try(with(fleet.RouterKnob, router))
	}
	for sequences := 0; sequences < shape.Values(fleet.SequencesKnob) && !s.hopeless(best); sequences++ {
		if c := with(fleet.SequencesKnob, sequences); s.mayReachLimit(shape, best, c) {
			try(c)
		}
	}
	tried = slices.DeleteFunc(tried, func(c candidate) bool { return c == canonical(best) })
	slices.SortStableFunc(tried, func(a, b candidate) int { return byScore(s.score(a), s.score(b)) })
	return slices.Insert(tried, 0, canonical(best))
}

// shrink takes replicas from each pool of an accepted candidate for as long as it stays accepted.
func (s *searcher) shrink(shape *shape, c candidate, accepts func(candidate) bool) candidate {
	for pool := range shape.Pools() {
		sizes, lowest := shape.Sizes[pool], shape.lowest(pool)
		n := sizes.Position(c.Replicas[pool]) - lowest
		acceptsAt := func(i int) bool {
			smaller := c
			smaller.Replicas[pool] = sizes.At(lowest + i)
			return shape.HasSizes(smaller.Point) && !s.overloaded(shape, smaller) && accepts(smaller)
		}
		var least int
		if s.found && n > 0 { // It only just beat the best so far, so its own least size is likely to be near.
			least, _ = search.Near(n, n-1, func(i int) (bool, error) { return acceptsAt(i), nil })
		} else {
			least = sort.Search(n, acceptsAt)
		}
		c.Replicas[pool] = sizes.At(lowest + least)
	}
	return c
}

// decideNear runs the whole trace for candidates that cost less than a guess, then for the guess, and then for dearer ones.
func (s *searcher) decideNear(guess candidate, ceiling float64) {
	s.best, s.found, s.limit = guess, true, s.cost(guess)
	s.descend()
	if s.passes(s.best) {
		return
	}
	const mostRises = 12
	limit := s.limit
	for rise := 0; rise < mostRises && limit < ceiling && s.best == guess; rise++ {
		s.limit = min(math.Nextafter(limit, math.Inf(1)), ceiling)
		s.descend()
		limit *= limitGrowth
	}
	s.found = s.best != guess
}

// descend runs the whole trace for the candidates that beat the limit and scored best, until a round finds none that passes.
func (s *searcher) descend() {
	for s.round() {
	}
}

func (s *searcher) round() (improved bool) {
	type offer struct {
		candidate
		shape *shape
	}
	var offers []offer
	for _, shape := range s.listed {
		tried := slices.DeleteFunc(s.tryBelow(shape), s.hopeless)
		// Equal scores come of a limit that was never reached.
		tried = slices.CompactFunc(tried, func(a, b candidate) bool { return s.score(a) == s.score(b) })
		for _, c := range tried[:min(len(tried), offersOfShape)] {
			offers = append(offers, offer{c, shape})
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return byScore(s.score(a.candidate), s.score(b.candidate)) })
	doubtful := 0
	for failures, o := range offers {
		affordable := int64(len(s.judged)+1)*s.demand.verdictRequests() <= s.budget
		if (doubtful >= mostDoubtful || failures >= mostFailures) && (!affordable || !s.nearRival(o.candidate)) {
			break
		}
		if s.passes(o.candidate) {
			s.take(s.shrink(o.shape, o.candidate, func(c candidate) bool { return !s.hopeless(c) && s.passes(c) }))
			return true
		}
		if s.score(o.candidate).Margin < 0 {
			doubtful++
		}
	}
	return false
}
