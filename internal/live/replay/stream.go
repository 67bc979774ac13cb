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
	status, message, fault := metrics.OK, "", Fault("")
	switch {
	case err == nil:
	case errors.Is(context.Cause(ctx), errTimeout):
		status, message = metrics.Timeout, errTimeout.Error()
	case ctx.Err() != nil:
		return
	default:
		status, message, fault = metrics.Failed, c.secrets.Brief(err.Error()), faultOf(err)
		if refusal, ok := errors.AsType[*statusError](err); ok && refusal.code == http.StatusTooManyRequests {
			status = metrics.Rejected
		}
	}
	f.update(func(now time.Duration) { f.Status, f.Ended, f.Error, f.Fault = status, now, message, fault })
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

// content returns how many bytes of generated text of any kind the chunk carries, and its finish reason.
func (c *chunk) content() (size int, finish string) {
	if len(c.Choices) == 0 {
		return 0, ""
	}
	choice := &c.Choices[0]
	delta := &choice.Delta
	size = len(choice.Text) + len(delta.Content) + len(delta.Reasoning) + len(delta.ReasoningContent)
	for _, call := range delta.ToolCalls {
		size += len(call)
	}
	return size, choice.FinishReason
}

// progress is what a stream has shown so far.
type progress struct {
	events   int
	chunks   int64
	bytes    int64 // of generated text
	counted  int64 // the server's own count of output tokens, or -1
	finished bool
}

// follow reads a reply to its end. It fails unless the server finished the reply.
func (f *flight) follow(reply io.Reader) error {
	p := progress{counted: -1}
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
			return fmt.Errorf("the stream reported %s", data)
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
	size, finish := c.content()
	tokens := size > 0
	p.bytes += int64(size)
	if c.Object == "error" || len(c.Error) > 0 && string(c.Error) != "null" {
		return fmt.Errorf("the stream reported %s", data)
	}
	if finish == "abort" || finish == "error" {
		return fmt.Errorf("the server ended the reply with the reason %q", finish)
	}
	f.update(func(now time.Duration) {
		if u := c.Usage; u != nil {
			// A token may have no text, such as part of a character. A running count gives it away.
			tokens = tokens || p.counted >= 0 && u.CompletionTokens > p.counted && len(c.Choices) > 0 && !p.finished
			p.counted, f.PromptTokens = u.CompletionTokens, u.PromptTokens
			if cached := u.Details.CachedTokens; cached != nil {
				f.CachedTokens = *cached
			}
		}
		if tokens {
			p.chunks++
			if p.chunks == 1 {
				f.FirstToken = now
			} else {
				f.MaxGap = max(f.MaxGap, now-f.LastToken)
			}
			f.LastToken = now
		} else if finish != "" && f.FirstToken == Never { // no token had any text
			f.FirstToken, f.LastToken = now, now
		}
		p.finished = p.finished || finish != ""
		f.OutputTokens = max(p.chunks, p.counted)
		f.Full = f.Full || finish == "length" || p.chunks >= f.asked
	})
	return nil
}

func (f *flight) finish(p *progress) error {
	tokens, estimated := p.counted, p.counted <= 0
	if estimated {
		tokens = p.chunks
	}
	if tokens == 0 || f.FirstToken == Never {
		return errors.New("the reply has no tokens")
	}
	f.update(func(time.Duration) {
		f.OutputTokens, f.Estimated = tokens, estimated
		// A server also says "length" at a cap of its own. A token takes at least a byte.
		f.Full = f.Full && (!estimated || p.bytes >= f.asked)
	})
	return nil
}
