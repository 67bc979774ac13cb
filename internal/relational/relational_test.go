package relational

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// randomKeys has a column of each type, with nulls, repeats and a dictionary that repeats itself.
func randomKeys(r *rand.Rand, rows int) *table.Table {
	values := 1 + r.Int64N(300)
	dense, sparse, floats, texts := make([]int64, rows), make([]int64, rows), make([]float64, rows), make([]string, rows)
	bools, null, offsets := make([]bool, rows), make([]bool, rows), make([]int, rows+1)
	for i := range rows {
		dense[i], sparse[i], floats[i] = r.Int64N(values)-3, r.Int64N(values)<<55, float64(r.Int64N(values))/4
		texts[i], bools[i], null[i], offsets[i+1] = fmt.Sprint(r.Int64N(values)), r.IntN(2) == 0, r.IntN(9) == 0, offsets[i]+r.IntN(2)
	}
	return table.New(
		table.NewInts("dense", dense).WithNulls(null), table.NewInts("sparse", sparse).WithNulls(null), table.NewFloats("float", floats),
		table.NewStrings("text", texts).WithNulls(null), table.NewBools("bool", bools), table.NewIntLists("list", dense, offsets),
	)
}

func someNames(r *rand.Rand, t *table.Table) []string {
	names := t.Names()
	r.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:1+r.IntN(2)]
}

func TestGroupsAreThoseOfAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		keys := randomKeys(r, r.IntN(500))
		keys = keys.Only(someNames(r, keys)...)
		known := map[string]int32{}
		for row, got := range GroupBy(keys).Of {
			key := fmt.Sprint(keys.Record(row))
			if _, ok := known[key]; !ok {
				known[key] = int32(len(known))
			}
			if got != known[key] {
				t.Fatalf("%v: row %d is in group %d, want %d", keys.Names(), row, got, known[key])
			}
		}
	}
}

// These are enough for the index to grow several times, and to leave the processor's cache.
func TestManyGroupsAreThoseOfAMap(t *testing.T) {
	const rows = 150_000
	r := rand.New(rand.NewPCG(5, 5))
	for _, values := range []int64{20_000, 1 << 40} {
		ints, texts, null := make([]int64, rows), make([]string, rows), make([]bool, rows)
		want, known := make([]int32, rows), map[string]int32{}
		for row := range rows {
			ints[row], null[row] = r.Int64N(values)<<20, r.IntN(200) == 0
			if !null[row] {
				texts[row] = fmt.Sprint(ints[row])
			}
			if _, ok := known[texts[row]]; !ok {
				known[texts[row]] = int32(len(known))
			}
			want[row] = known[texts[row]]
		}
		for _, c := range []*table.Column{table.NewInts("", ints), table.NewStrings("", texts)} {
			if !slices.Equal(groupColumn(c.WithNulls(null)).Of, want) {
				t.Errorf("%d groups of the type %s differ", len(known), c.Type)
			}
		}
	}
}

func TestJoinIsThatOfNestedLoops(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 100 {
		left, right := randomKeys(r, r.IntN(30)), randomKeys(r, r.IntN(1+r.IntN(30)))
		left, right = left.With(table.NewInts("row", CountUp(left.Len()))), right.With(table.NewInts("row", CountUp(right.Len())))
		on := someNames(r, left)
		var want, got []string
		for i := range left.Len() {
			before := len(want)
			for j := range right.Len() {
				key := left.Only(on...).Record(i)
				if fmt.Sprint(key) == fmt.Sprint(right.Only(on...).Record(j)) && !slices.ContainsFunc(key, func(c table.Cell) bool { return !c.Value.Valid }) {
					want = append(want, fmt.Sprint(i, ":", j))
				}
			}
			if len(want) == before {
				want = append(want, fmt.Sprint(i, ":"))
			}
		}
		matches, err := Match(left, right.With(right.Column("row").Renamed("theirs")), on, on)
		if err != nil {
			t.Fatal(err)
		}
		joined, err := matches.Join(true, "_right")
		if err != nil {
			t.Fatal(err)
		}
		for i := range joined.Len() {
			got = append(got, joined.Column("row").Value(i).String()+":"+joined.Column("theirs").Value(i).String())
		}
		if !slices.Equal(got, want) {
			t.Fatalf("on %v: got %v, want %v", on, got, want)
		}
	}
}

