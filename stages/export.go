package stages

import (
	"context"
	"io"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/format/chat"
	"github.com/studyrunner/studyrunner/internal/present/deploy"
	"github.com/studyrunner/studyrunner/pipeline"
)

type exportStage struct {
	Format string `json:"format"`
	chat.Cluster
	deploy.Options

	plan *format.Export
}

func (e *exportStage) Plan(p *pipeline.Planner) {
	p.Output(pipeline.Main, pipeline.Layout{Files: true})
	e.checkOptions(p)
	if e.deploys() {
		if !p.Written("gpus_per_node") { // The schema's default is MuxServe's, and here each GPU has its own.
			e.Cluster.GPUsPerNode = 0
		}
		p.Ambient("gpus_per_node", strconv.Itoa(e.Cluster.GPUsPerNode))
		p.Input("input")
		p.Deliver("path", deploy.Format(e.Format).FileName(), p.Path("path"))
		return
	}
	var err error
	e.plan, err = format.PlanExport(e.Format, p.Path("path"))
	if err != nil {
		p.Errorf("path", "%v", err)
		p.Input("input")
		return
	}
	e.plan.Cluster = e.Cluster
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

func (e *exportStage) deploys() bool {
	return slices.Contains(deploy.Formats(), deploy.Format(e.Format))
}

// checkOptions refuses those that the format would ignore.
func (e *exportStage) checkOptions(p *pipeline.Planner) {
	const shell, compose, kubernetes = string(deploy.Shell), string(deploy.Compose), string(deploy.Kubernetes)
	for _, only := range []struct{ options, formats []string }{
		{[]string{"nodes", "checkpoints"}, []string{format.MuxServeCluster}},
		{[]string{"gpus_per_node", "checkpoint"}, []string{format.MuxServeCluster, shell, compose, kubernetes}},
		{[]string{"port", "draft_checkpoint"}, []string{shell, compose, kubernetes}},
		{[]string{"name", "image", "router_image"}, []string{compose, kubernetes}},
		{[]string{"namespace", "node_selector", "decode_node_selector", "prometheus_url"}, []string{kubernetes}},
	} {
		for _, option := range only.options {
			if p.Written(option) && !slices.Contains(only.formats, e.Format) {
				p.Errorf(option, "this is only for the format %s", english.WordSeries(only.formats, "or"))
			}
		}
	}
}

func (e *exportStage) writeDeployment(env *pipeline.Env) error {
	configs := env.Input("input")
	if configs.Len() != 1 {
		return env.Errorf("input", "the format %s starts one config, and this has %s; export the winner of a select", e.Format, readable.Count(configs.Len(), "row"))
	}
	options := e.Options
	options.Checkpoint, options.GPUsPerNode = e.Cluster.Checkpoint, e.Cluster.GPUsPerNode
	file, err := deploy.Write(configs.Record(0), deploy.Format(e.Format), options)
	if err != nil {
		return env.Errorf("input", "%v", err)
	}
	env.SetFile(pipeline.Main, file.Name, func(w io.Writer) error {
		_, err := io.WriteString(w, file.Text)
		return err
	})
	for _, need := range file.Needs {
		env.Notef("%s", need)
	}
	for _, gap := range file.Gaps {
		env.Warnf("%s", gap)
	}
	return nil
}

func (e *exportStage) Run(_ context.Context, env *pipeline.Env) error {
	if e.deploys() {
		return e.writeDeployment(env)
	}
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
