package expr

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// compiler turns a surveyed syntax tree into nodes, checking types on the way.
type compiler struct {
	available []input
	params    Params
	used      []input
	settings  table.Record // the single values that parameters gave, by their spelling
	buffers   int
}

func (c *compiler) compile(n ast.Node) (*node, error) {
	if name, ok := columnName(n); ok {
		return c.column(name)
	}
	if value, ok, err := c.fixedValue(n); err != nil {
		return nil, err
	} else if ok {
		return c.literal(n, value)
	}
	if name, arguments, ok := callOf(n); ok {
		return c.call(n, name, arguments)
	}
	switch n := n.(type) {
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		return c.conditional(n)
	case *ast.MemberNode:
		return c.lookUp(n)
	}
	return nil, fmt.Errorf("%s: a list or mapping can hold only literals and parameters", n)
}

func (c *compiler) compileAll(syntax ...ast.Node) ([]*node, error) {
	nodes := make([]*node, len(syntax))
	for i, n := range syntax {
		var err error
		nodes[i], err = c.compile(n)
		if err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (c *compiler) node(t table.Type, fill func(f *frame, out *vector)) *node {
	c.buffers++
	return &node{typ: t, buffer: c.buffers - 1, fill: fill}
}

func (c *compiler) column(name string) (*node, error) {
	at := slices.IndexFunc(c.available, func(in input) bool { return in.name == name })
	if at < 0 {
		return nil, c.unknownColumn(name)
	}
	in := c.available[at]
	at = slices.Index(c.used, in)
	if at < 0 {
		at, c.used = len(c.used), append(c.used, in)
	}
	n := c.node(in.typ, func(f *frame, out *vector) { out.load(f.columns[at], f.from, f.from+f.rows) })
	n.allNull = in.allNull
	return n, nil
}

func (c *compiler) unknownColumn(name string) error {
	hint := ""
	if _, ok := c.params[name]; ok {
		hint = "; the parameter is params." + name
	} else if name == "null" {
		hint = "; null is written nil"
	} else {
		names := make([]string, len(c.available))
		for i, in := range c.available {
			names[i] = in.name
		}
		hint = suggest.Hint(name, names)
	}
	return fmt.Errorf("no column %q%s", name, hint)
}

// load points v at rows [from, to) of c.
func (v *vector) load(c *table.Column, from, to int) {
	if c.Null != nil {
		v.null = c.Null[from:to]
	}
	switch c.Type {
	case table.Int:
		v.ints = c.Ints[from:to]
	case table.Float:
		v.floats = c.Floats[from:to]
	case table.Bool:
		v.bools = c.Bools[from:to]
	case table.String:
		for i := range resize[string](v, to-from) {
			v.texts[i] = c.Str(from + i)
		}
	case table.IntList:
		for i := range resize[[]int64](v, to-from) {
			v.lists[i] = c.List(from + i)
		}
	}
}

// convert returns n as type t, or nil if it is not one. An integer is also a number.
func (c *compiler) convert(n *node, t table.Type) *node {
	switch {
	case n.typ == t:
		return n
	case n.allNull:
		return c.constant(table.NullOf(t))
	case n.typ == table.Int && t == table.Float:
		return unaryNode(c, n, func(out []float64, in []int64) {
			for i, v := range in {
				out[i] = float64(v)
			}
		})
	}
	return nil
}

// unify converts the operands of where to the first of the allowed types that suits them all.
func (c *compiler) unify(where ast.Node, operands []*node, allowed ...table.Type) (table.Type, error) {
	suits := func(t table.Type, lenient bool) bool {
		return !slices.ContainsFunc(operands, func(n *node) bool {
			return n.typ != t && (n.typ != table.Int || t != table.Float) && (!lenient || !n.allNull)
		})
	}
	// A column of nulls keeps its own type where it can, so that a result's type does not depend on the data.
	for _, lenient := range []bool{false, true} {
		if at := slices.IndexFunc(allowed, func(t table.Type) bool { return suits(t, lenient) }); at >= 0 {
			for i, n := range operands {
				operands[i] = c.convert(n, allowed[at])
			}
			return allowed[at], nil
		}
	}
	for _, n := range operands[1:] {
		if first := operands[0].typ; n.typ != first && (!n.typ.Numeric() || !first.Numeric()) {
			return 0, fmt.Errorf("%s mixes the types %s and %s", where, first, n.typ)
		}
	}
	wrong := slices.IndexFunc(operands, func(n *node) bool { return !slices.Contains(allowed, n.typ) })
	return 0, fmt.Errorf("%s needs the type %s, not %s", where, allowed[len(allowed)-1], operands[wrong].typ)
}

// unaryNode applies kernel to each chunk of a.
func unaryNode[A, R element](c *compiler, a *node, kernel func(out []R, a []A)) *node {
	return c.node(typeOf[R](), func(f *frame, out *vector) {
		in := f.eval(a)
		out.null = in.null
		if results := resize[R](out, f.rows); typeOf[R]() != table.String || f.canMakeText(in) {
			kernel(results, *slots[A](in))
		}
		out.nullNaNs()
	})
}

// binaryNode applies kernel to each chunk of a and b.
func binaryNode[A, R element](c *compiler, a, b *node, kernel func(out []R, a, b []A)) *node {
	return c.node(typeOf[R](), func(f *frame, out *vector) {
		x, y := f.eval(a), f.eval(b)
		out.inheritNulls(x, y)
		kernel(resize[R](out, f.rows), *slots[A](x), *slots[A](y))
		out.nullNaNs()
	})
}

// mapNode applies fn to each value of a.
func mapNode[A, R element](c *compiler, a *node, fn func(A) R) *node {
	return unaryNode(c, a, func(out []R, in []A) {
		for i, v := range in {
			out[i] = fn(v)
		}
	})
}

// zipNode applies fn to each pair of values of a and b.
func zipNode[A, R element](c *compiler, a, b *node, fn func(A, A) R) *node {
	return binaryNode(c, a, b, func(out []R, x, y []A) {
		for i := range out {
			out[i] = fn(x[i], y[i])
		}
	})
}

// checkedNode is mapNode for a function that can fail.
func checkedNode[A, R element](c *compiler, where ast.Node, a *node, cause string, fn func(A) (R, bool)) *node {
	return c.node(typeOf[R](), func(f *frame, out *vector) {
		in, results := f.eval(a), resize[R](out, f.rows)
		out.null = in.null
		for i, v := range *slots[A](in) {
			var ok bool
			results[i], ok = fn(v)
			if !ok {
				f.fail(out, i, where, cause)
			}
		}
		out.nullNaNs()
	})
}
