package workload

import (
	"math"
	"math/rand/v2"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
)

// random adds to rand.Rand the variates that it computes differently on different processors.
type random struct{ *rand.Rand }

// newRandom gives each purpose a stream of its own, so that changing one option leaves the other draws alone.
func newRandom(seed uint64, purpose string) random {
	return random{rand.New(rand.NewPCG(detmath.Mix(seed), hash(seed, []byte(purpose))))}
}

// uniform is in [0, 1). The conversion keeps the division inside Float64 from fusing with a caller's addition.
func (r random) uniform() float64 { return float64(r.Float64()) }

func (r random) exponential() float64 { return 0 - detmath.Log(1-r.uniform()) }

// normal uses Marsaglia's polar method.
func (r random) normal() float64 {
	for {
		x, y := float64(2*r.uniform())-1, float64(2*r.uniform())-1
		if s := float64(x*x) + float64(y*y); s > 0 && s < 1 {
			return float64(x * math.Sqrt(-2*detmath.Log(s)/s))
		}
	}
}

// gamma has the given shape and scale 1, by Marsaglia and Tsang's method.
func (r random) gamma(shape float64) float64 {
	if shape < 1 {
		return float64(r.gamma(shape+1) * detmath.Exp(-r.exponential()/shape))
	}
	d := shape - 1.0/3
	for {
		x := r.normal()
		root := 1 + x/math.Sqrt(9*d)
		v := float64(root * root * root)
		if v > 0 && -r.exponential() < float64(x*x/2)+float64(d*(1-v+detmath.Log(v))) {
			return float64(d * v)
		}
	}
}

// shuffled returns the first n of a random order of [0, of).
func (r random) shuffled(of, n int) []int32 {
	rows := make([]int32, of)
	for i := range rows {
		rows[i] = int32(i)
	}
	for i := range n {
		j := i + r.IntN(of-i)
		rows[i], rows[j] = rows[j], rows[i]
	}
	return rows[:n]
}
