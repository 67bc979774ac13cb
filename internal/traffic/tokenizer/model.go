package tokenizer

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-json"
)

type modelFile struct {
	Type                    string          `json:"type"`
	Dropout                 float64         `json:"dropout"`
	UnknownToken            *string         `json:"unk_token"`
	ContinuingSubwordPrefix string          `json:"continuing_subword_prefix"`
	EndOfWordSuffix         string          `json:"end_of_word_suffix"`
	FuseUnknown             bool            `json:"fuse_unk"`
	ByteFallback            bool            `json:"byte_fallback"`
	IgnoreMerges            bool            `json:"ignore_merges"`
	Vocab                   json.RawMessage `json:"vocab"` // its layout depends on Type
	Merges                  json.RawMessage `json:"merges"`
}

// noToken stands where the vocabulary has no token.
const noToken = -1

// A model is a BPE vocabulary with its merges.
type model struct {
	vocab        map[string]int32
	merges       map[uint64]merge // by pairKey
	byteLevel    bool             // words are spelled in byteLevelRune's alphabet
	ignoreMerges bool             // a word in the vocabulary is one token, whatever the merges say
	unknown      int32
	fuseUnknown  bool
	fallback     [256]int32 // the <0xNN> tokens

	// joined[a][b] says that some merge joins a token ending in byte a to one starting with b.
	joined [256][256]bool
	// mergesFallback says that a merge may involve a <0xNN> token, whose spelling is not its text.
	mergesFallback bool
}

type merge struct{ rank, id int32 }

func pairKey(left, right int32) uint64 { return uint64(uint32(left))<<32 | uint64(uint32(right)) }

func newModel(f *modelFile) (*model, error) {
	switch {
	case f.Type != "BPE" && (f.Type != "" || f.Merges == nil): // the oldest files name no type
		return nil, unsupported("model %q; only BPE is read", f.Type)
	case f.Dropout != 0:
		return nil, unsupported("BPE dropout")
	case f.ContinuingSubwordPrefix != "":
		return nil, unsupported("continuing_subword_prefix")
	case f.EndOfWordSuffix != "":
		return nil, unsupported("end_of_word_suffix")
	}
	m := &model{ignoreMerges: f.IgnoreMerges, fuseUnknown: f.FuseUnknown, unknown: noToken}
	if err := json.Unmarshal(f.Vocab, &m.vocab); err != nil {
		return nil, fmt.Errorf("the model's vocab: %w", err)
	}
	if len(m.vocab) == 0 {
		return nil, errors.New("the model's vocab is empty")
	}
	for _, id := range m.vocab {
		if id < 0 {
			return nil, errors.New("the model's vocab has a negative id")
		}
	}
	if f.UnknownToken != nil {
		m.unknown = m.id(*f.UnknownToken)
		if m.unknown == noToken {
			return nil, fmt.Errorf("unk_token %q is not in the vocab", *f.UnknownToken)
		}
	}
	for b := range m.fallback {
		m.fallback[b] = noToken
		if f.ByteFallback {
			m.fallback[b] = m.id(fmt.Sprintf("<0x%02X>", b))
		}
	}
	pairs, err := parseMerges(f.Merges)
	if err != nil {
		return nil, fmt.Errorf("the model's merges: %w", err)
	}
	return m, m.addMerges(pairs)
}

func (m *model) id(token string) int32 {
	if id, ok := m.vocab[token]; ok {
		return id
	}
	return noToken
}

// parseMerges reads either spelling: ["a", "b"] pairs or "a b" strings.
func parseMerges(data []byte) ([][2]string, error) {
	var pairs [][2]string
	if bytes.HasPrefix(bytes.TrimSpace(bytes.TrimPrefix(data, []byte("["))), []byte("[")) {
		err := json.Unmarshal(data, &pairs)
		return pairs, err
	}
	var lines []string
	if err := json.Unmarshal(data, &lines); err != nil {
		return nil, err
	}
	pairs = make([][2]string, 0, len(lines))
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			left, right, _ := strings.Cut(line, " ")
			pairs = append(pairs, [2]string{left, right})
		}
	}
	return pairs, nil
}

func (m *model) addMerges(pairs [][2]string) error {
	m.merges = make(map[uint64]merge, len(pairs))
	var both []byte
	for rank, pair := range pairs {
		both = append(append(both[:0], pair[0]...), pair[1]...)
		left, right := m.id(pair[0]), m.id(pair[1])
		id, ok := m.vocab[string(both)]
		if !ok || left == noToken || right == noToken || pair[0] == "" || pair[1] == "" {
			return fmt.Errorf("merge %d, of %q and %q, needs a token that is not in the vocab", rank+1, pair[0], pair[1])
		}
		m.merges[pairKey(left, right)] = merge{rank: int32(rank), id: id}
		m.joined[both[len(pair[0])-1]][pair[1][0]] = true
		m.mergesFallback = m.mergesFallback || bytes.Contains(both, []byte("<0x"))
	}
	return nil
}

// cutsSafely says whether cutting a word with nextUnjoined leaves its ids as they are.
// Llama-style tokenizers hand the model a whole text as one word; cut, it becomes
// short words that recur, and so come from the cache.
func (m *model) cutsSafely() bool {
	if m.byteLevel || m.ignoreMerges || m.mergesFallback {
		return false
	}
	for b, id := range m.fallback {
		// Unknown characters fuse or vanish, which would reach across a cut.
		if id == noToken && (b >= utf8.RuneSelf || m.id(string(rune(b))) == noToken) {
			return false
		}
	}
	return true
}

// nextUnjoined returns the first boundary between characters that no merge crosses.
func (m *model) nextUnjoined(text []byte) int {
	for at := 1; at < len(text); at++ {
		if !m.joined[text[at-1]][text[at]] && utf8.RuneStart(text[at]) {
			return at
		}
	}
	return len(text)
}

// byteLevelRune returns the printable character that spells b in a byte-level
// vocabulary: b itself if it prints, else the next free one from U+0100.
func byteLevelRune(b byte) rune {
	switch {
	case b <= ' ':
		return 0x100 + rune(b)
	case 0x7f <= b && b <= 0xa0:
		return 0x121 + rune(b-0x7f)
	case b == 0xad:
		return 0x143
	}
	return rune(b)
}
