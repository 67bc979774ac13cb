package tabular

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// collector joins the pieces of a file's chunks into columns.
type collector struct {
	plan        *plan
	growing     []*growing
	byName      map[string]*growing
	rows, bytes int
	dropped     faults
}

func (c *collector) collect(pieces []*piece, rows int, chunk source.Chunk, bad faults) error {
	if c.rows+rows > table.MaxRows {
		return fmt.Errorf("the rows are over the limit of %d", table.MaxRows)
	}
	for _, p := range pieces {
		if c.byName[p.target.As] == nil {
			c.byName[p.target.As] = &growing{column: &table.Column{Name: p.target.As}}
			c.growing = append(c.growing, c.byName[p.target.As])
		}
	}
	c.bytes += len(chunk.Text)
	if len(c.growing) > MaxColumns {
		return errTooWide
	}
	if err := checkDensity(c.rows+rows, len(c.growing), c.bytes); err != nil {
		return err
	}
	for _, p := range pieces {
		c.byName[p.target.As].add(p, c.rows, chunk.Share)
	}
	c.dropped.merge(bad, c.rows)
	c.rows += rows
	return nil
}

// replan reports whether the file must be read again, because columns that began as numbers turned out
// to be text and their spelling was not kept.
func (c *collector) replan() (again bool) {
	for _, g := range c.growing {
		if g.mixed || g.column.Type == 0 && g.words > 0 {
			c.plan.asText[g.column.Name], again = true, true
		}
	}
	return again
}

func (c *collector) result() *Result {
	file, result := c.plan.file, new(Result)
	warn := func(format string, args ...any) {
		result.Warnings = append(result.Warnings, file.Path+": "+fmt.Sprintf(format, args...))
	}
	if titles := file.dialect.titles; titles > 0 {
		warn("skipped %s above the header on line %d", english.Plural(titles, "row", ""), file.dialect.headerLine)
	}
	var columns []*table.Column
	for _, g := range c.growing {
		column := g.finish(c.rows)
		if file.dialect.unnamed[column.Name] && column.AllNull() {
			continue
		}
		columns, result.Times = append(columns, column), result.Times|g.times
		if g.words > 0 {
			warn("column %q: %s such as NA or n/a read as missing", column.Name, english.Plural(g.words, "word", ""))
		}
		if !c.plan.taken[column.Name] {
			if row := strayText(column, c.plan.decimal); row >= 0 {
				warn("column %q is text, not numbers, because data row %d holds %s", column.Name, row+1, quoteStart(column.Str(row)))
			}
		}
	}
	result.Table = table.New(columns...)
	result.drop(c.dropped)
	return result
}

// strayText returns the first value that is no number in a text column of mostly numbers, or -1.
func strayText(c *table.Column, decimal cell.Decimal) int {
	if c.Type != table.String {
		return -1
	}
	const looked = 100
	stray, numbers, values := -1, 0, 0
	for row := 0; row < c.Len() && (values < looked || stray < 0); row++ {
		if c.IsNull(row) {
			continue
		}
		text := []byte(c.Str(row))
		_, isNumber := cell.Float(text)
		if decimal != cell.Point {
			_, err := decimal.Number(text)
			isNumber = err == nil
		}
		values++
		if isNumber {
			numbers++
		} else if stray < 0 && !cell.Missing(text) {
			stray = row
		}
	}
	if 2*numbers < values {
		return -1
	}
	return stray
}

func (r *Result) drop(bad faults) {
	if bad.first == nil {
		return
	}
	isBad := make([]bool, r.Table.Len())
	for _, row := range bad.rows {
		if int(row) < len(isBad) { // a table without columns has no rows
			isBad[row] = true
		}
	}
	r.Kept = make([]int32, 0, len(isBad))
	for row, bad := range isBad {
		if !bad {
			r.Kept = append(r.Kept, int32(row))
		}
	}
	r.Warnings = append(r.Warnings, fmt.Sprintf("dropped %s of %d; the first is %v", english.Plural(len(isBad)-len(r.Kept), "bad row", ""), len(isBad), bad.first))
	r.Table = r.Table.Take(r.Kept)
}

// growing is a column that is being collected. Its Type is 0 while it has only nulls, and its Null may
// be shorter than it.
type growing struct {
	column *table.Column
	words  int
	mixed  bool // its values need to be read again, as text
	times  cell.Spellings
}

