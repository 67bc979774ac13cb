package metrics

import (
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
	// spec is what the results rows record of it.
	spec             string
	request, summary *condition // nil if not given
}

type condition struct {
	*expr.Program
	// lasting says of each clause that once it is false during a run, it stays false.
	lasting []bool
}

// NewJudge type-checks the SLO's conditions.
func NewJudge(slo SLO, scope Scope) (*Judge, error) {
	j := &Judge{slo: slo, spec: slo.Bound(scope.Params).encode()}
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
	if o.Len() == 0 {
		return Verdict{}, ErrNothingOffered
	}
	met, err := j.Meets(trace, o)
	if err != nil {
		return Verdict{}, err
	}
	verdict := Verdict{Met: count(met)}
	var reasons []string
	row.Judgement = j.Blank()
	if j.request != nil {
		row.Judgement.Attainment = results.Number(float64(verdict.Met) / float64(o.Len()))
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
	var causes []string
	var byStatus [Rejected + 1]int
	for _, status := range o.Status {
		byStatus[status]++
	}
	for _, c := range j.request.Clauses() {
		inTime, err := o.test(c, trace, o.Len())
		if err != nil {
			return "", err
		}
		late := 0
		for i, status := range o.Status {
			if status == OK && !inTime[i] {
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
	// Rounding down keeps a near miss from reading as the target itself.
	share := float64(int64(met)*10_000/int64(o.Len())) / 10_000
	return fmt.Sprintf("attainment %g is below %g: of %d requests, %s", share, j.slo.Attainment, o.Len(), strings.Join(causes, ", ")), nil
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
