package expr

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const overflows = "overflows a 64-bit integer"

func (c *compiler) unary(n *ast.UnaryNode) (*node, error) {
	operands, err := c.compileAll(n.Node)
	if err != nil {
		return nil, err
	}
	if n.Operator == "!" || n.Operator == "not" {
		_, err := c.unify(n, operands, table.Bool)
		return c.not(operands[0]), err
	}
	t, err := c.unify(n, operands, table.Int, table.Float)
	switch {
	case n.Operator == "+":
		return operands[0], err
	case t == table.Int:
		return checkedNode(c, n, operands[0], overflows, func(v int64) (int64, bool) { return -v, v != math.MinInt64 }), err
	}
	return mapNode(c, operands[0], func(v float64) float64 { return 0 - v }), err
}

func (c *compiler) not(a *node) *node { return mapNode(c, a, func(v bool) bool { return !v }) }

func (c *compiler) binary(n *ast.BinaryNode) (*node, error) {
	switch n.Operator {
	case "in":
		return c.membership(n)
	case "matches":
		return c.matches(n)
	}
	operands, err := c.compileAll(n.Left, n.Right)
	if err != nil {
		return nil, err
	}
	switch n.Operator {
	case "&&", "and", "||", "or":
		_, err := c.unify(n, operands, table.Bool)
		return c.logic(operands[0], operands[1], n.Operator == "||" || n.Operator == "or"), err
	case "==", "!=", "<", "<=", ">", ">=":
		return c.comparison(n, operands)
	case "+", "-", "*", "/", "%", "**", "^":
		return c.arithmetic(n, operands)
	case "??":
		return c.coalesce(n, operands)
	case "contains", "startsWith", "endsWith":
		test := map[string]func(s, part string) bool{
			"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
		}[n.Operator]
		_, err := c.unify(n, operands, table.String)
		return zipNode(c, operands[0], operands[1], test), err
	}
	return nil, fmt.Errorf("%s: a range can only follow \"in\"", n)
}

func (c *compiler) comparison(n *ast.BinaryNode, operands []*node) (*node, error) {
	allowed := []table.Type{table.Int, table.String, table.Float}
	if n.Operator == "==" || n.Operator == "!=" {
		for i, side := range []ast.Node{n.Left, n.Right} {
			if value, ok, _ := c.fixedValue(side); ok && value == nil {
				return c.negatedIf(n.Operator == "!=", c.isNull(operands[1-i])), nil
			}
		}
		allowed = append([]table.Type{table.Bool}, allowed...)
	}
	t, err := c.unify(n, operands, allowed...)
	switch a, b := operands[0], operands[1]; t {
	case table.Int:
		return compare[int64](c, n.Operator, a, b), nil
	case table.Float:
		return compare[float64](c, n.Operator, a, b), nil
	case table.String:
		return compare[string](c, n.Operator, a, b), nil
	default:
		return c.negatedIf(n.Operator == "!=", zipNode(c, a, b, func(x, y bool) bool { return x == y })), err
	}
}

func (c *compiler) negatedIf(negate bool, a *node) *node {
	if negate {
		return c.not(a)
	}
	return a
}

func compare[T interface {
	element
	cmp.Ordered
}](c *compiler, operator string, a, b *node) *node {
	if operator == ">" || operator == ">=" {
		a, b = b, a
	}
	return binaryNode(c, a, b, func(out []bool, x, y []T) {
		x, y = x[:len(out)], y[:len(out)]
		switch operator {
		case "<", ">":
			for i := range out {
				out[i] = x[i] < y[i]
			}
		case "<=", ">=":
			for i := range out {
				out[i] = x[i] <= y[i]
			}
		default:
			equal := operator == "=="
			for i := range out {
				out[i] = (x[i] == y[i]) == equal
			}
		}
	})
}

