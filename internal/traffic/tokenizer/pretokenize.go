package tokenizer

import (
	"bytes"
	"unicode/utf8"
)

// A splitter is one pre-tokenizer: it may rewrite a text, then cuts it into pieces.
type splitter struct {
	// rewrite, if not nil, appends the changed text to dst.
	rewrite func(dst, text []byte, first bool) []byte
	// next returns the length, at least 1, of the first piece of a text that is not empty.
	next func(text []byte) int
}

// newSplitters builds the pre-tokenizers, and tells m which alphabet they leave.
func newSplitters(steps []*step, m *model) ([]splitter, error) {
	splitters := make([]splitter, len(steps))
	for i, s := range steps {
		var err error
		switch s.Type {
		case "ByteLevel":
			if i != len(steps)-1 {
				return nil, unsupported("a pre-tokenizer after ByteLevel")
			}
			m.byteLevel = true
			splitters[i] = byteLevelSplitter(s)
		case "Metaspace":
			splitters[i], err = metaspaceSplitter(s)
		case "Split":
			splitters[i], err = patternSplitter(s)
		case "Digits":
			splitters[i].next = isolate(func(text []byte) int { return skip(text, 0, number) })
			if s.IndividualDigits {
				splitters[i].next = isolate(func(text []byte) int { return skipUpTo(text, number, 1) })
			}
		default:
			err = unsupported("pre-tokenizer %q", s.Type)
		}
		if err != nil {
			return nil, err
		}
	}
	if m.cutsSafely() {
		splitters = append(splitters, splitter{next: m.nextUnjoined})
	}
	return splitters, nil
}

func whole(text []byte) int { return len(text) }

func byteLevelSplitter(s *step) splitter {
	result := splitter{next: whole}
	if onByDefault(s.UseRegex) {
		result.next = matchGPT2
	}
	if onByDefault(s.AddPrefixSpace) {
		result.rewrite = func(dst, text []byte, _ bool) []byte {
			if text[0] != ' ' {
				dst = append(dst, ' ')
			}
			return append(dst, text...)
		}
	}
	return result
}

func metaspaceSplitter(s *step) (splitter, error) {
	if utf8.RuneCountInString(s.Replacement) != 1 {
		return splitter{}, unsupported("Metaspace with the replacement %q", s.Replacement)
	}
	var always, atStart bool
	switch s.PrependScheme {
	case "", "always":
		always = onByDefault(s.AddPrefixSpace)
	case "first":
		atStart = true
	case "never":
	default:
		return splitter{}, unsupported("Metaspace with prepend_scheme %q", s.PrependScheme)
	}
	blank, marker := []byte(" "), []byte(s.Replacement)
	result := splitter{next: whole}
	result.rewrite = func(dst, text []byte, first bool) []byte {
		if (always || atStart && first) && text[0] != ' ' && !bytes.HasPrefix(text, marker) {
			dst = append(dst, marker...)
		}
		return appendReplaced(dst, text, blank, s.Replacement)
	}
	if onByDefault(s.Split) {
		result.next = func(text []byte) int {
			if at := bytes.Index(text[1:], marker); at >= 0 {
				return at + 1
			}
			return len(text)
		}
	}
	return result, nil
}

func patternSplitter(s *step) (splitter, error) {
	// Files made from tiktoken's keep the matches and remove the rest, of which these patterns leave none.
	if s.Invert && s.Behavior == "Removed" && (s.Pattern.Regex == llama3Pattern || s.Pattern.Regex == o200kPattern) {
		return splitter{next: matcherFor(s.Pattern.Regex)}, nil
	}
	if s.Invert {
		return splitter{}, unsupported("pre-tokenizer Split with invert")
	}
	if delimiter := []byte(s.Pattern.String); len(delimiter) > 0 && s.Behavior == "MergedWithPrevious" {
		return splitter{next: func(text []byte) int {
			if at := bytes.Index(text, delimiter); at >= 0 {
				return at + len(delimiter)
			}
			return len(text)
		}}, nil
	}
	match := matcherFor(s.Pattern.Regex)
	if match == nil {
		return splitter{}, unsupported("pre-tokenizer Split with the pattern %q", s.Pattern.Regex+s.Pattern.String)
	}
	if s.Behavior != "Isolated" {
		return splitter{}, unsupported("pre-tokenizer Split with behavior %q", s.Behavior)
	}
	return splitter{next: isolate(match)}, nil
}

// isolate makes a piece of each match, and of each stretch between matches.
func isolate(match matcher) func(text []byte) int {
	return func(text []byte) int {
		if n := match(text); n > 0 {
			return n
		}
		for at := 1; at < len(text); at++ {
			if utf8.RuneStart(text[at]) && match(text[at:]) > 0 {
				return at
			}
		}
		return len(text)
	}
}
