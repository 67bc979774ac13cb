package selection

import (
	"fmt"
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

// hiddenColumn says, on the rows that a filter kept, how it may have hidden their winner.
const hiddenColumn = "hidden_by_filter"

// searched is the results of a search that left out the larger fleets.
type searched struct{ rows *table.Table }

// Filtered returns the rows of a table that a filter keeps. If the filter drops a search's smallest passing fleet for
// something that a larger one might put right, they say so, and cannot be selected from.
func Filtered(t *table.Table, keep []bool, where *expr.Program, params expr.Params) (*table.Table, error) {
	kept, pruned := t.Filter(keep, true), t.Column(results.PrunedColumn)
	if pruned == nil || pruned.Type != table.Bool || !results.Is(t) {
		return kept, nil
	}
	for row := range int32(t.Len()) {
		if keep[row] || !cell(pruned, row).Bool {
			continue
		}
		clause, hopeless, err := searched{t}.unmetClause(where, params, row)
		if err != nil {
			return nil, err
		}
		if clause != nil && !hopeless {
			why := searched{t}.ignored(clause, t.Record(int(row)).Get(fleet.NameColumn).Brief())
			return kept.With(table.NewCoded(hiddenColumn, table.Slots[int32](kept.Len()), []string{why})), nil
		}
	}
	return kept, nil
}

// ignored says that the search did not know of a clause which rules out a config, and what to do.
func (s searched) ignored(clause *expr.Program, config string) string {
	return fmt.Sprintf("`search: %s` did not know of %s, which rules out %s, and it left out the larger fleets that might meet that; %s, or leave out `search`",
		s.search(), clause, config, s.placeFor(clause))
}

// checkPruned refuses a rule whose winner may be among the fleets that a search of replicas left out. That is so if it
// rejects a family's smallest passing fleet, which would have won, for something that a larger one might put right.
func (s *Selection) checkPruned() error {
	if s.pruned == nil || s.pruned.Type != table.Bool {
		return nil
	}
	for row := 0; s.rows.Column(hiddenColumn) != nil && row < s.rows.Len(); row++ {
		if why := s.rows.Column(hiddenColumn).Value(row); why.Valid {
			return option.Errorf("input", "a filter may have hidden the winner: %s", why)
		}
	}
	if err := s.checkCheapest(); err != nil {
		return err
	}
	compare := relational.Comparer(s.rule.Objectives[0].keys())
	for row := range int32(s.rows.Len()) {
		best := s.best[s.groups.Of[row]]
		if !cell(s.pruned, row).Bool || s.qualified[row] || !s.rule.Pareto && best >= 0 && compare(row, best) >= 0 {
			continue
		}
		clause, hopeless, err := s.searched().unmetClause(s.rule.Where, s.rule.Params, row)
		switch {
		case err != nil:
			return err
		case hopeless:
		case clause != nil:
			return option.Errorf("where", "%s", s.searched().ignored(clause, s.name(row)))
		case s.whyUnreliable(row) != "":
			return option.Errorf("max_failure_rate", "`search: %s` did not know of this limit, which rules out %s, and it left out the larger fleets; give the simulate stage the same max_failure_rate", s.searched().search(), s.name(row))
		}
	}
	return nil
}

func (s *Selection) searched() searched { return searched{s.rows} }

// search names the one that pruned the rows.
func (s searched) search() string {
	if s.rows.Column(results.CandidatesColumn) != nil {
		return "cheapest"
	}
	return "replicas"
}

// variesOnOneGPU reports whether a column may differ among the configs of which `search: cheapest` keeps one.
func variesOnOneGPU(column string) bool {
	return fleet.IsColumn(column) && !slices.Contains([]string{"model", "gpu", "decode_gpu", fleet.ModelIDColumn, fleet.PriceSourceColumn}, column)
}

// checkCheapest refuses a rule that asks another question than the one which `search: cheapest` answered.
func (s *Selection) checkCheapest() error {
	if s.searched().search() != "cheapest" {
		return nil
	}
	const kept = "`search: cheapest` kept only the cheapest config of each model, GPU type and set of labels"
	if i := slices.IndexFunc(s.rule.Per, variesOnOneGPU); i >= 0 {
		return option.Errorf("per", "%s, and not of each %s; give each value a label, or use `search: replicas`", kept, s.rule.Per[i])
	}
	goal := s.rule.Objectives[0]
	if goal.Maximize || s.rule.Pareto || slices.ContainsFunc(s.searched().varying(goal.Reads), func(name string) bool {
		return !slices.Contains([]string{fleet.CostColumn, fleet.GPUsColumn, fleet.PowerColumn}, name)
	}) {
		return option.Errorf("input", "%s, so it can only be ranked by the lowest cost_per_hour, gpus or power_w; use `search: replicas` or none", kept)
	}
	return nil
}

// unmetClause returns a clause of where that a row misses. hopeless says that every larger fleet of its family misses one too.
func (s searched) unmetClause(where *expr.Program, params expr.Params, row int32) (unmet *expr.Program, hopeless bool, err error) {
	if where == nil {
		return nil, false, nil
	}
	one := s.rows.Slice(int(row), int(row)+1)
	for _, clause := range where.Clauses() {
		met, err := clause.Test(one)
		if err != nil {
			return nil, false, err
		}
		if met[0] {
			continue
		}
		varying := s.varying(clause.Columns())
		limits := metrics.Limits(metrics.Bind(clause.String(), params), one.Record(0))
		capsSize := len(limits) == 1 && limits[0].Upper && len(varying) == 1 && limits[0].Figure == varying[0] && isSize(varying[0]) &&
			(s.search() == "replicas" || varying[0] == fleet.CostColumn || varying[0] == fleet.GPUsColumn)
		if len(varying) == 0 || capsSize {
			return clause, true, nil
		}
		unmet = clause
	}
	return unmet, false, nil
}

// varying leaves out the columns that are the same throughout a family: a config's, which come first, but for its sizes.
func (s searched) varying(columns []string) []string {
	names := s.rows.Names()
	config := names[:max(0, slices.Index(names, results.SourceColumn))]
	return slices.DeleteFunc(slices.Clone(columns), func(name string) bool {
		if s.search() == "cheapest" {
			return slices.Contains(config, name) && !variesOnOneGPU(name)
		}
		return name == results.ErrorBasisColumn || slices.Contains(config, name) && !isSize(name)
	})
}

func isSize(column string) bool {
	return slices.Contains(fleet.SizeColumns(), column) || results.RoleOf(column) == results.Usage
}

// placeFor says where a search would know of a clause.
func (s searched) placeFor(clause *expr.Program) string {
	varying := s.varying(clause.Columns())
	switch {
	case slices.Contains(varying, results.ConfidenceColumn):
		return "set slo.confidence in the simulate stage instead"
	case !slices.ContainsFunc(varying, func(name string) bool { return !isSize(name) && !fleet.IsColumn(name) }):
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
