package sim

import "time"

// retries is the state of SplitwiseSim's way to wait for room, which is to try again every second.
type retries struct {
	pending int
	// fruitless counts consecutive failures with nothing else left to happen.
	fruitless int
}

func (s *Simulation) scheduleRetry(r *request) {
	s.retries.pending++
	s.timers.add(s.now+time.Second, timer{kind: retryTransfer, request: r})
}

func (s *Simulation) retryTransfer(r *request) {
	retries := &s.retries
	retries.pending--
	if r.target.policy.reserve(r) {
		retries.fruitless = 0
		s.startTransfer(r, 0)
		return
	}
	retries.fruitless++
	if len(s.timers.heap) > retries.pending || min(s.stepEnds.first().at, s.nextDeadline(), s.clients.next.Arrival) < Never {
		retries.fruitless = 0
	}
	// Once every waiting transfer has failed in a still cluster, it is deadlocked and they stay unfinished.
	if retries.fruitless <= retries.pending {
		s.scheduleRetry(r)
	}
}
