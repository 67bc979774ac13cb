package sim

import "slices"

// decodeLoad is what the time of a decode step depends on.
type decodeLoad struct {
	// context sums the tokens that the sequences hold.
	sequences, context int64
	// short counts the sequences that hold fewer tokens than the pool's KeyLimit, and shortContext sums theirs.
	short, shortContext int64
}

// capped is timing.Batch.CappedDecodeContext.
func (l *decodeLoad) capped(keyLimit int64) int64 {
	return l.shortContext + (l.sequences-l.short)*keyLimit
}

// decodes is the sequences that decode together. A step gives each the same number of tokens, so
// none is visited: they share a clock, and are kept as sums and as heaps of the clock's future values.
type decodes struct {
	decodeLoad
	progress progress
	keyLimit int64
	// steps counts the decode steps so far, and clock the tokens that they have given a sequence.
	steps, clock int64

	// ending is keyed by the clock at a sequence's last token, and then by order of joining.
	ending heap[*request]
	joined int64
	// endSum sums those keys, and none is above latestEnd.
	endSum, latestEnd int64
	// crossing holds the short sequences that will pass keyLimit, keyed by the clock when they reach it.
	crossing heap[*request]
	// phases counts the sequences by computed modulo the block size, which says when they need another block.
	phases [BlockTokens]int64
}

func (d *decodes) add(r *request) {
	end := d.clock + r.output - r.generated
	d.joined++
	d.ending.push(end, d.joined, r)
	d.endSum, d.latestEnd = d.endSum+end, max(d.latestEnd, end)
	d.sequences++
	d.context += r.computed
	r.short = r.computed < d.keyLimit
	if r.short {
		d.short++
		d.shortContext += r.computed
		if d.crosses(r) {
			d.crossing.push(d.clock+d.keyLimit-r.computed, d.joined, r)
		}
	}
	r.computed -= d.clock
	d.phases[r.computed&(BlockTokens-1)]++
}

func (d *decodes) crosses(r *request) bool { return r.input+r.output-1 > d.keyLimit }

// remove takes out the sequence at that index of ending.
func (d *decodes) remove(i int) *request {
	d.endSum -= d.ending[i].key
	r := d.ending.remove(i)
	if r.short {
		if d.crosses(r) {
			d.crossing.remove(indexOf(d.crossing, r))
		}
		d.endShort(r)
	}
	d.phases[r.computed&(BlockTokens-1)]--
	r.computed += d.clock
	r.generated = min(r.computed-r.input+1, r.output)
	d.sequences--
	d.context -= r.computed
	return r
}

func indexOf(h heap[*request], r *request) int {
	return slices.IndexFunc(h, func(item keyed[*request]) bool { return item.value == r })
}

func (d *decodes) endShort(r *request) {
	r.short = false
	d.short--
	d.shortContext -= r.computed + d.clock
}

// advance takes that many steps, and returns the tokens that they give a sequence.
func (d *decodes) advance(steps int64) (tokens int64) {
	tokens = d.progress.tokens(steps)
	d.progress.advance(steps)
	d.steps += steps
	d.clock += tokens
	d.context += tokens * d.sequences
	d.shortContext += tokens * d.short
	for len(d.crossing) > 0 && d.crossing[0].key <= d.clock {
		d.endShort(d.crossing.remove(0))
	}
	return tokens
}

// finished reports whether the first of ending has all its tokens.
func (d *decodes) finished() bool { return len(d.ending) > 0 && d.ending[0].key <= d.clock }

// horizon counts the steps until a sequence finishes or reaches keyLimit.
func (d *decodes) horizon() int64 {
	next := d.ending[0].key
	if len(d.crossing) > 0 {
		next = min(next, d.crossing[0].key)
	}
	return d.progress.stepsFor(next - d.clock)
}

// blocks counts the KV blocks that the sequences will hold with that many more tokens each.
func (d *decodes) blocks(ahead int64) int64 {
	tokens := d.context + ahead*d.sequences
	for phase, count := range &d.phases {
		tokens += count * (-(int64(phase) + d.clock + ahead) & (BlockTokens - 1))
	}
	return tokens / BlockTokens
}

// blocksAtMost is a quick upper bound on blocks.
func (d *decodes) blocksAtMost(ahead int64) int64 {
	return (d.context + (ahead+BlockTokens-1)*d.sequences) / BlockTokens
}

// tokensWithin counts the tokens that each sequence can gain before they need more than that many new blocks.
func (d *decodes) tokensWithin(blocks int64) int64 {
	// Every sequence takes exactly one block in any BlockTokens tokens.
	tokens, blocks := blocks/d.sequences*BlockTokens, blocks%d.sequences
	for ; ; tokens++ {
		blocks -= d.phases[-(d.clock+tokens)&(BlockTokens-1)]
		if blocks < 0 {
			return tokens
		}
	}
}

// remaining sums the tokens that the sequences have yet to produce, counting at most limit for each.
func (d *decodes) remaining(limit int64) (tokens int64) {
	if d.latestEnd-d.clock <= limit {
		return d.endSum - d.sequences*d.clock
	}
	for i := range d.ending {
		tokens += min(d.ending[i].key-d.clock, limit)
	}
	return tokens
}
