package stages

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/pipeline"
)

type filterStage struct{}

func (*filterStage) Plan(p *pipeline.Planner) {
	input := p.Input("input")
	planCondition(p, "where", input)
	p.Output(pipeline.Main, input)
	p.Output("dropped", input)
}

func (*filterStage) Run(_ context.Context, env *pipeline.Env) error {
	input := env.Input("input")
	where, keep, err := testCondition(env, "where", input)
	if err != nil {
		return err
	}
	kept, err := selection.Filtered(input, keep, where, env.Params())
	if err != nil {
		return err
	}
	noteKept(env, kept, input)
	env.SetTable(pipeline.Main, kept)
	env.SetSubset("dropped", "input", keep, false)
	return nil
}
