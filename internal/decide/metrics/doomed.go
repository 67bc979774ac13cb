package metrics

import (
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Doomed returns why a run in progress can no longer meet the SLO, or "" if it
// still can. It looks at the first started requests, so its cost is linear in
// that number, and takes each unfinished request to do as well as it still can:
// see [Outcomes.InFlight]. Whatever follows, [Judge.Apply] would find a miss.
func (j *Judge) Doomed(trace *table.Table, o *Outcomes, started int) (string, error) {
	if j.request != nil {
		missed, err := j.sureMisses(trace, o, started)
		if err != nil {
			return "", err
		}
		if allowed := Allowance(o.Len(), j.slo.Attainment); count(missed) > allowed {
			causes, err := j.causes(trace, o, started, true)
			return fmt.Sprintf("attainment %g is out of reach: %s among the first %d requests, and only %d of all %d may miss",
				j.slo.Attainment, causes, started, allowed, o.Len()), err
		}
		if reason := j.doomedWindow(trace, o, missed); reason != "" {
			return reason, nil
		}
	}
	if j.summary == nil {
		return "", nil
	}
	best := oneRow(o.bestCase(started, j.summary.Columns()))
	for k, c := range j.summary.Clauses() {
		if !j.summary.lasting[k] {
			continue
		}
		met, err := c.Test(best)
		if err != nil {
			return "", fmt.Errorf("slo.summary: %w", err)
		}
		if !met[0] {
			return c.Explain(best, 0) + " at best", nil
		}
	}
	return "", nil
}

// Missed counts the requests among the first started that are sure to miss:
// those that ended badly or late, and those in flight that are already overdue.
func (j *Judge) Missed(trace *table.Table, o *Outcomes, started int) (int, error) {
	missed, err := j.sureMisses(trace, o, started)
	return count(missed), err
}

func (j *Judge) sureMisses(trace *table.Table, o *Outcomes, started int) ([]bool, error) {
	missed := make([]bool, started)
	for i, status := range o.Status[:started] {
		missed[i] = status != OK && status != Unfinished
	}
	if j.request == nil {
		return missed, nil
	}
	for k, c := range j.request.Clauses() {
		inTime, err := o.test(c, trace, started)
		if err != nil {
			return nil, fmt.Errorf("slo.request: %w", err)
		}
		for i, ok := range inTime {
			missed[i] = missed[i] || !ok && (j.request.lasting[k] || o.Status[i] == OK)
		}
	}
	return missed, nil
}

// bestCase returns the least that the failure figures, and the named percentiles,
// can be at the end of a run of which the first started requests have begun.
func (o *Outcomes) bestCase(started int, names []string) table.Record {
	var failed int64
	for _, status := range o.Status[:started] {
		if status != OK && status != Unfinished {
			failed++
		}
	}
	f, distributions := o.blankFigures(failed)
	suffixes, ranks := results.PercentileSuffixes(), results.Percentiles()
	var wanted []string
	for k, m := range o.measures() {
		if !slices.ContainsFunc(suffixes[:], func(suffix string) bool { return slices.Contains(names, m.name+suffix) }) {
			continue
		}
		values := o.withMisses(o.rank(m, started, true), failed)
		// The requests to come rank below all of these, so they only shift the ranks.
		toCome, last := float64(o.Len()-started), float64(len(values)-1)
		var shifted, room [len(ranks)]float64
		for i, q := range ranks {
			shifted[i] = (math.Floor(q*(last+toCome)) - toCome) / max(last, 1)
		}
		for i, v := range stats.AppendQuantiles(room[:0], values, shifted[:]...) {
			if shifted[i] < 0 || len(values) == 0 {
				v = 0
			}
			distributions[k].Percentiles[i] = results.Number(v)
			wanted = append(wanted, m.name+suffixes[i])
		}
	}
	return slices.DeleteFunc(f.Record(), func(c table.Cell) bool {
		return results.RoleOf(c.Name) != results.Quality && !slices.Contains(wanted, c.Name)
	})
}
