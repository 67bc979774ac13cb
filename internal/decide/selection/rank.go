package selection

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/expr"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// MaxComparisons bounds the search for a front of three or more objectives, which is quadratic at worst.
const MaxComparisons = 1_000_000_000

// keys returns the objective's values such that lower is better and nulls come last. Floats lose their last few
// bits, so that 3 × 1.1 ties with 3.3.
func (o Objective) keys() *table.Column {
	keys := table.Slots[int64](o.Values.Len())
	copy(keys, o.Values.Ints)
	for i, v := range o.Values.Floats {
		const droppedBits = 12
		size := int64(math.Float64bits(math.Abs(v))+1<<(droppedBits-1)) >> droppedBits
		if v < 0 {
			size = -size
		}
		keys[i] = size
	}
	if o.Maximize {
		for i := range keys {
			keys[i] = ^keys[i]
		}
	}
	return table.NewInts("", keys).WithNulls(o.Values.Null)
}

// headroom returns the figures that break a tie between fleets. A missing one counts as the least.
func headroom(t *table.Table) (figures []Objective) {
	if t.Column(results.MeetsColumn) == nil {
		return nil
	}
	for _, c := range t.Only(results.PeakLoadColumn, results.ConfidenceColumn, results.MarginColumn, results.AttainmentColumn).Columns() {
		if !c.Type.Numeric() || c.AllNull() {
			continue
		}
		values := slices.Clone(c.AsFloats())
		for i := range values {
			if c.IsNull(i) {
				values[i] = math.Inf(-1)
			}
		}
		figures = append(figures, Objective{Values: table.NewFloats(c.Name, values), Maximize: true})
	}
	return figures
}

func (s *Selection) keys() []*table.Column {
	keys := make([]*table.Column, len(s.order))
	for i, o := range s.order {
		keys[i] = o.keys()
	}
	return keys
}

// sort takes the rows of t, and the objectives' values, in order of group and then from best to worst.
func (s *Selection) sort(t *table.Table) error {
	groups, err := relational.GroupRows(t, s.rule.Per)
	if err != nil {
		return err
	}
	s.order = slices.Clone(s.rule.Objectives)
	if !s.rule.Pareto {
		s.order = append(s.order, headroom(t)...)
	}
	keys := s.keys()
	if len(groups.First) > 1 {
		keys = slices.Insert(keys, 0, table.NewInts("", relational.CountUp(len(groups.First))).Take(groups.Of))
	}
	s.inputRows = relational.Order(t.Len(), keys...)
	for i, o := range s.order {
		s.order[i].Values = o.Values.Take(s.inputRows)
	}
	s.rows, s.rule.Objectives = t.Take(s.inputRows), s.order[:len(s.rule.Objectives)]
	s.groups, err = relational.GroupRows(s.rows, s.rule.Per)
	return err
}

// rank finds the winners, and gives a reason to each row that qualified but lost.
func (s *Selection) rank(ctx context.Context) error {
	keys := s.keys()
	compare := relational.Comparer(keys...)
	s.ranks, s.best = make([]int64, s.rows.Len()), slices.Repeat([]int32{-1}, len(s.groups.First))
	var winners []int32 // of the current group
	for row := range int32(s.rows.Len()) {
		if row%cancelEvery == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		if !s.qualified[row] {
			continue
		}
		if group := s.groups.Of[row]; s.best[group] < 0 {
			s.best[group], winners = row, winners[:0]
		}
		rank, reason := int64(len(winners)+1), ""
		if last := len(winners) - 1; last >= 0 && compare(winners[last], row) == 0 {
			rank = s.ranks[winners[last]]
		} else if s.rule.Pareto {
			reason = s.whyDominated(row, winners, keys)
			if s.comparisons > MaxComparisons {
				return fmt.Errorf("a Pareto front of %d rows so far takes more than the limit of %d comparisons; use fewer objectives, or round them", len(winners), MaxComparisons)
			}
		} else if len(winners) >= s.rule.Top {
			reason = s.whyOutranked(row, winners[last], keys)
		}
		if reason != "" {
			s.reject(row, reason)
		} else {
			s.ranks[row], winners, s.winners = rank, append(winners, row), append(s.winners, row)
		}
	}
	return nil
}

// phraseCache holds the latest words about a winner's cell, which the rows that it beats all repeat.
type phraseCache struct {
	column *table.Column
	winner int32
	text   string
}

func (p *phraseCache) about(column *table.Column, winner int32, write func() string) string {
	if p.text == "" || p.column != column || p.winner != winner {
		*p = phraseCache{column, winner, write()}
	}
	return p.text
}

func (s *Selection) whyOutranked(row, winner int32, keys []*table.Column) string {
	deciding := slices.IndexFunc(keys, func(c *table.Column) bool { return c.Ints[row] != c.Ints[winner] })
	o, lead := s.order[deciding].Values, "qualifies, but "
	if deciding >= len(s.rule.Objectives) {
		o, lead = s.rows.Column(o.Name), "ties, but has less headroom: "
	}
	against := s.phrase.about(o, winner, func() string { return " against " + expr.Describe(cell(o, winner)) })
	return lead + o.Name + " is " + expr.Describe(cell(o, row)) + against
}

// whyDominated looks for a row of the front so far that is no worse on any objective. Rows come sorted, so no later
// one can be, and with two objectives only the latest of the front can.
func (s *Selection) whyDominated(row int32, front []int32, keys []*table.Column) string {
	for _, other := range slices.Backward(front) {
		s.comparisons++
		if !slices.ContainsFunc(keys, func(c *table.Column) bool { return c.Ints[other] > c.Ints[row] }) {
			return s.phrase.about(s.names, other, func() string {
				return "qualifies, but " + s.name(other) + " is as good on every objective and better on one"
			})
		}
		if len(keys) <= 2 {
			break
		}
	}
	return ""
}

// label returns the column that names the rows, or nil.
func (s *Selection) label() *table.Column {
	if named := s.rows.Only("config", "name", "id").Columns(); len(named) > 0 {
		return named[0]
	}
	for _, c := range s.rows.Without(s.rule.Per...).Columns() {
		if c.Type == table.String && results.RoleOf(c.Name) == results.Foreign {
			return c
		}
	}
	return nil
}

func (s *Selection) name(row int32) string {
	switch c := s.names; {
	case c == nil || c.IsNull(int(row)):
		return "row " + strconv.Itoa(int(s.inputRows[row])+1)
	case c.Type == table.String:
		return c.Value(int(row)).Brief()
	default:
		return c.Name + " " + c.Value(int(row)).Brief()
	}
}
