package metrics

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// SLO is a service-level objective. Its JSON form is the slo option of a spec.
type SLO struct {
	// Request is a condition on one request, which the share Attainment must meet.
	Request    string  `json:"request,omitempty"`
	Attainment float64 `json:"attainment,omitempty"`
	// Summary is a condition on the results row.
	Summary string `json:"summary,omitempty"`
	// Per and WindowS divide the trace into groups, each of which must meet the SLO too.
	Per     option.List `json:"per,omitempty"`
	WindowS float64     `json:"window_s,omitempty"`
	// Confidence is how likely a simulated fleet must be to meet the SLO in reality.
	Confidence float64 `json:"confidence,omitempty"`
	// Sustained takes the trace for a sample of traffic that goes on, and not for one burst or job.
	Sustained bool `json:"sustained,omitempty"`
}

// Grouped reports whether parts of the trace are judged on their own.
func (s SLO) Grouped() bool { return len(s.Per) > 0 || s.WindowS > 0 }

// Given reports whether there is anything to meet.
func (s SLO) Given() bool { return s.Request != "" || s.Summary != "" }

// Bound returns the SLO with its parameters replaced by their values.
func (s SLO) Bound(params expr.Params) SLO {
	s.Request, s.Summary = Bind(s.Request, params), Bind(s.Summary, params)
	if s.Request == "" {
		s.Attainment = 0
	}
	return s
}

var paramPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bparams\.\w+`) })

// Bind writes a condition on one line, with the values of its parameters. A mapping keeps its name.
func Bind(condition string, params expr.Params) string {
	if strings.Contains(condition, "params.") {
		condition = paramPattern().ReplaceAllStringFunc(condition, func(use string) string {
			value, known := params[strings.TrimPrefix(use, "params.")]
			if text := plainJSON(value); known && !strings.HasPrefix(text, "{") {
				return text
			}
			return use
		})
	}
	return strings.Join(strings.Fields(condition), " ")
}

// plainJSON leaves < and & as they are, since people read the result.
func plainJSON[T any](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // options and parameters were decoded from YAML
	return strings.TrimSpace(text.String())
}

func (s SLO) encode() string { return plainJSON(s) }

// RecordedSLO reads the cell in which a results row records its SLO. Any other text gives no SLO.
func RecordedSLO(cell table.Value) SLO {
	var s SLO
	if json.Unmarshal([]byte(cell.Str), &s) != nil {
		return SLO{}
	}
	return s
}

// Limit is a clause of a condition that compares a figure with a bound.
type Limit struct {
	Figure string  `json:"figure"`
	Value  float64 `json:"value"`
	Bound  float64 `json:"bound"`
	Upper  bool    `json:"upper"`
}

// Slack is the share of the bound by which the figure clears it.
func (l Limit) Slack() float64 {
	if l.Upper {
		return (l.Bound - l.Value) / math.Abs(l.Bound)
	}
	return (l.Value - l.Bound) / math.Abs(l.Bound)
}

// Limits finds a condition's limits on a row. Of two alternatives, it takes the one with more room.
func Limits(condition string, row table.Record) []Limit {
	tree, err := parser.Parse(condition)
	if err != nil {
		return nil
	}
	return limitsIn(tree.Node, oneRow(row))
}

// Tightest returns the limit with the least slack, of which there must be one.
func Tightest(limits []Limit) Limit {
	return slices.MinFunc(limits, func(a, b Limit) int { return cmp.Compare(a.Slack(), b.Slack()) })
}

func limitsIn(node ast.Node, row *table.Table) []Limit {
	n, ok := node.(*ast.BinaryNode)
	if !ok {
		return nil
	}
	switch n.Operator {
	case "&&", "and":
		return append(limitsIn(n.Left, row), limitsIn(n.Right, row)...)
	case "||", "or":
		left, right := limitsIn(n.Left, row), limitsIn(n.Right, row)
		if left == nil || right == nil {
			return nil // the row may have passed on something that is no limit
		}
		if Tightest(left).Slack() >= Tightest(right).Slack() {
			return left
		}
		return right
	case "<", "<=", ">", ">=":
		figure, bound, upper := n.Left, n.Right, n.Operator[0] == '<'
		if uses, _ := expr.Parse(figure.String()); len(uses.Columns) == 0 {
			figure, bound, upper = bound, figure, !upper
		}
		l := Limit{figure.String(), numberOf(figure, row), numberOf(bound, row), upper}
		if !math.IsNaN(l.Slack()) && !math.IsInf(l.Slack(), 0) {
			return []Limit{l}
		}
	}
	return nil
}

// numberOf evaluates a node on a table of one row, or gives NaN.
func numberOf(node ast.Node, row *table.Table) float64 {
	program, err := expr.Compile(node.String(), row, nil)
	if err != nil {
		return math.NaN()
	}
	values, err := program.Eval(row)
	if err != nil {
		return math.NaN()
	}
	return values.Value(0).Number()
}

// UpperBound returns the constant that the SLO holds a results column under: the summary's bound on
// it, or else the request condition's on the measure that it is a statistic of.
func (s SLO) UpperBound(column string) (bound float64, found bool) {
	measure := column
	for _, suffix := range results.PercentileSuffixes() {
		measure = strings.TrimSuffix(measure, suffix)
	}
	measure = strings.TrimSuffix(measure, "_mean")
	for _, place := range []struct{ condition, figure string }{{s.Summary, column}, {s.Request, measure}} {
		for _, l := range Limits(place.condition, table.Record{{Name: place.figure, Value: table.FloatValue(0)}}) {
			if l.Figure == place.figure && l.Upper {
				return l.Bound, true
			}
		}
	}
	return 0, false
}
