package trace

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Prompts says what a later turn's input length counts.
type Prompts string

// With neither, the format and the data decide.
const (
	WholePrompts       Prompts = "whole"       // the session's history too, as the server sees it
	IncrementalPrompts Prompts = "incremental" // only what the turn adds
)

// maxHistoryBlocks bounds the block ids of prompts that were built up from turns, which grow as the
// square of a session's length.
const maxHistoryBlocks = 100_000_000

// turns is the order of the requests within their sessions.
type turns struct {
	rows     []int32 // every row, each after the one before it in its session
	previous []int32 // by row; -1 for a first turn, or a request of no session
}

// turnsOf orders by arrival if every request has one, and otherwise as the file does.
func turnsOf(t *table.Table) turns {
	order := turns{rows: make([]int32, t.Len()), previous: slices.Repeat([]int32{-1}, t.Len())}
	for i := range order.rows {
		order.rows[i] = int32(i)
	}
	sessions := t.Column(colSession)
	if sessions == nil || sessions.Type == table.IntList {
		return order
	}
	if arrivals := t.Column(colArrival); arrivals != nil && !slices.Contains(arrivals.Null, true) {
		order.rows = relational.Order(t.Len(), arrivals)
	}
	groups := relational.GroupBy(table.New(sessions))
	latest := slices.Repeat([]int32{-1}, len(groups.First))
	for _, row := range order.rows {
		if group := groups.Of[row]; !sessions.IsNull(int(row)) {
			order.previous[row], latest[group] = latest[group], row
		}
	}
	return order
}

// readTurns gives later turns their think times, their arrivals and their whole prompts.
func (p *Part) readTurns(l layout, options Options) error {
	hasThinkTimes := p.Table.Column(colThinkTime) != nil
	arrivals := p.Table.Column(colArrival)
	hasUntimed := arrivals != nil && slices.Contains(arrivals.Null, true)
	mayBeIncremental := p.Table.Column(colSession) != nil && (l.sendsHistory || options.Prompts == IncrementalPrompts)
	if !hasThinkTimes && !hasUntimed && !mayBeIncremental {
		return nil
	}
	order := turnsOf(p.Table)
	if hasThinkTimes {
		if err := p.checkThinkTimes(order); err != nil {
			return err
		}
	}
	untimed, err := p.timeLaterTurns(order)
	if err != nil {
		return err
	}
	if untimed > 0 {
		p.warnf("gave %s without a time that of the turn before plus the think time, as if replies took no time", readable.Count(untimed, "later turn"))
	}
	prompts, addReplies := options.Prompts, true
	switch modes := p.Table.Column("context_mode"); {
	case prompts != "":
	case modes != nil && !modes.AllNull():
		prompts, addReplies, err = readContextMode(modes)
	case l.mayOmitHistory:
		prompts, err = p.judgePrompts(order, l.sendsHistory && (hasThinkTimes || hasUntimed || arrivals == nil))
	}
	if err != nil || prompts != IncrementalPrompts {
		return err
	}
	if options.Prompts == "" {
		p.warnf("later turns hold only what is new, so their prompts got the session's history; prompts: whole takes them as written")
	}
	return p.addHistory(order, addReplies)
}

// withThinkTimes adds think_time_s from a numeric column in the unit, if the table has that.
func withThinkTimes(t *table.Table, name string, unit time.Duration) *table.Table {
	c := t.Column(name)
	if c == nil || !c.Type.Numeric() || c.AllNull() {
		return t
	}
	seconds := slices.Clone(c.AsFloats())
	for i := range seconds {
		seconds[i] /= float64(time.Second / unit)
	}
	return t.With(table.NewFloats(colThinkTime, seconds).WithNulls(c.Null))
}

// checkThinkTimes also makes those of first turns null.
func (p *Part) checkThinkTimes(order turns) error {
	const maxThinkTimeS = 365 * 24 * 3600
	c := p.Table.Column(colThinkTime)
	null := make([]bool, c.Len())
	for row, seconds := range c.Floats {
		null[row] = c.IsNull(row) || order.previous[row] < 0 && p.Table.Column(colSession) != nil
		if !null[row] && !(seconds >= 0 && seconds <= maxThinkTimeS) {
			return fmt.Errorf("data row %d has a think time of %v s, which is negative or over a year", row+1, seconds)
		}
	}
	p.Table = p.Table.With(c.WithNulls(null))
	return nil
}

// timeLaterTurns gives a turn without an arrival the earliest that it can have, and counts those.
func (p *Part) timeLaterTurns(order turns) (untimed int, _ error) {
	arrivals, thinkTimes := p.Table.Column(colArrival), p.Table.Column(colThinkTime)
	if arrivals == nil {
		return 0, nil
	}
	for row, null := range arrivals.Null {
		if !null {
			continue
		}
		if order.previous[row] < 0 {
			return 0, fmt.Errorf("data row %d has no arrival time, and follows no turn of its session", row+1)
		}
		before := arrivals.Ints[order.previous[row]]
		arrivals.Ints[row] = before
		if thinkTimes != nil && !thinkTimes.IsNull(row) {
			arrivals.Ints[row] += int64(math.Round(thinkTimes.Floats[row] * 1e9))
		}
		if arrivals.Ints[row] < before {
			return 0, fmt.Errorf("data row %d comes centuries after the start of its session", row+1)
		}
		untimed++
	}
	p.Table = p.Table.With(table.NewInts(colArrival, arrivals.Ints))
	return untimed, nil
}

