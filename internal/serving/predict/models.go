package predict

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// share is the requests that the fleets of one model are offered.
type share struct {
	trace *Trace
	// model names the trace's model whose requests these are. It is empty if they are the whole trace.
	model   string
	caveats []results.Caveat
}

// asked is the models that a trace's requests name. A request that names none has the name "".
type asked struct {
	relational.Groups
	names []string
}

func modelsAsked(t *table.Table) (a asked) {
	c := t.Column(workload.Model)
	if c == nil || c.Type != table.String {
		return a
	}
	a.Groups = relational.GroupBy(table.New(c))
	for _, row := range a.First {
		a.names = append(a.names, c.Value(int(row)).Str)
	}
	return a
}

// isNamed reports whether a trace's name for a model stands for this one.
func isNamed(m *fleet.Model, name string) bool {
	if source, builtIn := catalog.BuiltInSource(name); builtIn && strings.EqualFold(source.Name, m.Name) {
		return true
	}
	return name != "" && (strings.EqualFold(name, m.Name) || strings.EqualFold(name, m.Repository))
}

// describe lists the first few of the names for which a test holds.
func (a asked) describe(among func(group int) bool) string {
	const mostNamed = 3
	var names []string
	for group, name := range a.names {
		if among(group) && name == "" {
			names = append(names, "no model")
		} else if among(group) {
			names = append(names, table.StringValue(name).Brief())
		}
	}
	slices.Sort(names)
	if more := len(names) - mostNamed; more > 0 {
		names = append(names[:mostNamed], readable.Count(more, "other"))
	}
	return english.WordSeries(names, "and")
}

// divideTrace gives each family the requests for its model, if the trace has several and names that one. Otherwise it gets them all.
func (s *Sweep) divideTrace() error {
	var a asked
	if !s.options.OneModel {
		a = modelsAsked(s.trace.Table)
	}
	shares, served := map[*fleet.Model]*share{}, make([]bool, len(a.names))
	for _, f := range s.configs.families {
		model := f.shared.Model
		if shares[model] == nil {
			own, err := s.shareOf(model, a, served)
			if err != nil {
				return err
			}
			shares[model] = own
		}
		f.share = shares[model]
	}
	if !slices.Contains(served, true) || !slices.Contains(served, false) {
		return nil
	}
	left := 0
	for group, size := range a.Sizes() {
		if !served[group] {
			left += int(size)
		}
	}
	unserved := results.Caveatf(results.OtherModels, "no config is for %s, so the answer leaves out %d of the trace's %d requests",
		a.describe(func(group int) bool { return !served[group] }), left, s.trace.Len())
	for _, own := range shares {
		if own.model != "" {
			own.caveats = append(own.caveats, unserved)
		}
	}
	return nil
}

// shareOf also marks the names that it serves.
func (s *Sweep) shareOf(model *fleet.Model, a asked, served []bool) (*share, error) {
	if len(a.names) < 2 {
		return &share{trace: s.trace}, nil
	}
	own := make([]bool, len(a.names))
	for group, name := range a.names {
		own[group] = isNamed(model, name)
		served[group] = served[group] || own[group]
	}
	if !slices.Contains(own, true) {
		return &share{trace: s.trace, caveats: []results.Caveat{results.Caveatf(results.OtherModels,
			"the trace's requests are for %s, and all of them were sent to %s", a.describe(func(int) bool { return true }), model.Name)}}, nil
	}
	if !slices.Contains(own, false) {
		return &share{trace: s.trace}, nil
	}
	keep := make([]bool, s.trace.Len())
	for row, group := range a.Of {
		keep[row] = own[group]
	}
	trace, err := NewTrace(s.trace.Table.Filter(keep, true), s.options.Clients)
	return &share{trace: trace, model: a.names[slices.Index(own, true)]}, err
}
