package sim

import (
	"github.com/studyrunner/studyrunner/internal/base/intlist"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Offload is a tier of CPU memory behind a replica's prefix cache. The zero value is none.
type Offload struct {
	// Tokens is its size, in the tokens of Pool.KVTokens, and PerToken the time to bring one back.
	Tokens   int64
	PerToken timing.Picos
}

// offloadTier has a copy of all that the replica has computed lately, whether or not the GPUs still do.
// Copying out takes no time. The ranks of a replica share it.
type offloadTier struct {
	cache    prefixCache
	blocks   int64
	perToken timing.Picos
}

// newOffloadTier returns nil if the pool has none.
func newOffloadTier(p *pool, pieceTokens int64) *offloadTier {
	if p.Offload.Tokens == 0 || pieceTokens == 0 {
		return nil
	}
	cost := p.footprint.cachedCost
	return &offloadTier{
		cache:  newPrefixCache(pieceTokens, &p.footprint, 1),
		blocks: int64(float64(p.Offload.Tokens/BlockTokens) / cost), perToken: timing.Picos(float64(p.Offload.PerToken) * cost),
	}
}

// store copies the leading tokens of a sequence, whose pieces have those ids, and the rest of what it has computed.
func (t *offloadTier) store(ids intlist.List, tokens, computed int64) {
	t.cache.store(0, ids, tokens, computed)
	t.cache.shrink(t.blocks)
}

// beyond counts the tokens of a prompt that it has after those that are cached on the GPUs.
func (t *offloadTier) beyond(r *request, cached int64) int64 {
	if t == nil || r.blocks.Len() == 0 {
		return 0
	}
	return max(t.cache.lookUp(r, 0).tokens-cached, 0)
}
