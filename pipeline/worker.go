package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/internal/study/store"
)

// overridesVariable carries --set values to workers, since they may be secrets and tickets are files.
const overridesVariable = "STUDYRUNNER_OVERRIDES"

// ticket tells a worker what one element of a batch is.
type ticket struct {
	Build        string
	Nonce        string
	WorkingDir   string
	Spec         string
	Out          string
	Measurements string
	Reuse        bool
	Assignments  []assignment
}

// assignment is an instance to run whole or, if Sweep is set, some units of its Sweep-th sweep.
type assignment struct {
	Instance       string
	Recipe         store.Digest
	Program, After store.Digest         // the parts of the recipe that only the sender can tell
	Inputs         map[string]*Manifest // by instance
	Forced         bool
	Sweep          int
	Units          []int
}

// Work does one element of the batch in dir, and leaves its outcome there. It changes the process's
// working directory to that of the run that sent it. A stage's failure is an outcome, not an error.
func Work(ctx context.Context, kinds []Kind, dir string, element int) error {
	var tk ticket
	awaitVisible(ctx, func() bool { return readJSON(ticketPath(dir, element), &tk) == nil })
	if err := readJSON(ticketPath(dir, element), &tk); err != nil {
		return err
	}
	r, err := tk.open(ctx, kinds)
	if err == nil {
		defer r.store.Close()
	}
	outcomes := make([]outcome, len(tk.Assignments))
	for i, a := range tk.Assignments {
		outcomes[i] = outcomeOf(nil, err)
		if err == nil {
			outcomes[i] = outcomeOf(r.work(ctx, &a))
		}
	}
	if ctx.Err() != nil { // preempted or out of time: with no outcome, the element is sent again
		return ctx.Err()
	}
	return atomicfile.WriteBytes(outcomePath(dir, element), canonical(outcomes))
}

func (tk *ticket) open(ctx context.Context, kinds []Kind) (*run, error) {
	if tk.Build != Build() {
		return nil, errors.New("the worker's runner is not the build that started the run")
	}
	if err := os.Chdir(tk.WorkingDir); err != nil {
		return nil, err
	}
	var sets []string
	if err := json.Unmarshal([]byte(os.Getenv(overridesVariable)), &sets); err != nil {
		return nil, fmt.Errorf("the job did not inherit $%s: %w", overridesVariable, err)
	}
	study, err := Load(tk.Spec, kinds, sets...)
	if err != nil {
		return nil, err
	}
	r := newRun(study, Options{Out: tk.Out, Measurements: tk.Measurements, Reuse: tk.Reuse}.withDefaults(study))
	r.nonce = tk.Nonce
	r.store, err = store.Open(ctx, storeDir(tk.Out))
	if err != nil {
		return nil, err
	}
	r.resolver = newResolver(study, r.store)
	return r, nil
}

func (r *run) work(ctx context.Context, a *assignment) (*entry, error) {
	errChanged := errors.New("the spec or its data changed while the job was queued; run again")
	found, err := r.study.Find(a.Instance)
	if err != nil {
		return nil, errChanged
	}
	for _, edge := range found[0].Edges {
		for _, upstream := range edge.From {
			if a.Inputs[upstream.Name] == nil {
				return nil, errChanged
			}
			r.addTask(upstream).provided = a.Inputs[upstream.Name]
		}
	}
	t := r.addTask(found[0])
	t.forced, t.assigned = a.Forced, a
	t.resolution, err = t.resolve(r.resolver, func(upstream *Instance) *Manifest { return a.Inputs[upstream.Name] })
	if err != nil {
		return nil, err
	}
	t.recipe.Program, t.recipe.After = a.Program, a.After
	if t.recipe.digest() != a.Recipe {
		return nil, errChanged
	}
	var e *entry
	err = t.withSlot(ctx, func() (err error) {
		e, err = t.compute(ctx)
		return err
	})
	if errors.Is(err, errUnitsDone) {
		return nil, nil
	}
	return e, err
}

func ticketPath(dir string, element int) string {
	return filepath.Join(dir, fmt.Sprintf("%d.ticket", element))
}

func outcomePath(dir string, element int) string {
	return filepath.Join(dir, fmt.Sprintf("%d.outcome", element))
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// outcome is how an assignment ended; without a failure or an error, it is success.
type outcome struct {
	Entry     *entry      `json:"entry,omitempty"` // of an instance that ran whole; the store's may not show yet
	Failure   string      `json:"failure,omitempty"`
	SpecError *spec.Error `json:"spec_error,omitempty"`
}

func outcomeOf(e *entry, err error) outcome {
	if specErr, ok := errors.AsType[*spec.Error](err); ok {
		return outcome{SpecError: specErr}
	}
	if err != nil {
		return outcome{Failure: err.Error()}
	}
	return outcome{Entry: e}
}

func (o outcome) err() error {
	switch {
	case o.SpecError != nil:
		return o.SpecError
	case o.Failure != "":
		return errors.New(o.Failure)
	default:
		return nil
	}
}
