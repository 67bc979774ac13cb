package selection

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxCombinations bounds the partial choices that a budget makes a selection weigh.
const maxCombinations = 2_000_000

// Together is the sum of the groups' winners, where those are fleets that run side by side.
type Together struct {
	// Fleets counts the groups that have a winner. Total sums their first goal.
	Fleets int      `json:"fleets"`
	Total  Figure   `json:"total"`
	GPUs   []GPUUse `json:"gpus"`
}

// GPUUse is the GPUs of one type that the winners take at most.
type GPUUse struct {
	GPU   string `json:"gpu"`
	Count int    `json:"count"`
	// Budget is nil if the type has none.
	Budget *int `json:"budget,omitempty"`
}

// servesSeveralModels reports whether the rows are fleets for different requests of one trace, which cannot compete.
func servesSeveralModels(t *table.Table) bool {
	models := t.Only(results.TraceModelColumn)
	return results.Is(t) && len(models.Columns()) > 0 && len(relational.GroupBy(models).First) > 1
}

// perModel returns the rule with a group for each model, if the rows need that.
func (r Rule) perModel(t *table.Table) Rule {
	if servesSeveralModels(t) && !slices.Contains(r.Per, "model") && !slices.Contains(r.Per, results.TraceModelColumn) {
		r.Per = append(slices.Clip(r.Per), results.TraceModelColumn)
	}
	return r
}

// NeedsEveryGroup reports whether the groups are parts of one deployment, which any one without a winner leaves incomplete.
func (s *Selection) NeedsEveryGroup() bool {
	onlyModels := !slices.ContainsFunc(s.rule.Per, func(column string) bool { return column != "model" && column != results.TraceModelColumn })
	return s.rule.Budget != nil || onlyModels && servesSeveralModels(s.rows) && !slices.Contains(s.rows.Column(results.TraceModelColumn).Null, true)
}

// gpusOf counts the GPUs that a row's fleet can take, by the lower-case name of their type.
func (s *Selection) gpusOf(parser *fleet.Parser, row int32) (map[string]int, error) {
	c, err := parser.Parse(s.rows.Record(int(row)))
	if err != nil {
		return nil, err
	}
	gpus := map[string]int{}
	for _, pool := range c.Paid() {
		gpus[strings.ToLower(pool.GPU.Name)] += pool.GPUs()
	}
	return gpus, nil
}

// combination is a row for each of the first groups.
type combination struct {
	// used has the GPUs of each type in the budget, and loss the sum of the objective, negated if it is maximized.
	used   []int
	loss   float64
	row    int32
	before *combination
}

// fitBudget keeps the best combination of one row from each group within the budget, by rejecting the rows that would beat those.
func (s *Selection) fitBudget() error {
	if s.rule.Budget == nil {
		return nil
	}
	types := slices.Sorted(maps.Keys(s.rule.Budget))
	if err := s.checkBudget(types); err != nil {
		return err
	}
	combinations, weighed := []*combination{{used: make([]int, len(types))}}, 0
	for group := range s.groups.First {
		options, err := s.options(group, types)
		if err != nil {
			return err
		}
		weighed += len(options) * len(combinations)
		if weighed > maxCombinations {
			return option.Errorf("budget", "it leaves more than %d combinations to weigh, which is the limit; narrow the candidates with `where`", maxCombinations)
		}
		if len(options) > 0 {
			combinations = s.extend(combinations, options, types)
		}
	}
	var best *combination
	for _, c := range combinations {
		if best == nil || c.loss < best.loss {
			best = c
		}
	}
	s.rejectBeyond(best)
	return nil
}

func (s *Selection) checkBudget(types []string) error {
	for _, name := range types {
		_, unknown := catalog.FindGPU(catalog.GPUs(), name)
		isOwn := slices.ContainsFunc(s.rows.Only("gpu", "decode_gpu").Columns(), func(c *table.Column) bool {
			return slices.ContainsFunc(c.Dict.Strings(), func(gpu string) bool { return strings.EqualFold(gpu, name) })
		})
		if unknown != nil && !isOwn {
			return option.Errorf("budget", "%w", unknown)
		}
	}
	return nil
}

