package relational

import (
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// newGroups has room for a group for each row. Room that stays unused costs no memory.
func newGroups(rows int) Groups {
	return Groups{Of: table.Slots[int32](rows), First: make([]int32, 0, rows)}
}

// assign puts row in the group that slot remembers, or in a new one. A slot holds a group's number plus one.
func (g *Groups) assign(row int, slot *int32) {
	if *slot == 0 {
		g.First = append(g.First, int32(row))
		*slot = int32(len(g.First))
	}
	g.Of[row] = *slot - 1
}

func groupColumn(c *table.Column) Groups {
	switch c.Type {
	case table.Int:
		return groupInts(c.Ints, c.Null)
	case table.String:
		return groupStrings(c)
	case table.Bool:
		return groupInts(asNumbers(c).Ints, c.Null)
	case table.Float:
		keys := table.Slots[int64](c.Len())
		for row, v := range c.Floats {
			keys[row] = int64(math.Float64bits(v + 0)) // -0 + 0 is 0
		}
		return groupInts(keys, c.Null)
	}
	return groupByHash(c.Len(), c.Null, func(seed maphash.Seed, row int) (hash uint64) {
		for _, element := range c.List(row) {
			hash = maphash.Comparable(seed, [2]uint64{hash, uint64(element)})
		}
		return hash
	}, func(a, b int) bool { return slices.Equal(c.List(a), c.List(b)) })
}

// groupByHash groups rows by their hashes, and starts over with another seed if two that are not the same
// collide. Checking afterwards lets the processor fetch many rows' values at once.
func groupByHash(rows int, null []bool, hash func(seed maphash.Seed, row int) uint64, same func(a, b int) bool) Groups {
	hashes := table.Slots[int64](rows)
	for {
		seed := maphash.MakeSeed()
		for row := range hashes {
			hashes[row] = int64(hash(seed, row))
		}
		g, sound := groupSparse(hashes, null), true
		for row, group := range g.Of {
			if first := int(g.First[group]); first != row && (null == nil || !null[row]) && !same(first, row) {
				sound = false
			}
		}
		if sound {
			return g
		}
	}
}

// groupInts indexes an array where the values are dense enough, as ids and counts usually are.
func groupInts(values []int64, null []bool) Groups {
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	for _, v := range values {
		low, high = min(low, v), max(high, v)
	}
	if uint64(high-low) >= 4*uint64(len(values)) {
		return groupSparse(values, null)
	}
	g, slots, nullSlot := newGroups(len(values)), table.Slots[int32](int(high-low+1)), int32(0)
	for row, v := range values {
		if null != nil && null[row] {
			g.assign(row, &nullSlot)
		} else {
			g.assign(row, &slots[v-low])
		}
	}
	return g
}

// groupStrings hashes each dictionary entry once, rather than each row.
func groupStrings(c *table.Column) Groups {
	hash := func(seed maphash.Seed, code int) uint64 { return maphash.String(seed, c.Dict[code]) }
	entries := groupByHash(len(c.Dict), nil, hash, func(a, b int) bool { return c.Dict[a] == c.Dict[b] })
	g, slots, nullSlot := newGroups(c.Len()), table.Slots[int32](len(entries.First)), int32(0)
	for row, code := range c.Codes {
		if c.IsNull(row) {
			g.assign(row, &nullSlot)
		} else {
			g.assign(row, &slots[entries.Of[code]])
		}
	}
	return g
}

// groupSparse groups rows that have equal keys. Its table uses open addressing and holds only group numbers,
// which makes it a third of the size of a map, and faster.
func groupSparse(keys []int64, null []bool) Groups {
	g, nullSlot := newGroups(len(keys)), int32(0)
	// A random multiplier keeps any particular set of keys from colliding. It cannot affect the numbering.
	multiplier := maphash.Comparable(maphash.MakeSeed(), 0) | 1
	var slots []int32
	groupKeys := table.Slots[int64](len(keys))[:0]
	home := func(key int64) int {
		high, low := bits.Mul64(uint64(key), multiplier)
		return int((high ^ low) * 0x9e3779b97f4a7c15 >> bits.LeadingZeros64(uint64(len(slots)-1)))
	}
	for row, key := range keys {
		if 2*len(groupKeys) >= len(slots) {
			slots = table.Slots[int32](max(1<<6, 4*len(slots)))
			for group, key := range groupKeys {
				at := home(key)
				for slots[at] != 0 {
					at = (at + 1) & (len(slots) - 1)
				}
				if int32(group+1) != nullSlot {
					slots[at] = int32(group + 1)
				}
			}
		}
		slot := &nullSlot
		for at := home(key); null == nil || !null[row]; at = (at + 1) & (len(slots) - 1) {
			slot = &slots[at]
			if *slot == 0 || groupKeys[*slot-1] == key {
				break
			}
		}
		if *slot == 0 {
			groupKeys = append(groupKeys, key)
		}
		g.assign(row, slot)
	}
	return g
}
