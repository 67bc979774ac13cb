package stages

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/format/chat"
	"github.com/studyrunner/studyrunner/pipeline"
)

type exportStage struct {
	Format string `json:"format"`
	chat.Cluster

	plan *format.Export
}

func (e *exportStage) Plan(p *pipeline.Planner) {
	p.Output(pipeline.Main, pipeline.Layout{Files: true})
	var err error
	e.plan, err = format.PlanExport(e.Format, p.Path("path"))
	if err != nil {
		p.Errorf("path", "%v", err)
		p.Input("input")
		return
	}
	e.plan.Cluster = e.Cluster
	for _, option := range []string{"nodes", "gpus_per_node", "checkpoints", "checkpoint"} {
		if p.Written(option) && e.Format != format.MuxServeCluster {
			p.Errorf(option, "this is only for the format %s", format.MuxServeCluster)
		}
	}
	switch lengths, arrivals := e.plan.Needs(); {
	case arrivals:
		p.Input("input", TraceShape)
	case lengths:
		p.Input("input", LengthsShape)
	default:
		p.Input("input")
	}
	for _, file := range e.plan.Files {
		p.Deliver("path", file.Name, file.Path)
	}
}

func (e *exportStage) Run(_ context.Context, env *pipeline.Env) error {
	writers, warnings, err := e.plan.Writers(env.Input("input"))
	if err != nil {
		return err
	}
	for i, file := range e.plan.Files {
		env.SetFile(pipeline.Main, file.Name, writers[i])
	}
	for _, warning := range warnings {
		env.Warnf("%s", warning)
	}
	env.Notef("format %s: %s", e.plan.Format, readable.Count(env.Input("input").Len(), "row"))
	for _, command := range e.plan.ReplayCommands(env.Input("input")) {
		env.Notef("to replay it: %s", command)
	}
	return nil
}
