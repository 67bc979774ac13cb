package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// row is one row of a table whose columns are all optional.
type row struct {
	table *table.Table
	index int
}

func rowsOf(t *table.Table) []row {
	if t == nil {
		return nil
	}
	rows := make([]row, t.Len())
	for i := range rows {
		rows[i] = row{t, i}
	}
	return rows
}

func (r row) get(name string) table.Value {
	if c := r.table.Column(name); c != nil {
		return c.Value(r.index)
	}
	return table.Value{}
}

// number is NaN for anything but a number.
func (r row) number(name string) float64 { return r.get(name).Number() }

func (r row) text(name string) string { return inert(r.get(name).Brief()) }

// name is what people call the row.
func (r row) name() string {
	if name := cmp.Or(r.text("config"), r.text("name"), r.text("id")); name != "" {
		return name
	}
	for _, c := range r.table.Columns() {
		if c.Type == table.String && results.RoleOf(c.Name) == results.Foreign && c.Name != outcomeColumn && r.text(c.Name) != "" {
			return r.text(c.Name)
		}
	}
	return "row " + strconv.Itoa(r.index+1)
}

// describe writes the row's values in those of the columns that it has, as in "gpu=h100, tp=2".
func (r row) describe(columns ...string) string {
	var parts []string
	for _, name := range columns {
		if r.get(name).Valid {
			parts = append(parts, inert(name)+"="+r.text(name))
		}
	}
	return strings.Join(parts, ", ")
}

// agrees reports whether two rows have the same values in the columns.
func (r row) agrees(other row, columns ...string) bool {
	return !slices.ContainsFunc(columns, func(name string) bool { return r.get(name).String() != other.get(name).String() })
}

// sameConfig looks past the name, which two stages may give to different fleets.
func (r row) sameConfig(other row) bool {
	return r.get(fleet.IDColumn).Valid && r.agrees(other, fleet.IDColumn)
}

// typed returns the row of a results table.
func (r row) typed() results.Row { return results.FromRecord(r.table.Record(r.index)) }

// hardware is what fleets of different sizes have in common. It is empty for a row that is no fleet.
func (r row) hardware() string {
	if !r.get("replicas").Valid {
		return ""
	}
	return r.describe(fleet.Columns(fleet.Hardware)...)
}

// groupRows splits a table by those of the columns that it has, in order of appearance.
func groupRows(t *table.Table, by ...string) [][]row {
	keys := t.Only(by...)
	if t.Len() == 0 {
		return nil
	} else if len(keys.Columns()) == 0 {
		return [][]row{rowsOf(t)}
	}
	groups := relational.GroupBy(keys)
	grouped := make([][]row, len(groups.First))
	for i, group := range groups.Of {
		grouped[group] = append(grouped[group], row{t, i})
	}
	return grouped
}

func filtered[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// take returns rows, which are of one table and not none, as a table.
func take(rows []row) *table.Table {
	return rows[0].table.Take(mapped(rows, func(r row) int32 { return int32(r.index) }))
}
