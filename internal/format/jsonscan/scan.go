// Package jsonscan finds the records of JSON and JSON Lines text, and their members, without decoding
// or copying them. A record is an object at the top level or in a top-level array.
//
// It checks an object's own syntax, but of a nested value only that its strings and brackets close:
// whoever decodes the value checks the rest. It takes Python's bare NaN and Infinity. Start with [Records].
//
// It is eight times as fast at this as goccy/go-json (BenchmarkMembers), on which the speed of loading
// JSON rests, and lets a file be cut into chunks for every core. Values are decoded by that library.
package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	json "github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

// maxMembers bounds the keys of a record, which take more memory than their text.
const maxMembers = 1 << 16

// ErrCutShort is the fault of text that ends inside a record or array.
var ErrCutShort = errors.New("invalid JSON: it is cut short, or a quote or bracket is never closed")

// Member is a key, with its quotes, and its value.
type Member struct{ Key, Value source.Span }

// Scanner walks over the records of a chunk.
type Scanner struct {
	Text []byte
	// Start and End bound the latest record. After an error End is where the fault lies.
	Start, End int
	// Members are the latest record's.
	Members []Member
	// Arrays is how many more top-level arrays were opened than closed.
	Arrays int
}

// Reset makes the scanner start on text.
func (s *Scanner) Reset(text []byte) { *s = Scanner{Text: text, Members: s.Members[:0]} }

// Next moves to the next record, and reports whether there is one, sound or not.
func (s *Scanner) Next() (bool, error) {
	for ; s.End < len(s.Text); s.End++ {
		switch c := s.Text[s.End]; c {
		case '{':
			s.Start = s.End
			return true, s.object()
		case '[':
			s.Arrays++
		case ']':
			s.Arrays--
		case ',', ' ', '\t', '\r', '\n':
		default:
			s.Start = s.End
			return true, s.unexpected(s.End, "an object")
		}
	}
	return false, nil
}

// SkipLine moves past the line on which the latest record starts, to go on after a fault.
func (s *Scanner) SkipLine() {
	s.End = len(s.Text)
	if n := bytes.IndexByte(s.Text[s.Start:], '\n'); n >= 0 {
		s.End = s.Start + n
	}
}

// Locate returns the fault that Next has just reported, with its line in the chunk that is being scanned.
func (s *Scanner) Locate(path string, chunk source.Chunk, fault error) error {
	line := chunk.LineAt(s.End)
	if start := chunk.LineAt(s.Start); start != line {
		return source.Errorf(path, line, "%w, in the record that starts on line %d", fault, start)
	}
	return &source.Error{Path: path, Line: line, Err: fault}
}

func (s *Scanner) unexpected(at int, want string) error {
	if at >= len(s.Text) {
		s.End = s.Start
		return ErrCutShort
	}
	s.End = at
	found, _ := utf8.DecodeRune(s.Text[at:])
	return fmt.Errorf("invalid JSON: found %q where %s belongs", found, want)
}

func (s *Scanner) object() error {
	text := s.Text
	s.Members = s.Members[:0]
	i := skipSpace(text, s.Start+1)
	if at(text, i) == '}' {
		s.End = i + 1
		return nil
	}
	for {
		if at(text, i) != '"' {
			return s.unexpected(i, "a key in double quotes")
		}
		key := source.Span{Start: int32(i), End: int32(stringEnd(text, i))}
		i = skipSpace(text, int(key.End))
		if at(text, i) != ':' {
			return s.unexpected(i, "a colon")
		}
		i = skipSpace(text, i+1)
		end := valueEnd(text, i)
		if end == i {
			return s.unexpected(i, "a value")
		}
		if len(s.Members) == maxMembers {
			s.End = end
			return fmt.Errorf("the keys of a JSON record are over the limit of %d", maxMembers)
		}
		s.Members = append(s.Members, Member{key, source.Span{Start: int32(i), End: int32(end)}})
		i = skipSpace(text, end)
		switch at(text, i) {
		case ',':
			i = skipSpace(text, i+1)
		case '}':
			s.End = i + 1
			return nil
		default:
			return s.unexpected(i, "a comma or closing brace")
		}
	}
}

func at(text []byte, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

func skipSpace(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' && text[i] != 0 {
		i++
	}
	return i
}

// valueEnd returns the end of the value at i: i if there is none, len(text) if it is not closed.
func valueEnd(text []byte, i int) int {
	switch c := at(text, i); {
	case c == '"':
		return stringEnd(text, i)
	case c == '[' || c == '{':
		return nestedEnd(text, i)
	case c-'0' <= 9 || c == '-' && at(text, i+1) != 'I':
		for i++; i < len(text); i++ {
			if c := text[i]; c-'0' > 9 && c != '.' && c|0x20 != 'e' && c != '-' && c != '+' {
				break
			}
		}
		return i
	}
	for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if rest := text[i:]; len(rest) >= len(word) && string(rest[:len(word)]) == word {
			return i + len(word)
		} else if len(rest) < len(word) && string(rest) == word[:len(rest)] {
			return len(text)
		}
	}
	return i
}

func stringEnd(text []byte, open int) int {
	for i := open + 1; ; i++ {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return len(text)
		}
		i += n
		backslashes := 0
		for text[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}

func nestedEnd(text []byte, open int) int {
	if text[open] == '[' { // most arrays hold only numbers
		if n := bytes.IndexByte(text[open:], ']'); n > 0 {
			if inside := text[open+1 : open+n]; bytes.IndexByte(inside, '"') < 0 && bytes.IndexByte(inside, '[') < 0 {
				return open + n + 1
			}
		}
	}
	for i, depth := open, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// Unquote returns the content of a JSON string, without copying unless it has escapes.
func Unquote(quoted []byte) ([]byte, error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	var text string
	if err := json.Unmarshal(quoted, &text); err != nil {
		return nil, errors.New("is not a valid JSON string")
	}
	return []byte(text), nil
}

// Find returns the value under the given keys, one for each level, in the object at within.
func (s *Scanner) Find(text []byte, within source.Span, keys []string) (value source.Span, ok bool) {
	for _, key := range keys {
		s.Text, s.Start, ok = text[:within.End], int(within.Start), false
		if at(s.Text, s.Start) != '{' || s.object() != nil {
			return value, false
		}
		for _, m := range s.Members {
			if name, _ := Unquote(m.Key.Of(text)); string(name) == key {
				within, ok = m.Value, true
			}
		}
		if !ok {
			return value, false
		}
	}
	return within, true
}

// Chunking describes JSON records.
func Chunking() source.Records {
	return source.Records{Name: "a JSON record", Limit: source.MaxDocumentBytes, Cut: cut}
}

func cut(text []byte) int {
	// Only at the top level can one object follow another without a comma, and no string holds a line
	// feed. So JSON Lines is cut without reading it.
	for i, first := len(text)-1, bytes.Index(text, []byte("\n{")); first >= 0 && i > first; i-- {
		if text[i] == '{' && text[i-1] == '\n' && bytes.HasSuffix(bytes.TrimRight(text[:i], " \t\r\n"), []byte{'}'}) {
			return i
		}
	}
	s, end := Scanner{Text: text}, 0
	for {
		switch more, err := s.Next(); {
		case !more:
			return len(text)
		case errors.Is(err, ErrCutShort):
			return end
		case err != nil: // the chunk's reader will report it
			return max(s.End+1, bytes.LastIndexByte(text, '\n')+1)
		}
		end = s.End
	}
}
