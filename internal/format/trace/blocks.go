package trace

import (
	"errors"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const maxBlockTokens = 1 << 16

// maxMisfitShare is the share of requests whose block ids may contradict a size that the others show.
const maxMisfitShare = 0.05

// sizeBlocks gives a trace with blocks its block_tokens: those that the user or the file states, or else the
// format's usual ones or the power of two that the counts of ids fit. It leaves out ids that cannot be right.
func (p *Part) sizeBlocks(stated, usual int) error {
	blocks, inputs := p.Table.Column(colBlocks), p.Table.Column(colInput).Ints
	if blocks == nil || stated == 0 && p.Table.Column(colBlockTokens) != nil {
		return nil
	}
	listed := 0
	for row := range inputs {
		if !blocks.IsNull(row) && len(blocks.List(row)) > 0 {
			listed++
		}
	}
	allowed := int(maxMisfitShare * float64(listed))
	size := stated
	if size == 0 {
		size = fittingSize(blocks, inputs, usual, 0)
	}
	if size == 0 {
		size = fittingSize(blocks, inputs, usual, allowed)
	}
	switch {
	case size == 0 && usual == 0:
		return errors.New("the block ids do not show how many tokens a block has; set block_tokens")
	case size == 0:
		p.warnf("left out the block ids, and so all prefix reuse: their counts fit neither blocks of %d tokens nor any other power of two; set block_tokens if they have another size", usual)
		p.Table = p.Table.Without(colBlocks, colBlockTokens)
		return nil
	case stated == 0 && size != usual:
		p.warnf("took blocks to have %d tokens, which fits their counts; set block_tokens to confirm", size)
	}
	wrong := misfits(blocks, inputs, size, stated != 0, allowed)
	if len(wrong) > allowed {
		row := wrong[0]
		return fmt.Errorf("data row %d has %d block ids for %d tokens, too many for blocks of %d; check block_tokens", row+1, len(blocks.List(row)), inputs[row], size)
	}
	if len(wrong) > 0 {
		p.warnf("left out the block ids of %s whose lengths do not fit blocks of %d tokens", readable.Count(len(wrong), "request"), size)
		p.Table = p.Table.With(withoutLists(blocks, wrong))
	}
	p.Table = p.Table.With(table.NewInts(colBlockTokens, slices.Repeat([]int64{int64(size)}, len(inputs))))
	return nil
}

// fittingSize returns the usual size or the least power of two that at most allowed requests contradict, or 0.
func fittingSize(blocks *table.Column, inputs []int64, usual, allowed int) int {
	fits := func(size int) bool { return len(misfits(blocks, inputs, size, false, allowed)) <= allowed }
	if usual > 0 && fits(usual) {
		return usual
	}
	for size := 1; size <= maxBlockTokens; size *= 2 {
		if fits(size) {
			return size
		}
	}
	return 0
}

func blocksFor(tokens int64, size int) int64 { return (tokens + int64(size) - 1) / int64(size) }

// misfits returns the rows that do not have an id for every size tokens, and stops at one more than allowed.
// A last partial block may have none, and with mayEndEarly so may any blocks at the end.
func misfits(blocks *table.Column, inputs []int64, size int, mayEndEarly bool, allowed int) (rows []int) {
	for row := 0; row < len(inputs) && len(rows) <= allowed; row++ {
		n := int64(len(blocks.List(row)))
		if n > 0 && !blocks.IsNull(row) && (n > blocksFor(inputs[row], size) || n < inputs[row]/int64(size) && !mayEndEarly) {
			rows = append(rows, row)
		}
	}
	return rows
}

// withoutLists makes the given rows null and empty.
func withoutLists(blocks *table.Column, rows []int) *table.Column {
	null := make([]bool, blocks.Len())
	copy(null, blocks.Null)
	for _, row := range rows {
		null[row] = true
	}
	ids, offsets := make([]int64, 0, len(blocks.Ints)), []int{0}
	for row, isNull := range null {
		if !isNull {
			ids = append(ids, blocks.List(row)...)
		}
		offsets = append(offsets, len(ids))
	}
	return table.NewIntLists(blocks.Name, ids, offsets).WithNulls(null)
}

// scopedID turns an id that holds only within a scope, such as a conversation, into a hash of 53 bits.
func scopedID(scope uint64, id int64) int64 {
	return int64(detmath.Mix(scope^detmath.Mix(uint64(id))) >> 11)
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
