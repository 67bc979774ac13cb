package sizing

import (
	"cmp"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

func (s *searcher) verdictOn(c candidate) judged {
	verdict := s.verdicts[c]
	verdict.Margin = 0 // It can be infinite.
	return judged{c, verdict}
}

// explain adds the winner, why it can be no smaller and what limits it; or, with no winner, the best that can be had.
func (s *searcher) explain(o *outcome) {
	if !s.found {
		o.Best, s.found = s.closest()
		if !s.found {
			return
		}
		nearest := o.Best
		s.best = s.shrink(s.shapeOf(nearest), nearest, func(smaller candidate) bool { return !s.improves(nearest, smaller) })
	}
	o.Won = s.passes(s.best) && s.confirmed(s.best)
	usual := s.best
	usual.Tuning[fleet.SequencesKnob] = 0
	if o.Won && s.passes(usual) && s.confirmed(usual) { // The engine's default is the less surprising.
		s.take(usual)
	}
	space := s.spaces[s.best.Space]
	for pool := 0; o.Won && pool < space.Pools(); pool++ {
		position := space.Sizes[pool].Position(s.best.Replicas[pool])
		if position == 0 {
			continue
		}
		smaller := s.best
		smaller.Replicas[pool] = space.Sizes[pool].At(position - 1)
		if s.passes(smaller) && s.confirmed(smaller) {
			s.take(s.shrink(s.shapeOf(smaller), smaller, func(c candidate) bool { return s.passes(c) && s.confirmed(c) }))
			o.Smaller = nil
			s.explain(o)
			return
		}
		if verdict, known := s.verdicts[canonical(smaller)]; known && !verdict.Passes {
			o.Smaller = append(o.Smaller, s.verdictOn(canonical(smaller)))
		}
	}
	o.Best, o.Row = s.best, s.row(s.best).Encode()
	if one, _ := s.newCase(s.best, s.excerpt); s.err == nil {
		o.Limit, s.err = s.evaluator.BindingLimit(s.ctx, one)
	}
}

// closest returns the candidate that came nearest to passing. The fastest shapes get a turn, since a bound may have ruled out all.
func (s *searcher) closest() (c candidate, exists bool) {
	fastest := slices.DeleteFunc(slices.Clone(s.all), func(shape *shape) bool { return shape.unfit })
	slices.SortStableFunc(fastest, func(a, b *shape) int {
		return cmp.Or(a.Pools()-b.Pools(), cmp.Compare(a.pools[0].aloneS+a.pools[1].aloneS, b.pools[0].aloneS+b.pools[1].aloneS))
	})
	const turns = 3
	for i, shape := range append(fastest, s.all...) {
		unbounded := *shape
		shape = &unbounded
		shape.pools[0].fewest, shape.pools[1].fewest = 0, 0
		ample, found := shape.below(math.Nextafter(shape.Cost(shape.scaled(firstAmple*ampleGrowth).Point), math.Inf(1)))
		if _, allowed := shape.Candidate(ample.Point); found && allowed && !exists {
			c, exists = ample, true
		}
		if found && i < turns {
			s.tune(shape, ample, 0)
		}
		if exists && i >= turns {
			break
		}
	}
	if s.nearest != nil {
		return *s.nearest, true
	}
	return canonical(c), exists
}
