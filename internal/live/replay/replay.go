package replay

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/studyrunner/studyrunner/internal/base/alarm"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
)

const (
	// MaxPending is the most requests that can be open or waiting at once. A
	// probe that needs more falls behind, and so is invalid.
	MaxPending = 20_000
	// lead is how long before its arrival a request is built, so that building adds no lag.
	lead = 20 * time.Millisecond
	// watchInterval is the least time between two looks at whether to stop.
	watchInterval = 20 * time.Millisecond
	// watchRest is the time that the watcher rests, over the time that its last look took.
	watchRest = 50
	// A collection scans every stream's stacks, which with thousands open delays
	// sends for tens of milliseconds. Ballast that nothing touches makes collections
	// rare without changing the process's settings. A token leaves about garbagePerToken bytes.
	garbagePerToken = 512
	maxBallast      = 192 << 20
)

var errStopped = errors.New("the probe stopped early")

// Pacing says when requests are due and sent.
type Pacing struct {
	// Concurrency, if positive, closes the loop: arrival times are ignored, and a
	// request is due as soon as fewer than this many are under way.
	Concurrency int `json:"concurrency,omitempty"`
	// MaxInFlight, if positive, holds back requests that are due while this many
	// are open. The wait counts in their latency.
	MaxInFlight int `json:"max_in_flight,omitempty"`
	// Chained makes a turn due no sooner than Think after its session's previous turn ended.
	Chained bool          `json:"chained,omitempty"`
	Think   time.Duration `json:"think_ns,omitempty"`
	// Timeout runs from when a request was due.
	Timeout time.Duration `json:"timeout_ns"`
}

// Watcher looks at a probe in progress and says whether to stop it. now is a time
// before which nothing is missing from the requests, of which there are started.
type Watcher func(now time.Duration, started int, request func(i int) Request) (stop bool, err error)

// probe is one replay in progress.
type probe struct {
	client  *Client
	load    *Load
	pacing  Pacing
	salt    uint64
	origin  time.Time
	flights []flight
	started atomic.Int64        // no request at or above this index has begun
	slots   *semaphore.Weighted // nil without MaxInFlight
}

// Replay sends the load once, with prompts that no earlier probe has sent. watch may be nil.
func (c *Client) Replay(ctx context.Context, load *Load, pacing Pacing, watch Watcher) (*Recording, error) {
	p := &probe{client: c, load: load, pacing: pacing, salt: rand.Uint64(), flights: make([]flight, load.Len())}
	for i := range p.flights {
		p.flights[i] = flight{origin: &p.origin, asked: load.outputTokens[i], Request: unsent()}
	}
	if pacing.MaxInFlight > 0 {
		p.slots = semaphore.NewWeighted(int64(pacing.MaxInFlight))
	}
	ballast := make([]byte, int(min(maxBallast, garbagePerToken*stats.Sum(load.outputTokens))))
	defer runtime.KeepAlive(ballast)
	p.origin = time.Now().Add(lead)
	recording := &Recording{Date: p.origin.UTC(), Planned: load.Len()}
	finished := make(chan struct{})
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(finished)
		if pacing.Concurrency > 0 {
			p.closedLoop(running)
		} else {
			p.openLoop(running)
		}
		return nil
	})
	group.Go(func() (err error) {
		recording.Elapsed, err = p.watch(finished, watch)
		return err
	})
	err := group.Wait()
	recording.Stopped = errors.Is(err, errStopped)
	if err != nil && !recording.Stopped {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	offered := 0
	for i := range int(p.started.Load()) {
		f := &p.flights[i]
		recording.Requests = append(recording.Requests, f.Request)
		if f.Status != metrics.Unfinished || f.Due != Never && f.Due <= recording.Elapsed {
			offered = i + 1
		}
	}
	recording.Requests = recording.Requests[:offered]
	return recording, nil
}

// watch returns the time at which the probe finished, or was found fit to stop.
func (p *probe) watch(finished <-chan struct{}, watch Watcher) (time.Duration, error) {
	for rest := watchInterval; ; {
		select {
		case <-finished:
			return time.Since(p.origin), nil
		case <-time.After(rest):
		}
		if watch == nil {
			continue
		}
		now := time.Since(p.origin)
		stop, err := watch(now, int(p.started.Load()), func(i int) Request { return p.flights[i].snapshot() })
		if err != nil {
			return now, err
		}
		if stop {
			return now, errStopped
		}
		rest = max(watchInterval, watchRest*(time.Since(p.origin)-now))
	}
}

