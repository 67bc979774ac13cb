package fit

import (
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// reweightings is how often a linearised problem is solved again, with less weight on its outliers.
const reweightings = 6

// unknowns numbers the free terms of all nodes.
type unknowns struct {
	// of gives the unknown that decides each node's term, or -1 if it keeps the prior.
	of [][timing.Terms]int
	// floors holds the offset below which an unknown would make a coefficient negative.
	floors []float64
}

// unknowns numbers children before parents, which keeps the Cholesky factor sparse.
func (t *tree) unknowns() unknowns {
	u := unknowns{of: make([][timing.Terms]int, len(t.nodes))}
	for i, n := range slices.Backward(t.nodes) {
		for term := range timing.Terms {
			u.of[i][term] = -1
			if n.free[term] {
				u.of[i][term], u.floors = len(u.floors), append(u.floors, math.Inf(-1))
			}
		}
	}
	for i, n := range t.nodes {
		for term := range timing.Terms {
			if !n.free[term] && n.parent >= 0 {
				u.of[i][term] = u.of[n.parent][term]
			}
			if j := u.of[i][term]; j >= 0 {
				wide, _ := spread(term)
				u.floors[j] = max(u.floors[j], -n.prior[term]/wide)
			}
		}
	}
	return u
}

// solve returns the offsets of least cost if the errors followed their slopes exactly.
func (s *search) solve(ctx context.Context, strength float64) ([]vector, error) {
	u, offsets, errors := s.tree.unknowns(), s.offsets, s.errors
	for range reweightings {
		system := newSystem(len(u.floors))
		s.addPenalty(system, u, offsets, strength)
		for i := range s.runs {
			s.addRun(system, u, i, errors[i])
		}
		solution, err := system.solveAbove(ctx, u.floors)
		if err != nil {
			return nil, err
		}
		offsets = make([]vector, len(s.offsets))
		for i := range offsets {
			for term, j := range u.of[i] {
				if j >= 0 {
					offsets[i][term] = solution[j]
				}
			}
		}
		errors = s.extrapolate(offsets)
	}
	return offsets, nil
}

func (s *search) addPenalty(system *system, u unknowns, expected []vector, strength float64) {
	for i, n := range s.tree.nodes {
		for term := range timing.Terms {
			if !n.free[term] {
				continue
			}
			j, pull := u.of[i][term], strength/(n.priorDeviation(term)*n.priorDeviation(term)*pseudoHuber(s.tree.away(expected, i, term), offsetHuberScale))
			system.matrix[j][j] += pull
			if n.parent >= 0 && u.of[n.parent][term] >= 0 {
				p := u.of[n.parent][term]
				system.matrix[p][p] += pull
				system.matrix[p][j] -= pull
				system.matrix[j][p] -= pull
			}
		}
	}
}

// addRun adds a run's normal equations, with each bin weighted for the error that it is expected to have.
func (s *search) addRun(system *system, u unknowns, run int, expected []float64) {
	r, leaf := &s.runs[run], s.tree.leaves[run]
	var products gram
	var pulls vector
	for k := range r.bins {
		weight, atPrior := r.weights[k]/(tolerance*tolerance*pseudoHuber(expected[k], tolerance)), s.errors[run][k]
		for term, slope := range &r.slopes[k] {
			atPrior -= float64(slope * s.offsets[leaf][term])
		}
		products.add(weight, &r.slopes[k])
		for term, slope := range &r.slopes[k] {
			pulls[term] -= float64(weight * slope * atPrior)
		}
	}
	for a, row := range u.of[leaf] {
		if row < 0 {
			continue
		}
		system.target[row] += pulls[a]
		for b, column := range u.of[leaf] {
			if column >= 0 {
				system.matrix[row][column] += products[a][b]
			}
		}
	}
}
