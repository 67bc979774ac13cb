// Package tabular reads CSV, JSON, JSON Lines and Parquet files into tables, on every core.
//
// [Open] looks at the start of a file, so that a caller can recognise its format by the columns;
// [File.Read] then reads it, with the caller's types for some columns and inferred types for the rest.
// The result does not depend on the number of cores. No row is left out unless [Options.DropBadRows]
// is set, apart from rows with no value at all.
package tabular

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// MaxColumns bounds a file's columns, or different keys.
	MaxColumns = 16384
	headBytes  = 64 << 10
)

// Syntax is how a file is laid out.
type Syntax string

// CSV has any separator, and JSON includes JSON Lines.
const (
	CSV     Syntax = "csv"
	JSON    Syntax = "json"
	Parquet Syntax = "parquet"
)

// Options settle what a file leaves open. The zero value suits most files.
type Options struct {
	Decimal     cell.Decimal   // by default, what the separator and the first rows suggest
	DateOrder   cell.DateOrder // by default, the one order that fits every date
	DropBadRows bool
	// IsHeader, if set, recognises the header of a CSV file among its first rows.
	IsHeader func(*File) bool
}

// File is a file whose start has been read. It holds nothing that needs closing.
type File struct {
	Path   string
	Syntax Syntax
	// Columns are the header's names, or the keys of the first records. A file that is no table has
	// none, and Read says why.
	Columns []string
	// Head is the start of the text, or nil for Parquet.
	Head []byte
	// HasGroups says that some rows of an unnested file have [Group] columns.
	HasGroups bool

	options  Options
	fault    error // what is wrong with the start
	dialect  dialect
	unnested []byte // if set, the text to read in place of the file's
}

// Open looks at the start of a file.
func Open(path string, options Options) (*File, error) {
	f := &File{Path: path, options: options}
	text, err := source.Open(path)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	f.Head, err = io.ReadAll(io.LimitReader(text, headBytes))
	if err != nil {
		return nil, err
	}
	switch start := bytes.TrimSpace(f.Head); {
	case len(start) == 0 && len(f.Head) < headBytes:
		return nil, source.Errorf(path, 0, "the file is empty")
	case bytes.HasPrefix(f.Head, []byte("PAR1")) && bytes.IndexByte(f.Head, 0) >= 0:
		f.Syntax, f.Head = Parquet, nil
		err = f.openParquet()
	case bytes.HasPrefix(f.Head, []byte("PK\x03\x04")):
		return nil, source.Errorf(path, 0, "is a zip archive or a workbook; unpack it, or save the sheet as CSV")
	case bytes.IndexByte(start[:min(len(start), 16)], 0) >= 0:
		return nil, source.Errorf(path, 0, "is binary, or UTF-16 without a byte-order mark; save it as UTF-8")
	case looksLikeJSON(path, start):
		f.Syntax = JSON
		err = f.openJSON()
	default:
		f.Syntax = CSV
		err = f.openCSV()
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func looksLikeJSON(path string, start []byte) bool {
	start = bytes.TrimLeft(start, "[ \t\r\n")
	if len(start) == 0 || start[0] == '{' || start[0] == ']' {
		return true
	}
	return slices.Contains([]string{".json", ".jsonl", ".ndjson"}, uncompressedExtension(path))
}

// alike reports whether two names have the same letters and digits, at least one, in any letter case.
func alike(a, b string) bool {
	next := func(name string) (rune, string) {
		for i, r := range name {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return unicode.ToLower(r), name[i+utf8.RuneLen(r):]
			}
		}
		return 0, ""
	}
	for matched := false; ; matched = true {
		var x, y rune
		x, a = next(a)
		y, b = next(b)
		if x != y || x == 0 {
			return x == y && matched
		}
	}
}

// Find returns the file's spelling of a column's name, ignoring letter case, spaces and punctuation.
// A name such as usage.prompt_tokens also finds a value inside a nested column.
func (f *File) Find(name string) (string, bool) {
	if slices.Contains(f.Columns, name) {
		return name, true
	}
	if i := slices.IndexFunc(f.Columns, func(column string) bool { return alike(column, name) }); i >= 0 {
		return f.Columns[i], true
	}
	outer, _, nested := strings.Cut(name, ".")
	return name, nested && f.Syntax != CSV && slices.Contains(f.Columns, outer)
}

// Has reports whether Find finds every name.
func (f *File) Has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { _, ok := f.Find(name); return !ok })
}

