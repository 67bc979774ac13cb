// Package lock records a study's inputs and results in a file that is checked in, and compares two
// such records. A lock is sorted, and holds no time, absolute path or build.
package lock

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/studyrunner/studyrunner/internal/study/store"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Format is the newest lock format that this runner reads, and the one that it writes.
const Format = 1

// A table's rows are recorded if it is this small. A stage that gives an answer is allowed more.
const (
	maxCells      = 200
	maxAnswerRows = 100
)

// ErrNewer marks a lock from a later runner.
var ErrNewer = errors.New("upgrade the runner")

// Lock is the record of one study.
type Lock struct {
	Format int               `json:"format"`
	Study  string            `json:"study"`
	Stages map[string]*Stage `json:"stages"` // by instance
	// Tolerances has an entry for each column of the stages' Figures.
	Tolerances map[string]Tolerance `json:"tolerances,omitempty"`
}

// Stage is the record of one instance.
type Stage struct {
	pipeline.Settings
	Paths   map[string]string `json:"paths,omitempty"`  // by option
	Files   map[string]Files  `json:"files,omitempty"`  // by option
	Inputs  map[string]Input  `json:"inputs,omitempty"` // by option
	Outputs map[string]Output `json:"outputs,omitempty"`
	// Measured is set for a live stage and all that follows from one. Their figures vary from run to run,
	// so there are no Outputs, Rows holds only verdicts, and Figures those that are held to a tolerance.
	Measured    bool   `json:"measured,omitempty"`
	FailedCheck string `json:"failed_check,omitempty"`
	Rows        []Row  `json:"rows,omitempty"`
	Figures     []Row  `json:"figures,omitempty"`
}

// Files identifies what an option read: a file by its digest, or several by a digest of theirs.
type Files struct {
	Count  int          `json:"count"`
	Digest store.Digest `json:"digest"`
}

// Input is a reference, with the digest of what it gave unless that was measured.
type Input struct {
	From   string       `json:"from"`
	Digest store.Digest `json:"digest,omitempty"`
}

// Output identifies a port's content.
type Output struct {
	Rows   int          `json:"rows"`
	Digest store.Digest `json:"digest"`
}

// Row is a row of a stage's main table, without its nulls.
type Row map[string]table.Value

// OfSpec returns the part of a lock that needs no data.
func OfSpec(study *pipeline.Study) *Lock {
	l := &Lock{Format: Format, Study: study.Name, Stages: map[string]*Stage{}, Tolerances: map[string]Tolerance{}}
	for _, in := range study.Instances {
		stage := &Stage{Settings: in.Settings(), Paths: in.PathOptions(), Inputs: map[string]Input{}, Measured: in.IsLive()}
		stage.SeedName = "" // it is the stage's own name
		for _, edge := range in.Edges {
			stage.Inputs[edge.Option] = Input{From: in.Reference(edge)}
			stage.Measured = stage.Measured || l.Stages[edge.From[0].Name].Measured
		}
		stage.Measured = stage.Measured || l.mayReadMeasuredFiles(in)
		l.Stages[in.Name] = stage
	}
	return l
}

// mayReadMeasuredFiles reports whether the instance reads files after a measured stage, which may write them.
func (l *Lock) mayReadMeasuredFiles(in *pipeline.Instance) bool {
	return in.ReadsFiles() && slices.ContainsFunc(in.After, func(before *pipeline.Instance) bool { return l.Stages[before.Name].Measured })
}

// New returns the record of the current results. Of measured tables it keeps what measures names.
func New(study *pipeline.Study, results []*pipeline.Result, measures Measures) (*Lock, error) {
	l := OfSpec(study)
	current := map[string]*Stage{}
	for _, r := range results {
		if !r.Current {
			continue
		}
		stage := l.Stages[r.Name]
		stage.addInputs(r, l)
		if err := stage.addOutputs(r, measures.Verdicts, func(rows *table.Table) []Row { return l.figuresOf(rows, measures, study.Lock) }); err != nil {
			return nil, err
		}
		current[r.Name] = stage
	}
	l.Stages = current
	return l, nil
}

