package metrics

import (
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// MaxGroups bounds the groups that an SLO's per and window_s make of a trace.
	MaxGroups = 10_000
	// WindowColumn has the arrival_s at which a group's window starts.
	WindowColumn = "window_start_s"
	// stubShare is the part of a window under which the trace's first or last stretch joins its neighbour.
	stubShare = 0.1
	hourS     = 3600
)

// grouping divides a trace by the values of some columns, and by windows of time if windowS is above 0.
type grouping struct {
	per     []string
	windowS float64
}

func (s SLO) grouping() grouping { return grouping{s.Per, s.WindowS} }

// keys returns the columns whose values make the groups.
func (g grouping) keys(trace *table.Table) (*table.Table, error) {
	keys, err := relational.Keys(trace, g.per)
	if err != nil || g.windowS == 0 || trace.Len() == 0 {
		return keys, err
	}
	arrivals, err := workload.Numbers(trace, workload.Arrival)
	if err != nil {
		return nil, err
	}
	starts, startOf := make([]float64, len(arrivals)), g.windowStarts(slices.Min(arrivals), slices.Max(arrivals))
	for i, at := range arrivals {
		starts[i] = startOf(at)
	}
	return table.New(append(slices.Clip(keys.Columns()), table.NewFloats(WindowColumn, starts))...), nil
}

// CountGroups returns how many groups the SLO makes of a trace.
func (s SLO) CountGroups(trace *table.Table) (int, error) {
	n := len(s.grouping().windows(trace))
	if n == 0 || len(s.Per) > 0 {
		keys, err := s.grouping().keys(trace)
		if err != nil {
			return 0, fmt.Errorf("slo.per and slo.window_s read the trace: %w", err)
		}
		n = len(relational.GroupBy(keys).First)
	}
	if n > MaxGroups {
		return 0, fmt.Errorf("slo.per and slo.window_s make %d groups of the trace, and the limit is %d", n, MaxGroups)
	}
	return n, nil
}

// part is one group's share of a run.
type part struct {
	// key has one row.
	key *table.Table
	row results.Row
	Verdict
}

// parts judges each group of a run as if it were the whole. Their rows have figures if those are wanted or judged.
func (j *Judge) parts(g grouping, whole results.Row, trace *table.Table, o *Outcomes, wantFigures bool) ([]part, error) {
	read := []string{workload.InputTokens} // which gives a condition on latencies alone its rows
	if j.request != nil {
		read = append(read, j.request.Columns()...)
	}
	var parts []part
	err := g.each(trace.Head(o.Len()), read, o, func(key, requests *table.Table, outcomes *Outcomes) (err error) {
		p := part{key: key, row: whole}
		if wantFigures || j.ReadsFigures() {
			p.row.Figures = outcomes.Figures()
		}
		p.Verdict, err = j.applyToAll(&p.row, requests, outcomes)
		parts = append(parts, p)
		return err
	})
	return parts, err
}

// each visits every group's key, the read columns of its requests, and their outcomes.
func (g grouping) each(trace *table.Table, read []string, o *Outcomes, visit func(key, requests *table.Table, outcomes *Outcomes) error) error {
	requests := trace.Only(read...)
	if windows := g.windows(trace); windows != nil && len(g.per) == 0 {
		var outcomes Outcomes
		for _, w := range windows {
			o.show(w, &outcomes)
			if err := visit(w.key(), requests.Slice(w.from, w.to), &outcomes); err != nil {
				return err
			}
		}
		return nil
	}
	keys, err := g.keys(trace)
	if err != nil {
		return err
	}
	members, starts := relational.GroupBy(keys).Members()
	for i := range len(starts) - 1 {
		rows := members[starts[i]:starts[i+1]]
		if err := visit(keys.Take(rows[:1]), requests.Take(rows), o.take(rows)); err != nil {
			return err
		}
	}
	return nil
}

