package sim

import (
	"math"
	"time"
)

// indefinitely is a number of steps: until something else ends the run.
const indefinitely = math.MaxInt64

// admit starts queued requests in order, if they were queued by the time visible. It returns the number
// of decode steps after which it could start more, though nothing else has changed.
func (c *continuous) admit(visible time.Duration) (retry int64) {
	if c.full || c.running() >= c.maxRunning {
		return indefinitely
	}
	if every := int64(c.config.AdmitEvery); every > 1 && c.decodes.sequences > 0 && c.sincePrefill%every != 0 {
		return every - c.sincePrefill%every
	}
	c.plan.budget = c.promptBudget()
	for c.queued.len() > 0 && c.running() < c.maxRunning {
		r := c.queued.front()
		rank, found := c.plan.rankFor(r)
		if !found {
			break
		}
		if r.queuedAt > visible {
			return 1
		}
		if !c.tryToStart(r, rank) {
			break
		}
		c.queued.pop()
	}
	return indefinitely
}

// promptBudget is what a rank's decodes leave of its budget. A prompt's rank is one with the fewest.
func (c *continuous) promptBudget() int64 {
	budget, decodes := c.config.stepTokens(&c.pool.Pool), c.decodes.sequences
	if c.engine.prefillAlone {
		return budget
	}
	if ranks := int64(len(c.plan.ranks)); ranks > 1 {
		decodes /= ranks
	}
	return budget - decodes*(1+c.memory.drafts)
}

// besidePrompts is the tokens that each decode gains in the next step, if that has a prompt.
func (c *continuous) besidePrompts() int64 {
	if c.engine.prefillAlone {
		return 0
	}
	return c.decodes.progress.tokens(1)
}

// tryToStart adds a prompt to the step. All of it must fit in memory, though blocks are taken a chunk at a time.
func (c *continuous) tryToStart(r *request, rank int32) (started bool) {
	m, tokens := &c.memory, r.input+r.generated
	ahead := c.besidePrompts()
	m.evict(ahead)
	match := m.cache.lookUp(r, rank)
	if c.engine.avoidsChunks && c.plan.ranks[rank].tokens > 0 && tokens-match.tokens > c.plan.room(rank) {
		return false
	}
	state := c.stateFor(m.length(r), min(tokens, m.chunk))
	blocks := c.wanted(r) + state.fixed + c.plan.owed - match.inUse
	if c.engine.estimatesOutput {
		blocks += c.heldBack(blocks)
	}
	if !c.keepsPromises(state, match.inUse) || !m.fits(ahead, blocks) {
		c.full = true
		return false
	}
	r.prefillStart, r.memoryState = c.sim.now, state
	found, wait := m.claim(r, rank, match)
	if !r.preempted && !r.prefilled {
		r.cached = int32(found)
	}
	c.plan.wait += wait
	c.plan.turn = c.plan.after(rank)
	c.prefilling = append(c.prefilling, r)
	c.addChunk(r)
	return true
}

// stateFor is the memory to set aside for a request that will reach that length.
func (c *continuous) stateFor(length, chunk int64) memoryState {
	state := memoryState{fixed: c.memory.fixed(length, chunk)}
	if c.engine.guaranteesOutput {
		state.promised = blocksFor(length)
	}
	return state
}

func (c *continuous) keepsPromises(state memoryState, shared int64) bool {
	return !c.engine.guaranteesOutput || state.promised+state.fixed-shared <= c.memory.unpromised()
}

// wanted counts the growing blocks that a prompt is admitted with.
func (c *continuous) wanted(r *request) int64 {
	tokens := r.input + r.generated
	if c.engine.estimatesOutput && !r.handsOff() {
		tokens += min(r.output-r.generated, estimateTokens)
	}
	return blocksFor(tokens)
}

// heldBack counts the blocks that the decodes keep from a prompt that needs that many. If the prompt
// fits beside an upper bound, which visits no sequence, it returns that.
func (c *continuous) heldBack(needed int64) int64 {
	if bound := c.share.heldBack(&c.decodes, MaxTokens); c.memory.plenty(0, needed+bound) {
		return bound
	}
	return c.share.heldBack(&c.decodes, estimateTokens)
}

func (c *continuous) addChunk(r *request) {
	tokens := c.plan.chunk(r)
	c.plan.add(r, tokens)
	c.memory.grow(r, tokens)
	c.plan.owed += c.wanted(r) - blocksFor(r.computed)
}
