// Package parallel spreads independent pieces of one computation over the processors.
package parallel

import (
	"runtime"
	"sync"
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

// InOrder is For with a second step: use gets what prepare made for each i, one call at a time and in order.
// So no more results are held than there are goroutines.
func InOrder[T any](n int, prepare func(i int) (T, error), use func(i int, prepared T) error) error {
	turn, next, failed := sync.NewCond(new(sync.Mutex)), 0, false
	return For(n, func(i int) error {
		prepared, err := prepare(i)
		turn.L.Lock()
		defer turn.L.Unlock()
		for next < i {
			turn.Wait()
		}
		if err == nil && !failed {
			err = use(i, prepared)
		}
		next, failed = next+1, failed || err != nil
		turn.Broadcast()
		return err
	})
}
