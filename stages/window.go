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
	FromS    float64  `json:"from_s"`
	ToS      *float64 `json:"to_s"`
	BusiestS float64  `json:"busiest_s"`
	Rebase   string   `json:"rebase"`
}

func (s *windowStage) Plan(p *pipeline.Planner) {
	if s.ToS != nil && *s.ToS <= s.FromS {
		p.Errorf("to_s", "must be after from_s, which is %g", s.FromS)
	}
	if s.BusiestS > 0 && (p.Written("from_s") || s.ToS != nil) {
		p.Errorf("busiest_s", "cannot be given with from_s or to_s")
	}
	p.Output(pipeline.Main, p.Input("input", timedShape()).With(table.NewFloats(workload.Arrival, nil)))
}

func (s *windowStage) Run(_ context.Context, env *pipeline.Env) (err error) {
	input, from, end := env.Input("input"), s.FromS, math.Inf(1)
	if s.ToS != nil {
		end = *s.ToS
	}
	if s.BusiestS > 0 {
		from, err = workload.Busiest(input, s.BusiestS)
		if err != nil {
			return err
		}
		end = from + s.BusiestS
		env.Notef("the busiest stretch starts at arrival_s %s", table.FloatValue(from).Brief())
	}
	inside, err := workload.Window(input, from, end)
	if err != nil {
		return err
	}
	origin := 0.0
	switch {
	case inside.Len() == 0:
	case s.Rebase == "from_s":
		origin = from
	case s.Rebase == "day":
		origin = workload.DayS * math.Floor(from/workload.DayS)
	case s.Rebase == "first_arrival":
		origin = slices.Min(inside.Column(workload.Arrival).AsFloats())
	}
	noteKept(env, inside, input)
	env.SetTable(pipeline.Main, workload.Rebase(inside, origin))
	return nil
}
