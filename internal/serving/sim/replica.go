package sim

import (
	"math"
	"time"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// policy decides what one replica runs. It calls back into its replica to start and cut runs.
type policy interface {
	// enqueue takes a new request, or one whose KV cache has arrived.
	enqueue(r *request)
	// complete applies the steps of the run that has just ended.
	complete(steps int64)
	// schedule starts the next run, if there is anything to run.
	schedule()
	// drop removes a request and frees its memory, between runs.
	drop(r *request)
	// reserve claims memory for a KV cache that is about to be sent here, if there is room.
	reserve(r *request) bool
	// release frees the memory of a KV cache that has been sent away.
	release(r *request)
	// waiting counts the work that is here and not running.
	waiting() int
	// backlog is waiting without the decodes that a prompt has displaced for a step or two.
	backlog() int
	// reuse says how much of the prompt the replica would not have to compute now.
	reuse(r *request) reuse
	// usage is the share of the KV cache that requests hold, and sharedTokens what they save by holding the same blocks.
	usage() float64
	sharedTokens() int64
}

// reuse counts the leading tokens of a prompt that are cached on the GPUs, those of them that running
// requests hold, and the further ones that are offloaded.
type reuse struct{ cached, inUse, offloaded int64 }

// replica is one server: its clock, its place in the cluster, and a policy.
type replica struct {
	// What routers see: assigned and unfinished requests; their prompt tokens plus one for each decode;
	// and the KV tokens that they will need.
	requests, load, booked int64
	// prompts sums those of the requests that it will decode, and uncached what it is expected to compute of the pending ones.
	prompts, uncached int64
	capacity          int64
	// rankings must hear when any of those changes.
	rankings rankings
	// stepsRanked means that they also read its queue and memory, which change whenever a run ends.
	stepsRanked bool

	sim    *Simulation
	index  int32
	state  state
	policy policy
	pool   *pool

	busy bool
	run  run
	// wakes is when the run ends, or Never.
	wakes time.Duration
	// cancelled requests leave when the current step ends.
	cancelled []*request
	// inbound requests wait for room here; stalled counts those that wait to leave here.
	inbound queue[*request]
	stalled int
	// borrower is set while the mixed_pool router has it out of its own pool.
	borrower *mixedPool
	// readyAt is when a starting replica will serve.
	readyAt time.Duration
}

// addPool adds that many replicas, all stopped.
func (s *Simulation) addPool(p Pool, replicas int, decodes bool) {
	shared := &pool{Pool: p, decodes: decodes, footprint: s.config.footprint(&p)}
	for range replicas {
		r := &replica{sim: s, index: int32(len(s.replicas)), capacity: p.KVTokens * int64(p.ranks()), pool: shared, wakes: Never}
		r.policy = r.newPolicy()
		s.replicas = append(s.replicas, r)
	}
}

func (p *replica) newPolicy() policy {
	engine, continuous := p.sim.config.Batching.engine()
	switch {
	case continuous:
		return newContinuous(p, engine)
	case p.sim.config.Reference:
		return newReferenceQueues(p)
	}
	return newWholePrompt(p)
}

// serve opens a replica to requests.
func (s *Simulation) serve(p *replica) {
	p.state = serving
	s.router.add(p)
}

func (p *replica) changed() {
	for _, k := range p.rankings {
		k.touch(p)
	}
}

func (p *replica) submit(r *request) {
	r.holder = p
	p.policy.enqueue(r)
	if p.stepsRanked {
		p.changed()
	}
}

func (p *replica) cancel(r *request) {
	p.cancelled = append(p.cancelled, r)
	if p.busy {
		p.cut()
	} else {
		p.resume()
	}
}

// wake ends the current run and starts the next.
func (p *replica) wake() {
	run := &p.run
	if observe := p.sim.observer.Steps; observe != nil {
		observe(Steps{
			Replica: int(p.index), Start: run.start, End: p.sim.now, Count: run.steps,
			Prefills: run.prefills, PrefillTokens: run.prefillTokens, Decodes: run.decodes,
		})
	}
	p.busy = false
	p.policy.complete(run.steps)
	p.resume()
}

// resume lets a replica that is between runs go on.
func (p *replica) resume() {
	for _, r := range p.cancelled {
		if r.holder == p {
			p.policy.drop(r)
			p.sim.retire(r)
		}
	}
	p.cancelled = p.cancelled[:0]
	p.policy.schedule()
	if p.stepsRanked {
		p.changed()
	}
	if !p.busy {
		p.run = run{}
		p.wakeAt(Never)
	}
	if p.inbound.len() > 0 {
		p.sim.admitInbound(p)
	}
}

// drained tells the cluster that the replica has nothing left.
func (p *replica) drained() {
	if p.borrower != nil {
		p.borrower.giveBack(p)
	}
}

// prefillDone records a prompt's first token, or the next token after a recomputation.
func (p *replica) prefillDone(r *request) {
	r.markPrefilled()
	if r.handsOff() && p.sim.config.pulls() {
		return // The token is thrown away.
	}
	r.generated++
	p.sim.emit(r)
}

// startPrefill starts one step that holds prompt tokens, after a wait for offloaded ones.
func (p *replica) startPrefill(b *timing.Batch, wait timing.Picos) {
	run := p.begin(p.pool.Timing.Prefill(*b) + wait)
	run.prefills, run.prefillTokens, run.decodes = b.Prefills, b.PrefillTokens, b.Decodes
	p.endAfter(1, run.carry+run.first)
}

// startDecodes starts up to that many steps of the same decodes. None may pass the pool's KeyLimit before the last.
func (p *replica) startDecodes(load *decodeLoad, pace *progress, steps int64) {
	cost := p.pool.decodeCost(load.sequences)
	run := p.begin(cost.At(load.context, load.capped(p.pool.KeyLimit)))
	run.growth = cost.PerToken*timing.Picos(load.sequences) + cost.PerCappedToken*timing.Picos(load.short)
	run.prefills, run.prefillTokens, run.decodes = 0, 0, load.sequences
	if pace.yield != nil {
		run.pace = *pace
	}
	if p.sim.observer.Token != nil {
		steps = 1
	}
	for steps > 1 && run.overflows(steps) {
		steps /= 2
	}
	p.endAfter(steps, run.elapsed(steps))
}

// begin starts a run whose first step takes that long.
func (p *replica) begin(first timing.Picos) *run {
	run := &p.run
	run.start, run.carry, run.first = p.sim.now, run.length%timing.PerNanosecond, max(first, timing.PerNanosecond)
	p.busy = true
	return run
}

func (p *replica) endAfter(steps int64, length timing.Picos) {
	p.run.steps, p.run.length = steps, length
	p.wakeAt(p.run.start + length.Duration())
}

func (p *replica) wakeAt(at time.Duration) {
	p.wakes = at
	if !p.sim.apart {
		p.sim.stepEnds.set(p.index, at)
	}
}

// stepsBegun counts the steps of the current run up to and including the one in progress.
func (p *replica) stepsBegun() int64 {
	if !p.busy {
		return 0
	}
	return p.run.begun(p.sim.now)
}

// cut ends the current run with the step in progress.
func (p *replica) cut() { p.cutTo(p.stepsBegun()) }

func (p *replica) cutTo(steps int64) {
	if steps < p.run.steps {
		p.endAfter(steps, p.run.elapsed(steps))
	}
}

// run is a series of steps with one batch, each longer than the first by growth for every token that a sequence has gained.
type run struct {
	start time.Duration
	// carry is the fraction of a nanosecond left over from the run before. It makes the end of
	// a step independent of how the steps were divided into runs.
	carry, first, growth timing.Picos
	pace                 progress
	// length is elapsed(steps).
	steps  int64
	length timing.Picos

	prefills, prefillTokens, decodes int64
}

func (r *run) elapsed(steps int64) timing.Picos {
	return r.carry + r.first*timing.Picos(steps) + r.growth*timing.Picos(r.pace.summed(steps))
}

func (r *run) overflows(steps int64) bool {
	if steps < 1<<12 && r.first < 1<<45 && r.growth < 1<<28 {
		return false
	}
	return float64(steps)*(float64(r.first)+float64(float64(r.pace.tokens(steps))*float64(r.growth))) > math.MaxInt64/4
}

// after is the time at which that many steps have ended.
func (r *run) after(steps int64) time.Duration { return r.start + r.elapsed(steps).Duration() }

// begun counts the steps up to and including the one in progress.
func (r *run) begun(now time.Duration) int64 {
	if r.steps == 1 {
		return 1
	}
	// Estimate in floats, then settle the answer in integers.
	t, first, growth := float64(now-r.start)*float64(timing.PerNanosecond), float64(r.first), float64(r.growth)*r.pace.mean()
	estimate := t / first
	if growth*estimate*estimate > first { // Growth adds up to half a step or more.
		estimate = 2 * t / (first + math.Sqrt(first*first+2*growth*t))
	}
	steps := min(int64(estimate)+1, r.steps)
	for steps < r.steps && r.after(steps) <= now {
		steps++
	}
	for steps > 1 && r.after(steps-1) > now {
		steps--
	}
	return steps
}

// pool is what the replicas of a Pool share.
type pool struct {
	Pool
	// decodes marks the decode pool of a split cluster.
	decodes   bool
	footprint footprint
	// decodeCosts remembers the timing model's answers, by batch size.
	decodeCosts []timing.DecodeCost
}

func (p *pool) decodeCost(sequences int64) timing.DecodeCost {
	for int64(len(p.decodeCosts)) <= sequences {
		p.decodeCosts = append(p.decodeCosts, timing.DecodeCost{})
	}
	cost := &p.decodeCosts[sequences]
	if cost.Base == 0 {
		*cost = p.Timing.Decode(sequences)
	}
	return *cost
}
