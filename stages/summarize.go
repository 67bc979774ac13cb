package stages

import (
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type summarizeStage struct {
	By      textList `json:"by"`
	Columns textList `json:"columns"`
	Stats   textList `json:"stats"`
	Weight  string   `json:"weight"`
	Sort    bool     `json:"sort"`

	summary relational.Summary
}

func (s *summarizeStage) Plan(p *pipeline.Planner) {
	s.summary = relational.Summary{By: s.By, Columns: s.Columns, Weight: s.Weight}
	for i, option := range itemOptions(p, "stats", s.Stats) {
		if statistic, err := relational.ParseStatistic(s.Stats[i]); err != nil {
			p.Errorf(option, "%v", err)
		} else {
			s.summary.Statistics = append(s.summary.Statistics, statistic)
		}
	}
	var output pipeline.Layout
	if input := p.Input("input"); input.Columns != nil {
		var option string
		var err error
		output.Columns, option, err = s.layout(input.Columns)
		if err != nil {
			p.Errorf(option, "%v", err)
		}
	}
	p.Output(pipeline.Main, output)
}

// layout returns the summary's columns, or an error and the option that it concerns.
func (s *summarizeStage) layout(input *table.Table) (columns *table.Table, option string, err error) {
	if _, err := relational.Keys(input, s.By); err != nil {
		return nil, "by", err
	}
	if _, err := input.Need(s.Weight, table.Int, table.Float); err != nil && s.Weight != "" {
		return nil, "weight", err
	}
	columns, err = relational.Summarize(context.Background(), input.Head(0), s.summary)
	if err != nil {
		return nil, "columns", err
	}
	return columns.Head(0), "", nil
}

func (s *summarizeStage) Run(ctx context.Context, env *pipeline.Env) error {
	input := env.Input("input")
	if _, option, err := s.layout(input); err != nil {
		return env.Errorf(option, "%v", err)
	}
	summary, err := relational.Summarize(ctx, input, s.summary)
	if err != nil {
		return err
	}
	if s.Sort {
		summary = summary.Take(relational.Order(summary.Len(), summary.Only(s.By...).Columns()...))
	}
	for _, c := range input.Only(s.summary.ColumnsOf(input)...).Columns() {
		if slices.Contains(c.Null, true) && !c.AllNull() {
			env.Notef("%s is null in %s, which its figures leave out", c.Name, readable.Count(table.Count(c.Null, true), "row"))
		}
	}
	env.SetTable(pipeline.Main, summary)
	return nil
}
