package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/csvscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

const (
	sampleRows = 200
	// maxTitleRows is how many rows may stand above the header.
	maxTitleRows = 30
)

// dialect is how a CSV file is written.
type dialect struct {
	separator  byte
	decimal    cell.Decimal
	headerRow  int // among the rows that the scanner finds, empty ones too
	headerLine int
	titles     int             // rows with text above the header
	ragged     bool            // most of the first rows differ in their number of cells from the header
	unnamed    map[string]bool // names that we gave to columns without one
}

// sample is the start of a CSV file, cut into cells by one separator.
type sample struct {
	separator byte
	rows      []sampleRow // those with a value
	score     int         // how many rows agree on a number of cells above one
}

type sampleRow struct {
	cells       []string
	index, line int
	filled      int // cells with a value
	extent      int // cells up to the last with a value
}

func (f *File) openCSV() error {
	head := f.Head
	if len(head) == headBytes && source.CountLines(head) < maxTitleRows { // long lines need a longer look
		text, err := source.Open(f.Path)
		if err != nil {
			return err
		}
		defer text.Close()
		head, err = io.ReadAll(io.LimitReader(text, 16*headBytes))
		if err != nil {
			return err
		}
	}
	if end := bytes.LastIndexAny(head, "\r\n"); len(head)%headBytes == 0 {
		if end < 0 {
			return source.Errorf(f.Path, 1, "the first line is over the limit of %d MiB for a header", len(head)>>20)
		}
		head = head[:end]
	}
	var best sample
	for _, separator := range []byte{'\t', ';', ',', '|'} {
		if s := takeSample(head, separator); s.score > best.score || best.rows == nil && separator == ',' {
			best = s
		}
	}
	if len(best.rows) == 0 {
		f.fault = source.Errorf(f.Path, 0, "the file has no header")
		return nil
	}
	at := f.findHeader(best)
	header := best.rows[at]
	f.dialect = dialect{
		separator: best.separator, decimal: decimalOf(best.separator, best.rows[at+1:]),
		headerRow: header.index, headerLine: header.line, titles: at,
	}
	f.dialect.ragged = isRagged(best.rows[at:])
	if err := f.nameColumns(header); err != nil {
		f.Columns, f.fault = nil, &source.Error{Path: f.Path, Line: header.line, Err: err}
	}
	return nil
}

func isRagged(rows []sampleRow) bool {
	fitting := 0
	for _, row := range rows {
		if len(row.cells) == len(rows[0].cells) {
			fitting++
		}
	}
	return 2*fitting < len(rows)
}

func takeSample(head []byte, separator byte) sample {
	s := sample{separator: separator}
	if bytes.IndexByte(head, separator) < 0 && separator != ',' {
		return s
	}
	chunk := source.Chunk{Text: bytes.Clone(head), Line: 1}
	var rows csvscan.Rows
	rows.Scan(chunk.Text, separator)
	for i := 0; i < rows.Len() && len(s.rows) < sampleRows; i++ {
		spans := rows.Row(i)
		row := sampleRow{index: i}
		for _, span := range spans[:min(len(spans), MaxColumns+1)] {
			text := strings.TrimSpace(string(span.Of(chunk.Text)))
			row.cells = append(row.cells, text)
			if text != "" {
				row.filled, row.extent = row.filled+1, len(row.cells)
			}
		}
		if len(s.rows) <= maxTitleRows {
			row.line = chunk.LineAt(int(spans[0].Start))
		}
		if row.filled > 0 && (rows.Faults[i] == nil || len(s.rows) == 0) {
			s.rows = append(s.rows, row)
		}
	}
	// The right separator cuts the header too, which sets it apart from decimal commas and prose.
	var width int
	width, s.score = commonest(s.rows, func(r sampleRow) int { return len(r.cells) })
	if width < 2 {
		s.score = 0
		if len(s.rows) > 0 && len(s.rows[0].cells) > 1 {
			s.score = 1
		}
	} else if separator != ',' && len(s.rows[0].cells) == 1 && !s.hasTitle() {
		s.score = 0
	}
	return s
}

// hasTitle tells a title above a table from the header of a single column: names follow, then numbers.
func (s sample) hasTitle() bool {
	header := slices.IndexFunc(s.rows, func(r sampleRow) bool { return r.filled > 1 && r.isNames() })
	return header >= 0 && slices.ContainsFunc(s.rows[header:], func(r sampleRow) bool { return !r.isNames() })
}

// commonest returns the measure that most rows have, the larger of equals, and how many have it.
func commonest(rows []sampleRow, measure func(sampleRow) int) (value, count int) {
	counts := map[int]int{}
	for _, r := range rows {
		m := measure(r)
		counts[m]++
		if counts[m] > count || counts[m] == count && m > value {
			value, count = m, counts[m]
		}
	}
	return value, count
}

// isNames reports whether no cell of the row is a number.
func (r sampleRow) isNames() bool { return !slices.ContainsFunc(r.cells, isNumber) }

func isNumber(text string) bool {
	_, err := cell.EitherMark.Number([]byte(text))
	return err == nil || errors.Is(err, cell.ErrAmbiguousNumber)
}

// findHeader returns the first row that is no title or "key, value" line above a wider table.
func (f *File) findHeader(s sample) int {
	candidates := s.rows[:min(len(s.rows), maxTitleRows+1)]
	if f.options.IsHeader != nil {
		for i, row := range candidates {
			if f.options.IsHeader(&File{Path: f.Path, Syntax: CSV, Columns: row.cells}) {
				return i
			}
		}
	}
	extent, _ := commonest(s.rows, func(r sampleRow) int { return r.extent })
	for i, row := range candidates {
		gaps := row.extent - row.filled
		if row.cells[0] == "" { // pandas leaves its index without a name
			gaps--
		}
		if row.extent >= extent && (row.filled > 2 || gaps == 0) {
			if row.isNames() {
				return i
			}
			break // a row of data must never become the header
		}
	}
	return 0
}

// decimalOf returns the decimal mark that the rows prove, or else the one usual with the separator.
func decimalOf(separator byte, rows []sampleRow) cell.Decimal {
	if separator == ',' {
		return cell.Point
	}
	proved := map[cell.Decimal]bool{}
	for _, row := range rows {
		for _, text := range row.cells {
			proved[cell.MarkOf([]byte(text))] = true
		}
	}
	switch {
	case proved[cell.Comma] && !proved[cell.Point]:
		return cell.Comma
	case proved[cell.Comma] || separator == ';' && !proved[cell.Point]:
		return cell.EitherMark
	}
	return cell.Point
}

func (f *File) nameColumns(header sampleRow) error {
	if len(header.cells) > MaxColumns {
		return errTooWide
	}
	if !slices.ContainsFunc(header.cells, func(text string) bool { return text != "" && !isNumber(text) && !isTime(text) }) {
		return errors.New("the first row holds values; add a header that names the columns")
	}
	f.Columns, f.dialect.unnamed = header.cells, map[string]bool{}
	seen := map[string]bool{}
	for i, name := range f.Columns {
		if name == "" {
			name = fmt.Sprintf("column_%d", i+1)
			f.Columns[i], f.dialect.unnamed[name] = name, true
		}
		switch {
		case !utf8.ValidString(name):
			return fmt.Errorf("the name %q %w", name, errNotUTF8)
		case seen[name]:
			return fmt.Errorf("the header has the column %q twice", name)
		}
		seen[name] = true
	}
	return nil
}

func isTime(text string) bool {
	_, err := (&cell.Clock{Decimal: cell.Point}).Parse([]byte(text))
	return err == nil || errors.Is(err, cell.ErrAmbiguousDate)
}
