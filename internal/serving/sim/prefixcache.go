package sim

import "github.com/studyrunner/studyrunner/internal/base/intlist"

// cacheState is what the prefix cache keeps for each request.
type cacheState struct {
	// tip is the last of the entries that it holds, which cover that many pieces of its prompt.
	tip       *cacheEntry
	pieces    int
	preempted bool
	// rank is the data-parallel rank that computed its prompt.
	rank int32
	// remnant is what a preemption left cached of its own blocks, which follow remnantAfter pieces.
	remnant      *cacheEntry
	remnantAfter int
}

// prefixCache tracks the KV blocks that outlive or are shared between requests.
//
// A piece is what one id of a trace stands for, and may be more or less than a KV block. Cached prompts
// form a tree whose entries are runs of pieces, so a request costs its branchings and not its length.
// Entries that no request holds wait in a list, to be overwritten oldest first as vLLM's free blocks are;
// a child is always older there than its parent. A request's own blocks, which nobody else can match,
// take their turn in that list too. Each data-parallel rank has a tree of its own.
type prefixCache struct {
	// pageTokens is the multiple of tokens that can be reused.
	pieceTokens, pageTokens int64
	roots                   []cacheEntry
	children                branches
	// oldest and newest are the ends of the list, and idle is the blocks in it.
	oldest, newest *cacheEntry
	idle           int64
	// saved is the blocks that requests hold beyond one copy of each entry.
	saved int64
	// spare chains unused entries through newer.
	spare *cacheEntry
	// made counts the entries that were allocated.
	made uint64
}

func newPrefixCache(pieceTokens int64, f *footprint, ranks int) prefixCache {
	return prefixCache{pieceTokens: pieceTokens, pageTokens: f.pageBlocks * BlockTokens, roots: make([]cacheEntry, ranks)}
}

type cacheEntry struct {
	// parent is a root at the start of a prompt.
	parent *cacheEntry
	// These are for branches. serial stands for the entry in its children's hashes.
	firstID  int64
	chain    *cacheEntry
	serial   uint64
	children int
	// ids are the pieces from first on. A request's own blocks have none.
	ids     intlist.List
	first   int
	blocks  int64
	holders int
	// owner is the preempted request that can still use its own blocks.
	owner        *request
	older, newer *cacheEntry
}

// match is the leading part of a prompt that is cached.
type match struct {
	pieces int
	tokens int64
	// inUse counts the matched blocks that others hold, which cost no more memory.
	inUse int64
}

// tokensIn counts the tokens in the first pieces of a prompt, and blocksIn the full KV blocks.
func (c *prefixCache) tokensIn(r *request, pieces int) int64 {
	return min(int64(pieces)*c.pieceTokens, r.input)
}

func (c *prefixCache) blocksIn(r *request, pieces int) int64 {
	return c.tokensIn(r, pieces) / BlockTokens
}

// blocksBefore is blocksIn for pieces that are known to be whole.
func (c *prefixCache) blocksBefore(piece int) int64 {
	return int64(piece) * c.pieceTokens / BlockTokens
}

// follow returns the child of parent that ids begin with, if any, and how many of them it has.
func (c *prefixCache) follow(parent *cacheEntry, ids intlist.List) (e *cacheEntry, shared int) {
	e = c.children.find(parent, ids.First())
	if e == nil {
		return nil, 0
	}
	return e, intlist.Common(ids, e.ids)
}

func (c *prefixCache) lookUp(r *request, rank int32) (m match) {
	e, shared := &c.roots[rank], 0
	for rest := r.blocks; rest.Len() > 0; rest = rest.Skip(shared) {
		e, shared = c.follow(e, rest)
		if e == nil {
			break
		}
		m.pieces += shared
		if e.holders > 0 {
			m.inUse = c.blocksIn(r, m.pieces)
		}
		if shared < e.ids.Len() {
			break
		}
	}
	m.tokens = c.tokensIn(r, m.pieces)
	if c.pageTokens > BlockTokens && m.pieces > 0 {
		m.tokens = c.reusable(r, m.tokens)
		m.pieces = int(m.tokens / c.pieceTokens)
		m.inUse = min(m.inUse, c.blocksIn(r, m.pieces))
	}
	return m
}

// reusable rounds cached tokens down to whole pages, and leaves at least one token to compute.
func (c *prefixCache) reusable(r *request, cached int64) int64 {
	cached = min(cached, r.input+r.generated-1)
	if cached < c.pageTokens {
		return 0
	}
	return cached - cached%c.pageTokens
}

// claim puts a request on a rank and makes it hold what it matched. It returns the number of tokens that it need not compute.
func (c *prefixCache) claim(r *request, rank int32, m match) int64 {
	r.tip = &c.roots[rank]
	if m.pieces > 0 {
		c.hold(r, m.pieces)
	}
	tokens := m.tokens
	if e := r.remnant; e != nil {
		if m.pieces == r.remnantAfter && rank == r.rank {
			tokens = max(tokens, (c.blocksIn(r, m.pieces)+e.blocks)*BlockTokens)
		}
		c.remove(e)
	}
	r.rank = rank
	return c.reusable(r, tokens)
}

// publish offers the pieces that a request has computed to others.
func (c *prefixCache) publish(r *request) {
	if r.computed >= r.input {
		c.hold(r, r.blocks.Len())
	} else {
		c.hold(r, min(int(r.computed/c.pieceTokens), r.blocks.Len()))
	}
}