func (c *compiler) arithmetic(n *ast.BinaryNode, operands []*node) (*node, error) {
	allowed := []table.Type{table.Int, table.Float}
	switch n.Operator {
	case "+":
		allowed = []table.Type{table.Int, table.Float, table.String}
	case "/", "**", "^":
		allowed = []table.Type{table.Float}
	}
	t, err := c.unify(n, operands, allowed...)
	switch a, b := operands[0], operands[1]; t {
	case table.Int:
		return c.intArithmetic(n, a, b), nil
	case table.String:
		return c.joinTexts(a, b), nil
	default:
		return binaryNode(c, a, b, func(out, x, y []float64) { floatArithmetic(n.Operator, out, x, y) }), err
	}
}

func (c *compiler) joinTexts(a, b *node) *node {
	return c.node(table.String, func(f *frame, out *vector) {
		x, y, results := f.eval(a), f.eval(b), resize[string](out, f.rows)
		out.inheritNulls(x, y)
		if before := f.textBytes; f.canMakeText(x, y) {
			out.written = slices.Grow(out.written[:0], f.textBytes-before)
			out.writeTexts(results, func(dst []byte, i int) []byte { return append(append(dst, x.texts[i]...), y.texts[i]...) })
		}
	})
}

// floatArithmetic stores each result before the next operator reads it, so no multiply-add is ever fused.
func floatArithmetic(operator string, out, x, y []float64) {
	x, y = x[:len(out)], y[:len(out)]
	switch operator {
	case "+":
		for i := range out {
			out[i] = x[i] + y[i]
		}
	case "-":
		for i := range out {
			out[i] = x[i] - y[i]
		}
	case "*":
		for i := range out {
			out[i] = x[i] * y[i]
		}
	case "/":
		for i := range out {
			out[i] = x[i] / y[i]
		}
	case "%":
		for i := range out {
			out[i] = math.Mod(x[i], y[i])
		}
	default:
		for i := range out {
			out[i] = detmath.Pow(x[i], y[i])
		}
	}
}

func (c *compiler) intArithmetic(n *ast.BinaryNode, a, b *node) *node {
	return c.node(table.Int, func(f *frame, out *vector) {
		left, right, results := f.eval(a), f.eval(b), resize[int64](out, f.rows)
		out.inheritNulls(left, right)
		x, y := left.ints[:len(results)], right.ints[:len(results)]
		switch n.Operator {
		case "+":
			for i := range results {
				results[i] = x[i] + y[i]
				if (results[i]^x[i])&(results[i]^y[i]) < 0 {
					f.fail(out, i, n, overflows)
				}
			}
		case "-":
			for i := range results {
				results[i] = x[i] - y[i]
				if (x[i]^y[i])&(results[i]^x[i]) < 0 {
					f.fail(out, i, n, overflows)
				}
			}
		case "*":
			for i := range results {
				high, low := bits.Mul64(uint64(x[i]), uint64(y[i]))
				signedHigh := int64(high) - (x[i]>>63)&y[i] - (y[i]>>63)&x[i]
				results[i] = int64(low)
				if signedHigh != results[i]>>63 {
					f.fail(out, i, n, overflows)
				}
			}
		default:
			for i := range results {
				if y[i] == 0 {
					out.writableNulls(f.rows)[i] = true
				} else {
					results[i] = x[i] % y[i]
				}
			}
		}
	})
}

func (c *compiler) matches(n *ast.BinaryNode) (*node, error) {
	operands, err := c.compileAll(n.Left)
	if err != nil {
		return nil, err
	}
	value, _, err := c.fixedValue(n.Right)
	pattern, ok := value.(string)
	if !ok {
		return nil, cmp.Or(err, fmt.Errorf("%s: the pattern must be literal text or a parameter", n))
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n, err)
	}
	_, err = c.unify(n, operands, table.String)
	return unaryNode(c, operands[0], func(out []bool, texts []string) {
		known := map[string]bool{} // names of models and sessions repeat, and matching is slow
		for i, text := range texts {
			var seen bool
			out[i], seen = known[text]
			if !seen {
				out[i] = re.MatchString(text)
				known[text] = out[i]
			}
		}
	}), err
}
