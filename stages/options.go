package stages

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// textList is an option that is a list of strings, or a single one.
type textList = option.List

// itemOptions returns the path of each item of a textList option.
func itemOptions(p *pipeline.Planner, option string, items textList) []string {
	if len(items) == 1 && !p.Has(option+"/0") {
		return []string{option}
	}
	paths := make([]string, len(items))
	for i := range paths {
		paths[i] = option + "/" + strconv.Itoa(i)
	}
	return paths
}

// keyPairs is an option that names key columns: as a textList if two tables call them the same, or else as a
// mapping from ours to theirs.
type keyPairs struct{ ours, theirs textList }

func (k *keyPairs) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		err := json.Unmarshal(data, &k.ours)
		k.theirs = k.ours
		return err
	}
	var pairs map[string]string
	err := json.Unmarshal(data, &pairs)
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		k.ours, k.theirs = append(k.ours, name), append(k.theirs, pairs[name])
	}
	return err
}

// planCondition declares an expression that must be true or false.
func planCondition(p *pipeline.Planner, option string, over pipeline.Layout) {
	if program := p.Expr(option, over); program != nil {
		if _, err := program.Test(over.Columns); err != nil {
			p.Errorf(option, "%v", err)
		}
	}
}

// compileFor compiles a declared expression for a stage's input. The columns of an input without rows are
// taken as null, since a file with only a header says nothing of their types.
func compileFor(env *pipeline.Env, option string, input *table.Table) (*expr.Program, error) {
	if input.Len() > 0 {
		return env.Expr(option, input)
	}
	nulls := make([]*table.Column, len(input.Columns()))
	for i, c := range input.Columns() {
		nulls[i] = table.Repeat(c.Name, table.NullOf(c.Type), 1)
	}
	return env.Expr(option, table.New(nulls...))
}

// testCondition evaluates what planCondition declared.
func testCondition(env *pipeline.Env, option string, t *table.Table) (*expr.Program, []bool, error) {
	program, err := compileFor(env, option, t)
	if program == nil {
		return nil, nil, err
	}
	if _, err := program.Test(t.Head(0)); err != nil && program.Type() != table.Bool {
		return nil, nil, env.Errorf(option, "%v", err)
	}
	met, err := program.Test(t)
	return program, met, err
}

// planColumns checks the columns that an option names, if the layout is known.
func planColumns(p *pipeline.Planner, option string, over pipeline.Layout, names ...string) {
	for _, name := range names {
		if over.Columns != nil {
			if _, err := over.Columns.Need(name); err != nil {
				p.Errorf(option, "%v", err)
			}
		}
	}
}

// needColumns is planColumns once the table is there.
func needColumns(env *pipeline.Env, option string, t *table.Table, names ...string) error {
	for _, name := range names {
		if _, err := t.Need(name); err != nil {
			return env.Errorf(option, "%v", err)
		}
	}
	return nil
}

// planOneOf requires exactly one of the options.
func planOneOf(p *pipeline.Planner, options ...string) {
	switch given := slices.DeleteFunc(slices.Clone(options), func(option string) bool { return !p.Has(option) }); len(given) {
	case 0:
		p.Errorf("", "needs %s", english.WordSeries(options, "or"))
	case 1:
	default:
		p.Errorf(given[1], "cannot be given with %s", given[0])
	}
}

// noteKept reports how much of its input a stage kept, with a warning if that is nothing.
func noteKept(env *pipeline.Env, kept, input *table.Table) {
	report := env.Notef
	if kept.Len() == 0 && input.Len() > 0 {
		report = env.Warnf
	}
	report("kept %s of %s", humanize.Comma(int64(kept.Len())), readable.Count(input.Len(), "row"))
}

// describeLoad writes a trace's size, duration and rate.
func describeLoad(trace *table.Table) string {
	text := fmt.Sprintf("%s over %s s", readable.Count(trace.Len(), "request"), table.FloatValue(workload.Duration(trace)).Brief())
	if rate := workload.Rate(trace); !math.IsNaN(rate) {
		text += ", " + table.FloatValue(rate).Brief() + " per second"
	}
	return text
}

// timedShape is any table with arrival times.
func timedShape() pipeline.Shape {
	return pipeline.Shape{Name: "trace", Columns: []string{workload.Arrival}}
}

// blameOption turns a mistake that the domain found in an option into a spec error there.
func blameOption(env *pipeline.Env, err error) error {
	if mistake, ok := errors.AsType[*option.Error](err); ok {
		return env.Errorf(mistake.Path, "%v", mistake.Err)
	}
	return err
}