// hold extends what a request holds to that many pieces, adding those that are not cached.
func (c *prefixCache) hold(r *request, pieces int) {
	for ids := r.blocks.Head(pieces).Skip(r.pieces); ids.Len() > 0; ids = ids.Skip(r.tip.ids.Len()) {
		e, shared := c.follow(r.tip, ids)
		switch {
		case e == nil:
			e = c.newEntry(0)
			e.parent, e.ids, e.first = r.tip, ids, r.pieces
			c.children.add(e)
		case shared < e.ids.Len():
			e = c.split(e, shared)
			fallthrough
		default:
			if e.holders == 0 {
				c.unlink(e)
			}
		}
		r.tip, r.pieces = e, r.pieces+e.ids.Len()
		if blocks := c.blocksIn(r, r.pieces) - c.blocksBefore(e.first); e.holders == 0 {
			e.blocks = blocks
		} else {
			c.saved += blocks
		}
		e.holders++
	}
}

// split gives an entry's first pieces to a new parent, and returns that. The entry keeps its children and its holders' tips.
func (c *prefixCache) split(e *cacheEntry, pieces int) *cacheEntry {
	head := c.newEntry(c.blocksBefore(e.first+pieces) - c.blocksBefore(e.first))
	c.children.remove(e)
	head.parent, head.ids, head.first, head.holders = e.parent, e.ids.Head(pieces), e.first, e.holders
	e.parent, e.ids, e.first, e.blocks = head, e.ids.Skip(pieces), e.first+pieces, e.blocks-head.blocks
	c.children.add(head)
	c.children.add(e)
	if e.holders == 0 { // The caller is about to hold it, so its place in the list does not matter.
		c.idle -= head.blocks
		c.link(head)
	}
	return head
}

// store makes a sequence that no request holds the newest in the cache. Its leading tokens have those ids.
func (c *prefixCache) store(rank int32, ids intlist.List, tokens, computed int64) {
	var holder request
	holder.blocks, holder.input, holder.computed, holder.tip = ids, tokens, computed, &c.roots[rank]
	c.hold(&holder, ids.Len())
	c.release(&holder)
}

// release frees a request's blocks from last to first, so that a prefix outlives what follows it.
func (c *prefixCache) release(r *request) {
	if c.oldest == nil && r.pieces == 0 {
		return
	}
	switch own := c.ownBlocks(r); {
	case own <= 0:
	case c.newest == nil: // Blocks with nothing cached ahead of them are simply free.
	case c.newest.ids.Len() == 0 && c.newest.owner == nil:
		c.newest.blocks += own
		c.idle += own
	default:
		c.link(c.newEntry(own))
	}
	c.releasePieces(r)
}

// suspend is release for a preempted request, which can match its own blocks again.
func (c *prefixCache) suspend(r *request) {
	if own := c.ownBlocks(r); own > 0 {
		r.remnant, r.remnantAfter = c.newEntry(own), r.pieces
		r.remnant.owner = r
		c.link(r.remnant)
	}
	c.releasePieces(r)
}

func (c *prefixCache) ownBlocks(r *request) int64 {
	return r.computed/BlockTokens - c.blocksIn(r, r.pieces)
}

func (c *prefixCache) releasePieces(r *request) {
	c.saved -= c.blocksIn(r, r.pieces)
	for e := r.tip; e != nil && e.parent != nil; e = e.parent {
		e.holders--
		if e.holders == 0 {
			c.saved += e.blocks
			c.link(e)
		}
	}
	r.tip, r.pieces = nil, 0
}

// shrink evicts until at most that many blocks are idle. A piece goes whole.
func (c *prefixCache) shrink(blocks int64) {
	for c.oldest != nil && c.idle > blocks {
		e := c.oldest
		keep := e.blocks - (c.idle - blocks)
		if e.ids.Len() > 0 && keep >= 0 {
			before := c.blocksBefore(e.first)
			if end := int(((before+keep+1)*BlockTokens - 1) / c.pieceTokens); end > e.first {
				e.ids = e.ids.Head(end - e.first)
				c.resize(e, c.blocksBefore(end)-before)
				return
			}
		} else if keep > 0 {
			c.resize(e, keep)
			return
		}
		c.remove(e)
	}
}

func (c *prefixCache) resize(e *cacheEntry, blocks int64) {
	c.idle += blocks - e.blocks
	e.blocks = blocks
}

func (c *prefixCache) newEntry(blocks int64) *cacheEntry {
	e := c.spare
	if e == nil {
		c.made++
		return &cacheEntry{serial: c.made, blocks: blocks}
	}
	c.spare, *e = e.newer, cacheEntry{serial: e.serial, blocks: blocks}
	return e
}

// remove forgets an idle entry that has no children.
func (c *prefixCache) remove(e *cacheEntry) {
	c.unlink(e)
	if e.ids.Len() > 0 {
		c.children.remove(e)
	}
	if e.owner != nil && e.owner.remnant == e { // A cancelled owner may stand for another request by now.
		e.owner.remnant = nil
	}
	e.newer, c.spare = c.spare, e
}

func (c *prefixCache) link(e *cacheEntry) {
	e.older, e.newer = c.newest, nil
	if c.newest != nil {
		c.newest.newer = e
	} else {
		c.oldest = e
	}
	c.newest = e
	c.idle += e.blocks
}

func (c *prefixCache) unlink(e *cacheEntry) {
	if e.older != nil {
		e.older.newer = e.newer
	} else {
		c.oldest = e.newer
	}
	if e.newer != nil {
		e.newer.older = e.older
	} else {
		c.newest = e.older
	}
	c.idle -= e.blocks
}
