package readable

import (
	"math"
	"testing"
)

func TestFigures(t *testing.T) {
	for _, test := range [][2]string{
		{Number(1234567.8), "1,234,568"}, {Number(99.96), "100"}, {Number(0.012345), "0.0123"}, {Number(math.Inf(1)), "∞"},
		{Percent(0.95), "95%"}, {Percent(0.999999), "99.99%"}, {Percent(1), "100%"},
		{Money(12), "$12.00"}, {Money(0.5), "$0.50"}, {Money(0.23345), "$0.233"}, {Money(70080), "$70,080"},
		{Duration(0.99999), "1 s"}, {Duration(0.02), "20 ms"}, {Duration(3540), "59 min"},
		{Count(1, "request"), "1 request"}, {Count(1200, "request"), "1,200 requests"},
	} {
		if test[0] != test[1] {
			t.Errorf("got %s, want %s", test[0], test[1])
		}
	}
}