// add appends a piece that starts at the given row.
func (g *growing) add(p *piece, start int, share float64) {
	c := g.column
	if g.mixed || !g.reconcile(p) {
		g.mixed = true
		return
	}
	g.words, g.times = g.words+p.words, g.times|p.clock.Seen
	if p.kind == 0 {
		return
	}
	g.padTo(start)
	if len(p.nulls) > 0 {
		g.markNulls(start+len(p.from.spans), 0)
		for _, row := range p.nulls {
			c.Null[start+int(row)] = true
		}
	}
	switch c.Type {
	case table.Int:
		c.Ints = appendSized(c.Ints, p.ints, share)
	case table.Float:
		c.Floats = appendSized(c.Floats, p.floats, share)
	case table.Bool:
		c.Bools = appendSized(c.Bools, p.bools, share)
	case table.String:
		for i := range p.codes {
			p.codes[i] += int32(c.Dict.Len())
		}
		for _, row := range p.nulls {
			p.codes[row] = 0
		}
		c.Codes = appendSized(c.Codes, p.codes, share)
		if need := c.Dict.Len() + p.texts.Dict.Len(); need > c.Dict.Cap() {
			c.Dict.Grow(roomFor(need, share) - c.Dict.Len())
		}
		c.Dict.AppendAll(&p.texts.Dict)
	case table.IntList:
		end := 0
		for i := range p.listEnds {
			end = max(end, p.listEnds[i]) // a null's end is 0
			p.listEnds[i] = len(c.Ints) + end
		}
		c.Ints, c.Offsets = appendSized(c.Ints, p.ints, share), appendSized(c.Offsets, p.listEnds, share)
	}
}

// reconcile gives the column and the piece one type, and reports whether that was possible.
func (g *growing) reconcile(p *piece) bool {
	c := g.column
	switch {
	case c.Type == table.String && p.kind != table.String:
		p.readTexts()
	case c.Type == p.kind || p.kind == 0:
	case c.Type == 0:
		g.setType(p.kind)
		return p.kind != table.String || g.words == 0
	case c.Type == table.Float && p.kind == table.Int:
		return p.try(table.Float, p.inferFloat)
	case c.Type == table.Int && p.kind == table.Float:
		if slices.ContainsFunc(c.Ints, func(v int64) bool { return v >= maxExactInt || v <= -maxExactInt }) {
			return false
		}
		c.Type, c.Floats, c.Ints = table.Float, c.AsFloats(), nil
	default:
		return false
	}
	return true
}

func (g *growing) setType(t table.Type) {
	g.column.Type = t
	switch t {
	case table.String:
		g.column.Dict = table.TextsOf("") // for nulls
	case table.IntList:
		g.column.Offsets = []int{0}
	}
}

// appendSized is append that, when it must grow, makes room for the whole file at once. That spares
// copies, and costs no memory for room that stays unused.
func appendSized[T any](dst, more []T, share float64) []T {
	if need := len(dst) + len(more); need > cap(dst) {
		dst = append(table.Slots[T](roomFor(need, share))[:0], dst...)
	}
	return append(dst, more...)
}

// roomFor returns how many values the whole file is likely to have, if the given share of it has need.
func roomFor(need int, share float64) int {
	if share >= 1 {
		return need
	}
	return max(int(float64(need)/share*1.05), need+need/4)
}

// markNulls extends the null marks to the given number of rows, of which the last n are null.
func (g *growing) markNulls(rows, n int) {
	c := g.column
	c.Null = append(c.Null, make([]bool, rows-len(c.Null))...)
	for i := rows - n; i < rows; i++ {
		c.Null[i] = true
	}
}

// padTo adds nulls for the chunks that had no value in the column.
func (g *growing) padTo(rows int) {
	c := g.column
	n := rows - c.Len()
	if n == 0 {
		return
	}
	g.markNulls(rows, n)
	switch c.Type {
	case table.Int:
		c.Ints = append(c.Ints, make([]int64, n)...)
	case table.Float:
		c.Floats = append(c.Floats, make([]float64, n)...)
	case table.Bool:
		c.Bools = append(c.Bools, make([]bool, n)...)
	case table.String:
		c.Codes = append(c.Codes, make([]int32, n)...)
	case table.IntList:
		c.Offsets = append(c.Offsets, slices.Repeat([]int{len(c.Ints)}, n)...)
	}
}

func (g *growing) finish(rows int) *table.Column {
	if g.column.Type == 0 {
		g.setType(table.Float)
	}
	g.padTo(rows)
	if g.column.Null != nil {
		g.markNulls(rows, 0)
	}
	return g.column
}
