package sim

import (
	"context"
	"time"
)

// independent reports whether nothing that a replica does can affect another, a client or the order of what is observed.
func (s *Simulation) independent() bool {
	c, w := &s.config, s.clients.Workload
	return c.Router == RoundRobin && !c.Split() && c.Autoscale == nil &&
		w.Concurrency == 0 && w.Timeout == 0 && !w.ChainTurns &&
		s.observer.Steps == nil && s.observer.Token == nil
}

// sendApart sends the requests that arrive until then to independent replicas, each of which catches up only when it gets
// one. That spares the ordering of their events, and keeps one replica at a time in the processor's cache.
// It leaves events that are overdue, and stops early enough for Advance to count the unfinished requests exactly.
func (s *Simulation) sendApart(ctx context.Context, until time.Duration) {
	s.apart = true
	for s.clients.next.Arrival <= until && len(s.made) < MaxUnfinished/2 && (s.sent%64 != 0 || ctx.Err() == nil) {
		s.now = s.clients.next.Arrival
		s.sendNext()
	}
	s.apart = false
	for _, p := range s.replicas {
		p.wakeAt(p.wakes)
	}
}

// catchUp ends the runs that are overdue.
func (p *replica) catchUp() {
	s, now := p.sim, p.sim.now
	for p.wakes <= now {
		s.now = p.wakes
		p.wake()
	}
	s.now = now
}
