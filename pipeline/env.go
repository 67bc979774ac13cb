package pipeline

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxAnswerRows keeps an answer's table small enough to read at a glance.
const maxAnswerRows = 12

// Env is a running stage's view of the pipeline. Its methods are safe for concurrent use.
type Env struct {
	task   *task
	inputs map[string][]Gathered

	mu      sync.Mutex
	tables  map[string]*table.Table
	subsets map[string]pendingSubset
	files   []pendingFile
	remarks Remarks
	sweeps  []*Sweep
	scratch string
	preview []string
}

// Gathered is what one instance of a stage gave on a port: a table or files.
type Gathered struct {
	Matrix table.Record // empty outside a matrix
	Table  *table.Table
	Files  []InputFile
	Digest string
}

// InputFile is a file from another stage. It lies in the store: read it, but do not change it.
type InputFile struct{ Name, Path string }

type pendingFile struct {
	port, name string
	write      func(io.Writer) error
}

// Gathered returns what the option refers to: every instance for a kind that gathers, otherwise one.
// It returns nil for an absent option.
func (e *Env) Gathered(option string) []Gathered { return e.inputs[option] }

// Input returns the table that the option refers to, or nil for an absent option.
func (e *Env) Input(option string) *table.Table {
	if len(e.inputs[option]) == 0 {
		return nil
	}
	return e.inputs[option][0].Table
}

// Sources returns the files declared for the option, as they were listed for the key.
func (e *Env) Sources(option string) []Source { return e.task.sources[option] }

// Expr compiles the expression in an option, which Plan declared, for tables with t's columns.
// It returns nil for an absent option. Its error is a spec error.
func (e *Env) Expr(option string, t *table.Table) (*expr.Program, error) {
	if e.task.node.At(option) == nil {
		return nil, nil
	}
	return e.task.compile(option, t)
}

// Params returns the parameters that the stage's declared expressions use.
func (e *Env) Params() expr.Params { return e.task.bound }

// Errorf returns a spec error at the option, for a mistake that only the data reveals.
func (e *Env) Errorf(option, format string, args ...any) error {
	return e.task.errorf(option, format, args...)
}

// SetTable gives a port its table.
func (e *Env) SetTable(port string, t *table.Table) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tables[port] = t
}

// SetFile adds a file to a port of files, or beside the ports if port is "". The name is a relative path
// with forward slashes. The pipeline calls write once, after Run returns.
func (e *Env) SetFile(port, name string, write func(io.Writer) error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.files = append(e.files, pendingFile{port, name, write})
}

// Scratch returns an empty folder for this run of the stage. It is removed when the stage succeeds,
// and otherwise kept until gc, so an error may point into it.
func (e *Env) Scratch() (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var err error
	if e.scratch == "" {
		e.scratch, err = e.task.run.store.Scratch()
	}
	return e.scratch, cannotWrite(err)
}

// Notef records what the stage understood or did, in a line. Notes, warnings and answers are stored
// with the outputs and shown again on a hit, so they must not hold times, nor come in a varying order.
func (e *Env) Notef(format string, args ...any) { e.remark(&e.remarks.Notes, format, args) }

// Warnf records something that the user should know before trusting the output.
func (e *Env) Warnf(format string, args ...any) { e.remark(&e.remarks.Warnings, format, args) }

func (e *Env) remark(list *[]string, format string, args []any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if text := fmt.Sprintf(format, args...); !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

// Answer records a result for the end of the run: sentences, and under them the top of t unless it is nil.
func (e *Env) Answer(text string, t *table.Table) {
	answer := Answer{Text: text}
	if t != nil && t.Len() > 0 {
		answer.Table = t.Grid(maxAnswerRows)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.remarks.Answers = append(e.remarks.Answers, answer)
}

// Preview names the columns to show when a run ends with this stage's main table, if that is too wide to
// show whole. Those that it lacks are left out.
func (e *Env) Preview(columns ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.preview = columns
}

// Logf tells the user now what a long stage is doing. It is not stored.
func (e *Env) Logf(format string, args ...any) {
	e.task.emit(Event{Type: Logged, Message: fmt.Sprintf(format, args...)})
}

// Progress tells the user that done of total steps are over.
func (e *Env) Progress(done, total int) {
	e.task.emit(Event{Type: Progressed, Done: done, Total: total})
}

// Measurements is for Live stages.
func (e *Env) Measurements() Measurements { return e.task.measurements() }

// DigestFile is for a Live stage that learns only from its inputs which files it depends on. It returns a
// digest of the content, which is remembered for a large file, and when the file was last written or moved.
func (e *Env) DigestFile(path string) (digest string, changed time.Time, err error) {
	sum, stamp, err := e.task.run.store.DigestFile(path)
	return string(sum), stamp.Changed(), err
}
