package workload

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Interval is what a fleet's metrics say of one model over a stretch of time: a row of an observe table.
// A figure that is unknown is NaN.
type Interval struct {
	StartS, DurationS float64
	// Requests are those that ended in it. Counts are shared out between intervals, so it need not be whole.
	Requests       float64
	Input, Output  Lengths
	PrefixHitRatio float64
	TTFTMs, TPOTMs float64
	// Replicas is 0 if unknown.
	Replicas int64
	Model    string
	// Time is its start as a date, or "".
	Time string
	// Interpolated says that some replica's samples have a gap in it.
	Interpolated bool
}

// Lengths describes those of prompts or replies.
type Lengths struct {
	Mean float64
	Histogram
}

// Histogram has the upper edges of buckets, and one more weight, for what is above them all. It may be empty.
type Histogram struct{ Edges, Weights []int64 }

// The columns of an observe table that are named elsewhere too.
const (
	intervalStart    = "start_s"
	intervalDuration = "duration_s"
	intervalRate     = "rate"
	meanSuffix       = "_mean"
	edgesSuffix      = "_edges"
	weightsSuffix    = "_weights"
)

// IntervalColumns returns those that make a table one of intervals.
func IntervalColumns() []string {
	return []string{intervalStart, intervalDuration, "requests", InputTokens + meanSuffix, OutputTokens + meanSuffix}
}

// IntervalFigures returns the columns that describe an interval at a glance.
func IntervalFigures() []string {
	return []string{intervalStart, "model", intervalRate, InputTokens + meanSuffix, OutputTokens + meanSuffix, "prefix_hit_ratio", "ttft_ms_mean", "tpot_ms_mean", "replicas"}
}

// HasIntervals reports whether a table has a row per interval, and not per request.
func HasIntervals(t *table.Table) bool {
	return len(t.Only(IntervalColumns()...).Columns()) == len(IntervalColumns()) && t.Column(InputTokens) == nil
}

// IntervalTable returns the observe table of the intervals.
func IntervalTable(intervals []Interval) *table.Table {
	number := func(name string, of func(*Interval) float64) *table.Column {
		values := make([]float64, len(intervals))
		for i := range values {
			values[i] = significant(of(&intervals[i]))
		}
		return table.NewFloatsOrNull(name, values)
	}
	list := func(name string, of func(*Interval) []int64) *table.Column {
		var elements []int64
		offsets := make([]int, len(intervals)+1)
		for i := range intervals {
			elements = append(elements, of(&intervals[i])...)
			offsets[i+1] = len(elements)
		}
		return table.NewIntLists(name, elements, offsets)
	}
	n := len(intervals)
	replicas, models, times := make([]int64, n), make([]string, n), make([]string, n)
	uncounted, unnamed, undated, interpolated := make([]bool, n), make([]bool, n), make([]bool, n), make([]bool, n)
	for i, row := range intervals {
		replicas[i], models[i], times[i], interpolated[i] = row.Replicas, row.Model, row.Time, row.Interpolated
		uncounted[i], unnamed[i], undated[i] = row.Replicas == 0, row.Model == "", row.Time == ""
	}
	return table.New(
		number(intervalStart, func(r *Interval) float64 { return r.StartS }),
		number(intervalDuration, func(r *Interval) float64 { return r.DurationS }),
		number("requests", func(r *Interval) float64 { return r.Requests }),
		number(intervalRate, func(r *Interval) float64 { return r.Requests / r.DurationS }),
		number(InputTokens+meanSuffix, func(r *Interval) float64 { return r.Input.Mean }),
		number(OutputTokens+meanSuffix, func(r *Interval) float64 { return r.Output.Mean }),
		number("prefix_hit_ratio", func(r *Interval) float64 { return r.PrefixHitRatio }),
		number("ttft_ms_mean", func(r *Interval) float64 { return r.TTFTMs }),
		number("tpot_ms_mean", func(r *Interval) float64 { return r.TPOTMs }),
		table.NewInts("replicas", replicas).WithNulls(uncounted),
		table.NewStrings("model", models).WithNulls(unnamed),
		table.NewStrings("time", times).WithNulls(undated),
		table.NewBools("interpolated", interpolated),
		list(InputTokens+edgesSuffix, func(r *Interval) []int64 { return r.Input.Edges }),
		list(InputTokens+weightsSuffix, func(r *Interval) []int64 { return r.Input.Weights }),
		list(OutputTokens+edgesSuffix, func(r *Interval) []int64 { return r.Output.Edges }),
		list(OutputTokens+weightsSuffix, func(r *Interval) []int64 { return r.Output.Weights }),
	)
}

