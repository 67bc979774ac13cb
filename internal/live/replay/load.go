package replay

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Limits on a replayed trace.
const (
	MaxRequests = 1_000_000
	MaxTokens   = 10_000_000 // in one prompt or reply
	MaxDuration = 30 * 24 * time.Hour
)

// Overlong says what becomes of a request whose prompt and reply exceed the model's context.
type Overlong string

// The choices.
const (
	// Reject counts the request as offered and missed, without sending it.
	Reject Overlong = "reject"
	// Drop takes it out of the trace.
	Drop Overlong = "drop"
	// Clip shortens its reply and, if that is not enough, its prompt.
	Clip Overlong = "clip"
)

// Shape fits a trace to a server.
type Shape struct {
	// MaxModelLen is the context in tokens, or 0 if unknown.
	MaxModelLen int64
	Overlong    Overlong
	// Turns and ThinkTime give each turn a pause of its own. One that is the same for all belongs in Pacing.
	Turns     workload.Turns
	ThinkTime *workload.Pause
}

// Load is a trace that is ready to send.
type Load struct {
	// Trace has the rows and lengths that are offered, in order of arrival.
	Trace *table.Table
	// Overlong counts the requests that were rejected, dropped or clipped.
	Overlong int

	arrivals                  []float64 // nil if the trace has none
	inputTokens, outputTokens []int64
	maxModelLen               int64
	sessions                  []int32 // -1 for a request on its own
	blocks, blockTokens       *table.Column
	// logged is the cached tokens of requests without blocks, which are sent as the start of one common prefix.
	logged       []int32
	commonPrefix []int64
	// thinkTimes is nil unless the load itself chains its turns.
	thinkTimes []time.Duration
	digest     string
}

// NewLoad checks a trace and fits it to shape. A length of 0 is sent as 1, the least that a server takes.
func NewLoad(trace *table.Table, shape Shape) (*Load, error) {
	if trace.Len() > MaxRequests {
		return nil, fmt.Errorf("the trace has %d requests, over the limit of %d for one replay", trace.Len(), MaxRequests)
	}
	var err error
	if trace.Column(workload.Arrival) != nil {
		trace, err = workload.InArrivalOrder(trace)
		if err != nil {
			return nil, err
		}
		if seconds := workload.Duration(trace); seconds > MaxDuration.Seconds() {
			return nil, fmt.Errorf("the trace lasts %.0f s, over the limit of %.0f s for one replay", seconds, MaxDuration.Seconds())
		}
	}
	l := &Load{maxModelLen: shape.MaxModelLen}
	l.inputTokens, err = lengths(trace, workload.InputTokens)
	if err != nil {
		return nil, err
	}
	l.outputTokens, err = lengths(trace, workload.OutputTokens)
	if err != nil {
		return nil, err
	}
	l.fit(trace, shape.Overlong)
	if l.Len() == 0 {
		return nil, metrics.ErrNothingOffered
	}
	if c := l.Trace.Column(workload.Arrival); c != nil {
		l.arrivals = c.AsFloats()
	}
	if err := l.readSharing(); err != nil {
		return nil, err
	}
	if err := l.readThinkTimes(shape); err != nil {
		return nil, err
	}
	l.digest = l.fingerprint()
	return l, nil
}

func lengths(trace *table.Table, name string) ([]int64, error) {
	numbers, err := workload.Numbers(trace, name)
	if err != nil {
		return nil, err
	}
	tokens := make([]int64, len(numbers))
	for i, n := range numbers {
		if n < 0 || n != math.Trunc(n) {
			return nil, fmt.Errorf("%s is %g in row %d, which is no count of tokens", name, n, i+1)
		} else if n > MaxTokens {
			return nil, fmt.Errorf("%s is %.0f in row %d, over the limit of %d", name, n, i+1, MaxTokens)
		}
		tokens[i] = max(1, int64(n))
	}
	return tokens, nil
}

