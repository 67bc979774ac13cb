package workload

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Turns says when a session's later turns are sent. The zero value is FixedTurns.
type Turns string

// The choices.
const (
	// FixedTurns sends every request at its arrival time.
	FixedTurns Turns = "fixed"
	// ChainedTurns also waits for the end of the turn before, and then for a think time.
	ChainedTurns Turns = "chained"
	// AutoTurns chains the turns of sessions that have think times.
	AutoTurns Turns = "auto"
)

// Pause is the distribution of think times. In JSON a bare number is the mean of an exponential one,
// because equal pauses make sessions fall into step and send their turns in bursts, which people do not.
type Pause struct{ Distribution }

// UnmarshalJSON implements json.Unmarshaler.
func (p *Pause) UnmarshalJSON(data []byte) error {
	err := p.Distribution.UnmarshalJSON(data)
	if err == nil && data[0] != '{' && *p.Mean > 0 {
		p.Name = "exponential"
	}
	return err
}

// maxThinkTimeS is a year.
const maxThinkTimeS = 365 * 24 * 3600

// ThinkTimes returns the pause before each request of a trace, or nil if its turns are not chained.
// They are drawn from given, the same for every caller, or else are the trace's own.
func (turns Turns) ThinkTimes(t *table.Table, given *Pause) ([]time.Duration, error) {
	hasSessions, recorded := t.Column(Session) != nil, Has(t, ThinkTime)
	switch {
	case turns == ChainedTurns && !hasSessions:
		return nil, errors.New("turns are chained, but the trace has no session column")
	case turns == AutoTurns && given != nil && !hasSessions:
		return nil, errors.New("think_time_s is given, but the trace has no session column")
	case turns == ChainedTurns, turns == AutoTurns && hasSessions && (recorded || given != nil):
	default:
		return nil, nil
	}
	seconds := func(int) float64 { return 0 }
	if given != nil {
		draw := given.sampler(newRandom(0, ThinkTime), false)
		seconds = func(int) float64 { return min(draw(), maxThinkTimeS) }
	} else if recorded {
		c, err := t.Need(ThinkTime, table.Int, table.Float)
		if err != nil {
			return nil, err
		}
		seconds = c.Number
	}
	pauses := make([]time.Duration, t.Len())
	for row := range pauses {
		s := seconds(row)
		if s < 0 || s > maxThinkTimeS {
			return nil, fmt.Errorf("%s is %g in row %d, which is negative or over a year", ThinkTime, s, row+1)
		}
		if s > 0 {
			pauses[row] = time.Duration(math.Round(s * float64(time.Second)))
		}
	}
	return pauses, nil
}

// Has reports whether any row of a trace has a value in a column.
func Has(t *table.Table, column string) bool {
	c := t.Column(column)
	return c != nil && !c.AllNull()
}

// LoggedHits returns the tokens of each prompt that a log says were cached, or nil if it has none. They are 0
// for a request with blocks, which say more.
func LoggedHits(t *table.Table) ([]int32, error) {
	if !Has(t, CachedTokens) {
		return nil, nil
	}
	cached, err := t.Need(CachedTokens, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	inputs, err := t.Need(InputTokens, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	blocks := t.Column(Blocks)
	var hits []int32
	for row := range t.Len() {
		tokens := cached.Number(row)
		if tokens < 0 {
			return nil, fmt.Errorf("%s is %g in row %d, which is no count of tokens", CachedTokens, tokens, row+1)
		}
		hasBlocks := blocks != nil && blocks.Type == table.IntList && !blocks.IsNull(row) && blocks.ListLen(row) > 0
		tokens = min(tokens, inputs.Number(row), math.MaxInt32)
		if hasBlocks || !(tokens >= 1) {
			continue
		}
		if hits == nil {
			hits = make([]int32, t.Len())
		}
		hits[row] = int32(tokens)
	}
	return hits, nil
}