// openLoop starts each request at its arrival time, and returns when all have ended.
func (p *probe) openLoop(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(MaxPending)
	lastTurn := map[int32]turn{}
	for i := 0; i < len(p.flights) && p.sleepUntil(ctx, p.load.arrival(i)-lead); i++ {
		own, previous := turn{&p.flights[i], make(chan struct{})}, turn{}
		if session, ok := p.load.session(i); ok && p.chained() {
			previous, lastTurn[session] = lastTurn[session], own
		}
		p.start(i)
		group.Go(func() error {
			due := p.load.arrival(i)
			if previous.flight != nil {
				<-previous.ended
				due = max(due, previous.Ended+p.thinkTime(i))
			}
			p.fly(ctx, i, due, func() { close(own.ended) })
			return nil
		})
	}
	_ = group.Wait() // a request's failure is its status
}

func (p *probe) chained() bool { return p.pacing.Chained || p.load.thinkTimes != nil }

// thinkTime is the pause before request i, if it is a chained turn.
func (p *probe) thinkTime(i int) time.Duration {
	if p.load.thinkTimes != nil {
		return p.load.thinkTimes[i]
	}
	return p.pacing.Think
}

// turn lets the next request of a session wait for this one.
type turn struct {
	*flight
	ended chan struct{}
}

// closedLoop keeps Concurrency clients busy. With chained turns, a client stays with a session to its end.
func (p *probe) closedLoop(ctx context.Context) {
	var jobs [][]int
	jobOf := map[int32]int{}
	for i := range p.flights {
		session, ok := p.load.session(i)
		if job, seen := jobOf[session]; seen && ok && p.chained() {
			jobs[job] = append(jobs[job], i)
		} else {
			jobOf[session], jobs = len(jobs), append(jobs, []int{i})
		}
	}
	var group errgroup.Group
	clients := semaphore.NewWeighted(int64(p.pacing.Concurrency))
	for _, turns := range jobs {
		if !p.sleepUntil(ctx, 0) || clients.Acquire(ctx, 1) != nil {
			break
		}
		due := time.Since(p.origin)
		group.Go(func() error {
			for k, i := range turns {
				if k > 0 {
					due = p.flights[turns[k-1]].Ended + p.thinkTime(i)
				}
				p.start(i)
				p.fly(ctx, i, due, func() {
					if k == len(turns)-1 {
						clients.Release(1)
					}
				})
			}
			return nil
		})
	}
	_ = group.Wait() // a request's failure is its status
}

// start lets the watcher see request i.
func (p *probe) start(i int) {
	for seen := p.started.Load(); seen <= int64(i) && !p.started.CompareAndSwap(seen, int64(i)+1); {
		seen = p.started.Load()
	}
}

// fly takes request i from before it is due to its end, at which it calls ended.
func (p *probe) fly(ctx context.Context, i int, due time.Duration, ended func()) {
	if ctx.Err() != nil {
		ended()
		return
	}
	f := &p.flights[i]
	f.update(func(time.Duration) {
		f.Due = due
		if p.slots == nil {
			f.Ready = due
		}
	})
	ctx, cancel := context.WithDeadlineCause(ctx, p.origin.Add(due+p.pacing.Timeout), errTimeout)
	defer cancel()
	build := func() []byte { return p.client.body(p.load.prompt(i, p.salt), p.client.ruler) }

	// A request that may wait long, to think or for a slot, holds no body meanwhile.
	switch {
	case p.load.overlong(i):
		if p.sleepUntil(ctx, due) {
			f.update(func(now time.Duration) {
				f.Status, f.Ended, f.Error = metrics.Rejected, now, "longer than max_model_len"
			})
			ended()
			return
		}
	case p.slots != nil:
		if p.sleepUntil(ctx, due) && p.takeSlot(ctx, f) {
			p.client.exchange(ctx, f, build(), cancel, func() { p.slots.Release(1); ended() })
			return
		}
	case p.sleepUntil(ctx, due-lead):
		if body := build(); p.sleepUntil(ctx, due) {
			p.client.exchange(ctx, f, body, cancel, ended)
			return
		}
	}
	p.client.end(ctx, f, ctx.Err())
	ended()
}

// takeSlot waits until fewer than MaxInFlight requests are open.
func (p *probe) takeSlot(ctx context.Context, f *flight) bool {
	free := p.slots.TryAcquire(1)
	if !free && p.slots.Acquire(ctx, 1) != nil {
		return false
	}
	f.update(func(now time.Duration) {
		f.Ready = now
		if free {
			f.Ready = f.Due
		}
	})
	return true
}

// sleepUntil waits for a time from the probe's start, so that lateness never
// adds up. It reports whether ctx is still live.
func (p *probe) sleepUntil(ctx context.Context, at time.Duration) bool {
	var timer alarm.Alarm
	defer timer.Close()
	return timer.Wait(ctx, p.origin.Add(at))
}
