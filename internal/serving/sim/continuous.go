package sim

import (
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
)

// continuousState is what continuous batching keeps for each request.
type continuousState struct {
	queuedAt time.Duration
	// computed counts the tokens in its KV cache. While it decodes, it is that count less the
	// decodes' clock, which stays constant.
	computed int64
	// short is set while it decodes with fewer tokens than the pool's KeyLimit.
	short bool
	memoryState
	cacheState
}

// continuous is continuous batching: vLLM's V1 scheduler, or another engine's variation on it.
// This file has the cycle of steps, and admission.go decides which prompts start.
type continuous struct {
	*replica
	config     *Config
	engine     engine
	maxRunning int

	queued waitingLine
	// received requests have their KV cache here, so they go ahead of those that wait for memory.
	received queue[*request]
	// prefilling holds the prompts in the current step. Between steps it holds at most one a rank, part done.
	prefilling []*request
	// tokenless holds the decodes whose cache was pulled here, until they have their first token.
	tokenless []*request
	// sincePrefill counts the steps since one had a prompt.
	sincePrefill int64
	// full means that the first queued request found no memory. It does not ask again until some
	// is freed or a prompt has run.
	full  bool
	share outputShare

	plan    plan
	memory  memory
	decodes decodes
}

func newContinuous(r *replica, e engine) *continuous {
	config, ranks := &r.sim.config, r.pool.ranks()
	c := &continuous{replica: r, config: config, engine: e, maxRunning: config.MaxNumSeqs, share: outputShare{initial: firstShare}}
	if !e.prefillAlone {
		c.maxRunning = min(c.maxRunning, config.MaxNumBatchedTokens/(1+config.Speculation.Drafts))
	}
	c.maxRunning *= ranks
	c.plan.ranks, c.plan.batch.KeyLimit = make([]rankWork, ranks), r.pool.KeyLimit
	c.decodes = decodes{progress: progress{yield: r.sim.yield}, keyLimit: r.pool.KeyLimit}
	pieceTokens := int64(r.sim.clients.BlockTokens)
	c.memory = memory{
		footprint: &r.pool.footprint, decodes: &c.decodes, blocks: r.pool.KVTokens / BlockTokens * int64(ranks),
		cache: newPrefixCache(pieceTokens, &r.pool.footprint, ranks), offload: newOffloadTier(r.pool, pieceTokens),
	}
	c.queued.byPriority = config.ByPriority
	return c
}

func (c *continuous) running() int { return len(c.decodes.ending) + len(c.prefilling) }
func (c *continuous) waiting() int { return c.queued.len() + c.received.len() }
func (c *continuous) backlog() int { return c.waiting() }

func (c *continuous) enqueue(r *request) {
	now := c.sim.now
	r.queuedAt = now
	var first bool
	if r.received {
		r.computed, r.memoryState, r.rank = r.input, c.stateFor(c.memory.fullLength(r), 0), 0
		c.received.push(r)
		first = c.received.len() == 1
	} else {
		c.queued.push(r)
		first = c.queued.front() == r
		c.full = c.full && !first
	}
	switch {
	case !c.busy:
		c.resume()
	case first && c.run.steps > 1 && c.running() < c.maxRunning:
		steps := c.stepsBegun()
		if c.config.AsyncScheduling && c.run.after(steps-1) < now {
			steps++
		}
		c.cutTo(steps)
	}
}

func (c *continuous) complete(steps int64) {
	c.sincePrefill += steps
	if c.run.decodes > 0 {
		tokens := c.decodes.advance(steps)
		if c.sim.observer.Token != nil || len(c.tokenless) > 0 {
			c.emitTokens(tokens)
		}
	}
	c.memory.evict(0)
	for c.decodes.finished() {
		c.finish(c.stopDecoding(0))
	}
	if len(c.prefilling) > 0 {
		c.completePrompts()
	}
}

