// Package selection picks the best rows of a table, and says why each of the others lost.
//
// Measurements overrule predictions (confront.go). A row must then qualify (qualify.go); those that do are ranked
// (rank.go); decide.go draws the conclusions. It works on any table, and understands the columns of serving results where they exist.
package selection

import (
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Objective is a figure to make small or large. Its column is named for the expression that gave it.
type Objective struct {
	Values   *table.Column
	Maximize bool
	// Reads names the columns that the expression reads.
	Reads []string
}

// Rule says what to select.
type Rule struct {
	// Where, if set, narrows the rows that meet the SLO. It takes the place of that test if it reads meets_slo itself.
	Where          *expr.Program
	IgnoreSLO      bool
	Objectives     []Objective // later ones break ties, unless Pareto is set
	Per            []string
	Top            int
	Pareto         bool
	MaxFailureRate float64
	AllowSuspect   bool
	// Budget, if set, is the most GPUs of some types that the winners of all the groups may take together.
	Budget map[string]int
	// Currency is what costs are counted in. It is empty for dollars.
	Currency string
	// Params are those that Where reads.
	Params expr.Params
}

// Selection is the outcome. Both tables are ordered by group, and within one from best to worst.
type Selection struct {
	Winners, Rejected *table.Table

	// rows are in that order too, so that a pass over them reads memory in sequence.
	rows      *table.Table
	inputRows []int32 // where the input has each of them
	servingColumns
	rule      Rule
	names     *table.Column // nil if the rows have none
	groups    relational.Groups
	reasons   *table.Column // why a row lost, or "" for a winner
	qualified []bool
	// measuredFailures says that some measured row has a failure rate.
	measuredFailures bool
	// checks are the replays among the rows, which they number as the input does.
	checks []rowCheck
	// groupOfInput has the group of each row of the input, if there are checks.
	groupOfInput []int32
	// onlyUnsure lists the rows that would qualify on the plain prediction.
	onlyUnsure []int32
	// order is the objectives, and then the figures that give a tie to the fleet with more headroom.
	order   []Objective
	ranks   []int64 // 0 for a row that lost
	best    []int32 // each group's first winner, or -1
	winners []int32

	comparisons int
	phrase      phraseCache
}

// servingColumns are those that serving results may have. Each is nil if the rows lack it.
type servingColumns struct {
	meetsSLO, suspect, failureRate, source, caveat, caveatCodes, completed, prefixFraction, reason, slo *table.Column
	confidence, errorBasis, pruned, peakLoad                                                            *table.Column
}

// Select applies the rule to t.
func Select(ctx context.Context, t *table.Table, rule Rule) (*Selection, error) {
	s := &Selection{rule: rule.perModel(t)}
	t, err := s.confront(t)
	if err != nil {
		return nil, err
	}
	if err := s.sort(t); err != nil {
		return nil, err
	}
	c := s.rows.Column
	s.servingColumns = servingColumns{
		meetsSLO: c(results.MeetsColumn), suspect: c(results.SuspectColumn), failureRate: c(results.FailureRateColumn),
		source: c(results.SourceColumn), caveat: c(results.CaveatColumn), caveatCodes: c(results.CaveatCodesColumn),
		completed: c(results.CompletedColumn), prefixFraction: c(results.PrefixFractionColumn),
		reason: c(results.ReasonColumn), slo: c(results.SLOColumn),
		confidence: c(results.ConfidenceColumn), errorBasis: c(results.ErrorBasisColumn),
		pruned: c(results.PrunedColumn), peakLoad: c(results.PeakLoadColumn),
	}
	s.names, s.reasons = s.label(), table.NewCoded(results.ReasonColumn, table.Slots[int32](t.Len()), []string{""})
	if err := s.qualify(ctx); err != nil {
		return nil, err
	}
	if err := s.fitBudget(); err != nil {
		return nil, err
	}
	if err := s.rank(ctx); err != nil {
		return nil, err
	}
	if err := s.checkPruned(); err != nil {
		return nil, err
	}
	if results.Is(s.rows) {
		s.rows = s.rows.Without(results.PrunedColumn) // so that a search changes nothing about the winners
	}
	s.Winners = s.rows.With(table.NewInts(results.RankColumn, s.ranks)).Take(s.winners)
	s.Rejected = s.withReasons().Take(s.where(func(row int32) bool { return s.ranks[row] == 0 }))
	return s, nil
}

// reject gives a row its reason. Neighbours often have the same one, and then share it.
func (s *Selection) reject(row int32, reason string) {
	c := s.reasons
	if reason != c.Dict.At(c.Dict.Len()-1) {
		c.Dict.Append(reason)
	}
	c.Codes[row] = int32(c.Dict.Len() - 1)
}

// where lists all the rows that pass a test.
func (s *Selection) where(test func(row int32) bool) []int32 {
	rows := table.Slots[int32](s.rows.Len())[:0]
	for row := range int32(s.rows.Len()) {
		if test(row) {
			rows = append(rows, row)
		}
	}
	return rows
}

// those lists the given rows that pass a test.
func those(rows []int32, test func(row int32) bool) []int32 {
	return slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return !test(row) })
}

func (s *Selection) withReasons() *table.Table {
	return s.rows.With(table.NewBools(results.QualifiedColumn, s.qualified), s.reasons)
}

// cell returns a row's value in a column that may be nil.
func cell(c *table.Column, row int32) table.Value {
	if c == nil {
		return table.Value{}
	}
	return c.Value(int(row))
}
