package pipeline

import (
	"errors"
	"fmt"

	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Status is what became of an instance in a run, or what a run would do with it.
type Status string

// The statuses. A run gives the first five, and a survey Cached, Skipped and the last two.
const (
	Ran       Status = "ran"
	Cached    Status = "cached"
	Failed    Status = "failed"
	Skipped   Status = "skipped" // something upstream failed
	Cancelled Status = "cancelled"
	WillRun   Status = "will run"
	Waiting   Status = "depends on a result upstream"
)

// Result is an instance's state after a run or a survey.
type Result struct {
	*Instance
	Status   Status
	Reason   string // why it is Skipped or will run
	WaitsFor string // the stage upstream, if it is Waiting
	Err      error  // why it Failed, or its *CheckError

	// Manifest is nil if nothing is stored. After a survey it may be out of date: see Current.
	Manifest *Manifest
	Current  bool        // the manifest follows from the spec and data as they are, though maybe from another build
	Preview  *table.Grid // the top of the main table
	Seconds  float64     // what computing it took, now or when it was stored
	Units    UnitCount
	Dir      string // of its artefacts

	store *store.Store
}

// UnitCount says how many units a stage's sweeps had, and how many were not in the store.
type UnitCount struct {
	Total    int `json:"total"`
	Computed int `json:"computed"`
}

func (r *Result) adopt(e *entry) {
	r.Manifest, r.Preview, r.Seconds = &e.Manifest, e.Preview, e.Seconds
	if e.FailedCheck != "" {
		r.Err = &CheckError{e.FailedCheck}
	}
}

// Gather reads a port from the store.
func (r *Result) Gather(port string) (Gathered, error) {
	if r.Manifest == nil {
		return Gathered{}, fmt.Errorf("stage %s has not run, and has no stored result; run it first", r.Name)
	}
	g, err := r.Manifest.gather(r.store, port, nil)
	if err != nil {
		return g, fmt.Errorf("stage %s: %w", r.Name, err)
	}
	g.Matrix = r.Matrix
	return g, nil
}

// Table reads a port's table from the store.
func (r *Result) Table(port string) (*table.Table, error) {
	g, err := r.Gather(port)
	if err == nil && g.Table == nil {
		err = fmt.Errorf("stage %s gives files, not a table; they are in %s", r.Name, r.Dir)
	}
	return g.Table, err
}

// FailedCheck reports whether the stage worked, and its verdict was "no".
func (r *Result) FailedCheck() bool {
	_, failed := errors.AsType[*CheckError](r.Err)
	return failed
}

// EventType says what an Event reports.
type EventType string

// The events of a run. An instance that is cached or skipped is Finished without being Started.
const (
	Started    EventType = "started"
	Progressed EventType = "progress"
	Logged     EventType = "log"
	Finished   EventType = "finished"
)

// Event is news of one instance during a run.
type Event struct {
	Type        EventType
	Instance    *Instance
	Done, Total int     // Progressed
	Message     string  // Logged
	Result      *Result // Finished
}
