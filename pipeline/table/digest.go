package table

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
)

// Digest returns a hash, in hex, of the columns' names, types and values. It does not depend on
// how they lie in memory or on disk. Locks record it, so its definition must never change.
func (t *Table) Digest() string {
	parallel.Each(len(t.columns), func(i int) {
		c := t.columns[i]
		c.digestOnce.Do(func() { c.digest = c.hashValues() })
	})
	hash := sha256.New()
	for _, c := range t.columns {
		fmt.Fprintf(hash, "column %q type %d rows %d values %x\n", c.Name, c.Type, c.Len(), c.digest)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// hashValues hashes the rows in blocks: a block's null marks, if it has any, then its other values.
// XXH3 is no defence against a forger, but it is fifty times as fast as SHA-256, which would take
// longer than reading the table did.
func (c *Column) hashValues() [16]byte {
	const blockRows, mostKnownHashes = 4096, 1 << 17
	hash := xxh3.New()
	write := func(data []byte) { _, _ = hash.Write(data) } // it cannot fail
	var known []xxh3.Uint128
	if texts := c.Dict.Len(); texts <= min(c.Len()/2, mostKnownHashes) {
		known = make([]xxh3.Uint128, texts)
		for i := range known {
			known[i] = xxh3.HashString128(c.Dict.At(i))
		}
	}
	var words []uint64
	var elements []int64
	for from := 0; from < c.Len(); from += blockRows {
		block := c.Slice(from, min(from+blockRows, c.Len()))
		present := withoutNulls(block)
		write(littleEndian([]bool{present != block}))
		if present != block {
			write(littleEndian(block.Null))
		}
		words = words[:0]
		switch c.Type {
		case Int:
			write(littleEndian(present.Ints))
		case Float:
			write(littleEndian(present.Floats))
		case Bool:
			write(littleEndian(present.Bools))
		case String:
			words = appendTextHashes(words, present, known)
		case IntList:
			for i := range present.Len() {
				words = append(words, uint64(present.ListLen(i)))
			}
			for at, end := present.Offsets[0], present.Offsets[present.Len()]; at < end; at += blockRows {
				write(littleEndian(present.between(at, min(at+blockRows, end), &elements)))
			}
		}
		write(littleEndian(words))
	}
	return hash.Sum128().Bytes()
}

// appendTextHashes appends each row's hash. known has those of c.Dict, if they are few and repeat.
func appendTextHashes(dst []uint64, c *Column, known []xxh3.Uint128) []uint64 {
	if known != nil {
		for _, code := range c.Codes {
			dst = append(dst, known[code].Lo, known[code].Hi)
		}
		return dst
	}
	c.Dict.Prefetch(c.Codes)
	for _, code := range c.Codes {
		hash := xxh3.HashString128(c.Dict.At(int(code)))
		dst = append(dst, hash.Lo, hash.Hi)
	}
	return dst
}

// littleEndian returns the values' bytes, without copying on a little-endian processor.
func littleEndian[T int64 | uint64 | float64 | bool](values []T) []byte {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		data, _ := binary.Append(nil, binary.LittleEndian, values) // it takes any slice of numbers
		return data
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(values[0])))
}
