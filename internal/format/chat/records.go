package chat

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
)

// conversationRecord is a record of LMSYS-Chat-1M, Chatbot Arena or ShareGPT.
type conversationRecord struct {
	ID             jsonscan.Scalar `json:"id"`
	ConversationID jsonscan.Scalar `json:"conversation_id"`
	QuestionID     jsonscan.Scalar `json:"question_id"`
	Time           jsonscan.Scalar `json:"tstamp"`
	Timestamp      jsonscan.Scalar `json:"timestamp"`
	Language       string          `json:"language"`

	Model         string    `json:"model"`
	Conversation  []message `json:"conversation"`
	Conversations []message `json:"conversations"`
	ModelA        string    `json:"model_a"`
	ModelB        string    `json:"model_b"`
	ConversationA []message `json:"conversation_a"`
	ConversationB []message `json:"conversation_b"`
}

// A dialogue is the messages of one model's conversation. side tells apart an Arena record's two.
type dialogue struct {
	side, model string
	messages    []message
}

func (r *conversationRecord) dialogues(format string) []dialogue {
	switch {
	case format == arena:
		return []dialogue{{"/a", r.ModelA, r.ConversationA}, {"/b", r.ModelB, r.ConversationB}}
	case r.Conversations != nil:
		return []dialogue{{"", r.Model, r.Conversations}}
	}
	return []dialogue{{"", r.Model, r.Conversation}}
}

// countOf reads a number of tokens; an empty one is unknown.
func countOf(name string, s jsonscan.Scalar) (int64, error) {
	if s == "" {
		return unknown, nil
	}
	n, err := cell.Point.Whole([]byte(s))
	if err != nil || n < 0 || n > math.MaxInt32 {
		return 0, fmt.Errorf("%s: %.40q is no count of tokens", name, s)
	}
	return n, nil
}

// A message has role and content, or in ShareGPT from and value. Its content is decoded only if it is needed.
type message struct {
	Role    string          `json:"role"`
	From    string          `json:"from"`
	Content json.RawMessage `json:"content"`
	Value   json.RawMessage `json:"value"`
}

func (m *message) isFrom(roles ...string) bool {
	return slices.Contains(roles, strings.ToLower(strings.TrimSpace(cmp.Or(m.Role, m.From))))
}

func (m *message) isReply() bool {
	return m.isFrom("assistant", "gpt", "chatgpt", "bard", "bing", "model", "bot")
}

func (m *message) isInstruction() bool { return m.isFrom("system", "developer") }

// text returns the content: a string, null, or a list of parts.
func (m *message) text(seen *remarks) (text string, err error) {
	raw := m.Content
	if raw == nil {
		raw = m.Value
	}
	if len(raw) == 0 {
		if !m.isReply() { // a reply may be a tool call alone
			return "", errors.New("a message has no content or value")
		}
		return "", nil
	}
	if raw[0] != '[' {
		if json.Unmarshal(raw, &text) != nil {
			return "", fmt.Errorf("a message's content, %.40s, is not text", raw)
		}
		return text, nil
	}
	var parts []struct {
		Text *string `json:"text"`
	}
	if json.Unmarshal(raw, &parts) != nil {
		return "", fmt.Errorf("a message's content, %.40s, is neither text nor a list of parts", raw)
	}
	var joined strings.Builder
	for _, part := range parts {
		if part.Text == nil {
			seen[notText]++
		} else {
			joined.WriteString(*part.Text)
		}
	}
	return joined.String(), nil
}

// batchRecord is a line of an OpenAI batch's input, with a body, or of its output, with a response.
type batchRecord struct {
	ID   jsonscan.Scalar `json:"custom_id"`
	Body *struct {
		Model               string          `json:"model"`
		Messages            []message       `json:"messages"`
		Prompt              json.RawMessage `json:"prompt"`
		Instructions        json.RawMessage `json:"instructions"`
		Input               json.RawMessage `json:"input"`
		MaxTokens           jsonscan.Scalar `json:"max_tokens"`
		MaxCompletionTokens jsonscan.Scalar `json:"max_completion_tokens"`
		MaxOutputTokens     jsonscan.Scalar `json:"max_output_tokens"`
	} `json:"body"`
	Response struct {
		Body struct {
			Model string `json:"model"`
			Usage *struct {
				Prompt     jsonscan.Scalar `json:"prompt_tokens"`
				Completion jsonscan.Scalar `json:"completion_tokens"`
				Input      jsonscan.Scalar `json:"input_tokens"`
				Output     jsonscan.Scalar `json:"output_tokens"`
			} `json:"usage"`
		} `json:"body"`
	} `json:"response"`
}

// prompt returns the messages of a request to the chat, completions or responses API.
func (r *batchRecord) prompt() ([]message, error) {
	messages := r.Body.Messages
	for _, raw := range []json.RawMessage{r.Body.Instructions, r.Body.Prompt, r.Body.Input} {
		var list []message
		switch {
		case len(raw) == 0 || string(raw) == "null":
		case raw[0] != '[':
			list = []message{{Content: raw}}
		case json.Unmarshal(raw, &list) != nil:
			return nil, errors.New("the body has several prompts, or token ids; only one text or a list of messages is read")
		}
		messages = append(messages, list...)
	}
	if len(messages) == 0 {
		return nil, errors.New("the body has no messages, prompt or input")
	}
	return messages, nil
}
