package fit

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

// A convex problem is solved exactly where no unknown could lower the cost by moving within its bound.
func TestSolutionMeetsTheOptimalityConditions(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 12).Draw(t, "unknowns")
		numbers := rapid.SliceOfN(rapid.Map(rapid.IntRange(-30, 30), func(i int) float64 { return float64(i) / 10 }), n, n)
		s, floors := newSystem(n), numbers.Draw(t, "floors")
		s.target = numbers.Draw(t, "target")
		for _, row := range rapid.SliceOfN(numbers, 0, 20).Draw(t, "rows") {
			for j := range n {
				for k := range n {
					s.matrix[j][k] += row[j] * row[k]
				}
			}
		}
		for j := range n {
			s.matrix[j][j] += 0.01
		}
		x, err := s.solveAbove(t.Context(), floors)
		if err != nil {
			t.Fatal(err)
		}
		for j := range x {
			if g := s.gradient(x, j); x[j] < floors[j] || g < -1e-6 || x[j] > floors[j] && math.Abs(g) > 1e-6 {
				t.Fatalf("unknown %d is %g, with floor %g and gradient %g", j, x[j], floors[j], g)
			}
		}
	})
}
