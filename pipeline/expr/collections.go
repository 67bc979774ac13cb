package expr

import (
	"fmt"
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// membership is x in a range, a fixed list, a fixed mapping's keys, or a column of lists.
func (c *compiler) membership(n *ast.BinaryNode) (*node, error) {
	if span, ok := n.Right.(*ast.BinaryNode); ok && span.Operator == ".." {
		return c.inRange(n, span)
	}
	x, err := c.compile(n.Left)
	if err != nil {
		return nil, err
	}
	collection, _, err := c.fixedValue(n.Right)
	if err != nil {
		return nil, err
	}
	switch collection := collection.(type) {
	case []any:
		return c.inList(n, x, collection)
	case map[string]any:
		return mapNode(c, c.text(x), func(key string) bool { _, ok := collection[key]; return ok }), nil
	}
	lists, err := c.compile(n.Right)
	if err != nil {
		return nil, err
	}
	x, lists = c.convert(x, table.Int), c.convert(lists, table.IntList)
	if x == nil || lists == nil {
		return nil, fmt.Errorf("%s needs a list or a range after \"in\", with values of the same type", n)
	}
	return c.node(table.Bool, func(f *frame, out *vector) {
		values, within := f.eval(x), f.eval(lists)
		out.inheritNulls(values, within)
		for i := range resize[bool](out, f.rows) {
			out.bools[i] = slices.Contains(within.lists[i], values.ints[i])
		}
	}), nil
}

func (c *compiler) inRange(n, span *ast.BinaryNode) (*node, error) {
	operands, err := c.compileAll(n.Left, span.Left, span.Right)
	if err != nil {
		return nil, err
	}
	_, err = c.unify(n, operands, table.Int)
	return c.node(table.Bool, func(f *frame, out *vector) {
		x, low, high := f.eval(operands[0]), f.eval(operands[1]), f.eval(operands[2])
		out.inheritNulls(x, low)
		out.inheritNulls(out, high)
		for i := range resize[bool](out, f.rows) {
			out.bools[i] = both(low.ints[i] <= x.ints[i], x.ints[i] <= high.ints[i])
		}
	}), err
}

func (c *compiler) inList(n ast.Node, x *node, list []any) (*node, error) {
	if slices.Contains(list, nil) {
		return nil, fmt.Errorf("%s: null is in no list; test it with == nil", n)
	}
	members, err := fixedColumn(n, list)
	if err != nil {
		return nil, err
	}
	if len(list) == 0 {
		return mapNode(c, c.text(x), func(string) bool { return false }), nil
	}
	operands := []*node{x, c.constant(members.Value(0))}
	t, err := c.unify(n, operands, table.Int, table.Bool, table.String, table.Float)
	x = operands[0]
	switch t {
	case table.Int:
		return inSet(c, x, members.Ints), nil
	case table.Float:
		return inSet(c, x, members.AsFloats()), nil
	case table.Bool:
		return inSet(c, x, members.Bools), nil
	}
	return inSet(c, x, members.Dict.Strings()), err
}

func inSet[T int64 | float64 | bool | string](c *compiler, x *node, members []T) *node {
	const scanUpTo = 8 // a few comparisons beat a hash
	if len(members) <= scanUpTo {
		return mapNode(c, x, func(v T) bool { return slices.Contains(members, v) })
	}
	set := make(map[T]bool, len(members))
	for _, m := range members {
		set[m] = true
	}
	return mapNode(c, x, func(v T) bool { return set[v] })
}

func fixedColumn(where ast.Node, values []any) (*table.Column, error) {
	var b table.ColumnBuilder
	for _, v := range values {
		if err := b.Append(table.ValueOf(v)); err != nil {
			return nil, fmt.Errorf("%s %w", where, err)
		}
	}
	return b.Column(""), nil
}

// lookUp is mapping[key] or list[index], where the key or the list comes from the row. A missing element is null.
func (c *compiler) lookUp(n *ast.MemberNode) (*node, error) {
	key, err := c.compile(n.Property)
	if err != nil {
		return nil, err
	}
	collection, _, err := c.fixedValue(n.Node)
	if err != nil {
		return nil, err
	}
	if mapping, ok := collection.(map[string]any); ok {
		return c.lookUpKey(n, mapping, c.text(key))
	}
	lists, err := c.compile(n.Node)
	if err != nil {
		return nil, err
	}
	key, lists = c.convert(key, table.Int), c.convert(lists, table.IntList)
	if key == nil || lists == nil {
		return nil, fmt.Errorf("%s: only a mapping, or a list with an integer, can be indexed; a column with a dot in its name is $env[\"a.b\"]", n)
	}
	return c.node(table.Int, func(f *frame, out *vector) {
		indexes, within := f.eval(key), f.eval(lists)
		out.inheritNulls(indexes, within)
		for i := range resize[int64](out, f.rows) {
			if at, ok := listIndex(indexes.ints[i], len(within.lists[i])); ok {
				out.ints[i] = within.lists[i][at]
			} else {
				out.writableNulls(f.rows)[i] = true
			}
		}
	}), nil
}

func (c *compiler) lookUpKey(n ast.Node, mapping map[string]any, key *node) (*node, error) {
	values, rowOf := []any{nil}, map[string]int32{} // row 0 is for missing keys
	for _, name := range slices.Sorted(maps.Keys(mapping)) {
		rowOf[name], values = int32(len(values)), append(values, mapping[name])
	}
	column, err := fixedColumn(n, values)
	if err != nil {
		return nil, err
	}
	return c.node(column.Type, func(f *frame, out *vector) {
		keys, rows := f.eval(key), make([]int32, f.rows)
		for i, name := range keys.texts {
			if !keys.isNull(i) {
				rows[i] = rowOf[name]
			}
		}
		out.load(column.Take(rows), 0, f.rows)
	}), nil
}
