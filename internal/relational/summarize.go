package relational

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Summary says what Summarize computes.
type Summary struct {
	By         []string
	Columns    []string // nil means every numeric column but id, By and Weight
	Statistics []Statistic
	Weight     string // a column, or ""
}

// Summarize returns a row per group, in order of appearance: its key, `rows`, and <column>_<statistic> for each
// column and statistic. Nulls are left out of every statistic, and a statistic of no values is null.
func Summarize(ctx context.Context, t *table.Table, s Summary) (*table.Table, error) {
	groups, err := GroupRows(t, s.By)
	if err != nil {
		return nil, err
	}
	weights, err := readWeights(t, s.Weight)
	if err != nil {
		return nil, err
	}
	names := s.ColumnsOf(t)
	if err := table.CheckGrowth("summary", len(groups.First)*len(names)*len(s.Statistics), CountValues(t)); err != nil {
		return nil, err
	}
	results := make([][]*table.Column, len(names))
	err = parallel.For(len(names), func(i int) error {
		c, err := t.Need(names[i])
		if err == nil {
			results[i], err = summarizeColumn(ctx, c, groups, weights, s.Statistics)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	keys := t.Only(s.By...)
	if len(groups.First) < t.Len() {
		keys = keys.Take(groups.First)
	}
	columns, taken := slices.Concat(keys.Columns(), []*table.Column{table.NewInts("rows", groups.Sizes())}, slices.Concat(results...)), map[string]bool{}
	for _, c := range columns {
		if taken[c.Name] {
			return nil, fmt.Errorf("the summary would have two columns named %q", c.Name)
		}
		taken[c.Name] = true
	}
	return table.New(columns...), nil
}

// ColumnsOf returns the names of the columns of t to summarise.
func (s Summary) ColumnsOf(t *table.Table) []string {
	if s.Columns != nil {
		return s.Columns
	}
	return slices.DeleteFunc(t.Without(s.By...).Without("id", s.Weight).Names(), func(name string) bool { return !t.Column(name).Type.Numeric() })
}

func readWeights(t *table.Table, name string) ([]float64, error) {
	if name == "" {
		return nil, nil
	}
	c, err := t.Need(name, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	for row := range c.Len() {
		if w := c.Number(row); !(w >= 0 && w <= math.MaxFloat64) {
			return nil, fmt.Errorf("the weight %s is null, negative or infinite in row %d", name, row+1)
		}
	}
	return c.AsFloats(), nil
}

func summarizeColumn(ctx context.Context, c *table.Column, groups Groups, weights []float64, statistics []Statistic) ([]*table.Column, error) {
	r := request{column: asNumbers(c), groups: groups, weights: weights}
	for _, s := range statistics {
		if !s.suits(c.Type) {
			return nil, fmt.Errorf("column %q has type %s, which has no %s", c.Name, c.Type, s.name)
		}
		if s.ranked {
			r.quantiles = append(r.quantiles, s.quantile)
		}
		r.deviation = r.deviation || s.name == "std"
	}
	var f *figures
	var err error
	if r.column.Type.Numeric() {
		f, err = r.compute(ctx)
		if err != nil {
			return nil, err
		}
	}
	columns := make([]*table.Column, len(statistics))
	for i, s := range statistics {
		switch {
		case s.ranked:
			columns[i], f.quantiles = table.NewFloatsOrNull("", f.quantiles[0]), f.quantiles[1:]
		case s.name == "std":
			columns[i] = table.NewFloatsOrNull("", f.deviation)
		case s.name == "mean":
			columns[i] = f.perGroup(func(sum, weight float64) float64 { return sum / weight })
		case s.name == "sum" && (r.column.Type == table.Float || weights != nil):
			columns[i] = f.perGroup(func(sum, _ float64) float64 { return sum })
		case s.name == "sum":
			columns[i], err = sumInts(r.column, groups)
			if err != nil {
				return nil, err
			}
		case s.name == "count" || s.name == "distinct":
			columns[i] = countValues(c, groups, s.name == "distinct")
		default:
			columns[i] = TakeOrNull(c, pickRows(r.column, groups, s.name))
		}
		columns[i] = columns[i].Renamed(c.Name + "_" + s.name)
	}
	return columns, ctx.Err()
}

// asNumbers counts true as 1, so that a mean is a share.
func asNumbers(c *table.Column) *table.Column {
	if c.Type != table.Bool {
		return c
	}
	ones := make([]int64, c.Len())
	for row, b := range c.Bools {
		if b {
			ones[row] = 1
		}
	}
	return table.NewInts(c.Name, ones).WithNulls(c.Null)
}

func (f *figures) perGroup(figure func(sum, weight float64) float64) *table.Column {
	values := table.Slots[float64](len(f.sum))
	for group, weight := range f.weight {
		values[group] = figure(f.sum[group], weight)
		if weight == 0 {
			values[group] = math.NaN()
		}
	}
	return table.NewFloatsOrNull("", values)
}

func sumInts(c *table.Column, groups Groups) (*table.Column, error) {
	sums, null := make([]int64, len(groups.First)), slices.Repeat([]bool{true}, len(groups.First))
	for row, group := range groups.Of {
		if c.IsNull(row) {
			continue
		}
		sum := sums[group] + c.Ints[row]
		if (sum^sums[group])&(sum^c.Ints[row]) < 0 {
			return nil, fmt.Errorf("the sum of %s overflows a 64-bit integer; derive float(%[1]s) and sum that", c.Name)
		}
		sums[group], null[group] = sum, false
	}
	return table.NewInts("", sums).WithNulls(null), nil
}

func countValues(c *table.Column, groups Groups, distinct bool) *table.Column {
	counts := make([]int64, len(groups.First))
	var pairs Groups
	if distinct {
		pairs = groups.refine(groupColumn(c))
	}
	for row, group := range groups.Of {
		if !c.IsNull(row) && (!distinct || pairs.First[pairs.Of[row]] == int32(row)) {
			counts[group]++
		}
	}
	return table.NewInts("", counts)
}

// pickRows finds the row of each group's first, last, min or max value, or -1.
func pickRows(c *table.Column, groups Groups, which string) []int32 {
	rows, order := slices.Repeat([]int32{-1}, len(groups.First)), Comparer(c)
	replaces := map[string]func(row, held int32) bool{
		"first": func(_, _ int32) bool { return false },
		"last":  func(_, _ int32) bool { return true },
		"min":   func(row, held int32) bool { return order(row, held) < 0 },
		"max":   func(row, held int32) bool { return order(row, held) > 0 },
	}[which]
	for row, group := range groups.Of {
		if !c.IsNull(row) && (rows[group] < 0 || replaces(int32(row), rows[group])) {
			rows[group] = int32(row)
		}
	}
	return rows
}
