package fleet

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// MaxCandidates bounds a configs table, before any filter.
const MaxCandidates = 200_000

// Axis is the values of one setting. Its JSON form is a value, a list, or {from, to, step}.
type Axis struct {
	values         []table.Value
	from, to, step int64
	// cells replaces those for autoscale, each of whose values fills several columns.
	cells []table.Record
	// Listed says that it was written as a list.
	Listed bool
}

// UnmarshalJSON reads any of the three forms.
func (a *Axis) UnmarshalJSON(data []byte) error {
	switch {
	case bytes.HasPrefix(data, []byte("[")):
		a.Listed = true
		return json.Unmarshal(data, &a.values)
	case bytes.HasPrefix(data, []byte("{")):
		span := struct{ From, To, Step int64 }{Step: 1}
		err := json.Unmarshal(data, &span)
		a.from, a.to, a.step = span.From, span.To, max(span.Step, 1)
		return err
	}
	a.values = make([]table.Value, 1)
	return json.Unmarshal(data, &a.values[0])
}

// Len is the number of values; 0 for a range that runs backwards.
func (a Axis) Len() int {
	if a.step == 0 {
		return len(a.values) + len(a.cells)
	}
	return int(max(0, (a.to-a.from+a.step)/a.step))
}

// At returns one of the values.
func (a Axis) At(i int) table.Value {
	if a.step == 0 {
		return a.values[i]
	}
	return table.IntValue(a.from + int64(i)*a.step)
}

// Grid stands for every combination of its axes' values.
type Grid struct {
	Axes map[string]Axis
	// Labels are extra columns, the same in all of its rows.
	Labels map[string]table.Value
	// common lists the settings that a base fixed for every grid, which names need not repeat.
	common []string
}

// UnmarshalJSON reads an object of axes, in which the key "labels" holds the labels.
func (g *Grid) UnmarshalJSON(data []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	g.Axes = map[string]Axis{}
	for name, field := range fields {
		if name == "labels" {
			if err := json.Unmarshal(field, &g.Labels); err != nil {
				return err
			}
			continue
		}
		var axis Axis
		var err error
		if name == AutoscaleColumn {
			axis, err = readAutoscaleAxis(field)
		} else {
			err = json.Unmarshal(field, &axis)
		}
		if err != nil {
			return err
		}
		g.Axes[name] = axis
	}
	return nil
}

// Over returns the grid with whatever it leaves out taken from base.
func (g Grid) Over(base Grid) Grid {
	merged := Grid{Axes: map[string]Axis{}, Labels: map[string]table.Value{}}
	for _, layer := range []Grid{base, g} {
		maps.Copy(merged.Axes, layer.Axes)
		maps.Copy(merged.Labels, layer.Labels)
	}
	for column, axis := range base.Axes {
		if _, own := g.Axes[column]; !own && axis.Len() == 1 {
			merged.common = append(merged.common, column)
		}
	}
	return merged
}

// Size is the number of combinations, as a float so that it cannot overflow.
func (g Grid) Size() float64 {
	size := 1.0
	for _, axis := range g.Axes {
		size *= float64(axis.Len())
	}
	return size
}

// nesting lists the columns of a grid from the one that varies fastest, so that a family's rows are neighbours.
var nesting = sync.OnceValue(func() []string {
	others := Columns(Hardware, Serving, Reserve, Scaling)
	slices.Reverse(others)
	return slices.Concat(Columns(PoolSize), others, []string{NameColumn})
})

// combination returns the settings of the grid's i-th row.
func (g Grid) combination(i int) table.Record {
	row := make(table.Record, 0, len(g.Axes))
	for _, column := range nesting() {
		axis, given := g.Axes[column]
		if !given {
			continue
		}
		if axis.cells != nil {
			row = append(row, axis.cells[i%axis.Len()]...)
		} else {
			row = append(row, table.Cell{Name: column, Value: axis.At(i % axis.Len())})
		}
		i /= axis.Len()
	}
	return row
}
