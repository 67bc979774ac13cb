package replay

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	json "github.com/goccy/go-json"
	sse "github.com/tmaxmax/go-sse"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
)

// Limits on one reply.
const (
	MaxEventBytes = 4 << 20
	MaxEvents     = 2_000_000
)

// closeGrace is how long a server may take to close a reply after [DONE], if its connection is to be reused.
const closeGrace = 250 * time.Millisecond

var errTimeout = errors.New("the time limit passed")

// flight is a request that others may look at while it runs. Its times are taken
// under its lock, so whatever a reader finds missing happens later than the
// time that the reader took beforehand.
type flight struct {
	origin *time.Time
	asked  int64 // output tokens

	mu sync.Mutex
	Request
}

func (f *flight) update(change func(now time.Duration)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(time.Since(*f.origin))
}

func (f *flight) snapshot() Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.Request
}

// exchange sends a body and follows its reply. It calls ended as soon as the
// request has its status, and may call cancel, which must end ctx.
func (c *Client) exchange(ctx context.Context, f *flight, body []byte, cancel context.CancelFunc, ended func()) {
	f.update(func(now time.Duration) { f.Sent = now })
	reply, err := c.do(ctx, http.MethodPost, c.endpoint, body)
	if err == nil {
		defer reply.Close()
		err = f.follow(reply)
	}
	c.end(ctx, f, err)
	ended()
	if err == nil {
		defer time.AfterFunc(closeGrace, cancel).Stop()
		_, _ = io.Copy(io.Discard, reply) // failing only costs the connection
	}
}

// end gives the request its status. One that the probe itself cut off stays unfinished.
func (c *Client) end(ctx context.Context, f *flight, err error) {
	status, message, fault, code := metrics.OK, "", Fault(""), 0
	switch {
	case err == nil:
	case errors.Is(context.Cause(ctx), errTimeout):
		status, message = metrics.Timeout, errTimeout.Error()
	case ctx.Err() != nil:
		return
	default:
		status, message, fault = metrics.Failed, c.secrets.Brief(err.Error()), faultOf(err)
		if refusal, ok := errors.AsType[*statusError](err); ok {
			code = refusal.code
		}
		if code == http.StatusTooManyRequests {
			status = metrics.Rejected
		}
	}
	f.update(func(now time.Duration) {
		f.Status, f.Ended, f.Error, f.Fault, f.HTTPStatus = status, now, message, fault, code
	})
}

var errNoStream = errors.New("the reply is not a stream of events")

func faultOf(err error) Fault {
	if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.EADDRNOTAVAIL) {
		return ClientFault
	}
	if refusal, ok := errors.AsType[*statusError](err); ok {
		if code := refusal.code; code < 500 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests {
			return SetupFault
		}
		return ""
	}
	failure, ok := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if ok && failure.Op == "dial" || untrusted || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, errNoStream) {
		return SetupFault
	}
	return ""
}

