package search

import (
	"cmp"
	"slices"
	"sort"
)

// Size is the number of replicas in each pool of a cluster. Decode is 0 if there is only one pool.
type Size struct{ Main, Decode int }

// Frontier searches sizes for the passing ones that no other passing size is within, and returns
// their indices in order of decode pool. With one pool, that is the smallest cluster that passes.
//
// For each decode pool it bisects the main pools that are smaller than the best so far. A larger
// cluster now and then fails where a smaller one passes, so the search gives up on a decode pool
// only after margin failures in a row just below that best. passes is asked at most once for each size.
func Frontier(sizes []Size, margin int, passes func(i int) (bool, error)) ([]int, error) {
	order := make([]int, len(sizes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(sizes[a].Decode, sizes[b].Decode), cmp.Compare(sizes[a].Main, sizes[b].Main))
	})
	order = slices.CompactFunc(order, func(a, b int) bool { return sizes[a] == sizes[b] })

	var err error
	verdicts := map[int]bool{}
	ask := func(i int) bool {
		if _, asked := verdicts[i]; !asked && err == nil {
			verdicts[i], err = passes(i)
		}
		return verdicts[i]
	}
	var frontier []int
	for len(order) > 0 && err == nil {
		decode := sizes[order[0]].Decode
		column := order[:sort.Search(len(order), func(k int) bool { return sizes[order[k]].Decode > decode })]
		order = order[len(column):]
		if len(frontier) > 0 {
			best := sizes[frontier[len(frontier)-1]].Main
			column = column[:sort.Search(len(column), func(k int) bool { return sizes[column[k]].Main >= best })]
		}
		passesAt := func(k int) bool { return ask(column[k]) }
		within := len(column)
		if len(frontier) == 0 {
			within = firstPassingPower(within, passesAt)
		}
		k := lowestPassing(within, margin, passesAt)
		if k < within {
			frontier = append(frontier, column[k])
		}
	}
	return frontier, err
}

// firstPassingPower returns the lowest power of two below n such that the last of that many positions passes, or else n.
// Going up is the cheaper way, as a cluster that is far too small misses early. It is also the safer, as size can hurt
// by thinning out a prefix cache.
func firstPassingPower(n int, passes func(int) bool) int {
	power := 1
	for power < n && !passes(power-1) {
		power *= 2
	}
	return min(power, n)
}

// lowestPassing returns the lowest of n positions that passes with margin failures below it, or n.
func lowestPassing(n, margin int, passes func(int) bool) int {
	best := n
	for k := n - 1; k >= max(0, best-margin); k-- {
		if passes(k) {
			best = sort.Search(k, passes)
			k = best
		}
	}
	return best
}