// worstPart returns the verdict on the group with the least margin. The reason for a miss names it.
func (j *Judge) worstPart(g grouping, whole results.Row, trace *table.Table, o *Outcomes) (Verdict, error) {
	parts, err := j.parts(g, whole, trace, o, false)
	if err != nil {
		return Verdict{}, err
	}
	worst, misses := parts[0], 0
	for _, p := range parts {
		if !p.Meets {
			misses++
		}
		if worst.Meets && !p.Meets || worst.Meets == p.Meets && p.Margin < worst.Margin {
			worst = p
		}
	}
	if misses == 0 {
		return worst.Verdict, nil
	}
	place := g.describe(worst.key)
	if misses > 1 {
		place += fmt.Sprintf(" (the worst of %d that miss, out of %d)", misses, len(parts))
	}
	worst.Reason = place + ", " + worst.Reason
	return worst.Verdict, nil
}

func (g grouping) describe(key *table.Table) string {
	if g.windowS == 0 {
		return "for " + relational.DescribeRow(key, 0)
	}
	length, start := readable.Duration(g.windowS), key.Column(WindowColumn).Value(0)
	if g.windowS == hourS {
		length = "hour"
	}
	window := fmt.Sprintf("in the %s from arrival_s %s", length, start)
	if len(g.per) == 0 {
		return window
	}
	return "for " + relational.DescribeRow(key.Without(WindowColumn), 0) + " " + window
}

// Groups returns the rows of the port groups for one run, whose results row is whole: each group's key, figures and verdict.
func (j *Judge) Groups(config string, whole results.Row, trace *table.Table, o *Outcomes) ([]table.Record, error) {
	parts, err := j.parts(j.slo.grouping(), whole, trace, o, true)
	if err != nil {
		return nil, err
	}
	name := table.Record{{Name: "config", Value: table.StringValue(config)}}
	records := make([]table.Record, len(parts))
	for i, p := range parts {
		row := results.Row{Config: slices.Concat(name, p.key.Record(0)), Source: whole.Source, Figures: p.row.Figures, Judgement: p.row.Judgement, Reason: p.Reason}
		records[i] = row.Record()
	}
	return records, nil
}

// HiddenMisses says where a run that meets the SLO as a whole misses it: in an hour of a long trace, or for
// a value of a text column that the request condition reads. An SLO that holds those to it hides none.
func (j *Judge) HiddenMisses(row results.Row, trace *table.Table, o *Outcomes) (caveats []results.Caveat, err error) {
	if !row.Meets() || j.summary == nil && row.Judgement.Attainment.Value == 1 {
		return nil, nil
	}
	look := func(g grouping, option string) error {
		worst, err := j.worstPart(g, row, trace, o)
		if err == nil && !worst.Meets {
			caveats = append(caveats, results.Caveatf(results.HiddenMiss, "it meets the SLO only overall: %s (`%s` holds each to it)", worst.Reason, option))
		}
		return err
	}
	if j.slo.WindowS == 0 && workload.Duration(trace) > (1+stubShare)*hourS {
		err = look(grouping{windowS: hourS}, fmt.Sprint("slo.window_s: ", hourS))
	}
	if j.request == nil || err != nil {
		return caveats, err
	}
	for _, c := range trace.Only(j.request.Columns()...).Columns() {
		if c.Type == table.String && !slices.Contains(j.slo.Per, c.Name) && err == nil && hasFewValues(c) {
			err = look(grouping{per: []string{c.Name}}, "slo.per: "+c.Name)
		}
	}
	return caveats, err
}

// hasFewValues reports whether a text column makes no more than MaxGroups. Its dictionary may repeat texts, or have unused ones.
func hasFewValues(c *table.Column) bool {
	return c.Dict.Len() < MaxGroups || len(relational.GroupBy(table.New(c)).First) <= MaxGroups
}

// take copies the outcomes of some requests.
func (o *Outcomes) take(rows []int32) *Outcomes {
	taken := &Outcomes{Status: gather(o.Status, rows), DueS: gather(o.DueS, rows), OutputTokens: gather(o.OutputTokens, rows), Latencies: o.gather(rows)}
	if o.Baseline != nil {
		taken.Baseline = new(o.Baseline.gather(rows))
	}
	return taken
}

func (l Latencies) gather(rows []int32) Latencies {
	return Latencies{gather(l.TTFT, rows), gather(l.TPOT, rows), gather(l.E2E, rows)}
}

func gather[T any](values []T, rows []int32) []T {
	taken := make([]T, len(rows))
	for i, row := range rows {
		taken[i] = values[row]
	}
	return taken
}
