package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// adjustBailian chains the block ids, and finds the sessions.
func adjustBailian(p *Part, _ Options) (err error) {
	if blocks := p.Table.Column(colBlocks); blocks != nil {
		chain(blocks)
	}
	if p.Table.Column(colSession) != nil {
		return nil
	}
	p.Table, err = withSessions(p.Table)
	if err == nil {
		p.sessions = p.Table.Column(colSession)
	}
	return err
}

// adjustMooncake reads AIPerf's delay before a turn, which has the unit of the timestamps.
func adjustMooncake(p *Part, options Options) error {
	if c := p.Table.Column("delay"); c != nil && !c.AllNull() && options.TimeUnit == 0 {
		hasFraction := slices.ContainsFunc(c.Floats, func(ms float64) bool { return ms != math.Trunc(ms) })
		if hasFraction && slices.Max(c.Floats) < 100 {
			return errors.New("the mooncake format counts in ms, but these delays look like seconds; set time_unit to ms or s")
		}
	}
	p.Table = withThinkTimes(p.Table, "delay_ms", time.Millisecond)
	p.Table = withThinkTimes(p.Table, "delay", cmp.Or(options.TimeUnit, time.Millisecond))
	return nil
}

// withSessions names each session after its first request. Where the trace was cut, that is the
// earliest ancestor that it mentions.
func withSessions(t *table.Table) (*table.Table, error) {
	ids, parents := t.Column(colID), t.Column("parent_id")
	if ids == nil || parents.Type != table.Int {
		return nil, errors.New("sessions need whole numbers in chat_id and parent_chat_id")
	}
	above := make(map[int64]int64)
	for i, id := range ids.Ints {
		if parents.Ints[i] >= 0 {
			above[id] = parents.Ints[i]
		}
	}
	sessions := make([]int64, t.Len())
	for i, id := range ids.Ints {
		root := id
		for steps := 0; ; steps++ {
			parent, ok := above[root]
			if !ok {
				break
			} else if steps > len(above) {
				return nil, fmt.Errorf("the parents of chat_id %d form a loop", id)
			}
			root = parent
		}
		for id != root { // shortens later walks
			id, above[id] = above[id], root
		}
		sessions[i] = root
	}
	return t.With(table.NewInts(colSession, sessions)), nil
}

// adjustBLIS counts the prompt as BLIS does: with its group's prefix, or else as the server counted it.
func adjustBLIS(p *Part, _ Options) error {
	t := withThinkTimes(p.Table, "think_time_us", time.Microsecond)
	if c := t.Column("vllm_priority"); c != nil && t.Column(colPriority) == nil {
		t = t.With(c.Renamed(colPriority))
	}
	inputs, groups := t.Column(colInput).Ints, t.Column("prefix_group")
	count := func(c *table.Column, i int) int64 {
		if c == nil || c.Type != table.Int || c.IsNull(i) {
			return 0
		}
		return c.Ints[i]
	}
	prefixes, counted := t.Column("prefix_length"), t.Column("server_input_tokens")
	for i := range inputs {
		if groups != nil && !groups.IsNull(i) {
			if prefixes == nil || prefixes.IsNull(i) {
				return fmt.Errorf("data row %d has a prefix_group but no prefix_length", i+1)
			}
			inputs[i] += count(prefixes, i)
		} else if tokens := count(counted, i); tokens > 0 {
			inputs[i] = tokens
		}
	}
	p.Table = t
	return nil
}

// adjustLiteLLM turns the times of the first and last token into latencies, and the status into ours.
func adjustLiteLLM(p *Part, _ Options) error {
	p.keyedByID = true
	p.dropCacheHits()
	t := p.Table
	starts, firsts, ends := t.Column(colArrival).Ints, t.Column("ttft_ms"), t.Column("e2e_ms")
	for _, c := range []*table.Column{firsts, ends} {
		if c == nil || c.Type != table.Int {
			continue
		}
		ms, null := make([]float64, len(starts)), make([]bool, len(starts))
		for i, start := range starts {
			ms[i] = float64(c.Ints[i]-start) / float64(time.Millisecond)
			// A reply that was not streamed has its end as its first token's time.
			null[i] = c.IsNull(i) || c == firsts && ends != nil && ends.Type == table.Int && c.Ints[i] == ends.Ints[i]
		}
		t = t.With(table.NewFloats(c.Name, ms).WithNulls(null))
	}
	if status := t.Column("status"); status != nil && status.Type == table.String {
		t = t.With(status.MapTexts(func(word string) string {
			switch strings.ToLower(word) {
			case "success":
				return "ok"
			case "failure":
				return "failed"
			}
			return word
		}))
	}
	p.Table = t
	return nil
}

// dropCacheHits leaves out the requests that LiteLLM answered itself, which no server saw.
func (p *Part) dropCacheHits() {
	c := p.Table.Column("cache_hit")
	if c == nil {
		return
	}
	hits := p.drop(func(row int) bool {
		return slices.Contains([]string{"true", "t", "1"}, strings.ToLower(strings.TrimSpace(c.Value(row).String())))
	})
	if hits > 0 {
		p.warnf("left out %s that the proxy answered from its own cache", readable.Count(hits, "request"))
	}
}

// dropFailures leaves out the requests without output. No fleet can serve them, so they would count against every one.
func (p *Part) dropFailures() {
	outputs := p.Table.Column(colOutput).Ints
	if !slices.Contains(outputs, 0) {
		return
	}
	failed := p.drop(func(row int) bool { return outputs[row] == 0 })
	p.warnf("left out %s with no output tokens, as failed ones have; keep_failed: true keeps them", readable.Count(failed, "request"))
}

// drop leaves rows out and returns how many. The others keep their numbers.
func (p *Part) drop(unwanted func(row int) bool) int {
	rows := p.Table.Len()
	kept, numbers := make([]int32, 0, rows), make([]int32, 0, rows)
	for row := range rows {
		if unwanted(row) {
			continue
		}
		number := int32(row)
		if p.kept != nil {
			number = p.kept[row]
		}
		kept, numbers = append(kept, int32(row)), append(numbers, number)
	}
	if len(kept) < rows {
		p.Table, p.kept = p.Table.Take(kept), numbers
	}
	return rows - len(kept)
}
