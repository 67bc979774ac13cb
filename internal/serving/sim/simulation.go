package sim

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// Never is later than any event: a century, which leaves room to add to it.
const Never = 100 * 365 * 24 * time.Hour

// MaxUnfinished bounds the requests in a cluster at one time, and so a simulation's memory.
const MaxUnfinished = 2_000_000

// ErrSwamped stops a simulation that has passed MaxUnfinished.
var ErrSwamped = errors.New("the simulation was stopped with more than 2000000 requests in the cluster at once, which is the limit")

// Observer hears of a simulation's progress. Any of its functions may be nil; none may call the simulation.
// The times that they receive include the front-end delay, so they can lie a little ahead of the clock.
type Observer struct {
	// Ended is called once for each request that ends.
	Ended func(id int, o Outcome)
	// Token is called for each output token. Setting it makes the simulation take one step at a time,
	// which is slower and gives the same outcomes.
	Token func(id int, at time.Duration)
	// Steps is called for each run of identical steps.
	Steps func(Steps)
}

// Steps is a run of consecutive steps with the same batch on one replica.
type Steps struct {
	Replica    int
	Start, End time.Duration
	Count      int64
	// Prefills, PrefillTokens and Decodes describe the batch of each step.
	Prefills, PrefillTokens, Decodes int64
}

// Simulation is a cluster part-way through a workload. It is not safe for concurrent use.
//
// At any one instant, steps end first, then their KV caches are offered for transfer, then timers fire,
// then clients give up, then requests arrive.
type Simulation struct {
	config   Config
	observer Observer
	clients  clients
	yield    *yield
	now      time.Duration

	replicas []*replica
	router   router
	// stepEnds holds the time at which each replica next needs attention.
	stepEnds tournament
	// offers holds the prefills that have ended at this instant, for another replica to decode.
	offers queue[*request]
	timers timers
	// deadlines is in order of time, because every client is equally patient.
	deadlines queue[Ticket]
	retries   retries

	// made holds every request that was allocated, and spare those that can be used again.
	made, spare []*request
	// unused is the rest of the latest allocation, which is of many requests.
	unused    []request
	submitted int
	totals    Totals
	// sent counts the workload's requests; peakQueue is the longest queue at the marks before the last.
	sent, peakQueue int
}

// New starts a simulation at time 0.
func New(c Config, w *Workload, o Observer) (*Simulation, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	s := &Simulation{config: c, observer: o, clients: newClients(w), yield: newYield(c.Speculation)}
	s.addReplicas(c.Main)
	s.addReplicas(c.Decode)
	s.stepEnds = newTournament(len(s.replicas))
	s.router = newRouter(c.Router, s.replicas[:c.Main.Replicas], s.replicas[c.Main.Replicas:])
	for busy := 0; busy < w.Concurrency && !s.clients.exhausted(); busy++ {
		s.timers.add(0, timer{kind: sendRequest, id: s.clients.take()})
	}
	return s, nil
}

// Totals describes the simulation so far.
func (s *Simulation) Totals() Totals { return s.totals }

// Unfinished yields each request that was sent and has not ended, with the earliest times that it can still have.
func (s *Simulation) Unfinished(yield func(id int, best Outcome) bool) {
	for _, r := range s.made {
		if !r.ended && !yield(r.id, Outcome{Due: r.due, FirstToken: cmp.Or(r.firstToken, s.now), End: max(r.firstToken, s.now)}) {
			return
		}
	}
}

// Next is the time of the next event, or Never.
func (s *Simulation) Next() time.Duration {
	return min(s.stepEnds.first().at, s.timers.next(), s.nextDeadline(), s.clients.next.Arrival)
}

// Advance handles every event up to and including the given time. Advance(ctx, Never) runs to the end.
func (s *Simulation) Advance(ctx context.Context, until time.Duration) error {
	until = min(until, Never-1)
	for events := 1; ; events++ {
		if events%64 == 0 && ctx.Err() != nil {
			return ctx.Err()
		} else if len(s.made) > MaxUnfinished {
			return ErrSwamped
		}
		step := s.stepEnds.first()
		for step.at > s.now && s.offers.len() > 0 {
			s.offerTransfer(s.offers.pop())
			step = s.stepEnds.first()
		}
		timer, deadline := s.timers.next(), s.nextDeadline()
		next := min(step.at, timer, deadline, s.clients.next.Arrival)
		if next > until {
			s.now = max(s.now, until)
			return nil
		}
		s.now = next
		switch next {
		case step.at:
			s.replicas[step.replica].wake()
		case timer:
			s.fire(s.timers.pop())
		case deadline:
			s.Cancel(s.deadlines.pop())
		default:
			s.send(s.clients.cursor, &s.clients.next)
			s.clients.take()
		}
	}
}

