package fit

import (
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// reweightings is how often a linearised problem is solved again, with less weight on its outliers.
const reweightings = 6

// linearised is the problem in which the errors follow their slopes exactly.
type linearised struct {
	*search
	strength float64
	// damping is a further pull, like strength, towards where the slopes were taken.
	damping float64
	// omitted, if set, marks the runs that must have no say.
	omitted []bool
	system  *system
}

func (s *search) linearise(strength float64) *linearised {
	return &linearised{search: s, strength: strength, system: newSystem(len(s.x))}
}

// solve returns the offsets of least cost, by iteratively reweighted least squares from a first guess.
func (l *linearised) solve(ctx context.Context, x []float64) ([]float64, error) {
	for range reweightings {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		l.system.clear()
		for j, deviation := range l.deviations {
			pull := l.damping / (deviation * deviation)
			l.system.matrix[j][j] = pull + l.priorPrecision(j)/pseudoHuber(x[j]/deviation, offsetTolerance)
			l.system.target[j] = pull * l.x[j]
		}
		for _, runs := range l.deployments {
			l.addRuns(runs, x)
		}
		var err error
		x, err = l.system.solve()
		if err != nil {
			return nil, err
		}
	}
	return x, nil
}

func (l *linearised) priorPrecision(j int) float64 {
	return l.strength / (l.deviations[j] * l.deviations[j])
}

// addRuns adds the normal equations of one deployment's runs, with each bin weighted for the error that it has at x.
func (l *linearised) addRuns(runs []int, x []float64) {
	var products [timing.Terms]vector
	var pulls vector
	now, then := l.offsetsOf(runs[0], l.x), l.offsetsOf(runs[0], x)
	for _, i := range runs {
		if l.omitted != nil && l.omitted[i] {
			continue
		}
		r := &l.runs[i]
		for k, b := range r.bins {
			slopes := &r.slopes[k]
			atPrior := l.errors[i][k] - dot(slopes, &now)
			weight := r.weights[k] * lossWeight(atPrior+dot(slopes, &then), b.measure.tolerance())
			for a, slope := range slopes {
				if slope == 0 {
					continue
				}
				scaled := weight * slope
				pulls[a] -= float64(scaled * atPrior)
				for b := range slopes {
					products[a][b] += float64(scaled * slopes[b])
				}
			}
		}
	}

	type place struct{ term, unknown int }
	var places []place
	for _, n := range slices.Backward(l.nodesOf[runs[0]]) {
		for term, j := range &n.unknown {
			if j >= 0 && products[term][term] != 0 {
				places = append(places, place{term, j})
			}
		}
	}
	for at, a := range places {
		l.system.target[a.unknown] += pulls[a.term]
		row := l.system.matrix[a.unknown]
		for _, b := range places[at:] {
			row[b.unknown] += products[a.term][b.term]
		}
	}
}

func dot(a, b *vector) (sum float64) {
	for i := range a {
		sum += float64(a[i] * b[i])
	}
	return sum
}

// pinned marks the unknowns whose variance the data has at least halved. It follows solve.
func (l *linearised) pinned() []bool {
	pinned := make([]bool, len(l.x))
	for j := range pinned {
		pinned[j] = l.system.variance(j)*l.priorPrecision(j) < 0.5
	}
	return pinned
}
