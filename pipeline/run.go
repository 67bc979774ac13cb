package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/internal/study/store"
)

// DefaultOut is the folder for artefacts and the store.
const DefaultOut = "out"

// Options says how to run a study. The zero value runs whatever is out of date, here, on every processor.
type Options struct {
	Out          string
	Measurements string   // by default, "measurements" beside the spec
	Targets      []string // stages to run, with what they need; none means all
	Only         bool     // run just the targets, on stored inputs
	Force        bool     // recompute the targets even if they are stored
	Reuse        bool     // let Live stages use their measurements
	KeepGoing    bool     // after a failure, finish what does not depend on it
	Jobs         int
	Executor     Executor
	Events       func(Event) // called by one goroutine at a time
}

func (o Options) withDefaults(s *Study) Options {
	o.Out = cmp.Or(o.Out, DefaultOut)
	o.Measurements = cmp.Or(o.Measurements, filepath.Join(filepath.Dir(s.Path), "measurements"))
	if o.Jobs <= 0 {
		o.Jobs = runtime.GOMAXPROCS(0)
	}
	return o
}

func storeDir(out string) string { return filepath.Join(out, guard.StoreName) }

type run struct {
	study    *Study
	options  Options
	store    *store.Store
	resolver *resolver
	tasks    map[*Instance]*task
	nonce    string // tells this run's uncacheable work from any other's
	remote   *dispatcher

	slots    *semaphore.Weighted // --jobs
	stages   *semaphore.Weighted // those that hold their inputs, even while only their units have slots
	liveTurn *semaphore.Weighted
	eventsMu sync.Mutex

	used                 usedFiles
	residents            residents
	filesWithoutReceipts func() map[kindFile]bool
}

func newRun(study *Study, options Options) *run {
	r := &run{
		study: study, options: options, tasks: map[*Instance]*task{}, nonce: rand.Text(),
		slots: semaphore.NewWeighted(int64(options.Jobs)), liveTurn: semaphore.NewWeighted(1),
		stages: semaphore.NewWeighted(int64(options.Jobs)),
	}
	r.filesWithoutReceipts = sync.OnceValue(r.listFilesWithoutReceipts)
	return r
}

// Run brings the targets up to date, and returns a result for each instance involved, in the study's
// order. The error joins those of the failed stages and checks. A failed stage stops the run unless
// KeepGoing is set; a failed check stops only its dependants. Whatever finished is kept.
func (s *Study) Run(ctx context.Context, options Options) ([]*Result, error) {
	r := newRun(s, options.withDefaults(s))
	tasks, err := r.selectTasks()
	if err != nil {
		return nil, err
	}
	if err := preflight(tasks); err != nil {
		return nil, err
	}
	r.store, err = store.Open(ctx, storeDir(r.options.Out))
	if err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	defer r.store.Close()
	r.resolver = newResolver(s, r.store)

	group, groupCtx := errgroup.WithContext(ctx)
	if options.Executor != nil {
		r.remote = newDispatcher(groupCtx, r)
		defer r.remote.wait()
	}
	for _, t := range tasks {
		group.Go(func() error {
			t.execute(groupCtx)
			if t.result.Status == Failed && !options.KeepGoing {
				return t.result.Err
			}
			return nil
		})
	}
	_ = group.Wait() // each result has its own error
	r.removeStaleInstances()
	return collect(tasks, ctx.Err())
}

// selection returns the named instances, or all of them for no names.
func (s *Study) selection(names []string) ([]*Instance, error) {
	if len(names) == 0 {
		return s.Instances, nil
	}
	var selected []*Instance
	var errs spec.Errors
	for _, name := range names {
		found, err := s.Find(name)
		errs.Add(err)
		selected = append(selected, found...)
	}
	return selected, errs.Err()
}

func (r *run) selectTasks() ([]*task, error) {
	targets, err := r.study.selection(r.options.Targets)
	if err != nil {
		return nil, err
	}
	needed := ancestors(targets...)
	var tasks []*task
	for _, in := range r.study.Instances {
		if needed[in] {
			t := r.addTask(in)
			t.storedOnly = r.options.Only
			tasks = append(tasks, t)
		}
	}
	for _, in := range targets {
		t := r.tasks[in]
		t.storedOnly, t.forced = false, r.options.Force
		t.forcedByName = t.forced && len(r.options.Targets) > 0
	}
	return tasks, nil
}

func preflight(tasks []*task) error {
	var errs spec.Errors
	for _, t := range tasks {
		if live, ok := t.stage.(Live); ok && t.IsLive() && !t.storedOnly {
			if err := live.Preflight(t.measurements()); err != nil {
				errs.Add(t.errorf("", "%v", err))
			}
		}
	}
	return errs.Err()
}

func collect(tasks []*task, interrupted error) ([]*Result, error) {
	errs := []error{interrupted}
	var results []*Result
	for _, t := range tasks {
		if t.storedOnly {
			continue
		}
		results = append(results, &t.result)
		if t.result.Err != nil {
			errs = append(errs, fmt.Errorf("stage %s: %w", t.Name, t.result.Err))
		}
	}
	return slices.Clip(results), errors.Join(errs...)
}
