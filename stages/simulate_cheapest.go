package stages

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/sizing"
	"github.com/studyrunner/studyrunner/pipeline"
)

func (s *simulateStage) findCheapest(ctx context.Context, env *pipeline.Env) error {
	options, err := s.resolve(env)
	if err != nil {
		return err
	}
	search, err := sizing.New(options, env.Input("configs"), env.Input("input"))
	if err != nil {
		return blameOption(env, err)
	}
	units, err := s.units(env)
	if err != nil {
		return err
	}
	for round := range sizing.Rounds {
		err := units.Run(ctx, search.Units(round), func(i int) pipeline.Unit {
			return pipeline.Unit{Key: search.Key(round, i), Run: func(ctx context.Context) ([]byte, error) { return search.Run(ctx, round, i) }}
		}, func(i int, result []byte) error { return search.Collect(round, i, result) })
		if err != nil {
			return err
		}
	}
	found, err := search.Findings()
	if err != nil {
		return blameOption(env, err)
	}
	if _, err := found.CheckDetailsFit(s.Kept, found.Rows.Len()); err != nil {
		return err
	}
	env.SetTable(pipeline.Main, found.Rows)
	env.SetTable("probes", found.Judged)
	previewResults(env)
	env.Notef("searched %s with %s and %s of all %s", answer.Candidates(found.Candidates), readable.Count(found.ShortRuns, "short run"),
		readable.Count(found.Judged.Len(), "run"), readable.Count(env.Input("input").Len(), "request"))
	env.Answer(answer.Coverage(found.Rows), nil)
	found.Memo = units.Memo
	return s.deliverDetails(ctx, env, found.Sweep)
}