// Need returns an error for users unless the file has the column.
func (f *File) Need(name string) error {
	if f.fault != nil || f.Has(name) {
		return f.fault
	}
	return source.Errorf(f.Path, f.dialect.headerLine, "no column %q%s", name, suggest.Hint(name, f.Columns))
}

// Type is what a caller needs a column to hold.
type Type uint8

// The types that Read converts to.
const (
	Auto   Type = iota // the first of integer, number, boolean, list of integers and text that fits every value
	Text               // as written
	Whole              // an integer, also where spelled 512.0
	Count              // a Whole from 0 to 2^31-1
	Number             // a float
	Time               // an integer of nanoseconds, from a date or a number
	IDs                // a list of integers
	Ignore             // left out
)

// Column asks for one of the file's columns. Unless it is required, the file may lack it.
type Column struct {
	Name     string // as Find takes it
	As       string // its name in the table; by default, Name
	Type     Type
	Required bool          // a row without a value is a bad row
	Unit     time.Duration // of a Time written as a number; by default, that which an epoch time's size tells
}

// Result is what Read gives.
type Result struct {
	// Table has the columns that were asked for and all others. One of the others whose name was
	// taken gets the prefix "file_".
	Table *table.Table
	// Kept numbers the table's rows among the file's data rows. It is nil unless rows were dropped.
	Kept     []int32
	Warnings []string
	// Times says how the Time columns were written.
	Times cell.Spellings
}

// Read reads the whole file.
func (f *File) Read(ctx context.Context, columns ...Column) (*Result, error) {
	p, err := f.plan(columns)
	if err != nil {
		return nil, err
	}
	result, ambiguity := f.read(ctx, p)
	if ambiguity == nil {
		return result, p.checkNested(result.Table)
	}
	if !errors.Is(ambiguity, cell.ErrAmbiguousDate) {
		return result, ambiguity
	}
	// Some later date may settle the order.
	var fitting []*Result
	for _, p.order = range []cell.DateOrder{cell.DayFirst, cell.MonthFirst} {
		if result, err := f.read(ctx, p); err == nil {
			fitting = append(fitting, result)
		}
	}
	if len(fitting) != 1 {
		return nil, errors.Join(ctx.Err(), ambiguity)
	}
	return fitting[0], nil
}

func (f *File) read(ctx context.Context, p *plan) (*Result, error) {
	if f.Syntax == Parquet {
		return f.readParquet(ctx, p)
	}
	for {
		c := &collector{plan: p, byName: map[string]*growing{}}
		if err := f.readText(ctx, c); err != nil {
			return nil, err
		}
		if !c.replan() {
			return c.result(), nil
		}
	}
}

func (f *File) readText(ctx context.Context, c *collector) error {
	if f.unnested != nil {
		return readJSON(ctx, source.FromText(f.Path, f.unnested), c)
	}
	text, err := source.Open(f.Path)
	if err != nil {
		return err
	}
	defer text.Close()
	if f.Syntax == JSON {
		return readJSON(ctx, text, c)
	}
	return f.readCSV(ctx, text, c)
}

// Records yields the records of a JSON file, or the rows of a Parquet file as JSON objects.
func (f *File) Records(ctx context.Context) iter.Seq2[jsonscan.Record, error] {
	if f.Syntax != Parquet {
		return jsonscan.Records(ctx, f.Path)
	}
	return func(yield func(jsonscan.Record, error) bool) {
		if err := f.eachParquetRecord(ctx, func(r jsonscan.Record) bool { return yield(r, nil) }); err != nil {
			yield(jsonscan.Record{}, err)
		}
	}
}
