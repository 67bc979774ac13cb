package replay

import (
	"math/rand/v2"
	"strconv"

	json "github.com/goccy/go-json"
)

const (
	// Token ids come from a range that every real vocabulary has, above its control tokens: Mistral's run to 999.
	firstTokenID = 1024
	lowTokenID   = 256
	tokenIDs     = 256
	// letters are the words of a text prompt: after a space, each is one token in the common tokenizers.
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// prompt describes what one request asks for.
type prompt struct {
	inputTokens, outputTokens int64
	blocks                    []int64
	blockTokens               int64
	// salt is shared by a probe's requests, and own tells this one from the others.
	salt, own uint64
}

// symbol returns the token at a position, as a number below size. It depends only
// on the salt and on the block that the position is in, so equal blocks are equal
// text. A block's first token is its id, so that neighbouring ids share nothing.
func (p *prompt) symbol(position int64, size uint64) uint64 {
	source, offset := ^p.own, position
	if len(p.blocks) > 0 && position/p.blockTokens < int64(len(p.blocks)) {
		source, offset = uint64(p.blocks[position/p.blockTokens]), position%p.blockTokens
	}
	if offset == 0 {
		return (source + p.salt) % size
	}
	return rand.NewPCG(source^p.salt, uint64(offset)).Uint64() % size
}

// ruler converts words to a server's tokens.
type ruler struct {
	overhead float64 // what the server adds: a start token, a chat template
	perWord  float64
}

// sharedFields returns the opening of a request body, up to a comma.
func sharedFields(target Target) ([]byte, error) {
	fields := map[string]any{"stream": true, "stream_options": map[string]bool{"include_usage": true}, "ignore_eos": true}
	if target.Model != "" {
		fields["model"] = target.Model
	}
	for name, value := range target.Body {
		fields[name] = value
		if string(value) == "null" || value == nil {
			delete(fields, name)
		}
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return append(text[:len(text)-1], ','), nil
}

// body returns the request for a prompt, with its words counted by r.
func (c *Client) body(p *prompt, r ruler) []byte {
	const bytesPerToken, framing = 5, 128
	body := append(make([]byte, 0, len(c.fields)+framing+bytesPerToken*int(p.inputTokens)), c.fields...)
	limits := []string{"max_tokens", "min_tokens"}
	if value, given := c.target.Body["max_tokens"]; c.dialect.completionLimit || given && value == nil {
		limits[0] = "max_completion_tokens"
	}
	if c.dialect.noMinTokens {
		limits = limits[:1]
	}
	for _, name := range limits {
		if _, replaced := c.target.Body[name]; !replaced {
			body = append(strconv.AppendInt(append(body, `"`+name+`":`...), p.outputTokens, 10), ',')
		}
	}
	switch {
	case c.target.API == Chat:
		return append(p.appendWords(append(body, `"messages":[{"role":"user","content":"`...), r), `"}]}`...)
	case c.target.Text:
		return append(p.appendWords(append(body, `"prompt":"`...), r), `"}`...)
	}
	first := uint64(firstTokenID)
	if c.dialect.lowIDs {
		first = lowTokenID
	}
	body = append(body, `"prompt":[`...)
	for position := range p.inputTokens {
		body = append(strconv.AppendUint(body, first+p.symbol(position, tokenIDs), 10), ',')
	}
	return append(body[:len(body)-1], "]}"...)
}

// appendWords writes at least one word. The server's own tokens take the place of
// the first ones, so blocks end where the trace says.
func (p *prompt) appendWords(text []byte, r ruler) []byte {
	words := max(1, int((float64(p.inputTokens)-r.overhead)/r.perWord+0.5))
	for word := range words {
		position := int64(r.overhead + float64(word)*r.perWord)
		text = append(text, letters[p.symbol(position, uint64(len(letters)))], ' ')
	}
	return text[:len(text)-1]
}
