package relational

import (
	"context"
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"fmt"
	"hash"
	"slices"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Buckets is the number of buckets that Split deals keys into.
const Buckets = 100

// Split returns each row's part: the SHA-256 of its key's text, as a big-endian integer modulo Buckets, is its
// bucket, and the parts take consecutive buckets in the numbers that shares gives, which add up to Buckets.
func Split(ctx context.Context, key *table.Column, shares []int) ([]int32, error) {
	if row := slices.Index(key.Null, true); row >= 0 {
		return nil, fmt.Errorf("the key %s is null in row %d; filter such rows out, or derive a key with ??", key.Name, row+1)
	}
	var partOf []int32
	for part, share := range shares {
		partOf = append(partOf, slices.Repeat([]int32{int32(part)}, share)...)
	}
	const rowsPerTask = 1 << 16
	parts := table.Slots[int32](key.Len())
	return parts, parallel.For((len(parts)+rowsPerTask-1)/rowsPerTask, func(task int) error {
		batch := newKeyBatch()
		for row, end := task*rowsPerTask, min((task+1)*rowsPerTask, len(parts)); row < end; row += len(batch) {
			lanes := batch[:min(len(batch), end-row)]
			for i := range lanes {
				lanes[i].prepare(key, row+i)
			}
			for i := range lanes {
				lanes[i].hash.Write(lanes[i].padded)
			}
			for i := range lanes {
				parts[row+i] = partOf[lanes[i].bucket()]
			}
		}
		return ctx.Err()
	})
}

type savableHash interface {
	hash.Hash
	encoding.BinaryAppender
}

// keyHasher hashes one key. It pads the text itself and takes the digest from the hash's saved state,
// whose layout Go keeps stable: for short keys, Sum costs more than the hashing does.
type keyHasher struct {
	hash          savableHash
	padded, state []byte
}

// newKeyBatch returns hashers that take each step together, so that the processor overlaps their rounds.
func newKeyBatch() []keyHasher {
	batch := make([]keyHasher, 32)
	for i := range batch {
		batch[i].hash = sha256.New().(savableHash)
	}
	return batch
}

func (h *keyHasher) prepare(key *table.Column, row int) {
	const lengthBytes = 8
	text := h.padded[:0]
	if key.Type == table.Int {
		text = strconv.AppendInt(text, key.Ints[row], 10)
	} else {
		text = key.Value(row).AppendText(text)
	}
	size := (len(text) + lengthBytes + sha256.BlockSize) / sha256.BlockSize * sha256.BlockSize
	h.padded = slices.Grow(text, size-len(text))[:size]
	clear(h.padded[len(text):])
	h.padded[len(text)] = 0x80
	binary.BigEndian.PutUint64(h.padded[size-lengthBytes:], 8*uint64(len(text)))
	h.hash.Reset()
}

func (h *keyHasher) bucket() uint64 {
	const digestAt = len("sha\x03")
	h.state, _ = h.hash.AppendBinary(h.state[:0]) // it cannot fail
	digest := (*[sha256.Size]byte)(h.state[digestAt:])
	word := func(i int) uint64 { return binary.BigEndian.Uint64(digest[8*i:]) % Buckets }
	return (word(0)*(1<<192%Buckets) + word(1)*(1<<128%Buckets) + word(2)*(1<<64%Buckets) + word(3)) % Buckets
}

// SplitNames returns the values of the column split, in the order of their buckets.
func SplitNames() []string { return []string{"train", "validate", "test"} }
