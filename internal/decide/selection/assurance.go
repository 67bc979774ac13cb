package selection

import (
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// Likelihood is how sure a simulated fleet is to meet its SLO.
type Likelihood struct {
	// Confidence is a lower bound, and ErrorBasis the sort of deployment whose errors gave it.
	Confidence float64 `json:"confidence"`
	ErrorBasis string  `json:"error_basis"`
}

// PlainChoice is the fleet that would have won on the plain prediction, but is not likely enough to meet the SLO.
type PlainChoice struct {
	Entry
	Likelihood
	Caveats []results.Caveat `json:"caveats,omitempty"`
}

// PriceUse is a source of prices, and the GPUs that the candidates took from it.
type PriceUse struct {
	Source string `json:"source"`
	GPUs   Names  `json:"gpus"`
	// Won says that a winner has a price from it.
	Won bool `json:"won,omitempty"`
}

// likelihood is nil for a row that has none.
func (s *Selection) likelihood(row int32) *Likelihood {
	confidence, basis := cell(s.confidence, row), cell(s.errorBasis, row)
	if !confidence.Valid || !basis.Valid {
		return nil
	}
	return &Likelihood{confidence.Number(), basis.Str}
}

// plainChoice looks among a group's rows for the best that lacks only confidence, and beats the winner if there is one.
func (s *Selection) plainChoice(group int) *PlainChoice {
	if s.rule.Pareto || len(s.onlyUnsure) == 0 {
		return nil
	}
	from, to := s.span(group)
	first, _ := slices.BinarySearch(s.onlyUnsure, from)
	if first == len(s.onlyUnsure) || s.onlyUnsure[first] >= to {
		return nil
	}
	row, best := s.onlyUnsure[first], s.best[group]
	if best >= 0 {
		goal := s.rule.Objectives[0]
		goal.Values = goal.Values.Take([]int32{row, best})
		if relational.Comparer(goal.keys())(0, 1) >= 0 {
			return nil
		}
	}
	return &PlainChoice{s.entry(row), *s.likelihood(row), s.caveatsOf(row)}
}

// prices lists the sources of the candidates' prices, with the winners' first.
func (s *Selection) prices() (uses []PriceUse) {
	if s.rows.Column(fleet.PriceSourceColumn) == nil {
		return nil
	}
	pairs := s.rows.Only(fleet.PriceSourceColumn, "gpu", "decode_gpu")
	kinds := relational.GroupBy(pairs)
	won := make([]bool, len(kinds.First))
	for _, row := range s.winners {
		won[kinds.Of[row]] = true
	}
	named := map[[2]string]bool{}
	for kind, row := range kinds.First {
		record := pairs.Record(int(row))
		source, gpus := record.Get(fleet.PriceSourceColumn).String(), []string{record.Get("gpu").String(), record.Get("decode_gpu").String()}
		at := slices.IndexFunc(uses, func(use PriceUse) bool { return use.Source == source })
		if source == "" || at < 0 && len(uses) == maxMisses {
			continue
		}
		if at < 0 {
			at, uses = len(uses), append(uses, PriceUse{Source: source})
		}
		uses[at].Won = uses[at].Won || won[kind]
		for _, gpu := range gpus {
			if gpu != "" && !named[[2]string{source, gpu}] {
				named[[2]string{source, gpu}] = true
				uses[at].GPUs.add(func() string { return gpu })
			}
		}
	}
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(uses), func(use PriceUse) bool { return !use.Won }),
		slices.DeleteFunc(uses, func(use PriceUse) bool { return use.Won }))
}

// ByPrice reports whether prices had a part in the ranking.
func (d *Decision) ByPrice() bool {
	return slices.ContainsFunc(d.Goals, func(g Goal) bool { return g.IsCost() || strings.Contains(g.Name, fleet.CostColumn) })
}
