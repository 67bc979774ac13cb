package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxExactInt bounds the integers that a float64 holds exactly.
const maxExactInt = 1 << 53

var (
	errEmpty    = errors.New("has no value")
	errNegative = errors.New("is negative")
	errHuge     = fmt.Errorf("is over the limit of %d", math.MaxInt32)
	errInfinite = errors.New("is infinite")
	errNotUTF8  = errors.New("is not UTF-8; save the file as UTF-8")
)

// values is one column of a chunk, as written.
type values struct {
	text  []byte
	spans []source.Span
	json  bool // strings have their quotes and escapes
	// allUTF8, if set, says whether the whole text is valid, which is quicker to learn than that each value is.
	allUTF8 func() bool
}

// content returns a value without its JSON quotes. Escapes stay, as no number or time has any but \/.
func (v values) content(span source.Span) []byte {
	text := span.Of(v.text)
	if v.json && len(text) > 0 && text[0] == '"' {
		if content, err := jsonscan.Unquote(text); err == nil {
			return content
		}
	}
	return text
}

// piece is one column of a chunk, converted. It keeps its buffers from chunk to chunk.
type piece struct {
	target Column
	from   values
	plan   *plan
	onBad  func(row int, fault error) (goOn bool)

	kind     table.Type // 0 if an Auto column has only nulls
	nulls    []int32
	words    int // nulls of an Auto column that are written as words, such as n/a
	ints     []int64
	floats   []float64
	bools    []bool
	listEnds []int // of each list in ints
	codes    []int32
	texts    table.Coder
	clock    cell.Clock
}

func (p *piece) convert(plan *plan, target Column, from values, onBad func(int, error) bool) {
	p.plan, p.target, p.from, p.onBad = plan, target, from, onBad
	p.clock = cell.Clock{Unit: target.Unit, Decimal: plan.decimal, Order: plan.order}
	switch target.Type {
	case Auto:
		p.infer()
	case Text:
		p.readTexts()
	case Whole, Count:
		p.readInts(p.readWhole)
	case Time:
		p.readTimes()
	case Number:
		p.start(table.Float)
		p.readEach(func(row int, text []byte) (err error) {
			p.floats[row], err = plan.decimal.Number(text)
			if math.IsInf(p.floats[row], 0) && target.Required {
				return errInfinite
			}
			return err
		})
	case IDs:
		p.start(table.IntList)
		p.readEach(func(row int, text []byte) (err error) {
			p.ints, err = cell.AppendIDs(p.ints, text)
			p.listEnds[row] = len(p.ints)
			return err
		})
	}
}

func sized[T any](buffer []T, n int) []T {
	buffer = slices.Grow(buffer[:0], n)[:n]
	clear(buffer)
	return buffer
}

// start gives every row a zero slot of the kind.
func (p *piece) start(kind table.Type) {
	p.kind, p.nulls, p.words = kind, p.nulls[:0], 0
	switch rows := len(p.from.spans); kind {
	case table.Int:
		p.ints = sized(p.ints, rows)
	case table.Float:
		p.floats = sized(p.floats, rows)
	case table.Bool:
		p.bools = sized(p.bools, rows)
	case table.IntList:
		p.ints, p.listEnds = p.ints[:0], sized(p.listEnds, rows)
	case table.String:
		p.codes = sized(p.codes, rows)
	}
}

// describe says what is wrong with a row's value.
func (p *piece) describe(row int, fault error) error {
	text := p.from.content(p.from.spans[row])
	if len(text) == 0 {
		return fmt.Errorf("column %q %w", p.target.Name, fault)
	}
	return fmt.Errorf("column %q: %s %w", p.target.Name, quoteStart(string(text)), fault)
}

func quoteStart(text string) string {
	const shown = 60
	if len(text) > shown {
		return fmt.Sprintf("%.*q...", shown, text)
	}
	return fmt.Sprintf("%q", text)
}

// reject makes a row null, reports it unless it may be, and says whether to go on.
func (p *piece) reject(row int, text []byte, fault error) bool {
	p.nulls = append(p.nulls, int32(row))
	if len(text) == 0 {
		fault = errEmpty
	}
	return !p.target.Required && (len(text) == 0 || cell.Missing(text)) || p.onBad(row, fault)
}

func (p *piece) readEach(read func(row int, text []byte) error) {
	for row, span := range p.from.spans {
		text, err := span.Of(p.from.text), errEmpty
		if p.from.json {
			text = p.from.content(span)
		}
		if len(text) > 0 {
			err = read(row, text)
		}
		if err != nil && !p.reject(row, text, err) {
			return
		}
	}
}

