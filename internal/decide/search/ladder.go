package search

import "sort"

// ladder is the ascending list of loads that a search may try. Fixed rungs let
// a simulated and a live search agree, and a later search reuse stored probes.
type ladder []float64

// newLadder cuts the loads up to the trace's own (or up to top, if lower) into
// 2^steps equal parts, and each doubling beyond into half as many.
func newLadder(top float64, steps int) ladder {
	parts := 1 << steps
	unit := min(top, 1)
	var rungs ladder
	for k := 1; k <= parts; k++ {
		rungs = append(rungs, unit*float64(k)/float64(parts))
	}
	for octave := 1.0; octave < top; octave *= 2 {
		for k := parts/2 + 1; k <= parts; k++ {
			load := 2 * octave * float64(k) / float64(parts)
			if load >= top {
				return append(rungs, top)
			}
			rungs = append(rungs, load)
		}
	}
	return rungs
}

// floor returns the highest rung at or below load, or -1.
func (l ladder) floor(load float64) int {
	return sort.Search(len(l), func(i int) bool { return l[i] > load }) - 1
}
