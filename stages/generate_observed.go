package stages

import (
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// generateObserved makes a trace from an observe table, and says what it had to assume.
func (s *generateStage) generateObserved(ctx context.Context, env *pipeline.Env) (*table.Table, error) {
	if s.notForMetrics != "" {
		return nil, env.Errorf(s.notForMetrics, "does not apply to metrics, which have no rows to draw, and give the cache's reuse themselves")
	}
	intervals, err := workload.ReadIntervals(env.Input("input"))
	if err != nil {
		return nil, err
	}
	trace, err := workload.GenerateObserved(ctx, s.Recipe, intervals, s.seed)
	if err != nil {
		return nil, err
	}
	lacking := func(lacks func(workload.Interval) bool) bool {
		return slices.ContainsFunc(intervals, func(row workload.Interval) bool { return row.Requests >= 1 && lacks(row) })
	}
	if !s.SetsRate() {
		longest := 0.0
		for _, row := range intervals {
			longest = max(longest, row.DurationS)
		}
		env.Notef("metrics do not show bursts within %s, so arrivals there are %s; `arrivals: gamma` tries burstier ones", readable.Duration(longest), s.Process)
		if slices.ContainsFunc(intervals, func(row workload.Interval) bool { return math.IsNaN(row.Requests) }) {
			env.Warnf("some intervals have no samples, and so no requests here")
		}
	}
	env.Notef("metrics show no sessions, and not which lengths go together, so prompts and replies are drawn apart")
	if lacking(func(row workload.Interval) bool {
		return s.InputTokens == nil && len(row.Input.Edges) == 0 || s.OutputTokens == nil && len(row.Output.Edges) == 0
	}) {
		env.Warnf("the metrics lack a histogram of lengths, so only the means are observed, and the spread is assumed to be that of chat")
	}
	if trace.Column(workload.Blocks) != nil {
		env.Notef("metrics do not show what prompts share, so all open with one text, which hits as often on any number of replicas")
	}
	return trace, nil
}