// readContextMode reads AIPerf's statement of what the turns hold.
func readContextMode(modes *table.Column) (_ Prompts, addReplies bool, _ error) {
	mode := modes.Value(0).String()
	for row := range modes.Len() {
		if modes.Value(row).String() != mode {
			return "", false, fmt.Errorf("data rows 1 and %d differ in context_mode; load them apart, or set prompts to whole or incremental", row+1)
		}
	}
	if strings.HasPrefix(mode, "deltas") {
		return IncrementalPrompts, mode != "deltas_with_responses", nil
	}
	return WholePrompts, false, nil
}

// judgePrompts tells from the data whether later turns hold their history. A whole prompt starts with the
// blocks of the one before it, and is longer but for the odd turn at which the context was cut. Separate
// additions are longer half the time at most. isScript says that the file was written for AIPerf to
// play, which adds the history itself.
func (p *Part) judgePrompts(order turns, isScript bool) (Prompts, error) {
	inputs, blocks := p.Table.Column(colInput).Ints, p.Table.Column(colBlocks)
	var later, longer, withBlocks, continued float64
	for row, before := range order.previous {
		if before < 0 {
			continue
		}
		later++
		if inputs[row] > inputs[before] {
			longer++
		}
		if blocks == nil || blocks.IsNull(row) || blocks.IsNull(int(before)) {
			continue
		}
		if own, earlier := blocks.List(row), blocks.List(int(before)); len(own) > 0 && len(earlier) > 1 { // a lone block may be partial
			withBlocks++
			if own[0] == earlier[0] {
				continued++
			}
		}
	}
	switch {
	case later == 0 || continued > withBlocks/2 || !isScript && longer >= 0.9*later:
		return WholePrompts, nil
	case isScript && (withBlocks > 0 || longer < 0.75*later):
		return IncrementalPrompts, nil
	}
	return "", errors.New("the lengths of later turns may count the whole prompt or only what is new; set prompts to whole or incremental")
}

// addHistory makes each later turn's prompt start with the one before it and, with addReplies, its reply.
func (p *Part) addHistory(order turns, addReplies bool) error {
	inputs, outputs := p.Table.Column(colInput).Ints, p.Table.Column(colOutput).Ints
	for _, row := range order.rows {
		before := order.previous[row]
		if before < 0 {
			continue
		}
		inputs[row] += inputs[before]
		if addReplies {
			inputs[row] += outputs[before]
		}
		if inputs[row] > math.MaxInt32 {
			return fmt.Errorf("with its history, the prompt of data row %d is over the limit of %d tokens", row+1, math.MaxInt32)
		}
	}
	if p.Table.Column(colBlocks) == nil {
		return nil
	}
	return p.addHistoryBlocks(order)
}

// addHistoryBlocks gives a later turn the full blocks of its session's first turn, then blocks that only
// its session has: what follows the first prompt follows a reply, which no other session shares.
func (p *Part) addHistoryBlocks(order turns) error {
	t := p.Table
	inputs, blocks, sizes, sessions := t.Column(colInput).Ints, t.Column(colBlocks), t.Column(colBlockTokens), t.Column(colSession)
	fullBlocks := func(row int32) int64 { return inputs[row] / max(1, sizes.Ints[row]) }
	first, total := make([]int32, t.Len()), int64(0)
	for _, row := range order.rows {
		first[row] = row
		if before := order.previous[row]; before >= 0 {
			first[row], total = first[before], total+fullBlocks(row)
		}
	}
	if total > maxHistoryBlocks {
		return fmt.Errorf("with their history, the prompts are over the limit of %d block ids", maxHistoryBlocks)
	}
	ids, offsets, null := make([]int64, 0, total), []int{0}, make([]bool, t.Len())
	for row, start := range first {
		var given []int64
		if !blocks.IsNull(int(start)) {
			given = blocks.List(int(start))
		}
		if int(start) == row {
			ids, null[row] = append(ids, given...), blocks.IsNull(row)
		} else {
			shared := min(int64(len(given)), fullBlocks(start))
			ids = append(ids, given[:shared]...)
			scope := xxh3.HashString(sessions.Value(row).String())
			for position := shared; position < fullBlocks(int32(row)); position++ {
				ids = append(ids, scopedID(scope, position))
			}
		}
		offsets = append(offsets, len(ids))
	}
	p.Table = t.With(table.NewIntLists(colBlocks, ids, offsets).WithNulls(null))
	return nil
}
