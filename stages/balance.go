package stages

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/balance"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type balanceStage struct {
	balance.Options
	Length  string      `json:"length"`
	Cost    table.Value `json:"cost"`
	Model   string      `json:"model"`
	Padding table.Value `json:"padding"` // true, false or an expression

	model modelOption
}

func (s *balanceStage) Plan(p *pipeline.Planner) {
	input := p.Input("input")
	if bins := s.Ranks * s.MicroBatches * s.Window; bins > balance.MaxWindowBins {
		p.Errorf("ranks", "ranks × micro_batches × window is %d, over the limit of %d bins", bins, balance.MaxWindowBins)
	}
	p.Expr("length", input)
	withLength := input
	if input.Columns != nil {
		withLength.Columns = withLengths(input.Columns, nil)
	}
	p.Expr("cost", withLength)
	if s.Padding.Type == table.String {
		p.Expr("padding", pipeline.Layout{Columns: s.paddings(nil)})
	}
	if s.Model != "" && p.Has("cost") {
		p.Errorf("model", "cannot be given with cost")
	} else if s.Model != "" {
		s.model = planModel(p, "model", s.Model)
	}
	empty := &balance.Plan{Job: balance.Job{Options: s.Options}}
	p.Output(pipeline.Main, input.With(empty.Placement()...))
	p.Output("steps", pipeline.Layout{Columns: empty.StepsTable()})
	p.Output("bins", pipeline.Layout{Columns: empty.BinsTable()})
}

// withLengths lets a cost call a row's length `length`, unless a column has that name.
func withLengths(t *table.Table, lengths []int64) *table.Table {
	return table.New(table.NewInts("length", lengths)).With(t.Columns()...)
}

// paddings is what the cost of padding is evaluated over: a row for each amount, under each name that it may go by.
func (s *balanceStage) paddings(amounts []int64) *table.Table {
	return table.New(table.NewInts("padding", amounts), table.NewInts("length", amounts), table.NewInts(s.Length, amounts))
}

func (s *balanceStage) Run(ctx context.Context, env *pipeline.Env) error {
	input := env.Input("input")
	job, err := s.job(env, input)
	if err != nil {
		return nameRow(err, input)
	}
	plan, err := balance.Balance(ctx, job)
	if err != nil {
		return nameRow(err, input)
	}
	placement := plan.Placement()
	for _, c := range placement {
		if input.Column(c.Name) != nil {
			env.Warnf("the input's column %s is replaced", c.Name)
		}
	}
	env.SetTable(pipeline.Main, input.With(placement...))
	env.SetTable("steps", plan.StepsTable())
	env.SetTable("bins", plan.BinsTable())
	env.SetFile("", "balance.log", plan.WriteLog)
	env.Answer(plan.Summary())
	return nil
}

func (s *balanceStage) job(env *pipeline.Env, input *table.Table) (job balance.Job, err error) {
	lengths, err := evalNumbers(env, "length", input)
	if err != nil {
		return job, err
	}
	if lengths.Type != table.Int && lengths.Len() > 0 {
		return job, env.Errorf("length", "must be an integer; use ceil() or round()")
	}
	job = balance.Job{Options: s.Options, Lengths: lengths.Ints}
	job.Costs, err = s.costs(env, withLengths(input, job.Lengths), job.Lengths)
	if err != nil || s.Padding.Type == table.Bool && !s.Padding.Bool {
		return job, err
	}
	job.PaddingCosts, err = s.paddingCosts(env)
	return job, err
}

func (s *balanceStage) costs(env *pipeline.Env, rows *table.Table, lengths []int64) ([]float64, error) {
	switch {
	case s.Model != "":
		source, err := s.model.locate()
		if err != nil {
			return nil, err
		}
		model, err := source.Load()
		if err != nil {
			return nil, err
		}
		return balance.FLOPs(model, lengths), nil
	case !s.Cost.Valid:
		return table.NewInts("", lengths).AsFloats(), nil
	}
	costs, err := evalNumbers(env, "cost", rows)
	if err != nil {
		return nil, err
	}
	return costs.AsFloats(), nil
}

func (s *balanceStage) paddingCosts(env *pipeline.Env) (costs []float64, err error) {
	amounts := relational.CountUp(int(s.Capacity) + 1)[1:]
	if s.Padding.Type == table.String {
		var c *table.Column
		c, err = evalNumbers(env, "padding", s.paddings(amounts))
		if err == nil {
			costs = c.AsFloats()
		}
	} else if _, err = env.Expr("cost", s.paddings(nil)); err != nil {
		return nil, env.Errorf("padding", "cost reads more than the length, so it cannot price padding; give an expression over `padding` here")
	} else {
		costs, err = s.costs(env, s.paddings(amounts), amounts)
	}
	if bad, ok := errors.AsType[*balance.RowError](err); ok {
		return nil, env.Errorf("padding", "a padding of %d %s", bad.Row+1, bad.Cause)
	}
	if at := slices.IndexFunc(costs, func(c float64) bool { return c < 0 || c > balance.MaxCost }); at >= 0 {
		return nil, env.Errorf("padding", "a padding of %d has the cost %g, outside the limits of 0 and %g", at+1, costs[at], balance.MaxCost)
	}
	return slices.Concat([]float64{0}, costs), err
}

// evalNumbers evaluates an option that must give a number for every row.
func evalNumbers(env *pipeline.Env, option string, t *table.Table) (*table.Column, error) {
	program, err := env.Expr(option, t)
	if err != nil {
		return nil, err
	}
	if !program.Type().Numeric() {
		return nil, env.Errorf(option, "has type %s, but must be a number", program.Type())
	}
	c, err := program.Eval(t)
	if err != nil {
		return nil, err
	}
	if row := slices.Index(c.Null, true); row >= 0 {
		return nil, &balance.RowError{Row: row, Cause: "has a null " + option}
	}
	return c, nil
}

// nameRow adds a row's id to an error about it.
func nameRow(err error, t *table.Table) error {
	if bad, ok := errors.AsType[*balance.RowError](err); ok && t.Column("id") != nil {
		return fmt.Errorf("row %d (%s) %s", bad.Row+1, relational.DescribeRow(t.Only("id"), bad.Row), bad.Cause)
	}
	return err
}
