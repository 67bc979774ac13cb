package metrics

import (
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxMeasures is the three latencies and their slowdowns.
const maxMeasures = 6

// measure is one per-request figure.
type measure struct {
	name     string
	values   []float64
	baseline []float64 // the divisors of a slowdown
	perToken bool      // a one-token reply has none
}

func (m measure) at(i int) float64 {
	if m.baseline != nil {
		return m.values[i] / m.baseline[i]
	}
	return m.values[i]
}

func (o *Outcomes) measures() []measure {
	all := []measure{{"ttft_ms", o.TTFT, nil, false}, {"tpot_ms", o.TPOT, nil, true}, {"e2e_ms", o.E2E, nil, false}}
	if b := o.Baseline; b != nil {
		all = append(all,
			measure{"ttft_slowdown", o.TTFT, b.TTFT, false},
			measure{"tpot_slowdown", o.TPOT, b.TPOT, true},
			measure{"e2e_slowdown", o.E2E, b.E2E, false})
	}
	return all
}

// Figures returns the run's counts, throughputs, means and percentiles.
// Throughput runs from the first request due to the last token received. With
// no requests, every figure but the counts is null.
func (o *Outcomes) Figures() results.Figures {
	var completed, tokens int64
	start, end := math.Inf(1), math.Inf(-1)
	for i, status := range o.Status {
		if o.DueS[i] < start {
			start = o.DueS[i]
		}
		if status != OK {
			continue
		}
		completed++
		tokens += o.OutputTokens[i]
		if last := o.DueS[i] + o.E2E[i]/1000; last > end {
			end = last
		}
	}
	perSecond := func(count int64) results.Maybe[float64] {
		switch {
		case completed == 0 && o.Len() > 0:
			return results.Number(0)
		case end > start:
			return results.Number(float64(count) / (end - start))
		}
		return results.Maybe[float64]{}
	}
	failed := int64(o.Len()) - completed
	f, distributions := o.blankFigures(failed)
	f.Completed = results.Count(completed)
	f.RequestsPerS, f.OutputTokensPerS = perSecond(completed), perSecond(tokens)

	ranks := results.Percentiles()
	for k, m := range o.measures() {
		values := o.rank(m, o.Len(), false)
		distributions[k].Mean = results.Number(stats.Mean(values))
		var room [len(ranks)]float64
		for i, v := range stats.AppendQuantiles(room[:0], o.withMisses(values, failed), ranks[:]...) {
			distributions[k].Percentiles[i] = results.Number(v)
		}
	}
	return *f
}

// blankFigures has only the offered and the failed requests. With it come the places of [Outcomes.measures].
func (o *Outcomes) blankFigures(failed int64) (*results.Figures, []*results.Distribution) {
	f := &results.Figures{
		Requests: results.Count(o.Len()), Failed: results.Count(failed),
		FailureRate: results.Number(float64(failed) / float64(o.Len())),
	}
	distributions := []*results.Distribution{&f.TTFT, &f.TPOT, &f.E2E}
	if o.Baseline != nil {
		f.Slowdowns = &results.Latencies{}
		distributions = append(distributions, &f.Slowdowns.TTFT, &f.Slowdowns.TPOT, &f.Slowdowns.E2E)
	}
	return f, distributions
}

// rank gathers the figures of the OK requests among the first n. With bounds, it
// adds the lower bound of each unfinished one.
func (o *Outcomes) rank(m measure, n int, bounds bool) []float64 {
	o.ranking = resized(o.ranking, o.Len())
	values, count := o.ranking, 0
	for i, status := range o.Status[:n] {
		v := m.at(i)
		switch {
		case status == OK && !math.IsNaN(v):
		case status != Unfinished || !bounds:
			continue
		case math.IsNaN(v):
			v = 0
		}
		values[count] = v
		count++
	}
	return values[:count]
}

// withMisses extends what rank returned by an infinity for each miss. A measure
// that no success has, such as the TTFT of a tool that records none, stays empty.
func (o *Outcomes) withMisses(values []float64, misses int64) []float64 {
	if len(values) == 0 && misses < int64(o.Len()) {
		return values
	}
	for range misses {
		values = append(values, math.Inf(1))
	}
	return values
}

// viewRows bounds the copy of each measure that a request condition reads.
const viewRows = 1 << 20

// test evaluates a request condition on the first n requests.
func (o *Outcomes) test(condition *expr.Program, trace *table.Table, n int) ([]bool, error) {
	met := make([]bool, 0, n)
	for from := 0; from < n; from += viewRows {
		part, err := condition.Test(o.view(trace, from, min(from+viewRows, n), condition.Columns()))
		if err != nil {
			return nil, err
		}
		met = append(met, part...)
	}
	return met, nil
}

// view returns requests [from, to) as a request condition sees them: the
// trace's columns and the named measures. A reply of one token has a TPOT of 0, which
// meets any limit, and so has a figure that an unfinished request lacks so far.
// The table is valid until o next changes.
func (o *Outcomes) view(trace *table.Table, from, to int, names []string) *table.Table {
	n := to - from
	var columns []*table.Column
	for k, m := range o.measures() {
		if !slices.Contains(names, m.name) {
			continue
		}
		o.views[k] = resized(o.views[k], n)
		values := o.views[k]
		var null []bool
		for i := range values {
			v := m.at(from + i)
			if math.IsNaN(v) {
				v = 0
				if o.Status[from+i] == OK && (!m.perToken || o.OutputTokens[from+i] > 1) {
					if null == nil {
						null = make([]bool, n)
					}
					null[i] = true
				}
			}
			values[i] = v
		}
		columns = append(columns, table.NewFloats(m.name, values).WithNulls(null))
	}
	return trace.Slice(from, to).With(columns...)
}
