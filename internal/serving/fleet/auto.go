package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Auto is the value that stands for all those worth trying. A row of a configs table with such settings is open: it has only
// the cells that the spec gave, since the defaults depend on the rest, and a [Space] says what it stands for.
const Auto = "auto"

// The columns of an open row.
const (
	// AutoColumn lists the settings that are auto, and AutoWhereColumn has a condition that their values must meet.
	AutoColumn      = "auto"
	AutoWhereColumn = "auto_where"
)

// The settings that can be auto, beside the GPU and the layout.
const (
	replicasColumn       = "replicas"
	decodeReplicasColumn = decodePrefix + replicasColumn
	tokensColumn         = "max_num_batched_tokens"
	sequencesColumn      = "max_num_seqs"
	routerColumn         = "router"
)

// ErrOpen is the error for an open row where a single config is needed.
var ErrOpen = errors.New("it has auto settings, which only `simulate` fills in; use the winners of a `select` after that")

// CommonGPUs is what `gpu: auto` stands for: those that most clouds rent.
func CommonGPUs() []string { return []string{"l40s", "a100", "h100", "h200", "b200", "mi300x"} }

// TakesAuto reports whether a spec may give the setting as auto.
func (s *Setting) TakesAuto() bool {
	column := strings.TrimPrefix(s.Column, decodePrefix)
	return slices.Contains(layoutColumns(), column) || slices.Contains([]string{"gpu", replicasColumn, tokensColumn, sequencesColumn, routerColumn}, column)
}

func (a Axis) isAuto() bool { return a.Len() == 1 && a.At(0).Str == Auto }

// WithCommonGPUs returns the grid with a list in place of a GPU that is auto.
func (g Grid) WithCommonGPUs() Grid {
	g.Axes = maps.Clone(g.Axes)
	for _, column := range []string{"gpu", decodePrefix + "gpu"} {
		if !g.Axes[column].isAuto() {
			continue
		}
		var common Axis
		for _, name := range CommonGPUs() {
			common.values = append(common.values, table.StringValue(name))
		}
		g.Axes[column] = common
	}
	return g
}

// Auto lists the grid's settings that are auto.
func (g Grid) Auto() (columns []string) {
	for i := range settings() {
		if s := &settings()[i]; s.TakesAuto() && g.Axes[s.Column].isAuto() {
			columns = append(columns, s.Column)
		}
	}
	return columns
}

// ExpandOpen returns the rows of a grid that has auto settings. where is a condition without parameters, or empty.
func (p *Parser) ExpandOpen(ctx context.Context, g Grid, where string) ([]table.Record, error) {
	auto := g.Auto()
	var rows []table.Record
	for i := 0; i < int(g.Size()) && ctx.Err() == nil; i++ {
		given := slices.DeleteFunc(g.combination(i), func(c table.Cell) bool { return slices.Contains(auto, c.Name) })
		slices.Reverse(given)
		probe := slices.Clone(given)
		if splitsByAuto(given, auto) {
			probe.Set(decodeReplicasColumn, table.IntValue(1))
		}
		c, err := p.Parse(probe)
		if err != nil {
			return nil, err
		}
		if c.Autoscales() {
			return nil, fmt.Errorf("autoscale cannot go with %s: auto; find a fixed fleet first, and then autoscale its settings", auto[0])
		}
		row := table.Record{{Name: NameColumn}}
		words := []string{c.Model.Name, c.Main.GPU.Name}
		for _, label := range slices.Sorted(maps.Keys(g.Labels)) {
			row.Set(label, g.Labels[label])
			words = slices.Insert(words, len(words)-2, g.Labels[label].String())
		}
		for _, cell := range given {
			if cell.Name != "model" && cell.Name != "gpu" && !slices.Contains(g.common, cell.Name) {
				words = append(words, cell.Name+"="+cell.Value.String())
			}
		}
		row.Set(NameColumn, table.StringValue(strings.Join(append(words, Auto), " ")))
		rows = append(rows, c.openRow(row, given, auto, where))
	}
	return rows, ctx.Err()
}

// splitsByAuto reports whether an auto setting asks for a decode pool whose size is not given.
func splitsByAuto(given table.Record, auto []string) bool {
	return !given.Get(decodeReplicasColumn).Valid && slices.ContainsFunc(auto, func(column string) bool { return strings.HasPrefix(column, decodePrefix) })
}

// openRow adds the given cells to a row, and what another parser needs to know of the model and the GPUs.
func (c *Candidate) openRow(row, given table.Record, auto []string, where string) table.Record {
	for _, cell := range given {
		row.Set(cell.Name, cell.Value)
	}
	whole := c.Record()
	whole.Set(AutoColumn, table.StringValue(strings.Join(auto, " ")))
	whole.Set(AutoWhereColumn, table.StringOrNull(where))
	for _, column := range []string{"model", "gpu", AutoColumn, AutoWhereColumn, modelSpecColumn, gpuSpecColumn, decodePrefix + gpuSpecColumn} {
		if v := whole.Get(column); v.Valid {
			row.Set(column, v)
		}
	}
	return row
}

// HasAuto reports whether a configs table has open rows.
func HasAuto(t *table.Table) bool {
	return t.Column(AutoColumn) != nil && !t.Column(AutoColumn).AllNull()
}
