// Package detmath provides elementary functions whose results have the same bits on every processor.
//
// Those of package math use assembly on some processors and fused multiply-adds on others. These use only
// operations that IEEE 754 defines exactly, and are accurate to a few units in the last place.
package detmath

import "math"

// ln2Low is what rounding to float64 drops from ln 2.
const ln2Low = 2.3190468138462996e-17

// Exp returns e**x.
func Exp(x float64) float64 {
	switch {
	case math.IsNaN(x):
		return x
	case x > 710:
		return math.Inf(1)
	case x < -746:
		return 0
	}
	// x = k ln 2 + r with |r| ≤ 0.35, where the Taylor series is exact to rounding by its 13th power.
	k := math.RoundToEven(x * math.Log2E)
	r := math.FMA(-k, ln2Low, math.FMA(-k, math.Ln2, x))
	return math.Ldexp(polynomial(r, 1.0/6227020800, 1.0/479001600, 1.0/39916800, 1.0/3628800, 1.0/362880,
		1.0/40320, 1.0/5040, 1.0/720, 1.0/120, 1.0/24, 1.0/6, 1.0/2, 1, 1), int(k))
}

// Log returns the natural logarithm of x.
func Log(x float64) float64 {
	k, rest := splitLog(x)
	return math.FMA(k, math.Ln2, math.FMA(k, ln2Low, rest))
}

// Log2 returns the binary logarithm of x, exactly for a power of two.
func Log2(x float64) float64 {
	k, rest := splitLog(x)
	return math.FMA(rest, math.Log2E, k)
}

// Log10 returns the decimal logarithm of x, exactly for a power of ten.
func Log10(x float64) float64 {
	y := Log(x) / math.Ln10
	if k := math.Round(y); math.Abs(k) <= 308 && math.Pow10(int(k)) == x {
		return k
	}
	return y
}

// splitLog returns k and rest such that ln x = k ln 2 + rest.
func splitLog(x float64) (k, rest float64) {
	if !(x > 0) || math.IsInf(x, 1) {
		return 0, math.Log(x) // NaN or infinite everywhere
	}
	m, exponent := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, exponent = m+m, exponent-1
	}
	// ln m = 2 atanh s, an odd series in |s| ≤ 0.172.
	s := (m - 1) / (m + 1)
	z := float64(s * s)
	tail := polynomial(z, 2.0/21, 2.0/19, 2.0/17, 2.0/15, 2.0/13, 2.0/11, 2.0/9, 2.0/7, 2.0/5, 2.0/3)
	return float64(exponent), math.FMA(float64(s*z), tail, s+s)
}

// Pow returns x**y. Small whole powers are multiplied out; otherwise the relative error is about |y ln x| units
// in the last place.
func Pow(x, y float64) float64 {
	switch {
	case x == 0, x == 1, math.IsInf(x, 0), math.IsInf(y, 0):
		return math.Pow(x, y) // special cases, with exact results
	case y == 0.5:
		return math.Sqrt(x)
	case y == math.Trunc(y) && math.Abs(y) <= 64:
		return wholePower(x, int(y))
	case x < 0 && y == math.Trunc(y):
		if math.Mod(y, 2) == 0 {
			return Pow(-x, y)
		}
		return -Pow(-x, y)
	}
	return Exp(float64(y * Log(x)))
}

func wholePower(x float64, n int) float64 {
	if n < 0 {
		return 1 / wholePower(x, -n)
	}
	power := 1.0
	for ; n > 0; n, x = n/2, x*x {
		if n%2 == 1 {
			power = float64(power * x)
		}
	}
	return power
}

// polynomial evaluates at x the polynomial with the given coefficients, highest power first.
func polynomial(x float64, coefficients ...float64) float64 {
	sum := 0.0
	for _, c := range coefficients {
		sum = math.FMA(sum, x, c)
	}
	return sum
}
