package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// maxInstances is how many instances of a matrix get pictures and answers of their own.
	maxInstances = 6
	// maxRows bounds the tables that are read to be listed or plotted row by row. Traces and outcomes
	// of any size are read, one at a time, and binned.
	maxRows = 1_000_000
)

// stored reads a surveyed study. A table that cannot be read counts as absent, and sets err.
type stored struct {
	study *pipeline.Study
	all   []*pipeline.Result
	// stages has the instances that have a stored result, by stage. None is empty.
	stages [][]*pipeline.Result
	err    error

	of      map[*pipeline.Instance]*pipeline.Result
	readers map[*pipeline.Instance][]*pipeline.Result // those with a stored result
	tables  map[string]*table.Table                   // by digest

	traffics map[*pipeline.Result]traffic
	bases    map[*pipeline.Result]string
	currency currency
	palette  *palette

	simulated int // requests in the traces on which headroom has been searched
}

func newStored(study *pipeline.Study, all []*pipeline.Result) *stored {
	s := &stored{
		study: study, all: all, tables: map[string]*table.Table{},
		traffics: map[*pipeline.Result]traffic{}, bases: map[*pipeline.Result]string{},
		of: map[*pipeline.Instance]*pipeline.Result{}, readers: map[*pipeline.Instance][]*pipeline.Result{},
	}
	for _, r := range all {
		s.of[r.Instance] = r
		if r.Manifest == nil {
			continue
		}
		for _, edge := range r.Edges {
			for _, from := range edge.From {
				s.readers[from] = append(s.readers[from], r)
			}
		}
		if last := len(s.stages) - 1; last >= 0 && s.stages[last][0].StageName == r.StageName {
			s.stages[last] = append(s.stages[last], r)
		} else {
			s.stages = append(s.stages, []*pipeline.Result{r})
		}
	}
	return s
}

func (s *stored) fail(err error) { s.err = cmp.Or(s.err, err) }

// instances lists those that have a result, of the given kinds or of all.
func (s *stored) instances(kinds ...string) []*pipeline.Result {
	return slices.DeleteFunc(slices.Concat(s.stages...), func(r *pipeline.Result) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, r.Kind.Name)
	})
}

// isLast reports whether nothing but checks and exports has read a stage.
func (s *stored) isLast(stage []*pipeline.Result) bool {
	passive := func(r *pipeline.Result) bool { return r.Kind.Name == "assert" || r.Kind.Name == "export" }
	return !passive(stage[0]) && !s.feeds(stage[0], func(r *pipeline.Result) bool { return !passive(r) })
}

// feeds reports whether a stored result that passes the test depends on r.
func (s *stored) feeds(r *pipeline.Result, test func(*pipeline.Result) bool) bool {
	seen := map[*pipeline.Result]bool{}
	for pending := slices.Clone(s.readers[r.Instance]); len(pending) > 0; pending = pending[1:] {
		if reader := pending[0]; test(reader) {
			return true
		} else if !seen[reader] {
			seen[reader] = true
			pending = append(pending, s.readers[reader.Instance]...)
		}
	}
	return false
}

// port is one stored output.
type port struct {
	*pipeline.Result
	name string
}

func (p port) info() pipeline.Port {
	if p.Result == nil || p.Manifest == nil {
		return pipeline.Port{}
	}
	return p.Manifest.Port(p.name)
}

func (p port) isSelection() bool { return p.Result != nil && p.Kind.Name == "select" }

// label is the port's reference, as `runner show` takes it.
func (p port) label() string { return inert(reference(p.Name, p.name)) }

func reference(stage, port string) string {
	return strings.TrimSuffix(stage+"."+port, "."+pipeline.Main)
}

// input returns what an option of r refers to, or the zero port.
func (s *stored) input(r *pipeline.Result, option string) port {
	for _, edge := range r.Edges {
		if edge.Option == option && len(edge.From) == 1 {
			return port{s.of[edge.From[0]], edge.Port}
		}
	}
	return port{}
}

// readAnySize returns a port's table, or nil if it has none. It keeps nothing.
func (s *stored) readAnySize(p port) *table.Table {
	if !p.info().IsTable {
		return nil
	}
	t, err := p.Table(p.name)
	s.fail(err)
	return t
}

// read returns a port's table, or nil if it has none or more than maxRows.
func (s *stored) read(r *pipeline.Result, name string) *table.Table {
	info := port{r, name}.info()
	if info.Rows > maxRows {
		return nil
	}
	digest := string(info.Digest)
	if _, known := s.tables[digest]; !known {
		s.tables[digest] = s.readAnySize(port{r, name})
	}
	return s.tables[digest]
}

// stacked returns a port of all of a stage's instances, with the matrix values as columns, or nil.
func (s *stored) stacked(stage []*pipeline.Result, name string) *table.Table {
	if storedRows(stage, name) > maxRows {
		return nil
	}
	var parts []pipeline.Gathered
	for _, r := range stage {
		if t := s.read(r, name); t != nil {
			parts = append(parts, pipeline.Gathered{Table: t, Matrix: r.Matrix})
		}
	}
	if parts == nil {
		return nil
	}
	t, err := pipeline.Stack(parts)
	if err != nil {
		return parts[0].Table // the instances' columns clash
	}
	return t
}

func storedRows(stage []*pipeline.Result, name string) (rows int) {
	for _, r := range stage {
		rows += port{r, name}.info().Rows
	}
	return rows
}

// option decodes an option as it was when the result was stored, which the spec may no longer say.
// It gives the zero value for one that is absent or has another type.
func option[T any](r *pipeline.Result, name string) (value T) {
	_ = json.Unmarshal(r.Manifest.Options[name], &value)
	return value
}

// params returns the parameters that a stored result's expressions saw.
func params(r *pipeline.Result) expr.Params {
	bound := expr.Params{}
	for name, encoded := range r.Manifest.Params {
		var value any
		_ = json.Unmarshal(encoded, &value) // the pipeline encoded it
		bound[name] = value
	}
	return bound
}

// columnsOf names the columns of a result's main table. It does not read a trace or a large table, but
// takes those of its preview, which a stage may narrow.
func (s *stored) columnsOf(r *pipeline.Result) []string {
	var previewed []string
	if r.Preview != nil {
		previewed = r.Preview.Header
	}
	if !isPerRequest(previewed) && r.Manifest.Port(pipeline.Main).Rows <= sheetRows {
		if t := s.read(r, pipeline.Main); t != nil {
			return t.Names()
		}
	}
	return previewed
}

func hasAll(columns []string, names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(columns, name) })
}

func isPerRequest(columns []string) bool {
	return hasAll(columns, workload.InputTokens, workload.OutputTokens) || isOutcomes(columns)
}

func isOutcomes(columns []string) bool { return hasAll(columns, "config", "status", "e2e_ms") }

func isResults(columns []string) bool {
	return hasAll(columns, "config", "requests_per_s") && !isOutcomes(columns)
}
