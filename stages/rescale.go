package stages

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type rescaleStage struct {
	Speedup float64 `json:"speedup"`
	Rate    float64 `json:"rate"`
}

func (*rescaleStage) Plan(p *pipeline.Planner) {
	planOneOf(p, "speedup", "rate")
	p.Output(pipeline.Main, p.Input("input", timedShape()).With(table.NewFloats(workload.Arrival, nil)))
}

func (s *rescaleStage) Run(_ context.Context, env *pipeline.Env) (err error) {
	trace, factor := env.Input("input"), s.Speedup
	if s.Rate > 0 {
		factor, err = workload.SpeedupFor(trace, s.Rate)
		if err != nil {
			return err
		}
	}
	trace, err = workload.Speedup(trace, factor)
	if err != nil {
		return err
	}
	env.Notef("a speed-up of %s gives %s", table.FloatValue(factor).Brief(), describeLoad(trace))
	env.SetTable(pipeline.Main, trace)
	return nil
}
