package replay

import (
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
)

// Never is the time of something that did not happen.
const Never time.Duration = -1

// Fault says who is to blame for a failed request.
type Fault string

// The faults. The zero Fault is the server's, under load.
const (
	// SetupFault is a server that is not there, or that refuses such requests at any load.
	SetupFault Fault = "setup"
	// ClientFault is this machine running out of sockets.
	ClientFault Fault = "client"
)

// Request is what happened to one request. Times run from the start of its
// probe. Its JSON form is a line of a stored measurement.
type Request struct {
	Status metrics.Status `json:"status"`
	Due    time.Duration  `json:"due_ns"`
	// Ready is when the request could be sent: Due, or later if it waited for a slot.
	Ready time.Duration `json:"ready_ns"`
	// Sent is when it was handed to the HTTP client. Connecting counts as the server's time.
	Sent       time.Duration `json:"sent_ns"`
	FirstToken time.Duration `json:"first_token_ns"`
	LastToken  time.Duration `json:"last_token_ns"`
	Ended      time.Duration `json:"ended_ns"`
	// MaxGap is the longest wait between two chunks of tokens.
	MaxGap time.Duration `json:"max_gap_ns"`
	// WithFirst counts the further tokens that came together with the first, as through a proxy that buffers.
	WithFirst int64 `json:"with_first,omitempty"`

	// OutputTokens is the server's count or, if Estimated, the number of chunks. Until the reply ends it is a count so far.
	OutputTokens int64 `json:"output_tokens"`
	Estimated    bool  `json:"estimated,omitempty"`
	// Full says that the server has sent all that was asked: it sent as many chunks, or said so.
	Full bool `json:"full,omitempty"`
	// PromptTokens is the server's count, or 0. CachedTokens is how many of them it had cached, or -1.
	PromptTokens int64 `json:"prompt_tokens"`
	CachedTokens int64 `json:"cached_tokens"`

	Error string `json:"error,omitempty"`
	Fault Fault  `json:"fault,omitempty"`
	// HTTPStatus is that of a refusal.
	HTTPStatus int `json:"http_status,omitempty"`
}

func unsent() Request {
	return Request{Due: Never, Ready: Never, Sent: Never, FirstToken: Never, LastToken: Never, Ended: Never, CachedTokens: -1}
}

// lag returns how late the client itself was in sending the request, or Never if its turn has not come.
func (r Request) lag() time.Duration {
	switch {
	case r.Sent != Never:
		return r.Sent - r.Ready
	case r.Status == metrics.Timeout && r.Ready != Never: // too late to send at all
		return r.Ended - r.Ready
	}
	return Never
}

// abandoned reports whether the server may still be working on the request.
func (r Request) abandoned() bool {
	return r.Sent != Never && (r.Status == metrics.Unfinished || r.Status == metrics.Timeout)
}

// buffered reports whether so much of a complete reply came at once that its times do not show the server's pace.
func (r Request) buffered() bool {
	if r.Status != metrics.OK || r.OutputTokens < 2 {
		return false
	}
	gaps := r.OutputTokens - 1
	return float64(r.WithFirst) > (1-deliveredShare)*float64(gaps) || r.LastToken-r.FirstToken < time.Duration(gaps)*sameRead
}

// slowestTPOT returns, in milliseconds, the highest that the server's TPOT can have been for a buffered reply.
func (r Request) slowestTPOT() float64 {
	later := r.OutputTokens - 1 - r.WithFirst
	if streamed := r.LastToken - r.FirstToken; later > 0 && streamed >= time.Duration(later)*sameRead {
		return metrics.Milliseconds(streamed) / float64(later)
	}
	return metrics.Milliseconds(r.LastToken-r.Sent) / float64(r.OutputTokens-1)
}

// record puts the request in row i of o as it stood at the time now. If excused,
// its times leave out the client's lag, so that only the server is judged.
func (r Request) record(o *metrics.Outcomes, i int, asked int64, now time.Duration, excused bool) {
	due := r.Due
	if excused {
		due += max(0, r.lag())
	}
	if r.OutputTokens > asked { // a server that ignores max_tokens may yet bring its TPOT down to anything
		asked = MaxTokens
	}
	switch {
	case r.Status == metrics.OK:
		o.Complete(i, due, r.FirstToken, r.LastToken, r.OutputTokens)
	case r.Status != metrics.Unfinished:
		o.Miss(i, due.Seconds(), r.Status)
	case r.Due == Never || now < due:
	case r.Sent == Never && r.Ready != Never && excused: // the client's turn
		o.InFlight(i, due, r.Ready, r.Ready, asked)
	case r.FirstToken == Never:
		o.InFlight(i, due, now, now, asked)
	case r.Full:
		o.InFlight(i, due, r.FirstToken, r.LastToken, asked)
	default:
		o.InFlight(i, due, r.FirstToken, max(now, r.FirstToken), asked)
	}
}

// requestsOf gives recorded requests the form in which a probe in progress shows its own.
func requestsOf(requests []Request) func(int) Request {
	return func(i int) Request { return requests[i] }
}

// Recording is the raw result of one probe. Its JSON form is the head of a stored measurement.
type Recording struct {
	Date time.Time `json:"date"`
	// Elapsed is how long the probe held the server.
	Elapsed time.Duration `json:"elapsed_ns"`
	// Planned is the length of the trace, and Stopped says that the probe ended early.
	Planned int  `json:"planned"`
	Stopped bool `json:"stopped"`
	// Requests are the trace's first, up to the last that was due before the end.
	Requests []Request `json:"-"`
	// textOnly is set for format 1, which did not time tokens that have no text.
	textOnly bool
}
