package selection

import (
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// checkPruned refuses a rule whose winner may be among the fleets that a search of replicas left out. That is so if it
// rejects a family's smallest passing fleet, which would have won, for something that a larger one might put right.
func (s *Selection) checkPruned() error {
	if s.pruned == nil || s.pruned.Type != table.Bool {
		return nil
	}
	compare := relational.Comparer(s.rule.Objectives[0].keys())
	for row := range int32(s.rows.Len()) {
		best := s.best[s.groups.Of[row]]
		if !cell(s.pruned, row).Bool || s.qualified[row] || !s.rule.Pareto && best >= 0 && compare(row, best) >= 0 {
			continue
		}
		clause, hopeless, err := s.unmetClause(row)
		switch {
		case err != nil:
			return err
		case hopeless:
		case clause != nil:
			return option.Errorf("where", "`search: replicas` did not know of %s, which rules out %s, and it left out the larger fleets that might meet that; %s, or leave out `search`",
				clause, s.name(row), s.placeFor(clause))
		case s.whyUnreliable(row) != "":
			return option.Errorf("max_failure_rate", "`search: replicas` did not know of this limit, which rules out %s, and it left out the larger fleets; give the simulate stage the same max_failure_rate", s.name(row))
		}
	}
	return nil
}

// unmetClause returns a clause of where that a row misses. hopeless says that every larger fleet of its family misses one too.
func (s *Selection) unmetClause(row int32) (unmet *expr.Program, hopeless bool, err error) {
	if s.rule.Where == nil {
		return nil, false, nil
	}
	one := s.rows.Slice(int(row), int(row)+1)
	for _, clause := range s.rule.Where.Clauses() {
		met, err := clause.Test(one)
		if err != nil {
			return nil, false, err
		}
		if met[0] {
			continue
		}
		varying := s.varying(clause.Columns())
		limits := metrics.Limits(metrics.Bind(clause.String(), s.rule.Params), one.Record(0))
		capsSize := len(limits) == 1 && limits[0].Upper && len(varying) == 1 && limits[0].Figure == varying[0] && isSize(varying[0])
		if len(varying) == 0 || capsSize {
			return clause, true, nil
		}
		unmet = clause
	}
	return unmet, false, nil
}

// varying leaves out the columns that are the same throughout a family: a config's, which come first, but for its sizes.
func (s *Selection) varying(columns []string) []string {
	names := s.rows.Names()
	config := names[:max(0, slices.Index(names, results.SourceColumn))]
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool {
		return name == results.ErrorBasisColumn || slices.Contains(config, name) && !isSize(name)
	})
}

func isSize(column string) bool {
	return slices.Contains(fleet.SizeColumns(), column) || results.RoleOf(column) == results.Usage
}

// placeFor says where a search would know of a clause.
func (s *Selection) placeFor(clause *expr.Program) string {
	varying := s.varying(clause.Columns())
	switch {
	case slices.Contains(varying, results.ConfidenceColumn):
		return "set slo.confidence in the simulate stage instead"
	case !slices.ContainsFunc(varying, func(name string) bool { return !isSize(name) }):
		return "put it in the `where` of the configs stage"
	}
	return "put it in the slo.summary of the simulate stage"
}

// prunedObjective names an objective that fleets which a search left out may do better on, or returns "".
func (s *Selection) prunedObjective() string {
	if s.pruned == nil || !slices.Contains(s.pruned.Bools, true) {
		return ""
	}
	var names []string
	for i, o := range s.rule.Objectives {
		worsensWithLoad := slices.ContainsFunc(o.Reads, func(name string) bool {
			return results.RoleOf(name) == results.Latency || results.RoleOf(name) == results.Quality || name == results.ConfidenceColumn
		})
		if worsensWithLoad && (i == 0 || s.rule.Pareto) {
			names = append(names, o.Values.Name)
		}
	}
	return strings.Join(names, " and ")
}
