package workload

import (
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The copies of a trace are spread over the lesser of these, so that their requests do not come together.
const mostSpreadS, mostSpreadShare = 300, 0.01

// Multiply gives a trace that many times its requests over the same time, so that its daily shape stays. It takes
// whole copies, each a little later and with sessions and blocks of its own, and a sample of whole sessions for the rest.
func Multiply(t *table.Table, factor float64) (*table.Table, error) {
	if _, err := Numbers(t, Arrival); err != nil {
		return nil, err
	}
	if factor <= 1 {
		return NewSampler(t, 0).At(factor), nil
	}
	if requests := factor * float64(t.Len()); requests > MaxRequests {
		return nil, errTooManyRequests(requests)
	}
	// The table is made twice, before and after it is put in order.
	if err := CheckMemory("making", int(factor*float64(t.Len())), 2*8*len(t.Columns())); err != nil {
		return nil, err
	}
	if t.Column(Blocks) != nil {
		if err := checkValues(factor * float64(relational.CountValues(t))); err != nil {
			return nil, err
		}
	}
	if t.Len() == 0 {
		return t, nil
	}
	copies, once, scores := math.Ceil(factor), t.Column(Arrival).AsFloats(), NewSampler(t, 0).scores
	spread := min(mostSpreadS, mostSpreadShare*Duration(t))
	most := int(copies) * t.Len()
	rows, source, arrivals := make([]int32, 0, most), make([]int64, 0, most), make([]float64, 0, most)
	for k := 0.0; k < copies; k++ {
		delay := float64(spread * k / copies)
		for row, at := range once {
			if scores[row] < factor-k {
				rows, source, arrivals = append(rows, int32(row)), append(source, int64(k)), append(arrivals, at+delay)
			}
		}
	}
	more, err := InArrivalOrder(separate(t.Take(rows), source).With(table.NewFloats(Arrival, arrivals)))
	if id := more.Column(ID); err == nil && id != nil {
		more = more.With(id.Renamed("source_id"), table.NewInts(ID, relational.CountUp(more.Len())))
	}
	return more, err
}

// Busiest returns the start of the stretch of that length which has the most requests. It is an arrival, or a whole hour
// if the stretch is a day or more.
func Busiest(t *table.Table, lengthS float64) (from float64, err error) {
	const hourS = 3600
	arrivals, err := Numbers(t, Arrival)
	if err != nil {
		return 0, err
	}
	if len(arrivals) == 0 {
		return 0, fmt.Errorf("the trace has no requests, and so no busiest %g s", lengthS)
	}
	if !slices.IsSorted(arrivals) {
		arrivals = slices.Sorted(slices.Values(arrivals))
	}
	most, end, latest := 0, 0, math.Inf(-1)
	for first, start := range arrivals {
		if lengthS >= DayS {
			start = hourS * math.Floor(start/hourS)
		}
		if start == latest {
			continue
		}
		latest = start
		for end < len(arrivals) && arrivals[end] < start+lengthS {
			end++
		}
		if end-first > most {
			from, most = start, end-first
		}
	}
	return from, nil
}

// DayS is the seconds in a day.
const DayS = 24 * 3600
