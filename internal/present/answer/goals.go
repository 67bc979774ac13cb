package answer

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/decide/selection"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Hourly words the cost of an hour.
type Hourly func(cost table.Value) string

// PerHour names no currency, since prices may be in any.
func PerHour(cost table.Value) string { return cost.Brief() + " per hour" }

// counts reports whether a column counts things, of which one has few or many.
func counts(column string) bool {
	return slices.Contains([]string{fleet.GPUsColumn, "servers", "replicas", "decode_replicas", "gpu_hours"}, column) ||
		strings.HasSuffix(column, "_per_s") && !strings.Contains(column, " ")
}

// Superlative words a goal, as in "fewest GPUs" or "lowest p99 TTFT".
func Superlative(goal selection.Goal) string {
	least, most := "lowest ", "highest "
	if counts(goal.Name) && !strings.HasPrefix(goal.Name, "peak_") {
		least, most = "fewest ", "most "
	}
	if goal.Maximize {
		return most + Condition(goal.Name)
	}
	return least + Condition(goal.Name)
}

// having words a candidate's value of a goal, as in "at 48 per hour" or "with 5 GPUs".
func having(goal selection.Goal, value table.Value, hourly Hourly) string {
	name := Condition(goal.Name)
	switch _, unit := Figure(goal.Name); {
	case goal.Name == fleet.CostColumn:
		return "at " + hourly(value)
	case counts(goal.Name) && unit == "" && value.Number() == 1:
		return "with 1 " + strings.TrimSuffix(name, "s")
	case counts(goal.Name) && unit == "":
		return "with " + value.Brief() + " " + name
	default:
		return "whose " + name + " is " + value.Brief() + unit
	}
}

// Columns words their names as a series.
func Columns(columns []string) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i], _ = Figure(column)
	}
	return english.WordSeries(names, "and")
}
