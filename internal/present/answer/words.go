package answer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/pipeline/expr"
)

// SLO puts an objective in words, as a sentence without its full stop.
func SLO(slo metrics.SLO) string {
	var parts []string
	if slo.Request != "" {
		parts = append(parts, "for "+readable.Percent(slo.Attainment)+" of requests, "+Condition(slo.Request))
	}
	if slo.Summary != "" {
		parts = append(parts, Condition(slo.Summary))
	}
	text := strings.Join(parts, "; ")
	if len(slo.Per) > 0 {
		text += ", for each " + Columns(slo.Per)
	}
	if slo.WindowS > 0 {
		text += ", in every window of " + readable.Duration(slo.WindowS)
	}
	return text
}

// Condition puts an expression in words, as in "TTFT is at most 500 ms". Other text comes back as it is.
func Condition(source string) string {
	tree, err := parser.Parse(source)
	if err != nil {
		return source
	}
	return clauseWords(tree.Node)
}

// clauseWords is words for a whole condition, which needs no brackets around it.
func clauseWords(node ast.Node) string {
	if n, ok := node.(*ast.ConditionalNode); ok {
		return words(n.Exp1, "") + " if " + words(n.Cond, "") + ", and otherwise " + clauseWords(n.Exp2)
	}
	return words(node, "")
}

// Figure returns what people call a column, and its unit with any space before it.
func Figure(column string) (name, unit string) {
	parts := append(strings.SplitN(column, "_", 3), "", "")
	if strings.Contains(column, " ") { // It is an expression, whose unit is not known.
		return column, ""
	}
	name, isLatency := map[string]string{"ttft": "TTFT", "tpot": "TPOT", "e2e": "end-to-end latency"}[parts[0]]
	unit, hasUnit := map[string]string{"ms": " ms", "slowdown": "×"}[parts[1]]
	if !isLatency || !hasUnit {
		return otherFigure(column)
	}
	if parts[1] == "slowdown" {
		name += " slowdown"
	}
	return strings.TrimSpace(strings.Replace(parts[2], "p50", "median", 1) + " " + name), unit
}

func otherFigure(column string) (name, unit string) {
	switch column {
	case "power_w":
		return "power", " W"
	case "meets_slo":
		return "it meets the SLO", ""
	case "meets_slo_measured":
		return "it met the SLO when measured", ""
	case "peak_requests_per_s":
		return "peak rate", " requests/s"
	}
	for suffix, adjective := range map[string]string{"_sum": "total ", "_mean": "mean "} {
		if stem, found := strings.CutSuffix(column, suffix); found && stem != "" {
			name, unit = otherFigure(stem)
			return adjective + name, unit
		}
	}
	parts := strings.Split(strings.Replace(column, "_per_s", "_a_second", 1), "_")
	for i, part := range parts {
		parts[i] = cmp.Or(map[string]string{"gpu": "GPU", "gpus": "GPUs", "kv": "KV", "gib": "GiB", "slo": "SLO"}[part], part)
	}
	return strings.Join(parts, " "), ""
}

// words gives numbers the unit, which is that of the figure that they are compared with.
func words(node ast.Node, unit string) string {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		name, _ := Figure(n.Value)
		return name
	case *ast.IntegerNode:
		return readable.Number(float64(n.Value)) + unit
	case *ast.FloatNode:
		return n.String() + unit
	case *ast.MemberNode:
		return strings.ReplaceAll(strings.Replace(n.String(), "params.", "the parameter ", 1), "_", " ")
	case *ast.ConditionalNode:
		return "(" + words(n.Exp1, unit) + " if " + words(n.Cond, "") + ", otherwise " + words(n.Exp2, unit) + ")"
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			return "not (" + words(n.Node, "") + ")"
		}
	case *ast.BuiltinNode:
		arguments := make([]string, len(n.Arguments))
		for i, argument := range n.Arguments {
			arguments[i] = words(argument, unit)
		}
		return "the " + n.Name + " of " + english.WordSeries(arguments, "and")
	case *ast.BinaryNode:
		return binaryWords(n, unit)
	}
	return node.String()
}

func binaryWords(n *ast.BinaryNode, unit string) string {
	if figure, relation, bound, ok := comparison(n); ok {
		return figure + " is " + relation + bound
	}
	// Words have no precedence, so an operand keeps the brackets that it needs.
	operand := func(side ast.Node, unit string) string {
		if inner, nested := side.(*ast.BinaryNode); nested && strings.Contains(n.String(), "("+inner.String()+")") {
			return "(" + words(side, unit) + ")"
		}
		return words(side, unit)
	}
	switch n.Operator {
	case "&&", "and":
		clauses := []string{operand(n.Right, "")}
		first := n.Left
		for left, ok := first.(*ast.BinaryNode); ok && left.Operator == n.Operator; left, ok = first.(*ast.BinaryNode) {
			clauses, first = slices.Insert(clauses, 0, operand(left.Right, "")), left.Left
		}
		return english.WordSeries(slices.Insert(clauses, 0, operand(first, "")), "and")
	case "||", "or":
		return operand(n.Left, "") + " or " + operand(n.Right, "")
	case "??":
		if fallback, ok := n.Right.(*ast.BoolNode); ok && fallback.Value {
			return "(" + operand(n.Left, "") + ", or that is not known)"
		}
		return operand(n.Left, unit) + " (" + operand(n.Right, unit) + " if unknown)"
	case "+", "-":
		return operand(n.Left, unit) + map[string]string{"+": " plus ", "-": " less "}[n.Operator] + operand(n.Right, unit)
	case "/":
		if count, ok := n.Left.(*ast.IdentifierNode); ok && unit != "" && strings.HasSuffix(count.Value, "_tokens") {
			return "1" + unit + " for every " + operand(n.Right, "") + " " + words(count, "")
		}
		return operand(n.Left, unit) + " divided by " + operand(n.Right, "")
	case "*":
		return operand(n.Left, "") + " times " + operand(n.Right, "")
	}
	return operand(n.Left, "") + " " + n.Operator + " " + operand(n.Right, "")
}

// comparison words a node that compares two things, with the one that reads columns first.
func comparison(node ast.Node) (figure, relation, bound string, ok bool) {
	n, ok := node.(*ast.BinaryNode)
	if !ok {
		return "", "", "", false
	}
	left, right, operator := n.Left, n.Right, n.Operator
	if uses, _ := expr.Parse(left.String()); len(uses.Columns) == 0 {
		left, right, operator = right, left, strings.NewReplacer("<", ">", ">", "<").Replace(operator)
	}
	relation, ok = map[string]string{"<": "under ", "<=": "at most ", ">": "over ", ">=": "at least ", "==": "", "!=": "not ", "in": "one of "}[operator]
	if !ok {
		return "", "", "", false
	}
	_, unit := Figure(left.String())
	return words(left, ""), relation, words(right, unit), true
}
