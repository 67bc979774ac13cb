package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// task is an instance in one run.
type task struct {
	*Instance
	resolution
	run          *run
	forced       bool
	forcedByName bool        // and so may replace the user's files
	storedOnly   bool        // --only leaves it out, so it gives what is stored
	assigned     *assignment // in a worker, what it was sent to do
	sweepCalls   int
	units        UnitCount
	result       Result

	// Dependants may start once ready is closed, while the tables are still being written; provided is then
	// set, or nil if the task did not succeed. result is final once finished is closed.
	provided  *Manifest
	ready     chan struct{}
	readyOnce sync.Once
	finished  chan struct{}

	mu      sync.Mutex
	tables  map[string]*table.Table // in memory while there are readers, and room
	unsaved bool                    // the tables are only in memory
	saved   *Manifest               // unlike provided, it always has the tables' files
	readers int
}

func (r *run) addTask(in *Instance) *task {
	t := &task{
		Instance: in, run: r, result: Result{Instance: in, Dir: in.dir(r.options.Out)},
		ready: make(chan struct{}), finished: make(chan struct{}), tables: map[string]*table.Table{},
	}
	r.tasks[in] = t
	for _, upstream := range in.Upstream() {
		if producer := r.tasks[upstream]; producer != nil {
			producer.readers++
		}
	}
	return t
}

func (t *task) emit(e Event) {
	if t.run.options.Events == nil {
		return
	}
	e.Instance = t.Instance
	t.run.eventsMu.Lock()
	defer t.run.eventsMu.Unlock()
	t.run.options.Events(e)
}

func (t *task) measurements() Measurements {
	return Measurements{
		Dir: t.run.options.Measurements, Study: t.study.Name, Stage: t.Name,
		Reuse: t.run.options.Reuse, Force: t.forced,
	}
}

// release lets dependants go on, with m or, if it is nil, by skipping.
func (t *task) release(m *Manifest) {
	t.readyOnce.Do(func() {
		t.provided = m
		close(t.ready)
	})
}

// execute takes the task from waiting for its inputs to its final result.
func (t *task) execute(ctx context.Context) {
	t.result.store = t.run.store
	err := t.produce(ctx)
	switch {
	case err != nil && ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		t.result.Status = Cancelled
	case err != nil:
		t.result.Status, t.result.Err = Failed, err
	}
	for _, upstream := range t.Upstream() {
		t.run.tasks[upstream].doneReading()
	}
	for _, upstream := range t.Upstream() { // so that stages are reported in the order of the DAG
		<-t.run.tasks[upstream].finished
	}
	if !t.storedOnly {
		t.emit(Event{Type: Finished, Result: &t.result})
	}
	if t.succeeded() {
		t.release(t.result.Manifest)
	}
	t.release(nil)
	close(t.finished)
}

func (t *task) succeeded() bool {
	return t.result.Err == nil && t.result.Status != Cancelled && t.result.Manifest != nil
}

func (t *task) produce(ctx context.Context) error {
	if t.storedOnly {
		t.takeStored()
		return nil
	}
	if blocker := t.awaitUpstream(); blocker != nil {
		return t.skip(ctx, blocker)
	}
	if t.IsLive() {
		if err := t.run.liveTurn.Acquire(ctx, 1); err != nil {
			return err
		}
		defer t.run.liveTurn.Release(1)
	}
	if t.run.remote == nil { // stages that wait for a cluster must all be able to submit
		if err := t.run.stages.Acquire(ctx, 1); err != nil {
			return err
		}
		defer t.run.stages.Release(1)
	}
	return t.withSlot(ctx, func() error {
		e, err := t.fetchOrCompute(ctx)
		if err != nil {
			return err
		}
		t.markSaved(&e.Manifest)
		t.result.adopt(e)
		t.result.Current, t.result.Units = true, t.units
		return t.publish(&e.Manifest)
	})
}

// awaitUpstream returns a task that keeps this one from running, or nil.
func (t *task) awaitUpstream() *task {
	for _, upstream := range t.After {
		producer := t.run.tasks[upstream]
		<-producer.finished
		if notRun := producer.storedOnly && producer.result.Manifest == nil; !producer.succeeded() && !notRun {
			return producer
		}
	}
	for _, edge := range t.Edges {
		for _, upstream := range edge.From {
			producer := t.run.tasks[upstream]
			<-producer.ready
			if t.run.remote != nil { // workers read the store
				<-producer.finished
			}
			if producer.provided == nil {
				return producer
			}
		}
	}
	return nil
}

func (t *task) skip(ctx context.Context, blocker *task) error {
	<-blocker.finished
	switch {
	case blocker.storedOnly && blocker.result.Manifest == nil:
		return fmt.Errorf("--only needs a stored result of stage %s; run that first", blocker.Name)
	case blocker.storedOnly:
		return fmt.Errorf("the stored result of stage %s is a failed check: %w", blocker.Name, blocker.result.Err)
	case blocker.result.Status == Cancelled:
		return ctx.Err()
	case blocker.result.Status == Skipped:
		t.result.Reason = blocker.result.Reason
	default:
		t.result.Reason = blocker.Name + " failed"
	}
	t.result.Status = Skipped
	return nil
}

// takeStored gives what the store has for the spec as it is or, failing that, the stage's last result.
func (t *task) takeStored() {
	t.result = *t.survey(t.run.resolver, t.run.options.Out, func(upstream *Instance) *Result {
		producer := t.run.tasks[upstream]
		<-producer.finished
		return &producer.result
	})
	switch {
	case t.result.Manifest == nil || t.result.Current:
	case t.result.FromOtherOverrides():
		t.emit(Event{Type: Logged, Message: "last run with other --set values, but --only uses that result"})
	default:
		t.emit(Event{Type: Logged, Message: "out of date, but --only uses its last result"})
	}
}

// read returns a port for a dependant, from memory if it can.
func (t *task) read(port string) (Gathered, error) {
	defer t.run.residents.update(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	g, err := cmp.Or(t.saved, t.provided).gather(t.run.store, port, t.tables[port])
	g.Matrix, t.tables[port] = t.Matrix, g.Table
	return g, err
}

func (t *task) doneReading() {
	defer t.run.residents.update(t)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.readers--
	if t.readers == 0 {
		clear(t.tables)
	}
}
