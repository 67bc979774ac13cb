// Package alarm waits for a time to well within a millisecond.
//
// On Linux an idle Go program sleeps in whole milliseconds, so its timers are
// half a millisecond late on average. A client and a simulated server would each
// add that to every latency. An Alarm is an ordinary timer, with a kernel timer
// beside it that only wakes the runtime on time.
package alarm

import (
	"context"
	"time"
)

// Alarm is for one goroutine. Its zero value is ready to use; close it when done.
type Alarm struct {
	timer *time.Timer
	waker waker
}

// At returns a channel that delivers at the given time, and cancels any earlier call.
func (a *Alarm) At(at time.Time) <-chan time.Time {
	wait := time.Until(at)
	if a.timer == nil {
		a.timer = time.NewTimer(wait)
	} else {
		a.timer.Reset(wait)
	}
	if wait > 0 {
		a.waker.set(wait)
	}
	return a.timer.C
}

// Wait sleeps until the given time, and reports whether ctx is still live.
func (a *Alarm) Wait(ctx context.Context, at time.Time) bool {
	if time.Until(at) > 0 {
		select {
		case <-a.At(at):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// Close frees the timers.
func (a *Alarm) Close() {
	if a.timer != nil {
		a.timer.Stop()
	}
	a.waker.close()
}
