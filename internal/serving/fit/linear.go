package fit

import (
	"errors"
	"math"
	"slices"
)

// system is the normal equations of a least-squares problem. Its matrix is symmetric and positive definite,
// and only the upper triangle is kept. A linear-algebra library would not do: their assembly kernels round
// differently on each processor.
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

func (s *system) clear() {
	clear(s.target)
	for i, row := range s.matrix {
		clear(row[i:])
	}
}

// solve eliminates in place, and skips the zeros that entries with no run in common leave.
func (s *system) solve() ([]float64, error) {
	x := slices.Clone(s.target)
	var columns []int
	for j, pivot := range s.matrix {
		if !(pivot[j] > 0) || math.IsInf(pivot[j], 0) {
			return nil, errors.New("the fit is numerically singular; raise regularization")
		}
		columns = columns[:0]
		for k := j + 1; k < len(pivot); k++ {
			if pivot[k] != 0 {
				columns = append(columns, k)
			}
		}
		for at, k := range columns {
			factor, row := pivot[k]/pivot[j], s.matrix[k]
			for _, l := range columns[at:] {
				row[l] -= float64(factor * pivot[l])
			}
			x[k] -= float64(factor * x[j])
		}
	}
	for j, row := range slices.Backward(s.matrix) {
		for k := j + 1; k < len(row); k++ {
			x[j] -= float64(row[k] * x[k])
		}
		x[j] /= row[j]
	}
	return x, nil
}

// variance is an element of the inverse's diagonal. It is for a system that has been solved.
func (s *system) variance(j int) (sum float64) {
	y := make([]float64, len(s.target))
	y[j] = 1
	for i := j; i < len(y); i++ {
		if y[i] == 0 {
			continue
		}
		row := s.matrix[i]
		factor := y[i] / row[i]
		sum += float64(y[i] * factor)
		for k := i + 1; k < len(y); k++ {
			y[k] -= float64(factor * row[k])
		}
	}
	return sum
}
