package relational

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Comparer returns a function that orders two rows by the given columns, ascending, with nulls last.
func Comparer(columns ...*table.Column) func(a, b int32) int {
	return func(a, b int32) int {
		for _, c := range columns {
			if order := compareRows(c, int(a), int(b)); order != 0 {
				return order
			}
		}
		return 0
	}
}

func compareRows(c *table.Column, a, b int) int {
	switch {
	case c.IsNull(a) || c.IsNull(b):
		return compareBools(c.IsNull(a), c.IsNull(b))
	case c.Type == table.Int:
		return cmp.Compare(c.Ints[a], c.Ints[b])
	case c.Type == table.Float:
		return cmp.Compare(c.Floats[a], c.Floats[b])
	case c.Type == table.Bool:
		return compareBools(c.Bools[a], c.Bools[b])
	case c.Type == table.String:
		return strings.Compare(c.Str(a), c.Str(b))
	}
	return slices.Compare(c.List(a), c.List(b))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// Order returns the row numbers of some columns, stably sorted as by their [Comparer].
func Order(rows int, columns ...*table.Column) []int32 {
	order := countUp[int32](rows)
	for _, c := range slices.Backward(columns) {
		if !c.Type.Numeric() {
			c = sortedPlaces(c)
		}
		order = radixSort(order, func(row int32) uint64 { return sortKey(c, int(row)) })
		if c.Null != nil {
			order = radixSort(order, func(row int32) uint64 { return uint64(compareBools(c.Null[row], false)) })
		}
	}
	return order
}

// sortedPlaces replaces each value by its place among the distinct values.
func sortedPlaces(c *table.Column) *table.Column {
	groups := groupColumn(c)
	places := make([]int64, len(groups.First))
	for place, row := range slices.SortedFunc(slices.Values(groups.First), Comparer(c)) {
		places[groups.Of[row]] = int64(place)
	}
	return table.NewInts("", places).Take(groups.Of)
}

// sortKey maps numbers to unsigned integers in the same order, by flipping the sign bit and a negative float's others.
func sortKey(c *table.Column, row int) uint64 {
	switch {
	case c.IsNull(row):
		return 0
	case c.Type == table.Int:
		return uint64(c.Ints[row]) ^ 1<<63
	}
	bits := math.Float64bits(c.Floats[row] + 0) // -0 + 0 is 0
	return bits ^ (uint64(int64(bits)>>63) | 1<<63)
}

// radixSort sorts rows stably by their keys, and may overwrite them.
func radixSort(rows []int32, keyOf func(row int32) uint64) []int32 {
	const digitBits, digits = 11, 1 << 11
	keys, varying := table.Slots[uint64](len(rows)), uint64(0)
	for i, row := range rows {
		keys[i] = keyOf(row)
		varying |= keys[i] ^ keys[0]
	}
	nextKeys, nextRows := table.Slots[uint64](len(keys)), table.Slots[int32](len(keys))
	for shift := 0; shift < 64; shift += digitBits {
		if varying>>shift%digits == 0 {
			continue
		}
		var places [digits]int
		for _, key := range keys {
			places[key>>shift%digits]++
		}
		total := 0
		for digit, count := range places {
			places[digit], total = total, total+count
		}
		for i, key := range keys {
			place := &places[key>>shift%digits]
			nextKeys[*place], nextRows[*place] = key, rows[i]
			*place++
		}
		keys, rows, nextKeys, nextRows = nextKeys, nextRows, keys, rows
	}
	return rows
}
