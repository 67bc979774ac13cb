package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// fetchOrCompute returns the task's entry: from the store, from a worker, or by running the stage here.
func (t *task) fetchOrCompute(ctx context.Context) (e *entry, err error) {
	t.resolution, err = t.resolve(t.run.resolver, func(upstream *Instance) *Manifest { return t.run.tasks[upstream].provided })
	if err != nil {
		return nil, err
	}
	if err := t.addMissingReceipts(); err != nil {
		return nil, err
	}
	if !t.forced && !t.IsLive() {
		e := readEntry(t.run.store, t.recipe.digest())
		if e != nil && e.Build == Build() && e.intact(t.run.store) && t.changedSince(e, t.run.store) == "" {
			t.result.Status = Cached
			return e, nil
		}
	}
	t.emit(Event{Type: Started})
	t.result.Status = Ran
	if t.runsRemotely() {
		err = t.withoutSlot(func() error { e, err = t.computeRemotely(ctx); return err })
		return e, err
	}
	return t.compute(ctx)
}

// compute runs the stage here, and stores what it gives.
func (t *task) compute(ctx context.Context) (*entry, error) {
	started := time.Now()
	env := &Env{task: t, inputs: map[string][]Gathered{}, tables: map[string]*table.Table{}, subsets: map[string]pendingSubset{}}
	if err := t.loadInputs(env); err != nil {
		return nil, err
	}
	e := &entry{Manifest: Manifest{Recipe: t.recipe, Build: Build()}, Receipts: true}
	watched := t.watchedStates(t.run.store)
	err := t.call(ctx, env)
	if check, ok := errors.AsType[*CheckError](err); ok {
		e.FailedCheck = check.Message
	} else if err != nil {
		return nil, err
	}
	for path, stamp := range t.stamps {
		if !stamp.Matches(path) {
			return nil, fmt.Errorf("%s changed while it was being read; run again", path)
		}
	}
	e.Watched = t.settleWatched(env, watched)
	if err := t.save(ctx, env, e); err != nil {
		return nil, err
	}
	e.Seconds = time.Since(started).Seconds()
	if err := t.run.store.PutEntry(t.recipe.digest(), canonical(e)); err != nil {
		return nil, cannotWrite(err)
	}
	if env.scratch != "" {
		_ = os.RemoveAll(env.scratch) // gc removes what is left
	}
	return e, nil
}

// call runs the stage's own code, and keeps its finished units however it ends.
func (t *task) call(ctx context.Context, env *Env) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error in kind %s: %v\n%s", t.Kind.Name, r, debug.Stack())
		}
		for _, sweep := range env.sweeps {
			if flushErr := sweep.packs.Flush(); flushErr != nil {
				err = cannotWrite(flushErr)
			}
		}
	}()
	return t.stage.Run(ctx, env)
}

func (t *task) loadInputs(env *Env) error {
	for _, edge := range t.Edges {
		for _, upstream := range edge.From {
			input, err := t.run.tasks[upstream].read(edge.Port)
			if err != nil {
				return fmt.Errorf("input %s: %w", upstream.Name, err)
			}
			if why := (Layout{Columns: input.Table}).mismatch(edge.shapes); why != "" {
				return t.errorf(edge.Option, "%q %s", t.text(edge.Option), why)
			}
			env.inputs[edge.Option] = append(env.inputs[edge.Option], input)
		}
	}
	return nil
}
