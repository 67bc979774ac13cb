package sim

import (
	"math"
	"sort"
)

func blocksFor(tokens int64) int64 { return (tokens + BlockTokens - 1) / BlockTokens }

// footprint says what a request takes of a pool's KV cache beyond the blocks that grow with its context.
// That part is fixed: it is taken at the start, for the length that the request will reach.
type footprint struct {
	window      int64
	windowShare float64
	// stateBlocks holds all of a request's recurrent states, and pageBlocks is the unit in which memory is given out and matched.
	stateBlocks, pageBlocks int64
	// drafts is how far a step can compute past a request's last token.
	drafts int64
	// chunk is the most prompt tokens in a step.
	chunk int64
	// cachedCost is the memory that a block of a cached prefix keeps from use, with its windowed blocks and states.
	cachedCost float64
	// uniform means that there is no fixed part.
	uniform bool
}

func (c *Config) footprint(p *Pool) footprint {
	f := footprint{
		window: p.Window, windowShare: p.WindowShare, pageBlocks: max(blocksFor(c.MatchTokens), 1),
		drafts: int64(c.Speculation.Drafts), chunk: c.stepTokens(p),
	}
	// A draft that is rejected needs the state before it, and a prefix cache the state at the last whole page.
	states := 1 + f.drafts
	if c.PrefixCache {
		states++
	}
	f.stateBlocks = states * blocksFor(p.StateTokens)
	if c.Batching == WholePrompt {
		f.chunk = MaxTokens
	}
	f.cachedCost = 1 + p.WindowShare
	if f.pageBlocks > 1 {
		f.cachedCost += float64(blocksFor(p.StateTokens)) / float64(f.pageBlocks)
	}
	f.uniform = p.WindowShare == 0 && f.stateBlocks == 0 && f.pageBlocks == 1
	return f
}

// fixed counts the fixed blocks of a request that will reach that length. Windowed layers also hold the
// chunk of a prompt that is being computed.
func (f *footprint) fixed(length, chunk int64) int64 {
	if f.uniform {
		return 0
	}
	return f.hybridBlocks(length, chunk)
}

func (f *footprint) hybridBlocks(length, chunk int64) int64 {
	// A window seldom begins where a block does, so it takes one more.
	grown := blocksFor(length)
	windowed := min(grown, blocksFor(f.window+chunk)+1)
	blocks := f.stateBlocks + int64(math.Ceil(f.windowShare*float64(windowed)))
	if f.pageBlocks > 1 {
		blocks += f.pageBlocks - 1 - (grown+f.pageBlocks-1)%f.pageBlocks
	}
	return blocks
}

// length is the most tokens that a request can come to hold on the replica that has it.
func (f *footprint) length(r *request) int64 {
	if r.handsOff() {
		return r.input
	}
	return f.fullLength(r)
}

func (f *footprint) fullLength(r *request) int64 { return r.input + r.output + f.drafts }

// LongestRequest is the most tokens of prompt and output that every replica can hold for one request.
// It reads neither MaxModelLen nor the timing models, so it can give MaxModelLen its default.
func (c *Config) LongestRequest() int64 {
	tokens := c.longestIn(&c.Main)
	if c.Split() {
		tokens = min(tokens, c.longestIn(&c.Decode))
	}
	return tokens
}

func (c *Config) longestIn(p *Pool) int64 {
	f, capacity := c.footprint(p), p.KVTokens/BlockTokens
	blocks := sort.Search(int(capacity), func(fewer int) bool {
		grown := int64(fewer) + 1
		return grown+f.fixed(grown*BlockTokens, f.chunk) > capacity
	})
	return max(int64(blocks)*BlockTokens-f.drafts, 0)
}

// transferTokens is the size of a prompt's cache, in the tokens of KVTokens.
func (p *Pool) transferTokens(input int64) float64 {
	return float64(input+p.StateTokens) + float64(p.WindowShare*float64(min(input, p.Window)))
}
