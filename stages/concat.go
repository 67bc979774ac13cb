package stages

import (
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type concatStage struct {
	Inputs textList `json:"inputs"`
	Label  string   `json:"label"`
	Merge  bool     `json:"merge"`

	options []string // of the inputs
}

func (s *concatStage) Plan(p *pipeline.Planner) {
	var output pipeline.Layout
	s.options = itemOptions(p, "inputs", s.Inputs)
	for i, option := range s.options {
		if shape := p.Input(option).Shape; i == 0 {
			output.Shape = shape
		} else if shape.Name != output.Shape.Name {
			output.Shape = pipeline.Shape{}
		}
	}
	p.Output(pipeline.Main, output)
}

func (s *concatStage) Run(_ context.Context, env *pipeline.Env) error {
	var parts []pipeline.Gathered
	var ends []int
	rows, traces := 0, true
	cells, distinctCells, seen := 0, 0, map[string]bool{}
	for i, option := range s.options {
		for _, part := range env.Gathered(option) {
			if part.Table.Column(s.Label) != nil {
				return env.Errorf("label", "%s already has a column %q", s.Inputs[i], s.Label)
			}
			if s.Label != "" {
				part.Matrix = slices.Concat(table.Record{{Name: s.Label, Value: table.StringValue(s.Inputs[i])}}, part.Matrix)
			}
			cells += relational.CountValues(part.Table)
			if !seen[part.Digest] {
				seen[part.Digest], distinctCells = true, distinctCells+relational.CountValues(part.Table)
			}
			rows += part.Table.Len()
			parts, ends, traces = append(parts, part), append(ends, rows), traces && isBareTrace(part.Table)
		}
	}
	if err := table.CheckGrowth("stack", cells, distinctCells); err != nil {
		return err
	}
	all, err := pipeline.Stack(parts)
	if err != nil {
		return err
	}
	if s.Merge && traces && len(parts) > 1 {
		var separated bool
		all, separated, err = workload.Merge(all, ends)
		if err != nil {
			return err
		}
		env.Notef("merged the traces by arrival: %s", describeLoad(all))
		if separated {
			env.Notef("renumbered sessions and blocks, since the traces repeat each other's ids and so are separate traffic")
		}
	}
	env.SetTable(pipeline.Main, all)
	return nil
}

// isBareTrace tells a trace from outcomes, which have its columns too.
func isBareTrace(t *table.Table) bool {
	return len(t.Only(TraceShape.Columns...).Columns()) == len(TraceShape.Columns) && t.Column("config") == nil
}
