package selection

import (
	"cmp"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// confront lets the replays in t overrule its predictions, and returns the table with those verdicts changed.
func (s *Selection) confront(t *table.Table) (*table.Table, error) {
	s.checks = findChecks(t)
	if s.checks == nil {
		return t, nil
	}
	groups, err := relational.GroupRows(t, s.rule.Per)
	s.groupOfInput = groups.Of
	if err != nil || !slices.ContainsFunc(s.checks, func(c rowCheck) bool { return c.Missed() || c.Contradicts }) {
		return t, err
	}
	verdicts := t.Only(results.MeetsColumn, results.ConfidenceColumn, results.MarginColumn, results.ReasonColumn, results.CaveatColumn, results.CaveatCodesColumn)
	bearing := map[int32][]Check{}
	var revised table.Builder
	for row := range t.Len() {
		group := groups.Of[row]
		if bearing[group] == nil {
			bearing[group] = s.checksFor(row)
		}
		verdict, get := verdicts.Record(row), cellsAt(t, row, "")
		standing, check := standingOf(get, bearing[group])
		overrule(&verdict, metrics.RecordedSLO(get(results.SLOColumn)), standing, check)
		if err := revised.Add(verdict); err != nil {
			return nil, err
		}
	}
	return t.With(revised.Table().Only(verdicts.Names()...).Columns()...), nil
}

// checksFor gives the checks of an input row's group. Another group may be at another load, so only its contradictions carry over.
func (s *Selection) checksFor(row int) []Check {
	checks := []Check{}
	for _, c := range s.checks {
		if s.groupOfInput[c.row] != s.groupOfInput[row] {
			c.ID = ""
		}
		if c.ID != "" || c.Contradicts {
			checks = append(checks, c.Check)
		}
	}
	return checks
}

func overrule(verdict *table.Record, slo metrics.SLO, standing Standing, check *Check) {
	confidence := verdict.Get(results.ConfidenceColumn)
	reject := func(reason string) {
		verdict.Set(results.MeetsColumn, table.BoolValue(false))
		verdict.Set(results.MarginColumn, table.NullOf(table.Float))
		verdict.Set(results.ReasonColumn, table.StringValue(reason))
	}
	switch standing {
	case Refuted:
		reject("measured, it missed the SLO: " + cmp.Or(check.Reason, "no reason was recorded"))
		if confidence.Valid {
			verdict.Set(results.ConfidenceColumn, table.FloatValue(0))
		}
	case Doubted:
		caveat := results.Caveatf(results.Contradicted, "it was predicted with the timing that the measurement of %s contradicts", check.Config)
		caveats := results.SplitCaveats(verdict.Get(results.CaveatColumn).Str, verdict.Get(results.CaveatCodesColumn).Str)
		for _, c := range results.CaveatCells(results.WithCaveats(caveats, caveat)) {
			verdict.Set(c.Name, c.Value)
		}
		if !confidence.Valid {
			return
		}
		left := check.lower(confidence.Number())
		verdict.Set(results.ConfidenceColumn, table.FloatValue(left))
		if verdict.Get(results.MeetsColumn).Bool && left < slo.Confidence {
			reject("no longer " + readable.Percent(slo.Confidence) + " likely to hold: " + caveat.Text)
		}
	}
}

// leadingChecks gives the first few, with contradictions and then misses before the rest.
func (s *Selection) leadingChecks() (checks []Check) {
	for _, wanted := range []func(Check) bool{
		func(c Check) bool { return c.Contradicts },
		func(c Check) bool { return !c.Contradicts && c.Missed() },
		func(c Check) bool { return !c.Contradicts && !c.Missed() },
	} {
		for _, c := range s.checks {
			if wanted(c.Check) && len(checks) < maxListed {
				checks = append(checks, c.Check)
			}
		}
	}
	return checks
}
