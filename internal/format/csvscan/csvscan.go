// Package csvscan finds the cells of delimited text without copying them.
//
// It reads RFC 4180, and as spreadsheets do it also takes any line end, a quote inside an unquoted
// cell as an ordinary character, and spaces around a cell as no part of it. [Records] cuts a file into
// chunks that [Rows.Scan] can take in any order.
package csvscan

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

// MaxLineBytes bounds a row, with the line breaks in its quoted cells.
const MaxLineBytes = 16 << 20

var (
	errUnclosed   = errors.New("a quoted cell is never closed")
	errAfterQuote = errors.New(`text follows the closing quote of a cell; a quote inside one is written ""`)
)

// Rows is what Scan found. An empty line is a row of one empty cell.
type Rows struct {
	Cells  []source.Span
	Starts []int32       // row i is Cells[Starts[i]:Starts[i+1]]
	Faults map[int]error // by row
}

// Len returns the number of rows.
func (r *Rows) Len() int { return len(r.Starts) - 1 }

// Row returns the cells of row i.
func (r *Rows) Row(i int) []source.Span { return r.Cells[r.Starts[i]:r.Starts[i+1]] }

// Scan replaces r with the rows of text. It undoubles the quotes in quoted cells in place, which moves
// no cell to another line.
func (r *Rows) Scan(text []byte, separator byte) {
	cells := r.Cells[:0]
	r.Starts, r.Faults = append(r.Starts[:0], 0), nil
	start := 0 // of the next cell
	for base := 0; base < len(text); base = max(base+blockBytes, start) {
		for ends := possibleEnds(text[base:], separator); ends != 0; ends &= ends - 1 {
			end := base + bits.TrailingZeros64(ends)
			if end < start || !endsCell(text[end], separator) {
				continue
			}
			cell := source.Span{Start: int32(start), End: int32(end)}
			if start < end && (text[start] <= '"' || text[end-1] == ' ') {
				cell, end = r.cellAt(text, start, separator)
			}
			cells, start = append(cells, cell), end+1
			if end == len(text) || text[end] != separator {
				r.Starts = append(r.Starts, int32(len(cells)))
				if start < len(text) && text[start] == '\n' && text[end] == '\r' {
					start++
				}
			}
		}
	}
	if start < len(text) || int(r.Starts[r.Len()]) < len(cells) { // the last row has no line end
		cell, _ := r.cellAt(text, start, separator)
		cells = append(cells, cell)
		r.Starts = append(r.Starts, int32(len(cells)))
	}
	r.Cells = cells
}

const blockBytes = 64

// possibleEnds has a bit for each separator and line end in the first blockBytes of text, and for a
// few other bytes. Finding them all at once spares a chain of dependent loads.
func possibleEnds(text []byte, separator byte) uint64 {
	if len(text) < blockBytes {
		return 1<<len(text) - 1
	}
	block, separators := (*[blockBytes]byte)(text), lowBits*uint64(separator)
	in := func(at int) uint64 {
		const highBits, gather = 0x8080808080808080, 0x0002040810204081
		word := binary.LittleEndian.Uint64(block[at:])
		found := ((word ^ separators - lowBits) | (word - lowBits*('\r'+1))) &^ word & highBits
		return found * gather >> 56 << at
	}
	return in(0) | in(8) | in(16) | in(24) | in(32) | in(40) | in(48) | in(56)
}

const lowBits = 0x0101010101010101

// cellAt returns the content of the cell that starts at i, without its spaces and quotes, and its end.
func (r *Rows) cellAt(text []byte, i int, separator byte) (cell source.Span, end int) {
	for i < len(text) && text[i] == ' ' {
		i++
	}
	if i < len(text) && text[i] == '"' {
		return r.quoted(text, i, separator, r.Len())
	}
	end = cellEnd(text, i, separator)
	return source.Span{Start: int32(i), End: int32(i + len(bytes.TrimRight(text[i:end], " ")))}, end
}

func cellEnd(text []byte, i int, separator byte) int {
	for i < len(text) && !endsCell(text[i], separator) {
		i++
	}
	return i
}

func endsCell(c, separator byte) bool { return c == separator || c == '\n' || c == '\r' }

// quoted returns the content of the cell whose opening quote is at open, and where the cell ends.
func (r *Rows) quoted(text []byte, open int, separator byte, row int) (cell source.Span, end int) {
	closing, doubled := closingQuote(text, open)
	if closing < 0 {
		r.fault(row, errUnclosed)
		return source.Span{Start: int32(open), End: int32(len(text))}, len(text)
	}
	cell = source.Span{Start: int32(open + 1), End: int32(closing)}
	if doubled {
		cell.End = cell.Start + undouble(cell.Of(text))
	}
	for end = closing + 1; end < len(text) && text[end] == ' '; {
		end++
	}
	if end < len(text) && !endsCell(text[end], separator) {
		r.fault(row, errAfterQuote)
		end = cellEnd(text, end, separator)
	}
	return cell, end
}

func (r *Rows) fault(row int, err error) {
	if r.Faults == nil {
		r.Faults = map[int]error{}
	}
	r.Faults[row] = err
}

// closingQuote returns where the quote at open is closed, or -1, and whether doubled quotes lie between.
func closingQuote(text []byte, open int) (closing int, doubled bool) {
	for i := open + 1; ; i += 2 {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return -1, doubled
		}
		i += n
		if i+1 == len(text) || text[i+1] != '"' {
			return i, doubled
		}
		doubled = true
	}
}

// undouble returns the content's new length, and blanks the rest so that its lines count once.
func undouble(content []byte) int32 {
	n := 0
	for rest := content; len(rest) > 0; {
		quote := bytes.IndexByte(rest, '"')
		if quote < 0 {
			n += copy(content[n:], rest)
			break
		}
		n += copy(content[n:], rest[:quote+1])
		rest = rest[quote+2:]
	}
	clear(content[n:])
	return int32(n)
}
