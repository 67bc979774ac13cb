package fit

import (
	"context"
	"errors"
	"math"
	"slices"
)

// system is the normal equations of a least-squares problem. Its matrix is symmetric and positive definite.
// A linear-algebra library would not do: their assembly kernels round differently on each processor.
type system struct {
	matrix [][]float64
	target []float64
}

func newSystem(n int) *system {
	s := &system{matrix: make([][]float64, n), target: make([]float64, n)}
	for i := range s.matrix {
		s.matrix[i] = make([]float64, n)
	}
	return s
}

// solveAbove returns the least-squares solution in which no unknown is below its floor: non-negative least
// squares, shifted. It is the block principal pivoting of Júdice and Pires (1994), which swaps all the
// unknowns on the wrong side at once, and only the last of them when that stops helping.
func (s *system) solveAbove(ctx context.Context, floors []float64) ([]float64, error) {
	const patience = 3
	n := len(floors)
	atFloor, fewest, tries := make([]bool, n), n+1, patience
	for round := 0; ; round++ {
		x, err := s.solveWith(atFloor, floors)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		var wrong []int
		for j := range x {
			if atFloor[j] && s.gradient(x, j) < -1e-9*s.matrix[j][j] || x[j] < floors[j] {
				wrong = append(wrong, j)
			}
		}
		// Only rounding can make the swaps cycle, and then x is as good as optimal.
		if len(wrong) == 0 || round > 10*n {
			for j := range x {
				x[j] = max(x[j], floors[j])
			}
			return x, nil
		}
		tries--
		if len(wrong) < fewest {
			fewest, tries = len(wrong), patience
		} else if tries < 0 {
			wrong = wrong[len(wrong)-1:]
		}
		for _, j := range wrong {
			atFloor[j] = !atFloor[j]
		}
	}
}

func (s *system) gradient(x []float64, j int) float64 {
	sum := -s.target[j]
	for k, a := range s.matrix[j] {
		sum += float64(a * x[k])
	}
	return sum
}

// solveWith fixes the marked unknowns at their floors and solves for the rest, by symmetric elimination.
func (s *system) solveWith(atFloor []bool, floors []float64) ([]float64, error) {
	n := len(floors)
	upper, x := make([][]float64, n), slices.Clone(s.target)
	for j := range upper {
		upper[j] = slices.Clone(s.matrix[j])
		for k := range upper[j] {
			if atFloor[k] {
				x[j] -= float64(upper[j][k] * floors[k])
			}
			if atFloor[k] || atFloor[j] {
				upper[j][k] = 0
			}
		}
		if atFloor[j] {
			upper[j][j], x[j] = 1, floors[j]
		}
	}
	for j, pivot := range upper {
		if !(pivot[j] > 0) || math.IsInf(pivot[j], 0) {
			return nil, errors.New("the fit is numerically singular; raise regularization")
		}
		for k := j + 1; k < n; k++ {
			if pivot[k] == 0 {
				continue
			}
			factor := pivot[k] / pivot[j]
			for l := k; l < n; l++ {
				upper[k][l] -= float64(factor * pivot[l])
			}
			x[k] -= float64(factor * x[j])
		}
	}
	for j := n - 1; j >= 0; j-- {
		for k := j + 1; k < n; k++ {
			x[j] -= float64(upper[j][k] * x[k])
		}
		x[j] /= upper[j][j]
	}
	return x, nil
}
