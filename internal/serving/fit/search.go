package fit

import (
	"context"
	"math"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

const (
	// offsetTolerance is the number of prior deviations beyond which an offset costs linearly: some servers
	// are nothing like the prior.
	offsetTolerance = 2
	// staleAfter is the relative change in a run's predictions after which their slopes are taken again.
	staleAfter = 0.03
	// The search ends when a round lowers the cost by less than this share, or after maxRounds.
	settled   = 0.002
	maxRounds = 30
	// The damping falls by dampingStep after a round that helps, and rises by its square after a try that does not.
	firstDamping, dampingStep, maxTries = 1.0, 4, 4
	// mostRunsCounted is how many of a deployment's runs count in full. More share the model's faults.
	mostRunsCounted = 10
)

// search is a fit in progress. It works on the logarithms of predicted over measured.
type search struct {
	*model
	runs []runState
	// deployments groups the runs that have the same scopes.
	deployments [][]int
	// x holds the unknowns, and errors those of each run's bins there.
	x      []float64
	errors [][]float64
}

type runState struct {
	*Run
	weights []float64 // of the bins
	// slopes holds the change in each bin's error for a unit of each term's offset, taken when the errors were slopesAt.
	slopes   []vector
	slopesAt []float64
}

func newSearch(ctx context.Context, runs []*Run, o Options) (*search, error) {
	m, err := newModel(runs, o)
	if err != nil {
		return nil, err
	}
	s := &search{model: m, x: make([]float64, len(m.deviations)), runs: make([]runState, len(runs))}
	places := map[[2]timing.Scope]int{}
	// A GPU stops borrowing another's entries once it has its own, so the factors must be found without those.
	start := m.extended(o.Prior)
	for i, r := range runs {
		r.startFrom(start)
		scopes := [2]timing.Scope{r.scopes[0], r.scopes[len(r.scopes)-1]}
		if _, known := places[scopes]; !known {
			places[scopes] = len(s.deployments)
			s.deployments = append(s.deployments, nil)
		}
		s.deployments[places[scopes]] = append(s.deployments[places[scopes]], i)
		s.runs[i].Run = r
	}
	for _, members := range s.deployments {
		s.weigh(members)
	}
	s.errors, err = s.evaluate(ctx, s.x)
	return s, err
}

// weigh shares each measure's weight among the runs of one deployment, and a run's among its bins.
func (s *search) weigh(members []int) {
	var runsWith [measures]float64
	binsOf := make([][measures]float64, len(members))
	for at, i := range members {
		for _, b := range s.runs[i].bins {
			binsOf[at][b.measure]++
			if binsOf[at][b.measure] == 1 {
				runsWith[b.measure]++
			}
		}
	}
	for at, i := range members {
		r := &s.runs[i]
		for _, b := range r.bins {
			share := min(1, mostRunsCounted/runsWith[b.measure]) / binsOf[at][b.measure]
			r.weights = append(r.weights, r.weight*b.measure.weight()*share)
		}
	}
}

// descend is the Levenberg-Marquardt method. It returns the last linearised problem, solved without damping.
func (s *search) descend(ctx context.Context, strength float64) (*linearised, error) {
	l := s.linearise(strength)
	l.damping = firstDamping
	for range maxRounds {
		if err := s.refreshSlopes(ctx); err != nil {
			return nil, err
		}
		before := s.cost(s.x, s.errors, strength)
		after, err := s.step(ctx, l, before)
		if err != nil {
			return nil, err
		}
		if after >= (1-settled)*before {
			break
		}
	}
	l.damping = 0
	_, err := l.solve(ctx, s.x)
	return l, err
}

// step moves to offsets that cost less, if it finds any, and returns the cost where it ends.
func (s *search) step(ctx context.Context, l *linearised, cost float64) (float64, error) {
	for range maxTries {
		x, err := l.solve(ctx, s.x)
		if err != nil {
			return 0, err
		}
		errors, err := s.evaluate(ctx, x)
		if err != nil {
			return 0, err
		}
		if lower := s.cost(x, errors, l.strength); lower < cost {
			s.x, s.errors = x, errors
			l.damping /= dampingStep
			return lower, nil
		}
		l.damping = max(l.damping, l.strength) * dampingStep * dampingStep
	}
	return cost, nil
}

// pseudoHuber is 1 at 0, grows like a square up to scale, and like x/scale beyond.
func pseudoHuber(x, scale float64) float64 { return math.Sqrt(1 + x*x/(scale*scale)) }

// grossError is the relative error beyond which a bin costs less than linearly: it is then more likely a
// fault of the measurement than something to learn from.
const grossError = 0.15

// loss is the cost of one error: like a square up to tolerance, then linear, and then logarithmic.
func loss(e, tolerance float64) float64 {
	bend := grossError / tolerance
	return bend * detmath.Log(1+(pseudoHuber(e, tolerance)-1)/bend)
}

// lossWeight is the slope of loss over the error, which makes a least-squares problem stand for it.
func lossWeight(e, tolerance float64) float64 {
	u := pseudoHuber(e, tolerance)
	return 1 / (tolerance * tolerance * u * (1 + (u-1)*tolerance/grossError))
}

// cost is how badly the errors miss the measurements, plus the penalty for straying from the prior.
func (s *search) cost(x []float64, errors [][]float64, strength float64) (total float64) {
	for i := range s.runs {
		for k, e := range errors[i] {
			total += float64(s.runs[i].weights[k] * loss(e, s.runs[i].bins[k].measure.tolerance()))
		}
	}
	for j, deviation := range s.deviations {
		total += float64(strength * offsetTolerance * offsetTolerance * (pseudoHuber(x[j]/deviation, offsetTolerance) - 1))
	}
	return total
}

func (s *search) evaluate(ctx context.Context, x []float64) ([][]float64, error) {
	errors := make([][]float64, len(s.runs))
	return errors, parallel.For(len(s.runs), func(i int) (err error) {
		r := s.runs[i].Run
		errors[i], err = r.binErrors(ctx, asModels(r.shifted(s.offsetsOf(i, x))))
		return err
	})
}

func (r *Run) binErrors(ctx context.Context, models []timing.Model) ([]float64, error) {
	millis, err := r.predictWith(ctx, models)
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
