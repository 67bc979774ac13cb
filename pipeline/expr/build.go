package expr

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// bytesPerRow of new text do not count towards maxNewBytes, so that any table can have a label.
	bytesPerRow = 64
	// maxUncountedBytes is the new text that a task may make before it is held to the limit.
	maxUncountedBytes = 1 << 20
)

// build collects text and lists, whose place in a column depends on the rows before them.
func (p *Program) build(columns []*table.Column, rows int) (*table.Column, error) {
	if rows == 0 {
		return table.Repeat("", table.NullOf(p.root.typ), 0), nil
	}
	var left allowance
	left.bytes.Store(int64(maxNewBytes + bytesPerRow*rows))
	for _, c := range columns {
		left.bytes.Add(int64(c.VariableBytes()))
	}
	if p.root.typ == table.String {
		return p.buildTexts(columns, rows, &left)
	}
	var b table.ColumnBuilder
	f := p.newFrame(columns)
	err := p.run(f, 0, rows, func(_ int, v *vector) {
		for i := 0; i < f.rows && f.err == nil; i++ {
			list := v.value(table.IntList, i)
			f.err = cmp.Or(left.spend(8*len(list.List)), b.Append(list))
		}
	})
	return b.Column(""), err
}

// allowance is the memory that a column of texts or lists may still take.
type allowance struct{ bytes atomic.Int64 }

func (a *allowance) spend(bytes int) error {
	if bytes > 0 && a.bytes.Add(-int64(bytes)) < 0 {
		return fmt.Errorf("the expression makes more than the limit of %d MiB beyond the columns that it reads and %d bytes a row", maxNewBytes>>20, bytesPerRow)
	}
	return nil
}

// buildTexts gives each task's rows a dictionary of their own, and then joins those.
func (p *Program) buildTexts(columns []*table.Column, rows int, left *allowance) (*table.Column, error) {
	out := &table.Column{Type: table.String, Codes: table.Slots[int32](rows)}
	nulls, coders := newNullMarks(rows), make([]table.Coder, tasksOf(rows))
	err := parallel.For(len(coders), func(task int) error {
		f, coder := p.newFrame(columns), &coders[task]
		from, to := rowsOf(task, rows)
		coder.Reset(to - from)
		return p.run(f, from, to, func(from int, v *vector) {
			nulls.copyFrom(from, v)
			f.err = v.codeTexts(out.Codes[from:][:f.rows], coder, left)
		})
	})
	if err != nil {
		return nil, err
	}
	texts := 0
	for task := range coders {
		texts += coders[task].Dict.Len()
	}
	out.Dict.Grow(texts)
	for task := range coders {
		from, to := rowsOf(task, rows)
		for row, base := from, int32(out.Dict.Len()); base > 0 && row < to; row++ {
			out.Codes[row] += base
		}
		out.Dict.AppendAll(&coders[task].Dict)
	}
	return out.WithNulls(nulls.marks), nil
}

// codeTexts gives a chunk's rows their codes.
func (v *vector) codeTexts(codes []int32, coder *table.Coder, left *allowance) error {
	// Rows often have the very same text, from a constant or a dictionary, and its address finds it sooner.
	var recent [256]struct {
		address     uintptr
		length      int
		codePlusOne int32
	}
	counted := coder.Copied()
	for i, text := range v.texts[:len(codes)] {
		if v.isNull(i) {
			text = ""
		}
		address := uintptr(unsafe.Pointer(unsafe.StringData(text)))
		slot := &recent[uint64(address)*0x9e3779b97f4a7c15>>56]
		if slot.address != address || slot.length != len(text) || slot.codePlusOne == 0 {
			slot.address, slot.length, slot.codePlusOne = address, len(text), coder.Code(text, len(text))+1
		}
		codes[i] = slot.codePlusOne - 1
		if made := coder.Copied() - counted; made > maxUncountedBytes {
			if err := left.spend(made); err != nil {
				return err
			}
			counted += made
		}
	}
	return left.spend(coder.Copied() - counted)
}