func (s *Stage) addInputs(r *pipeline.Result, l *Lock) {
	if !l.mayReadMeasuredFiles(r.Instance) {
		s.Files = map[string]Files{}
		for option, sources := range r.Manifest.Sources {
			if !r.IsLocked(option) {
				continue
			}
			s.Files[option] = Files{len(sources), combined(sources, func(s pipeline.SourceDigest) store.Digest { return s.Digest })}
		}
	}
	for _, edge := range r.Edges {
		if !l.Stages[edge.From[0].Name].Measured {
			digest := combined(r.Manifest.Inputs[edge.Option], func(i pipeline.InputDigest) store.Digest { return i.Digest })
			s.Inputs[edge.Option] = Input{r.Reference(edge), digest}
		}
	}
}

// combined returns one item's own digest, or a digest of several.
func combined[T any](items []T, digest func(T) store.Digest) store.Digest {
	if len(items) == 1 {
		return digest(items[0])
	}
	var all []byte
	for _, item := range items {
		all = append(all, digest(item)...)
	}
	return store.Sum(all)
}

func (s *Stage) addOutputs(r *pipeline.Result, verdictColumns []string, figuresOf func(*table.Table) []Row) error {
	s.FailedCheck = r.Manifest.FailedCheck
	if !s.Measured {
		s.Outputs = map[string]Output{}
		for _, port := range r.Manifest.Ports {
			s.Outputs[port.Name] = Output{port.Rows, port.Digest}
		}
	}
	main, decides := r.Manifest.Port(pipeline.Main), r.IsLive() || len(r.Manifest.Answers) > 0
	if !main.IsTable || !decides && (s.Measured || main.Rows > maxCells) {
		return nil
	}
	rows, err := r.Table(pipeline.Main)
	switch {
	case err != nil:
		return err
	case s.Measured:
		s.Figures = figuresOf(rows)
		rows = rows.Only(verdictColumns...)
		if len(rows.Columns()) == 0 {
			return nil
		}
	case rows.Len()*len(rows.Columns()) > maxCells && (!decides || rows.Len() > maxAnswerRows):
		return nil
	}
	for i := range rows.Len() {
		row := Row{}
		for _, cell := range rows.Record(i) {
			if cell.Value.Valid {
				row[cell.Name] = recordable(cell.Value)
			}
		}
		s.Rows = append(s.Rows, row)
	}
	return nil
}

// recordable cuts long text and lists; the table's digest still covers them.
func recordable(v table.Value) table.Value {
	if v.Type == table.String || v.Type == table.IntList {
		return table.StringValue(v.Brief())
	}
	return v
}

// Only returns the lock with just the stages of the results.
func (l *Lock) Only(results []*pipeline.Result) *Lock {
	part := *l
	part.Stages = map[string]*Stage{}
	for _, r := range results {
		if stage := l.Stages[r.Name]; stage != nil {
			part.Stages[r.Name] = stage
		}
	}
	return &part
}

// Read reads a lock file.
func Read(path string) (*Lock, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var l Lock
	err = json.Unmarshal(data, &l)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: not a lock: %w", path, 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	switch {
	case l.Format > Format:
		return nil, fmt.Errorf("%s has lock format %d, newer than this runner's %d; %w", path, l.Format, Format, ErrNewer)
	case err != nil:
		return nil, fmt.Errorf("%s is not a lock: %w", path, err)
	case l.Format < 1 || slices.Contains(slices.Collect(maps.Values(l.Stages)), nil):
		return nil, fmt.Errorf("%s is not a lock: its format or a stage is missing", path)
	}
	return &l, nil
}

// Encode returns the lock with one value to a line, so that a pull request shows what moved.
func (l *Lock) Encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(l)
	return text.Bytes(), err
}
