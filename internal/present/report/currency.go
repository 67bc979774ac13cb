package report

import (
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
)

// currency is the option of that name of the select stage that leads the report. It is empty for dollars.
type currency string

// noCurrency is for costs that are only relative.
const noCurrency = "none"

// isHourly reports whether a column has the cost of an hour, or a summary of those.
func isHourly(column string) bool {
	return slices.Contains([]string{costColumn, costColumn + "_sum", costColumn + "_mean"}, column)
}

// symbol goes before a cost.
func (c currency) symbol() string {
	switch c {
	case "":
		return "$"
	case noCurrency:
		return ""
	}
	return inert(string(c))
}

func (c currency) money(amount float64) string {
	return strings.Replace(readable.Money(amount), "$", c.symbol(), 1)
}

// label adds the unit to the name of an axis of costs.
func (c currency) label(name string) string {
	if c == noCurrency {
		return name + " (relative)"
	}
	return name + " (" + strings.TrimSpace(c.symbol()) + ")"
}
