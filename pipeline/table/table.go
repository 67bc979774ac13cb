// Package table holds the typed, nullable, immutable columns that stages pass to each other.
//
// Start with [Column] and [Table]. Large tables are built from slices and read by column; small ones
// are built with a [Builder] and read as a [Record] at a time. Rows are indexed with int32, which
// bounds a table at [MaxRows].
package table

import (
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// MaxRows is the most rows that a table can hold.
const MaxRows = math.MaxInt32

// A result may have maxGrowthFactor times the cells of what it is made from, and freeCells more.
const (
	maxGrowthFactor = 4
	freeCells       = 50_000_000
)

// CheckGrowth refuses a result that is too much larger than its input.
func CheckGrowth(result string, cells, inputCells int) error {
	if cells > maxGrowthFactor*inputCells+freeCells {
		return fmt.Errorf("the %s would have %d cells, over the limit of %d more than %d times its input", result, cells, freeCells, maxGrowthFactor)
	}
	return nil
}

// Table is a list of equally long, differently named columns. Its methods never change it.
type Table struct {
	columns []*Column
	index   map[string]int
}

// New returns a table of the given columns; a later column replaces an earlier one of the same name.
// Columns of different lengths are a programming error, and panic.
func New(columns ...*Column) *Table {
	t := &Table{index: make(map[string]int, len(columns))}
	for _, c := range columns {
		if c.Len() != columns[0].Len() {
			panic(fmt.Sprintf("table: column %q has %d rows, but %q has %d", c.Name, c.Len(), columns[0].Name, columns[0].Len()))
		}
		if i, ok := t.index[c.Name]; ok {
			t.columns[i] = c
			continue
		}
		t.index[c.Name] = len(t.columns)
		t.columns = append(t.columns, c)
	}
	return t
}

// Len returns the number of rows.
func (t *Table) Len() int {
	if len(t.columns) == 0 {
		return 0
	}
	return t.columns[0].Len()
}

// Columns returns the columns in order. The caller must not change the slice.
func (t *Table) Columns() []*Column { return t.columns }

// Names returns the columns' names in order.
func (t *Table) Names() []string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.Name
	}
	return names
}

// Column returns the named column, or nil.
func (t *Table) Column(name string) *Column {
	if i, ok := t.index[name]; ok {
		return t.columns[i]
	}
	return nil
}

// Need returns the named column, which must have one of the given types if any are given.
// Its errors are for users.
func (t *Table) Need(name string, types ...Type) (*Column, error) {
	c := t.Column(name)
	if c == nil {
		return nil, fmt.Errorf("no column %q%s", name, suggest.Hint(name, t.Names()))
	}
	if len(types) > 0 && !slices.Contains(types, c.Type) {
		return nil, fmt.Errorf("column %q has type %s, not %s", name, c.Type, types[len(types)-1])
	}
	return c, nil
}

// With returns the table with the given columns replacing those of the same name, or added at the end.
func (t *Table) With(columns ...*Column) *Table {
	return New(slices.Concat(t.columns, columns)...)
}

// Without returns the table less the named columns.
func (t *Table) Without(names ...string) *Table {
	return New(slices.DeleteFunc(slices.Clone(t.columns), func(c *Column) bool { return slices.Contains(names, c.Name) })...)
}

// Only returns those of the named columns that the table has, in the order named.
func (t *Table) Only(names ...string) *Table {
	var columns []*Column
	for _, name := range names {
		if c := t.Column(name); c != nil {
			columns = append(columns, c)
		}
	}
	return New(columns...)
}

// Take returns the given rows, in the given order; a row may come more than once.
func (t *Table) Take(rows []int32) *Table {
	columns := make([]*Column, len(t.columns))
	parallel.Each(len(columns), func(i int) { columns[i] = t.columns[i].Take(rows) })
	return New(columns...)
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Slice returns rows [from, to) without copying them.
func (t *Table) Slice(from, to int) *Table {
	if from == 0 && to == t.Len() {
		return t
	}
	columns := make([]*Column, len(t.columns))
	for i, c := range t.columns {
		columns[i] = c.Slice(from, to)
	}
	return New(columns...)
}

// Head returns the first n rows, or all of them if there are fewer.
func (t *Table) Head(n int) *Table { return t.Slice(0, min(n, t.Len())) }

// Record returns row i.
func (t *Table) Record(i int) Record {
	r := make(Record, len(t.columns))
	for j, c := range t.columns {
		r[j] = Cell{c.Name, c.Value(i)}
	}
	return r
}
