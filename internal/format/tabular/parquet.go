package tabular

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Past freeParquetValues, a Parquet file may hold at most maxParquetValuesPerByte values for each byte.
const (
	freeParquetValues       = 1 << 25
	maxParquetValuesPerByte = 64
)

func (f *File) withParquet(use func(*table.ParquetFile) error) error {
	stored, size, err := source.OpenStored(f.Path)
	if err != nil {
		return err
	}
	defer stored.Close()
	file, err := table.OpenParquet(stored, size)
	if err != nil {
		return &source.Error{Path: f.Path, Err: err}
	}
	switch values, bytes := file.StatedSize(); {
	case values > max(freeParquetValues, maxParquetValuesPerByte*float64(size)):
		return source.Errorf(f.Path, 0, "%.0f values are over the limit of %d for each byte of a Parquet file", values, maxParquetValuesPerByte)
	case bytes > max(source.FreeExpansionBytes, source.MaxExpansion*float64(size)):
		return source.Errorf(f.Path, 0, "the decompressed size is over the limit of %d times the file's", source.MaxExpansion)
	}
	if err := use(file); err != nil {
		return &source.Error{Path: f.Path, Err: err}
	}
	return nil
}

func (f *File) openParquet() error {
	return f.withParquet(func(file *table.ParquetFile) error {
		f.Columns = file.Names()
		if len(f.Columns) > MaxColumns {
			return errTooWide
		}
		return nil
	})
}

// parquetColumn is the work of reading one of the table's columns.
type parquetColumn struct {
	target Column
	index  int      // in the file
	keys   []string // that lead to a nested value

	column *table.Column
	faults faults
	times  cell.Spellings
}

func (f *File) readParquet(ctx context.Context, p *plan) (*Result, error) {
	var work []parquetColumn
	for i, name := range slices.Concat(f.Columns, p.nested) {
		var keys []string
		for _, target := range p.appendTargets(nil, name) {
			index := i
			if i >= len(f.Columns) {
				var outer string
				outer, keys = splitNested(name)
				index = slices.Index(f.Columns, outer)
			}
			work = append(work, parquetColumn{target: target, index: index, keys: keys})
		}
	}
	result := new(Result)
	var bad faults
	err := f.withParquet(func(file *table.ParquetFile) error {
		if err := parallel.For(len(work), func(i int) error { return work[i].read(ctx, file, p) }); err != nil {
			return err
		}
		var columns []*table.Column
		for _, w := range work {
			columns, result.Times = append(columns, w.column.Renamed(w.target.As)), result.Times|w.times
			bad.merge(w.faults, 0)
		}
		result.Table = table.New(columns...)
		return bad.fatal(f.options)
	})
	if err != nil {
		return nil, err
	}
	result.drop(bad)
	return result, nil
}

func (w *parquetColumn) read(ctx context.Context, file *table.ParquetFile, p *plan) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.target.Type == Time {
		w.column, err = file.Instants(w.index)
		if err != nil {
			return err
		}
	}
	if w.column != nil {
		w.times = cell.AsDate
	} else {
		w.column, err = file.Column(w.index)
		if err != nil {
			return err
		}
		if w.keys != nil || !isReady(w.column, w.target.Type) {
			return w.convert(ctx, p)
		}
	}
	for row, null := range w.column.Null {
		if w.target.Required && null {
			w.faults.add(row, func() error { return fmt.Errorf("row %d: column %q %w", row+1, w.target.Name, errEmpty) })
		}
	}
	return nil
}

// isReady reports whether a column already holds what the type promises.
func isReady(c *table.Column, t Type) bool {
	if t == Count {
		return c.Type == table.Int && !slices.ContainsFunc(c.Ints, func(v int64) bool { return v < 0 || v > math.MaxInt32 })
	}
	return t == Auto || c.Type == map[Type]table.Type{Text: table.String, Whole: table.Int, Number: table.Float, IDs: table.IntList}[t]
}

// convert goes through the values' text, so that Parquet gives the values and errors that CSV does.
func (w *parquetColumn) convert(ctx context.Context, p *plan) error {
	const blockRows = 8192
	var (
		stored = w.column
		block  piece
		g      = growing{column: new(table.Column)}
		from   = values{json: w.keys != nil}
	)
	for start := 0; start < stored.Len() && w.faults.fatal(p.file.options) == nil; start += blockRows {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := min(start+blockRows, stored.Len())
		from.text, from.spans = from.text[:0], from.spans[:0]
		for row := start; row < end; row++ {
			span := source.Span{Start: int32(len(from.text))}
			from.text = stored.Value(row).AppendText(from.text)
			if len(from.text) > math.MaxInt32 {
				return fmt.Errorf("column %q holds values too long to convert", w.target.Name)
			}
			span.End = int32(len(from.text))
			from.spans = append(from.spans, span)
		}
		if from.json {
			from.spans = findNested(nil, from.text, from.spans, w.keys)
		}
		block.convert(p, w.target, from, func(row int, fault error) bool {
			describe := func() error { return fmt.Errorf("row %d: %w", start+row+1, block.describe(row, fault)) }
			return w.faults.addValue(start+row, fault, describe) && p.file.options.DropBadRows
		})
		g.add(&block, start, float64(end)/float64(stored.Len()))
		if g.mixed {
			w.target.Type, w.faults = Text, faults{}
			return w.convert(ctx, p)
		}
	}
	w.column, w.times = g.finish(stored.Len()), g.times
	return nil
}

func (f *File) eachParquetRecord(ctx context.Context, yield func(jsonscan.Record) bool) error {
	columns, isJSON := make([]*table.Column, len(f.Columns)), make([]bool, len(f.Columns))
	err := f.withParquet(func(file *table.ParquetFile) error {
		return parallel.For(len(columns), func(i int) (err error) {
			columns[i], err = file.Column(i)
			if err != nil {
				return err
			}
			isJSON[i] = file.Nested(i) && columns[i].Type == table.String
			return ctx.Err()
		})
	})
	if err != nil {
		return err
	}
	var text []byte
	for row, rows := 0, table.New(columns...).Len(); row < rows && ctx.Err() == nil; row++ {
		text = text[:0]
		for i, c := range columns {
			text = append(table.StringValue(c.Name).AppendJSON(append(text, "{,"[min(i, 1)])), ':')
			if isJSON[i] && !c.IsNull(row) {
				text = append(text, c.Str(row)...)
			} else {
				text = c.Value(row).AppendJSON(text)
			}
		}
		text = append(text, '}')
		if !yield(jsonscan.Record{Path: f.Path, Line: row + 1, Raw: text}) {
			break
		}
	}
	return ctx.Err()
}
