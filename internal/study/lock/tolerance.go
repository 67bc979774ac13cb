package lock

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Direction says which way a figure improves.
type Direction int

// The directions; the zero value is neither.
const (
	Lower  Direction = -1
	Higher Direction = 1
)

// Measures says what a lock keeps of a measured table.
type Measures struct {
	Verdicts []string          // columns that must stay as they are
	Figures  map[string]Figure // by column
	// Steady returns the figures of a row that repeat well enough to be held unasked.
	Steady func(row table.Record) []string
}

// Figure describes a measured column.
type Figure struct {
	Better Direction
	Noise  float64 // in the figure's unit; a change this small passes whatever its share
}

// Tolerance is how far a measured figure may move from the lock's.
type Tolerance struct {
	Share float64 `json:"share"`
	Noise float64 `json:"noise,omitempty"`
	// Free is the direction in which it may move any distance.
	Free Direction `json:"free,omitempty"`
}

func (t Tolerance) allows(was, now table.Value) bool {
	change := now.Number() - was.Number()
	switch {
	case was.String() == now.String():
		return true
	case !was.Valid || !now.Valid:
		return false
	case change*float64(t.Free) > 0:
		return true
	default:
		return !math.IsInf(change, 0) && math.Abs(change) <= max(t.Share*math.Abs(was.Number()), t.Noise)
	}
}

func (m Measures) tolerance(column string, policy spec.LockPolicy) Tolerance {
	figure := m.Figures[column]
	t := Tolerance{Share: policy.Tolerance, Noise: figure.Noise}
	if share, named := policy.Figures[column]; named {
		t = Tolerance{Share: share}
	}
	if policy.RegressionsOnly {
		t.Free = figure.Better
	}
	return t
}

// figuresOf returns the figures to hold of each row, and adds their tolerances to the lock.
func (l *Lock) figuresOf(rows *table.Table, m Measures, policy spec.LockPolicy) []Row {
	var figures []Row
	held := false
	for i := range rows.Len() {
		record, row := rows.Record(i), Row{}
		columns := slices.Collect(maps.Keys(policy.Figures))
		if m.Steady != nil {
			columns = append(columns, m.Steady(record)...)
		}
		for _, column := range columns {
			if value := record.Get(column); value.Valid {
				row[column], held = value, true
				l.Tolerances[column] = m.tolerance(column, policy)
			}
		}
		figures = append(figures, row)
	}
	if !held {
		return nil
	}
	return figures
}

// pastTolerance returns both stages' rows with the recorded figures that moved too far added.
func pastTolerance(was, now *Stage, tolerances map[string]Tolerance) (before, after []Row) {
	for i := range max(len(was.Rows), len(now.Rows), len(was.Figures)) {
		wasRow, nowRow := Row{}, Row{}
		maps.Copy(wasRow, rowAt(was.Rows, i))
		maps.Copy(nowRow, rowAt(now.Rows, i))
		for column, recorded := range rowAt(was.Figures, i) {
			if measured := rowAt(now.Figures, i)[column]; !tolerances[column].allows(recorded, measured) {
				wasRow[column], nowRow[column] = recorded, measured
			}
		}
		before, after = append(before, wasRow), append(after, nowRow)
	}
	return before, after
}

// Unchecked lists the measured figures of current that the lock does not have, as "column of stage".
func (l *Lock) Unchecked(current *Lock) []string {
	var unchecked []string
	for name, now := range current.Stages {
		was := cmp.Or(l.Stages[name], &Stage{})
		for i, row := range now.Figures {
			for column := range row {
				if _, recorded := rowAt(was.Figures, i)[column]; !recorded {
					unchecked = append(unchecked, fmt.Sprintf("%s of %s", column, name))
				}
			}
		}
	}
	slices.Sort(unchecked)
	return slices.Compact(unchecked)
}
