package metrics

import (
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Deadlines are latencies at which each request is sure to miss the request condition, whatever its other latencies.
type Deadlines struct {
	// Latencies are in milliseconds, and infinite where there is no such limit.
	Latencies
	// Misses is how many requests may miss.
	Misses int
}

// Deadlines finds them by bisection, to within 1% and never too low. It returns nil if the SLO has no condition on
// requests, or one on slowdowns.
func (j *Judge) Deadlines(trace *table.Table) (*Deadlines, error) {
	if j.request == nil || slices.ContainsFunc([]string{"ttft_slowdown", "tpot_slowdown", "e2e_slowdown"}, func(name string) bool {
		return slices.Contains(j.request.Columns(), name)
	}) {
		return nil, nil
	}
	// The limits are looked for among the powers of ratio, from leastMs to beyond a day.
	const leastMs, ratio, steps = 0.1, 1.0052, 4096
	grid := make([]float64, steps)
	for step := range grid {
		grid[step] = leastMs * detmath.Pow(ratio, float64(step))
	}
	n := trace.Len()
	o := NewOutcomes(n) // The figures of unfinished requests count as 0.
	d := &Deadlines{Misses: Allowance(n, j.slo.Attainment)}
	limits := []*[]float64{&d.TTFT, &d.TPOT, &d.E2E}
	for k, m := range o.measures() {
		*limits[k] = slices.Repeat([]float64{math.Inf(1)}, n)
		if !slices.Contains(j.request.Columns(), m.name) {
			continue
		}
		met := make([]int, n)
		for stride := steps / 2; stride > 0; stride /= 2 {
			for i := range met {
				m.values[i] = grid[met[i]+stride]
			}
			missed, err := j.sureMisses(trace, o, n)
			if err != nil {
				return nil, err
			}
			for i := range met {
				if missed[i] {
					(*limits[k])[i] = m.values[i]
				} else {
					met[i] += stride
				}
			}
		}
		clear(m.values)
	}
	return d, nil
}

// MostMissed names the latency, such as "ttft", of the SLO's clause that a finished run missed most often or by most.
// It is FailuresLimit if that is the requests that got no whole reply, and "" if the run missed nothing that it can name.
func (j *Judge) MostMissed(trace *table.Table, o *Outcomes, row table.Record) (results.Limit, error) {
	latencyIn := func(names ...string) results.Limit {
		for _, latency := range []string{"ttft", "tpot", "e2e"} {
			if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, latency) }) {
				return results.Limit(latency)
			}
		}
		return ""
	}
	if limits := Limits(j.bound.Summary, row); limits != nil && Tightest(limits).Slack() < 0 {
		return latencyIn(Tightest(limits).Figure), nil
	}
	name, most := results.Limit(""), 0
	for _, status := range o.Status {
		if status != OK {
			name, most = results.FailuresLimit, most+1
		}
	}
	if j.request == nil {
		return name, nil
	}
	for _, clause := range j.request.Clauses() {
		inTime, err := o.test(clause, trace, o.Len())
		if err != nil {
			return "", err
		}
		late := 0
		for i, status := range o.Status {
			if status == OK && !inTime[i] {
				late++
			}
		}
		if late > most {
			name, most = latencyIn(clause.Columns()...), late
		}
	}
	return name, nil
}
