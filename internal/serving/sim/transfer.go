package sim

import (
	"time"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// handOff takes a finished prefill from its replica's batch. The KV cache stays there until it has been sent.
func (s *Simulation) handOff(r *request) {
	r.holder = nil
	s.offers.push(r) // The target's step ends first if it also ends now.
}

// offerTransfer starts a transfer, or queues it until its target has room.
func (s *Simulation) offerTransfer(r *request) {
	switch target := r.target; {
	case target.inbound.len() == 0 && target.policy.reserve(r):
		s.startTransfer(r, s.now-r.prefillStart)
	case s.config.Reference:
		s.scheduleRetry(r)
	case target.stalled > 0:
		// Replicas that each wait for room on the other would wait for ever. Recompute the prompt instead.
		s.totals.Preemptions++
		s.moveToTarget(r)
	default:
		r.source.stalled++
		target.inbound.push(r)
	}
}

// admitInbound starts the queued transfers that a replica now has room for.
func (s *Simulation) admitInbound(target *replica) {
	for target.inbound.len() > 0 && target.policy.reserve(target.inbound.front()) {
		r := target.inbound.pop()
		r.source.stalled--
		s.startTransfer(r, 0)
	}
}

// startTransfer sends a KV cache, all but the last layer of which could go during overlap unless it is pulled.
func (s *Simulation) startTransfer(r *request, overlap time.Duration) {
	link := s.config.Transfer
	whole := timing.Seconds(link.PerToken.Seconds() * r.source.pool.transferTokens(r.input)).Duration()
	if s.config.pulls() {
		overlap = 0
	}
	r.received = true
	s.timers.add(s.now+max(whole-overlap, whole/time.Duration(max(link.Layers, 1))), timer{kind: endTransfer, request: r})
}

func (s *Simulation) moveToTarget(r *request) {
	source := r.source
	r.leaveSource()
	source.policy.release(r)
	s.admitInbound(source)
	r.target.submit(r)
	if r.ended && r.holder != nil {
		r.holder.cancel(r)
	}
}
