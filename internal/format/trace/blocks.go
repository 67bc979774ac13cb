package trace

import (
	"errors"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const maxBlockTokens = 1 << 16

// sizeBlocks gives a trace with blocks its block_tokens: those that the user or the file states, or the
// format's usual ones, unless every request's count of blocks proves another power of two.
func (p *Part) sizeBlocks(path string, stated, usual int) error {
	blocks, inputs := p.Table.Column(colBlocks), p.Table.Column(colInput).Ints
	if blocks == nil || stated == 0 && p.Table.Column(colBlockTokens) != nil {
		return nil
	}
	size := stated
	if size == 0 {
		size = usual
		if size == 0 || !covers(blocks, inputs, size) {
			for candidate := 1; candidate <= maxBlockTokens; candidate *= 2 {
				if covers(blocks, inputs, candidate) {
					size = candidate
					break
				}
			}
		}
		switch {
		case size == 0:
			return errors.New("the block ids do not show how many tokens a block has; set block_tokens")
		case size != usual:
			p.warnf(path, "took blocks to have %d tokens, which fits every request; set block_tokens to confirm", size)
		}
	}
	over, under := 0, 0
	for i, tokens := range inputs {
		if n := int64(len(blocks.List(i))); n > blocksFor(tokens, size) {
			over++
		} else if n < tokens/int64(size) && !blocks.IsNull(i) {
			under++
		}
	}
	if over > 0 || under > 0 && stated == 0 {
		p.warnf(path, "%d of %d requests have too many or too few block ids for blocks of %d tokens; check block_tokens", over+under, len(inputs), size)
	}
	p.Table = p.Table.With(table.NewInts(colBlockTokens, slices.Repeat([]int64{int64(size)}, len(inputs))))
	return nil
}

func blocksFor(tokens int64, size int) int64 { return (tokens + int64(size) - 1) / int64(size) }

// covers reports whether each request with blocks has one for every size tokens; a last partial block
// may have none.
func covers(blocks *table.Column, inputs []int64, size int) bool {
	for i, tokens := range inputs {
		if n := int64(len(blocks.List(i))); !blocks.IsNull(i) && n != blocksFor(tokens, size) && (n == 0 || n != tokens/int64(size)) {
			return false
		}
	}
	return true
}

// chain replaces, in place, ids that describe one block each with ids that stand for their whole prefix.
// These are hashes of 53 bits, which JSON readers keep exact.
func chain(blocks *table.Column) {
	for i := range blocks.Len() {
		var state uint64
		ids := blocks.List(i)
		for j, id := range ids {
			state = detmath.Mix(detmath.Mix(state+1) ^ uint64(id))
			ids[j] = int64(state >> 11)
		}
	}
}