// options lists a group's qualified rows, best first, without those that take as many of every type as a better one.
func (s *Selection) options(group int, types []string) (options []*combination, err error) {
	parser, objective := fleet.NewParser(catalog.GPUs()), s.rule.Objectives[0]
	for row, end := s.span(group); row < end; row++ {
		if !s.qualified[row] {
			continue
		}
		gpus, err := s.gpusOf(parser, row)
		if err != nil {
			return nil, option.Errorf("budget", "it needs rows that are configs, but in %s: %w", s.name(row), err)
		}
		own := &combination{row: row, loss: objective.Values.Number(int(row))}
		if objective.Maximize {
			own.loss = -own.loss
		}
		for _, name := range types {
			own.used = append(own.used, gpus[strings.ToLower(name)])
		}
		if !slices.ContainsFunc(options, func(better *combination) bool { return within(better.used, own.used) }) {
			options = append(options, own)
		}
	}
	return options, nil
}

func within(used, limits []int) bool {
	for i, count := range used {
		if count > limits[i] {
			return false
		}
	}
	return true
}

// extend adds each option to each combination, and keeps the best that the budget allows for each use of it.
func (s *Selection) extend(combinations, options []*combination, types []string) (longer []*combination) {
	limits := make([]int, len(types))
	for i, name := range types {
		limits[i] = s.rule.Budget[name]
	}
	places := map[string]int{}
	for _, before := range combinations {
		for _, o := range options {
			next := &combination{used: slices.Clone(before.used), loss: before.loss + o.loss, row: o.row, before: before}
			for i, count := range o.used {
				next.used[i] += count
			}
			if !within(next.used, limits) {
				continue
			}
			key := fmt.Sprint(next.used)
			place, seen := places[key]
			if !seen {
				places[key], longer = len(longer), append(longer, next)
			} else if next.loss < longer[place].loss {
				longer[place] = next
			}
		}
	}
	return longer
}

// rejectBeyond rejects every row that is as good as its group's in the combination, or all of them if that is nil.
func (s *Selection) rejectBeyond(best *combination) {
	reason := "it does not fit the budget of GPUs"
	if len(s.groups.First) > 1 {
		reason = "the budget of GPUs has no room for it beside the other fleets"
	}
	chosen := slices.Repeat([]int32{-1}, len(s.groups.First))
	for c := best; c != nil && c.before != nil; c = c.before {
		chosen[s.groups.Of[c.row]] = c.row
	}
	compare := relational.Comparer(s.keys()...)
	for row := range int32(s.rows.Len()) {
		if winner := chosen[s.groups.Of[row]]; s.qualified[row] && row != winner && (winner < 0 || compare(row, winner) <= 0) {
			s.qualified[row] = false
			s.reject(row, reason)
		}
	}
	s.onlyUnsure = nil // Whether those would fit is not known.
}

// together is nil unless the groups are parts of one deployment, and all have a winner.
func (s *Selection) together() *Together {
	if !s.NeedsEveryGroup() || s.rule.Pareto || len(s.best) == 0 || slices.Contains(s.best, -1) {
		return nil
	}
	parser, used, total := fleet.NewParser(catalog.GPUs()), map[string]int{}, 0.0
	for _, row := range s.best {
		gpus, err := s.gpusOf(parser, row)
		if err != nil {
			return nil
		}
		for name, count := range gpus {
			used[name] += count
		}
		total += s.rule.Objectives[0].Values.Number(int(row))
	}
	t := &Together{Fleets: len(s.best), Total: Figure{table.FloatValue(total)}}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		use := GPUUse{GPU: name, Count: used[name]}
		for budgeted, limit := range s.rule.Budget {
			if strings.EqualFold(budgeted, name) {
				use.Budget = &limit
			}
		}
		t.GPUs = append(t.GPUs, use)
	}
	return t
}

// bestFixed returns the best qualified fleet of fixed size in the group of a winner that autoscales, if there is one.
func (s *Selection) bestFixed(winner, end int32) *Entry {
	means := s.rows.Column(results.MeanReplicasColumn)
	for row := winner + 1; cell(means, winner).Valid && row < end; row++ {
		if s.qualified[row] && !cell(means, row).Valid {
			return new(s.entry(row))
		}
	}
	return nil
}