func (s *Simulation) nextDeadline() time.Duration {
	if s.deadlines.len() == 0 {
		return Never
	}
	return s.deadlines.front().deadline
}

func (s *Simulation) fire(t timer) {
	switch t.kind {
	case sendRequest:
		s.send(t.id, new(s.clients.Requests.At(t.id)))
	case retryTransfer:
		s.retryTransfer(t.request)
	case endTransfer:
		s.moveToTarget(t.request)
	}
}

// send submits one of the workload's requests, and watches whether the queue grows towards the end.
func (s *Simulation) send(id int, r *Request) {
	s.sent++
	switch total := s.clients.total; s.sent {
	case total:
		// A few requests a replica are waiting at any time in a healthy cluster.
		if waiting := s.waiting(); s.clients.Concurrency == 0 && waiting > max(s.peakQueue, 16, 4*len(s.replicas)) {
			s.totals.Backlog = waiting
		}
	case total * 3 / 4, total * 9 / 10:
		s.peakQueue = max(s.peakQueue, s.waiting())
	}
	s.accept(id, r)
}

func (s *Simulation) waiting() (requests int) {
	for _, r := range s.replicas {
		requests += r.policy.backlog() + r.inbound.len()
	}
	return requests
}

// Ticket identifies a request, to an Observer by its ID and to Cancel.
type Ticket struct {
	ID       int
	request  *request
	deadline time.Duration
}

// Submit sends a request at the time that the simulation has been advanced to, whatever its Arrival.
// If it is rejected, the observer hears so before Submit returns.
func (s *Simulation) Submit(r Request) Ticket {
	s.submitted++
	return s.accept(s.clients.total+s.submitted-1, &r)
}

func (s *Simulation) accept(id int, from *Request) Ticket {
	input, output := int64(from.InputTokens), int64(from.OutputTokens)
	if input < 1 || output < 1 || input+output > int64(s.config.MaxModelLen) {
		s.report(id, Outcome{Due: s.now, End: s.now, Status: Rejected})
		return Ticket{ID: id}
	}
	r := s.newRequest()
	r.id, r.due, r.input, r.output, r.session = id, s.now, input, output, from.Session
	r.overhead = s.config.Main.Timing.Overhead(input)
	if size := int64(s.clients.BlockTokens); size > 0 && s.config.PrefixCache {
		r.blocks = from.Blocks[:min(int64(len(from.Blocks)), (input+size-1)/size)]
	}
	ticket := Ticket{ID: id, request: r, deadline: s.now + s.clients.Timeout}
	if s.clients.Timeout > 0 {
		s.deadlines.push(ticket)
	}
	source, target := s.router.route(r)
	if output == 1 && !s.config.pulls() {
		target = source
	}
	r.assign(source, target)
	r.source.submit(r)
	return ticket
}

func (s *Simulation) newRequest() (r *request) {
	if n := len(s.spare); n > 0 {
		r, s.spare = s.spare[n-1], s.spare[:n-1]
		*r = request{}
		return r
	}
	if len(s.unused) == 0 {
		s.unused = make([]request, min(len(s.made)+8, 512))
	}
	r, s.unused = &s.unused[0], s.unused[1:]
	s.made = append(s.made, r)
	return r
}

// Cancel abandons a request now, as a client that times out does. It does nothing to one that has ended.
func (s *Simulation) Cancel(t Ticket) {
	r := t.request
	if r == nil || r.id != t.ID || r.ended {
		return
	}
	s.end(r, TimedOut, s.now)
	if r.holder != nil {
		r.holder.cancel(r)
	}
}

// emit records that a request has produced a token.
func (s *Simulation) emit(r *request) {
	if r.firstToken == 0 {
		r.firstToken = s.now + r.overhead
	}
	if s.observer.Token != nil && !r.ended {
		s.observer.Token(r.id, s.now+r.overhead)
	}
}

// retire takes a request that is complete, or was cancelled, out of the cluster.
func (s *Simulation) retire(r *request) {
	r.unassign()
	switch end, patience := s.now+r.overhead, s.clients.Timeout; {
	case r.ended:
	case patience > 0 && end > r.due+patience:
		s.end(r, TimedOut, r.due+patience)
	default:
		s.end(r, OK, end)
	}
	s.spare = append(s.spare, r)
}

func (s *Simulation) end(r *request, status Status, at time.Duration) {
	r.ended = true
	s.report(r.id, Outcome{
		Due: r.due, FirstToken: r.firstToken, End: at, CachedTokens: r.cached,
		PrefillReplica: r.prefillReplica, DecodeReplica: r.target.index, Status: status,
	})
}

func (s *Simulation) report(id int, o Outcome) {
	if s.observer.Ended != nil {
		s.observer.Ended(id, o)
	}
	if next, due, ok := s.clients.after(id, o.End); ok {
		s.timers.add(due, timer{kind: sendRequest, id: next})
	}
}
