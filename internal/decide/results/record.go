package results

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The columns that other stages add to results.
const (
	RankColumn      = "rank"
	QualifiedColumn = "qualified"
	// PredictedPrefix starts the names of the simulated figures beside a measurement.
	PredictedPrefix = "predicted_"
)

// labelPrefix is given to a label whose name the row needs for a column of its own.
const labelPrefix = "label_"

// Record returns the row's cells: the config's, and then its own.
func (r Row) Record() table.Record {
	const ownCells = 48
	record := append(make(table.Record, 0, len(r.Config)+ownCells), r.Config...)
	r.each(func(name string, _ Role, c cell) {
		if v := c.get(); v.Valid || !isRare(name) {
			record = append(record, table.Cell{Name: name, Value: v})
		}
	})
	labels, own := record[:len(r.Config)], record[len(r.Config):]
	for i, label := range labels {
		if RoleOf(label.Name) != Foreign && has(own, label.Name) {
			labels[i].Name = labelPrefix + label.Name
		}
	}
	return record
}

// isRare reports whether a column is left out where it is null.
func isRare(column string) bool {
	return column == MeanReplicasColumn || column == PeakReplicasColumn || column == TraceModelColumn
}

// Record returns the figures' cells.
func (f Figures) Record() table.Record {
	var record table.Record
	f.each(func(name string, _ Role, c cell) { record = append(record, table.Cell{Name: name, Value: c.get()}) })
	return record
}

func has(record table.Record, name string) bool {
	return slices.ContainsFunc(record, func(c table.Cell) bool { return c.Name == name })
}

// FromRecord reads a row of a results table. The cells that are not its own become its Config.
func FromRecord(record table.Record) Row {
	row := withParts(func(column string) bool { return has(record, column) })
	own := map[string]bool{}
	row.each(func(name string, _ Role, c cell) {
		own[name] = true
		c.set(record.Get(name))
	})
	row.Config = slices.DeleteFunc(slices.Clone(record), func(c table.Cell) bool { return own[c.Name] || isAddedLater(c) })
	return row
}

// isAddedLater recognises what select and replay put beside a results row.
func isAddedLater(c table.Cell) bool {
	figure, predicted := strings.CutPrefix(c.Name, PredictedPrefix)
	return predicted && RoleOf(figure) != Foreign ||
		c.Name == RankColumn && c.Value.Type == table.Int ||
		c.Name == QualifiedColumn && c.Value.Type == table.Bool
}

// Is reports whether a table holds results rows.
func Is(t *table.Table) bool {
	return t.Column(SourceColumn) != nil && t.Column(RequestsColumn) != nil && t.Column(CompletedColumn) != nil
}

// Configs returns a table without the results that it may hold, so that its configs can be run again.
func Configs(t *table.Table) *table.Table {
	if !Is(t) || t.Len() == 0 {
		return t
	}
	var names []string
	for _, c := range FromRecord(t.Record(0)).Config {
		names = append(names, c.Name)
	}
	return t.Only(names...)
}

// Encode stores the row's own values exactly, without their names.
func (r Row) Encode() []byte {
	data := make([]byte, 0, 512)
	r.each(func(_ string, _ Role, c cell) {
		v := c.get()
		if !v.Valid {
			data = append(data, 0)
			return
		}
		word := uint64(v.Int) | math.Float64bits(v.Float) | uint64(len(v.Str))
		if v.Bool {
			word = 1
		}
		data = append(data, 1)
		data = binary.LittleEndian.AppendUint64(data, word)
		data = append(data, v.Str...)
	})
	return data
}

// Decode fills an empty row from what this build's Encode made of one with the same parts.
func (r *Row) Decode(data []byte) (err error) {
	const wordBytes = 8
	damaged := errors.New("a stored result does not have the expected columns; run again with --force")
	r.each(func(_ string, _ Role, c cell) {
		if len(data) > 0 && data[0] == 0 {
			data = data[1:]
			c.set(table.Value{})
			return
		}
		if len(data) <= wordBytes {
			err = damaged
			return
		}
		word := binary.LittleEndian.Uint64(data[1:])
		data = data[1+wordBytes:]
		switch typ := c.get().Type; {
		case typ == table.Int:
			c.set(table.IntValue(int64(word)))
		case typ == table.Float:
			c.set(table.FloatValue(math.Float64frombits(word)))
		case typ == table.Bool:
			c.set(table.BoolValue(word == 1))
		case word > uint64(len(data)):
			err = damaged
		default:
			c.set(table.StringValue(string(data[:word])))
			data = data[word:]
		}
	})
	return err
}

// Predictions returns the figures that a measurement of the same config compares with, under names that
// start with [PredictedPrefix]: the peak rate of a search, or else the latencies and the verdict.
func (r Row) Predictions() table.Record {
	var cells table.Record
	r.Slowdowns = nil
	r.each(func(name string, role Role, c cell) {
		compares := role == Latency || name == AttainmentColumn || name == MeetsColumn
		if r.Peak != nil {
			compares = c == &r.Peak.RequestsPerS
		}
		if compares {
			cells = append(cells, table.Cell{Name: PredictedPrefix + name, Value: c.get()})
		}
	})
	return cells
}
