package metrics

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// Confidence is how sure each end of an attainment interval is.
const Confidence = 0.95

// Attains reports whether met requests out of offered reach the target share.
func Attains(met, offered int, target float64) bool {
	return offered > 0 && float64(met)/float64(offered) >= target
}

// Allowance returns how many of the offered requests may miss with the target still attained.
func Allowance(offered int, target float64) int {
	// The product may round either way, so start above it and ask Attains.
	misses := min(offered, int((1-target)*float64(offered))+1)
	for misses > 0 && !Attains(offered-misses, offered, target) {
		misses--
	}
	return misses
}

// Interval returns exact binomial (Clopper-Pearson) bounds on the share of
// requests that meet the SLO, each one-sided at [Confidence]. It takes requests
// to be independent, which flatters a server whose misses come in bursts.
func Interval(met, offered int) (low, high float64) {
	k, n := float64(met), float64(offered)
	low, high = 0, 1
	if met > 0 {
		low = mathext.InvRegIncBeta(k, n-k+1, 1-Confidence)
	}
	if met < offered {
		high = mathext.InvRegIncBeta(k+1, n-k, Confidence)
	}
	// Rounding outwards hides the last bits, which differ between processors.
	const scale = 1e6
	return math.Floor(low*scale) / scale, math.Ceil(high*scale) / scale
}
