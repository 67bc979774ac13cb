package stages

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/studyrunner/studyrunner/internal/live/audit"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type auditStage struct {
	Input      string  `json:"input"`
	Attainment float64 `json:"attainment"`
	workload.ConvergenceRule

	path string // if input is a file
}

func (s *auditStage) Plan(p *pipeline.Planner) {
	if !p.IsStage("input") && (strings.ContainsAny(s.Input, `/\`) || strings.Contains(s.Input, ".json")) {
		s.path = p.File("input")
	} else {
		p.Input("input")
	}
	p.Input("trace", TraceShape)
	p.Output(pipeline.Main, pipeline.Layout{})
	p.Output("summary", pipeline.Layout{})
}

func (s *auditStage) Run(ctx context.Context, env *pipeline.Env) error {
	probes, err := s.probes(ctx, env)
	if err != nil {
		return err
	}
	report, err := audit.Audit(ctx, probes, env.Input("trace"), s.ConvergenceRule, s.Attainment)
	if err != nil {
		return err
	}
	if report.Probes == 0 {
		return errors.New("the input has no full probe with outcomes; replay with `stop: never` to get some")
	}
	if report.Skipped > 0 {
		env.Warnf("skipped %d outcomes without an arrival", report.Skipped)
	}
	rows, err := table.FromRecords(report.Rows...)
	if err != nil {
		return err
	}
	totals, err := table.FromRecords(report.Totals())
	env.SetTable(pipeline.Main, rows)
	env.SetTable("summary", totals)
	env.Answer(fmt.Sprintf("Stopping at the convergence prefix matches the full verdict on %d of %d probes, and saves %.1f%% of a replay on average.\n"+
		"Stopping once the verdict is certain matches on all, and saves %.1f%%.", report.Matches, report.Probes, 100*report.MeanSaved, 100*report.MeanCertainSaved),
		rows.Only("threshold", "requests", "stop_index", "stop_fraction", "full_pass_rate", "prefix_pass_rate", "full_feasible", "prefix_feasible", "match"))
	return err
}

func (s *auditStage) probes(ctx context.Context, env *pipeline.Env) ([]audit.Probe, error) {
	if s.path != "" {
		return audit.ReadDetails(ctx, s.path)
	}
	probes, partial, err := audit.FromTable(env.Input("input"))
	if partial > 0 {
		env.Warnf("left out %d probes that were stopped early; replay with `stop: never` to audit them", partial)
	}
	return probes, err
}
