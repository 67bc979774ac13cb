package table

import (
	"fmt"
	"slices"
)

// maxExactInt bounds the integers that a float64 holds exactly.
const maxExactInt = 1 << 53

// ColumnBuilder collects values into a column whose type is that of its values. Integers and floats
// mix as floats, unless that would change an integer. The zero value is ready to use.
type ColumnBuilder struct {
	column  *Column
	rows    int
	hint    Type // of the first typed null; used only if every row is null
	null    []bool
	anyNull bool
	texts   Coder
}

// Len returns the number of values appended.
func (b *ColumnBuilder) Len() int { return b.rows }

// Append adds one value. It fails, adding nothing, if the value's type clashes with earlier ones.
func (b *ColumnBuilder) Append(v Value) error {
	if v.Valid {
		if err := b.accept(&v); err != nil {
			return err
		}
	} else if b.hint == 0 {
		b.hint = v.Type
	}
	if b.column != nil {
		b.appendSlot(v)
	}
	b.null = Push(b.null, !v.Valid)
	b.anyNull = b.anyNull || !v.Valid
	b.rows++
	return nil
}

// accept makes the column's type and v's agree.
func (b *ColumnBuilder) accept(v *Value) error {
	if b.column == nil {
		b.start(v.Type)
	}
	c := b.column
	switch {
	case c.Type == v.Type:
	case c.Type == Float && v.Type == Int:
		integer := v.Int
		*v = FloatValue(float64(integer))
		return exactAsFloats(integer)
	case c.Type == Int && v.Type == Float:
		if err := exactAsFloats(c.Ints...); err != nil {
			return err
		}
		b.column = NewFloats("", c.AsFloats())
	default:
		return fmt.Errorf("mixes the types %s and %s", c.Type, v.Type)
	}
	return nil
}

func exactAsFloats(values ...int64) error {
	for _, v := range values {
		if v > maxExactInt || v < -maxExactInt {
			return fmt.Errorf("mixes fractions with the integer %d, which would lose digits", v)
		}
	}
	return nil
}

// start fixes the type, and gives the nulls so far their slots.
func (b *ColumnBuilder) start(t Type) {
	b.column = &Column{Type: t}
	if t == IntList {
		b.column.Offsets = []int{0}
	}
	for range b.rows {
		b.appendSlot(Value{})
	}
}

func (b *ColumnBuilder) appendSlot(v Value) {
	switch c := b.column; c.Type {
	case Int:
		c.Ints = Push(c.Ints, v.Int)
	case Float:
		c.Floats = Push(c.Floats, v.Float)
	case Bool:
		c.Bools = append(c.Bools, v.Bool)
	case String:
		c.Codes = Push(c.Codes, b.texts.codeLasting(v.Str))
	case IntList:
		c.Ints = append(c.Ints, v.List...)
		c.Offsets = append(c.Offsets, len(c.Ints))
	}
}

// Column returns what was appended. With no typed value at all, it is a Float column.
func (b *ColumnBuilder) Column(name string) *Column {
	if b.column == nil {
		if b.hint == 0 {
			b.hint = Float
		}
		b.start(b.hint)
	}
	c := b.column.Renamed(name)
	c.Dict = b.texts.Dict
	if b.anyNull {
		c.Null = b.null
	}
	return c
}

// Builder collects records into a table. Columns come in order of first appearance, and a cell that a
// record lacks is null. The zero value is ready to use.
type Builder struct {
	names   []string
	columns []*ColumnBuilder
	index   map[string]int
	rows    int
}

// Add appends a record, whose cells must have different names. After an error the builder is spoiled.
func (b *Builder) Add(r Record) error {
	for position, cell := range r {
		column := b.column(position, cell.Name)
		if column.rows > b.rows {
			return fmt.Errorf("column %q comes twice", cell.Name)
		}
		column.padTo(b.rows)
		if err := column.Append(cell.Value); err != nil {
			return fmt.Errorf("column %q %w", cell.Name, err)
		}
	}
	b.rows++
	return nil
}

func (b *Builder) column(position int, name string) *ColumnBuilder {
	if position < len(b.names) && b.names[position] == name {
		return b.columns[position]
	}
	i, ok := b.index[name]
	if !ok {
		if b.index == nil {
			b.index = map[string]int{}
		}
		i = len(b.names)
		b.index[name] = i
		b.names = append(b.names, name)
		b.columns = append(b.columns, &ColumnBuilder{})
	}
	return b.columns[i]
}

func (b *ColumnBuilder) padTo(rows int) {
	for b.rows < rows {
		_ = b.Append(Value{}) // a null cannot clash
	}
}

// Table returns what was added.
func (b *Builder) Table() *Table {
	columns := make([]*Column, len(b.columns))
	for i, column := range b.columns {
		column.padTo(b.rows)
		columns[i] = column.Column(b.names[i])
	}
	return New(columns...)
}

// FromRecords returns a table of the given records, as a Builder would.
func FromRecords(records ...Record) (*Table, error) {
	var b Builder
	for _, r := range records {
		if err := b.Add(r); err != nil {
			return nil, err
		}
	}
	return b.Table(), nil
}

// AllNull reports whether the column has no value, so that its type says nothing.
func (c *Column) AllNull() bool {
	return c.Len() == 0 || c.Null != nil && !slices.Contains(c.Null, false)
}
