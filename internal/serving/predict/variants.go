package predict

import (
	"sync"
	"time"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
)

const (
	// A trace's start has this share of its requests, and at least fewestAtStart.
	startShare, fewestAtStart = 32, 64
	// A trace is repeated more than twice only within enoughValues cells and block ids, and twice only within mostValues.
	enoughValues, mostValues = 8_000_000, 40_000_000
)

// variants are the traces made from one, which all the candidates share.
type variants struct {
	start func() (*Trace, error)

	mu       sync.Mutex
	byPasses map[int]*Trace
}

func newVariants(t *Trace) *variants {
	return &variants{byPasses: map[int]*Trace{}, start: sync.OnceValues(func() (*Trace, error) {
		// A closed loop's first wave is all prompts.
		return NewTrace(t.Table.Head(max(t.Len()/startShare, fewestAtStart, 2*t.Concurrency)), t.clients)
	})}
}

// span runs from the first arrival to the last. It is 0 for a closed loop.
func (t *Trace) span() time.Duration { return t.At(t.Len() - 1).Arrival }

// faster returns the trace at a multiple of its rate. The table keeps its times.
func (t *Trace) faster(factor float64) *Trace {
	faster := *t
	faster.timeScale /= factor
	faster.Requests = &faster.columns
	return &faster
}

// repeated returns the trace played at least so many times, as far as memory allows, or nil if it cannot be played
// twice. The number of passes is a power of two, so that the halves are alike and few lengths are kept.
func (t *Trace) repeated(atLeast float64) (*Trace, error) {
	values := relational.CountValues(t.Table)
	if 2*values > mostValues {
		return nil, nil
	}
	passes := 2
	for float64(passes) < atLeast && 2*passes*values <= enoughValues {
		passes *= 2
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPasses[passes] == nil {
		longer, err := NewTrace(workload.Repeat(t.Table, passes), t.clients)
		if err != nil {
			return nil, err
		}
		t.byPasses[passes] = longer
	}
	return t.byPasses[passes], nil
}
