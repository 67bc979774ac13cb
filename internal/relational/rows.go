package relational

import (
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// CountValues returns the number of cells and list elements in t, a measure of its memory.
func CountValues(t *table.Table) int {
	count := t.Len() * len(t.Columns())
	for _, c := range t.Columns() {
		if c.Type == table.IntList && c.Len() > 0 {
			count += c.Offsets[c.Len()] - c.Offsets[0]
		}
	}
	return count
}

// countTaken returns what CountValues would after TakeOrNull of the given rows.
func countTaken(t *table.Table, rows []int32) int {
	count := len(rows) * len(t.Columns())
	for _, c := range t.Columns() {
		for i := 0; c.Type == table.IntList && i < len(rows); i++ {
			if rows[i] >= 0 {
				count += c.ListLen(int(rows[i]))
			}
		}
	}
	return count
}

// TakeOrNull is Column.Take, with null for a row of -1.
func TakeOrNull(c *table.Column, rows []int32) *table.Column {
	if !slices.Contains(rows, -1) {
		return c.Take(rows)
	}
	// Any row can lend a null its slot, but a list's would be copied each time.
	if c.Len() == 0 || c.Type == table.IntList {
		padded, _ := table.Concat(table.New(table.Repeat(c.Name, table.NullOf(c.Type), 1)), table.New(c)) // the types agree
		shifted := make([]int32, len(rows))
		for i, row := range rows {
			shifted[i] = row + 1
		}
		return padded.Columns()[0].Take(shifted)
	}
	present, null := table.Slots[int32](len(rows)), table.Slots[bool](len(rows))
	for i, row := range rows {
		present[i], null[i] = max(row, 0), row < 0 || c.IsNull(int(row))
	}
	return c.Take(present).WithNulls(null)
}

// DescribeRow writes a row for a message, as in `gpu "h100", tp 2`.
func DescribeRow(t *table.Table, row int) string {
	cells := make([]string, len(t.Columns()))
	for i, c := range t.Columns() {
		cells[i] = c.Name + " " + expr.Describe(c.Value(row))
	}
	return strings.Join(cells, ", ")
}

// Ordinals numbers from 0 the distinct values of the named columns or, with none named, the rows.
func Ordinals(t *table.Table, by []string) ([]int64, error) {
	if len(by) == 0 {
		return CountUp(t.Len()), nil
	}
	keys, err := Keys(t, by)
	if err != nil {
		return nil, err
	}
	return Number(keys), nil
}

// CountUp returns 0 to n − 1.
func CountUp(n int) []int64 { return countUp[int64](n) }

func countUp[T int32 | int64](n int) []T {
	numbers := table.Slots[T](n)
	for i := range numbers {
		numbers[i] = T(i)
	}
	return numbers
}

// Not returns the opposite marks.
func Not(marks []bool) []bool {
	opposite := make([]bool, len(marks))
	for row, marked := range marks {
		opposite[row] = !marked
	}
	return opposite
}
