package detmath

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAgreesWithPackageMath(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	near := func(name string, x, got, want, tolerance float64) {
		if math.Abs(got-want) > tolerance*math.Abs(want) {
			t.Fatalf("%s at %v = %v, want %v", name, x, got, want)
		}
	}
	for range 20_000 {
		x, y := (r.Float64()-0.5)*1400, (r.Float64()-0.5)*8
		near("Exp", x, Exp(x), math.Exp(x), 1e-15)
		near("Log", math.Exp(x), Log(math.Exp(x)), math.Log(math.Exp(x)), 1e-15)
		near("Log", math.Abs(y), Log(math.Abs(y)), math.Log(math.Abs(y)), 1e-15)
		near("Pow", x, Pow(math.Abs(x), y), math.Pow(math.Abs(x), y), 2e-14)
	}
}

func TestExactCases(t *testing.T) {
	inf := math.Inf(1)
	for i, c := range [][2]float64{
		{Exp(0), 1}, {Exp(-inf), 0}, {Exp(inf), inf}, {Log(1), 0}, {Log(0), -inf}, {Log(inf), inf}, {Log2(4096), 12},
		{Log10(1000), 3}, {Pow(10, 3), 1000}, {Pow(-2, 3), -8}, {Pow(2, -2), 0.25}, {Pow(0, 0), 1}, {Pow(-1, 101), -1},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d = %v, want %v", i, c[0], c[1])
		}
	}
	if !math.IsNaN(Log(-1)) || !math.IsNaN(Pow(-2, 0.3)) {
		t.Error("a result outside the reals is not NaN")
	}
}

// The checksum was recorded on amd64, so this test has its force on other processors.
func TestSameBitsOnEveryProcessor(t *testing.T) {
	var sum uint64
	for i := 1; i <= 10_000; i++ {
		x := float64(i) / 137
		for _, y := range []float64{Exp(x - 30), Log(x), Log2(x), Log10(x), Pow(x, 1.7), Pow(x, 5)} {
			sum = sum*31 + math.Float64bits(y)
		}
	}
	if want := uint64(0x656c427414f60c2c); sum != want {
		t.Errorf("checksum %#x, want %#x", sum, want)
	}
}
