package predict

import (
	"fmt"
	"math"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/intlist"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Limits on a trace.
const (
	// MaxTraceYears bounds its span, well inside the simulator's clock.
	MaxTraceYears = 10
	// MaxRequests keeps one simulation, with its trace, under 10 GB.
	MaxRequests = 100_000_000
	// bytesPerRequest is the least that a request takes in its table and in the outcomes.
	bytesPerRequest = 80
)

// Clients is how a trace is sent. Its JSON form is the options of the same names.
type Clients struct {
	Concurrency int            `json:"concurrency"`
	TimeoutS    float64        `json:"timeout_s"`
	Turns       workload.Turns `json:"turns"`
	// ThinkTimeS, if set, replaces the trace's own.
	ThinkTimeS *workload.Pause `json:"think_time_s"`
}

// Trace is a trace table beside the form that the simulator reads.
type Trace struct {
	// Table is in order of arrival.
	Table *table.Table
	sim.Workload
	columns
	*variants
	clients Clients
}

// columns is a trace's table as sim.Requests. All but the lengths are nil where they do not apply.
type columns struct {
	// origin is the arrival_s of the simulation's time 0.
	origin float64
	// timeScale multiplies the time since then.
	timeScale     float64
	arrivals      []float64
	input, output []int64
	sessions      []int32
	blocks        *table.Column
	blockIDs      *intlist.Elements
}

func (c *columns) Len() int { return len(c.input) }

func (c *columns) At(i int) sim.Header {
	r := sim.Header{InputTokens: int32(min(c.input[i], math.MaxInt32)), OutputTokens: int32(min(c.output[i], math.MaxInt32))}
	if c.arrivals != nil {
		r.Arrival = metrics.FromSeconds((c.arrivals[i] - c.origin) * c.timeScale)
	}
	if c.sessions != nil {
		r.Session = c.sessions[i]
	}
	return r
}

func (c *columns) Blocks(i int) intlist.List {
	if c.blocks == nil || c.blocks.IsNull(i) {
		return intlist.List{}
	}
	const ahead = 32
	if i%ahead == 0 {
		c.blockIDs.Prefetch(c.blocks.Offsets[i:min(i+ahead, c.Len())])
	}
	return c.blockIDs.List(c.blocks.Offsets[i], c.blocks.Offsets[i+1])
}

// NewTrace prepares a trace. A closed loop needs no arrival times.
func NewTrace(t *table.Table, c Clients) (*Trace, error) {
	if t.Len() == 0 {
		return nil, metrics.ErrNothingOffered
	} else if t.Len() > MaxRequests {
		return nil, fmt.Errorf("the trace has %d requests, and the limit is %d; `window` can take its busiest part", t.Len(), MaxRequests)
	}
	if err := workload.CheckMemory("simulating", t.Len(), bytesPerRequest); err != nil {
		return nil, err
	}
	trace := &Trace{Table: t, clients: c, columns: columns{timeScale: 1}, Workload: sim.Workload{
		Concurrency: c.Concurrency, Timeout: metrics.FromSeconds(c.TimeoutS),
	}}
	trace.Requests, trace.variants = &trace.columns, newVariants(trace)
	for _, read := range []func() error{
		trace.readArrivals, trace.readLengths, trace.readSessions, trace.readBlocks, trace.readThinkTimes, trace.readLoggedHits, trace.readPriorities,
	} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return trace, nil
}

func (t *Trace) readArrivals() (err error) {
	if t.Concurrency > 0 {
		return nil
	}
	t.Table, err = workload.InArrivalOrder(t.Table)
	if err != nil {
		return err
	}
	t.arrivals = t.Table.Column(workload.Arrival).AsFloats()
	t.origin = t.arrivals[0]
	if years := (t.arrivals[len(t.arrivals)-1] - t.origin) / (365 * 24 * 3600); years > MaxTraceYears {
		return fmt.Errorf("the trace spans %.3g years, and the limit is %d; are its times in seconds?", years, MaxTraceYears)
	}
	return nil
}

func (t *Trace) readLengths() (err error) {
	t.input, err = lengths(t.Table, workload.InputTokens)
	if err == nil {
		t.output, err = lengths(t.Table, workload.OutputTokens)
	}
	return err
}

func lengths(t *table.Table, name string) ([]int64, error) {
	c, err := t.Need(name, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	tokens := c.Ints
	for i := range c.Len() {
		n := c.Number(i)
		if n != math.Trunc(n) || n < 0 {
			return nil, fmt.Errorf("lengths must be whole numbers from 0, but row %d has %s", i+1, relational.DescribeRow(table.New(c), i))
		} else if c.Type == table.Float {
			tokens = append(tokens, int64(min(n, math.MaxInt32)))
		}
	}
	return tokens, nil
}

func (t *Trace) readSessions() error {
	sessions := t.Table.Column(workload.Session)
	if sessions == nil {
		return nil
	}
	t.sessions = make([]int32, sessions.Len())
	for i, group := range relational.GroupBy(table.New(sessions)).Of {
		if !sessions.IsNull(i) && (sessions.Type != table.String || sessions.Str(i) != "") {
			t.sessions[i] = group + 1
		}
	}
	return nil
}

func (t *Trace) readBlocks() error {
	if c := t.Table.Column(workload.Blocks); c == nil || c.AllNull() {
		return nil
	}
	blocks, err := t.Table.Need(workload.Blocks, table.IntList)
	if err != nil {
		return err
	}
	sizes, err := t.Table.Need(workload.BlockTokens, table.Int)
	if err != nil {
		return fmt.Errorf("the trace has blocks, so it needs their size: %w", err)
	}
	for i := range blocks.Len() {
		if blocks.IsNull(i) || blocks.ListLen(i) == 0 {
			continue
		}
		size := sizes.Number(i)
		if !(size >= 1 && size <= math.MaxInt32) || t.BlockTokens != 0 && int(size) != t.BlockTokens {
			return fmt.Errorf("block_tokens must be one positive number for the whole trace, but row %d has %s", i+1, relational.DescribeRow(table.New(sizes), i))
		}
		t.BlockTokens, t.blocks = int(size), blocks
	}
	t.blockIDs = blocks.Elements()
	return nil
}

// seconds converts a time of the simulation to the trace's arrival_s.
func (t *Trace) seconds(at time.Duration) float64 { return t.origin + metrics.Seconds(at) }

// refusals says which requests a server with this max_model_len rejects.
func (t *Trace) refusals(maxModelLen int) (causes []results.Caveat) {
	var empty, long int
	for i, input := range t.input {
		if output := t.output[i]; input == 0 || output == 0 {
			empty++
		} else if input > int64(maxModelLen)-output {
			long++
		}
	}
	if long > 0 {
		causes = append(causes, results.Caveatf(results.RejectedRequests, "a max_model_len of %d rejects %d of the %d requests", maxModelLen, long, t.Len()))
	}
	if empty > 0 {
		causes = append(causes, results.Caveatf(results.RejectedRequests, "%d of the %d requests are rejected for having no prompt or no output", empty, t.Len()))
	}
	return causes
}
