package tabular

import (
	"bytes"
	"context"
	"strings"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
)

// The prefixes of the columns that [File.Unnest] adds to a list's items.
const (
	// Outer marks a single value of the record around the list.
	Outer = "outer_"
	// Group marks a single value of an item that holds a list of the same name, and so stands for its own items.
	Group = "group_"
)

const (
	// maxOuterValueBytes keeps long texts, such as a system prompt, from being repeated in every row.
	maxOuterValueBytes = 256
	// maxUnnestedGrowth bounds the rows' text, past source.FreeExpansionBytes, as a multiple of the records'.
	maxUnnestedGrowth = 20
)

// Lists returns the lists of objects in the first record that has any, among the first few.
func (f *File) Lists(ctx context.Context) []jsonscan.List {
	_, inRecords, _ := bytes.Cut(f.Head, []byte{'{'})
	if f.Syntax == CSV || f.Syntax == JSON && !bytes.Contains(inRecords, []byte{'['}) {
		return nil
	}
	seen := 0
	for record, err := range f.Records(ctx) {
		if err != nil || seen == sampleRows { // reading the file reports the fault
			break
		}
		if lists := jsonscan.Lists(record.Raw); lists != nil {
			return lists
		}
		seen++
	}
	return nil
}

// Unnest returns the file with a row for each item of the list that the keys lead to in each record.
// The rows are held in memory, as JSON text in which each starts on its line of the file.
func (f *File) Unnest(ctx context.Context, keys []string) (*File, error) {
	u := unnester{keys: keys, line: 1}
	for record, err := range f.Records(ctx) {
		if err != nil {
			return nil, err
		}
		if err := u.addRecord(record); err != nil {
			return nil, err
		}
	}
	rows := &File{Path: f.Path, Syntax: JSON, HasGroups: u.hasGroups, options: f.options, unnested: u.rows}
	rows.sampleKeys(source.Chunk{Text: u.rows, Line: 1})
	return rows, nil
}

// IsUnnested reports whether the file came from [File.Unnest].
func (f *File) IsUnnested() bool { return f.unnested != nil }

type unnester struct {
	keys        []string
	rows        []byte
	line        int // on which rows ends
	recordBytes int
	hasGroups   bool
}

func (u *unnester) addRecord(record jsonscan.Record) error {
	u.recordBytes += len(record.Raw)
	var s jsonscan.Scanner
	list, ok := s.Find(record.Raw, source.Span{End: int32(len(record.Raw))}, u.keys)
	if !ok {
		return record.Errorf("the record lacks the list %q that the others have", strings.Join(u.keys, "."))
	}
	return u.addList(record, list, appendSingleValues(nil, record.Raw, Outer), false)
}

// addList adds the items of a list in the record. Each gets the members in shared, which end in a comma.
func (u *unnester) addList(record jsonscan.Record, list source.Span, shared []byte, inGroup bool) error {
	if string(list.Of(record.Raw)) == "null" {
		return nil
	}
	s := jsonscan.Scanner{Text: record.Raw[:list.End], End: int(list.Start)}
	for line, counted := record.Line, 0; ; {
		more, err := s.Next()
		if err != nil {
			return s.Locate(record.Path, source.Chunk{Text: record.Raw, Line: record.Line}, err)
		} else if !more {
			return nil
		}
		line, counted = line+source.CountLines(s.Text[counted:s.Start]), s.Start
		item := jsonscan.Record{Path: record.Path, Line: line, Raw: s.Text[s.Start:s.End]}
		switch inner, isGroup := u.innerList(&s); {
		case isGroup && inGroup:
			err = item.Errorf("the lists under %q are nested deeper than the limit of two levels", u.keys[len(u.keys)-1])
		case isGroup:
			u.hasGroups = true
			err = u.addList(item, inner, appendSingleValues(bytes.Clone(shared), item.Raw, Group), true)
		case len(s.Members) > 0:
			err = u.addItem(item, shared)
		}
		if err != nil {
			return err
		}
	}
}

// innerList finds, in the scanner's latest item, a list named as the one that the item is in.
func (u *unnester) innerList(s *jsonscan.Scanner) (inItem source.Span, ok bool) {
	for _, m := range s.Members {
		if key := m.Key.Of(s.Text); string(key[1:len(key)-1]) == u.keys[len(u.keys)-1] && s.Text[m.Value.Start] == '[' {
			return source.Span{Start: m.Value.Start - int32(s.Start), End: m.Value.End - int32(s.Start)}, true
		}
	}
	return source.Span{}, false
}

func (u *unnester) addItem(item jsonscan.Record, shared []byte) error {
	if len(u.rows) > source.FreeExpansionBytes+maxUnnestedGrowth*u.recordBytes {
		return item.Errorf("with the values around the list repeated in each row, the rows are over the limit of %d times the file's size", maxUnnestedGrowth)
	}
	for ; u.line < item.Line; u.line++ {
		u.rows = append(u.rows, '\n')
	}
	u.rows = append(append(append(u.rows, '{'), shared...), item.Raw[1:]...)
	u.line += source.CountLines(item.Raw)
	return nil
}

// appendSingleValues appends the object's short members that are no list or object, each with a comma after it.
func appendSingleValues(dst, object []byte, prefix string) []byte {
	s := jsonscan.Scanner{Text: object}
	_, _ = s.Next() // the object has been scanned before
	for _, m := range s.Members {
		if value := m.Value.Of(object); value[0] != '[' && value[0] != '{' && len(value) <= maxOuterValueBytes {
			dst = append(append(append(dst, '"'), prefix...), m.Key.Of(object)[1:]...)
			dst = append(append(append(dst, ':'), value...), ',')
		}
	}
	return dst
}
