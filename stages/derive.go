package stages

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

type deriveStage struct {
	Columns map[string]table.Value `json:"columns"`
	Number  map[string]textList    `json:"number"`
	Drop    textList               `json:"drop"`
}

func (s *deriveStage) Plan(p *pipeline.Planner) {
	if len(s.Columns)+len(s.Number)+len(s.Drop) == 0 {
		p.Errorf("", "needs columns, number or drop")
	}
	layout, parsed := p.Input("input"), true
	for name, source := range s.Columns {
		p.Expr(pipeline.Option("columns", name), pipeline.Layout{})
		_, err := expr.Parse(source.String())
		parsed = parsed && err == nil
	}
	if input := layout.Columns; input != nil && parsed {
		var option string
		var err error
		layout.Columns, option, err = s.derive(input, func(option string, over *table.Table) (*expr.Program, error) {
			return p.Expr(option, pipeline.Layout{Columns: over}), nil
		})
		if err != nil {
			p.Errorf(option, "%v", err)
		}
	} else {
		layout.Columns = nil
	}
	layout.Shape = pipeline.Shape{} // new columns may give it another
	p.Output(pipeline.Main, layout)
}

func (s *deriveStage) Run(ctx context.Context, env *pipeline.Env) error {
	derived, option, err := s.derive(env.Input("input"), func(option string, over *table.Table) (*expr.Program, error) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return compileFor(env, option, over)
	})
	if option != "" {
		return env.Errorf(option, "%v", err)
	}
	if err != nil {
		return err
	}
	env.SetTable(pipeline.Main, s.followSettings(derived))
	return nil
}

// followSettings brings a config's name, GPUs, cost and power up to date with the settings that the stage
// changed. In results they stay, since the figures are still those of the config that was run.
func (s *deriveStage) followSettings(t *table.Table) *table.Table {
	own := slices.Sorted(maps.Keys(s.Columns))
	if t.Column(fleet.IDColumn) == nil || results.Is(t) || !slices.ContainsFunc(own, fleet.IsSetting) {
		return t
	}
	overrides := t.Only(slices.DeleteFunc(own, fleet.IsSetting)...)
	return fleet.Refresh(t).With(overrides.Columns()...).Without(s.Drop...)
}

// derive adds the columns, each after those it reads. A name of the input always means the input's column, so
// the order in which the spec lists them does not matter. With an error comes the option at fault, if any.
func (s *deriveStage) derive(input *table.Table, compile func(option string, over *table.Table) (*expr.Program, error)) (*table.Table, string, error) {
	const cellBytes = 8
	inputCells := input.Len() * len(input.Columns())
	for _, c := range input.Columns() {
		inputCells += c.VariableBytes() / cellBytes
	}
	cells := inputCells + input.Len()*(len(s.Number)+len(s.Columns))
	if err := table.CheckGrowth("table", cells, inputCells); err != nil {
		return nil, "", err
	}
	var added []*table.Column
	visible := input
	add := func(c *table.Column) {
		added = append(added, c)
		if input.Column(c.Name) == nil {
			visible = visible.With(c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Number)) {
		numbers, err := relational.Ordinals(input, s.Number[name])
		if err != nil {
			return nil, pipeline.Option("number", name), err
		}
		add(table.NewInts(name, numbers))
	}
	order, err := s.order(visible)
	if err != nil {
		return nil, "columns", err
	}
	for _, name := range order {
		program, err := compile(pipeline.Option("columns", name), visible)
		if program == nil {
			return nil, "", err
		}
		c, err := program.Eval(visible)
		if err == nil {
			cells += c.VariableBytes() / cellBytes
			err = table.CheckGrowth("table", cells, inputCells)
		}
		if err != nil {
			return nil, "", fmt.Errorf("column %s: %w", name, err)
		}
		add(c.Renamed(name))
	}
	derived := input.With(added...)
	if _, err := relational.Keys(derived, s.Drop); err != nil {
		return nil, "drop", err
	}
	return derived.Without(s.Drop...), "", nil
}

// order lists the columns alphabetically, except that each follows the new columns that it reads.
func (s *deriveStage) order(input *table.Table) ([]string, error) {
	var order []string
	done := map[string]bool{} // false while a column's own needs are being visited
	var visit func(name string) error
	visit = func(name string) error {
		if finished, met := done[name]; finished {
			return nil
		} else if met {
			return fmt.Errorf("%q depends on itself, and the input has no such column", name)
		}
		done[name] = false
		uses, _ := expr.Parse(s.Columns[name].String()) // Plan has reported any error
		for _, need := range uses.Columns {
			if _, derived := s.Columns[need]; derived && input.Column(need) == nil {
				if err := visit(need); err != nil {
					return err
				}
			}
		}
		done[name], order = true, append(order, name)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.Columns)) {
		if err := visit(name); err != nil {
			return nil, err
		}
	}
	return order, nil
}