// significant drops the last digits, which only show the rounding in differences of large counters.
func significant(v float64) float64 { return math.Round(v*1e6) / 1e6 }

// ReadIntervals reads an observe table, in order of time. Only [IntervalColumns] are needed. If there is
// a rate, it decides the requests, so that a study can scale it.
func ReadIntervals(t *table.Table) ([]Interval, error) {
	var failure error
	column := func(name string, types ...table.Type) *table.Column {
		c := t.Column(name)
		if c == nil || c.AllNull() {
			return table.Repeat(name, table.NullOf(types[0]), t.Len())
		}
		if _, err := t.Need(name, types...); err != nil {
			failure = cmp.Or(failure, err)
			return table.Repeat(name, table.NullOf(types[0]), t.Len())
		}
		return c
	}
	intervals := make([]Interval, t.Len())
	number := func(name string, set func(*Interval, float64)) {
		c := column(name, table.Float, table.Int)
		for i := range intervals {
			if v := c.Number(i); v < 0 || math.IsInf(v, 0) {
				failure = cmp.Or(failure, fmt.Errorf("%s is %g in row %d", name, v, i+1))
			}
			set(&intervals[i], c.Number(i))
		}
	}
	number(intervalStart, func(r *Interval, v float64) { r.StartS = v })
	number(intervalDuration, func(r *Interval, v float64) { r.DurationS = v })
	number("requests", func(r *Interval, v float64) { r.Requests = v })
	number(intervalRate, func(r *Interval, v float64) {
		if requests := v * r.DurationS; !math.IsNaN(requests) {
			r.Requests = requests
		}
	})
	number("prefix_hit_ratio", func(r *Interval, v float64) { r.PrefixHitRatio = min(v, 1) })
	number("ttft_ms_mean", func(r *Interval, v float64) { r.TTFTMs = v })
	number("tpot_ms_mean", func(r *Interval, v float64) { r.TPOTMs = v })
	number("replicas", func(r *Interval, v float64) {
		if v > 0 {
			r.Replicas = int64(math.Round(v))
		}
	})
	for _, name := range []string{InputTokens, OutputTokens} {
		number(name+meanSuffix, func(r *Interval, v float64) { r.lengths(name).Mean = v })
		edges, weights := column(name+edgesSuffix, table.IntList), column(name+weightsSuffix, table.IntList)
		for i := range intervals {
			if edges.IsNull(i) || weights.IsNull(i) || len(edges.List(i)) == 0 {
				continue
			}
			h := Histogram{edges.List(i), weights.List(i)}
			if len(h.Weights) != len(h.Edges)+1 || !slices.IsSorted(h.Edges) || h.Edges[0] < 1 || slices.Min(h.Weights) < 0 || slices.Max(h.Weights) == 0 {
				failure = cmp.Or(failure, fmt.Errorf("row %d needs rising %s above 0, and one more of %s", i+1, edges.Name, weights.Name))
			}
			intervals[i].lengths(name).Histogram = h
		}
	}
	models, interpolated := column("model", table.String, table.Int, table.Float), column("interpolated", table.Bool)
	for i := range intervals {
		intervals[i].Model, intervals[i].Interpolated = models.Value(i).String(), !interpolated.IsNull(i) && interpolated.Value(i).Bool
	}
	slices.SortStableFunc(intervals, func(a, b Interval) int { return cmp.Compare(a.StartS, b.StartS) })
	return intervals, failure
}

func (r *Interval) lengths(column string) *Lengths {
	if column == InputTokens {
		return &r.Input
	}
	return &r.Output
}
