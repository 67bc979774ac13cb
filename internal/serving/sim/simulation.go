package sim

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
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
	// Scaled is called at time 0 and at each change, if the cluster autoscales.
	Scaled func(Scale)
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
	// scaler is nil for a cluster of fixed size.
	scaler *scaler
	// stepEnds holds the time at which each replica next needs attention.
	stepEnds tournament
	// apart is set during sendApart, which does without stepEnds.
	apart bool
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
	// accepted and ended count requests. residence sums the times at which they left the cluster, less those at which they entered.
	accepted, ended int64
	residence       time.Duration
}

// New starts a simulation at time 0.
func New(c Config, w *Workload, o Observer) (*Simulation, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	s := &Simulation{config: c, observer: o, clients: newClients(w, c.PrefixCache && w.BlockTokens > 0), yield: newYield(c.Speculation)}
	if c.Autoscale != nil {
		s.addPool(c.Main, c.Autoscale.Max, false)
	} else {
		s.addPool(c.Main, c.Main.Replicas, false)
		s.addPool(c.Decode, c.Decode.Replicas, true)
	}
	s.stepEnds = newTournament(len(s.replicas))
	s.router = s.newRouter()
	if c.Autoscale != nil {
		s.scaler = newScaler(s)
	} else {
		for _, p := range s.replicas {
			s.serve(p)
		}
	}
	for busy := 0; busy < w.Concurrency && !s.clients.exhausted(); busy++ {
		s.timers.add(0, timer{kind: sendRequest, id: s.clients.take()})
	}
	return s, nil
}

// Totals describes the simulation so far.
func (s *Simulation) Totals() Totals {
	t := s.totals
	t.MeanReplicas, t.PeakReplicas = float64(s.config.Main.Replicas), s.config.Main.Replicas
	if c := s.scaler; c != nil {
		t.MeanReplicas, t.PeakReplicas = c.meanReplicas(max(t.Span, c.scale.At)), c.peak
	}
	return t
}

// matchesBlocks reports whether prompts can find each other's blocks.
func (s *Simulation) matchesBlocks() bool { return s.config.PrefixCache && s.clients.BlockTokens > 0 }

// done reports whether every request of the workload has ended.
func (s *Simulation) done() bool { return s.ended >= int64(s.clients.total) }

// inFlight counts the requests in the cluster.
func (s *Simulation) inFlight() int { return len(s.made) - len(s.spare) }

// residenceSoFar integrates inFlight over time. It may wrap around, which leaves differences right.
func (s *Simulation) residenceSoFar() time.Duration {
	return s.residence + time.Duration(s.inFlight())*s.now
}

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
	if s.clients.next.Arrival <= until && s.independent() {
		s.sendApart(ctx, until)
	}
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
			if s.scaler != nil && s.scaler.restless() {
				return ErrRestless
			}
		case deadline:
			s.Cancel(s.deadlines.pop())
		default:
			s.sendNext()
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
		s.send(t.id, s.clients.Requests.At(t.id))
	case retryTransfer:
		s.retryTransfer(t.request)
	case endTransfer:
		s.moveToTarget(t.request)
	case decideScale:
		s.scaler.decide()
	case endStartup:
		s.scaler.endStartup()
	}
}

func (s *Simulation) sendNext() {
	s.send(s.clients.cursor, s.clients.next)
	s.clients.take()
}

// send submits one of the workload's requests, and watches whether the queue grows towards the end.
func (s *Simulation) send(id int, r Header) {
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
	var blocks intlist.List
	if s.matchesBlocks() {
		blocks = s.clients.Requests.Blocks(id)
	}
	s.accept(id, r, blocks)
}

func (s *Simulation) waiting() (requests int) {
	for _, r := range s.replicas {
		if s.apart {
			r.catchUp()
		}
		requests += r.policy.backlog() + r.inbound.len()
	}
	if s.scaler != nil {
		requests += s.scaler.held.len()
	}
	return requests
}
