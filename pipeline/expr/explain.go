package expr

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Explain says which clauses of a condition a row of t does not meet, with the values that they read, as in
// "needs ttft_ms < 500, but ttft_ms is 612.5". It returns "" if the row meets the condition.
func (p *Program) Explain(t *table.Table, row int) string { return p.Explainer(t)(row) }

// Explainer is Explain for many rows of t, one at a time.
func (p *Program) Explainer(t *table.Table) func(row int) string {
	type boundClause struct {
		*Program
		frame *frame
		need  string
	}
	var clauses []boundClause
	for _, clause := range p.Clauses() {
		if clause, columns, err := clause.bind(t); err == nil {
			clauses = append(clauses, boundClause{clause, clause.newFrame(columns), "; needs " + clause.String()})
		}
	}
	var text []byte
	return func(row int) string {
		text = text[:0]
		for _, clause := range clauses {
			f := clause.frame
			f.from, f.rows, f.textBytes, f.err = row, 1, 0, nil
			// A clause that cannot be evaluated is guarded by an earlier one that failed.
			if v := f.eval(clause.root); f.err != nil || v.value(clause.Type(), 0).Bool {
				continue
			}
			text = append(text, clause.need...)
			joint := ", but "
			mention := func(name string, v table.Value) {
				text, joint = appendDescription(append(append(append(text, joint...), name...), " is "...), v), " and "
			}
			for _, c := range f.columns {
				mention(c.Name, c.Value(row))
			}
			for _, setting := range clause.settings {
				mention(setting.Name, setting.Value)
			}
		}
		return string(bytes.TrimPrefix(text, []byte("; ")))
	}
}

// Describe writes a value for a message: numbers to six significant digits, text quoted and cut short.
func Describe(v table.Value) string { return string(appendDescription(make([]byte, 0, 32), v)) }

func appendDescription(dst []byte, v table.Value) []byte {
	const digits = 6
	switch {
	case !v.Valid:
		return append(dst, "null"...)
	case v.Type == table.Float && v.Float >= 1e-4 && v.Float < 1e5: // where 'g' has no exponent, so one step does
		return strconv.AppendFloat(dst, v.Float, 'g', digits, 64)
	case v.Type == table.Float:
		v.Float = readable.Round(v.Float, digits)
	case v.Type == table.String:
		return fmt.Appendf(dst, "%.80q", v.Str)
	case v.Type == table.IntList:
		return fmt.Appendf(dst, "a list of %d", len(v.List))
	}
	return v.AppendText(dst)
}
