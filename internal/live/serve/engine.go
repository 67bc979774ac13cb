// Package serve plays a simulated cluster as an OpenAI-compatible server, in real time.
//
// The simulation's clock follows the wall clock, and each token is sent at its
// simulated time. A late wake-up delays that one token and never the
// simulation, so errors do not add up. Read engine.go first.
package serve

import (
	"context"
	"sync"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/alarm"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

// engine runs a simulation against the wall clock.
type engine struct {
	origin time.Time
	// changed wakes run when a request comes or goes.
	changed chan struct{}

	mu         sync.Mutex
	simulation *sim.Simulation
	replies    map[int]*reply
	meter      *meter
}

// reply is what the simulation has produced for a request that its handler has not yet taken.
type reply struct {
	request sim.Request
	ticket  sim.Ticket
	news    chan struct{}
	// Guarded by the engine's lock.
	tokens  []time.Duration
	cached  int32
	started bool // it has had a token
}

func newEngine(config sim.Config) (*engine, error) {
	e := &engine{origin: time.Now(), changed: make(chan struct{}, 1), replies: map[int]*reply{}, meter: newMeter(config)}
	var err error
	e.simulation, err = sim.New(config, &sim.Workload{BlockTokens: blockTokens}, sim.Observer{
		Token: func(id int, at time.Duration) {
			if r := e.replies[id]; r != nil {
				r.tokens, r.started = append(r.tokens, at), true
				signal(r.news)
			}
		},
		Ended: func(id int, o sim.Outcome) {
			if r := e.replies[id]; r != nil {
				r.cached = o.CachedTokens
				if o.Status == sim.OK {
					e.meter.record(r.request, o)
				}
			}
		},
	})
	return e, err
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// catchUp brings the simulation to the present. The caller holds the lock.
func (e *engine) catchUp() {
	_ = e.simulation.Advance(context.Background(), time.Since(e.origin)) // only a context can fail it
}

// run handles the simulation's events as they fall due, until ctx is done.
func (e *engine) run(ctx context.Context) {
	var timer alarm.Alarm
	defer timer.Close()
	for {
		e.mu.Lock()
		e.catchUp()
		next := e.origin.Add(e.simulation.Next())
		e.mu.Unlock()
		select {
		case <-timer.At(next):
		case <-e.changed:
		case <-ctx.Done():
			return
		}
	}
}

// generate runs a request that fits the context, and calls emit for each token
// at its time. It returns how much of the prompt was cached. If ctx ends or emit
// fails, the cluster drops the request, as a real one does when a client leaves.
func (e *engine) generate(ctx context.Context, request sim.Request, emit func(last bool) error) (cached int32, err error) {
	r := &reply{request: request, news: make(chan struct{}, 1)}
	e.mu.Lock()
	e.catchUp()
	r.ticket = e.simulation.Submit(request)
	e.replies[r.ticket.ID] = r
	e.mu.Unlock()
	signal(e.changed)
	defer func() {
		e.mu.Lock()
		e.catchUp()
		e.simulation.Cancel(r.ticket)
		delete(e.replies, r.ticket.ID)
		cached = r.cached
		e.mu.Unlock()
		signal(e.changed)
	}()

	var timer alarm.Alarm
	defer timer.Close()
	var due []time.Duration
	for left := request.OutputTokens; left > 0; {
		select {
		case <-r.news:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		e.mu.Lock()
		due, r.tokens = r.tokens, due[:0]
		e.mu.Unlock()
		for _, at := range due {
			if !timer.Wait(ctx, e.origin.Add(at)) {
				return 0, ctx.Err()
			}
			left--
			if err := emit(left == 0); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}
