package search

import (
	"errors"
	"slices"
	"testing"
)

// Each picture has a line for each decode pool and a character for each main pool; # passes.
func TestFrontier(t *testing.T) {
	for _, tc := range []struct {
		name    string
		picture []string
		want    []Size
		most    int // evaluations
	}{
		{"one pool", []string{"....................############################################"}, []Size{{21, 0}}, 12},
		{"a pass below failures", []string{"......#..#######"}, []Size{{7, 0}}, 11},
		{"only small clusters pass", []string{"..####.........."}, []Size{{3, 0}}, 10},
		{"all pass", []string{"########"}, []Size{{1, 0}}, 4},
		{"none passes", []string{"................"}, nil, 7},
		{"two pools", []string{"............", ".........###", "......#.####", "......######", "...#########"}, []Size{{10, 1}, {7, 2}, {4, 4}}, 32},
	} {
		var sizes []Size
		for decode, line := range tc.picture {
			for main := range line {
				sizes = append(sizes, Size{main + 1, decode})
			}
		}
		slices.Reverse(sizes)
		var asked []int
		frontier, _ := Frontier(sizes, 3, func(i int) (bool, error) {
			if slices.Contains(asked, i) {
				t.Errorf("%s: asked twice about %v", tc.name, sizes[i])
			}
			asked = append(asked, i)
			return tc.picture[sizes[i].Decode][sizes[i].Main-1] == '#', nil
		})
		var got []Size
		for _, i := range frontier {
			got = append(got, sizes[i])
		}
		if !slices.Equal(got, tc.want) || len(asked) > tc.most {
			t.Errorf("%s: found %v in %d evaluations, want %v in at most %d", tc.name, got, len(asked), tc.want, tc.most)
		}
	}
}

func TestFrontierStopsAtAnError(t *testing.T) {
	calls, broken := 0, errors.New("broken")
	_, err := Frontier([]Size{{1, 1}, {2, 1}, {1, 2}}, 3, func(int) (bool, error) { calls++; return false, broken })
	if !errors.Is(err, broken) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
