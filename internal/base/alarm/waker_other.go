//go:build !linux

package alarm

import "time"

// waker does nothing: elsewhere the runtime does not round its sleeps to milliseconds.
type waker struct{}

func (waker) set(time.Duration) {}

func (waker) close() {}
