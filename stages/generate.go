package stages

import (
	"context"
	"fmt"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type generateStage struct {
	workload.Recipe

	seed uint64
	// notForMetrics is an option that was written, and that an observe table does not take.
	notForMetrics string
}

func (s *generateStage) Plan(p *pipeline.Planner) {
	s.seed = p.Seed()
	distributions := map[string]*workload.Distribution{workload.InputTokens: s.InputTokens, workload.OutputTokens: s.OutputTokens}
	if s.Sessions != nil {
		distributions["sessions/turns"], distributions["sessions/think_time_s"] = &s.Sessions.Turns, &s.Sessions.ThinkTimeS.Distribution
	}
	for option, d := range distributions {
		if err := d.Check(); err != nil {
			p.Errorf(option, "%v", err)
		}
	}
	output, mayBeMetrics := pipeline.Layout{Shape: TraceShape}, false
	if p.Has("input") {
		taken := pipeline.Shape{Name: LengthsShape.Name}
		if !p.Written(workload.InputTokens) {
			s.InputTokens, taken.Columns = nil, append(taken.Columns, workload.InputTokens)
			p.Unkeyed(workload.InputTokens) // or the default would key like the same value written out
		}
		if !p.Written(workload.OutputTokens) {
			s.OutputTokens, taken.Columns = nil, append(taken.Columns, workload.OutputTokens)
			p.Unkeyed(workload.OutputTokens)
		}
		input := p.Input("input", taken, IntervalsShape)
		mayBeMetrics = input.Shape.Name == "" && input.Columns == nil || input.Shape.Name == IntervalsShape.Name ||
			input.Columns != nil && workload.HasIntervals(input.Columns)
	} else {
		output.Columns = s.Columns()
	}
	for _, option := range []string{"draw", "prefix", "pool", "sessions"} {
		if p.Written(option) {
			s.notForMetrics = option
		}
	}
	s.planArrivals(p, mayBeMetrics)
	p.Output(pipeline.Main, output)
}

func (s *generateStage) planArrivals(p *pipeline.Planner, mayBeMetrics bool) {
	refuse := func(why string, options ...string) {
		for _, option := range options {
			if p.Written(option) {
				p.Errorf(option, "%s", why)
			}
		}
	}
	if s.Process == "at_once" {
		refuse("has no effect with arrivals: at_once", "rate", "phases", "duration_s", "burst")
	} else if s.SetsRate() || !mayBeMetrics {
		planOneOf(p, "rate", "phases")
	}
	if s.Process != "gamma" {
		refuse("applies only to arrivals: gamma", "cv")
	}
	if s.Phases != nil {
		refuse("cannot be given with phases, which have their own", "duration_s")
	}
	if !p.Has("input") {
		refuse("applies only with input", "draw")
	}
	if s.Bounded() && s.SetsRate() {
		if _, err := s.Expected(); err != nil {
			p.Errorf("", "%v", err)
		}
	} else if !s.Bounded() && !p.Has("input") {
		p.Errorf("", "needs duration_s, requests or an input")
	}
}

func (s *generateStage) Run(ctx context.Context, env *pipeline.Env) error {
	trace, err := s.generate(ctx, env)
	if err != nil {
		return err
	}
	notes := []string{describeLoad(trace)}
	for _, c := range trace.Only(LengthsShape.Columns...).Columns() {
		if c.Type == table.Int && c.Null == nil && c.Len() > 0 {
			notes = append(notes, fmt.Sprintf("mean %s %.0f", c.Name, stats.Mean(c.Ints)))
		}
	}
	env.Notef("%s", strings.Join(notes, "; "))
	env.SetTable(pipeline.Main, trace)
	return nil
}

func (s *generateStage) generate(ctx context.Context, env *pipeline.Env) (*table.Table, error) {
	input := env.Input("input")
	switch {
	case input != nil && workload.HasIntervals(input):
		return s.generateObserved(ctx, env)
	case !s.SetsRate():
		return nil, env.Errorf("", "needs rate or phases")
	}
	return workload.Generate(ctx, s.Recipe, input, s.seed)
}
