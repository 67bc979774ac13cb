package table

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/studyrunner/studyrunner/internal/base/escape"
)

// maxCellWidth keeps a prompt or a block list from filling the screen.
const maxCellWidth = 160

// Grid is the top of a table as people read it: rounded, and as text.
type Grid struct {
	Header  []string   `json:"header"`
	Numeric []bool     `json:"numeric"`
	Rows    [][]string `json:"rows"`
	Omitted int        `json:"omitted,omitempty"` // rows left off the end
}

// Grid returns the first maxRows rows for people to read.
func (t *Table) Grid(maxRows int) *Grid {
	shown := min(maxRows, t.Len())
	g := &Grid{Header: t.Names(), Rows: make([][]string, shown), Omitted: t.Len() - shown}
	for _, c := range t.columns {
		g.Numeric = append(g.Numeric, c.Type.Numeric())
		for row := range shown {
			g.Rows[row] = append(g.Rows[row], c.Value(row).Brief())
		}
	}
	return g
}

// Brief returns the value for people: a float keeps two decimals or three significant digits,
// whichever says more, and long text is cut.
func (v Value) Brief() string {
	if v.Valid && v.Type == Float && !math.IsInf(v.Float, 0) {
		format, digits := byte('f'), 2
		if math.Abs(v.Float) < 1 {
			format, digits = 'g', 3
			if math.Abs(v.Float) > 0.9 { // shares near 1 differ in their last digits
				digits = 4
			}
		}
		v.Float, _ = strconv.ParseFloat(strconv.FormatFloat(v.Float, format, digits, 64), 64)
	}
	text := v.String()
	start := []rune(text[:min(len(text), utf8.UTFMax*(maxCellWidth+1))])
	if len(start) > maxCellWidth {
		return string(start[:maxCellWidth-1]) + "…"
	}
	return text
}

// Text lays the grid out for a terminal. If width is positive, the columns that do not fit are named
// below it instead.
func (g *Grid) Text(width int) string {
	lines := g.escaped(escape.Line)
	widths := make([]int, len(g.Header))
	for _, line := range lines {
		for j, cell := range line {
			widths[j] = max(widths[j], utf8.RuneCountInString(cell))
		}
	}
	shown := g.fitting(widths, width)
	var out strings.Builder
	for _, line := range lines {
		var text strings.Builder
		for j, cell := range line[:shown] {
			if g.Numeric[j] {
				fmt.Fprintf(&text, "%*s  ", widths[j], cell)
			} else {
				fmt.Fprintf(&text, "%-*s  ", widths[j], cell)
			}
		}
		out.WriteString(strings.TrimRight(text.String(), " ") + "\n")
	}
	if g.Omitted > 0 {
		fmt.Fprintf(&out, "… and %d more rows\n", g.Omitted)
	}
	if shown < len(g.Header) {
		fmt.Fprintf(&out, "… and the columns %s\n", strings.Join(lines[0][shown:], ", "))
	}
	return out.String()
}

// fitting counts the columns that fit. A last column of text may run over, as it wraps legibly.
func (g *Grid) fitting(widths []int, width int) int {
	used := 0
	for j, w := range widths {
		used += w + 2
		if width > 0 && j > 0 && used-2 > width && (j < len(widths)-1 || g.Numeric[j]) {
			return j
		}
	}
	return len(widths)
}

// Markdown returns the grid as a GitHub table.
func (g *Grid) Markdown() string {
	var out strings.Builder
	for i, line := range g.escaped(escape.Markdown) {
		out.WriteString("| " + strings.Join(line, " | ") + " |\n")
		if i > 0 {
			continue
		}
		for _, numeric := range g.Numeric {
			if numeric {
				out.WriteString("|--:")
			} else {
				out.WriteString("|---")
			}
		}
		out.WriteString("|\n")
	}
	if g.Omitted > 0 {
		fmt.Fprintf(&out, "\n… and %d more rows\n", g.Omitted)
	}
	return out.String()
}

// escaped returns the header and then the rows.
func (g *Grid) escaped(guard func(string) string) [][]string {
	lines := append([][]string{g.Header}, g.Rows...)
	for i, line := range lines {
		lines[i] = make([]string, len(line))
		for j, cell := range line {
			lines[i][j] = guard(cell)
		}
	}
	return lines
}