func (p *piece) readTimes() {
	p.start(table.Int)
	from, ints := p.from, p.ints
	for row := 0; row < len(ints); row++ {
		if p.clock.Seen&cell.AsDate != 0 {
			row += p.clock.SameDay(ints[row:], from.text, from.spans[row:], from.json)
			if row == len(ints) {
				return
			}
		}
		text := from.spans[row].Of(from.text)
		if from.json {
			text = from.content(from.spans[row])
		}
		var err error
		ints[row], err = p.clock.Parse(text)
		if err != nil && !p.reject(row, text, err) {
			return
		}
	}
}

// readInts takes the plain counts itself, and hands each other value to read until that says to stop.
func (p *piece) readInts(read func(row int) (goOn bool)) bool {
	p.start(table.Int)
	for row, spans := 0, p.from.spans; ; row++ {
		row += cell.ShortCounts(p.ints[row:], p.from.text, spans[row:])
		if row == len(spans) {
			return true
		}
		if !read(row) {
			return false
		}
	}
}

func (p *piece) readWhole(row int) bool {
	text := p.from.content(p.from.spans[row])
	v, err := int64(0), errEmpty
	if len(text) > 0 {
		v, err = p.plan.decimal.Whole(text)
	}
	p.ints[row] = v
	switch {
	case err != nil || p.target.Type != Count:
	case v < 0:
		err = errNegative
	case v > math.MaxInt32:
		err = errHuge
	}
	return err == nil || p.reject(row, text, err)
}

// infer takes the first kind that fits every value. Nothing that a number would respell is a number:
// not 007, not an integer of more digits than a float holds, not a JSON string.
func (p *piece) infer() {
	switch {
	case p.readInts(p.inferInt):
		if len(p.nulls) == len(p.from.spans) {
			p.kind = 0
		}
	case p.try(table.Float, p.inferFloat):
	case p.try(table.Bool, func(row int, text []byte) (ok bool) {
		p.bools[row], ok = cell.Bool(text)
		return ok
	}):
	case p.try(table.IntList, func(row int, text []byte) (ok bool) {
		p.ints, ok = cell.AppendInts(p.ints, text)
		p.listEnds[row] = len(p.ints)
		return ok
	}):
	default:
		p.readTexts()
		return
	}
	for _, row := range p.nulls {
		if p.target.Required && !p.onBad(int(row), errEmpty) {
			return
		}
	}
}

func (p *piece) try(kind table.Type, fits func(row int, text []byte) bool) bool {
	p.start(kind)
	for row, span := range p.from.spans {
		if text := span.Of(p.from.text); (len(text) == 0 || !fits(row, text)) && !p.inferNull(row, text) {
			return false
		}
	}
	return true
}

func (p *piece) inferNull(row int, text []byte) bool {
	if len(text) > 0 {
		if !cell.Missing(text) {
			return false
		}
		p.words++
	}
	p.nulls = append(p.nulls, int32(row))
	return true
}

func (p *piece) inferInt(row int) (ok bool) {
	text := p.from.spans[row].Of(p.from.text)
	p.ints[row], ok = cell.Int(text)
	return ok && !zeroPadded(text) || p.inferNull(row, text)
}

func zeroPadded(text []byte) bool { return len(text) > 1 && text[0] == '0' && text[1]-'0' <= 9 }

func (p *piece) inferFloat(row int, text []byte) bool {
	v, ok := 0.0, false
	if p.plan.decimal == cell.Point {
		v, ok = cell.Float(text)
		if p.from.json && !ok && len(text) <= len(`"-inf"`) { // as we write infinities
			v, ok = cell.Float(p.from.content(p.from.spans[row]))
			ok = ok && math.IsInf(v, 0)
		}
	} else {
		var err error
		v, err = p.plan.decimal.Number(text)
		ok = err == nil
	}
	if v == 0 {
		v = 0 // -0 is 0 where a chunk holds only integers, so it must be here too
	}
	p.floats[row] = v
	return ok && !zeroPadded(text) && (math.Abs(v) < maxExactInt || bytes.ContainsAny(text, ".,eEiI"))
}

func (p *piece) readTexts() {
	p.start(table.String)
	from, codes := p.from, p.codes
	valid := from.allUTF8 != nil && from.allUTF8()
	p.texts.Reset(len(codes))
	for row, span := range from.spans {
		text, err := span.Of(from.text), error(nil)
		if len(text) == 0 {
			err = errEmpty
		} else if from.json && text[0] == '"' {
			text, err = jsonscan.Unquote(text)
		}
		if err == nil && !valid && !utf8.Valid(text) {
			err = errNotUTF8
		}
		if err == nil {
			codes[row] = p.texts.CodeBytes(text)
		} else if !p.reject(row, span.Of(from.text), err) {
			return
		}
	}
}
