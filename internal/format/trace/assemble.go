package trace

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// earliestDate is the time since 1970, about 2000, past which an arrival is a date and no offset.
const earliestDate = 30 * 365 * 24 * time.Hour

// Assembled is a whole trace.
type Assembled struct {
	Table    *table.Table
	Sorted   bool // the requests were not in order of arrival
	Warnings []string
}

// Assemble joins parts, which it uses up, into one trace: in stable order of arrival, with arrivals in
// seconds from the first. Where a file has no ids, its rows are numbered on from the file before.
func Assemble(parts ...Part) (whole Assembled, _ error) {
	t, spans, err := concat(parts)
	if err != nil {
		return whole, err
	}
	if spans != nil { // a call's spans may lie in several files
		var repeats int
		t, repeats = countCallsOnce(t, spans)
		if t.Len() == 0 {
			return whole, errors.New("the spans' parents form a loop")
		}
		if repeats > 0 {
			whole.Warnings = append(whole.Warnings, fmt.Sprintf("left out %s around or beside another span of the same call", readable.Count(repeats, "span")))
		}
	}
	clocks := 0
	for _, part := range parts {
		clocks += part.separateClocks
	}
	if clocks > 1 {
		whole.Warnings = append(whole.Warnings, fmt.Sprintf("the times of %d conversations each count from their own start, so all of them begin at once", clocks))
	}
	whole.Table = t.Only(colID, colArrival, colInput, colOutput, colModel, colSession, colBlocks, colBlockTokens).With(t.Columns()...)
	if t.Column(colArrival) == nil {
		return whole, nil
	}
	seconds, ordered := secondsFromFirst(t.Column(colArrival).Ints)
	whole.Table, whole.Sorted = whole.Table.With(table.NewFloats(colArrival, seconds)), !ordered
	if !ordered {
		whole.Table, err = workload.InArrivalOrder(whole.Table)
	}
	if err == nil && parts[0].keyedByID {
		whole.dropRepeats()
	}
	return whole, err
}

// dropRepeats leaves out a request with the id and the arrival of an earlier one, as exports that overlap have.
func (a *Assembled) dropRepeats() {
	ids, arrivals := a.Table.Column(colID), a.Table.Column(colArrival).Floats
	repeated := make([]bool, len(arrivals))
	for start, end := 0, 0; start < len(arrivals); start = end {
		for end < len(arrivals) && arrivals[end] == arrivals[start] {
			end++
		}
		if end-start == 1 {
			continue
		}
		seen := map[string]bool{}
		for row := start; row < end; row++ {
			id := ids.Value(row).String()
			repeated[row] = seen[id] && !ids.IsNull(row) && id != ""
			seen[id] = true
		}
	}
	if repeats := table.Count(repeated, true); repeats > 0 {
		a.Table = a.Table.Filter(repeated, false)
		a.Warnings = append(a.Warnings, fmt.Sprintf("left out %s with the id and the time of an earlier one", readable.Count(repeats, "request")))
	}
}

// concat puts the parts' rows, and their spans, one after another.
func concat(parts []Part) (_ *table.Table, spans []spanNode, _ error) {
	var tables []*table.Table
	var starts []int64 // a time from each file that has them
	nextID, rows, linked := int64(0), 0, 0
	for _, part := range parts {
		t := part.Table
		for i := range part.spans {
			if part.spans[i].row >= 0 {
				part.spans[i].row += int32(rows)
			}
		}
		spans, rows = append(spans, part.spans...), rows+t.Len()
		if t.Len() == 0 {
			continue
		}
		if t.Column(colID) == nil {
			ids := rowNumbers(nextID, t.Len(), part.kept)
			t, nextID = t.With(table.NewInts(colID, ids)), ids[len(ids)-1]+1
		}
		if arrivals := t.Column(colArrival); arrivals != nil {
			starts = append(starts, arrivals.Ints[0])
		}
		if part.sessions != nil && part.sessions == t.Column(colSession) { // a capture may have replaced it
			linked++
		}
		tables = append(tables, t)
	}
	switch timed := len(starts); {
	case len(tables) == 0 && spans != nil:
		return nil, nil, fmt.Errorf("found %s, but no model call with token counts such as gen_ai.usage.input_tokens", readable.Count(len(spans), "span"))
	case len(tables) == 0:
		return nil, nil, errors.New("there are no requests")
	case timed > 0 && timed < len(tables):
		return nil, nil, errors.New("some files have arrival times and some have none")
	case timed > 1 && slices.Min(starts) < int64(maxEpochSpan) && slices.Max(starts) > int64(earliestDate):
		return nil, nil, errors.New("some files have dates and some count their times from 0; load them apart and join them with concat")
	}
	t, err := table.Concat(tables...)
	// A session may run on from one file to the next, unless they repeat ids and so are separate logs.
	if err == nil && linked > 1 && linked == len(tables) && distinctInts(t.Column(colID)) {
		t, err = withSessions(t)
	}
	return t, spans, err
}

func distinctInts(c *table.Column) bool {
	if c.Type != table.Int {
		return false
	}
	values := slices.Clone(c.Ints)
	slices.Sort(values)
	return len(slices.Compact(values)) == c.Len()
}

func rowNumbers(first int64, rows int, kept []int32) []int64 {
	numbers := table.Slots[int64](rows)
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
	for i, row := range kept {
		numbers[i] = first + int64(row)
	}
	return numbers
}

// secondsFromFirst overwrites the nanoseconds, which spares a fifth of a large trace's memory.
func secondsFromFirst(nanoseconds []int64) (seconds []float64, ordered bool) {
	first := nanoseconds[0]
	ordered = slices.IsSorted(nanoseconds)
	if !ordered {
		first = slices.Min(nanoseconds)
	}
	seconds = unsafe.Slice((*float64)(unsafe.Pointer(&nanoseconds[0])), len(nanoseconds))
	for i, t := range nanoseconds {
		seconds[i] = float64(uint64(t-first)) / 1e9
	}
	return seconds, ordered
}
