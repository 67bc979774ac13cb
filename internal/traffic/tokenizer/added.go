package tokenizer

import (
	"bytes"
	"fmt"
	"iter"
	"unicode"
	"unicode/utf8"
)

// An addedToken is matched whole, ahead of the model.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
}

// addedTokens is a trie that finds the leftmost, longest token. Node 0 is the root.
type addedTokens struct {
	starts [256]bool
	edges  map[trieEdge]int32
	tokens map[int32]*addedToken // by the node at which they end
}

type trieEdge struct {
	node  int32
	label int32
}

// A segment is a stretch of ordinary text or, if text is nil, an added token.
type segment struct {
	text  []byte
	id    int32
	first bool // nothing precedes it
}

func (t *Tokenizer) addTokens(tokens []addedToken) error {
	for i := range tokens {
		token := &tokens[i]
		if len(token.Content) > maxAddedTokenBytes {
			return fmt.Errorf("added token %d has %d bytes, past the limit of %d", token.ID, len(token.Content), maxAddedTokenBytes)
		}
		if id, ok := t.model.vocab[token.Content]; ok {
			token.ID = id
		}
		if token.Normalized {
			t.normalizedTokens.insert(normalize(t.normalizers, new([2][]byte), []byte(token.Content)), token)
		} else {
			t.rawTokens.insert([]byte(token.Content), token)
		}
	}
	return nil
}

func (a *addedTokens) insert(content []byte, token *addedToken) {
	if len(content) == 0 {
		return
	}
	if a.edges == nil {
		a.edges, a.tokens = map[trieEdge]int32{}, map[int32]*addedToken{}
	}
	a.starts[content[0]] = true
	var node int32
	for _, b := range content {
		edge := trieEdge{node, int32(b)}
		node = a.edges[edge]
		if node == 0 {
			node = int32(len(a.edges) + 1)
			a.edges[edge] = node
		}
	}
	a.tokens[node] = token
}

// longest returns the longest token at the start of text and its length, or nil.
func (a *addedTokens) longest(text []byte) (token *addedToken, length int) {
	var node int32
	for i, b := range text {
		node = a.edges[trieEdge{node, int32(b)}]
		if node == 0 {
			break
		}
		if found := a.tokens[node]; found != nil {
			token, length = found, i+1
		}
	}
	return token, length
}

// segments cuts text at its added tokens. No segment is empty.
func (a *addedTokens) segments(text []byte) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		done := 0     // text before this has been given out or stripped
		spaceEnd := 0 // the end of the last run of stripped spaces, so that none is scanned twice
		for at := 0; at < len(text); at++ {
			if !a.starts[text[at]] {
				continue
			}
			token, length := a.longest(text[at:])
			if token == nil {
				continue
			}
			start, end := at, at+length
			at = end - 1
			if token.SingleWord && touchesWord(text[:start], text[end:]) {
				continue
			}
			if token.StripLeft && done < start {
				start = done + len(bytes.TrimRightFunc(text[done:start], unicode.IsSpace))
			}
			if token.StripRight {
				spaceEnd = skip(text, max(end, spaceEnd), space)
				end = spaceEnd
			}
			if done < start && !yield(segment{text: text[done:start], first: done == 0}) {
				return
			}
			if !yield(segment{id: token.ID}) {
				return
			}
			done = end
		}
		if done < len(text) {
			yield(segment{text: text[done:], first: done == 0})
		}
	}
}

// touchesWord says whether before ends, or after starts, with a word character.
func touchesWord(before, after []byte) bool {
	last, _ := utf8.DecodeLastRune(before)
	next, _ := utf8.DecodeRune(after)
	word := []*unicode.RangeTable{unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control}
	return unicode.In(last, word...) || unicode.In(next, word...)
}
