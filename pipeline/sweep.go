package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/studyrunner/studyrunner/internal/study/store"
)

// Unit is a piece of a stage's work that is cached on its own and may run on another machine.
type Unit struct {
	// Key tells the unit from every other in its sweep, in this run or any other. It must cover all
	// that the result takes from the sweep's varying options.
	Key string
	// Run returns the serialised result. It may run in another process, where the stage's Run has
	// been called afresh, so the result must be its only effect on the stage.
	Run func(ctx context.Context) ([]byte, error)
}

// Sweep caches and schedules a stage's units.
type Sweep struct {
	env   *Env
	packs *store.Packs
}

// errUnitsDone ends a stage in a worker, once the units that it was sent for are stored.
var errUnitsDone = errors.New("the assigned units are done")

// Sweep returns the cache shared by every run of this kind that differs from this one only in the given
// top-level options. With "configs" varying, for one, a wider grid computes only its new points.
// Results of a Live or forced stage are never taken from an earlier run.
func (e *Env) Sweep(varying ...string) (*Sweep, error) {
	packs, err := e.task.run.store.OpenPacks(e.task.sweepScope(varying))
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sweeps = append(e.sweeps, &Sweep{env: e, packs: packs})
	return e.sweeps[len(e.sweeps)-1], nil
}

// Memo returns the stored result for key, or computes and stores it. Units may call it, for the
// probes of a search.
func (s *Sweep) Memo(key string, compute func() ([]byte, error)) ([]byte, error) {
	if result, ok := s.packs.Get(key); ok {
		return result, nil
	}
	result, err := compute()
	if err != nil {
		return nil, err
	}
	return result, cannotWrite(s.packs.Put(key, result))
}

// Run computes those of the n units that are not stored, concurrently (for a Live stage, one at a time
// on each machine), and then passes each result to collect, in order. unit must be cheap and safe for
// concurrent use. Call Run from the stage's own goroutine, and return its error.
func (s *Sweep) Run(ctx context.Context, n int, unit func(i int) Unit, collect func(i int, result []byte) error) error {
	t := s.env.task
	t.sweepCalls++
	if t.assigned != nil && t.assigned.Sweep == t.sweepCalls {
		if err := s.compute(ctx, t.assigned.Units, unit, func(int) {}); err != nil {
			return err
		}
		return errUnitsDone
	}

	var missing []int
	for i := range n {
		if !s.packs.Has(unit(i).Key) {
			missing = append(missing, i)
		}
	}
	if err := s.fill(ctx, n, missing, unit); err != nil {
		return err
	}
	for i := range n {
		result, ok := s.packs.Get(unit(i).Key)
		if !ok {
			return fmt.Errorf("the result of unit %d of %d is missing from the store; run again", i+1, n)
		}
		if err := collect(i, result); err != nil {
			return err
		}
	}
	t.units.Total += n
	t.units.Computed += len(missing)
	return nil
}

// fill stores the results of the missing units, here or through the executor.
func (s *Sweep) fill(ctx context.Context, n int, missing []int, unit func(int) Unit) error {
	if len(missing) == 0 {
		return nil
	}
	var done atomic.Int64
	advance := func(units int) { s.env.Progress(n-len(missing)+int(done.Add(int64(units))), n) }
	advance(0)
	t := s.env.task
	if t.run.remote == nil {
		return s.compute(ctx, missing, unit, advance)
	}
	if err := s.packs.Flush(); err != nil { // workers may need what is memoised so far
		return cannotWrite(err)
	}
	return t.withoutSlot(func() error {
		err := t.runUnitsRemotely(ctx, missing, advance)
		if err != nil {
			return err
		}
		awaitVisible(ctx, func() bool { // Run reports a unit that never shows
			err = s.packs.Refresh()
			return err != nil || !slices.ContainsFunc(missing, func(i int) bool { return !s.packs.Has(unit(i).Key) })
		})
		return errors.Join(err, ctx.Err())
	})
}

// compute runs units here. Only a running unit holds a --jobs slot.
func (s *Sweep) compute(ctx context.Context, indices []int, unit func(int) Unit, advance func(units int)) error {
	t := s.env.task
	workers := min(len(indices), t.run.options.Jobs)
	if t.IsLive() {
		workers = 1
	}
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	work := func() error {
		for {
			position := int(next.Add(1) - 1)
			if position >= len(indices) {
				return nil
			}
			err := t.withSlot(ctx, func() error {
				u := unit(indices[position])
				_, err := s.Memo(u.Key, func() ([]byte, error) { return u.Run(ctx) })
				return err
			})
			if err != nil {
				return err
			}
			advance(1)
		}
	}
	return t.withoutSlot(func() error {
		for range workers {
			group.Go(work)
		}
		return group.Wait()
	})
}
