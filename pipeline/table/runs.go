package table

import (
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
)

// RunLists builds an IntList column whose lists are mostly runs of consecutive numbers, as block ids are.
type RunLists struct {
	elements intlist.Elements
	// ends has the position after each finished row, and size that after the latest element.
	ends []int
	size int
}

// AppendRun adds count numbers from first up to the current row.
func (l *RunLists) AppendRun(first int64, count int) {
	if count == 0 {
		return
	}
	runs := l.elements.Runs
	if last := len(runs) - 1; last < 0 || runs[last].First+int64(l.size-runs[last].Position) != first {
		l.elements.Runs = Push(runs, intlist.Run{Position: l.size, First: first})
	}
	l.size += count
}

// AppendStart adds the first count elements of a finished row to the current one.
func (l *RunLists) AppendStart(row, count int) {
	from := 0
	if row > 0 {
		from = l.ends[row-1]
	}
	l.appendList(l.elements.List(from, from+count))
}

func (l *RunLists) appendList(list intlist.List) {
	for first, count := range list.Runs {
		l.AppendRun(first, count)
	}
}

// EndRow starts the next row.
func (l *RunLists) EndRow() { l.ends = Push(l.ends, l.size) }

// Column returns the finished rows. It keeps their runs in place of Ints.
func (l *RunLists) Column(name string) *Column {
	return &Column{Name: name, Type: IntList, Offsets: slices.Concat([]int{0}, l.ends), runs: l.elements.Runs}
}

// Elements returns what the Offsets of an IntList column refer to, for reading its lists without a copy.
func (c *Column) Elements() *intlist.Elements { return &intlist.Elements{Plain: c.Ints, Runs: c.runs} }

// between returns the elements of an IntList column at the positions [from, to). It uses buffer if they have to be written out.
func (c *Column) between(from, to int, buffer *[]int64) []int64 {
	if c.runs == nil {
		return c.Ints[from:to]
	}
	if cap(*buffer) < to-from {
		*buffer = make([]int64, to-from)
	}
	rest := (*buffer)[:to-from]
	for first, count := range c.Elements().List(from, to).Runs {
		countUp(rest[:count], first)
		rest = rest[count:]
	}
	return (*buffer)[:to-from]
}

// countUp fills values with first and the numbers after it. Four at a time take half as long.
func countUp(values []int64, first int64) {
	for ; len(values) >= 4; values, first = values[4:], first+4 {
		values[0], values[1], values[2], values[3] = first, first+1, first+2, first+3
	}
	for i := range values {
		values[i] = first + int64(i)
	}
}

// Expanded returns a column with the same values whose Ints has the elements of its lists. That is c itself unless it keeps runs.
func (c *Column) Expanded() *Column {
	if c.runs == nil {
		return c
	}
	offsets := make([]int, len(c.Offsets))
	for i, offset := range c.Offsets {
		offsets[i] = offset - c.Offsets[0]
	}
	return NewIntLists(c.Name, c.elements(new([]int64)), offsets).WithNulls(c.Null)
}

func (c *Column) takeRuns(rows []int32) *Column {
	var lists RunLists
	elements := c.Elements()
	for _, row := range rows {
		lists.appendList(elements.List(c.Offsets[row], c.Offsets[row+1]))
		lists.EndRow()
	}
	return lists.Column(c.Name)
}

// concatRuns stacks a column of lists if none of the tables has its elements written out. Otherwise it returns nil.
func concatRuns(name string, tables []*Table, rows int) *Column {
	var lists RunLists
	null := make([]bool, 0, rows)
	for _, t := range tables {
		c := t.Column(name)
		if c == nil || c.Type != IntList {
			c = Repeat(name, NullOf(IntList), t.Len())
		}
		if len(c.Ints) > 0 {
			return nil
		}
		elements := c.Elements()
		for row := range c.Len() {
			lists.appendList(elements.List(c.Offsets[row], c.Offsets[row+1]))
			lists.EndRow()
			null = append(null, c.IsNull(row))
		}
	}
	return lists.Column(name).WithNulls(null)
}
