package stages

import (
	"context"
	"encoding/json"
	"io"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type selectStage struct {
	Minimize       textList       `json:"minimize"`
	Maximize       textList       `json:"maximize"`
	Pareto         paretoOption   `json:"pareto"`
	Per            textList       `json:"per"`
	Top            int            `json:"top"`
	MaxFailureRate float64        `json:"max_failure_rate"`
	AllowSuspect   bool           `json:"allow_suspect"`
	IgnoreSLO      bool           `json:"ignore_slo"`
	Require        string         `json:"require"`
	Budget         map[string]int `json:"budget"`
	Currency       string         `json:"currency"`

	objectives []objectiveOption
}

type objectiveOption struct {
	option, source string
	maximize       bool
}

// paretoOption is true or false, or else further objectives to minimise.
type paretoOption struct {
	on       bool
	minimize textList
}

func (o *paretoOption) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &o.on) == nil {
		return nil
	}
	o.on = true
	return json.Unmarshal(data, &o.minimize)
}

func (s *selectStage) Plan(p *pipeline.Planner) {
	input := p.Input("input")
	planCondition(p, "where", input)
	planColumns(p, "per", input, s.Per...)
	s.planObjectives(p, "minimize", s.Minimize, input)
	s.planObjectives(p, "maximize", s.Maximize, input)
	s.planObjectives(p, "pareto", s.Pareto.minimize, input)
	switch {
	case !s.Pareto.on:
		planOneOf(p, "minimize", "maximize")
	case len(s.objectives) < 2:
		p.Errorf("pareto", "needs two or more objectives, under minimize and maximize")
	case p.Written("top"):
		p.Errorf("top", "cannot be given with pareto, which keeps the whole front")
	}
	if s.Budget != nil && (s.Pareto.on || s.Top > 1) {
		p.Errorf("budget", "this picks one winner in each group, so it cannot go with pareto or top")
	}
	p.Output(pipeline.Main, input.With(table.NewInts(results.RankColumn, nil)))
	p.Output("rejected", input.With(table.NewBools(results.QualifiedColumn, nil), table.NewStrings(results.ReasonColumn, nil)))
}

const notAnObjective = "%s has type %s, but an objective must be a number"

func (s *selectStage) planObjectives(p *pipeline.Planner, list string, sources textList, input pipeline.Layout) {
	for i, option := range itemOptions(p, list, sources) {
		if program := p.Expr(option, input); program != nil && !program.Type().Numeric() {
			p.Errorf(option, notAnObjective, program, program.Type())
		}
		s.objectives = append(s.objectives, objectiveOption{option, sources[i], list == "maximize"})
	}
}

func (s *selectStage) rule(env *pipeline.Env, input *table.Table) (rule selection.Rule, err error) {
	rule = selection.Rule{
		Per: s.Per, Top: s.Top, Pareto: s.Pareto.on, MaxFailureRate: s.MaxFailureRate, AllowSuspect: s.AllowSuspect,
		IgnoreSLO: s.IgnoreSLO, Budget: s.Budget, Currency: s.Currency, Params: env.Params(),
	}
	rule.Where, _, err = testCondition(env, "where", input)
	if err != nil {
		return rule, err
	}
	for _, o := range s.objectives {
		var program *expr.Program
		program, err = compileFor(env, o.option, input)
		if err != nil {
			return rule, err
		}
		if !program.Type().Numeric() {
			return rule, env.Errorf(o.option, notAnObjective, program, program.Type())
		}
		values, err := program.Eval(input)
		if err != nil {
			return rule, err
		}
		rule.Objectives = append(rule.Objectives, selection.Objective{Values: values.Renamed(o.source), Maximize: o.maximize, Reads: program.Columns()})
	}
	return rule, needColumns(env, "per", input, s.Per...)
}

func (s *selectStage) Run(ctx context.Context, env *pipeline.Env) error {
	input := env.Input("input")
	rule, err := s.rule(env, input)
	if err != nil {
		return err
	}
	chosen, err := selection.Select(ctx, input, rule)
	if err != nil {
		return blameOption(env, err)
	}
	env.SetTable(pipeline.Main, chosen.Winners)
	env.SetTable("rejected", chosen.Rejected)
	decision := chosen.Decide()
	env.SetFile("", selection.DecisionFile, func(w io.Writer) error { return json.NewEncoder(w).Encode(decision) })
	for _, passage := range answer.Decision(decision, chosen.Winners, chosen.Rejected) {
		env.Answer(passage.Text, passage.Table)
	}
	for _, warning := range chosen.Warnings() {
		env.Warnf("%s", warning)
	}
	if chosen.Winners.Len() == 0 {
		return pipeline.CheckFailed("no winner among %s; the port rejected has each one's reason", readable.Count(input.Len(), "candidate"))
	}
	if empty := decision.Empty.String(); empty != "" && (s.Require == "every" || chosen.NeedsEveryGroup()) {
		return pipeline.CheckFailed("no winner for %s", empty)
	} else if empty != "" {
		env.Warnf("no winner for %s", empty)
	}
	return nil
}
