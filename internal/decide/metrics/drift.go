package metrics

import (
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/studyrunner/studyrunner/pipeline/expr"
)

// drift says how the figures that a condition reads can move while a run goes on.
type drift struct {
	rising  []string // can only grow
	unknown []string // can move either way
}

// fixed reports whether the node's value is known before the run ends.
func (d drift) fixed(node ast.Node) bool {
	uses, err := expr.Parse(node.String())
	return err == nil && !slices.ContainsFunc(uses.Columns, func(name string) bool {
		return slices.Contains(d.rising, name) || slices.Contains(d.unknown, name)
	})
}

// lasting reports whether a condition that is false now must be false at the
// end. It may say no of one that must, which only costs an early stop.
func (d drift) lasting(condition *expr.Program) bool {
	tree, err := parser.Parse(condition.String())
	return err == nil && d.staysFalse(tree.Node)
}

func (d drift) staysFalse(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.ConditionalNode:
		return d.fixed(n.Cond) && d.staysFalse(n.Exp1) && d.staysFalse(n.Exp2)
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "and", "||", "or":
			return d.staysFalse(n.Left) && d.staysFalse(n.Right)
		case "<", "<=":
			return d.neverFalls(n.Left) && d.fixed(n.Right)
		case ">", ">=":
			return d.fixed(n.Left) && d.neverFalls(n.Right)
		}
	}
	return d.fixed(node)
}

func (d drift) neverFalls(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if slices.Contains(d.rising, n.Value) {
			return true
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "+":
			return d.neverFalls(n.Left) && d.neverFalls(n.Right)
		case "-":
			return d.neverFalls(n.Left) && d.fixed(n.Right)
		case "*":
			if d.neverFalls(n.Left) && d.nonNegative(n.Right) || d.nonNegative(n.Left) && d.neverFalls(n.Right) {
				return true
			}
		case "/":
			if d.neverFalls(n.Left) && d.nonNegative(n.Right) {
				return true
			}
		}
	}
	return d.fixed(node)
}

// nonNegative recognises token counts and literals, whose sign is a separate node.
func (d drift) nonNegative(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		return true
	case *ast.IdentifierNode:
		return n.Value == "input_tokens" || n.Value == "output_tokens"
	}
	return false
}
