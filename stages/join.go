package stages

import (
	"context"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type joinStage struct {
	On     keyPairs `json:"on"`
	How    string   `json:"how"`
	Suffix string   `json:"suffix"`
}

func (s *joinStage) Plan(p *pipeline.Planner) {
	left, right := p.Input("input"), p.Input("with")
	output := pipeline.Layout{Shape: left.Shape}
	if left.Columns != nil && right.Columns != nil {
		matches, err := relational.Match(left.Columns, right.Columns, s.On.ours, s.On.theirs)
		if err == nil {
			output.Columns, err = s.join(left.Columns, matches)
		}
		if err != nil {
			p.Errorf("on", "%v", err)
		}
	}
	p.Output(pipeline.Main, output)
	p.Output("unmatched", left)
}

func (s *joinStage) join(left *table.Table, matches *relational.Matches) (*table.Table, error) {
	if s.How == "semi" || s.How == "anti" {
		return left.Filter(matches.Found(), s.How == "semi"), nil
	}
	return matches.Join(s.How == "left", s.Suffix)
}

func (s *joinStage) Run(_ context.Context, env *pipeline.Env) error {
	left := env.Input("input")
	matches, err := relational.Match(left, env.Input("with"), s.On.ours, s.On.theirs)
	if err != nil {
		return env.Errorf("on", "%v", err)
	}
	joined, err := s.join(left, matches)
	if err != nil {
		return err
	}
	found := matches.Found()
	if unmatched := table.Count(found, false); s.How == "inner" && unmatched > 0 {
		env.Warnf("left out %s with no match; see the port unmatched, or keep them with how: left", readable.Count(unmatched, "row"))
	}
	if repeated := matches.Repeated(); repeated > 0 && (s.How == "inner" || s.How == "left") {
		env.Notef("repeated %s with more than one match", readable.Count(repeated, "row"))
	}
	env.SetTable(pipeline.Main, joined)
	env.SetSubset("unmatched", "input", found, false)
	return nil
}
