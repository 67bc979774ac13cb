package relational

import (
	"hash/maphash"
	"math"
	"math/bits"
	"runtime"
	"slices"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// newGroups has room for a group for each row. Room that stays unused costs no memory.
func newGroups(rows int) Groups {
	return Groups{Of: table.Slots[int32](rows), First: table.Slots[int32](rows)[:0]}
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
	return groupByHash(c.Len(), c.Null, func(seed maphash.Seed, from int, hashes []int64) {
		for i := range hashes {
			hash := uint64(0)
			for _, element := range c.List(from + i) {
				hash = maphash.Comparable(seed, [2]uint64{hash, uint64(element)})
			}
			hashes[i] = int64(hash)
		}
	}, func(a, b []int32) bool {
		return slices.EqualFunc(a, b, func(a, b int32) bool { return slices.Equal(c.List(int(a)), c.List(int(b))) })
	})
}

// batchRows is how many rows take each step together, so that the processor waits for their memory at once.
const batchRows = 512

// groupByHash groups rows by their hashes, and starts over with another seed if two that are not the same collide.
// hash fills in those of a batch of rows. same says whether each of some rows equals its counterpart.
func groupByHash(rows int, null []bool, hash func(seed maphash.Seed, from int, hashes []int64), same func(a, b []int32) bool) Groups {
	hashes := make([]int64, min(rows, batchRows))
	var repeats, firsts []int32
	for {
		seed, index, sound := maphash.MakeSeed(), newKeyIndex(rows, null), true
		for from := 0; from < rows && sound; from += batchRows {
			batch := hashes[:min(batchRows, rows-from)]
			hash(seed, from, batch)
			index.add(from, batch)
			repeats, firsts = repeats[:0], firsts[:0]
			for row := from; row < from+len(batch); row++ {
				if first := index.First[index.Of[row]]; first != int32(row) && (null == nil || !null[row]) {
					repeats, firsts = append(repeats, int32(row)), append(firsts, first)
				}
			}
			sound = same(repeats, firsts)
		}
		if sound {
			return index.Groups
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
		index := newKeyIndex(len(values), null)
		for from := 0; from < len(values); from += batchRows {
			index.add(from, values[from:min(from+batchRows, len(values))])
		}
		return index.Groups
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

// groupStrings hashes each dictionary entry once, if they are much fewer than the rows.
func groupStrings(c *table.Column) Groups {
	if 2*c.Dict.Len() > c.Len() {
		return groupTexts(&c.Dict, c.Codes, c.Null)
	}
	entries := groupTexts(&c.Dict, countUp[int32](c.Dict.Len()), nil)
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

func groupTexts(dict *table.Texts, codes []int32, null []bool) Groups {
	return groupByHash(len(codes), null, func(seed maphash.Seed, from int, hashes []int64) {
		batch := codes[from:][:len(hashes)]
		dict.Prefetch(batch)
		for i, code := range batch {
			hashes[i] = int64(maphash.String(seed, dict.At(int(code))))
		}
	}, func(repeats, firsts []int32) bool {
		for i, row := range firsts {
			firsts[i] = codes[row]
		}
		dict.Prefetch(firsts)
		for i, row := range repeats {
			if dict.At(int(codes[row])) != dict.At(int(firsts[i])) {
				return false
			}
		}
		return true
	})
}

// keyIndex groups rows that have equal keys. Its table uses open addressing and holds only group numbers,
// which makes it a third of the size of a map, and faster.
type keyIndex struct {
	Groups
	null     []bool
	nullSlot int32
	keys     []int64 // each group's
	// slots hold a group's number plus one in the bits of their own mask, and more of its hash in the others.
	// Those spare a look at most keys that differ.
	slots []uint32
	// A random multiplier keeps any particular set of keys from colliding. It cannot affect the numbering.
	multiplier uint64
}

func newKeyIndex(rows int, null []bool) *keyIndex {
	multiplier := maphash.Comparable(maphash.MakeSeed(), 0) | 1
	return &keyIndex{Groups: newGroups(rows), null: null, keys: table.Slots[int64](rows)[:0], multiplier: multiplier}
}

// home returns where the search for a key starts, and the bits that its slot has beside the group.
func (x *keyIndex) home(key int64) (at, tag uint32) {
	high, low := bits.Mul64(uint64(key), x.multiplier)
	hash, mask := uint32((high^low)*0x9e3779b97f4a7c15>>32), uint32(len(x.slots)-1)
	return hash & mask, hash &^ mask
}

// add assigns the rows from the given one on, which have these keys.
func (x *keyIndex) add(from int, keys []int64) {
	if 2*(len(x.keys)+len(keys)) > len(x.slots) {
		x.enlarge(from, len(keys))
	}
	x.prefetch(keys)
	mask := uint32(len(x.slots) - 1)
	for i, key := range keys {
		if x.null != nil && x.null[from+i] {
			if x.nullSlot == 0 {
				x.keys = append(x.keys, 0)
			}
			x.assign(from+i, &x.nullSlot)
			continue
		}
		at, tag := x.home(key)
		slot := x.slots[at]
		for slot != 0 && (slot&^mask != tag || x.keys[slot&mask-1] != key) {
			at = (at + 1) & mask
			slot = x.slots[at]
		}
		if slot == 0 {
			x.keys, x.First = append(x.keys, key), append(x.First, int32(from+i))
			slot = tag | uint32(len(x.keys))
			x.slots[at] = slot
		}
		x.Of[from+i] = int32(slot&mask) - 1
	}
}

// prefetch brings the first slot of each key into the processor's cache, and then the key that it stands for.
func (x *keyIndex) prefetch(keys []int64) {
	const cachedSlots = 1 << 16
	if len(x.slots) <= cachedSlots {
		return
	}
	var groups [batchRows]uint32
	var sum int64
	for i, key := range keys {
		at, tag := x.home(key)
		groups[i] = x.slots[at] ^ tag
	}
	for _, group := range groups[:len(keys)] {
		group--
		if group >= uint32(len(x.keys)) { // the slot is empty, or has another tag
			group = 0
		}
		sum += x.keys[group]
	}
	runtime.KeepAlive(sum)
}

// enlarge makes room for more keys. Where nearly every row so far is new, it expects the same of half the rest.
func (x *keyIndex) enlarge(rows, more int) {
	const leastTelling = 1 << 15
	expected := 2 * (len(x.keys) + more)
	if len(x.keys) >= leastTelling && len(x.keys) > rows-rows/64 {
		expected = max(expected, len(x.Of)/2)
	}
	expected = min(expected, len(x.Of))
	x.slots = table.Slots[uint32](2 << bits.Len(uint(expected-1)))
	mask := uint32(len(x.slots) - 1)
	for from := 0; from < len(x.keys); from += batchRows {
		batch := x.keys[from:min(from+batchRows, len(x.keys))]
		x.prefetch(batch)
		for i, key := range batch {
			at, tag := x.home(key)
			for x.slots[at] != 0 {
				at = (at + 1) & mask
			}
			if group := from + i + 1; group != int(x.nullSlot) {
				x.slots[at] = tag | uint32(group)
			}
		}
	}
}
