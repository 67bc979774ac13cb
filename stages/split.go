package stages

import (
	"context"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type splitStage struct {
	Key      string `json:"key"`
	Train    int    `json:"train"`
	Validate int    `json:"validate"`
	Test     int    `json:"test"`
}

func (s *splitStage) Plan(p *pipeline.Planner) {
	input := p.Input("input")
	planColumns(p, "key", input, s.Key)
	if sum := s.Train + s.Validate + s.Test; sum != relational.Buckets {
		p.Errorf("", "train %d, validate %d and test %d add up to %d, not %d", s.Train, s.Validate, s.Test, sum, relational.Buckets)
	}
	for _, port := range append([]string{pipeline.Main}, relational.SplitNames()...) {
		p.Output(port, input.With(table.NewStrings("split", nil)))
	}
}

func (s *splitStage) Run(ctx context.Context, env *pipeline.Env) error {
	input := env.Input("input")
	if err := needColumns(env, "key", input, s.Key); err != nil {
		return err
	}
	parts, err := relational.Split(ctx, input.Column(s.Key), []int{s.Train, s.Validate, s.Test})
	if err != nil {
		return err
	}
	labelled := input.With(table.NewCoded("split", parts, relational.SplitNames()))
	env.SetTable(pipeline.Main, labelled)
	var sizes []string
	member := make([]bool, len(parts))
	for part, name := range relational.SplitNames() {
		for row := range parts {
			member[row] = parts[row] == int32(part)
		}
		env.SetSubset(name, pipeline.Main, member, true)
		sizes = append(sizes, readable.Count(table.Count(member, true), name+" row"))
	}
	env.Notef("%s", strings.Join(sizes, ", "))
	return nil
}
