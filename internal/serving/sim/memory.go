package sim

import (
	"github.com/studyrunner/studyrunner/internal/base/intlist"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// memoryState is what memory keeps for each request.
type memoryState struct {
	// fixed is its footprint's fixed blocks, and promised the growing blocks that it is guaranteed.
	fixed, promised int64
}

// memory owns the KV blocks of a replica with continuous batching; those of its ranks are pooled.
// Where a method takes ahead, it looks at the time when each decode has that many more tokens.
type memory struct {
	*footprint
	decodes *decodes
	cache   prefixCache
	// offload is nil if there is no such tier.
	offload *offloadTier
	// blocks is the size of the cache, and held the growing blocks of requests that are not decoding.
	blocks, held int64
	// all sums the state of every request that has memory here.
	all memoryState
}

// free counts the blocks that no request holds.
func (m *memory) free(ahead int64) int64 { return m.forDecodes() - m.decodes.blocks(ahead) }

func (m *memory) forDecodes() int64 { return m.blocks - m.held - m.all.fixed + m.cache.saved }

// fits is free(ahead) >= blocks, with a shortcut for when memory is plentiful.
func (m *memory) fits(ahead, blocks int64) bool {
	return m.plenty(ahead, blocks) || m.free(ahead) >= blocks
}

func (m *memory) plenty(ahead, blocks int64) bool {
	return m.forDecodes()-m.decodes.blocksAtMost(ahead) >= blocks
}

// unpromised counts the blocks that would be free if every request took all that it is guaranteed.
func (m *memory) unpromised() int64 { return m.blocks - m.all.promised - m.all.fixed + m.cache.saved }

// evict catches the prefix cache up with the memory taken since it was last looked at. It must
// come before any look-up or release.
func (m *memory) evict(ahead int64) {
	if m.cache.idle > 0 {
		m.shrinkCache(ahead)
	}
}

func (m *memory) shrinkCache(ahead int64) {
	switch {
	case !m.uniform:
		m.cache.shrink(int64(float64(m.free(ahead)) / m.cachedCost))
	case !m.fits(ahead, m.cache.idle):
		m.cache.shrink(m.free(ahead))
	}
}

// take sets aside the memory of a request that has computed that many tokens.
func (m *memory) take(computed int64, state memoryState) {
	m.held += blocksFor(computed)
	m.all.fixed += state.fixed
	m.all.promised += state.promised
}

// grow gives a prompt the blocks for that many more tokens.
func (m *memory) grow(r *request, tokens int64) {
	m.held += blocksFor(r.computed+tokens) - blocksFor(r.computed)
	r.computed += tokens
	if r.pieces < r.blocks.Len() {
		m.cache.publish(r)
	}
}

// endPrefill frees the windowed blocks that only a prompt's chunks needed.
func (m *memory) endPrefill(r *request) {
	if r.fixed == 0 {
		return
	}
	fixed := m.fixed(m.length(r), 0)
	m.all.fixed += fixed - r.fixed
	r.fixed = fixed
}

// giveBack undoes take and grow.
func (m *memory) giveBack(r *request) {
	m.held -= blocksFor(r.computed)
	m.all.fixed -= r.fixed
	m.all.promised -= r.promised
}

// claim starts a prompt on a rank with what it matched, and with what is offloaded or logged as cached. It returns
// the number of tokens that it found, and the time to bring back the offloaded ones.
func (m *memory) claim(r *request, rank int32, match match) (found int64, wait timing.Picos) {
	r.computed = m.cache.claim(r, rank, match)
	found = max(match.tokens+m.offload.beyond(r, match.tokens), int64(r.logged))
	if found > match.tokens {
		more := max(m.cache.reusable(r, found)-r.computed, 0)
		r.computed += more
		if r.logged == 0 {
			wait = timing.Picos(more) * m.offload.perToken
		}
	}
	m.take(r.computed, r.memoryState)
	return found, wait
}

// release frees the blocks of a request that will not run here again.
func (m *memory) release(r *request) {
	m.giveBack(r)
	m.copyOut(r)
	m.cache.release(r)
}

// suspend frees the blocks of a preempted request. With a prefix cache, it may find them again.
func (m *memory) suspend(r *request, cached bool) {
	m.giveBack(r)
	if cached {
		m.copyOut(r)
		m.cache.suspend(r)
	}
}

// releaseWithReply is release for a finished request whose prompt and reply are the pieces with those ids.
func (m *memory) releaseWithReply(r *request, ids intlist.List) {
	tokens := int64(ids.Len()) * m.cache.pieceTokens
	m.giveBack(r)
	m.cache.releasePieces(r)
	m.cache.store(r.rank, ids, tokens, r.computed)
	if m.offload != nil {
		m.offload.store(ids, tokens, r.computed)
	}
}

func (m *memory) copyOut(r *request) {
	if m.offload != nil {
		m.offload.store(r.blocks.Head(r.pieces), r.input, r.computed)
	}
}

// reuse says what claim would find on a rank.
func (m *memory) reuse(r *request, rank int32) reuse {
	match := m.cache.lookUp(r, rank)
	return reuse{max(match.tokens, int64(r.logged)), match.inUse * BlockTokens, m.offload.beyond(r, match.tokens)}
}
