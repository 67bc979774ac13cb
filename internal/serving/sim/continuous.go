package sim

import (
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// continuousState is what VLLM batching keeps for each request.
type continuousState struct {
	queuedAt time.Duration
	// computed counts the tokens in its KV cache. While it decodes, it is that count less the
	// replica's step number, which stays constant.
	computed int64
	cacheState
}

// continuous is vLLM's V1 scheduler. It never visits the sequences of a decode step: it keeps
// their number, their summed context, and a heap of the steps at which they finish.
type continuous struct {
	*replica
	config *Config
	queued queue[*request]
	// received requests have their KV cache here, so they go ahead of those that wait for memory.
	received queue[*request]
	// prefilling holds the prompts in the current step. Between steps it holds at most one, part done.
	prefilling []*request
	// decoding is keyed by last step, and then by order of admission.
	decoding heap[*request]

	step, admissions, context int64
	// phases counts the decoding requests by computed modulo the block size, which says in
	// which steps they need another block.
	phases [BlockTokens]int64
	// blocks is the size of the KV cache; held is the part that prompts and transfers take.
	blocks, held int64
	cache        prefixCache
	// lastStart is when the latest completed step began.
	lastStart time.Duration
}

func newContinuous(r *replica) *continuous {
	return &continuous{
		replica: r, config: &r.sim.config, blocks: r.capacity / BlockTokens,
		cache: prefixCache{pieceTokens: int64(r.sim.clients.BlockTokens)},
	}
}

func blocksFor(tokens int64) int64 { return (tokens + BlockTokens - 1) / BlockTokens }

// free counts the blocks that no request will hold after that many more decode steps.
func (c *continuous) free(ahead int64) int64 {
	tokens := c.context + ahead*int64(len(c.decoding))
	for phase, count := range &c.phases {
		tokens += count * (-(int64(phase) + c.step + ahead) & (BlockTokens - 1))
	}
	return c.blocks - c.held + c.cache.saved - tokens/BlockTokens
}

// fits is free(ahead) >= blocks, with a shortcut for when memory is plentiful.
func (c *continuous) fits(ahead, blocks int64) bool {
	atMost := (c.context + (ahead+BlockTokens-1)*int64(len(c.decoding))) / BlockTokens
	return c.blocks-c.held+c.cache.saved-atMost >= blocks || c.free(ahead) >= blocks
}

// evict catches the prefix cache up with the memory taken since it was last looked at. It must
// come before any look-up or release.
func (c *continuous) evict(ahead int64) {
	if c.cache.idle > 0 && !c.fits(ahead, c.cache.idle) {
		c.cache.shrink(c.free(ahead))
	}
}

func (c *continuous) running() int { return len(c.decoding) + len(c.prefilling) }
func (c *continuous) waiting() int { return c.queued.len() + c.received.len() }
func (c *continuous) backlog() int { return c.waiting() }

func (c *continuous) enqueue(r *request) {
	now, line := c.sim.now, &c.queued
	if r.received {
		line = &c.received
	}
	r.queuedAt = now
	line.push(r)
	switch {
	case !c.busy:
		c.resume()
	case line.len() == 1 && c.run.steps > 1 && c.running() < c.config.MaxNumSeqs:
		steps := c.stepsBegun()
		if c.config.AsyncScheduling && c.run.after(steps-1) < now {
			steps++
		}
		c.cutTo(steps)
	}
}

func (c *continuous) complete(steps int64) {
	c.lastStart = c.run.after(steps - 1)
	c.step += steps
	c.context += steps * int64(len(c.decoding))
	c.evict(0)
	if c.sim.observer.Token != nil {
		for _, d := range c.decoding {
			c.sim.emit(d.value)
		}
	}
	for len(c.decoding) > 0 && c.decoding[0].key == c.step {
		r := c.stopDecoding(0)
		c.discard(r)
		c.sim.retire(r)
	}
	prompts := c.prefilling
	c.prefilling = c.prefilling[:0]
	for _, r := range prompts {
		if r.computed < r.input+r.generated {
			c.prefilling = append(c.prefilling, r)
			continue
		}
		c.prefillDone(r)
		switch {
		case r.generated == r.output:
			c.discard(r)
			c.sim.retire(r)
		case r.handsOff():
			c.sim.handOff(r)
		default:
			c.startDecoding(r)
		}
	}
}

func (c *continuous) startDecoding(r *request) {
	c.held -= blocksFor(r.computed)
	c.context += r.computed
	r.computed -= c.step
	c.phases[r.computed&(BlockTokens-1)]++
	c.admissions++
	c.decoding.push(c.step+r.output-r.generated, c.admissions, r)
}

func (c *continuous) stopDecoding(i int) *request {
	r := c.decoding.remove(i)
	c.phases[r.computed&(BlockTokens-1)]--
	r.computed += c.step
	r.generated = r.computed - r.input + 1
	c.context -= r.computed
	c.held += blocksFor(r.computed)
	return r
}

// discard frees the blocks of a request that will not run here again.
func (c *continuous) discard(r *request) {
	c.held -= blocksFor(r.computed)
	c.cache.release(r, false)
}

// preempt sends the newest running request to the front of the queue, to be recomputed.
func (c *continuous) preempt() {
	c.cache.shrink(0) // Nothing is preempted while a cached block could be evicted instead.
	var r *request
	if len(c.prefilling) > 0 {
		r, c.prefilling = c.prefilling[0], c.prefilling[:0]
	} else {
		newest := 0
		for i := range c.decoding {
			if c.decoding[i].tie > c.decoding[newest].tie {
				newest = i
			}
		}
		r = c.stopDecoding(newest)
	}
	c.held -= blocksFor(r.computed)
	c.cache.release(r, c.config.PrefixCache)
	r.computed, r.preempted = 0, true
	c.queued.pushFront(r)
	c.sim.totals.Preemptions++
}

func (c *continuous) schedule() {
	// An asynchronous scheduler chose this batch when the step before it began.
	visible := c.sim.now
	if c.config.AsyncScheduling && c.running() > 0 {
		visible = c.lastStart
	}
	// settled means that the same batch would be chosen at the next step.
	settled := true
	for c.received.len() > 0 && c.running() < c.config.MaxNumSeqs {
		settled = c.received.front().queuedAt <= visible
		if !settled {
			break
		}
		r := c.received.pop()
		r.received, r.computed = false, r.input
		c.startDecoding(r)
	}

	var batch timing.Batch
	if c.continueRunning(&batch) || c.running() == 0 {
		settled = c.admit(&batch, visible) && settled
	} else {
		settled = false
	}

	batch.Decodes, batch.DecodeContext = int64(len(c.decoding)), c.context
	switch {
	case batch.Prefills > 0:
		c.startPrefill(batch)
	case batch.Decodes > 0 && settled:
		c.startDecodes(batch.Decodes, c.context, c.horizon())
	case batch.Decodes > 0:
		c.startDecodes(batch.Decodes, c.context, 1)
	case c.received.len() > 0:
		c.schedule() // Everything that ran was preempted, so nothing holds these back.
	case c.queued.len() == 0:
		c.drained()
	}
}

// continueRunning finds memory for the running requests' next step, and reports whether all of them kept their place.
func (c *continuous) continueRunning(batch *timing.Batch) (undisturbed bool) {
	undisturbed = true
	if len(c.prefilling) > 0 {
		r := c.prefilling[0]
		if c.fits(1, blocksFor(r.computed+c.chunk(r, batch))-blocksFor(r.computed)) {
			c.addChunk(r, batch)
			return true
		}
		c.preempt()
		undisturbed = false
	}
	for len(c.decoding) > 0 && !c.fits(1, 0) {
		c.preempt()
		undisturbed = false
	}
	return undisturbed
}

// admit starts queued requests in order. It reports false if the first in line was only too recent.
// As in vLLM, a prompt starts only if all of it fits, though blocks are taken a chunk at a time.
func (c *continuous) admit(batch *timing.Batch, visible time.Duration) (settled bool) {
	for c.queued.len() > 0 && c.running() < c.config.MaxNumSeqs && c.budget(batch) > 0 {
		r := c.queued.front()
		if r.queuedAt > visible {
			return false
		}
		c.evict(1)
		tokens := r.input + r.generated
		match := c.cache.lookUp(r)
		if !c.fits(1, blocksFor(tokens)-match.inUse) {
			break
		}
		c.queued.pop()
		if !r.preempted && !r.prefilled {
			r.cached = int32(match.tokens)
		}
		r.prefillStart = c.sim.now
		r.computed = min(c.cache.claim(r, match), (tokens-1)/BlockTokens) * BlockTokens
		c.held += blocksFor(r.computed)
		c.prefilling = append(c.prefilling, r)
		c.addChunk(r, batch)
	}
	return true
}

func (c *continuous) budget(batch *timing.Batch) int64 {
	return int64(c.config.MaxNumBatchedTokens-len(c.decoding)) - batch.PrefillTokens
}

func (c *continuous) chunk(r *request, batch *timing.Batch) int64 {
	return min(r.input+r.generated-r.computed, c.budget(batch))
}

func (c *continuous) addChunk(r *request, batch *timing.Batch) {
	tokens := c.chunk(r, batch)
	batch.AddPrefill(tokens, r.computed)
	c.held += blocksFor(r.computed+tokens) - blocksFor(r.computed)
	r.computed += tokens
	if r.pieces < len(r.blocks) {
		c.cache.publish(r)
	}
}

// horizon counts the decode steps until a request finishes or memory runs out.
func (c *continuous) horizon() int64 {
	steps := c.decoding[0].key - c.step
	if c.fits(steps, 0) {
		return steps
	}
	// Every sequence takes exactly one block in any BlockTokens steps.
	free, sequences := c.free(0), int64(len(c.decoding))
	steps, free = free/sequences*BlockTokens, free%sequences
	for ; ; steps++ {
		free -= c.phases[-(c.step+steps)&(BlockTokens-1)]
		if free < 0 {
			return steps
		}
	}
}

func (c *continuous) drop(r *request) {
	c.evict(0)
	if i := slices.IndexFunc(c.decoding, func(d keyed[*request]) bool { return d.value == r }); i >= 0 {
		c.discard(c.stopDecoding(i))
		return
	}
	switch {
	case len(c.prefilling) > 0 && c.prefilling[0] == r:
		c.prefilling = c.prefilling[:0]
		c.discard(r)
	case r.received:
		c.received.remove(r)
		c.held -= blocksFor(r.input)
	default:
		c.queued.remove(r)
	}
}

func (c *continuous) reserve(r *request) bool {
	if c.queued.len() > 0 && c.queued.front().preempted || !c.fits(c.stepsBegun(), blocksFor(r.input)) {
		return false
	}
	c.held += blocksFor(r.input)
	if c.busy {
		c.cut() // Memory now runs out sooner.
	}
	return true
}

func (c *continuous) release(r *request) {
	c.evict(c.stepsBegun())
	c.discard(r)
	r.computed, r.preempted = 0, false
	switch {
	case !c.busy:
		c.resume()
	case c.queued.len() > 0:
		c.cut()
	}
}

func (c *continuous) cachedTokens(r *request) int64 {
	if c.cache.idle > 0 {
		c.evict(c.stepsBegun())
	}
	return c.cache.lookUp(r).tokens
}
