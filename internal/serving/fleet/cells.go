package fleet

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// cells reads typed values from a row, and keeps the first error. A null or faulty cell gives the fallback.
type cells struct {
	row table.Record
	err error
}

func (c *cells) has(name string) bool { return c.row.Get(name).Valid }

// get returns a cell, and whether it is present and acceptable.
func (c *cells) get(name string, accept func(table.Value) bool, wanted func() string) (table.Value, bool) {
	v := c.row.Get(name)
	if !v.Valid || accept(v) {
		return v, v.Valid
	}
	if c.err == nil {
		c.err = fmt.Errorf("%s must be %s, not %s", name, wanted(), v.Brief())
	}
	return v, false
}

func (c *cells) text(name, fallback string) string {
	if v, ok := c.get(name, func(v table.Value) bool { return v.Type == table.String }, func() string { return "text" }); ok {
		return v.Str
	}
	return fallback
}

// choice falls back on the first of the choices.
func (c *cells) choice(name string, choices ...string) string {
	if v, ok := c.get(name, func(v table.Value) bool { return slices.Contains(choices, v.Str) },
		func() string { return strings.Join(choices, " or ") }); ok {
		return v.Str
	}
	return choices[0]
}

func (c *cells) flag(name string, fallback bool) bool {
	if v, ok := c.get(name, func(v table.Value) bool { return v.Type == table.Bool }, func() string { return "true or false" }); ok {
		return v.Bool
	}
	return fallback
}

func (c *cells) number(name string, fallback, least, most float64) float64 {
	if v, ok := c.get(name, func(v table.Value) bool { return least <= v.Number() && v.Number() <= most },
		func() string { return fmt.Sprintf("a number from %g to %g", least, most) }); ok {
		return v.Number()
	}
	return fallback
}

func (c *cells) whole(name string, fallback, least, most int) int {
	accept := func(v table.Value) bool {
		n := v.Number()
		return float64(least) <= n && n <= float64(most) && n == math.Trunc(n)
	}
	if v, ok := c.get(name, accept, func() string { return fmt.Sprintf("a whole number from %d to %d", least, most) }); ok {
		return int(v.Number())
	}
	return fallback
}
