package sim

import (
	"errors"
	"slices"
	"time"
)

// These bound the work of an autoscaler, which does not depend on the number of requests. Knative decides 16 million times a year.
const maxDecisions, maxStarts = 20_000_000, 1_000_000

// ErrRestless stops a simulation that has passed either of those.
var ErrRestless = errors.New("the simulation was stopped at the limit for an autoscaler, of 20000000 decisions or 1000000 replicas started")

// state is where a replica is in its life. All but a stopped one are paid for.
type state uint8

const (
	stopped state = iota
	// starting replicas serve nothing yet.
	starting
	serving
	// draining replicas get no new requests, and stop when they have finished those that they have.
	draining
)

// Scale is the size of an autoscaled pool from some time on.
type Scale struct {
	At                          time.Duration
	Starting, Serving, Draining int
}

// Replicas counts those that are paid for.
func (s Scale) Replicas() int { return s.Starting + s.Serving + s.Draining }

// controller decides how many replicas a pool should have. It is asked at time 0, and then when it says.
type controller interface {
	decide(now time.Duration, pool *scaler) (replicas int, next time.Duration)
}

// scaler starts and stops the replicas of the main pool as its controller wishes. Those that drain still
// have their GPUs, so no more than Autoscale.Max ever exist.
type scaler struct {
	*Autoscale
	sim        *Simulation
	controller controller
	wanted     int
	// decisions and starts count those so far.
	decisions, starts int

	// starting and serving are in order of age, and stopped is keyed by index.
	starting, serving []*replica
	stopped           heap[*replica]
	draining          int
	// held requests arrived while no replica was serving.
	held queue[*request]

	// scale is the latest size, and replicaSeconds what was paid for before it.
	scale          Scale
	replicaSeconds float64
	peak           int
}

func newScaler(s *Simulation) *scaler {
	a := s.config.Autoscale
	c := &scaler{Autoscale: a, sim: s, controller: a.newController(), wanted: a.initial(s.config.Main.Replicas)}
	for _, p := range s.replicas {
		if int(p.index) < c.wanted {
			s.serve(p)
			c.serving = append(c.serving, p)
		} else {
			c.stopped.push(int64(p.index), 0, p)
		}
	}
	c.scale.At = -1 // so that even an empty pool is reported
	c.record()
	s.timers.add(0, timer{kind: decideScale})
	return c
}

// current counts the replicas that are not leaving.
func (c *scaler) current() int { return len(c.starting) + len(c.serving) }

func (c *scaler) restless() bool { return c.decisions > maxDecisions || c.starts > maxStarts }

func (c *scaler) decide() {
	if c.sim.done() {
		return
	}
	c.decisions++
	replicas, next := c.controller.decide(c.sim.now, c)
	c.wanted = min(max(replicas, c.Min), c.Max)
	c.reconcile()
	c.sim.timers.add(next, timer{kind: decideScale})
}

// reconcile removes replicas in Kubernetes' order: those that are not ready, and then the newest.
func (c *scaler) reconcile() {
	for c.current() > c.wanted {
		if len(c.starting) > 0 {
			c.stop(popLast(&c.starting))
			continue
		}
		p := popLast(&c.serving)
		c.sim.router.remove(p)
		if p.requests == 0 {
			c.stop(p)
		} else {
			p.state = draining
			c.draining++
		}
	}
	for c.current() < c.wanted && len(c.stopped) > 0 {
		c.starts++
		p := c.stopped.remove(0)
		p.state, p.readyAt = starting, c.sim.now+c.Startup
		c.starting = append(c.starting, p)
		c.sim.timers.add(p.readyAt, timer{kind: endStartup})
	}
	c.record()
}

func popLast(replicas *[]*replica) *replica {
	last := len(*replicas) - 1
	p := (*replicas)[last]
	*replicas = (*replicas)[:last]
	return p
}

func (c *scaler) stop(p *replica) {
	p.state = stopped
	c.stopped.push(int64(p.index), 0, p)
}

// endDrain stops a draining replica whose last request has left.
func (c *scaler) endDrain(p *replica) {
	c.draining--
	c.stop(p)
	if !c.sim.done() {
		c.reconcile()
	}
}

// endStartup puts the replicas that are ready to work, with empty caches.
func (c *scaler) endStartup() {
	ready := 0
	for ready < len(c.starting) && c.starting[ready].readyAt <= c.sim.now {
		ready++
	}
	if ready == 0 || c.sim.done() {
		return
	}
	for _, p := range c.starting[:ready] {
		p.policy = p.newPolicy()
		c.sim.serve(p)
		c.serving = append(c.serving, p)
	}
	c.starting = slices.Delete(c.starting, 0, ready)
	c.record()
	for c.held.len() > 0 {
		c.sim.dispatch(c.held.pop())
	}
}

func (c *scaler) record() {
	now := Scale{c.scale.At, len(c.starting), len(c.serving), c.draining}
	if now == c.scale && now.At >= 0 {
		return
	}
	now.At = c.sim.now
	c.replicaSeconds = c.paidUntil(now.At)
	c.scale, c.peak = now, max(c.peak, now.Replicas())
	if observe := c.sim.observer.Scaled; observe != nil {
		observe(now)
	}
}

func (c *scaler) paidUntil(end time.Duration) (replicaSeconds float64) {
	return c.replicaSeconds + float64(float64(c.scale.Replicas())*(end-c.scale.At).Seconds())
}

// meanReplicas is over the time from 0 to end, which is no earlier than the latest change.
func (c *scaler) meanReplicas(end time.Duration) float64 {
	if c.scale.At == 0 {
		return float64(c.scale.Replicas())
	}
	return c.paidUntil(end) / end.Seconds()
}

// measure sums the metric over the serving replicas, as a scrape would find it now. Held requests count as waiting.
func (c *scaler) measure() (sum float64) {
	for _, p := range c.serving {
		switch c.Metric {
		case Concurrency:
			sum += float64(p.requests)
		case Waiting:
			sum += float64(p.policy.backlog())
		case KVUsage:
			sum += p.policy.usage()
		}
	}
	if c.Metric != KVUsage {
		sum += float64(c.held.len())
	}
	return sum
}
