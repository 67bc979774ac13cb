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
	"slices"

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

	marks []int32 // see findMarks
}

// Len returns the number of rows.
func (r *Rows) Len() int { return len(r.Starts) - 1 }

// Row returns the cells of row i.
func (r *Rows) Row(i int) []source.Span { return r.Cells[r.Starts[i]:r.Starts[i+1]] }

// Scan replaces r with the rows of text. It undoubles the quotes in quoted cells in place, which moves
// no cell to another line.
func (r *Rows) Scan(text []byte, separator byte) {
	r.marks = findMarks(r.marks, text, separator)
	most := len(r.marks) + 1 // cells
	r.Cells, r.Starts, r.Faults = slices.Grow(r.Cells[:0], most), append(slices.Grow(r.Starts[:0], most+1), 0), nil
	for marks, start := r.marks, 0; ; {
		marks, start = r.plainCells(text, marks, start, separator)
		if start >= len(text) && int(r.Starts[r.Len()]) == len(r.Cells) {
			return
		}
		var cell source.Span
		cell, marks = r.cellAt(text, marks, start, separator)
		r.Cells = append(r.Cells, cell)
		if len(marks) == 0 { // the last row has no line end
			r.Starts = append(r.Starts, int32(len(r.Cells)))
			return
		}
		end := int(marks[0])
		marks, start = marks[1:], end+1
		if text[end] != separator {
			r.Starts = append(r.Starts, int32(len(r.Cells)))
		}
		if text[end] == '\r' && start < len(text) && text[start] == '\n' {
			marks, start = marks[1:], start+1
		}
	}
}

// plainCells takes cells from start on for as long as their content has no mark, and they have no space at
// either end. The marks are those from start on. It returns what is left.
func (r *Rows) plainCells(text []byte, marks []int32, start int, separator byte) ([]int32, int) {
	cells, i := r.Cells[len(r.Cells):cap(r.Cells)], 0
	taken := 0
	for ; i < len(marks); i++ {
		end := int(marks[i])
		if start < end && (text[start] == ' ' || text[end-1] == ' ') {
			break
		}
		cells[taken] = source.Span{Start: int32(start), End: int32(end)}
		c := text[end]
		if c != separator && c != '\n' {
			last := i
			if c == '"' && start == end && i+2 < len(marks) && text[marks[i+1]] == '"' && marks[i+2] == marks[i+1]+1 {
				cells[taken], end, last = source.Span{Start: int32(start + 1), End: marks[i+1]}, int(marks[i+2]), i+2
				c = text[end]
			}
			if c == '\r' && end+1 < len(text) && text[end+1] == '\n' {
				c, end, last = '\n', end+1, last+1
			}
			if c != separator && c != '\n' {
				break
			}
			i = last
		}
		taken, start = taken+1, end+1
		if c == '\n' {
			n := len(r.Starts)
			r.Starts = r.Starts[:n+1]
			r.Starts[n] = int32(len(r.Cells) + taken)
		}
	}
	r.Cells = r.Cells[:len(r.Cells)+taken]
	return marks[i:], start
}

const (
	blockBytes = 64
	lowBits    = 0x0101010101010101
)

// findMarks lists where text has a separator, a quote or a control character, and a few other bytes. It reuses dst.
// Finding a block's all at once, and writing eight whether or not it has so many, spares most unpredictable branches.
func findMarks(dst []int32, text []byte, separator byte) []int32 {
	marks, count, separators := dst[:cap(dst)], 0, lowBits*uint64(separator)
	var last [blockBytes]byte
	for base := 0; base < len(text); base += blockBytes {
		var found uint64
		if rest := text[base:]; len(rest) >= blockBytes {
			found = marksOf((*[blockBytes]byte)(rest), separators)
		} else {
			copy(last[:], rest)
			found = marksOf(&last, separators) & (1<<len(rest) - 1)
		}
		if count+blockBytes > len(marks) {
			marks = append(marks, make([]int32, max(blockBytes, count))...)
		}
		next := count
		count += bits.OnesCount64(found)
		for more := true; more; more, next = found != 0, next+8 {
			eight := (*[8]int32)(marks[next:])
			take := func(i int) {
				eight[i] = int32(base + bits.TrailingZeros64(found|1<<63))
				found &= found - 1
			}
			take(0)
			take(1)
			take(2)
			take(3)
			take(4)
			take(5)
			take(6)
			take(7)
		}
	}
	return marks[:count]
}

// marksOf has a bit for each byte that findMarks lists.
func marksOf(block *[blockBytes]byte, separators uint64) uint64 {
	in := func(at int) uint64 {
		const highBits, gather = 0x8080808080808080, 0x0002040810204081
		const swap = lowBits * ('"' ^ ' ') // puts the quote just above the control characters, in place of the space
		word := binary.LittleEndian.Uint64(block[at:])
		found := ((word ^ separators - lowBits) | (word ^ swap - lowBits*(' '+1))) &^ word & highBits
		return found * gather >> 56 << at
	}
	return in(0) | in(8) | in(16) | in(24) | in(32) | in(40) | in(48) | in(56)
}

// cellAt returns the content of the cell at start, without its spaces and quotes, and the marks from its end on.
func (r *Rows) cellAt(text []byte, marks []int32, start int, separator byte) (source.Span, []int32) {
	for start < len(text) && text[start] == ' ' {
		start++
	}
	if start < len(text) && text[start] == '"' {
		for int(marks[0]) < start {
			marks = marks[1:]
		}
		return r.quoted(text, marks, separator)
	}
	marks, end := cellEnd(text, marks, separator)
	return source.Span{Start: int32(start), End: int32(start + len(bytes.TrimRight(text[start:end], " ")))}, marks
}

// cellEnd drops the marks before the next separator or line end, and returns where that is.
func cellEnd(text []byte, marks []int32, separator byte) (rest []int32, end int) {
	for i, at := range marks {
		if endsCell(text[at], separator) {
			return marks[i:], int(at)
		}
	}
	return nil, len(text)
}

func endsCell(c, separator byte) bool { return c == separator || c == '\n' || c == '\r' }

// quoted is cellAt for a cell that the first mark opens.
func (r *Rows) quoted(text []byte, marks []int32, separator byte) (source.Span, []int32) {
	open := marks[0]
	// The content so far lies before written, and what is still to be moved up to it starts at unmoved.
	written, unmoved := open+1, open+1
	for i := 1; i < len(marks); i++ {
		at := marks[i]
		if text[at] != '"' {
			continue
		}
		doubled := int(at)+1 < len(text) && text[at+1] == '"'
		end := at
		if doubled {
			end, i = at+1, i+1
		}
		if written < unmoved {
			copy(text[written:], text[unmoved:end])
		}
		written, unmoved = written+end-unmoved, end+1
		if doubled {
			continue
		}
		for blank := written; blank < at; blank++ {
			text[blank] = 0 // so that the cell's lines count once
		}
		rest, after := cellEnd(text, marks[i+1:], separator)
		if after > int(at)+1 && len(bytes.TrimLeft(text[at+1:after], " ")) > 0 {
			r.fault(errAfterQuote)
		}
		return source.Span{Start: open + 1, End: written}, rest
	}
	clear(text[written:unmoved])
	r.fault(errUnclosed)
	return source.Span{Start: open, End: int32(len(text))}, nil
}

// fault notes what is wrong with the row being read.
func (r *Rows) fault(err error) {
	if r.Faults == nil {
		r.Faults = map[int]error{}
	}
	r.Faults[r.Len()] = err
}
