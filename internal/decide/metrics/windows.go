package metrics

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// window is the rows [from, to) of a trace that is in order of arrival.
type window struct {
	from, to int
	startS   float64
}

func (w window) key() *table.Table {
	return table.New(table.NewFloats(WindowColumn, []float64{w.startS}))
}

// windowStarts returns a function that gives the start of an arrival's window, in a trace with those first and last arrivals.
func (g grouping) windowStarts(earliest, latest float64) func(at float64) float64 {
	first := math.Floor(earliest/g.windowS + stubShare)
	last := max(first, math.Floor(latest/g.windowS-stubShare))
	return func(at float64) float64 { return g.windowS * min(max(math.Floor(at/g.windowS), first), last) }
}

// windows divides a trace by time alone, without copying it. It returns nil unless there are windows and the trace is in order.
func (g grouping) windows(trace *table.Table) (windows []window) {
	c := trace.Column(workload.Arrival)
	if g.windowS == 0 || c == nil || c.Type != table.Float || c.Null != nil || c.Len() == 0 || !slices.IsSorted(c.Floats) {
		return nil
	}
	arrivals := c.Floats
	startOf := g.windowStarts(arrivals[0], arrivals[len(arrivals)-1])
	for from := 0; from < len(arrivals); {
		start := startOf(arrivals[from])
		to := from + 1 + sort.Search(len(arrivals)-from-1, func(i int) bool { return startOf(arrivals[from+1+i]) > start })
		windows, from = append(windows, window{from, to, start}), to
	}
	return windows
}

// doomedWindow says which window has more sure misses, among the first requests of a run, than its attainment allows.
// One of the groups within such a window must miss too.
func (j *Judge) doomedWindow(trace *table.Table, o *Outcomes, missed []bool) string {
	g := grouping{windowS: j.slo.WindowS}
	for _, w := range g.windows(trace.Head(o.Len())) {
		if w.from >= len(missed) {
			break
		}
		misses, allowed := count(missed[w.from:min(w.to, len(missed))]), Allowance(w.to-w.from, j.slo.Attainment)
		if misses > allowed {
			return fmt.Sprintf("%s, attainment %g is out of reach: %d of its %d requests missed, and only %d may",
				g.describe(w.key()), j.slo.Attainment, misses, w.to-w.from, allowed)
		}
	}
	return ""
}

// show makes part the outcomes of a window's requests, which it shares with o.
func (o *Outcomes) show(w window, part *Outcomes) {
	part.Status, part.DueS, part.OutputTokens = o.Status[w.from:w.to], o.DueS[w.from:w.to], o.OutputTokens[w.from:w.to]
	part.Latencies = o.within(w)
	if o.Baseline != nil {
		part.Baseline = new(o.Baseline.within(w))
	}
}

func (l Latencies) within(w window) Latencies {
	return Latencies{l.TTFT[w.from:w.to], l.TPOT[w.from:w.to], l.E2E[w.from:w.to]}
}
