package stages

import (
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type windowStage struct {
	FromS  float64  `json:"from_s"`
	ToS    *float64 `json:"to_s"`
	Rebase string   `json:"rebase"`
}

func (s *windowStage) Plan(p *pipeline.Planner) {
	if s.ToS != nil && *s.ToS <= s.FromS {
		p.Errorf("to_s", "must be after from_s, which is %g", s.FromS)
	}
	p.Output(pipeline.Main, p.Input("input", timedShape()).With(table.NewFloats(workload.Arrival, nil)))
}

func (s *windowStage) Run(_ context.Context, env *pipeline.Env) error {
	input, end := env.Input("input"), math.Inf(1)
	if s.ToS != nil {
		end = *s.ToS
	}
	inside, err := workload.Window(input, s.FromS, end)
	if err != nil {
		return err
	}
	origin := 0.0
	switch {
	case inside.Len() == 0:
	case s.Rebase == "from_s":
		origin = s.FromS
	case s.Rebase == "first_arrival":
		origin = slices.Min(inside.Column(workload.Arrival).AsFloats())
	}
	noteKept(env, inside, input)
	env.SetTable(pipeline.Main, workload.Rebase(inside, origin))
	return nil
}
