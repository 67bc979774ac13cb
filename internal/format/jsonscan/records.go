package jsonscan

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"

	json "github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

// Record is one JSON object of a file.
type Record struct {
	Path string
	Line int    // where it starts; in a file without lines, its number from 1
	Raw  []byte // valid until the next record is read
}

// Records yields a file's records in order, and ends after an error.
func Records(ctx context.Context, path string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := eachRecord(ctx, path, func(r Record) bool { return yield(r, nil) }); err != nil {
			yield(Record{}, err)
		}
	}
}

func eachRecord(ctx context.Context, path string, yield func(Record) bool) error {
	file, err := source.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var s Scanner
	for chunks, arrays := file.Chunks(Chunking()), 0; ctx.Err() == nil; {
		chunk, err := chunks.Next(s.Text)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s.Reset(chunk.Text)
		for line, counted := chunk.Line, 0; ; {
			more, err := s.Next()
			if err != nil {
				return s.Locate(path, chunk, err)
			} else if !more {
				break
			}
			line, counted = line+source.CountLines(s.Text[counted:s.Start]), s.Start
			if !yield(Record{path, line, s.Text[s.Start:s.End]}) {
				return nil
			}
		}
		arrays += s.Arrays
		if chunk.Last && arrays != 0 {
			return &source.Error{Path: path, Line: chunk.LineAt(len(chunk.Text)), Err: ErrCutShort}
		}
	}
	return ctx.Err()
}

// Keys returns the record's keys in order.
func (r Record) Keys() []string {
	s := Scanner{Text: r.Raw}
	_, _ = s.Next() // the record has been scanned before
	return s.Keys()
}

// Keys returns the latest record's keys in order.
func (s *Scanner) Keys() []string {
	keys := make([]string, len(s.Members))
	for i, m := range s.Members {
		key, _ := Unquote(m.Key.Of(s.Text)) // a broken key matches nothing
		keys[i] = string(key)
	}
	return keys
}

// Errorf returns an error at the record's place.
func (r Record) Errorf(format string, args ...any) error {
	return source.Errorf(r.Path, r.Line, format, args...)
}

// Decode unmarshals the record into v. A bare Infinity arrives as "inf" or "-inf", and NaN as null.
func (r Record) Decode(v any) error {
	text := standard(r.Raw)
	err := json.Unmarshal(text, v)
	if err == nil {
		return nil
	}
	lineAt := func(offset int64) int {
		return r.Line + bytes.Count(text[:max(0, min(offset, int64(len(text))))], []byte{'\n'})
	}
	if fault, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return source.Errorf(r.Path, lineAt(fault.Offset), "%s holds %s where %s belongs", fault.Field, fault.Value, fault.Type)
	}
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		return source.Errorf(r.Path, lineAt(fault.Offset), "invalid JSON: %w", err)
	}
	return r.Errorf("%w", err)
}

// standard respells Python's NaN and Infinity, which JSON lacks.
func standard(text []byte) []byte {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	respelled := map[string]string{"NaN": "null", "Infinity": `"inf"`, "-Infinity": `"-inf"`}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); {
		end := i + 1
		if c := text[i]; c == '"' || c == 'N' || c == 'I' || c == '-' {
			end = max(end, valueEnd(text, i))
		}
		if end-i > 2 && respelled[string(text[i:end])] != "" {
			out = append(out, respelled[string(text[i:end])]...)
		} else {
			out = append(out, text[i:end]...)
		}
		i = end
	}
	return out
}
