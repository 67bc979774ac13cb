package search

// trustedProbes is how many probes a forecast may choose. One that has not
// closed the bracket by then is no better than bisection.
const trustedProbes = 5

// aim returns the rung to try next, given that rung low passes and rung high
// does not. They are -1 and len(rungs) while there is no such probe.
func (r Rate) aim(rungs ladder, probes []Probe, low, high int) int {
	switch {
	case r.Predicted == 0:
		return bisect(rungs, low, high)
	case len(probes) == 0:
		// A probe that fails ends early, so start on the side of the peak that is cheaper to learn from.
		return rungs.floor(r.Predicted) + 1
	}
	unguided := 0
	for i, p := range probes {
		if p.Forecast == 0 || i+1 >= trustedProbes {
			unguided++
		} else {
			unguided = 0
		}
	}
	if unguided == 0 {
		peak := rungs.floor(probes[len(probes)-1].Forecast)
		if peak+1 < high {
			return peak + 1
		}
		return peak
	}
	// Move on in growing strides until the peak is bracketed.
	stride := 1 << min(unguided-1, 20)
	switch {
	case high == len(rungs):
		return low + stride
	case low < 0:
		return high - stride
	}
	return (low + high) / 2
}

// bisect halves the bracket. Without an upper end, it first tries the trace's own rate, and doubles that.
func bisect(rungs ladder, low, high int) int {
	switch {
	case high < len(rungs) || rungs[high-1] <= 1:
		return (low + min(high, len(rungs)-1)) / 2
	case low < 0:
		return rungs.floor(1)
	}
	return rungs.floor(2 * rungs[low])
}
