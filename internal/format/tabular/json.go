package tabular

import (
	"bytes"
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

// maxListBytes bounds one list of numbers, which can take four times the memory of its text.
const maxListBytes = 16 << 20

// openJSON takes the keys of the first records, however long the very first is.
func (f *File) openJSON() error {
	chunk := source.Chunk{Text: f.Head, Line: 1}
	if len(f.Head) == headBytes {
		text, err := source.Open(f.Path)
		if err != nil {
			return err
		}
		defer text.Close()
		chunk, err = text.Chunks(jsonscan.Chunking()).Next(nil)
		if err != nil {
			return err
		}
	}
	f.sampleKeys(chunk)
	return nil
}

func (f *File) sampleKeys(chunk source.Chunk) {
	s, seen := jsonscan.Scanner{Text: chunk.Text}, map[string]bool{}
	for range sampleRows {
		more, err := s.Next()
		if err != nil && f.options.DropBadRows {
			s.SkipLine()
			continue
		}
		if err != nil && f.Columns == nil {
			f.fault = s.Locate(f.Path, chunk, err)
		}
		if err != nil || !more {
			break
		}
		for _, key := range s.Keys() {
			if !seen[key] && len(seen) <= MaxColumns {
				seen[key], f.Columns = true, append(f.Columns, key)
			}
		}
	}
}

func readJSON(ctx context.Context, text *source.File, c *collector) error {
	openArrays := 0
	return text.Chunks(jsonscan.Chunking()).ParseAll(ctx, func() source.Parser {
		return &jsonParser{batch: batch{collector: c, json: true}, byKey: map[string]*rawColumn{}, openArrays: &openArrays}
	})
}

// jsonParser turns chunks of JSON into batches.
type jsonParser struct {
	batch
	scanner    jsonscan.Scanner
	byKey      map[string]*rawColumn
	usual      []keyedColumn // the previous record's keys, which the next most likely repeats
	openArrays *int          // shared by the parsers, and changed in Commit
}

type keyedColumn struct {
	key    []byte // as written
	column *rawColumn
}

func (p *jsonParser) Parse(chunk source.Chunk) {
	p.reset(chunk)
	p.scanner.Reset(chunk.Text)
	p.usual = p.usual[:0]
	clear(p.byKey)
	for p.err == nil {
		more, fault := p.scanner.Next()
		if !more {
			break
		}
		row := len(p.offsets)
		if fault == nil {
			fault = p.addMembers(row)
		} else {
			p.badRow(row, func() error { return p.scanner.Locate(p.plan.file.Path, chunk, fault) })
			p.scanner.SkipLine()
		}
		p.offsets = append(p.offsets, int32(p.scanner.Start))
		if fault != nil && !p.badRow(row, func() error { return p.errorAt(p.scanner.Start, fault) }) {
			break
		}
		if len(p.columns) > MaxColumns {
			p.err = errTooWide
		} else {
			p.err = checkDensity(row, len(p.columns), p.scanner.End)
		}
	}
	if p.err != nil {
		return
	}
	for _, name := range p.plan.nested {
		p.addNested(name)
	}
	for _, name := range p.plan.required {
		p.column(name)
	}
	for _, column := range p.columns {
		column.padTo(len(p.offsets))
	}
	p.convert()
}

func (p *jsonParser) addMembers(row int) error {
	text := p.chunk.Text
	for i, m := range p.scanner.Members {
		if key := m.Key.Of(text); i == len(p.usual) || !bytes.Equal(key, p.usual[i].key) {
			name, err := jsonscan.Unquote(key)
			if err == nil && !utf8.Valid(name) {
				err = errNotUTF8
			}
			if err != nil {
				return fmt.Errorf("the key %q %w", key, err)
			}
			if len(p.columns) > MaxColumns {
				break
			}
			p.usual = append(p.usual[:i], keyedColumn{key, p.column(string(name))})
		}
		column := p.usual[i].column
		if len(column.spans) > row {
			return fmt.Errorf("the key %q comes twice", column.name)
		}
		if value := m.Value.Of(text); len(value) > maxListBytes && value[0] == '[' && !bytes.ContainsAny(value[1:], `"[{`) {
			return fmt.Errorf("the list of numbers under %q is over the limit of %d MiB", column.name, maxListBytes>>20)
		}
		column.padTo(row)
		column.spans = append(column.spans, withoutNull(text, m.Value))
	}
	return nil
}

// withoutNull makes null and NaN empty.
func withoutNull(text []byte, value source.Span) source.Span {
	if text[value.Start]|0x20 == 'n' {
		value.End = value.Start
	}
	return value
}

func (p *jsonParser) column(name string) *rawColumn {
	if p.byKey[name] == nil {
		p.byKey[name] = p.addColumn(name)
	}
	return p.byKey[name]
}

func (p *jsonParser) addNested(name string) {
	outer, keys := splitNested(name)
	column := p.column(name)
	column.spans = findNested(column.spans[:0], p.chunk.Text, p.column(outer).spans, keys)
}

// findNested appends, for each object, the value under the keys, or an empty span.
func findNested(dst []source.Span, text []byte, objects []source.Span, keys []string) []source.Span {
	var s jsonscan.Scanner
	for _, object := range objects {
		value, ok := s.Find(text, object, keys)
		if ok {
			value = withoutNull(text, value)
		}
		dst = append(dst, value)
	}
	return dst
}

func (p *jsonParser) Commit() error {
	if err := p.batch.Commit(); err != nil {
		return err
	}
	*p.openArrays += p.scanner.Arrays
	if p.chunk.Last && *p.openArrays != 0 {
		return p.errorAt(len(p.chunk.Text), jsonscan.ErrCutShort)
	}
	return nil
}
