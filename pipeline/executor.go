package pipeline

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
)

// Executor runs work on other machines that share the file system and have the same runner.
type Executor interface {
	// Elements returns into how many elements a batch of the given number of pieces should be split.
	// Light pieces, a sweep's candidates, may take only milliseconds each.
	Elements(pieces int, light bool) int
	// Execute has [Work] called for each element of the batch, and returns once Batch.Done holds for all,
	// or it gives up. If ctx ends first, it stops the elements.
	Execute(ctx context.Context, batch Batch) error
}

// Batch is work for an Executor.
type Batch struct {
	Name     string
	Dir      string // absolute; the argument of Work, and a place for the executor's logs
	Elements int
	Env      []string // NAME=value, for each element; it may hold secrets, so it must not be written down
	// Done reports whether an element has left its outcome in the store.
	Done func(element int) bool
}

// gatherTime is how long instances that become ready one by one are collected into one batch.
const gatherTime = 300 * time.Millisecond

// FileSystemLag is how long a file that one machine wrote may stay hidden from another. NFS remembers that
// a file was missing for up to a minute.
const FileSystemLag = 2 * time.Minute

// awaitVisible polls until visible holds, and reports whether it did within FileSystemLag.
func awaitVisible(ctx context.Context, visible func() bool) bool {
	const poll = 250 * time.Millisecond
	for deadline := time.Now().Add(FileSystemLag); !visible(); time.Sleep(poll) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (t *task) runsRemotely() bool {
	// A Live stage stays here, so that its instances take turns; its units still go out.
	return t.run.remote != nil && !t.IsLive() && len(t.Matrix) > 0 && (t.ownMatrix || t.Kind.Heavy)
}

func (t *task) assignment() assignment {
	a := assignment{Instance: t.Name, Recipe: t.recipe.digest(), Program: t.recipe.Program, After: t.recipe.After, Forced: t.forced, Inputs: map[string]*Manifest{}}
	for _, edge := range t.Edges {
		for _, upstream := range edge.From {
			offer := t.run.tasks[upstream].result.Manifest
			if offer == nil { // it could not be stored, which the worker will report
				offer = &Manifest{}
			}
			a.Inputs[upstream.Name] = &Manifest{Ports: offer.Ports, Files: offer.Files}
		}
	}
	return a
}

// runUnitsRemotely assigns the units round-robin, since neighbours in a grid cost about the same.
func (t *task) runUnitsRemotely(ctx context.Context, units []int, advance func(units int)) error {
	elements := make([][]assignment, t.run.options.Executor.Elements(len(units), !t.IsLive()))
	for i := range elements {
		a := t.assignment()
		a.Sweep = t.sweepCalls
		for position := i; position < len(units); position += len(elements) {
			a.Units = append(a.Units, units[position])
		}
		elements[i] = []assignment{a}
	}
	var failure error
	err := t.run.remote.execute(ctx, t.StageName, elements, func(element int, outcomes []outcome) {
		advance(len(elements[element][0].Units))
		if failure == nil {
			failure = outcomes[0].err()
		}
	})
	return errors.Join(failure, err)
}

func (t *task) computeRemotely(ctx context.Context) (*entry, error) {
	got := <-t.run.remote.enqueue(t)
	if got.err != nil {
		return nil, errors.Join(got.err, ctx.Err())
	}
	if got.entry == nil || !awaitVisible(ctx, func() bool { return got.entry.intact(t.run.store) }) {
		return nil, errors.Join(errors.New("the worker finished, but its result is not in the store"), ctx.Err())
	}
	return got.entry, nil
}

// dispatcher turns a run's remote work into batches.
type dispatcher struct {
	ctx   context.Context
	run   *run
	group errgroup.Group

	mu      sync.Mutex
	waiting map[string][]queued // by stage
}

type queued struct {
	assignment assignment
	done       chan reply
}

// reply is what came of an instance that was sent out.
type reply struct {
	entry *entry
	err   error
}

func newDispatcher(ctx context.Context, r *run) *dispatcher {
	return &dispatcher{ctx: ctx, run: r, waiting: map[string][]queued{}}
}

func (d *dispatcher) wait() { _ = d.group.Wait() }

// enqueue adds an instance to its stage's next batch. The channel gives its outcome.
func (d *dispatcher) enqueue(t *task) <-chan reply {
	item := queued{t.assignment(), make(chan reply, 1)}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.waiting[t.StageName] == nil {
		d.group.Go(func() error { d.send(t.StageName, d.gather(t.StageName)); return nil })
	}
	d.waiting[t.StageName] = append(d.waiting[t.StageName], item)
	return item.done
}

// gather takes a stage's waiting instances once no more are coming in.
func (d *dispatcher) gather(stage string) []queued {
	for seen := -1; ; {
		d.mu.Lock()
		items := d.waiting[stage]
		if len(items) == seen || d.ctx.Err() != nil {
			delete(d.waiting, stage)
			d.mu.Unlock()
			return items
		}
		seen = len(items)
		d.mu.Unlock()
		time.Sleep(gatherTime)
	}
}

func (d *dispatcher) send(stage string, items []queued) {
	elements := make([][]assignment, d.run.options.Executor.Elements(len(items), false))
	for i, item := range items {
		elements[i%len(elements)] = append(elements[i%len(elements)], item.assignment)
	}
	answered := make([]bool, len(items))
	err := d.execute(d.ctx, stage, elements, func(element int, outcomes []outcome) {
		for position, o := range outcomes {
			i := position*len(elements) + element
			items[i].done <- reply{o.Entry, o.err()}
			answered[i] = true
		}
	})
	for i, item := range items {
		if !answered[i] {
			item.done <- reply{err: err}
		}
	}
}

// execute runs one batch, and calls finished once for each element that leaves its outcomes.
func (d *dispatcher) execute(ctx context.Context, name string, elements [][]assignment, finished func(int, []outcome)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir, err := d.writeTickets(elements)
	if err != nil {
		return cannotWrite(err)
	}
	done := make([]bool, len(elements))
	err = d.run.options.Executor.Execute(ctx, Batch{
		Name: d.run.study.Name + "." + name, Dir: dir, Elements: len(elements),
		Env: []string{overridesVariable + "=" + string(canonical(d.run.study.sets))},
		Done: func(element int) bool {
			var outcomes []outcome
			if !done[element] && readJSON(outcomePath(dir, element), &outcomes) == nil && len(outcomes) == len(elements[element]) {
				done[element] = true
				finished(element, outcomes)
			}
			return done[element]
		},
	})
	if err == nil && slices.Contains(done, false) {
		err = errors.New("the executor returned before its work was done")
	}
	if err == nil {
		_ = os.RemoveAll(dir) // after a failure its logs stay, until gc
	}
	return err
}

func (d *dispatcher) writeTickets(elements [][]assignment) (string, error) {
	dir, err := d.run.store.Scratch()
	if err != nil {
		return "", err
	}
	workingDir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	options := d.run.options
	for i, assignments := range elements {
		err := atomicfile.WriteBytes(ticketPath(dir, i), canonical(ticket{
			Build: Build(), Nonce: d.run.nonce, WorkingDir: workingDir, Spec: d.run.study.Path,
			Out: options.Out, Measurements: options.Measurements, Reuse: options.Reuse, Assignments: assignments,
		}))
		if err != nil {
			return "", err
		}
	}
	return dir, nil
}