// chunk is the part of a streamed event that matters, for either API.
type chunk struct {
	Object  string          `json:"object"`
	Error   json.RawMessage `json:"error"`
	Choices []struct {
		Text  string `json:"text"`
		Delta struct {
			Role             string            `json:"role"`
			Content          string            `json:"content"`
			Reasoning        string            `json:"reasoning"`
			ReasoningContent string            `json:"reasoning_content"`
			ToolCalls        []json.RawMessage `json:"tool_calls"`
		} `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		PromptTokens     int64 `json:"prompt_tokens"`
		CompletionTokens int64 `json:"completion_tokens"`
		Details          struct {
			CachedTokens *int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
}

// content reports whether the chunk carries generated text of any kind, and returns its finish reason.
func (c *chunk) content() (hasText bool, finish string) {
	if len(c.Choices) == 0 {
		return false, ""
	}
	choice := &c.Choices[0]
	delta := &choice.Delta
	return len(choice.Text)+len(delta.Content)+len(delta.Reasoning)+len(delta.ReasoningContent)+len(delta.ToolCalls) > 0, choice.FinishReason
}

// streamError returns an error that came under status 200, with the status that it stands for if that is a
// refusal. vLLM and SGLang give it as a code. TGI gives 422 for every error, so only its text tells.
func streamError(data string) error {
	var event struct {
		Code  int
		Error struct{ Code int }
	}
	_ = json.Unmarshal([]byte(data), &event) // an error of another shape has no code
	code := max(event.Code, event.Error.Code)
	switch {
	case strings.Contains(data, "Model is overloaded"):
		code = http.StatusTooManyRequests
	case strings.Contains(data, "Input validation error"):
		code = http.StatusUnprocessableEntity
	}
	if code/100 == 4 {
		return &statusError{code, data}
	}
	return fmt.Errorf("the stream reported %s", data)
}

// progress is what a stream has shown so far.
type progress struct {
	arrivals
	events   int
	counted  int64 // the server's own count of output tokens, or -1
	opened   bool  // some chunk has had a choice
	finished bool
}

// follow reads a reply to its end. It fails unless the server finished the reply.
func (f *flight) follow(reply io.Reader) error {
	p := progress{counted: -1, arrivals: arrivals{emptyFinish: Never}}
	for event, err := range sse.Read(reply, &sse.ReadConfig{MaxEventSize: MaxEventBytes}) {
		p.events++
		switch data := strings.TrimSpace(event.Data); {
		case errors.Is(err, bufio.ErrTooLong):
			return fmt.Errorf("an event is over the limit of %d bytes", MaxEventBytes)
		case err != nil:
			return fmt.Errorf("the stream broke off: %w", err)
		case p.events > MaxEvents:
			return fmt.Errorf("the stream is over the limit of %d events", MaxEvents)
		case event.Type == "error":
			return streamError(data)
		case data == "[DONE]":
			return f.finish(&p)
		case data != "" && (event.Type == "" || event.Type == "message" || data[0] == '{'): // not a named keep-alive
			if err := f.take(&p, data); err != nil {
				return err
			}
		}
	}
	switch {
	case p.events == 0:
		return errNoStream
	case !p.finished:
		return errors.New("the stream ended before the reply did")
	}
	return f.finish(&p)
}

func (f *flight) take(p *progress, data string) error {
	var c chunk
	if err := json.Unmarshal([]byte(data), &c); err != nil {
		return fmt.Errorf("an event is not a completion chunk: %s", data)
	}
	hasText, finish := c.content()
	if c.Object == "error" || len(c.Error) > 0 && string(c.Error) != "null" {
		return streamError(data)
	}
	if finish == "abort" || finish == "error" {
		return fmt.Errorf("the server ended the reply with the reason %q", finish)
	}
	hasChoice := len(c.Choices) > 0
	onlyRole := hasChoice && !p.opened && c.Choices[0].Delta.Role != "" && finish == ""
	f.update(func(now time.Duration) {
		if u := c.Usage; u != nil {
			p.counted, f.PromptTokens = u.CompletionTokens, u.PromptTokens
			if cached := u.Details.CachedTokens; cached != nil {
				f.CachedTokens = *cached
			}
		}
		if hasText || hasChoice && !onlyRole && !p.finished {
			p.add(now, hasText, finish != "")
		}
		// Until the reply ends, these are the best that it can turn out.
		if p.all.chunks > 0 {
			f.FirstToken, f.LastToken = p.all.first, max(p.all.first, p.text.last)
		}
		f.OutputTokens = max(p.text.chunks, p.counted)
		f.Full = f.Full || finish == "length" || p.text.chunks >= f.asked
	})
	p.opened = p.opened || hasChoice
	p.finished = p.finished || finish != ""
	return nil
}

func (f *flight) finish(p *progress) error {
	tokens, estimated := p.counted, p.counted <= 0
	if estimated {
		tokens = f.asked
	}
	came := p.of(tokens)
	// A chunk holds at least one token. If they all came at once, so did every token.
	together := came.together
	if together == came.chunks && !estimated {
		together = tokens
	}
	if came.chunks < tokens && p.emptyFinish != Never && (!estimated || f.Full) {
		came.add(p.emptyFinish)
	}
	if estimated {
		tokens = came.chunks
	}
	if came.chunks == 0 {
		return errors.New("the reply has no tokens")
	}
	f.update(func(time.Duration) {
		f.OutputTokens, f.Estimated = tokens, estimated
		f.FirstToken, f.LastToken, f.MaxGap, f.WithFirst = came.first, came.last, came.maxGap, max(0, together-1)
	})
	return nil
}
