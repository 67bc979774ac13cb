package stats

import (
	"math"
	"math/bits"
	"slices"
)

const (
	sortBelow   = 12  // shorter slices are sorted outright
	sampleAbove = 256 // longer slices repay a pivot drawn from a sample
)

// placeRanks reorders values so that each of ranks (ascending, counted from offset) holds what a sort would put there.
func placeRanks[T Number](values []T, ranks []int, offset int) {
	if len(values) <= sortBelow {
		slices.Sort(values)
		return
	}
	for _, rank := range ranks {
		k := rank - offset
		placeRank(values, k)
		values, offset = values[k+1:], rank+1
	}
}

// placeRank puts the k-th smallest value at k, with nothing larger before it and nothing smaller after it.
func placeRank[T Number](values []T, k int) {
	// The budget bounds the damage from an unlucky order to that of a sort.
	for budget := 2 * bits.Len(uint(len(values))); len(values) > sortBelow && budget > 0; budget-- {
		if k == 0 {
			placeLeast(values)
			return
		}
		pivot := choosePivot(values, k)
		cut := moveBelow(values, pivot)
		if k < cut {
			values = values[:cut]
			continue
		}
		if cut <= len(values)/16 { // little progress: the pivot may be heavily repeated
			cut += moveUpTo(values[cut:], pivot)
			if k < cut {
				return
			}
		}
		values, k = values[cut:], k-cut
	}
	slices.Sort(values)
}

func placeLeast[T Number](values []T) {
	at, least := 0, values[0]
	for i, v := range values {
		if v < least {
			at, least = i, v
		}
	}
	values[0], values[at] = least, values[0]
}

// choosePivot aims just past rank k, towards the middle, so that k ends up in the smaller part (Floyd and Rivest).
func choosePivot[T Number](values []T, k int) T {
	n := len(values)
	if n <= sampleAbove {
		a, b, c := values[n/4], values[n/2], values[n-n/4]
		return max(min(a, b), min(max(a, b), c))
	}
	size := 2 * int(math.Sqrt(float64(n)))
	for i, stride := 0, n/size; i < size; i++ {
		values[i], values[i*stride] = values[i*stride], values[i]
	}
	margin := int(math.Sqrt(float64(size)))
	if k > n/2 {
		margin = -margin
	}
	aim := min(max(k*size/n+margin, 0), size-1)
	placeRank(values[:size], aim)
	return values[aim]
}

// moveBelow moves the values below pivot to the front and counts them. It swaps every element so that the loop
// has no unpredictable branch.
func moveBelow[T Number](values []T, pivot T) int {
	cut := 0
	for i, v := range values {
		values[i], values[cut] = values[cut], v
		cut += one(v < pivot)
	}
	return cut
}

// moveUpTo is moveBelow for the values at or below pivot.
func moveUpTo[T Number](values []T, pivot T) int {
	cut := 0
	for i, v := range values {
		values[i], values[cut] = values[cut], v
		cut += one(v <= pivot)
	}
	return cut
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
