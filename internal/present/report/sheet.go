package report

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// A short table, in a finding or in Markdown, has at most this many rows and columns.
	shortRows, shortColumns = 10, 10
	// unfilteredRows is how many rows a reader takes in without a filter.
	unfilteredRows = 12
	// inlineRows is how many rows of a sheet are markup. The rest are packed.
	inlineRows = 25
	// A sheet has at most this many rows and columns, and cells of this many bytes.
	sheetRows, sheetColumns, cellLength = 50_000, 60, 2000
	// These are the bytes for the sheets of the answer, and for the others. Each gets at most half of what is left.
	answerBudget, sheetBudget = 800_000, 2_400_000
)

// sheet is a table that the page sorts and filters.
type sheet struct {
	*table.Grid
	// Packed has the rows after those of Grid: JSON by column, gzipped, in base64.
	Packed string
	Total  int
}

// Searchable reports whether the sheet is long enough to need a filter.
func (s *sheet) Searchable() bool { return s.Total-s.Omitted > unfilteredRows }

// sheets makes the page's tables within its budget.
type sheets struct {
	left int
	currency
}

// make returns nil for no table. Rows that do not fit are counted in Omitted.
func (b *sheets) make(t *table.Table) *sheet {
	if t == nil {
		return nil
	}
	t = t.Only(head(t.Names(), sheetColumns)...)
	for rows := min(t.Len(), sheetRows); ; rows /= 2 {
		inline := min(rows, inlineRows)
		s := &sheet{Grid: b.gridOf(t, inline), Packed: b.pack(t.Slice(inline, rows)), Total: t.Len()}
		size := len(s.Packed) + markupSize(s.Grid)
		s.Omitted = t.Len() - rows
		if size <= b.left/2 || rows == 0 {
			b.left -= size
			return s
		}
	}
}

func markupSize(g *table.Grid) (size int) {
	for _, cells := range append([][]string{g.Header}, g.Rows...) {
		size += len(template.HTMLEscapeString(strings.Join(cells, ""))) + len(cells)*len(`<td class="number"></td>`)
	}
	return size
}

func (c currency) pack(t *table.Table) string {
	if t.Len() == 0 {
		return ""
	}
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	_ = json.NewEncoder(zipped).Encode(mapped(t.Columns(), c.cellsOf)) // text always encodes, and a buffer takes it
	_ = zipped.Close()
	return base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// gridOf returns the first rows of a table, as the report words them.
func (c currency) gridOf(t *table.Table, rows int) *table.Grid {
	top := t.Head(rows)
	g := &table.Grid{Rows: make([][]string, top.Len()), Omitted: t.Len() - top.Len()}
	for _, column := range top.Columns() {
		name := heading(column.Name)
		if c == noCurrency { // relative costs come with relative power
			name = strings.TrimSuffix(name, " (W)")
		}
		g.Header, g.Numeric = append(g.Header, name), append(g.Numeric, column.Type.Numeric())
		for i, cell := range c.cellsOf(column) {
			g.Rows[i] = append(g.Rows[i], cell)
		}
	}
	return g
}

func (c currency) cellsOf(column *table.Column) []string {
	cells, name := make([]string, column.Len()), column.Name
	reasons := map[string]string{}
	for i := range cells {
		switch v := column.Value(i); {
		case !v.Valid:
		case v.Type == table.String && strings.HasPrefix(name, results.ReasonColumn):
			if reasons[v.Str] == "" {
				reasons[v.Str] = clipped(inert(answer.Reason(v.Str)))
			}
			cells[i] = reasons[v.Str]
		case v.Type == table.String:
			cells[i] = clipped(inert(v.Str))
		case v.Type.Numeric() && (isHourly(name) || name == perMillionColumn):
			cells[i] = c.money(v.Number())
		case v.Type.Numeric() && slices.Contains([]string{"attainment", "predicted_attainment", "failure_rate", "confidence"}, name):
			cells[i] = readable.Percent(v.Number())
		case v.Type == table.Float && (math.Abs(v.Float) >= 10 || strings.Contains(name, "_ms")):
			cells[i] = readable.Number(v.Float)
		default:
			cells[i] = v.Brief()
		}
	}
	return cells
}

func clipped(text string) string {
	if len(text) <= cellLength {
		return text
	}
	return strings.ToValidUTF8(text[:cellLength], "") + "…"
}

// heading words the columns that most readers meet. Any other keeps its name.
func heading(column string) string {
	if isHourly(column) {
		return answer.Condition(column)
	}
	switch column {
	case "verdict": // Only a replay gives one, and a join may put it beside simulated figures.
		return "measured verdict"
	case perMillionColumn:
		return "per million tokens"
	case fleet.PowerColumn:
		return "power (W)"
	case "requests_per_s":
		return "requests/s"
	case "output_tokens_per_s":
		return "output tokens/s"
	}
	if words := strings.Split(column, "_"); len(words) == 3 && slices.Contains(latencies(), words[0]) {
		switch words[1] {
		case "ms":
			return inert(strings.ToUpper(words[0]) + " " + words[2] + " (ms)")
		case "slowdown":
			return inert(strings.ToUpper(words[0]) + " " + words[2] + " slowdown (×)")
		}
	}
	return inert(column)
}

func latencies() []string { return []string{"ttft", "tpot", "e2e"} }

func withoutEmpty(t *table.Table) *table.Table {
	return table.New(filtered(t.Columns(), func(c *table.Column) bool { return !c.AllNull() })...)
}

// basisOfRows says whether a table's figures are measured or simulated, or returns "" if its rows do not say.
func basisOfRows(t *table.Table) string {
	if t == nil || t.Column(results.SourceColumn) == nil {
		return ""
	}
	simulated := slices.ContainsFunc(rowsOf(t), func(r row) bool { return r.get(results.SourceColumn).Str == string(results.Simulated) })
	suffixes := selection.MeasuredSuffixes(t)
	switch measured := slices.Contains(suffixes, ""); {
	case measured && simulated:
		return "measured or simulated, as its source says"
	case measured && slices.ContainsFunc(t.Names(), func(name string) bool { return strings.HasPrefix(name, results.PredictedPrefix) }):
		return "measured; predicted columns are simulated"
	case measured:
		return string(results.Measured)
	case simulated && len(suffixes) > 0:
		return "simulated; " + inert(suffixes[0]) + " columns are measured"
	case simulated:
		return string(results.Simulated)
	}
	return ""
}
