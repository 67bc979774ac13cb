package table

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
)

// Filter returns the rows for which keep equals want.
func (t *Table) Filter(keep []bool, want bool) *Table {
	count := Count(keep, want)
	if count == t.Len() {
		return t
	}
	columns := make([]*Column, len(t.columns))
	parallel.Each(len(columns), func(i int) { columns[i] = t.columns[i].filter(keep, want, count) })
	return New(columns...)
}

// AppendBits appends a bit for each mark, lowest first, which is set if the mark equals want.
func AppendBits(dst []byte, marks []bool, want bool) []byte {
	const gather = 0x0102040810204080 // brings each byte's low bit into the top byte
	flip, rest := byte(0xff*oneIf(!want)), littleEndian(marks)
	for dst = slices.Grow(dst, (len(rest)+7)/8); len(rest) >= 8; rest = rest[8:] {
		dst = append(dst, byte(binary.LittleEndian.Uint64(rest)*gather>>56)^flip)
	}
	if len(rest) > 0 {
		var last byte
		for i, mark := range rest {
			last |= (mark ^ flip) & 1 << i
		}
		dst = append(dst, last)
	}
	return dst
}

// Count returns how many marks equal want.
func Count(marks []bool, want bool) int {
	return bytes.Count(littleEndian(marks), []byte{byte(oneIf(want))})
}

// withoutNulls returns c itself if it has none.
func withoutNulls(c *Column) *Column {
	if nulls := Count(c.Null, true); nulls > 0 {
		return c.Renamed(c.Name).WithNulls(nil).filter(c.Null, false, c.Len()-nulls)
	}
	return c
}

// filter returns the count rows for which keep equals want.
func (c *Column) filter(keep []bool, want bool, count int) *Column {
	if c.Type == IntList {
		rows := make([]int32, 0, count)
		for i, k := range keep {
			if k == want {
				rows = append(rows, int32(i))
			}
		}
		return c.Take(rows)
	}
	return &Column{
		Name: c.Name, Type: c.Type, Dict: c.Dict, Null: compact(c.Null, keep, want, count),
		Ints: compact(c.Ints, keep, want, count), Floats: compact(c.Floats, keep, want, count),
		Bools: compact(c.Bools, keep, want, count), Codes: compact(c.Codes, keep, want, count),
	}
}

func compact[T any](values []T, keep []bool, want bool, count int) []T {
	if len(values) == 0 {
		return nil
	}
	// Writing before testing avoids a branch that real data makes unpredictable.
	out, next := Slots[T](count+1), 0
	for i, v := range values[:len(keep)] {
		out[next] = v
		next += oneIf(keep[i] == want)
	}
	return out[:count:count]
}
