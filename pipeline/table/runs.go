package table

import (
	"slices"
	"sort"
)

// run is the elements from a position up to that of the next run, which count up from first.
type run struct {
	position int
	first    int64
}

// RunLists builds an IntList column whose lists are mostly runs of consecutive numbers, as block ids are.
type RunLists struct {
	runs []run
	// ends has the position after each finished row, and size that after the latest element.
	ends []int
	size int
}

// AppendRun adds count numbers from first up to the current row.
func (l *RunLists) AppendRun(first int64, count int) {
	if count == 0 {
		return
	}
	if last := len(l.runs) - 1; last < 0 || l.runs[last].first+int64(l.size-l.runs[last].position) != first {
		l.runs = append(l.runs, run{l.size, first})
	}
	l.size += count
}

// AppendStart adds the first count elements of a finished row to the current one.
func (l *RunLists) AppendStart(row, count int) {
	from := 0
	if row > 0 {
		from = l.ends[row-1]
	}
	eachRun(l.runs, from, from+count, l.AppendRun)
}

// EndRow starts the next row.
func (l *RunLists) EndRow() { l.ends = append(l.ends, l.size) }

// mostPlainElements is 64 MB of them. Up to there, reading a list without a copy is worth more than the memory.
const mostPlainElements = 8 << 20

// Column returns the finished rows. A large column keeps its runs in place of Ints.
func (l *RunLists) Column(name string) *Column {
	c := &Column{Name: name, Type: IntList, Offsets: slices.Concat([]int{0}, l.ends), runs: l.runs}
	if l.size <= mostPlainElements {
		return c.Expanded()
	}
	return c
}

// eachRun visits the parts of runs that lie in the positions [from, to).
func eachRun(runs []run, from, to int, visit func(first int64, count int)) {
	for i := sort.Search(len(runs), func(i int) bool { return runs[i].position > from }) - 1; from < to; i++ {
		end := to
		if i+1 < len(runs) {
			end = min(to, runs[i+1].position)
		}
		visit(runs[i].first+int64(from-runs[i].position), end-from)
		from = end
	}
}

// between returns the elements of an IntList column at the positions [from, to). It uses buffer if they have to be written out.
func (c *Column) between(from, to int, buffer *[]int64) []int64 {
	if c.runs == nil {
		return c.Ints[from:to]
	}
	if cap(*buffer) < to-from {
		*buffer = make([]int64, to-from)
	}
	rest := (*buffer)[:to-from]
	eachRun(c.runs, from, to, func(first int64, count int) {
		countUp(rest[:count], first)
		rest = rest[count:]
	})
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
	for _, row := range rows {
		eachRun(c.runs, c.Offsets[row], c.Offsets[row+1], lists.AppendRun)
		lists.EndRow()
	}
	return lists.Column(c.Name)
}
