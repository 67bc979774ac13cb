package stages

import (
	"context"
	"errors"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/internal/live/telemetry"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
)

type observeStage struct {
	telemetry.Options

	dir     string
	pattern *format.Pattern
}

func (s *observeStage) Plan(p *pipeline.Planner) {
	p.Output(pipeline.Main, pipeline.Layout{Shape: IntervalsShape, Columns: workload.IntervalTable(nil)})
	p.Redact("url", replay.PublicURL(s.URL))
	p.Unkeyed("reuse")
	planOneOf(p, "url", "path")
	planSecretVariables(p, s.APIKeyEnv, s.HeadersEnv)
	if mistake, ok := errors.AsType[*option.Error](s.Check()); ok {
		p.Errorf(mistake.Path, "%v", mistake.Err)
	}
	if !p.Has("path") {
		return
	}
	p.Offline()
	for _, name := range []string{"api_key_env", "headers_env", "reuse"} {
		if p.Written(name) {
			p.Errorf(name, "applies only with url")
		}
	}
	dir, pattern, valid := planPattern(p)
	if !valid {
		return
	}
	s.dir, s.pattern = dir, pattern
	p.Files("path", func() (sources []pipeline.Source, err error) {
		files, err := telemetry.Find(pattern, dir)
		for _, file := range files {
			sources = append(sources, pipeline.Source{Path: file.Path, Label: file.Name + " " + file.Replica})
		}
		return sources, err
	})
}

func (s *observeStage) Preflight(m pipeline.Measurements) error {
	archive, err := telemetry.OpenArchive(&s.Options, replay.Storage(m))
	if err != nil {
		return err
	}
	return archive.Preflight()
}

func (s *observeStage) Run(ctx context.Context, env *pipeline.Env) error {
	observation, err := s.observe(ctx, env)
	if err != nil {
		return blameOption(env, err)
	}
	env.Notef("%s", observation.Summary)
	for _, warning := range observation.Warnings {
		env.Warnf("%s", warning)
	}
	env.SetTable(pipeline.Main, observation.Table)
	env.Preview(workload.IntervalFigures()...)
	return nil
}

func (s *observeStage) observe(ctx context.Context, env *pipeline.Env) (*telemetry.Observation, error) {
	if s.pattern == nil {
		archive, err := telemetry.OpenArchive(&s.Options, replay.Storage(env.Measurements()))
		if err != nil {
			return nil, err
		}
		return archive.Observe(ctx)
	}
	files, err := telemetry.Find(s.pattern, s.dir)
	if err != nil {
		return nil, err
	}
	if len(files) != len(env.Sources("path")) {
		return nil, errors.New("files that match the path came or went during the run; run again")
	}
	return telemetry.ReadFiles(ctx, files, &s.Options)
}
