package selection

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
	whyUnmet := s.whyMissed
	if s.rule.Where != nil {
		var err error
		whyUnmet, err = s.whereExplainer()
		if err != nil {
			return err
		}
	}
	s.qualified = make([]bool, s.rows.Len())
	for row := range int32(s.rows.Len()) {
		if row%cancelEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		reason := s.whyBroken(row)
		if reason == "" {
			reason = joinReasons(whyUnmet(row), s.whyUnreliable(row))
		}
		if reason == "" {
			reason = s.whyUnranked(row)
		}
		s.qualified[row] = reason == ""
		if reason != "" {
			s.reject(row, reason)
		}
	}
	return nil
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

// whyMissed stands in for a condition.
func (s *Selection) whyMissed(row int32) string {
	verdict, missed := cell(s.meetsSLO, row), cell(s.reason, row).String()
	switch {
	case s.meetsSLO == nil || verdict.Bool:
		return ""
	case verdict.Valid:
		return cmp.Or(missed, "misses the SLO")
	}
	return cmp.Or(missed, "has no SLO verdict")
}

func (s *Selection) whyUnreliable(row int32) string {
	if rate := cell(s.failureRate, row); rate.Number() > s.rule.MaxFailureRate {
		return fmt.Sprintf("failure_rate %s is above max_failure_rate %g", expr.Describe(rate), s.rule.MaxFailureRate)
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