func TestAnExplodingJoinIsRefused(t *testing.T) {
	same := table.New(table.NewInts("k", make([]int64, 50_000)))
	matches, _ := Match(same, same, []string{"k"}, []string{"k"})
	if _, err := matches.Join(false, "_right"); err == nil || !strings.Contains(err.Error(), "limit of 50000000") {
		t.Errorf("got %v", err)
	}
}

// Counting, selecting and weighing by 1 are three ways to the same figures.
func TestSummariesAgree(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	const rows = 9000
	groups, values, null := make([]int64, rows), make([]int64, rows), make([]bool, rows)
	want := make([][]float64, 3)
	for i := range values {
		groups[i], values[i], null[i] = int64(i%3), r.Int64N(900), r.IntN(10) == 0
		if !null[i] {
			want[i%3] = append(want[i%3], float64(values[i]))
		}
	}
	ints := table.NewInts("v", values).WithNulls(null)
	mean, _ := ParseStatistic("mean")
	tail, _ := ParseStatistic("p99.9")
	for _, c := range []*table.Column{ints, table.NewFloats("v", ints.AsFloats()).WithNulls(null)} {
		for _, weight := range []string{"", "one"} {
			input := table.New(table.NewInts("g", groups), c, table.Repeat("one", table.IntValue(1), rows))
			got, err := Summarize(t.Context(), input, Summary{By: []string{"g"}, Statistics: []Statistic{mean, tail}, Weight: weight})
			if err != nil {
				t.Fatal(err)
			}
			for g, members := range want {
				row := got.Record(g)
				if row.Get("rows").Int != rows/3 || row.Get("v_mean").Float != stats.Mean(members) || math.Abs(row.Get("v_p99_9").Float-stats.Quantiles(members, 0.999)[0]) > 1e-9 {
					t.Errorf("%s, weight %q: %v", c.Type, weight, row)
				}
			}
		}
	}
}

func TestSplitIsSHA256Modulo100(t *testing.T) {
	var keys []string
	for n := range 200 { // across the hash's block boundaries
		keys = append(keys, strings.Repeat("k", n))
	}
	for _, c := range []*table.Column{table.NewStrings("k", keys), table.NewInts("k", CountUp(200))} {
		parts, err := Split(t.Context(), c, slices.Repeat([]int{1}, Buckets))
		if err != nil {
			t.Fatal(err)
		}
		for row, got := range parts {
			digest := sha256.Sum256([]byte(c.Value(row).String()))
			if want := new(big.Int).Mod(new(big.Int).SetBytes(digest[:]), big.NewInt(100)).Int64(); int64(got) != want {
				t.Fatalf("key %q is in bucket %d, want %d", c.Value(row), got, want)
			}
		}
	}
}

func TestOrderIsAStableSort(t *testing.T) {
	const rows = 2000
	r := rand.New(rand.NewPCG(4, 4))
	floats := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1)}
	for len(floats) < rows {
		floats = append(floats, float64(r.IntN(200)-100)/7)
	}
	for range 40 {
		columns := append(slices.Clone(randomKeys(r, rows).Columns()), table.NewFloats("", floats))
		r.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
		columns = columns[:r.IntN(4)]
		got := Order(rows, columns...)
		want := slices.Sorted(slices.Values(got))
		slices.SortStableFunc(want, Comparer(columns...))
		if !slices.Equal(got, want) || len(slices.Compact(want)) != rows {
			t.Fatalf("the orders by %v differ", table.New(columns...).Names())
		}
	}
}

func BenchmarkMillionKeys(b *testing.B) {
	const rows = 1_000_000
	r := rand.New(rand.NewPCG(1, 1))
	side := func() *table.Table {
		numbers, texts := make([]int64, rows), make([]string, rows)
		for i, k := range r.Perm(rows) {
			numbers[i], texts[i] = int64(k)*7919, fmt.Sprint("user-", k)
		}
		return table.New(table.NewInts("number", numbers), table.NewStrings("text", texts))
	}
	left, right := side(), side()
	median, _ := ParseStatistic("p50")
	for _, key := range left.Names() {
		b.Run("join on "+key, func(b *testing.B) {
			for b.Loop() {
				matches, _ := Match(left, right, []string{key}, []string{key})
				_, _ = matches.Join(false, "_right")
			}
		})
		b.Run("summarize by "+key, func(b *testing.B) {
			for b.Loop() {
				_, _ = Summarize(b.Context(), left, Summary{By: []string{key}, Columns: []string{"number"}, Statistics: []Statistic{median}})
			}
		})
	}
}
