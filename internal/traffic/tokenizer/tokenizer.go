// Package tokenizer turns text into the token ids of a HuggingFace
// tokenizer.json: byte-level BPE, and Llama-style BPE with byte fallback.
//
// The ids are those of the Python tokenizers library. A file that uses a
// feature outside this package is refused by name, never approximated.
//
// Text passes through added.go (added tokens), normalize.go, pretokenize.go
// (with the patterns of patterns.go) and bpe.go, in that order. Start here.
package tokenizer

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// MaxTextBytes bounds one text, at some two million tokens. Merging a single
// word takes up to 90 bytes of memory for each of its bytes.
const MaxTextBytes = 8 << 20

// A Tokenizer is a parsed tokenizer.json. It is immutable, so goroutines may
// share one, each with an Encoder of its own.
type Tokenizer struct {
	rawTokens        addedTokens // matched before the text is normalized
	normalizedTokens addedTokens // matched after
	normalizers      []normalizer
	splitters        []splitter
	model            *model
	prefix, suffix   []int32
}

// Special returns the ids that the tokenizer puts around a text, such as BOS.
// The caller must not change them.
func (t *Tokenizer) Special() (before, after []int32) { return t.prefix, t.suffix }

// An Encoder holds the buffers and the word cache of one goroutine.
type Encoder struct {
	t          *Tokenizer
	ids        []int32
	text       []byte
	normalized [2][]byte
	rewritten  [][]byte // one buffer for each splitter
	words      wordEncoder
}

// NewEncoder returns an Encoder, which is not safe for concurrent use.
func (t *Tokenizer) NewEncoder() *Encoder {
	return &Encoder{t: t, rewritten: make([][]byte, len(t.splitters)), words: newWordEncoder(t.model)}
}

// Encode returns the ids of text, in a slice that the next call overwrites.
func (e *Encoder) Encode(text string) ([]int32, error) {
	if len(text) > MaxTextBytes {
		return nil, fmt.Errorf("a text of %d bytes is past the limit of %d MiB for one message", len(text), MaxTextBytes>>20)
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not valid UTF-8")
	}
	e.ids = e.ids[:0]
	e.text = append(e.text[:0], text...)
	for outer := range e.t.rawTokens.segments(e.text) {
		if outer.text == nil {
			e.ids = append(e.ids, outer.id)
			continue
		}
		for inner := range e.t.normalizedTokens.segments(normalize(e.t.normalizers, &e.normalized, outer.text)) {
			if inner.text == nil {
				e.ids = append(e.ids, inner.id)
				continue
			}
			e.split(0, inner.text, outer.first && inner.first)
		}
	}
	return e.ids, nil
}

// split passes text through the splitters from level on, and encodes each word.
// first says that text begins where the whole input does.
func (e *Encoder) split(level int, text []byte, first bool) {
	if level == len(e.t.splitters) {
		e.ids = e.words.append(e.ids, text)
		return
	}
	s := &e.t.splitters[level]
	if s.rewrite != nil {
		text = s.rewrite(e.rewritten[level][:0], text, first)
		e.rewritten[level] = text
	}
	for len(text) > 0 {
		n := s.next(text)
		e.split(level+1, text[:n], first)
		text, first = text[n:], false
	}
}
