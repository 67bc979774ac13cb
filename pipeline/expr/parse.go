// Package expr evaluates expr-lang expressions over a table, a column at a time.
//
// Null spreads through operators and functions, && and || follow three-valued logic, and a condition whose
// value is null is not met. Integer overflow is an error. Read program.go first, then compile.go.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

// Limits on one expression.
const (
	maxLength   = 64 << 10 // bytes of source
	maxDepth    = 200      // levels of operators and calls
	maxTerms    = 10_000   // operators, calls, names and literals
	maxNewBytes = 64 << 20 // made for a chunk of rows, and in a result beyond the columns that it reads
)

// Names with a fixed meaning.
const (
	paramsName   = "params"
	rowName      = "$env" // $env["any name"] is a column
	infinityName = "inf"
)

// Params holds a study's parameters as decoded from YAML: int64, float64, bool, string, nil, []any, map[string]any.
type Params map[string]any

// Uses lists the names that an expression reads, in order of first use.
type Uses struct{ Columns, Params []string }

// Parse checks an expression's syntax, size and function names, and reports what it reads.
func Parse(source string) (Uses, error) {
	_, uses, err := parse(source)
	return uses, err
}

func parse(source string) (ast.Node, Uses, error) {
	if len(source) > maxLength {
		return nil, Uses{}, fmt.Errorf("the expression has %d bytes, over the limit of %d", len(source), maxLength)
	}
	if strings.TrimSpace(source) == "" {
		return nil, Uses{}, errors.New("the expression is empty")
	}
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, Uses{}, syntaxError(err)
	}
	var s survey
	err = s.visit(tree.Node, 1)
	return tree.Node, s.uses, err
}

func syntaxError(err error) error {
	var located *file.Error
	switch {
	case !errors.As(err, &located):
		return err
	case strings.Contains(located.Message, "nesting depth"):
		return errTooDeep()
	case strings.Contains(located.Message, "allowed nodes"):
		return errTooManyTerms()
	case strings.Contains(located.Message, `Operator("=")`):
		return fmt.Errorf("unexpected = at character %d of the expression; compare with ==", located.From+1)
	case strings.Contains(located.Message, "token EOF"):
		return errors.New("the expression ends too early")
	}
	return fmt.Errorf("%s at character %d of the expression", located.Message, located.From+1)
}

func errTooDeep() error {
	return fmt.Errorf("the expression nests deeper than the limit of %d levels", maxDepth)
}

func errTooManyTerms() error {
	return fmt.Errorf("the expression has more terms than the limit of %d", maxTerms)
}

// survey walks a syntax tree once, so that later walks can rely on its size and its kinds of node.
type survey struct {
	uses  Uses
	terms int
}

func (s *survey) visit(n ast.Node, depth int) error {
	s.terms++
	if s.terms > maxTerms {
		return errTooManyTerms()
	}
	if depth > maxDepth {
		return errTooDeep()
	}
	if name, ok := columnName(n); ok {
		s.uses.Columns = appendNew(s.uses.Columns, name)
		return nil
	}
	if name, ok := memberOf(n, paramsName); ok {
		s.uses.Params = appendNew(s.uses.Params, name)
		return nil
	}
	children, err := childrenOf(n)
	for i := 0; err == nil && i < len(children); i++ {
		err = s.visit(children[i], depth+1)
	}
	return err
}

func childrenOf(n ast.Node) ([]ast.Node, error) {
	if name, arguments, ok := callOf(n); ok {
		_, err := lookUpFunction(name, len(arguments))
		return arguments, err
	}
	switch n := n.(type) {
	case *ast.NilNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.StringNode:
		return nil, nil
	case *ast.IdentifierNode:
		if n.Value != infinityName {
			return nil, fmt.Errorf(`%s needs a name after it, as in params.rate or $env["a column"]`, n.Value)
		}
		return nil, nil
	case *ast.UnaryNode:
		return []ast.Node{n.Node}, nil
	case *ast.BinaryNode:
		return []ast.Node{n.Left, n.Right}, nil
	case *ast.ConditionalNode:
		return []ast.Node{n.Cond, n.Exp1, n.Exp2}, nil
	case *ast.MemberNode:
		return []ast.Node{n.Node, n.Property}, nil
	case *ast.PairNode:
		return []ast.Node{n.Key, n.Value}, nil
	case *ast.ArrayNode:
		return n.Nodes, nil
	case *ast.MapNode:
		return n.Pairs, nil
	}
	return nil, errors.New("expressions do not support let, ;, ?., slices, byte strings or method calls")
}

func columnName(n ast.Node) (string, bool) {
	if id, ok := n.(*ast.IdentifierNode); ok {
		return id.Value, id.Value != paramsName && id.Value != rowName && id.Value != infinityName
	}
	return memberOf(n, rowName)
}

// memberOf recognises owner.name and owner["name"].
func memberOf(n ast.Node, owner string) (string, bool) {
	if member, ok := n.(*ast.MemberNode); ok {
		id, isName := member.Node.(*ast.IdentifierNode)
		if property, isText := member.Property.(*ast.StringNode); isName && isText && id.Value == owner {
			return property.Value, true
		}
	}
	return "", false
}

func callOf(n ast.Node) (name string, arguments []ast.Node, ok bool) {
	switch n := n.(type) {
	case *ast.BuiltinNode:
		return n.Name, n.Arguments, true
	case *ast.CallNode:
		if id, ok := n.Callee.(*ast.IdentifierNode); ok {
			return id.Value, n.Arguments, true
		}
	}
	return "", nil, false
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
