package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Expand returns the configs table of the grids, one after another. A candidate that comes twice is kept once.
func (p *Parser) Expand(ctx context.Context, grids []Grid) (*table.Table, error) {
	var rows table.Builder
	ids, varied := map[string]string{}, variedSettings(grids)
	for g := range grids {
		e := newExpansion(p, &grids[g], varied)
		for i := range int(grids[g].Size()) {
			if err := cmp.Or(e.moveTo(i), ctx.Err()); err != nil {
				return nil, err
			}
			name, id := e.candidate.Name, e.row.Get(IDColumn).Str
			earlier, taken := ids[name]
			if taken && earlier != id {
				return nil, fmt.Errorf("two different configs are named %q; give each its own config", name)
			}
			if taken {
				continue
			}
			ids[name] = id
			if err := rows.Add(e.row); err != nil {
				return nil, err
			}
		}
	}
	return rows.Table(), nil
}

// variedSettings lists those that some grid gives. Every row shows them, so that a default can be compared with the rest.
func variedSettings(grids []Grid) []string {
	return slices.DeleteFunc(Columns(Hardware, Serving, Reserve, Scaling), func(column string) bool {
		return !slices.ContainsFunc(grids, func(g Grid) bool { return g.Axes[column].Len() > 0 })
	})
}

// expansion goes through a grid. A row that differs from the one before only in its replicas is made from that one.
type expansion struct {
	parser *Parser
	grid   *Grid
	shown  []string
	labels table.Record
	// replicas is the axis that varies fastest, and size its setting.
	replicas Axis
	size     *Setting

	// These are of the current row. named lists the settings in its name, and identity has those in its config_id, once needed.
	candidate     Candidate
	named         []string
	row, identity table.Record
}

func newExpansion(p *Parser, g *Grid, shown []string) *expansion {
	size := &settings()[slices.IndexFunc(settings(), func(s Setting) bool { return s.Column == nesting()[0] })]
	e := &expansion{parser: p, grid: g, shown: shown, replicas: g.Axes[size.Column], size: size}
	for _, label := range slices.Sorted(maps.Keys(g.Labels)) {
		e.labels.Set(label, g.Labels[label])
	}
	return e
}

// moveTo must be called for each row in turn.
func (e *expansion) moveTo(i int) error {
	// An autoscaler's default bounds follow the replicas.
	if n := e.replicas.Len(); n > 0 && i%n > 0 && !e.candidate.Autoscales() {
		return e.resize(e.replicas.At(i % n))
	}
	given := e.grid.combination(i)
	var err error
	e.candidate, err = e.parser.Parse(given)
	if err != nil {
		return err
	}
	e.named = e.named[:0]
	for _, cell := range given {
		if !slices.Contains(e.grid.common, cell.Name) {
			e.named = append(e.named, cell.Name)
		}
	}
	e.rename()
	e.row, e.identity = slices.Insert(e.candidate.record(e.shown), 1, e.labels...), nil
	return nil
}

func (e *expansion) resize(replicas table.Value) error {
	c := &e.candidate
	if e.identity == nil {
		e.identity = c.settingCells()
	}
	if err := e.parser.read(e.size, c, replicas, nil); err != nil {
		return err
	}
	e.rename()
	for _, cells := range []*table.Record{&e.identity, &e.row} {
		cells.Set(e.size.Column, table.IntValue(c.Main.Replicas))
	}
	for _, cell := range c.totals() {
		e.row.Set(cell.Name, cell.Value)
	}
	e.row.Set(NameColumn, table.StringValue(c.Name))
	e.row.Set(IDColumn, table.StringValue(c.digest(e.identity)))
	return nil
}

// rename names the candidate after its labels and settings, unless the grid gives it a name.
func (e *expansion) rename() {
	if _, given := e.grid.Axes[NameColumn]; given {
		return
	}
	c := &e.candidate
	c.Name = c.describe(e.named)
	for _, label := range slices.Backward(e.labels) {
		c.Name = label.Value.String() + " " + c.Name
	}
}
