package expr

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// fixedValue returns the value of a literal, a parameter, or a list, mapping or member made of those.
func (c *compiler) fixedValue(n ast.Node) (value any, ok bool, err error) {
	if name, ok := memberOf(n, paramsName); ok {
		return member(c.params, name, "parameter")
	}
	switch n := n.(type) {
	case *ast.NilNode:
		return nil, true, nil
	case *ast.IntegerNode:
		return int64(n.Value), true, nil
	case *ast.FloatNode:
		return n.Value, true, nil
	case *ast.BoolNode:
		return n.Value, true, nil
	case *ast.StringNode:
		return n.Value, true, nil
	case *ast.IdentifierNode:
		return math.Inf(1), n.Value == infinityName, nil
	case *ast.UnaryNode:
		if number, ok := n.Node.(*ast.IntegerNode); ok && n.Operator == "-" {
			return -int64(number.Value), true, nil
		}
		if number, ok := n.Node.(*ast.FloatNode); ok && n.Operator == "-" {
			return -number.Value, true, nil
		}
	case *ast.ArrayNode:
		return c.fixedValues(n.Nodes...)
	case *ast.MapNode:
		return c.fixedMapping(n)
	case *ast.MemberNode:
		return c.fixedMember(n)
	}
	return nil, false, nil
}

func (c *compiler) fixedValues(nodes ...ast.Node) (values []any, ok bool, err error) {
	values = make([]any, len(nodes))
	for i, n := range nodes {
		values[i], ok, err = c.fixedValue(n)
		if !ok {
			return nil, false, err
		}
	}
	return values, true, nil
}

func (c *compiler) fixedMapping(n *ast.MapNode) (any, bool, error) {
	mapping := map[string]any{}
	for _, entry := range n.Pairs {
		pair := entry.(*ast.PairNode)
		values, ok, err := c.fixedValues(pair.Key, pair.Value)
		if !ok {
			return nil, false, err
		}
		mapping[table.ValueOf(values[0]).String()] = values[1]
	}
	return mapping, true, nil
}

func (c *compiler) fixedMember(n *ast.MemberNode) (any, bool, error) {
	values, ok, err := c.fixedValues(n.Node, n.Property)
	if !ok {
		return nil, false, err
	}
	key := table.ValueOf(values[1])
	switch owner := values[0].(type) {
	case map[string]any:
		return member(owner, key.String(), "key")
	case []any:
		if at, ok := listIndex(key.Int, len(owner)); ok && key.Type == table.Int {
			return owner[at], true, nil
		}
	}
	return nil, false, fmt.Errorf("%s has no element %s", n.Node, n.Property)
}

func member(mapping map[string]any, name, noun string) (any, bool, error) {
	value, ok := mapping[name]
	if !ok {
		return nil, false, fmt.Errorf("no %s %q%s", noun, name, suggest.Hint(name, slices.Collect(maps.Keys(mapping))))
	}
	return value, true, nil
}

// listIndex resolves an index, which counts from the end if negative.
func listIndex(index int64, length int) (int, bool) {
	if index < 0 {
		index += int64(length)
	}
	return int(index), index >= 0 && index < int64(length)
}

func (c *compiler) literal(where ast.Node, value any) (*node, error) {
	switch value.(type) {
	case []any, map[string]any:
		return nil, fmt.Errorf("%s is a list or mapping, which can only follow \"in\" or be indexed", where)
	}
	if _, ok := where.(*ast.MemberNode); ok {
		c.settings.Set(where.String(), table.ValueOf(value))
	}
	return c.constant(table.ValueOf(value)), nil
}

func (c *compiler) constant(v table.Value) *node {
	var n *node
	switch v.Type {
	case table.Float:
		n = repeatNode(c, v.Float, v.Valid)
	case table.Bool:
		n = repeatNode(c, v.Bool, v.Valid)
	case table.String:
		n = repeatNode(c, v.Str, v.Valid)
	case table.IntList:
		n = repeatNode(c, v.List, v.Valid)
	default: // including nil, since an integer widens to whatever number it meets
		n = repeatNode(c, v.Int, v.Valid)
	}
	n.allNull = !v.Valid
	return n
}

func repeatNode[T element](c *compiler, value T, valid bool) *node {
	return c.node(typeOf[T](), func(f *frame, out *vector) {
		if len(*slots[T](out)) != f.rows {
			*slots[T](out) = slices.Repeat([]T{value}, f.rows)
			out.ownNulls = slices.Repeat([]bool{true}, f.rows)
		}
		if !valid {
			out.null = out.ownNulls
		}
	})
}
