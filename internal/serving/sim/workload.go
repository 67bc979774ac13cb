package sim

import (
	"context"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
)

// Request is one row of a trace.
type Request struct {
	Arrival                   time.Duration
	InputTokens, OutputTokens int32
	// Session numbers conversations from 1, densely. It is 0 for a request on its own.
	Session int32
	// Blocks names the prompt's consecutive pieces of Workload.BlockTokens tokens; the last may be
	// shorter. Prompts share their leading equal ids. The simulation keeps the slice.
	Blocks []int64
}

// Header is a Request without its Blocks. With no more than four fields, it stays in registers.
type Header struct {
	Arrival                            time.Duration
	InputTokens, OutputTokens, Session int32
}

func (r *Request) header() Header { return Header{r.Arrival, r.InputTokens, r.OutputTokens, r.Session} }

// Requests is a trace in order of arrival. It is an interface so that a long one need not be copied out of its table.
type Requests interface {
	Len() int
	At(i int) Header
	Blocks(i int) intlist.List
}

// List is the Requests in a slice.
type List []Request

// Len implements Requests.
func (l List) Len() int { return len(l) }

// At implements Requests.
func (l List) At(i int) Header { return l[i].header() }

// Blocks implements Requests.
func (l List) Blocks(i int) intlist.List { return intlist.Of(l[i].Blocks) }

// Workload is a trace and the way that clients send it. A simulation does not change it.
type Workload struct {
	// Requests is nil if all are to come from Submit.
	Requests    Requests
	BlockTokens int
	// Concurrency, if above 0, ignores arrival times and keeps this many clients busy.
	Concurrency int
	// Timeout, if above 0, is how long a client waits before it abandons a request.
	Timeout time.Duration
	// ChainTurns holds each turn of a session until its think time after the one before has ended.
	ChainTurns bool

	// These have an entry for each request, or are nil if all would be 0.
	ThinkTimes []time.Duration
	// Priorities are from 0, which is the most urgent.
	Priorities []int32
	// CachedTokens is how much of each prompt a log says was cached. It stands in for Blocks where a request has none.
	CachedTokens []int32
}

// Status is how a request ended.
type Status uint8

// Every request ends in exactly one of these.
const (
	// Unfinished requests were stuck, or had not ended when the simulation was stopped.
	Unfinished Status = iota
	OK
	// Rejected requests are longer than MaxModelLen, or have no prompt or no output.
	Rejected
	// TimedOut requests were abandoned by their client.
	TimedOut
)

// Outcome is what happened to a request. Its times are on the simulation's clock.
type Outcome struct {
	// Due is when the client sent it: its arrival, unless it waited for a turn or a free client.
	Due time.Duration
	// FirstToken is only meaningful when Status is OK.
	FirstToken, End time.Duration
	// CachedTokens is how much of the prompt was found in the prefix cache.
	CachedTokens int32
	// The replicas that ran it, numbered from 0 through the main pool and then the decode pool.
	// They are Unplaced if it was rejected, or timed out before any replica was serving.
	PrefillReplica, DecodeReplica int32
	Status                        Status
}

// Unplaced stands for no replica.
const Unplaced = -1

// Totals describe a simulation as a whole.
type Totals struct {
	Preemptions int64
	// Backlog is the number of waiting requests at the last arrival if the queue was still growing then, else 0.
	Backlog int
	// Span runs to the end of the latest request.
	Span time.Duration
	// MeanReplicas and PeakReplicas count those of the main pool that were paid for during the Span.
	MeanReplicas float64
	PeakReplicas int
}

// Result is a finished simulation.
type Result struct {
	// Outcomes has one entry for each request, in the workload's order.
	Outcomes []Outcome
	Totals
}

// Run simulates a workload to its end.
func Run(ctx context.Context, c Config, w *Workload) (Result, error) {
	outcomes := make([]Outcome, w.Requests.Len())
	s, err := New(c, w, Observer{Ended: func(id int, o Outcome) { outcomes[id] = o }})
	if err != nil {
		return Result{}, err
	}
	if err := s.Advance(ctx, Never); err != nil {
		return Result{}, err
	}
	return Result{outcomes, s.Totals()}, nil
}
