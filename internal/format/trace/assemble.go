package trace

import (
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// earliestDate is the time since 1970, about 2000, past which an arrival is a date and no offset.
const earliestDate = 30 * 365 * 24 * time.Hour

// Assemble joins parts, which it uses up, into one trace: in stable order of arrival, with arrivals in
// seconds from the first. Where a file has no ids, its rows are numbered on from the file before.
// It also reports whether the rows had to be sorted.
func Assemble(parts ...Part) (_ *table.Table, sorted bool, _ error) {
	var tables []*table.Table
	var starts []int64 // a time from each file that has them
	next, linked := int64(0), 0
	for _, part := range parts {
		t := part.Table
		if t.Len() == 0 {
			continue
		}
		if t.Column(colID) == nil {
			ids := rowNumbers(next, t.Len(), part.kept)
			t, next = t.With(table.NewInts(colID, ids)), ids[len(ids)-1]+1
		}
		if arrivals := t.Column(colArrival); arrivals != nil {
			starts = append(starts, arrivals.Ints[0])
		}
		if part.sessions != nil && part.sessions == t.Column(colSession) { // a capture may have replaced it
			linked++
		}
		tables = append(tables, t)
	}
	timed := len(starts)
	switch {
	case len(tables) == 0:
		return nil, false, errors.New("there are no requests")
	case timed > 0 && timed < len(tables):
		return nil, false, errors.New("some files have arrival times and some have none")
	case timed > 1 && slices.Min(starts) < int64(maxEpochSpan) && slices.Max(starts) > int64(earliestDate):
		return nil, false, errors.New("some files have dates and some count their times from 0; load them apart and join them with concat")
	}
	t, err := table.Concat(tables...)
	if err != nil {
		return nil, false, err
	}
	// A session may run on from one file to the next, unless they repeat ids and so are separate logs.
	if linked > 1 && linked == len(tables) && distinctInts(t.Column(colID)) {
		t, err = withSessions(t)
		if err != nil {
			return nil, false, err
		}
	}
	t = t.Only(colID, colArrival, colInput, colOutput, colModel, colSession, colBlocks, colBlockTokens).With(t.Columns()...)
	if timed == 0 {
		return t, false, nil
	}
	seconds, ordered := secondsFromFirst(t.Column(colArrival).Ints)
	t = t.With(table.NewFloats(colArrival, seconds))
	if !ordered {
		t, err = workload.InArrivalOrder(t)
	}
	return t, !ordered, err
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
