package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// ErrNothingOffered is the error for a verdict on no requests.
var ErrNothingOffered = errors.New("no request was offered, so there is nothing to judge")

// Scope is what an SLO's conditions may read besides the metrics.
type Scope struct {
	// Trace has the columns of the traces that will be judged.
	Trace *table.Table
	// Row has the config's cells and the parts that the results rows will have.
	Row    results.Row
	Params expr.Params
}

// Judge gives the verdicts of one SLO. It is safe for concurrent use.
type Judge struct {
	slo SLO
	// bound has the values of its parameters, and spec is what the results rows record of that.
	bound            SLO
	spec             string
	request, summary *condition // nil if not given
	// repeated is nil if it would be the same.
	repeated *Judge
}

type condition struct {
	*expr.Program
	// lasting says of each clause that once it is false during a run, it stays false.
	lasting []bool
}

// NewJudge type-checks the SLO's conditions.
func NewJudge(slo SLO, scope Scope) (*Judge, error) {
	j, err := newJudge(slo, scope)
	if err != nil || j.summary == nil || !slices.ContainsFunc(j.summary.Columns(), results.IsCount) {
		return j, err
	}
	slo.Summary = "true"
	for _, clause := range j.summary.Clauses() {
		if !slices.ContainsFunc(clause.Columns(), results.IsCount) {
			slo.Summary += " && (" + clause.String() + ")"
		}
	}
	j.repeated, err = newJudge(slo, scope)
	return j, err
}

// Repeated returns the judge of a trace that is played several times over. It leaves out the limits on counts, which grow with that.
func (j *Judge) Repeated() *Judge { return cmp.Or(j.repeated, j) }

func newJudge(slo SLO, scope Scope) (*Judge, error) {
	j := &Judge{slo: slo, bound: slo.Bound(scope.Params)}
	j.spec = j.bound.encode()
	if slo.Grouped() {
		if _, err := slo.CountGroups(scope.Trace); err != nil {
			return nil, err
		}
	}
	var blank Outcomes
	if scope.Row.Slowdowns != nil {
		blank.Baseline = &Latencies{}
	}
	var err error
	if slo.Request != "" {
		var latencies drift
		for _, m := range blank.measures() {
			latencies.rising = append(latencies.rising, m.name)
		}
		j.request, err = compile(slo.Request, blank.view(scope.Trace, 0, 0, latencies.rising), scope.Params, latencies)
		if err != nil {
			return nil, fmt.Errorf("slo.request: %w", err)
		}
	}
	if slo.Summary != "" {
		scope.Row.Judgement = &results.Judgement{}
		row := scope.Row.Record()
		var figures drift
		for _, cell := range row {
			figures.unknown = append(figures.unknown, cell.Name)
		}
		for _, cell := range blank.bestCase(0, figures.unknown) {
			figures.rising = append(figures.rising, cell.Name)
		}
		j.summary, err = compile(slo.Summary, oneRow(row).Head(0), scope.Params, figures)
		if err != nil {
			return nil, fmt.Errorf("slo.summary: %w", err)
		}
	}
	return j, nil
}

// SLO returns the objective, as it was written.
func (j *Judge) SLO() SLO { return j.slo }

// ReadsFigures reports whether a verdict needs the figures of the run's row.
func (j *Judge) ReadsFigures() bool { return j.summary != nil }

func compile(source string, t *table.Table, params expr.Params, d drift) (*condition, error) {
	program, err := expr.CompileCondition(source, t, params)
	if err != nil {
		return nil, err
	}
	c := &condition{Program: program}
	for _, clause := range program.Clauses() {
		c.lasting = append(c.lasting, d.lasting(clause))
	}
	return c, nil
}

// oneRow returns a record as a table.
func oneRow(row table.Record) *table.Table {
	columns := make([]*table.Column, len(row))
	for i, cell := range row {
		columns[i] = table.Repeat(cell.Name, cell.Value, 1)
	}
	return table.New(columns...)
}

// pick returns the named cells of a row as a table of one row.
func pick(row table.Record, names []string) *table.Table {
	cells := table.Record{{Name: results.RequestsColumn, Value: row.Get(results.RequestsColumn)}} // gives a condition without names its row
	for _, cell := range row {
		if slices.Contains(names, cell.Name) {
			cells.Set(cell.Name, cell.Value)
		}
	}
	return oneRow(cells)
}

// Verdict is the judgement of one run.
type Verdict struct {
	Meets bool
	// Met counts the requests that met the request condition, or without one, those that are OK.
	Met int
	// Reason says why the SLO was missed.
	Reason string
	// Margin is the least slack of any limit, in any group, and at most 1: the unused share of the misses
	// that attainment allows, or of a bound in the summary.
	Margin float64
}

// Meets returns whether each request is OK and meets the request condition.
func (j *Judge) Meets(trace *table.Table, o *Outcomes) ([]bool, error) {
	met := make([]bool, o.Len())
	for i, status := range o.Status {
		met[i] = status == OK
	}
	if j.request == nil {
		return met, nil
	}
	inTime, err := o.test(j.request.Program, trace, o.Len())
	if err != nil {
		return nil, fmt.Errorf("slo.request: %w", err)
	}
	for i := range met {
		met[i] = met[i] && inTime[i]
	}
	return met, nil
}

