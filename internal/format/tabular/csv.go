package tabular

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/format/csvscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

func (f *File) readCSV(ctx context.Context, text *source.File, c *collector) error {
	chunks := text.Chunks(csvscan.Records(f.dialect.separator))
	// Chunks are parsed apart, so those that reach up to the header are counted off first.
	first := &csvParser{batch: batch{collector: c}, skip: f.dialect.headerRow + 1}
	for first.skip > 0 {
		chunk, err := chunks.Next(nil)
		if err != nil {
			return fmt.Errorf("looking for the header of %s: %w", f.Path, err)
		}
		first.Parse(chunk)
		if err := first.Commit(); err != nil {
			return err
		}
	}
	return chunks.ParseAll(ctx, func() source.Parser { return &csvParser{batch: batch{collector: c}} })
}

// csvParser turns chunks of CSV into batches.
type csvParser struct {
	batch
	skip    int // rows before the data
	scanned csvscan.Rows
	firsts  []int32 // each data row's first cell in scanned.Cells
}

func (p *csvParser) Parse(chunk source.Chunk) {
	names := p.plan.file.Columns
	p.reset(chunk)
	p.scanned.Scan(chunk.Text, p.plan.file.dialect.separator)
	p.findDataRows(len(names))
	p.err = checkDensity(len(p.firsts), len(names), len(chunk.Text))
	if p.err != nil {
		return
	}
	for i, name := range names {
		column := p.addColumn(name)
		spans, cells := slices.Grow(column.spans, len(p.firsts))[:len(p.firsts)], p.scanned.Cells[i:]
		for row, first := range p.firsts {
			spans[row] = cells[first]
		}
		column.spans = spans
	}
	p.convert()
}

// findDataRows leaves out blank rows, and points malformed ones at a row of empty cells.
func (p *csvParser) findDataRows(width int) {
	rows := &p.scanned
	empty := int32(len(rows.Cells))
	rows.Cells = append(rows.Cells, make([]source.Span, width)...)
	skipped := min(p.skip, rows.Len())
	p.skip -= skipped
	firsts, offsets := sized(p.firsts, rows.Len()), sized(p.offsets, rows.Len())
	n, cells, starts, sound := 0, rows.Cells, rows.Starts, rows.Faults == nil
	for i := skipped; i+1 < len(starts); i++ {
		first := starts[i]
		lead := cells[first]
		if !sound || starts[i+1]-first != int32(width) || lead.Start == lead.End {
			var isData bool
			first, isData = p.oddRow(i, n, empty)
			if !isData {
				continue
			}
		}
		firsts[n], offsets[n] = first, lead.Start
		n++
	}
	p.firsts, p.offsets = firsts[:n], offsets[:n]
}

// oddRow returns where the cells of scanned row i are, if it is a data row, which then is the given one.
func (p *csvParser) oddRow(i, row int, empty int32) (first int32, isData bool) {
	rows, width := &p.scanned, len(p.plan.file.Columns)
	hasValue := func(s source.Span) bool { return len(bytes.TrimSpace(s.Of(p.chunk.Text))) > 0 }
	cells, fault := rows.Row(i), rows.Faults[i]
	switch {
	case fault != nil:
	case !slices.ContainsFunc(cells, hasValue):
		return 0, false
	case !p.fits(cells, hasValue):
		fault = fmt.Errorf("the row has %s, but the header has %d", english.Plural(len(cells), "cell", ""), width)
	case len(cells) < width:
		first = int32(len(rows.Cells))
		rows.Cells = append(append(rows.Cells, cells...), source.Span{})
		return first, true
	default:
		return rows.Starts[i], true
	}
	return empty, p.badRow(row, func() error { return p.errorAt(int(cells[0].Start), fault) })
}

// fits reports whether a row differs from the header by no more than separators at the end.
func (p *csvParser) fits(cells []source.Span, hasValue func(source.Span) bool) bool {
	file := p.plan.file
	if width := len(file.Columns); len(cells) < width {
		return len(cells) == width-1 && file.dialect.unnamed[file.Columns[width-1]]
	}
	return !slices.ContainsFunc(cells[len(file.Columns):], hasValue)
}
