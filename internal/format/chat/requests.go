package chat

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/traffic/tokenizer"
)

// MaxPromptIDs bounds the ids kept from one file, which take 12 bytes each at the peak.
// The first prompts of a million chats have some 70 million.
const MaxPromptIDs = 100_000_000

// ErrNoTokenizer is the fault of a file of text, read with no way to count its tokens.
var ErrNoTokenizer = errors.New("the file holds text, not token counts; set tokenizer to the model's tokenizer.json, or chars_per_token for an estimate")

var errTooManyIDs = fmt.Errorf("the prompts have more token ids than the limit of %d; load less, or turn token_ids off", MaxPromptIDs)

// isFatal recognises a fault of the options, which dropping a record does not mend.
func isFatal(err error) bool { return errors.Is(err, ErrNoTokenizer) || errors.Is(err, errTooManyIDs) }

// unknown is a count that a record does not give.
const unknown = -1

type request struct {
	id, session, model, language string
	line                         int
	turn                         int64
	arrival                      int64 // in nanoseconds
	timed                        bool
	input, output                int64
	promptIDs                    []int32
}

// A counter turns records into requests, for one goroutine.
type counter struct {
	options       Options
	encoder       *tokenizer.Encoder
	before, after []int32 // the special tokens, if they count
	clock         cell.Clock
	history       []int32 // the ids of a conversation so far
	heard         int     // its tokens, also where they are estimated
	keptIDs       int
}

func newCounter(options Options) *counter {
	c := &counter{options: options, clock: cell.Clock{Decimal: cell.Point}}
	if t := options.Tokenizer; t != nil {
		c.encoder = t.NewEncoder()
		if options.SpecialTokens {
			c.before, c.after = t.Special()
		}
	}
	return c
}

// requests reads a record, which is known by its number if it has no id.
func (c *counter) requests(record jsonscan.Record, format string, number int64, seen *remarks) (requests []request, err error) {
	base := request{id: strconv.FormatInt(number, 10), line: record.Line}
	if format == openAIBatch {
		var r batchRecord
		if err := record.DecodeBounded(&r); err != nil {
			return nil, err
		}
		err = c.batchRequest(&r, &base, seen)
		requests = []request{base}
	} else {
		var r conversationRecord
		if err := record.DecodeBounded(&r); err != nil {
			return nil, err
		}
		requests, err = c.conversationRequests(&r, format, base, seen)
	}
	if err != nil {
		return nil, record.Errorf("%w", err)
	}
	return requests, nil
}

func (c *counter) conversationRequests(r *conversationRecord, format string, base request, seen *remarks) (requests []request, err error) {
	id := string(cmp.Or(r.ConversationID, r.QuestionID, r.ID, jsonscan.Scalar(base.id)))
	base.language = r.Language
	if text := cmp.Or(r.Time, r.Timestamp); text != "" {
		base.arrival, err = c.parseTime(text)
		if err != nil {
			return nil, err
		}
		base.timed = true
	}
	for _, d := range r.dialogues(format) {
		base.id, base.model = id+d.side, d.model
		exchanges, err := c.exchanges(d.messages, base, seen)
		if err != nil {
			return nil, err
		}
		if len(exchanges) == 0 {
			seen[noExchange]++
		}
		requests = append(requests, exchanges...)
	}
	return requests, nil
}

func (c *counter) parseTime(text jsonscan.Scalar) (int64, error) {
	c.clock.Unit = c.options.TimeUnit
	t, err := c.clock.Parse([]byte(text))
	if errors.Is(err, cell.ErrAmbiguousUnit) {
		c.clock.Unit = time.Second
		t, err = c.clock.Parse([]byte(text))
	}
	if err != nil {
		return 0, fmt.Errorf("the time %.40q %w", text, err)
	}
	return t, nil
}

// exchanges makes a request of each reply that answers a user. Its prompt is all the messages before it.
func (c *counter) exchanges(messages []message, base request, seen *remarks) (requests []request, err error) {
	c.history, c.heard = c.history[:0], 0
	asked := false
	for i := range messages {
		m := &messages[i]
		prompt := c.heard
		if err := c.hear(m, seen); err != nil {
			return nil, err
		}
		if !m.isReply() {
			asked = asked || !m.isInstruction()
			continue
		}
		if !asked {
			continue
		}
		q := base
		q.output = int64(len(c.before) + c.heard - prompt + len(c.after))
		if err := c.setPrompt(&q, prompt); err != nil {
			return nil, err
		}
		if !c.options.AllTurns {
			return []request{q}, nil
		}
		q.session, q.turn = base.id, int64(len(requests))
		q.id += "/" + strconv.Itoa(len(requests))
		requests, asked = append(requests, q), false
	}
	return requests, nil
}

// hear adds a message to the history.
func (c *counter) hear(m *message, seen *remarks) error {
	if c.encoder == nil && c.options.CharsPerToken <= 0 {
		return ErrNoTokenizer
	}
	text, err := m.text(seen)
	if err != nil {
		return err
	}
	if c.encoder == nil {
		seen[estimated]++
		c.heard += int(math.Ceil(float64(utf8.RuneCountInString(text)) / c.options.CharsPerToken))
		return nil
	}
	ids, err := c.encoder.Encode(text)
	c.history, c.heard = append(c.history, ids...), c.heard+len(ids)
	return err
}

// setPrompt takes the first tokens of the history.
func (c *counter) setPrompt(q *request, tokens int) error {
	q.input = int64(len(c.before) + tokens + len(c.after))
	if !c.options.TokenIDs {
		return nil
	}
	c.keptIDs += int(q.input)
	if c.keptIDs > MaxPromptIDs {
		return errTooManyIDs
	}
	q.promptIDs = slices.Concat(c.before, c.history[:tokens], c.after)
	return nil
}

func (c *counter) batchRequest(r *batchRecord, q *request, seen *remarks) (err error) {
	q.id = cmp.Or(string(r.ID), q.id)
	if r.Body == nil {
		if c.options.TokenIDs {
			return errors.New("a batch's output has no prompts to take token_ids from")
		}
		reply := &r.Response.Body
		q.model = reply.Model
		if reply.Usage == nil { // a failure, which traces record as no tokens
			return nil
		}
		q.input, err = countOf("usage", cmp.Or(reply.Usage.Prompt, reply.Usage.Input, "0"))
		if err != nil {
			return err
		}
		q.output, err = countOf("usage", cmp.Or(reply.Usage.Completion, reply.Usage.Output, "0"))
		return err
	}

	q.model = r.Body.Model
	messages, err := r.prompt()
	if err != nil {
		return err
	}
	c.history, c.heard = c.history[:0], 0
	for i := range messages {
		if err := c.hear(&messages[i], seen); err != nil {
			return err
		}
	}
	q.output, err = countOf("max_tokens", cmp.Or(r.Body.MaxCompletionTokens, r.Body.MaxOutputTokens, r.Body.MaxTokens))
	if err != nil {
		return err
	}
	if q.output == unknown {
		seen[uncapped]++
	} else {
		seen[capped]++
	}
	return c.setPrompt(q, c.heard)
}