// Apply judges a run whose figures are in row, and sets the row's judgement
// and reason. Without an SLO it sets nothing.
func (j *Judge) Apply(row *results.Row, trace *table.Table, o *Outcomes) (Verdict, error) {
	verdict, err := j.applyToAll(row, trace, o)
	if err != nil || !verdict.Meets || !j.slo.Grouped() {
		return verdict, err
	}
	worst, err := j.worstPart(j.slo.grouping(), *row, trace, o)
	if err != nil {
		return Verdict{}, err
	}
	if !worst.Meets {
		j.Reject(row, worst.Reason)
	}
	worst.Met = verdict.Met
	return worst, nil
}

func (j *Judge) applyToAll(row *results.Row, trace *table.Table, o *Outcomes) (Verdict, error) {
	if o.Len() == 0 {
		return Verdict{}, ErrNothingOffered
	}
	met, err := j.Meets(trace, o)
	if err != nil {
		return Verdict{}, err
	}
	verdict := Verdict{Met: count(met), Margin: 1}
	var reasons []string
	row.Judgement = j.Blank()
	if j.request != nil {
		row.Judgement.Attainment = results.Number(float64(verdict.Met) / float64(o.Len()))
		allowed := max(1-j.slo.Attainment, 1/float64(o.Len()))
		verdict.Margin = (row.Judgement.Attainment.Value - j.slo.Attainment) / allowed
		if !Attains(verdict.Met, o.Len(), j.slo.Attainment) {
			reason, err := j.explainRequests(trace, o, verdict.Met)
			if err != nil {
				return Verdict{}, fmt.Errorf("slo.request: %w", err)
			}
			reasons = append(reasons, reason)
		}
	}
	if j.summary != nil {
		figures := pick(row.Record(), j.summary.Columns())
		met, err := j.summary.Test(figures)
		if err != nil {
			return Verdict{}, fmt.Errorf("slo.summary: %w", err)
		}
		if !met[0] {
			reasons = append(reasons, j.summary.Explain(figures, 0))
		}
		for _, limit := range Limits(j.bound.Summary, figures.Record(0)) {
			verdict.Margin = min(verdict.Margin, limit.Slack())
		}
	}
	verdict.Meets, verdict.Reason = len(reasons) == 0, strings.Join(reasons, "; ")
	row.Reason = verdict.Reason
	if row.Judgement != nil {
		row.Judgement.Meets = results.Flag(verdict.Meets)
	}
	return verdict, nil
}

// Blank returns a judgement with no verdict yet, or nil if there is no SLO.
func (j *Judge) Blank() *results.Judgement {
	if !j.slo.Given() {
		return nil
	}
	return &results.Judgement{SLO: j.spec}
}

// Reject marks the row of a candidate that could not run, or whose run says
// nothing: it does not meet the SLO, for the given reason.
func (j *Judge) Reject(row *results.Row, reason string) {
	row.Reason = reason
	rejected := j.Blank()
	if rejected == nil {
		return
	}
	if row.Judgement != nil {
		rejected.Attainment = row.Judgement.Attainment
	}
	rejected.Meets = results.Flag(false)
	row.Judgement = rejected
}

// explainRequests says how many requests missed, and on what.
func (j *Judge) explainRequests(trace *table.Table, o *Outcomes, met int) (string, error) {
	causes, err := j.causes(trace, o, o.Len(), false)
	// Rounding down keeps a near miss from reading as the target itself.
	share := float64(int64(met)*10_000/int64(o.Len())) / 10_000
	return fmt.Sprintf("attainment %g is below %g: of %d requests, %s", share, j.slo.Attainment, o.Len(), causes), err
}

// causes counts the misses among the first n requests, by clause and by status. In a run that is still
// going, an unfinished request has missed only the clauses for which it is overdue.
func (j *Judge) causes(trace *table.Table, o *Outcomes, n int, running bool) (string, error) {
	var causes []string
	var byStatus [Rejected + 1]int
	for _, status := range o.Status[:n] {
		byStatus[status]++
	}
	if running {
		byStatus[Unfinished] = 0
	}
	for k, c := range j.request.Clauses() {
		inTime, err := o.test(c, trace, n)
		if err != nil {
			return "", err
		}
		late := 0
		for i, status := range o.Status[:n] {
			if !inTime[i] && (status == OK || status == Unfinished && running && j.request.lasting[k]) {
				late++
			}
		}
		if late > 0 {
			causes = append(causes, fmt.Sprintf("%d missed %s", late, c))
		}
	}
	for status, n := range byStatus {
		if n > 0 && Status(status) != OK {
			causes = append(causes, fmt.Sprintf("%d %s", n, Status(status)))
		}
	}
	return strings.Join(causes, ", "), nil
}

func count(flags []bool) int {
	n := 0
	for _, set := range flags {
		if set {
			n++
		}
	}
	return n
}
