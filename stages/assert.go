package stages

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type assertStage struct {
	That     textList      `json:"that"`
	Rows     *rowRange     `json:"rows"`
	Unique   textList      `json:"unique"`
	Disjoint *disjointFrom `json:"disjoint"`
	Message  string        `json:"message"`

	conditions, others []string // options
}

// rowRange is a count, or bounds on one.
type rowRange struct {
	Min int  `json:"min"`
	Max *int `json:"max"`
}

func (r *rowRange) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		r.Max = &r.Min
		return json.Unmarshal(data, &r.Min)
	}
	type bounds rowRange
	return json.Unmarshal(data, (*bounds)(r))
}

// disjointFrom is references to other tables, alone or with the key to compare.
type disjointFrom struct {
	With textList `json:"with"`
	On   keyPairs `json:"on"`
}

func (d *disjointFrom) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, &d.With)
	}
	type fields disjointFrom
	return json.Unmarshal(data, (*fields)(d))
}

// violation is a failed check, with the rows at fault and the columns that show it.
type violation struct {
	text    string
	rows    []bool // nil if it concerns the whole table
	columns []string
}

func (s *assertStage) Plan(p *pipeline.Planner) {
	if len(s.That)+len(s.Unique) == 0 && s.Rows == nil && s.Disjoint == nil {
		p.Errorf("", "needs that, rows, unique or disjoint")
	}
	input := p.Input("input")
	s.conditions = itemOptions(p, "that", s.That)
	for _, option := range s.conditions {
		planCondition(p, option, input)
	}
	planColumns(p, "unique", input, s.Unique...)
	if d := s.Disjoint; d != nil {
		s.others = itemOptions(p, "disjoint", d.With)
		if p.Has("disjoint/with") {
			s.others = itemOptions(p, "disjoint/with", d.With)
		}
		if d.On.ours == nil {
			d.On.ours = s.Unique
			if s.Unique == nil {
				d.On.ours = textList{"id"}
			}
			d.On.theirs = d.On.ours
		}
		planColumns(p, "disjoint", input, d.On.ours...)
		for _, option := range s.others {
			planColumns(p, option, p.Input(option), d.On.theirs...)
		}
	}
	p.Output(pipeline.Main, input)
	p.Output("offending", input)
}

func (s *assertStage) Run(_ context.Context, env *pipeline.Env) error {
	input := env.Input("input")
	violations, err := s.check(env, input)
	if err != nil {
		return err
	}
	offending := make([]bool, input.Len())
	var texts []string
	for _, v := range violations {
		if v.rows == nil {
			texts = append(texts, v.text)
		} else if count := table.Count(v.rows, true); count > 0 {
			text := fmt.Sprintf("%s: %s of %d", v.text, readable.Count(count, "row"), input.Len())
			shown := slices.Concat([]string{"id", "config", "name"}, s.Unique, v.columns)
			env.Answer(text+".", input.Only(shown...).Filter(v.rows, true))
			texts = append(texts, text+", the first with "+relational.DescribeRow(input.Only(shown...), slices.Index(v.rows, true)))
			for row, bad := range v.rows {
				offending[row] = offending[row] || bad
			}
		}
	}
	env.SetTable(pipeline.Main, input)
	previewIfResults(env, input)
	env.SetSubset("offending", "input", offending, true)
	if s.Message != "" && len(texts) > 0 {
		texts[0] = s.Message + ": " + texts[0]
	}
	if len(texts) > 0 {
		return pipeline.CheckFailed("%s", strings.Join(texts, "; "))
	}
	if input.Len() == 0 && s.Rows == nil {
		env.Warnf("the table has no rows, so the checks hold trivially; rows: {min: 1} makes that a failure")
	}
	return nil
}

// check returns a violation for each check. One that marks no row has passed.
func (s *assertStage) check(env *pipeline.Env, input *table.Table) (violations []violation, err error) {
	if r := s.Rows; r != nil && (input.Len() < r.Min || r.Max != nil && input.Len() > *r.Max) {
		violations = append(violations, violation{text: fmt.Sprintf("expected %s, but found %d", r.describe(input.Len()), input.Len())})
	}
	for i, option := range s.conditions {
		program, met, err := testCondition(env, option, input)
		if err != nil {
			return nil, err
		}
		violations = append(violations, violation{s.That[i] + " does not hold", relational.Not(met), program.Columns()})
	}
	if s.Unique != nil {
		groups, err := relational.GroupRows(input, s.Unique)
		if err != nil {
			return nil, env.Errorf("unique", "%v", err)
		}
		violations = append(violations, violation{strings.Join(s.Unique, ", ") + " is not unique", groups.Shared(), s.Unique})
	}
	for i, option := range s.others {
		on := s.Disjoint.On
		matches, err := relational.Match(input, env.Input(option), on.ours, on.theirs)
		if err != nil {
			return nil, env.Errorf(option, "%v", err)
		}
		violations = append(violations, violation{strings.Join(on.ours, ", ") + " overlaps with " + s.Disjoint.With[i], matches.Found(), on.ours})
	}
	return violations, nil
}

// describe states the bound that found breaks.
func (r *rowRange) describe(found int) string {
	switch {
	case r.Max != nil && *r.Max == r.Min:
		return readable.Count(r.Min, "row")
	case found < r.Min:
		return "at least " + readable.Count(r.Min, "row")
	}
	return "at most " + readable.Count(*r.Max, "row")
}
