package serve

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"

	json "github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

const (
	// blockTokens is the unit in which prompts share the prefix cache, as in vLLM.
	blockTokens = 16
	// defaultMaxTokens is what the completions API generates unless told otherwise.
	defaultMaxTokens = 16
)

// completionRequest is the part of a request that affects timing, for either API.
type completionRequest struct {
	Prompt   json.RawMessage `json:"prompt"`
	Messages []struct {
		Content json.RawMessage `json:"content"`
	} `json:"messages"`
	MaxTokens           *int64 `json:"max_tokens"`
	MaxCompletionTokens *int64 `json:"max_completion_tokens"`
	N                   *int   `json:"n"`
	Stream              bool   `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

// simulated returns the request as the simulator sees it. Each word of a text is a token.
func (c *completionRequest) simulated(chat bool, maxModelLen int64, seed maphash.Seed) (sim.Request, error) {
	p := promptHash{}
	p.hash.SetSeed(seed)
	if err := c.readPrompt(chat, &p); err != nil {
		return sim.Request{}, err
	}
	output := *cmp.Or(c.MaxCompletionTokens, c.MaxTokens, new(int64(defaultMaxTokens)))
	switch {
	case c.N != nil && *c.N != 1:
		return sim.Request{}, errors.New("n must be 1")
	case p.tokens == 0:
		return sim.Request{}, errors.New("the prompt is empty")
	case output < 1:
		return sim.Request{}, errors.New("max_tokens must be at least 1")
	case output > maxModelLen-p.tokens:
		return sim.Request{}, fmt.Errorf("%d prompt and %d output tokens exceed the context of %d", p.tokens, output, maxModelLen)
	}
	return sim.Request{InputTokens: int32(p.tokens), OutputTokens: int32(output), Blocks: p.blocks}, nil
}

func (c *completionRequest) readPrompt(chat bool, p *promptHash) error {
	if !chat {
		if ids, isList := bytes.CutPrefix(c.Prompt, []byte("[")); isList && !bytes.ContainsAny(ids, `"[{.-aeE`) {
			for id := range bytes.FieldsFuncSeq(ids, func(r rune) bool { return r < '0' || r > '9' }) {
				p.add(string(id))
			}
			return nil
		}
		if !p.addText(c.Prompt) {
			return errors.New("prompt must be one text or one list of token ids")
		}
		return nil
	}
	for _, message := range c.Messages {
		var parts []struct {
			Text json.RawMessage `json:"text"`
		}
		if !p.addText(message.Content) && len(message.Content) > 0 && json.Unmarshal(message.Content, &parts) != nil {
			return errors.New("a message's content must be a text or a list of parts")
		}
		for _, part := range parts {
			p.addText(part.Text)
		}
	}
	return nil
}

// promptHash counts a prompt's tokens, and names each full block by all that leads up to its end.
type promptHash struct {
	hash   maphash.Hash
	tokens int64
	blocks []int64
}

func (p *promptHash) add(token string) {
	p.hash.WriteString(token)
	p.hash.WriteByte(' ')
	p.tokens++
	if p.tokens%blockTokens == 0 {
		p.blocks = append(p.blocks, int64(p.hash.Sum64()>>1))
	}
}

// addText adds the words of a JSON string, and reports whether it was one.
func (p *promptHash) addText(raw json.RawMessage) bool {
	var text string
	if len(raw) == 0 || json.Unmarshal(raw, &text) != nil {
		return false
	}
	for word := range strings.FieldsSeq(text) {
		p.add(word)
	}
	return true
}
