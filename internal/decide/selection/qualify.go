package selection

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// cancelEvery is how many rows a long loop handles between looks at its context.
const cancelEvery = 1 << 10

func (s *Selection) qualify(ctx context.Context) error {
	for _, name := range []string{results.MeetsColumn, results.SuspectColumn, results.FailureRateColumn} {
		types := []table.Type{table.Bool}
		if name == results.FailureRateColumn {
			types = []table.Type{table.Int, table.Float}
		}
		if c := s.rows.Column(name); c != nil && !c.AllNull() {
			if _, err := s.rows.Need(name, types...); err != nil {
				return err
			}
		}
	}
	whyExcluded, err := s.whereExplainer()
	if err != nil {
		return err
	}
	passesIfSure, err := s.whereIfSure()
	if err != nil {
		return err
	}
	for row := range int32(s.rows.Len()) {
		s.measuredFailures = s.measuredFailures || cell(s.failureRate, row).Valid && s.sourceOf(row) == results.Measured
	}
	bySLO, bySize := s.testsSLO(), s.sizesForTheTrace()
	s.qualified = make([]bool, s.rows.Len())
	for row := range int32(s.rows.Len()) {
		if row%cancelEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		reason := s.whyBroken(row)
		if reason == "" {
			var missed string
			if bySLO {
				missed = s.whyMissed(row)
			}
			if missed == "" && bySize {
				missed = s.whyTooSlow(row)
			}
			unreliable, unranked := s.whyUnreliable(row), s.whyUnranked(row)
			reason = cmp.Or(joinReasons(joinReasons(missed, whyExcluded(row)), unreliable), unranked)
			if reason != "" && unreliable == "" && unranked == "" && s.isUnsure(row) && passesIfSure(row) {
				s.onlyUnsure = append(s.onlyUnsure, row)
			}
		}
		s.qualified[row] = reason == ""
		if reason != "" {
			s.reject(row, reason)
		}
	}
	return nil
}

// testsSLO reports whether a row must meet its SLO, whatever where says.
func (s *Selection) testsSLO() bool {
	if s.meetsSLO == nil || s.rule.IgnoreSLO {
		return false
	}
	return s.rule.Where == nil || !s.meetsSLO.AllNull() && !slices.Contains(s.rule.Where.Columns(), results.MeetsColumn)
}

// sizesForTheTrace reports whether the rule looks for the least fleet after a rate search, with no word about the rate
// that it takes. That must then be the trace's.
func (s *Selection) sizesForTheTrace() bool {
	if s.peakLoad == nil || s.rule.IgnoreSLO {
		return false
	}
	isRate := func(name string) bool {
		return results.RoleOf(name) == results.Searched || results.RoleOf(name) == results.Volume
	}
	if s.rule.Where != nil && slices.ContainsFunc(s.rule.Where.Columns(), isRate) {
		return false
	}
	for i, o := range s.rule.Objectives {
		if slices.ContainsFunc(o.Reads, isRate) && (i == 0 || s.rule.Pareto) {
			return false
		}
	}
	first := s.rule.Objectives[0]
	return !first.Maximize && slices.ContainsFunc(first.Reads, isSize)
}

func (s *Selection) whyTooSlow(row int32) string {
	if load := cell(s.peakLoad, row).Number(); load < 1 {
		return "it meets the SLO only up to " + readable.Percent(load) + " of the trace's rate"
	}
	return ""
}

// isUnsure reports whether a row meets its SLO as predicted, but not with the confidence asked for.
func (s *Selection) isUnsure(row int32) bool {
	l := s.likelihood(row)
	return l != nil && l.Confidence >= results.PlainConfidence && !cell(s.meetsSLO, row).Bool
}

// whereIfSure returns a test of whether a row would meet the rule's condition if it met its SLO.
func (s *Selection) whereIfSure() (func(row int32) bool, error) {
	if s.rule.Where == nil || s.confidence == nil {
		return func(int32) bool { return true }, nil
	}
	met, err := s.rule.Where.Test(s.rows.With(table.Repeat(results.MeetsColumn, table.BoolValue(true), s.rows.Len())))
	return func(row int32) bool { return met[row] }, err
}

func joinReasons(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}

// whyBroken finds rows whose figures describe no working run, such as a config whose weights do not fit.
func (s *Selection) whyBroken(row int32) string {
	if s.rule.AllowSuspect {
		return ""
	}
	if cell(s.suspect, row).Bool {
		return "broken run: " + cmp.Or(cell(s.caveat, row).String(), cell(s.reason, row).String(), "it is marked suspect")
	}
	completed, reason := cell(s.completed, row), cell(s.reason, row).String()
	if cell(s.source, row).Valid && completed.Type.Numeric() && (completed.Number() == 0 || !completed.Valid && reason != "") {
		return cmp.Or(reason, "no request completed")
	}
	return ""
}

// whereExplainer returns a function that says why a row does not meet the rule's condition.
func (s *Selection) whereExplainer() (func(row int32) string, error) {
	if s.rule.Where == nil {
		return func(int32) string { return "" }, nil
	}
	met, err := s.rule.Where.Test(s.rows)
	var explainers []func(row int) string
	for _, clause := range s.rule.Where.Clauses() {
		explain := clause.Explainer(s.rows)
		if !slices.Contains(clause.Columns(), results.MeetsColumn) {
			explainers = append(explainers, explain)
			continue
		}
		// The row's own reason says more than that its verdict is false.
		explainers = append(explainers, func(row int) string {
			why, missed := explain(row), cell(s.reason, int32(row)).String()
			if why == "" || missed == "" || cell(s.meetsSLO, int32(row)).Bool {
				return why
			}
			return missed
		})
	}
	return func(row int32) (why string) {
		for i := 0; !met[row] && i < len(explainers); i++ {
			why = joinReasons(why, explainers[i](int(row)))
		}
		return why
	}, err
}

func (s *Selection) whyMissed(row int32) string {
	verdict, missed := cell(s.meetsSLO, row), cell(s.reason, row).String()
	switch {
	case verdict.Bool:
		return ""
	case verdict.Valid:
		return cmp.Or(missed, "misses the SLO")
	}
	return cmp.Or(missed, "has no SLO verdict")
}

func (s *Selection) whyUnreliable(row int32) string {
	rate := cell(s.failureRate, row)
	switch {
	case rate.Number() > s.rule.MaxFailureRate:
		return fmt.Sprintf("failure_rate %s is above max_failure_rate %g", expr.Describe(rate), s.rule.MaxFailureRate)
	case !rate.Valid && s.rule.MaxFailureRate < 1 && s.measuredFailures && s.sourceOf(row) == results.Measured:
		return "its failures were not recorded, so it cannot be ranked against runs that count theirs; `max_failure_rate: 1` accepts it"
	}
	return ""
}

func (s *Selection) whyUnranked(row int32) string {
	for _, o := range s.rule.Objectives {
		if o.Values.IsNull(int(row)) {
			return o.Values.Name + " is null"
		}
	}
	return ""
}
