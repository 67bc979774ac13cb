package relational

import (
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Matches holds, for each row of a left table, the rows of a right table that have the same key.
type Matches struct {
	left, right *table.Table // right lacks its keys
	groups      []int32      // the group of right's rows that each left row matches, or -1
	// Group i is rows[starts[i]:starts[i+1]]. Both are nil if no key of right repeats, and group i is row i.
	rows, starts []int32
}

// Match pairs the rows whose leftKeys equal, one for one, their rightKeys. A key with a null matches nothing,
// and with no keys every pair matches.
func Match(left, right *table.Table, leftKeys, rightKeys []string) (*Matches, error) {
	var all Groups
	if len(leftKeys) == 0 {
		all = Groups{Of: make([]int32, right.Len()+left.Len()), First: make([]int32, 1)}
	}
	var nulls [][]bool
	for i := range leftKeys {
		ours, err := left.Need(leftKeys[i])
		if err != nil {
			return nil, fmt.Errorf("the input has %w", err)
		}
		theirs, err := right.Need(rightKeys[i])
		if err != nil {
			return nil, fmt.Errorf("the other table has %w", err)
		}
		both, err := table.Concat(table.New(theirs.Renamed(ours.Name)), table.New(ours))
		if err != nil {
			return nil, fmt.Errorf("the keys cannot be compared: %w; derive one with string() or int()", err)
		}
		if i == 0 {
			all = GroupBy(both)
		} else {
			all = all.refine(GroupBy(both))
		}
		nulls = append(nulls, ours.Null)
	}
	// Right's rows come first, and so do their groups.
	known, _ := slices.BinarySearch(all.First, int32(right.Len()))
	m := &Matches{left: left, right: right.Without(rightKeys...), groups: all.Of[right.Len():]}
	if known < right.Len() {
		m.rows, m.starts = Groups{Of: all.Of[:right.Len()], First: all.First[:known]}.Members()
	}
	for row, group := range m.groups {
		if int(group) >= known {
			m.groups[row] = -1
		}
	}
	for _, null := range nulls {
		for row, isNull := range null {
			if isNull {
				m.groups[row] = -1
			}
		}
	}
	return m, nil
}

func (m *Matches) of(row int) []int32 {
	switch group := m.groups[row]; {
	case group < 0:
		return nil
	case m.starts == nil:
		return m.groups[row : row+1]
	default:
		return m.rows[m.starts[group]:m.starts[group+1]]
	}
}

// Found reports for each left row whether it has a match.
func (m *Matches) Found() []bool {
	found := table.Slots[bool](len(m.groups))
	for row, group := range m.groups {
		found[row] = group >= 0
	}
	return found
}

// Repeated counts the left rows that have more than one match.
func (m *Matches) Repeated() int {
	count := 0
	for row := range m.groups {
		if len(m.of(row)) > 1 {
			count++
		}
	}
	return count
}

// pairs lists the count pairs of rows. With keepUnmatched, a left row that has no match is paired with -1.
func (m *Matches) pairs(count int, keepUnmatched bool) (leftRows, rightRows []int32) {
	leftRows, rightRows = table.Slots[int32](count)[:0], table.Slots[int32](count)[:0]
	for row := range m.groups {
		matches := m.of(row)
		if keepUnmatched && len(matches) == 0 {
			leftRows, rightRows = append(leftRows, int32(row)), append(rightRows, -1)
		}
		for _, match := range matches {
			leftRows, rightRows = append(leftRows, int32(row)), append(rightRows, match)
		}
	}
	return leftRows, rightRows
}

// Join returns a row for each pair, in left order and then right order. With keepUnmatched, a left row that has
// no match comes once, with nulls. A right column whose name is taken gets the suffix.
func (m *Matches) Join(keepUnmatched bool, suffix string) (*table.Table, error) {
	count, oneEach := 0, true
	for row := range m.groups {
		n := len(m.of(row))
		if keepUnmatched {
			n = max(n, 1)
		}
		count, oneEach = count+n, oneEach && n == 1
	}
	checkCells := func(cells int) error {
		err := table.CheckGrowth("join", cells, CountValues(m.left)+CountValues(m.right))
		if err != nil && count > m.left.Len() {
			return fmt.Errorf("%w: its keys repeat, giving %d rows", err, count)
		}
		return err
	}
	if err := checkCells(min(count, 1<<40) * (len(m.left.Columns()) + len(m.right.Columns()))); err != nil {
		return nil, err
	}
	var leftRows []int32
	rightRows, leftCells := m.groups, CountValues(m.left)
	if !oneEach || m.starts != nil {
		leftRows, rightRows = m.pairs(count, keepUnmatched)
		leftCells = countTaken(m.left, leftRows)
	}
	if err := checkCells(leftCells + countTaken(m.right, rightRows)); err != nil {
		return nil, err
	}
	added := slices.Clone(m.right.Columns())
	for i, c := range added {
		if m.left.Column(c.Name) == nil {
			continue
		}
		added[i] = c.Renamed(c.Name + suffix)
		if m.left.Column(added[i].Name) != nil || m.right.Column(added[i].Name) != nil {
			return nil, fmt.Errorf("both tables have a column %q, and %q is taken too; set another suffix", c.Name, added[i].Name)
		}
	}
	parallel.Each(len(added), func(i int) { added[i] = TakeOrNull(added[i], rightRows) })
	if oneEach {
		return m.left.With(added...), nil
	}
	return m.left.Take(leftRows).With(added...), nil
}
