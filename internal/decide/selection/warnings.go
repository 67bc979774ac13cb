package selection

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

// Warnings lists the reasons to doubt the winners that the rule let through.
func (s *Selection) Warnings() []string {
	ids := s.rows.Column(fleet.IDColumn)
	identity := func(row int32) string { return cmp.Or(cell(ids, row).Str, s.name(row)) }
	failedLive := map[string]bool{}
	for row := range int32(s.rows.Len()) {
		if !s.qualified[row] && s.sourceOf(row) == results.Measured {
			failedLive[identity(row)] = true
		}
	}
	var warnings []string
	warn := func(format string, test func(row int32) bool) {
		var names Names
		for _, row := range those(s.winners, test) {
			names.add(func() string { return s.name(row) })
		}
		if names.Total > 0 {
			warnings = append(warnings, fmt.Sprintf(format, names))
		}
	}
	warn("failures were not recorded for %s, so max_failure_rate could not be checked", func(row int32) bool {
		return (s.failureRate != nil || s.sourceOf(row) == results.Measured) && !cell(s.failureRate, row).Valid
	})
	if objective := s.prunedObjective(); objective != "" {
		warnings = append(warnings, "`search: replicas` kept only the smallest fleets that pass, and larger ones may do better on "+objective)
	}
	warn("%s missed the SLO, but won because this stage does not require it", func(row int32) bool {
		verdict := cell(s.meetsSLO, row)
		askedFor := s.isUnsure(row) && s.rule.Where != nil && slices.Contains(s.rule.Where.Columns(), results.ConfidenceColumn)
		return verdict.Valid && !verdict.Bool && !askedFor
	})
	warn("%s won in simulation, but a measurement of the same config does not qualify", func(row int32) bool {
		return s.sourceOf(row) == results.Simulated && failedLive[identity(row)]
	})
	warn("%s won although marked as a broken run", func(row int32) bool { return cell(s.suspect, row).Bool })
	return warnings
}
