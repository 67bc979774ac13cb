package metrics

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/studyrunner/studyrunner/internal/base/readable"
)

// LatencyLimit is a clause that holds a latency under a bound.
type LatencyLimit struct {
	// Latency is ttft, tpot or e2e, and Clause the expression.
	Latency, Clause string
}

// ScaleLimits multiplies the bounds of an SLO's latency limits, each by its latency's factor, and lists the limits as
// they then are. A latency without a factor keeps its bounds. The SLO's parameters must be bound.
func (s SLO) ScaleLimits(factors map[string]float64) (SLO, []LatencyLimit) {
	scaling := limitScaling{factors: factors}
	for _, condition := range []*string{&s.Request, &s.Summary} {
		if tree, err := parser.Parse(*condition); err == nil {
			scaling.visit(tree.Node)
			*condition = tree.Node.String()
		}
	}
	return s, scaling.limits
}

type limitScaling struct {
	factors map[string]float64
	limits  []LatencyLimit
}

// visit stays out of negations, so that a larger factor never makes a condition harder to meet.
func (l *limitScaling) visit(node ast.Node) {
	switch n := node.(type) {
	case *ast.ConditionalNode:
		l.visit(n.Exp1)
		l.visit(n.Exp2)
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and", "||", "or":
			l.visit(n.Left)
			l.visit(n.Right)
		case "<", "<=":
			l.scale(n, n.Left, &n.Right)
		case ">", ">=":
			l.scale(n, n.Right, &n.Left)
		}
	}
}

func (l *limitScaling) scale(clause, figure ast.Node, bound *ast.Node) {
	column, ok := figure.(*ast.IdentifierNode)
	if !ok {
		return
	}
	latency, _, _ := strings.Cut(column.Value, "_")
	if !slices.Contains([]string{"ttft", "tpot", "e2e"}, latency) {
		return
	}
	if factor, given := l.factors[latency]; given && factor != 1 {
		*bound = scaled(*bound, factor)
	}
	l.limits = append(l.limits, LatencyLimit{latency, clause.String()})
}

func scaled(node ast.Node, factor float64) ast.Node {
	const digits = 12
	switch n := node.(type) {
	case *ast.IntegerNode:
		return scaled(&ast.FloatNode{Value: float64(n.Value)}, factor)
	case *ast.FloatNode:
		value := readable.Round(n.Value*factor, digits)
		if whole := int(value); float64(whole) == value {
			return &ast.IntegerNode{Value: whole}
		}
		return &ast.FloatNode{Value: value}
	}
	return &ast.BinaryNode{Operator: "*", Left: &ast.FloatNode{Value: factor}, Right: node}
}
