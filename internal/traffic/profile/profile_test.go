package profile

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func TestBusiestMatchesBruteForce(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		var times []float64
		for _, quarter := range rapid.SliceOfN(rapid.IntRange(0, 40), 1, 60).Draw(t, "quarter seconds") {
			times = append(times, float64(quarter)/4)
		}
		slices.Sort(times)
		want := 0
		for _, from := range times {
			want = max(want, len(slices.DeleteFunc(slices.Clone(times), func(at float64) bool { return at < from || at >= from+1 })))
		}
		if got := busiest(times, 1); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func TestEachLengthIsInItsBin(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		values := rapid.SliceOf(rapid.Int64Range(0, 1<<40)).Draw(t, "lengths")
		l := lengthsOf(table.NewInts("", values))
		for _, bins := range [][]Bin{l.Bins, l.Octaves()} {
			total := l.Empty
			for _, bin := range bins {
				inside := slices.DeleteFunc(slices.Clone(values), func(v int64) bool { return float64(v) < bin.From || float64(v) >= bin.To })
				total += bin.Count
				if bin.Count != len(inside) {
					t.Fatalf("%+v should count %v", bin, inside)
				}
			}
			if total != len(values) {
				t.Fatalf("counted %d of %d", total, len(values))
			}
		}
	})
}
