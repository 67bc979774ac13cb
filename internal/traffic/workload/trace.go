// Package workload measures, reshapes and generates request traces.
//
// A trace is a table with a row per request, in order of arrival; trace.go names its columns and is the file to
// read first. No function changes its input, and every result is the same on every processor.
package workload

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/memlimit"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The columns of a trace.
const (
	ID           = "id"
	Arrival      = "arrival_s"
	InputTokens  = "input_tokens"
	OutputTokens = "output_tokens"
	Session      = "session"
	Model        = "model"
	// ThinkTime runs from the end of the reply to the session's turn before.
	ThinkTime = "think_time_s"
	// Priority is lowest for the most urgent.
	Priority = "priority"
	// CachedTokens is how much of the prompt a real server had cached.
	CachedTokens = "cached_tokens"
	// Blocks holds a prompt's block ids. An id stands for its whole prefix, and the last block may be partial.
	Blocks      = "blocks"
	BlockTokens = "block_tokens"
	// PrefixFraction marks a trace that is only the start of a longer one, so that verdicts on it are provisional.
	PrefixFraction = "prefix_fraction"
)

// CheckMemory refuses work on a trace if the least that it takes for each request would pass the process's limit on memory.
func CheckMemory(work string, requests, bytesEach int) error {
	// Finding the limit reads files, which a small trace is spared.
	const alwaysFits = 64 << 20
	if need := int64(requests) * int64(bytesEach); need > alwaysFits && need > memlimit.Bytes() {
		return fmt.Errorf("%s %d requests needs at least %d MiB, and this process's limit is %d MiB; allow more, or use fewer requests",
			work, requests, need>>20, memlimit.Bytes()>>20)
	}
	return nil
}

// Numbers returns a numeric column whose every row is finite. The caller must not change the slice.
func Numbers(t *table.Table, name string) ([]float64, error) {
	c, err := t.Need(name, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	if row := slices.Index(c.Null, true); row >= 0 {
		return nil, fmt.Errorf("%s is null in row %d", name, row+1)
	}
	if row := slices.IndexFunc(c.Floats, func(v float64) bool { return math.IsInf(v, 0) }); row >= 0 {
		return nil, fmt.Errorf("%s is infinite in row %d", name, row+1)
	}
	return c.AsFloats(), nil
}

// Duration returns the seconds from the earliest arrival to the latest, or 0 for a table without arrivals.
func Duration(t *table.Table) float64 {
	c := t.Column(Arrival)
	if c == nil || !c.Type.Numeric() || c.Len() == 0 || slices.Contains(c.Null, true) {
		return 0
	}
	arrivals := c.AsFloats()
	first, last := arrivals[0], arrivals[0]
	for _, at := range arrivals {
		if at < first {
			first = at
		} else if at > last {
			last = at
		}
	}
	return last - first
}

// Rate returns the requests per second: rows over Duration. It is NaN for a trace without a duration.
func Rate(t *table.Table) float64 {
	if duration := Duration(t); duration > 0 {
		return float64(t.Len()) / duration
	}
	return math.NaN()
}

// Speedup divides every arrival time by factor.
func Speedup(t *table.Table, factor float64) (*table.Table, error) {
	arrivals, err := Numbers(t, Arrival)
	if err != nil {
		return nil, err
	}
	scaled := make([]float64, len(arrivals))
	for i, at := range arrivals {
		scaled[i] = at / factor
		if !(math.Abs(scaled[i]) <= math.MaxFloat64) {
			return nil, fmt.Errorf("a speed-up of %g leaves no finite arrival time", factor)
		}
	}
	return t.With(table.NewFloats(Arrival, scaled)), nil
}

// SpeedupFor returns the factor that brings a trace's Rate to rate.
func SpeedupFor(t *table.Table, rate float64) (float64, error) {
	if _, err := Numbers(t, Arrival); err != nil {
		return 0, err
	}
	current := Rate(t)
	if math.IsNaN(current) {
		return 0, errors.New("the trace has no rate to scale, since it has fewer than two distinct arrival times; `generate` can give it arrivals")
	}
	return rate / current, nil
}

// Window keeps the requests that arrive in [from, to), with their times unchanged.
func Window(t *table.Table, from, to float64) (*table.Table, error) {
	arrivals, err := Numbers(t, Arrival)
	if err != nil {
		return nil, err
	}
	if slices.IsSorted(arrivals) {
		start, _ := slices.BinarySearch(arrivals, from)
		length, _ := slices.BinarySearch(arrivals[start:], to)
		return t.Slice(start, start+length), nil
	}
	inside := make([]bool, len(arrivals))
	for i, at := range arrivals {
		inside[i] = from <= at && at < to
	}
	return t.Filter(inside, true), nil
}

// Rebase makes origin the zero of a trace's arrival times.
func Rebase(t *table.Table, origin float64) *table.Table {
	arrivals := slices.Clone(t.Column(Arrival).AsFloats())
	for i := range arrivals {
		arrivals[i] -= origin
	}
	return t.With(table.NewFloats(Arrival, arrivals))
}

// InArrivalOrder sorts a trace stably by arrival.
func InArrivalOrder(t *table.Table) (*table.Table, error) {
	arrivals, err := Numbers(t, Arrival)
	if err != nil || slices.IsSorted(arrivals) {
		return t, err
	}
	return t.Take(relational.Order(len(arrivals), table.NewFloats(Arrival, arrivals))), nil
}
