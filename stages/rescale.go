package stages

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type rescaleStage struct {
	Speedup   float64 `json:"speedup"`
	Rate      float64 `json:"rate"`
	KeepTimes bool    `json:"keep_times"`
}

func (s *rescaleStage) Plan(p *pipeline.Planner) {
	planOneOf(p, "speedup", "rate")
	output := p.Input("input", timedShape()).With(table.NewFloats(workload.Arrival, nil))
	if s.KeepTimes {
		output.Columns = nil // Copies have a source_id.
	}
	p.Output(pipeline.Main, output)
}

func (s *rescaleStage) Run(_ context.Context, env *pipeline.Env) (err error) {
	trace, factor := env.Input("input"), s.Speedup
	if s.Rate > 0 {
		factor, err = workload.SpeedupFor(trace, s.Rate)
		if err != nil {
			return err
		}
	}
	scale, words := workload.Speedup, "a speed-up of %s gives %s"
	if s.KeepTimes {
		scale, words = workload.Multiply, "%s times the requests gives %s"
	}
	trace, err = scale(trace, factor)
	if err != nil {
		return err
	}
	env.Notef(words, table.FloatValue(factor).Brief(), describeLoad(trace))
	env.SetTable(pipeline.Main, trace)
	return nil
}
