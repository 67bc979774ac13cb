package stages

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
)

type sampleStage struct {
	Threshold *float64 `json:"threshold"`
	First     *int     `json:"first"`
	Rows      *int     `json:"rows"`
	Seed      uint64   `json:"seed"`
}

func (s *sampleStage) Plan(p *pipeline.Planner) {
	if s.Threshold != nil || s.First != nil || s.Rows != nil { // parameters may leave them all null, to keep every row
		planOneOf(p, "threshold", "first", "rows")
	}
	if s.Rows != nil && !p.Has("seed") {
		s.Seed = p.Seed()
	}
	p.Output(pipeline.Main, p.Input("input"))
}

func (s *sampleStage) Run(_ context.Context, env *pipeline.Env) error {
	input := env.Input("input")
	kept := input
	switch {
	case s.Threshold != nil:
		kept = workload.NewSampler(input, s.Seed).At(*s.Threshold)
	case s.First != nil:
		kept = input.Head(*s.First)
	case s.Rows != nil:
		kept = workload.SampleRows(input, *s.Rows, s.Seed)
	}
	noteKept(env, kept, input)
	env.SetTable(pipeline.Main, kept)
	return nil
}
