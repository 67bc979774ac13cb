// Package metrics defines latency, throughput and the SLO verdict once, for
// simulated, replayed and imported requests alike.
//
// Times run from when a request was due. Every offered request counts: one that
// is not OK misses the SLO and ranks as infinitely slow. Fill an [Outcomes],
// take its [Outcomes.Figures] for the results row, and let [Judge.Apply] add the verdict.
package metrics

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Status is how a request ended.
type Status uint8

// The statuses. A request is Unfinished until it is given another.
const (
	Unfinished Status = iota
	OK
	Failed
	Timeout
	Rejected
)

func statusNames() []string { return []string{"unfinished", "ok", "failed", "timeout", "rejected"} }

func (s Status) String() string { return statusNames()[s] }

// ParseStatus is the inverse of Status.String.
func ParseStatus(name string) (Status, bool) {
	i := slices.Index(statusNames(), name)
	return Status(max(i, 0)), i >= 0
}

// MarshalText writes the status by name.
func (s Status) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (s *Status) UnmarshalText(name []byte) error {
	status, ok := ParseStatus(string(name))
	if !ok {
		return fmt.Errorf("unknown status %q", name)
	}
	*s = status
	return nil
}

// Latencies holds three figures per request, in milliseconds. NaN is no figure.
type Latencies struct{ TTFT, TPOT, E2E []float64 }

// Outcomes holds what happened to each offered request, by its row in the
// trace. Goroutines may record different requests at once; anything else needs
// exclusive use. Reusing one Outcomes for many runs avoids all allocation.
type Outcomes struct {
	Status []Status
	// DueS is when the request was due, in seconds from any origin, or NaN.
	DueS []float64
	// OutputTokens counts the tokens that an OK request received.
	OutputTokens []int64
	// Latencies are final for an OK request and lower bounds for an unfinished one.
	Latencies
	// Baseline, if set, holds each request's latencies on an unloaded server,
	// and adds the measures ttft_slowdown, tpot_slowdown and e2e_slowdown.
	Baseline *Latencies

	views   [maxMeasures][]float64 // the columns that conditions read
	ranking []float64              // the values that percentiles reorder
}

// NewOutcomes returns the outcomes of n unfinished requests.
func NewOutcomes(n int) *Outcomes {
	o := new(Outcomes)
	o.Reset(n)
	return o
}

// Reset makes o hold n unfinished requests. It keeps the Baseline.
func (o *Outcomes) Reset(n int) {
	o.Status, o.OutputTokens = resized(o.Status, n), resized(o.OutputTokens, n)
	clear(o.Status)
	clear(o.OutputTokens)
	if cap(o.DueS) < n { // One allocation is more often large enough for huge pages.
		all := table.Slots[float64](4 * n)
		o.DueS, o.TTFT, o.TPOT, o.E2E = all[:n:n], all[n:2*n:2*n], all[2*n:3*n:3*n], all[3*n:]
	}
	for _, column := range []*[]float64{&o.DueS, &o.TTFT, &o.TPOT, &o.E2E} {
		values := resized(*column, n)
		for i := range values {
			values[i] = math.NaN()
		}
		*column = values
	}
}

// resized keeps no value.
func resized[T any](values []T, n int) []T {
	if cap(values) < n {
		return table.Slots[T](n)
	}
	return values[:n]
}

// Len returns the number of offered requests.
func (o *Outcomes) Len() int { return len(o.Status) }

// Milliseconds converts a duration to the unit of latencies.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Seconds converts a duration to the unit of arrivals.
func Seconds(d time.Duration) float64 { return float64(d) / float64(time.Second) }

// FromSeconds is the inverse of Seconds, to the nearest nanosecond.
func FromSeconds(s float64) time.Duration { return time.Duration(math.Round(s * float64(time.Second))) }

// TPOT returns the time per output token after the first, or NaN for a reply of one token.
func TPOT(ttftMs, e2eMs float64, outputTokens int64) float64 {
	if outputTokens < 2 {
		return math.NaN()
	}
	return (e2eMs - ttftMs) / float64(outputTokens-1)
}

// Complete records a success from the times of its first and last token, on the same clock as due.
func (o *Outcomes) Complete(i int, due, first, last time.Duration, outputTokens int64) {
	o.CompleteMs(i, Seconds(due), Milliseconds(first-due), Milliseconds(last-due), outputTokens)
}

// CompleteMs records a success from its latencies. A figure that is unknown is NaN.
func (o *Outcomes) CompleteMs(i int, dueS, ttftMs, e2eMs float64, outputTokens int64) {
	o.Status[i], o.DueS[i], o.OutputTokens[i] = OK, dueS, outputTokens
	o.TTFT[i], o.TPOT[i], o.E2E[i] = ttftMs, TPOT(ttftMs, e2eMs, outputTokens), e2eMs
}

// Miss records a request that ended without a full reply.
func (o *Outcomes) Miss(i int, dueS float64, status Status) {
	o.Status[i], o.DueS[i] = status, dueS
}

// InFlight records, for [Judge.Doomed], the best that an unfinished request can
// still do at the time now. Until its first token has come, pass now as first.
func (o *Outcomes) InFlight(i int, due, first, now time.Duration, outputTokens int64) {
	o.Complete(i, due, first, now, outputTokens)
	o.Status[i] = Unfinished
}

// Columns returns status, the latencies and any slowdowns as new columns, to be
// added to the trace's. The figures of a request that is not OK are null.
func (o *Outcomes) Columns() []*table.Column {
	codes := make([]int32, o.Len())
	for i, s := range o.Status {
		codes[i] = int32(s)
	}
	columns := []*table.Column{table.NewCoded("status", codes, statusNames())}
	for _, m := range o.measures() {
		values, null := make([]float64, o.Len()), make([]bool, o.Len())
		for i := range values {
			if v := m.at(i); o.Status[i] == OK && !math.IsNaN(v) {
				values[i] = v
			} else {
				null[i] = true
			}
		}
		columns = append(columns, table.NewFloats(m.name, values).WithNulls(null))
	}
	return columns
}

// Table returns the outcomes table: the trace's columns, config, and [Outcomes.Columns].
func (o *Outcomes) Table(trace *table.Table, config string) *table.Table {
	return trace.With(table.NewCoded("config", make([]int32, o.Len()), []string{config})).With(o.Columns()...)
}
