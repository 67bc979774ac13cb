package expr

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// function is built from arguments that have been converted to the first of its types that suits them all.
type function struct {
	least, most int // arguments
	types       []table.Type
	build       func(c *compiler, where ast.Node, arguments []*node) *node
}

func functions() map[string]function {
	numeric := []table.Type{table.Int, table.Float}
	convertible := []table.Type{table.Int, table.Bool, table.String, table.Float}
	return map[string]function{
		"min":   {2, maxTerms, numeric, extreme(least[int64], least[float64])},
		"max":   {2, maxTerms, numeric, extreme(greatest[int64], greatest[float64])},
		"abs":   {1, 1, numeric, absolute},
		"floor": {1, 1, numeric, toWhole(math.Floor)},
		"ceil":  {1, 1, numeric, toWhole(math.Ceil)},
		"round": {1, 2, numeric, round},
		"sqrt":  simple(math.Sqrt),
		"exp":   simple(detmath.Exp),
		"log":   simple(detmath.Log),
		"log2":  simple(detmath.Log2),
		"log10": simple(detmath.Log10),
		"lower": simple(strings.ToLower),
		"upper": simple(strings.ToUpper),
		"trim":  simple(strings.TrimSpace),
		"len":   {1, 1, []table.Type{table.IntList, table.String}, length},
		"int":   {1, 1, convertible, toInt},
		"float": {1, 1, convertible, toFloat},
		"string": {1, 1, append(convertible, table.IntList), func(c *compiler, _ ast.Node, arguments []*node) *node {
			return c.text(arguments[0])
		}},
	}
}

func lookUpFunction(name string, arguments int) (function, error) {
	all := functions()
	fn, ok := all[name]
	switch {
	case !ok:
		return fn, fmt.Errorf("no function %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(all))))
	case arguments < fn.least:
		return fn, fmt.Errorf("%s has too few arguments: it needs %d", name, fn.least)
	case arguments > fn.most:
		return fn, fmt.Errorf("%s has too many arguments: it takes %d", name, fn.most)
	}
	return fn, nil
}

func (c *compiler) call(n ast.Node, name string, syntax []ast.Node) (*node, error) {
	fn, err := lookUpFunction(name, len(syntax))
	if err != nil {
		return nil, err
	}
	arguments, err := c.compileAll(syntax...)
	if err != nil {
		return nil, err
	}
	if _, err := c.unify(n, arguments, fn.types...); err != nil {
		return nil, err
	}
	return fn.build(c, n, arguments), nil
}

func simple[T element](fn func(T) T) function {
	return function{1, 1, []table.Type{typeOf[T]()}, func(c *compiler, _ ast.Node, arguments []*node) *node {
		return mapNode(c, arguments[0], fn)
	}}
}

func least[T int64 | float64](a, b T) T    { return min(a, b) }
func greatest[T int64 | float64](a, b T) T { return max(a, b) }

func extreme(ints func(a, b int64) int64, floats func(a, b float64) float64) func(*compiler, ast.Node, []*node) *node {
	return func(c *compiler, _ ast.Node, arguments []*node) *node {
		result := arguments[0]
		for _, next := range arguments[1:] {
			if result.typ == table.Int {
				result = zipNode(c, result, next, ints)
			} else {
				result = zipNode(c, result, next, floats)
			}
		}
		return result
	}
}

func absolute(c *compiler, where ast.Node, arguments []*node) *node {
	if arguments[0].typ == table.Float {
		return mapNode(c, arguments[0], math.Abs)
	}
	return checkedNode(c, where, arguments[0], overflows, func(v int64) (int64, bool) { return max(v, -v), v != math.MinInt64 })
}

// toWhole gives integers, so that a rounded length is still a valid token count.
func toWhole(rounding func(float64) float64) func(*compiler, ast.Node, []*node) *node {
	return func(c *compiler, where ast.Node, arguments []*node) *node {
		if arguments[0].typ == table.Int {
			return arguments[0]
		}
		return checkedNode(c, where, arguments[0], overflows, func(v float64) (int64, bool) {
			return int64(rounding(v)), v >= math.MinInt64 && v < math.MaxInt64
		})
	}
}

func round(c *compiler, where ast.Node, arguments []*node) *node {
	if len(arguments) == 1 {
		return toWhole(math.Round)(c, where, arguments)
	}
	return zipNode(c, c.convert(arguments[0], table.Float), c.convert(arguments[1], table.Float), func(v, digits float64) float64 {
		scale := math.Pow10(int(min(math.Abs(digits), 308)))
		switch {
		case digits < 0:
			return math.Round(v/scale) * scale
		case math.IsInf(v*scale, 0):
			return v
		}
		return math.Round(v*scale) / scale
	})
}

func length(c *compiler, _ ast.Node, arguments []*node) *node {
	if arguments[0].typ == table.String {
		return mapNode(c, arguments[0], func(s string) int64 { return int64(utf8.RuneCountInString(s)) })
	}
	return mapNode(c, arguments[0], func(list []int64) int64 { return int64(len(list)) })
}

func toInt(c *compiler, where ast.Node, arguments []*node) *node {
	switch a := arguments[0]; a.typ {
	case table.Bool:
		return mapNode(c, a, func(b bool) int64 { return int64(bit(b)) })
	case table.String:
		return checkedNode(c, where, a, "is given text that is not an integer", func(s string) (int64, bool) {
			v, err := strconv.ParseInt(strings.TrimSpace(s), 10, 64)
			return v, err == nil
		})
	}
	return toWhole(math.Trunc)(c, where, arguments)
}

func toFloat(c *compiler, where ast.Node, arguments []*node) *node {
	switch a := arguments[0]; a.typ {
	case table.Bool:
		return c.convert(toInt(c, where, arguments), table.Float)
	case table.String:
		return checkedNode(c, where, a, "is given text that is not a number", func(s string) (float64, bool) {
			v, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
			return v, err == nil
		})
	default:
		return c.convert(a, table.Float)
	}
}

// text returns a's values as tables print them.
func (c *compiler) text(a *node) *node {
	if a.typ == table.String {
		return a
	}
	return c.node(table.String, func(f *frame, out *vector) {
		in := f.eval(a)
		out.null = in.null
		write := func(dst []byte, i int) []byte { return in.value(a.typ, i).AppendText(dst) }
		if a.typ == table.Int {
			write = func(dst []byte, i int) []byte { return strconv.AppendInt(dst, in.ints[i], 10) }
		}
		out.writeTexts(resize[string](out, f.rows), write)
	})
}
