package workload

import (
	"container/heap"
	"context"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// sharingValues is the memory that Sharing takes for a row: a prompt, and the columns that it adds.
const sharingValues = 7

// Sharing describes what generated prompts have in common. Any part may be nil.
type Sharing struct {
	Prefix *struct {
		Tokens int64   `json:"tokens"`
		Count  int     `json:"count"`
		Share  float64 `json:"share"`
		Skew   float64 `json:"skew"`
	} `json:"prefix"`
	Pool *struct {
		Prompts int     `json:"prompts"`
		Skew    float64 `json:"skew"`
		InOrder bool    `json:"in_order"`
	} `json:"pool"`
	Sessions *struct {
		Turns      Distribution `json:"turns"`
		ThinkTimeS Pause        `json:"think_time_s"`
	} `json:"sessions"`
	BlockTokens int64 `json:"block_tokens"`
}

// Shared reports whether prompts have anything in common, and so have blocks.
func (s Sharing) Shared() bool { return s.Prefix != nil || s.Pool != nil || s.Sessions != nil }

// prompt is a length, and where its first blocks come from: an earlier row, or else a shared prefix.
type prompt struct {
	tokens, sharedBlocks int64
	row, prefix          int32 // -1 for none
}

// apply lengthens t's prompts by their prefixes and histories, and adds their blocks and sessions.
func (s Sharing) apply(ctx context.Context, t *table.Table, seed uint64) (*table.Table, error) {
	if !s.Shared() {
		return t, nil
	}
	own, err := Numbers(t, InputTokens)
	if err != nil {
		return nil, err
	}
	replies, err := Numbers(t, OutputTokens)
	if err != nil {
		return nil, err
	}
	values := float64(relational.CountValues(t) + sharingValues*t.Len())
	if err := checkValues(values); err != nil {
		return nil, err
	}
	previous := slices.Repeat([]int32{-1}, t.Len())
	if s.Sessions != nil {
		t = t.With(s.assignSessions(ctx, t.Column(Arrival).Floats, previous, seed)...)
	}
	prompts, open := make([]prompt, t.Len()), s.opener(seed)
	for row := range prompts {
		if before := previous[row]; before >= 0 {
			history := prompts[before].tokens
			prompts[row] = prompt{history + int64(replies[before]+own[row]), history / s.BlockTokens, before, -1}
		} else {
			prompts[row] = open(row, int64(own[row]))
		}
		if tokens := prompts[row].tokens; tokens > MaxTokens || tokens < 0 || own[row] < 0 || replies[row] < 0 {
			return nil, fmt.Errorf("the lengths of row %d are outside the limits of 0 and %d tokens", row+1, MaxTokens)
		}
		values += float64(blocksIn(prompts[row].tokens, s.BlockTokens))
	}
	if err := checkValues(values); err != nil {
		return nil, err
	}
	return t.With(s.columns(prompts)...), ctx.Err()
}

func blocksIn(tokens, blockTokens int64) int64 { return (tokens + blockTokens - 1) / blockTokens }

// opener returns a function that gives the prompt of each request that continues no session.
func (s Sharing) opener(seed uint64) func(row int, tokens int64) prompt {
	fresh := func(_ int, tokens int64) prompt { return prompt{tokens, 0, -1, -1} }
	if p := s.Prefix; p != nil {
		r := newRandom(seed, "prefix")
		pick := zipfPicker(r, p.Count, p.Skew)
		fresh = func(_ int, tokens int64) prompt {
			if r.uniform() >= p.Share {
				return prompt{tokens, 0, -1, -1}
			}
			return prompt{p.Tokens + tokens, p.Tokens / s.BlockTokens, -1, int32(pick())}
		}
	}
	if s.Pool == nil {
		return fresh
	}
	pick, repeats := zipfPicker(newRandom(seed, "pool"), s.Pool.Prompts, s.Pool.Skew), map[int]prompt{}
	if next := -1; s.Pool.InOrder {
		pick = func() int { next++; return next % s.Pool.Prompts }
	}
	return func(row int, tokens int64) prompt {
		entry := pick()
		p, used := repeats[entry]
		if !used {
			p = fresh(row, tokens)
			repeats[entry] = prompt{p.tokens, blocksIn(p.tokens, s.BlockTokens), int32(row), -1}
		}
		return p
	}
}

// columns numbers the blocks from 0 in order of appearance.
func (s Sharing) columns(prompts []prompt) []*table.Column {
	var ids table.RunLists
	lengths, nextID, firstWithPrefix := make([]int64, len(prompts)), int64(0), map[int32]int32{}
	for row, p := range prompts {
		if first, used := firstWithPrefix[p.prefix]; used {
			p.row = first
		} else if p.prefix >= 0 {
			firstWithPrefix[p.prefix] = int32(row)
		}
		fresh := blocksIn(p.tokens, s.BlockTokens)
		if p.row >= 0 {
			ids.AppendStart(int(p.row), int(p.sharedBlocks))
			fresh -= p.sharedBlocks
		}
		ids.AppendRun(nextID, int(fresh))
		ids.EndRow()
		lengths[row], nextID = p.tokens, nextID+fresh
	}
	return []*table.Column{
		table.NewInts(InputTokens, lengths), ids.Column(Blocks),
		table.Repeat(BlockTokens, table.IntValue(s.BlockTokens), len(prompts)),
	}
}

// assignSessions gives each arrival to the session that has been due longest, or else to a new one, so that
// sessions change neither the rate nor the arrival process. It fills in each row's previous turn.
func (s Sharing) assignSessions(ctx context.Context, arrivals []float64, previous []int32, seed uint64) []*table.Column {
	drawTurns := s.Sessions.Turns.sampler(newRandom(seed, "turns"), true)
	drawThinkTime := s.Sessions.ThinkTimeS.sampler(newRandom(seed, "think time"), false)
	sessions, turns := make([]int64, len(arrivals)), make([]int64, len(arrivals))
	thinkTimes, first := make([]float64, len(arrivals)), make([]bool, len(arrivals))
	var waiting waitingSessions
	started := int64(0)
	for row, at := range arrivals {
		if row%cancelEvery == 0 && ctx.Err() != nil {
			break
		}
		var left float64
		if len(waiting) > 0 && waiting[0].due <= at {
			w := heap.Pop(&waiting).(waitingSession)
			previous[row], sessions[row], turns[row], left = w.row, sessions[w.row], turns[w.row]+1, w.turnsLeft-1
			thinkTimes[row] = w.thinkTime
		} else {
			sessions[row], turns[row], left = started, 1, drawTurns()-1
			first[row] = true
			started++
		}
		if left > 0 {
			thinkTime := min(drawThinkTime(), maxThinkTimeS)
			heap.Push(&waiting, waitingSession{at + thinkTime, thinkTime, left, int32(row)})
		}
	}
	return []*table.Column{table.NewInts(Session, sessions), table.NewInts("turn", turns), table.NewFloats(ThinkTime, thinkTimes).WithNulls(first)}
}

type waitingSession struct {
	due, thinkTime, turnsLeft float64
	row                       int32 // of its latest turn
}

// waitingSessions is a heap with the earliest due first.
type waitingSessions []waitingSession

func (w waitingSessions) Len() int           { return len(w) }
func (w waitingSessions) Less(i, j int) bool { return w[i].due < w[j].due }
func (w waitingSessions) Swap(i, j int)      { w[i], w[j] = w[j], w[i] }
func (w *waitingSessions) Push(x any)        { *w = append(*w, x.(waitingSession)) }
func (w *waitingSessions) Pop() any {
	last := (*w)[len(*w)-1]
	*w = (*w)[:len(*w)-1]
	return last
}
