package table

import (
	"math"
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
)

// Type is the type of a column's values.
type Type uint8

// The column types. The zero Type belongs only to a null Value.
const (
	Int Type = iota + 1
	Float
	Bool
	String
	IntList
)

func (t Type) String() string {
	return [...]string{"null", "integer", "number", "boolean", "text", "list of integers"}[t]
}

// Numeric reports whether t is Int or Float.
func (t Type) Numeric() bool { return t == Int || t == Float }

// Column is a named, typed sequence of values with nulls. Only the fields of its Type are set.
// Tables share columns, so a column must not change once it is in a table.
//
// A null row still has a slot, whose content means nothing; in a String column it is a valid code.
type Column struct {
	Name string
	Type Type
	Null []bool // nil means that no row is null

	Ints    []int64 // Int: one per row. IntList: the elements of all rows, once Expanded
	Floats  []float64
	Bools   []bool
	Codes   []int32 // String: row i is Dict.At(Codes[i])
	Dict    Texts   // may hold repeated and unused entries
	Offsets []int   // IntList: row i is Ints[Offsets[i]:Offsets[i+1]]
	// runs stands in for Ints in an IntList that RunLists made.
	runs []intlist.Run

	digestOnce sync.Once
	digest     [16]byte
}

// NewInts returns an Int column that keeps the given slice.
func NewInts(name string, values []int64) *Column {
	return &Column{Name: name, Type: Int, Ints: values}
}

// NewFloats returns a Float column that keeps the given slice.
func NewFloats(name string, values []float64) *Column {
	return &Column{Name: name, Type: Float, Floats: values}
}

// NewFloatsOrNull is NewFloats for values in which NaN stands for null. It leaves the slice unchanged.
func NewFloatsOrNull(name string, values []float64) *Column {
	c := NewFloats(name, values)
	for i, v := range values {
		if math.IsNaN(v) {
			if c.Null == nil {
				c.Null, c.Floats = make([]bool, len(values)), slices.Clone(values)
			}
			c.Null[i], c.Floats[i] = true, 0
		}
	}
	return c
}

// NewBools returns a Bool column that keeps the given slice.
func NewBools(name string, values []bool) *Column {
	return &Column{Name: name, Type: Bool, Bools: values}
}

// NewCoded returns a String column whose row i is dict[codes[i]].
func NewCoded(name string, codes []int32, dict []string) *Column {
	return &Column{Name: name, Type: String, Codes: codes, Dict: TextsOf(dict...)}
}

// NewStrings returns a String column of the given values. NewCoded is leaner where values repeat.
func NewStrings(name string, values []string) *Column {
	codes := Slots[int32](len(values))
	for i := range codes {
		codes[i] = int32(i)
	}
	return NewCoded(name, codes, values)
}

// NewIntLists returns an IntList column; offsets has one more entry than there are rows.
func NewIntLists(name string, elements []int64, offsets []int) *Column {
	return &Column{Name: name, Type: IntList, Ints: elements, Offsets: offsets}
}

// Repeat returns a column that holds v in each of n rows. A null without a type gives a Float column.
func Repeat(name string, v Value, n int) *Column {
	var one ColumnBuilder
	_ = one.Append(v) // the first value cannot clash
	return one.Column(name).Take(make([]int32, n))
}

// WithNulls sets the null marks of a column that is not yet in a table, and returns it.
func (c *Column) WithNulls(null []bool) *Column {
	c.Null = null
	return c
}

// Renamed returns a column with the same values under another name.
func (c *Column) Renamed(name string) *Column {
	return &Column{
		Name: name, Type: c.Type, Null: c.Null,
		Ints: c.Ints, Floats: c.Floats, Bools: c.Bools, Codes: c.Codes, Dict: c.Dict, Offsets: c.Offsets, runs: c.runs,
	}
}

// Len returns the number of rows.
func (c *Column) Len() int {
	switch c.Type {
	case Int:
		return len(c.Ints)
	case Float:
		return len(c.Floats)
	case Bool:
		return len(c.Bools)
	case String:
		return len(c.Codes)
	default:
		return max(0, len(c.Offsets)-1)
	}
}

// IsNull reports whether row i is null.
func (c *Column) IsNull(i int) bool { return c.Null != nil && c.Null[i] }

// Str returns row i of a String column.
func (c *Column) Str(i int) string { return c.Dict.At(int(c.Codes[i])) }

