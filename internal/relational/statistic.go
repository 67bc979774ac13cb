package relational

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Statistic is a figure that Summarize gives for each column and group.
type Statistic struct {
	name     string // as it ends a column's name
	ranked   bool   // it is a percentile
	quantile float64
}

// ParseStatistic reads a name such as "mean", "p99" or "p99.9".
func ParseStatistic(name string) (Statistic, error) {
	plain := []string{"count", "sum", "mean", "std", "min", "max", "distinct", "first", "last"}
	if slices.Contains(plain, name) {
		return Statistic{name: name}, nil
	}
	if name == "median" {
		return Statistic{name, true, 0.5}, nil
	}
	if digits, ok := strings.CutPrefix(name, "p"); ok {
		if percent, err := strconv.ParseFloat(digits, 64); err == nil && strings.Trim(digits, "0123456789.") == "" && percent <= 100 {
			return Statistic{strings.ReplaceAll(name, ".", "_"), true, percent / 100}, nil
		}
		return Statistic{}, fmt.Errorf("no statistic %q; a percentile is p0 to p100, such as p99.9", name)
	}
	return Statistic{}, fmt.Errorf("no statistic %q%s", name, suggest.Hint(name, append(plain, "median", "p99")))
}

func (s Statistic) suits(t table.Type) bool {
	return t.Numeric() || t == table.Bool || slices.Contains([]string{"count", "distinct", "first", "last"}, s.name)
}

// figures holds, for each group, what the numeric statistics of one column are made from.
type figures struct {
	weight    []float64 // the count, without weights
	sum       []float64
	deviation []float64 // sample standard deviation; nil unless asked for
	quantiles [][]float64
}

func newFigures(groups, quantiles int, deviation bool) *figures {
	f := &figures{weight: table.Slots[float64](groups), sum: table.Slots[float64](groups), quantiles: make([][]float64, quantiles)}
	for i := range f.quantiles {
		f.quantiles[i] = table.Slots[float64](groups)
	}
	if deviation {
		f.deviation = table.Slots[float64](groups)
	}
	return f
}

func (f *figures) setQuantiles(group int, values []float64) {
	for i, v := range values {
		f.quantiles[i][group] = v
	}
}
