package sim

import (
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// place is where a request stands on a WholePrompt replica.
type place uint8

const (
	// inLine requests are in the prompt queue, or have a decode that has not started.
	inLine place = iota
	inBatch
	suspended
)

// wholePromptState is what WholePrompt batching keeps for each request.
type wholePromptState struct {
	place place
	// decoding says that its next job here is the decode, and picked that it is in the batch being formed.
	decoding, picked bool
	// claimed counts the KV tokens that it holds on its holder, or on its source while it is being sent.
	claimed int64
	// skips counts the runs that its prefill and its decode sat out, for Reference.
	skips [2]int32
	// ticket is its place in the order of coming to its replica, for Reference.
	ticket int32
}

// width is what the request's next job takes of a step's token budget.
func (r *request) width() int64 {
	if r.decoding {
		return 1
	}
	return r.input
}

// wholePrompt is Splitwise's mixed batching. A prompt runs in one step and goes first; decodes
// that it displaces are suspended and keep their memory. Nothing is evicted, so a request claims
// all the memory that it will need before it starts.
type wholePrompt struct {
	*replica
	maxJobs  int
	maxWidth int64
	// used counts KV tokens; started counts the requests in the batch or suspended.
	used    int64
	started int

	prompts, suspended, received queue[*request]

	// batch is in order of joining. Between runs it holds only decodes.
	batch []member
	// step counts the steps so far, and soonest is the one at which the batch next loses a job.
	step, soonest int64
	// context sums the tokens that the batch's decodes hold.
	context int64

	next selection

	// maxStarted bounds started.
	maxStarted int
	rules      jobRules
}

// jobRules is where SplitwiseSim's faults, in reference.go, depart from wholePrompt's own rules.
type jobRules interface {
	// lengthBeforeDecode is the length that a request has memory for on its decode replica until its decode starts.
	lengthBeforeDecode(r *request) int64
	// decodesNext reports whether a request whose prompt has just ended stays in the batch.
	decodesNext(r *request) bool
	// displaced hears of a decode that has been suspended.
	displaced(r *request)
	// leaveLine hears of a request whose next job starts, or is dropped.
	leaveLine(r *request)
}

func (*wholePrompt) lengthBeforeDecode(r *request) int64 { return r.input + r.output }
func (*wholePrompt) decodesNext(*request) bool           { return true }
func (*wholePrompt) displaced(*request)                  {}

func (w *wholePrompt) leaveLine(r *request) {
	if r.decoding {
		w.received.remove(r)
	}
}

// member is a job in the batch. A run of steps changes no member, so it costs the same for any batch size.
type member struct {
	*request
	lastStep int64
}

// selection is a batch being formed: the first kept jobs of the present one, and picks from outside it.
type selection struct {
	kept  int
	picks []*request
	// width is what both take of the token budget. need is the memory for the newcomers among the picks.
	width, need int64
	newcomers   int
}

func newWholePrompt(r *replica) *wholePrompt {
	config := &r.sim.config
	w := &wholePrompt{replica: r, maxJobs: config.MaxNumSeqs, maxStarted: config.MaxNumSeqs, maxWidth: int64(config.MaxNumBatchedTokens)}
	w.rules = w
	return w
}

func (w *wholePrompt) waiting() int { return w.prompts.len() + w.suspended.len() + w.received.len() }
func (w *wholePrompt) backlog() int { return w.prompts.len() + w.received.len() }

func (*wholePrompt) reuse(*request) reuse { return reuse{} }
func (*wholePrompt) sharedTokens() int64  { return 0 }
func (w *wholePrompt) usage() float64     { return float64(w.used) / float64(w.capacity) }

// admit takes a request in, and reports whether it came with its KV cache.
func (w *wholePrompt) admit(r *request) (received bool) {
	r.place, r.decoding, r.claimed = inLine, r.received, 0
	if r.received {
		r.claimed = w.transferClaim(r)
	} else {
		w.prompts.push(r)
	}
	return r.received
}

func (w *wholePrompt) enqueue(r *request) {
	if w.admit(r) {
		w.received.push(r)
	}
	w.reconsider()
}

// reconsider forms a batch as soon as the step in progress, if any, has ended.
func (w *wholePrompt) reconsider() {
	if w.busy {
		w.cut()
	} else {
		w.resume()
	}
}

// claim is the memory that a request takes when its next job starts.
func (w *wholePrompt) claim(r *request) int64 {
	switch {
	case r.decoding:
		return w.tokensFor(r.input+r.output) - r.claimed
	case r.handsOff():
		return w.tokensFor(r.input + 1)
	}
	return w.tokensFor(w.rules.lengthBeforeDecode(r))
}

// tokensFor is the memory of a request of that length.
func (w *wholePrompt) tokensFor(length int64) int64 {
	f := &w.pool.footprint
	return length + f.fixed(length, f.chunk)*BlockTokens
}

// transferClaim is the memory that a request takes before its KV cache is sent here.
func (w *wholePrompt) transferClaim(r *request) int64 {
	return w.tokensFor(w.rules.lengthBeforeDecode(r))
}

func (w *wholePrompt) complete(steps int64) {
	w.step += steps
	w.context += steps * w.run.decodes
	if w.sim.observer.Token != nil {
		for _, m := range w.batch {
			if m.decoding {
				w.sim.emit(m.request)
			}
		}
	}
	if w.step < w.soonest {
		return
	}
	kept, soonest := w.batch[:0], int64(math.MaxInt64)
	for _, m := range w.batch {
		if m.lastStep == w.step {
			if !w.finishJob(m) {
				continue
			}
			m = w.startDecoding(m.request)
		}
		kept, soonest = append(kept, m), min(soonest, m.lastStep)
	}
	w.batch, w.soonest = kept, soonest
}

// finishJob ends a prefill or a decode, and reports whether the request stays in the batch to decode.
func (w *wholePrompt) finishJob(m member) (stays bool) {
	r := m.request
	if r.decoding {
		w.stopDecoding(m)
	} else {
		w.prefillDone(r)
		r.decoding = true
	}
	switch {
	case r.generated == r.output:
		w.used -= r.claimed
		w.sim.retire(r)
	case r.handsOff():
		w.sim.handOff(r)
	case w.rules.decodesNext(r):
		return true
	}
	w.started--
	return false
}

func (w *wholePrompt) startDecoding(r *request) member {
	w.context += r.input + r.generated - 1
	return member{r, w.step + r.output - r.generated}
}

func (w *wholePrompt) stopDecoding(m member) {
	m.generated = m.output - (m.lastStep - w.step)
	w.context -= m.input + m.generated - 1
}

func (w *wholePrompt) schedule() {
	w.beginBatch()
	w.pickInTurn()
	w.pickFrom(w.received.items())
	w.runBatch()
	if !w.busy && w.waiting() == 0 {
		w.drained()
	}
}

func (w *wholePrompt) beginBatch() { w.next = selection{picks: w.next.picks[:0]} }

// pickInTurn picks prompts, then the decodes that were suspended, and then those that were running.
func (w *wholePrompt) pickInTurn() {
	w.pickFrom(w.prompts.items())
	w.pickFrom(w.suspended.items())
	next := &w.next
	next.kept = max(0, min(len(w.batch), w.maxJobs-len(next.picks), int(w.maxWidth-next.width)))
	next.width += int64(next.kept)
}

// full reports whether the batch has no room for a job. A prompt wider than the budget runs alone.
func (w *wholePrompt) full(r *request) bool {
	jobs := w.next.kept + len(w.next.picks)
	return jobs == w.maxJobs || jobs > 0 && w.next.width+r.width() > w.maxWidth
}

// pickFrom picks jobs in order, up to the first that the batch or the memory has no room for.
func (w *wholePrompt) pickFrom(line []*request) {
	for _, r := range line {
		if w.full(r) || !r.picked && !w.pick(r) {
			return
		}
	}
}

func (w *wholePrompt) pick(r *request) (fits bool) {
	next := &w.next
	if r.place == inLine {
		need := w.claim(r)
		if w.used+next.need+need > w.capacity || w.started+next.newcomers == w.maxStarted {
			return false
		}
		next.need += need
		next.newcomers++
	}
	r.picked = true
	next.picks = append(next.picks, r)
	next.width += r.width()
	return true
}

// runBatch makes the selection the batch, with its survivors first, and starts it.
func (w *wholePrompt) runBatch() {
	if kept := w.next.kept; kept < len(w.batch) || kept == 0 {
		for _, m := range w.batch[kept:] {
			w.suspend(m)
		}
		w.setBatch(w.batch[:kept])
	}
	batch := timing.Batch{KeyLimit: w.pool.KeyLimit}
	for _, r := range w.next.picks {
		w.join(r)
		m := member{r, w.step + 1}
		if r.decoding {
			m = w.startDecoding(r)
		} else {
			batch.AddPrefill(r.input, 0)
		}
		w.batch, w.soonest = append(w.batch, m), min(w.soonest, m.lastStep)
	}
	load, steps := decodeLoad{sequences: int64(len(w.batch)) - batch.Prefills, context: w.context}, w.soonest-w.step
	if batch.KeyLimit > 0 {
		steps = min(steps, w.countShort(&load))
	}
	switch {
	case batch.Prefills > 0:
		batch.Decodes, batch.DecodeContext, batch.CappedDecodeContext = load.sequences, load.context, load.capped(batch.KeyLimit)
		w.startPrefill(&batch, 0)
	case load.sequences > 0:
		w.startDecodes(&load, &progress{}, steps)
	}
}

// countShort adds the decodes below the pool's KeyLimit to load, and returns the steps until one reaches it.
func (w *wholePrompt) countShort(load *decodeLoad) (steps int64) {
	steps = indefinitely
	for _, m := range w.batch {
		context := m.input + m.output - 1 - (m.lastStep - w.step)
		if m.decoding && context < w.pool.KeyLimit {
			load.short++
			load.shortContext += context
			steps = min(steps, w.pool.KeyLimit-context)
		}
	}
	return steps
}

func (w *wholePrompt) setBatch(batch []member) {
	w.batch, w.soonest = batch, math.MaxInt64
	for _, m := range batch {
		w.soonest = min(w.soonest, m.lastStep)
	}
}

func (w *wholePrompt) suspend(m member) {
	w.stopDecoding(m)
	m.place = suspended
	w.suspended.push(m.request)
	w.rules.displaced(m.request)
}

func (w *wholePrompt) join(r *request) {
	if r.place == inLine {
		claim := w.claim(r)
		w.used += claim
		r.claimed += claim
		r.prefillStart = w.sim.now
		w.started++
	}
	w.dequeue(r)
	r.place, r.picked, r.received = inBatch, false, false
}

// dequeue takes a request that is outside the batch off its queues.
func (w *wholePrompt) dequeue(r *request) {
	if r.place == suspended {
		w.suspended.remove(r)
		return
	}
	if !r.decoding {
		w.prompts.remove(r)
	}
	w.rules.leaveLine(r)
}

func (w *wholePrompt) drop(r *request) {
	if r.place == inBatch {
		i := slices.IndexFunc(w.batch, func(m member) bool { return m.request == r })
		w.stopDecoding(w.batch[i])
		w.setBatch(slices.Delete(w.batch, i, i+1))
	} else {
		w.dequeue(r)
	}
	if r.place != inLine {
		w.started--
	}
	w.used -= r.claimed
}

func (w *wholePrompt) reserve(r *request) bool {
	claim := w.transferClaim(r)
	if w.used+claim > w.capacity {
		return false
	}
	w.used += claim
	return true
}

func (w *wholePrompt) release(r *request) {
	w.used -= r.claimed
	if w.prompts.len() > 0 {
		w.reconsider()
	}
}
