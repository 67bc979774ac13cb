package fit

import (
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

const (
	// tolerance is the relative error beyond which a bin costs linearly, so that outliers do not lead the fit.
	tolerance = 0.03
	// offsetHuberScale is the number of prior deviations beyond which an offset costs linearly: some servers are nothing like the prior.
	offsetHuberScale = 3
	// Keeping the prior for some terms may raise the loss by this share, plus what a 1% error in E2E costs.
	affordableShare, affordableLoss = 0.1, 0.2
	// staleAfter is the relative change in a run's predictions after which their slopes are taken again.
	staleAfter = 0.05
	// The search ends when a round lowers the cost by less than this share, or after maxRounds.
	settled   = 0.01
	maxRounds = 30
)

// search is a fit in progress. It works on the logarithms of predicted over measured.
type search struct {
	tree *tree
	runs []runState
	hold []timing.Term
	// offsets holds each node's distance from its prior, in units of the terms' wide spreads.
	offsets []vector
	// errors holds those of each run's bins at offsets.
	errors [][]float64
}

type runState struct {
	*Run
	weights []float64 // of the bins
	// slopes holds the change in each bin's error for a unit of each offset, taken when the errors were slopesAt.
	slopes   []vector
	slopesAt []float64
	// jitter is what each slope would be if the order of events alone changed.
	jitter []float64
}

func newSearch(ctx context.Context, runs []*Run, o Options) (*search, error) {
	t, err := newTree(runs, o)
	if err != nil {
		return nil, err
	}
	s := &search{tree: t, hold: o.Hold, offsets: make([]vector, len(t.nodes))}
	type class struct {
		timing.Scope
		measure
	}
	runsOf, binsOf := map[class]float64{}, make([][measures]float64, len(runs))
	for i, r := range runs {
		for _, b := range r.bins {
			binsOf[i][b.measure]++
			if binsOf[i][b.measure] == 1 {
				runsOf[class{t.scopes[i], b.measure}]++
			}
		}
	}
	for i, r := range runs {
		weights := make([]float64, len(r.bins))
		for k, b := range r.bins {
			weights[k] = b.measure.weight() / (runsOf[class{t.scopes[i], b.measure}] * binsOf[i][b.measure])
		}
		s.runs = append(s.runs, runState{Run: r, weights: weights})
	}
	s.errors, err = s.evaluate(ctx, s.offsets)
	return s, err
}

// fit lets every term move, sees which of them the data pins down there, and fits again with those alone.
func (s *search) fit(ctx context.Context, strength float64) error {
	for i := range s.tree.nodes {
		for term := range timing.Terms {
			s.tree.nodes[i].free[term] = !slices.Contains(s.hold, term)
		}
	}
	if err := s.descend(ctx, strength, false); err != nil {
		return err
	}
	if err := s.refreshSlopes(ctx); err != nil {
		return err
	}
	offsets, errors, unhindered := s.offsets, s.errors, s.loss(s.errors)
	effects := s.effects()
	for s.identify(); ; s.offsets, s.errors = offsets, errors {
		if err := s.descend(ctx, strength, true); err != nil {
			return err
		}
		// Slopes say little about a server that is far from its prior, so the outcome has the last word.
		if s.loss(s.errors) <= float64(unhindered*(1+affordableShare))+affordableLoss || !s.release(effects) {
			return nil
		}
	}
}

// descend is the Gauss-Newton method. If constrained, the present offsets use terms that are no longer
// free, so the first step must be taken whole.
func (s *search) descend(ctx context.Context, strength float64, constrained bool) error {
	for range maxRounds {
		if err := s.refreshSlopes(ctx); err != nil {
			return err
		}
		target, err := s.solve(ctx, strength)
		if err != nil {
			return err
		}
		before := s.cost(s.offsets, s.errors, strength)
		if constrained {
			before, constrained = math.Inf(1), false
		} else if s.cost(target, s.extrapolate(target), strength) > (1-settled)*before {
			return nil
		}
		after := before
		for halvings := 0; halvings < 4 && after >= before; halvings++ {
			errors, err := s.evaluate(ctx, target)
			if err != nil {
				return err
			}
			after = s.cost(target, errors, strength)
			if after < before {
				s.offsets, s.errors = target, errors
			} else {
				target = midway(s.offsets, target)
			}
		}
		if after > (1-settled)*before {
			return nil
		}
	}
	return nil
}

func midway(a, b []vector) []vector {
	middle := make([]vector, len(a))
	for i := range middle {
		for term := range timing.Terms {
			middle[i][term] = (a[i][term] + b[i][term]) / 2
		}
	}
	return middle
}

// pseudoHuber is 1 at 0, grows like a square up to scale, and like x/scale beyond: the pseudo-Huber function.
func pseudoHuber(x, scale float64) float64 { return math.Sqrt(1 + x*x/(scale*scale)) }

// loss is how badly the errors miss the measurements.
func (s *search) loss(errors [][]float64) (total float64) {
	for i := range s.runs {
		for k, e := range errors[i] {
			total += float64(s.runs[i].weights[k] * (pseudoHuber(e, tolerance) - 1))
		}
	}
	return total
}

// cost is the loss plus the penalty for straying from the prior.
func (s *search) cost(offsets []vector, errors [][]float64, strength float64) float64 {
	total := s.loss(errors)
	for i := range s.tree.nodes {
		for term := range timing.Terms {
			total += float64(strength * offsetHuberScale * offsetHuberScale * (pseudoHuber(s.tree.away(offsets, i, term), offsetHuberScale) - 1))
		}
	}
	return total
}

func (s *search) coefficients(offsets []vector, run int) timing.Coefficients {
	leaf := s.tree.leaves[run]
	return s.tree.nodes[leaf].coefficients(&offsets[leaf])
}

func (s *search) evaluate(ctx context.Context, offsets []vector) ([][]float64, error) {
	errors := make([][]float64, len(s.runs))
	return errors, parallel.For(len(s.runs), func(i int) (err error) {
		errors[i], err = s.runs[i].binErrors(ctx, s.coefficients(offsets, i))
		return err
	})
}

func (r *Run) binErrors(ctx context.Context, c timing.Coefficients) ([]float64, error) {
	millis, err := r.predictWith(ctx, c)
	if err != nil {
		return nil, err
	}
	errors := make([]float64, len(r.bins))
	for i, b := range r.bins {
		for _, k := range b.members {
			errors[i] += detmath.Log(millis[k] / r.observations[k].millis)
		}
		errors[i] /= float64(len(b.members))
	}
	return errors, nil
}

// extrapolate returns the errors that the slopes foresee at other offsets.
func (s *search) extrapolate(offsets []vector) [][]float64 {
	errors := make([][]float64, len(s.runs))
	for i, leaf := range s.tree.leaves {
		errors[i] = slices.Clone(s.errors[i])
		for k := range errors[i] {
			for term, slope := range &s.runs[i].slopes[k] {
				errors[i][k] += float64(slope * (offsets[leaf][term] - s.offsets[leaf][term]))
			}
		}
	}
	return errors
}
