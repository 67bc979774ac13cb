package table

import (
	"fmt"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
)

// Concat returns the rows of all the tables in order. It has every column that any of them has, null
// where one lacks it. Types mix as in a [ColumnBuilder].
func Concat(tables ...*Table) (*Table, error) {
	if len(tables) == 1 {
		return tables[0], nil
	}
	var names []string
	seen, rows, cells := map[string]bool{}, 0, 0
	for _, t := range tables {
		rows, cells = rows+t.Len(), cells+t.Len()*len(t.columns)
		for _, c := range t.columns {
			if !seen[c.Name] {
				seen[c.Name] = true
				names = append(names, c.Name)
			}
		}
	}
	if rows > MaxRows {
		return nil, fmt.Errorf("%d rows are over the limit of %d in a table", rows, MaxRows)
	}
	if err := CheckGrowth("stack", rows*len(names), cells); err != nil {
		return nil, fmt.Errorf("%w, as the tables have different columns", err)
	}
	columns := make([]*Column, len(names))
	err := parallel.For(len(names), func(i int) (err error) {
		columns[i], err = concatColumn(names[i], tables, rows)
		if err != nil {
			return fmt.Errorf("column %q %w", names[i], err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return New(columns...), nil
}

func concatColumn(name string, tables []*Table, rows int) (*Column, error) {
	common, err := commonType(name, tables)
	if err != nil {
		return nil, err
	}
	out := &Column{Name: name, Type: common}
	if common == IntList {
		if inRuns := concatRuns(name, tables, rows); inRuns != nil {
			return inRuns, nil
		}
		out.Offsets = append(make([]int, 0, rows+1), 0)
	}
	texts := 0
	for _, t := range tables {
		if part := t.Column(name); part != nil {
			texts += min(part.Dict.Len(), part.Len())
		}
	}
	out.Dict.Grow(texts)
	for _, t := range tables {
		part, start := t.Column(name), out.Len()
		if part == nil || part.Type != common && part.AllNull() {
			part = Repeat(name, NullOf(common), t.Len())
		}
		if part.Null != nil {
			if out.Null == nil {
				out.Null = make([]bool, rows)
			}
			copy(out.Null[start:], part.Null)
		}
		if part.Type == Int && common == Float {
			if err := exactAsFloats(withoutNulls(part).Ints...); err != nil {
				return nil, err
			}
		}
		out.appendSlots(part, rows-start)
	}
	return out, nil
}

// appendSlots appends part's slots, making room for the given number of further rows.
func (c *Column) appendSlots(part *Column, room int) {
	switch c.Type {
	case Int:
		c.Ints = append(grow(c.Ints, room), part.Ints...)
	case Float:
		c.Floats = append(grow(c.Floats, room), part.AsFloats()...)
	case Bool:
		c.Bools = append(grow(c.Bools, room), part.Bools...)
	case String:
		c.Codes = grow(c.Codes, room)
		base := int32(c.Dict.Len())
		if part.Dict.Len() > part.Len() { // a few rows of a large table must not bring its whole dictionary
			c.Dict.appendSome(&part.Dict, part.Codes)
			for i := range part.Codes {
				c.Codes = append(c.Codes, base+int32(i))
			}
			return
		}
		c.Dict.AppendAll(&part.Dict)
		for _, code := range part.Codes {
			c.Codes = append(c.Codes, base+code)
		}
	case IntList:
		for i := range part.Len() {
			c.Ints = append(c.Ints, part.List(i)...)
			c.Offsets = append(c.Offsets, len(c.Ints))
		}
	}
}

// commonType returns the type that holds the named column of every table.
func commonType(name string, tables []*Table) (Type, error) {
	var common, ofNulls Type
	for _, t := range tables {
		switch c := t.Column(name); {
		case c == nil || c.Type == common:
		case c.AllNull():
			ofNulls = c.Type
		case common == 0:
			common = c.Type
		case common.Numeric() && c.Type.Numeric():
			common = Float
		default:
			return 0, fmt.Errorf("mixes the types %s and %s", common, c.Type)
		}
	}
	if common == 0 {
		return ofNulls, nil
	}
	return common, nil
}
