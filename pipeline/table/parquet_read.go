package table

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
)

// ReadParquet reads a whole Parquet file, ours or another program's, as [ParquetFile.Column] does. Lists may be kept as runs.
func ReadParquet(r io.ReaderAt, size int64) (*Table, error) {
	file, err := OpenParquet(r, size)
	if err != nil {
		return nil, err
	}
	columns := make([]*Column, len(file.fields))
	err = parallel.For(len(columns), func(i int) (err error) {
		columns[i], err = file.readRuns(file.fields[i])
		if columns[i] == nil && err == nil {
			columns[i], err = file.Column(i)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return New(columns...), nil
}

// ParquetFile reads a Parquet file a column at a time. Its methods may run concurrently.
type ParquetFile struct {
	file   *parquet.File
	fields []*parquet.Column
}

// OpenParquet reads the footer of a Parquet file.
func OpenParquet(r io.ReaderAt, size int64) (_ *ParquetFile, err error) {
	defer reportDamage(&err)
	if err := checkFooter(r, size); err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %w", err)
	}
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("not a whole Parquet file: %w", err)
	}
	return &ParquetFile{file, file.Root().Columns()}, nil
}

// checkFooter walks the footer without keeping any of it, since the library makes room for a list or a footer
// of any stated length before it reads one.
func checkFooter(r io.ReaderAt, size int64) error {
	var tail [4 + len(parquetMagic)]byte
	end := size - int64(len(tail))
	if _, err := r.ReadAt(tail[:], end); err != nil {
		return err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) != parquetMagic || length > end {
		return errors.New("it does not end in a footer, or is encrypted")
	}
	footer := bufio.NewReader(io.NewSectionReader(r, end-length, length))
	var version struct {
		Number int32 `thrift:"1,required"`
	}
	return thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(footer)).Decode(&version)
}

// reportDamage turns a panic into an error: a damaged file can promise levels or values that it lacks,
// and the library indexes by such promises too.
func reportDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w (%v)", errDamaged, cause)
	}
}

// Names returns the columns' names in order.
func (f *ParquetFile) Names() []string {
	names := make([]string, len(f.fields))
	for i, field := range f.fields {
		names[i] = field.Name()
	}
	return names
}

// StatedSize returns what the footer says that reading will bring: values, nulls included, and
// decompressed bytes. They are floats because a damaged footer's would overflow.
func (f *ParquetFile) StatedSize() (values, bytes float64) {
	for _, group := range f.file.Metadata().RowGroups {
		for i := range group.Columns {
			values += math.Abs(float64(group.Columns[i].MetaData.NumValues))
			bytes += math.Abs(float64(group.Columns[i].MetaData.TotalUncompressedSize))
		}
	}
	return max(values, float64(f.file.NumRows())*float64(len(f.fields))), bytes
}

// Nested reports whether column i holds lists, maps or structs.
func (f *ParquetFile) Nested(i int) bool { return !f.fields[i].Leaf() || f.fields[i].Repeated() }

// Column reads column i. Timestamps and dates become ISO 8601 text, decimals floats, NaN null, bytes
// that are not text hexadecimal, and nested values other than lists of integers JSON text.
func (f *ParquetFile) Column(i int) (c *Column, err error) {
	defer reportDamage(&err)
	field := f.fields[i]
	if f.Nested(i) {
		c, err = f.readNested(field)
	} else {
		var l *leaf
		l, err = f.readLeaf(field)
		if err == nil {
			c = l.readable()
		}
	}
	return f.checked(field, c, err)
}

// Instants reads column i as nanoseconds since 1970. It returns nil unless it holds timestamps or dates.
func (f *ParquetFile) Instants(i int) (c *Column, err error) {
	defer reportDamage(&err)
	field := f.fields[i]
	if f.Nested(i) || timeUnit(field) == 0 {
		return nil, nil
	}
	l, err := f.readLeaf(field)
	if err == nil {
		c, err = l.values, scaleToNanoseconds(l.values, timeUnit(field))
	}
	return f.checked(field, c, err)
}

func scaleToNanoseconds(c *Column, unit time.Duration) error {
	for row, v := range c.Ints {
		c.Ints[row] *= int64(unit)
		if c.Ints[row]/int64(unit) != v {
			return fmt.Errorf("row %d is not between the years 1678 and 2261", row+1)
		}
	}
	return nil
}

func (f *ParquetFile) checked(field *parquet.Column, c *Column, err error) (*Column, error) {
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", field.Name(), err)
	}
	if int64(c.Len()) != f.file.NumRows() {
		return nil, fmt.Errorf("%w: column %q has %d of its %d rows", errDamaged, field.Name(), c.Len(), f.file.NumRows())
	}
	c.Name = field.Name()
	return c, nil
}