// emitTokens reports that many new tokens of each decode to the observer, or else only first tokens.
func (c *continuous) emitTokens(tokens int64) {
	if c.sim.observer.Token != nil {
		for _, d := range c.decodes.ending {
			for range tokens - max(c.decodes.clock-d.key, 0) {
				c.sim.emit(d.value)
			}
		}
	} else {
		for _, r := range c.tokenless {
			c.sim.emit(r)
		}
	}
	c.tokenless = c.tokenless[:0]
}

func (c *continuous) completePrompts() {
	prompts := c.prefilling
	c.plan.reset(prompts)
	c.prefilling, c.sincePrefill, c.full = prompts[:0], 0, false
	for _, r := range prompts {
		if r.computed < r.input+r.generated {
			c.prefilling = append(c.prefilling, r)
			continue
		}
		c.memory.endPrefill(r)
		c.prefillDone(r)
		switch {
		case r.generated == r.output:
			c.finish(r)
		case r.handsOff():
			c.sim.handOff(r)
		default:
			c.startDecoding(r)
		}
	}
}

func (c *continuous) startDecoding(r *request) {
	c.memory.held -= blocksFor(r.computed)
	if r.generated == 0 { // The prompt's last token is computed again, to sample from.
		r.computed--
		c.tokenless = append(c.tokenless, r)
	}
	c.decodes.add(r)
}

func (c *continuous) stopDecoding(i int) *request {
	r := c.decodes.remove(i)
	if r.generated == 0 {
		c.tokenless = without(c.tokenless, r)
	}
	c.memory.held += blocksFor(r.computed)
	return r
}

func without(requests []*request, r *request) []*request {
	return slices.DeleteFunc(requests, func(other *request) bool { return other == r })
}

// discard frees the blocks of a request that will not run here again.
func (c *continuous) discard(r *request) {
	c.memory.release(r)
	c.full = false
}

// finish retires a request that has all its tokens. If its prompt is cached here, so is its reply.
func (c *continuous) finish(r *request) {
	var ids intlist.List
	if r.pieces > 0 {
		ids = c.sim.clients.withReply(r)
	}
	if ids.Len() > 0 {
		c.memory.releaseWithReply(r, ids)
	} else {
		c.memory.release(r)
	}
	c.full = false
	c.sim.retire(r)
}

func (c *continuous) schedule() {
	// Most often, the same decodes go on with memory to spare.
	if d := &c.decodes; c.waiting()+len(c.prefilling)+len(c.tokenless) == 0 && d.sequences > 0 {
		if steps := d.horizon(); c.memory.plenty(d.progress.tokens(steps), 0) {
			c.startDecodes(&d.decodeLoad, &d.progress, steps)
			return
		}
	}
	c.formBatch()
}

func (c *continuous) formBatch() {
	// An asynchronous scheduler chose this batch when the step before it began.
	visible := c.sim.now
	if c.config.AsyncScheduling && c.running() > 0 {
		visible = c.run.after(c.run.steps - 1)
	}
	// steps counts those for which the same batch would be chosen.
	steps := int64(indefinitely)
	if c.received.len() > 0 {
		steps = c.takeReceived(visible)
	}
	preemptions := c.sim.totals.Preemptions
	if len(c.prefilling) > 0 {
		c.continuePrompts()
	}
	if !c.engine.prefillAlone {
		c.continueDecodes()
	}
	// A step that preempts admits nobody, unless it would be empty.
	if c.queued.len() > 0 && (c.sim.totals.Preemptions == preemptions || c.running() == 0) {
		steps = min(steps, c.admit(visible))
	}
	if c.engine.prefillAlone {
		c.continueDecodes()
	}
	preempted := c.sim.totals.Preemptions > preemptions
	if preempted || len(c.tokenless) > 0 {
		steps = 1
	}

	switch {
	case len(c.prefilling) > 0:
		c.startPrompts()
	case c.decodes.sequences > 0:
		c.startDecodes(&c.decodes.decodeLoad, &c.decodes.progress, c.horizon(steps))
	case c.received.len() > 0 || preempted:
		c.formBatch() // Everything that ran was preempted, so nothing holds the others back.
	case c.queued.len() == 0:
		c.share = outputShare{firstShare, c.decodes.steps}
		c.drained()
	}
}

