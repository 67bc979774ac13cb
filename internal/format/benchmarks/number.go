package benchmarks

import (
	"bytes"
	"fmt"
	"math"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// A number is a figure that a report may lack. The zero value is missing, and
// arithmetic with a missing number gives a missing one.
type number struct {
	value float64
	known bool
}

// num returns v as a number; NaN is missing.
func num[T int | int64 | float64](v T) number {
	if math.IsNaN(float64(v)) {
		return number{}
	}
	return number{float64(v), true}
}

// UnmarshalJSON takes a number, also in quotes as "inf" is, or null.
func (n *number) UnmarshalJSON(data []byte) error {
	text := bytes.Trim(data, `"`)
	if string(text) == "null" || len(text) == 0 || cell.Missing(text) {
		*n = number{}
		return nil
	}
	n.value, n.known = cell.Float(text)
	if !n.known {
		return fmt.Errorf("%.40s is not a number", data)
	}
	return nil
}

func (n number) float() float64 {
	if !n.known {
		return math.NaN()
	}
	return n.value
}

func (n number) plus(m number) number  { return num(n.float() + m.float()) }
func (n number) minus(m number) number { return num(n.float() - m.float()) }

func (n number) times(factor float64) number { return num(float64(n.float() * factor)) }

// per divides by m, if m is positive.
func (n number) per(m number) number {
	if m.value <= 0 {
		return number{}
	}
	return num(n.float() / m.value)
}

// isCount says whether n is missing or a whole number that is not negative.
func (n number) isCount() bool {
	return n.value >= 0 && n.value < 1<<53 && n.value == math.Trunc(n.value)
}

func (n number) floatCell() table.Value {
	if !n.known {
		return table.NullOf(table.Float)
	}
	return table.FloatValue(n.value)
}

// intCell is for a number that isCount.
func (n number) intCell() table.Value {
	if !n.known {
		return table.NullOf(table.Int)
	}
	return table.IntValue(int64(n.value))
}

// numberAt returns a cell of a numeric column, which the file may lack.
func numberAt(c *table.Column, row int) number {
	if c == nil {
		return number{}
	}
	return num(c.Number(row))
}
