package sim

import (
	"time"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
)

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
	return s.accept(s.clients.total+s.submitted-1, r.header(), intlist.Of(r.Blocks))
}

func (s *Simulation) accept(id int, from Header, blocks intlist.List) Ticket {
	input, output := int64(from.InputTokens), int64(from.OutputTokens)
	if input < 1 || output < 1 || input+output > int64(s.config.MaxModelLen) {
		s.report(id, Outcome{Due: s.now, End: s.now, PrefillReplica: Unplaced, DecodeReplica: Unplaced, Status: Rejected})
		return Ticket{ID: id}
	}
	r := s.newRequest()
	r.id, r.due, r.input, r.output, r.session = id, s.now, input, output, from.Session
	r.overhead = s.config.Main.Timing.Overhead(input)
	s.accepted++
	s.residence -= s.now
	r.sequence = s.accepted
	if id < len(s.clients.Priorities) {
		r.priority = s.clients.Priorities[id]
	}
	if size := int64(s.clients.BlockTokens); s.matchesBlocks() {
		r.blocks = blocks.Head(int((input + size - 1) / size))
	}
	if id < len(s.clients.CachedTokens) && s.config.PrefixCache && r.blocks.Len() == 0 {
		r.logged = min(s.clients.CachedTokens[id], from.InputTokens)
	}
	r.uncached = from.InputTokens - r.logged
	ticket := Ticket{ID: id, request: r, deadline: s.now + s.clients.Timeout}
	if s.clients.Timeout > 0 {
		s.deadlines.push(ticket)
	}
	if s.scaler != nil && len(s.scaler.serving) == 0 {
		s.scaler.held.push(r)
	} else {
		s.dispatch(r)
	}
	return ticket
}

func (s *Simulation) dispatch(r *request) {
	source, target := s.router.route(r)
	if s.apart {
		source.catchUp()
	}
	if r.output == 1 && !s.config.pulls() {
		target = source
	}
	r.assign(source, target)
	r.source.submit(r)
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
	if r.target == nil {
		r.ended = true
		s.report(r.id, Outcome{Due: r.due, End: s.now, PrefillReplica: Unplaced, DecodeReplica: Unplaced, Status: TimedOut})
		s.scaler.held.remove(r)
		s.recycle(r)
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
	s.recycle(r)
	if p := r.target; p.state == draining && p.requests == 0 {
		s.scaler.endDrain(p)
	}
}

func (s *Simulation) recycle(r *request) {
	s.residence += s.now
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
	s.ended++
	s.totals.Span = max(s.totals.Span, s.now)
	if s.observer.Ended != nil {
		s.observer.Ended(id, o)
	}
	if next, due, ok := s.clients.after(id, o.End); ok {
		s.timers.add(due, timer{kind: sendRequest, id: next})
	}
}
