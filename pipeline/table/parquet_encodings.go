package table

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A block of deltas has one miniblock, or in a list listMiniBlocks, each of which has its own width.
const blockValues, listMiniBlocks = 512, 16

// appendDeltas writes Parquet's DELTA_BINARY_PACKED. The library's encoder takes three times as long.
func appendDeltas(dst []byte, values []int64, miniBlocks int) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, blockValues), uint64(miniBlocks))
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	if len(values) == 0 {
		return binary.AppendVarint(dst, 0)
	}
	previous := values[0]
	dst = binary.AppendVarint(dst, previous)
	var deltas [blockValues]int64
	for block := range slices.Chunk(values[1:], blockValues) {
		if miniBlocks == listMiniBlocks && len(block) == blockValues {
			if longer, mostlyRuns := appendRunBlock(dst, previous, block); mostlyRuns {
				dst, previous = longer, block[blockValues-1]
				continue
			}
		}
		least, most := block[0]-previous, block[0]-previous
		for i, v := range block {
			delta := v - previous // wraps, as the format says
			deltas[i%blockValues], previous = delta, v
			least, most = min(least, delta), max(most, delta)
		}
		for i := len(block); i < blockValues; i++ {
			deltas[i] = least
		}
		width := bits.Len64(uint64(most - least))
		dst = binary.AppendVarint(dst, least)
		for range miniBlocks {
			dst = append(dst, byte(width))
		}
		miniValues := blockValues / miniBlocks
		dst = appendPacked(dst, deltas[:(len(block)+miniValues-1)/miniValues*miniValues], least, width)
	}
	return dst
}

// appendRunBlock writes a whole block with 1 as its least delta, if enough of its miniblocks count up and so take no
// room. A step down then wraps around to a width of 64, but no longer widens the other miniblocks.
func appendRunBlock(dst []byte, previous int64, block []int64) (longer []byte, mostlyRuns bool) {
	const miniValues, mostJumping = blockValues / listMiniBlocks, listMiniBlocks / 2
	var widths [listMiniBlocks]byte
	jumping, before := 0, previous
	for m := range widths {
		var differing uint64
		for _, v := range (*[miniValues]int64)(block[m*miniValues:]) {
			differing |= uint64(v - before - 1)
			before = v
		}
		widths[m] = byte(bits.Len64(differing))
		jumping += oneIf(differing != 0)
		if jumping > mostJumping {
			return dst, false
		}
	}
	dst = append(binary.AppendVarint(dst, 1), widths[:]...)
	for m, width := range widths {
		mini := (*[miniValues]int64)(block[m*miniValues:])
		if width > 0 {
			var deltas [miniValues]int64
			for i, v := range mini {
				deltas[i], previous = v-previous, v
			}
			dst = appendPacked(dst, deltas[:], 1, int(width))
		}
		previous = mini[miniValues-1]
	}
	return dst, true
}

// appendIndexes writes places in a dictionary as one bit-packed run, padded to a multiple of eight.
func appendIndexes(dst []byte, indexes []uint16, width int) []byte {
	groups := (len(indexes) + 7) / 8
	indexes = append(indexes, make([]uint16, 8*groups-len(indexes))...)
	return appendPacked(binary.AppendUvarint(append(dst, byte(width)), uint64(groups)<<1|1), indexes, 0, width)
}

// appendPacked writes each value less base in width bits, lowest first. The values come in eights.
func appendPacked[T int64 | uint16](dst []byte, values []T, base T, width int) []byte {
	if width == 0 {
		return dst
	}
	start, size := len(dst), len(values)*width/8
	dst = slices.Grow(dst, size+8) // room to write whole words
	out := dst[start : start+size+8]
	var pending uint64
	held, step := uint(0), uint(width)
	put := func(word uint64, size uint) {
		pending |= word << (held & 63)
		held += size
		if held >= 64 {
			binary.LittleEndian.PutUint64(out, pending)
			out, held = out[8:], held-64
			pending = word >> 1 >> ((size - held - 1) & 63)
		}
	}
	if width <= 16 { // four at once shorten the chain through pending
		for ; len(values) >= 4; values = values[4:] {
			low := uint64(values[0]-base) | uint64(values[1]-base)<<(step&63)
			high := uint64(values[2]-base) | uint64(values[3]-base)<<(step&63)
			put(low|high<<(2*step&63), 4*step)
		}
	}
	for _, v := range values {
		put(uint64(v-base), step)
	}
	binary.LittleEndian.PutUint64(out, pending)
	return dst[:start+size]
}

// levelRuns run-length encodes a page's definition or repetition levels.
type levelRuns struct {
	encoded []byte
	level   byte
	count   int
}

func (r *levelRuns) add(level byte, count int) {
	if level != r.level && count > 0 {
		r.endRun()
		r.level = level
	}
	r.count += count
}

// addPresence adds level 0 for each null and 1 for each other row. It lists where the runs end before it writes any,
// since a branch for each row would be unpredictable.
func (r *levelRuns) addPresence(null []bool) {
	var ends [1024]uint16
	for marks := range slices.Chunk(null, len(ends)) {
		runs := 0
		for i := 1; i < len(marks); i++ {
			ends[runs] = uint16(i)
			runs += oneIf(marks[i] != marks[i-1])
		}
		ends[runs] = uint16(len(marks))
		start := 0
		for _, end := range ends[:runs+1] {
			r.add(byte(oneIf(!marks[start])), int(end)-start)
			start = int(end)
		}
	}
}

func (r *levelRuns) endRun() {
	if r.count > 0 {
		r.encoded, r.count = append(binary.AppendUvarint(r.encoded, uint64(r.count)<<1), r.level), 0
	}
}

// flushTo appends the levels, after their length, and empties r.
func (r *levelRuns) flushTo(dst []byte) []byte {
	r.endRun()
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(r.encoded))), r.encoded...)
	r.encoded = r.encoded[:0]
	return dst
}