// takeReceived starts the decodes whose caches have arrived. It returns what admit does.
func (c *continuous) takeReceived(visible time.Duration) (retry int64) {
	for c.received.len() > 0 && c.running() < c.maxRunning {
		if c.received.front().queuedAt > visible {
			return 1
		}
		r := c.received.pop()
		r.received = false
		c.startDecoding(r)
	}
	return indefinitely
}

// continuePrompts adds the next chunk of each prompt that is part done, and preempts those that find no memory.
func (c *continuous) continuePrompts() {
	c.plan.budget = c.promptBudget()
	for len(c.prefilling) > 0 && !c.memory.fits(c.besidePrompts(), c.nextChunkBlocks()) {
		c.preempt()
	}
	for _, r := range c.prefilling {
		c.addChunk(r)
	}
}

func (c *continuous) nextChunkBlocks() (blocks int64) {
	for _, r := range c.prefilling {
		blocks += blocksFor(r.computed+c.plan.chunk(r)) - blocksFor(r.computed)
	}
	return blocks
}

// continueDecodes preempts until the decodes have memory for a step. Beside a prompt, they have it or do not run.
func (c *continuous) continueDecodes() {
	for len(c.prefilling) == 0 && c.decodes.sequences > 0 && !c.memory.fits(c.decodes.progress.tokens(1), 0) {
		c.preempt()
	}
}

func (c *continuous) startPrompts() {
	batch, d := &c.plan.batch, &c.decodes
	if !c.engine.prefillAlone {
		batch.Decodes, batch.DecodeContext, batch.CappedDecodeContext = d.sequences, d.context, d.capped(d.keyLimit)
	}
	c.plan.findBusiest()
	c.startPrefill(batch, c.plan.wait)
}

// horizon counts the decode steps, up to limit, until the batch changes or memory runs out.
func (c *continuous) horizon(limit int64) int64 {
	d := &c.decodes
	steps := min(limit, d.horizon())
	if c.memory.fits(d.progress.tokens(steps), 0) {
		return steps
	}
	return d.progress.stepsFor(d.tokensWithin(c.memory.free(0))+1) - 1
}

// underWay counts the tokens that each decode will have gained in this run when the step in progress ends.
func (c *continuous) underWay() int64 {
	if c.run.decodes == 0 {
		return 0
	}
	return c.decodes.progress.tokens(c.stepsBegun())
}

func (c *continuous) drop(r *request) {
	c.memory.evict(0)
	c.full = false
	switch i := indexOf(c.decodes.ending, r); {
	case i >= 0:
		c.discard(c.stopDecoding(i))
	case slices.Contains(c.prefilling, r):
		c.prefilling = without(c.prefilling, r)
		c.discard(r)
	case r.received:
		c.received.remove(r)
		c.memory.giveBack(r)
	default:
		c.queued.remove(r)
	}
}

func (c *continuous) reserve(r *request) bool {
	if c.queued.len() > 0 && c.queued.front().preempted {
		return false
	}
	state := c.stateFor(c.memory.fullLength(r), 0)
	if !c.keepsPromises(state, 0) || !c.memory.fits(c.underWay(), blocksFor(r.input)+state.fixed) {
		return false
	}
	c.memory.take(r.input, state)
	if c.busy {
		c.cut() // Memory now runs out sooner.
	}
	return true
}

func (c *continuous) release(r *request) {
	c.memory.evict(c.underWay())
	c.discard(r)
	r.computed, r.preempted = 0, false
	switch {
	case !c.busy:
		c.resume()
	case c.queued.len() > 0:
		c.cut()
	}
}

func (c *continuous) reuse(r *request) reuse {
	if c.memory.cache.idle > 0 {
		c.memory.evict(c.underWay())
	}
	return c.memory.reuse(r, c.plan.turn)
}

func (c *continuous) usage() float64 {
	return 1 - float64(c.memory.free(c.underWay()))/float64(c.memory.blocks)
}

func (c *continuous) sharedTokens() int64 { return c.memory.cache.saved * BlockTokens }
