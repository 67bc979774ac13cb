package intlist

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestListsActAsTheirElements(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var plain, inRuns Elements
	for range 300 {
		first := random.Int64N(2) * 20
		inRuns.Runs = append(inRuns.Runs, Run{len(plain.Plain), first})
		for i := range 1 + random.Int64N(2)*19 {
			plain.Plain = append(plain.Plain, first+i)
		}
	}
	draw := func() (List, []int64) {
		start := inRuns.Runs[random.IntN(200)].Position
		skipped, kept := random.IntN(2)*20, random.IntN(70)
		elements := []*Elements{&plain, &inRuns}[random.IntN(2)]
		return elements.List(start, start+60).Skip(skipped).Head(kept), plain.Plain[start+skipped : start+min(60, skipped+kept)]
	}
	for range 5000 {
		a, wantA := draw()
		b, wantB := draw()
		var got []int64
		for first, count := range a.Runs {
			for i := range int64(count) {
				got = append(got, first+i)
			}
		}
		common := 0
		for common < min(len(wantA), len(wantB)) && wantA[common] == wantB[common] {
			common++
		}
		if !slices.Equal(got, wantA) || a.Len() != len(wantA) || Common(a, b) != common {
			t.Fatalf("%v reads as %v, and has %d in common with %v", wantA, got, Common(a, b), wantB)
		}
	}
}
