package expr

import (
	"fmt"
	"unsafe"

	"github.com/expr-lang/expr/ast"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// chunkRows keeps an expression's temporaries in the processor's cache.
const chunkRows = 1024

type element interface {
	int64 | float64 | bool | string | []int64
}

// vector is one chunk of a node's values. Only the slice of the node's type is set, and a null row's slot means nothing.
type vector struct {
	ints   []int64
	floats []float64
	bools  []bool
	texts  []string
	lists  [][]int64

	null     []bool // nil if no row is null; may belong to a column or to another vector
	ownNulls []bool // storage for null, once this vector has to write it

	written []byte // storage for the texts that this vector makes
	ends    []int  // of each text in written
}

// slots returns the field of v that holds values of type T.
func slots[T element](v *vector) *[]T {
	for _, field := range [...]any{&v.ints, &v.floats, &v.bools, &v.texts, &v.lists} {
		if values, ok := field.(*[]T); ok {
			return values
		}
	}
	panic("unreachable")
}

func typeOf[T element]() table.Type {
	switch any((*T)(nil)).(type) {
	case *int64:
		return table.Int
	case *float64:
		return table.Float
	case *bool:
		return table.Bool
	case *string:
		return table.String
	}
	return table.IntList
}

// resize returns v's slots for a chunk, keeping what they held.
func resize[T element](v *vector, rows int) []T {
	values := slots[T](v)
	if cap(*values) < rows {
		*values = make([]T, rows)
	}
	*values = (*values)[:rows]
	return *values
}

// writeTexts sets each of texts to what write appends. The next chunk overwrites them, so whoever keeps some copies them.
func (v *vector) writeTexts(texts []string, write func(dst []byte, i int) []byte) {
	written, ends := v.written[:0], v.ends[:0]
	for i := range texts {
		written = write(written, i)
		ends = append(ends, len(written))
	}
	all, start := unsafe.String(unsafe.SliceData(written), len(written)), 0
	for i, end := range ends {
		texts[i], start = all[start:end], end
	}
	v.written, v.ends = written, ends
}

func (v *vector) isNull(i int) bool { return v.null != nil && v.null[i] }

// writableNulls gives v null marks of its own, equal to those it had.
func (v *vector) writableNulls(rows int) []bool {
	if len(v.ownNulls) < rows {
		v.ownNulls = make([]bool, rows)
	}
	switch {
	case v.null == nil:
		clear(v.ownNulls)
	case &v.null[0] != &v.ownNulls[0]:
		copy(v.ownNulls, v.null)
	}
	v.null = v.ownNulls[:rows]
	return v.null
}

// inheritNulls makes a row null where it is null in a or b.
func (v *vector) inheritNulls(a, b *vector) {
	v.null = a.null
	if v.null == nil {
		v.null = b.null
	} else if b.null != nil {
		null := v.writableNulls(len(b.null))
		for i, isNull := range b.null {
			null[i] = either(null[i], isNull)
		}
	}
}

// nullNaNs upholds the rule that tables hold no NaN.
func (v *vector) nullNaNs() {
	for i, x := range v.floats {
		if x != x {
			v.writableNulls(len(v.floats))[i] = true
		}
	}
}

func (v *vector) value(t table.Type, i int) table.Value {
	switch {
	case v.isNull(i):
		return table.NullOf(t)
	case t == table.Int:
		return table.IntValue(v.ints[i])
	case t == table.Float:
		return table.FloatValue(v.floats[i])
	case t == table.Bool:
		return table.BoolValue(v.bools[i])
	case t == table.String:
		return table.StringValue(v.texts[i])
	}
	return table.ListValue(v.lists[i])
}

// node is a compiled subexpression.
type node struct {
	typ     table.Type
	allNull bool // it has no value, so it can stand in for any type
	buffer  int
	fill    func(f *frame, out *vector)
}

// frame is one goroutine's state while it evaluates rows [from, from+rows).
type frame struct {
	columns    []*table.Column
	buffers    []vector
	from, rows int
	guards     []guard
	textBytes  int // made for this chunk so far
	err        error
}

// guard says which rows of the chunk use the branch being evaluated. Branches are computed for every row, but
// only a row that uses one can fail in it.
type guard func(i int) bool

func (f *frame) eval(n *node) *vector {
	out := &f.buffers[n.buffer]
	out.null = nil
	n.fill(f, out)
	return out
}

func (f *frame) evalGuarded(n *node, g guard) *vector {
	f.guards = append(f.guards, g)
	out := f.eval(n)
	f.guards = f.guards[:len(f.guards)-1]
	return out
}

// fail records that row i of out has no right value, unless that row is null or unused.
func (f *frame) fail(out *vector, i int, where ast.Node, cause string) {
	if f.err != nil || out.isNull(i) {
		return
	}
	for _, uses := range f.guards {
		if !uses(i) {
			return
		}
	}
	f.err = fmt.Errorf("%s %s in row %d", where, cause, f.from+i+1)
}

// canMakeText reports whether text as large as the operands is within the chunk's limit, and fails if not.
func (f *frame) canMakeText(operands ...*vector) bool {
	for _, v := range operands {
		for _, text := range v.texts {
			f.textBytes += len(text)
		}
		for _, list := range v.lists {
			f.textBytes += 8 * len(list)
		}
	}
	if f.textBytes > maxNewBytes && f.err == nil {
		f.err = fmt.Errorf("the expression makes more text than the limit of %d MiB in %d rows", maxNewBytes>>20, chunkRows)
	}
	return f.err == nil
}

// both and either are && and || without a branch, which data makes unpredictable.
func both(a, b bool) bool   { return bit(a)&bit(b) != 0 }
func either(a, b bool) bool { return bit(a)|bit(b) != 0 }

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}
