// Package parallel spreads independent pieces of one computation over the processors.
package parallel

import (
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// For calls do for each i in [0, n) on up to GOMAXPROCS goroutines. It starts no further call after
// one fails, and returns the error of the lowest failing i, so that the error does not depend on timing.
func For(n int, do func(i int) error) error {
	workers := min(n, runtime.GOMAXPROCS(0))
	var (
		group  errgroup.Group
		next   atomic.Int64
		failed atomic.Bool
	)
	type failure struct {
		index int
		err   error
	}
	failures := make([]failure, workers)
	work := func(worker int) {
		for !failed.Load() {
			i := int(next.Add(1) - 1)
			if i >= n {
				return
			}
			if err := do(i); err != nil {
				failures[worker] = failure{i, err}
				failed.Store(true)
			}
		}
	}
	for worker := 1; worker < workers; worker++ {
		group.Go(func() error { work(worker); return nil })
	}
	work(0)
	_ = group.Wait()

	first := failure{index: n}
	for _, f := range failures {
		if f.err != nil && f.index < first.index {
			first = f
		}
	}
	return first.err
}

// Each is For, for work that cannot fail.
func Each(n int, do func(i int)) {
	_ = For(n, func(i int) error { do(i); return nil })
}
