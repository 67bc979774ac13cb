package stages

import (
	"context"
	"fmt"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type convergeStage struct{ workload.ConvergenceRule }

func (s *convergeStage) Plan(p *pipeline.Planner) {
	input := p.Input("input", timedShape())
	planColumns(p, "lengths", input, s.Lengths...)
	p.Output(pipeline.Main, pipeline.Layout{Shape: input.Shape}) // only a shortened trace has prefix_fraction
	p.Output("checks", pipeline.Layout{Columns: workload.ConvergenceColumns()})
}

func (s *convergeStage) Run(ctx context.Context, env *pipeline.Env) error {
	trace, err := workload.InArrivalOrder(env.Input("input"))
	if err != nil {
		return err
	}
	if err := needColumns(env, "lengths", trace, s.Lengths...); err != nil {
		return err
	}
	result, err := workload.Converge(ctx, trace, s.ConvergenceRule)
	if err != nil {
		return err
	}
	env.SetTable("checks", result.Checks)
	if !result.Converged {
		env.Warnf("did not converge: no prefix resembles the whole trace at %s in a row, so this is the whole trace", readable.Count(s.StableChecks, "checkpoint"))
		env.Answer("No shorter prefix resembles the whole trace.", nil)
		env.SetTable(pipeline.Main, trace)
		return nil
	}
	fraction := result.Fraction
	if earlier := trace.Record(0).Get(workload.PrefixFraction).Number(); earlier < 1 {
		fraction *= earlier
	}
	env.Answer(fmt.Sprintf("Converged after %s, %.0f%% of the trace; a verdict on this prefix is provisional.", readable.Count(result.Requests, "request"), 100*result.Fraction), nil)
	env.SetTable(pipeline.Main, trace.Head(result.Requests).With(table.Repeat(workload.PrefixFraction, table.FloatValue(fraction), result.Requests)))
	return nil
}
