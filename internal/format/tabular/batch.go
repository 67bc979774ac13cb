package tabular

import (
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

// Past freeCells, a table may have at most maxCellsPerByte cells for each byte of its text. Only
// records that keep bringing new keys get there.
const (
	freeCells       = 1 << 24
	maxCellsPerByte = 2
)

var errTooWide = fmt.Errorf("the columns are over the limit of %d", MaxColumns)

func checkDensity(rows, columns, bytes int) error {
	if cells := rows * columns; cells > freeCells && cells > maxCellsPerByte*bytes {
		return fmt.Errorf("%d columns that most rows lack are over the limit of %d cells for each byte of the file", columns, maxCellsPerByte)
	}
	return nil
}

// batch is the rows of one chunk on their way into the table. It keeps its buffers from chunk to chunk.
type batch struct {
	*collector
	json bool

	chunk   source.Chunk
	offsets []int32 // where each row starts in the chunk
	columns []*rawColumn
	pieces  []*piece
	targets []Column
	faults  faults
	err     error // ends the reading whatever the options
}

// rawColumn is where one column's values lie in a chunk. An empty span is a null.
type rawColumn struct {
	name  string
	spans []source.Span
}

func (c *rawColumn) padTo(rows int) {
	for len(c.spans) < rows {
		c.spans = append(c.spans, source.Span{})
	}
}

func (b *batch) reset(chunk source.Chunk) {
	b.chunk, b.offsets, b.columns, b.pieces, b.faults, b.err = chunk, b.offsets[:0], b.columns[:0], b.pieces[:0], faults{}, nil
}

// extend lengthens a list by one element, reusing the one that was there before the list was emptied.
func extend[T any](list *[]*T) *T {
	n := len(*list)
	if n < cap(*list) && (*list)[:n+1][n] != nil {
		*list = (*list)[:n+1]
	} else {
		*list = append(*list, new(T))
	}
	return (*list)[n]
}

func (b *batch) addColumn(name string) *rawColumn {
	column := extend(&b.columns)
	column.name, column.spans = name, column.spans[:0]
	return column
}

func (b *batch) errorAt(offset int, err error) error {
	return &source.Error{Path: b.plan.file.Path, Line: b.chunk.LineAt(offset), Err: err}
}

// badRow notes a malformed row, and reports whether reading goes on.
func (b *batch) badRow(row int, describe func() error) bool {
	b.faults.add(row, describe)
	return b.plan.file.options.DropBadRows
}

func (b *batch) convert() {
	allUTF8 := sync.OnceValue(func() bool { return utf8.Valid(b.chunk.Text) })
	for _, raw := range b.columns {
		b.targets = b.plan.appendTargets(b.targets[:0], raw.name)
		for _, target := range b.targets {
			p := extend(&b.pieces)
			p.convert(b.plan, target, values{b.chunk.Text, raw.spans, b.json, allUTF8}, func(row int, fault error) bool {
				locate := func() error { return b.errorAt(int(max(b.offsets[row], raw.spans[row].Start)), p.describe(row, fault)) }
				return b.faults.addValue(row, fault, locate) && b.plan.file.options.DropBadRows
			})
		}
	}
}

// Commit adds the batch to the table.
func (b *batch) Commit() error {
	if err := b.faults.fatal(b.plan.file.options); err != nil {
		return err
	}
	if b.err == nil {
		b.err = b.collect(b.pieces, len(b.offsets), b.chunk, b.faults)
	}
	if b.err != nil {
		return b.errorAt(0, b.err)
	}
	return nil
}

// faults is the bad rows of a batch or a table.
type faults struct {
	rows     []int32 // in no order, some more than once
	first    error   // of the lowest row
	firstRow int
	// ambiguity is about how to read the file. The row is not bad, so dropping it is no answer.
	ambiguity error
}

// add calls describe only for the lowest row so far, because finding a line takes time.
func (f *faults) add(row int, describe func() error) {
	f.rows = append(f.rows, int32(row))
	if f.first == nil || row < f.firstRow {
		f.first, f.firstRow = describe(), row
	}
}

// addValue notes a value that could not be converted, and reports whether it is a plain fault.
func (f *faults) addValue(row int, fault error, describe func() error) bool {
	if errors.Is(fault, cell.ErrAmbiguousDate) || errors.Is(fault, cell.ErrAmbiguousNumber) || errors.Is(fault, cell.ErrAmbiguousUnit) {
		f.ambiguity = describe()
		return false
	}
	f.add(row, describe)
	return true
}

// merge adds the faults of rows that start at the given one.
func (f *faults) merge(other faults, start int) {
	for _, row := range other.rows {
		f.rows = append(f.rows, int32(start)+row)
	}
	if other.first != nil && (f.first == nil || start+other.firstRow < f.firstRow) {
		f.first, f.firstRow = other.first, start+other.firstRow
	}
	if f.ambiguity == nil {
		f.ambiguity = other.ambiguity
	}
}

func (f *faults) fatal(options Options) error {
	if f.ambiguity != nil || options.DropBadRows {
		return f.ambiguity
	}
	return f.first
}