func (l *Load) fit(trace *table.Table, policy Overlong) {
	over := make([]bool, trace.Len())
	for i := range over {
		over[i] = l.overlong(i)
		if !over[i] {
			continue
		}
		l.Overlong++
		if policy == Clip {
			l.inputTokens[i] = min(l.inputTokens[i], l.maxModelLen-1)
			l.outputTokens[i] = min(l.outputTokens[i], l.maxModelLen-l.inputTokens[i])
		}
	}
	l.Trace = trace.With(table.NewInts(workload.InputTokens, l.inputTokens), table.NewInts(workload.OutputTokens, l.outputTokens))
	if policy == Drop {
		l.Trace = l.Trace.Filter(over, false)
		l.inputTokens, l.outputTokens = l.Trace.Column(workload.InputTokens).Ints, l.Trace.Column(workload.OutputTokens).Ints
	}
}

func (l *Load) readSharing() error {
	l.sessions = slices.Repeat([]int32{-1}, l.Len())
	if c := l.Trace.Column(workload.Session); c != nil {
		for i, group := range relational.GroupBy(table.New(c)).Of {
			if !c.IsNull(i) && (c.Type != table.String || c.Str(i) != "") {
				l.sessions[i] = group
			}
		}
	}
	// PrefixHits has the checks of blocks and their size.
	hits, err := workload.PrefixHits(l.Trace)
	if hits != nil && workload.Has(l.Trace, workload.Blocks) {
		l.blocks, l.blockTokens = l.Trace.Column(workload.Blocks), l.Trace.Column(workload.BlockTokens)
	}
	if err != nil {
		return err
	}
	l.logged, err = workload.LoggedHits(l.Trace)
	if l.logged != nil {
		for piece := range int64(slices.Max(l.logged) / loggedBlockTokens) {
			l.commonPrefix = append(l.commonPrefix, firstLoggedBlock+piece)
		}
	}
	return err
}

// The common prefix has blocks of vLLM's size, with ids far from those of any trace.
const loggedBlockTokens, firstLoggedBlock = 16, 1 << 62

func (l *Load) readThinkTimes(shape Shape) (err error) {
	hasPauses := shape.ThinkTime != nil || workload.Has(l.Trace, workload.ThinkTime)
	if hasPauses && l.Trace.Column(workload.Session) != nil {
		l.thinkTimes, err = shape.Turns.ThinkTimes(l.Trace, shape.ThinkTime)
	}
	return err
}

// fingerprint covers all that is sent, and nothing else in the trace. It names
// stored measurements, so a change to it orphans what users have measured.
func (l *Load) fingerprint() string {
	sum := sha256.New()
	var row []byte
	for i := range l.Len() {
		p := l.prompt(i, 0)
		if l.overlong(i) {
			p.outputTokens = 0
		}
		row = row[:0]
		for _, v := range append([]int64{int64(l.arrival(i)), p.inputTokens, p.outputTokens, int64(l.sessions[i]), p.blockTokens, int64(len(p.blocks))}, p.blocks...) {
			row = binary.AppendVarint(row, v)
		}
		if l.thinkTimes != nil {
			row = binary.AppendVarint(row, int64(l.thinkTimes[i]))
		}
		sum.Write(row)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// Len returns the number of requests.
func (l *Load) Len() int { return len(l.inputTokens) }

// arrival returns when request i arrives, counted from the first.
func (l *Load) arrival(i int) time.Duration {
	if l.arrivals == nil {
		return 0
	}
	return metrics.FromSeconds(l.arrivals[i] - l.arrivals[0])
}

func (l *Load) overlong(i int) bool {
	return l.maxModelLen > 0 && l.inputTokens[i]+l.outputTokens[i] > l.maxModelLen
}

func (l *Load) session(i int) (int32, bool) { return l.sessions[i], l.sessions[i] >= 0 }

func (l *Load) prompt(i int, salt uint64) *prompt {
	p := &prompt{inputTokens: l.inputTokens[i], outputTokens: l.outputTokens[i], salt: salt, own: uint64(i)}
	if l.blocks != nil && !l.blocks.IsNull(i) && len(l.blocks.List(i)) > 0 {
		p.blocks, p.blockTokens = l.blocks.List(i), l.blockTokens.Ints[i]
	}
	if l.logged != nil && l.logged[i] >= loggedBlockTokens {
		p.blocks, p.blockTokens = l.commonPrefix[:l.logged[i]/loggedBlockTokens], loggedBlockTokens
	}
	return p
}