// List returns row i of an IntList column. The caller must not change it.
func (c *Column) List(i int) []int64 {
	var buffer []int64
	return c.between(c.Offsets[i], c.Offsets[i+1], &buffer)
}

// ListLen is len(c.List(i)), and never copies.
func (c *Column) ListLen(i int) int { return c.Offsets[i+1] - c.Offsets[i] }

// elements returns those of all the rows of an IntList column, perhaps in buffer.
func (c *Column) elements(buffer *[]int64) []int64 {
	return c.between(c.Offsets[0], c.Offsets[c.Len()], buffer)
}

// VariableBytes returns the memory that the column's texts or lists take.
func (c *Column) VariableBytes() int {
	if c.Type == IntList && c.Len() > 0 {
		return 8 * (c.Offsets[c.Len()] - c.Offsets[0])
	}
	return c.Dict.Bytes()
}

// Number returns row i of a numeric column, or NaN if it is null.
func (c *Column) Number(i int) float64 {
	switch {
	case c.IsNull(i):
		return math.NaN()
	case c.Type == Int:
		return float64(c.Ints[i])
	default:
		return c.Floats[i]
	}
}

// AsFloats returns a numeric column's slots as floats. The caller must not change them.
func (c *Column) AsFloats() []float64 {
	if c.Type != Int {
		return c.Floats
	}
	floats := Slots[float64](len(c.Ints))
	for i, v := range c.Ints {
		floats[i] = float64(v)
	}
	return floats
}

// Value returns row i.
func (c *Column) Value(i int) Value {
	switch {
	case c.IsNull(i):
		return NullOf(c.Type)
	case c.Type == Int:
		return IntValue(c.Ints[i])
	case c.Type == Float:
		return FloatValue(c.Floats[i])
	case c.Type == Bool:
		return BoolValue(c.Bools[i])
	case c.Type == String:
		return StringValue(c.Str(i))
	default:
		return ListValue(c.List(i))
	}
}

// MapTexts returns a String column with change applied to each text.
func (c *Column) MapTexts(change func(string) string) *Column {
	var changed Texts
	for i := range c.Dict.Len() {
		text := change(c.Dict.At(i))
		if changed.Len() == 0 && text == c.Dict.At(i) {
			continue
		}
		for changed.Len() < i {
			changed.Append(c.Dict.At(changed.Len()))
		}
		changed.Append(text)
	}
	out := c.Renamed(c.Name)
	if changed.Len() > 0 {
		out.Dict = changed
	}
	return out
}

// Take returns the given rows, in the given order; a row may come more than once.
func (c *Column) Take(rows []int32) *Column {
	out := &Column{Name: c.Name, Type: c.Type, Dict: c.Dict}
	if c.Null != nil {
		out.Null = gather(c.Null, rows)
	}
	switch c.Type {
	case Int:
		out.Ints = gather(c.Ints, rows)
	case Float:
		out.Floats = gather(c.Floats, rows)
	case Bool:
		out.Bools = gather(c.Bools, rows)
	case String:
		out.Codes = gather(c.Codes, rows)
	case IntList:
		if c.runs != nil {
			return c.takeRuns(rows).WithNulls(out.Null)
		}
		out.Offsets = make([]int, len(rows)+1)
		for i, row := range rows {
			out.Offsets[i+1] = out.Offsets[i] + c.ListLen(int(row))
		}
		out.Ints = Slots[int64](out.Offsets[len(rows)])
		for i, row := range rows {
			copy(out.Ints[out.Offsets[i]:], c.List(int(row)))
		}
	}
	return out
}

// Slice returns rows [from, to) without copying them.
func (c *Column) Slice(from, to int) *Column {
	out := c.Renamed(c.Name)
	if c.Null != nil {
		out.Null = c.Null[from:to:to]
	}
	switch c.Type {
	case Int:
		out.Ints = c.Ints[from:to:to]
	case Float:
		out.Floats = c.Floats[from:to:to]
	case Bool:
		out.Bools = c.Bools[from:to:to]
	case String:
		out.Codes = c.Codes[from:to:to]
	case IntList:
		if len(c.Offsets) > 0 {
			out.Offsets = c.Offsets[from : to+1 : to+1]
		}
	}
	return out
}

func gather[T any](values []T, rows []int32) []T {
	out := Slots[T](len(rows))
	for i, row := range rows {
		out[i] = values[row]
	}
	return out
}
