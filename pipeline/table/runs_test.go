package table

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRunsActAsTheirElements(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var lists RunLists
	var want [][]int64
	for row := range 5000 {
		var list []int64
		if row > 0 && random.IntN(2) == 0 {
			earlier := random.IntN(row)
			count := random.IntN(len(want[earlier]) + 1)
			lists.AppendStart(earlier, count)
			list = slices.Clone(want[earlier][:count])
		}
		first, count := random.Int64N(9), random.IntN(5)
		lists.AppendRun(first, count)
		for i := range int64(count) {
			list = append(list, first+i)
		}
		lists.EndRow()
		want = append(want, list)
	}
	inRuns := lists.Column("ids")
	plain := inRuns.Expanded()
	for row, list := range want {
		if !slices.Equal(plain.List(row), list) || !slices.Equal(inRuns.List(row), list) {
			t.Fatalf("row %d is %v, and in runs %v; want %v", row, plain.List(row), inRuns.List(row), list)
		}
	}
	for name, change := range map[string]func(*Column) *Column{
		"whole":    func(c *Column) *Column { return c },
		"sliced":   func(c *Column) *Column { return c.Slice(7, 4500) },
		"expanded": func(c *Column) *Column { return c.Slice(7, 4500).Expanded() },
		"stacked": func(c *Column) *Column {
			stacked, _ := Concat(New(c.Slice(7, 90)), New(NewInts("other", []int64{1})), New(c))
			return stacked.Column("ids")
		},
		"taken": func(c *Column) *Column { return c.Take([]int32{9, 9, 4000, 3}) },
	} {
		a, b := New(change(plain)), New(change(inRuns))
		var fileA, fileB bytes.Buffer
		if a.WriteParquet(&fileA) != nil || b.WriteParquet(&fileB) != nil || !bytes.Equal(fileA.Bytes(), fileB.Bytes()) || a.Digest() != b.Digest() {
			t.Errorf("%s: the files or the digests differ", name)
		}
	}
}

func TestLongListsAreReadBackAsRuns(t *testing.T) {
	for runLength, wantRuns := range map[int]bool{500: true, 2: false} {
		var lists RunLists
		var null []bool
		for row := 0; lists.size < 2*fewestForRuns; row++ {
			for run := range row % 3 * 500 / runLength {
				lists.AppendRun(int64(7*row-run), runLength)
			}
			lists.EndRow()
			null = append(null, row%6 == 0)
		}
		want := New(lists.Column("ids").WithNulls(null))
		var file bytes.Buffer
		if err := want.WriteParquet(&file); err != nil {
			t.Fatal(err)
		}
		got, err := ReadParquet(bytes.NewReader(file.Bytes()), int64(file.Len()))
		if err != nil || got.Digest() != want.Digest() || (got.Column("ids").runs != nil) != wantRuns {
			t.Errorf("with runs of %d, the values or their form differ (error %v)", runLength, err)
		}
	}
}
