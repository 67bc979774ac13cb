package expr

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

func sample() (*table.Table, Params) {
	lastNull := []bool{false, false, true}
	t := table.New(
		table.NewInts("n", []int64{1, 4, math.MaxInt64}).WithNulls(lastNull),
		table.NewFloats("x", []float64{0.5, math.Inf(1), 2}),
		table.NewInts("big", []int64{1, 2, math.MaxInt64}),
		table.NewStrings("gpu", []string{"a100", "h100", "l40s"}),
		table.NewIntLists("blocks", []int64{7, 8, 9}, []int{0, 2, 3, 3}),
		table.NewBools("is ok", []bool{true, false, true}).WithNulls(lastNull),
		table.Repeat("empty", table.Value{}, 3),
	)
	return t, Params{"limit": int64(3), "none": nil, "gpus": []any{"h100"}, "price": map[string]any{"a100": int64(2), "h100": 3.5}}
}

func TestValues(t *testing.T) {
	rows, params := sample()
	for source, want := range map[string]string{
		`n * 2 - 1`: "1|7|", `n / 2`: "0.5|2|", `-n % 3`: "-1|-1|", `n % 0`: "||", `2 ** n`: "2|16|", `x - x`: "0||0",
		`n > 2`: "false|true|", `!(n > 2)`: "true|false|", `n != 1`: "false|true|", `0 < n < 4`: "true|false|",
		`n > 2 || x == 2`: "false|true|true", `n > 2 && x < 2`: "false|false|false", `n > 2 and x >= 2`: "false|true|",
		`n == nil`: "false|false|true", `nil != n`: "true|true|false", `n ?? 0.5`: "1|4|0.5", `empty ?? n ?? 9`: "1|4|9",
		`n > 2 ? "big" : "small"`: "small|big|small", `n > 2 ? nil : gpu`: "a100||l40s", `x < inf`: "true|false|true",
		`n <= params.limit`: "true|false|", `params.none == nil || n < params.none`: "true|true|true",
		`gpu in params.gpus`: "false|true|false", `n not in [1, -2]`: "false|true|", `n in 2..5`: "false|true|",
		`x in [2]`: "false|false|true", `n in []`: "false|false|", `gpu in params.price`: "true|true|false",
		`params.price[gpu]`: "2|3.5|", `params.price.a100`: "2|2|2", `{"1": "one"}[n]`: "one||",
		`8 in blocks`: "true|false|false", `len(blocks)`: "2|1|0", `blocks[-1]`: "8|9|", `blocks`: "[7,8]|[9]|[]",
		`gpu matches "^.100$"`: "true|true|false", `gpu contains "40"`: "false|false|true", `gpu < "b"`: "true|false|false",
		`upper(gpu) + "x" + string(n)`: "A100x1|H100x4|", `$env["is ok"] == true`: "true|false|", `empty == "a"`: "||",
		`min(n, 3, x)`: "0.5|3|", `max(n, 2)`: "2|4|", `abs(-x)`: "0.5|inf|2", `round(n * 1.5)`: "2|6|", `ceil(n / 3)`: "1|2|",
		`round(x / 3, 2)`: "0.17|inf|0.67", `log2(n)`: "0|2|", `sqrt(-x)`: "||", `int("12") + int(n > 1)`: "12|13|",
		`big < 3 ? big * 2 : 0`: "2|4|0", `big < 3 && big + 1 > 2`: "false|true|false", `n * -3`: "-3|-12|",
	} {
		p, err := Compile(source, rows, params)
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		c, err := p.Eval(rows)
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		if got := c.Value(0).String() + "|" + c.Value(1).String() + "|" + c.Value(2).String(); got != want || c.Type != p.Type() {
			t.Errorf("%s = %s of type %s, want %s of type %s", source, got, c.Type, want, p.Type())
		}
	}
}

func TestErrors(t *testing.T) {
	rows, params := sample()
	for source, want := range map[string]string{
		`gpus == "a"`: "params.gpus", `blcks`: `did you mean "blocks"`, `params.limt`: `did you mean "limit"`, ``: "empty",
		`gpu > 1`: "mixes the types text and integer", `n && n`: "needs the type boolean", `n = 1`: "compare with ==", `n +`: "ends too early",
		`flor(x)`: `did you mean "floor"`, `abs(1, 2)`: "too many", `gpu matches "("`: "missing closing", `gpu in [1]`: "mixes",
		`big + 1`: "big + 1 overflows a 64-bit integer in row 3", `big * -2`: "overflows", `-2 - big`: "overflows", `floor(x)`: "row 2",
		`int(gpu)`: "not an integer", `let a = 1; a`: "do not support", `params`: "needs a name",
		strings.Repeat("n + ", 300) + "n":                               "limit of 200",
		strings.Repeat("(", 30_000) + "n" + strings.Repeat(")", 30_000): "limit of 200",
		strings.Repeat("1 < (", 40) + "n" + strings.Repeat(") < 2", 40): "limit of 10000",
	} {
		p, err := Compile(source, rows, params)
		if err == nil {
			_, err = p.Eval(rows)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: error %v, want %q", source, err, want)
		}
	}
}

func TestUsesAndExplain(t *testing.T) {
	rows, params := sample()
	const source = `n < params.limit && gpu != "h100" && x > 0`
	if uses, _ := Parse(source); !slices.Equal(uses.Columns, []string{"n", "gpu", "x"}) || !slices.Equal(uses.Params, []string{"limit"}) {
		t.Errorf("uses %v", uses)
	}
	p, err := CompileCondition(source, rows.Head(0), params)
	if err != nil {
		t.Fatal(err)
	}
	for row, want := range []string{
		"", `needs n < params.limit, but n is 4 and params.limit is 3; needs gpu != "h100", but gpu is "h100"`, "needs n < params.limit, but n is null and params.limit is 3",
	} {
		if got := p.Explain(rows, row); got != want {
			t.Errorf("row %d: %q, want %q", row, got, want)
		}
	}
}

func lengths(rows int) *table.Table {
	r := rand.New(rand.NewPCG(1, 1))
	in, out, null := make([]int64, rows), make([]int64, rows), make([]bool, rows)
	for i := range in {
		in[i], out[i], null[i] = r.Int64N(2000), r.Int64N(2000), i%5000 < 3
	}
	return table.New(table.NewInts("a", in), table.NewInts("b", out), table.NewInts("c", out).WithNulls(null))
}

func TestChunksAgreeWithARowAtATime(t *testing.T) {
	rows := lengths(rowsPerTask + chunkRows + 7)
	p, err := Compile("(a < 100 || a > 1900 && b > 9) || !(a + c > 2048)", rows, nil)
	if err != nil {
		t.Fatal(err)
	}
	met, err := p.Test(rows)
	if err != nil {
		t.Fatal(err)
	}
	a, c := rows.Column("a"), rows.Column("c") // b is c without its nulls
	for i, got := range met {
		if want := a.Ints[i] < 100 || a.Ints[i] > 1900 && c.Ints[i] > 9 || !c.IsNull(i) && a.Ints[i]+c.Ints[i] <= 2048; got != want {
			t.Fatalf("row %d is %v", i, got)
		}
	}
}

func TestTextsOfSeveralTasksAgreeWithARowAtATime(t *testing.T) {
	rows := lengths(rowsPerTask + chunkRows + 7)
	p, err := Compile(`a < 500 ? "short" : string(c) + "/" + string(a)`, rows, nil)
	if err != nil {
		t.Fatal(err)
	}
	labels, err := p.Eval(rows)
	if err != nil {
		t.Fatal(err)
	}
	a, c := rows.Column("a"), rows.Column("c")
	for i := range rows.Len() {
		want := "short"
		if a.Ints[i] >= 500 {
			want = c.Value(i).String() + "/" + a.Value(i).String()
		}
		if null := a.Ints[i] >= 500 && c.IsNull(i); labels.IsNull(i) != null || !null && labels.Str(i) != want {
			t.Fatalf("row %d is %q, want %q", i, labels.Value(i), want)
		}
	}
}

func TestNewTextIsBounded(t *testing.T) {
	rows, params := lengths(maxNewBytes>>15+chunkRows), Params{"long": strings.Repeat("x", 1<<15)}
	for source, refused := range map[string]bool{
		`params.long + string(a * 2000 + b)`: true, `a > 9 ? params.long : ""`: false,
		`len(params.long` + strings.Repeat(` + "x"`, 9) + `)`: true,
	} {
		p, err := Compile(source, rows, params)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := p.Eval(rows); refused != (err != nil && strings.Contains(err.Error(), "limit of 64 MiB")) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{`n > 2 ? gpu + "x" : string(blocks[0] ?? x)`, `params.price[gpu] in [1, 2] || !empty`, `min(n, x) % 2 == round(x, 1)`} {
		f.Add(seed)
	}
	rows, params := sample()
	f.Fuzz(func(t *testing.T, source string) {
		p, err := Compile(source, rows, params)
		if err != nil {
			return
		}
		if c, err := p.Eval(rows); err == nil && c.Len() != rows.Len() {
			t.Errorf("%d rows", c.Len())
		}
		p.Explain(rows, 2)
	})
}

func BenchmarkCondition(b *testing.B) {
	rows := lengths(100_000)
	p, _ := Compile("a >= 4 && b >= 4 && a <= 1024 && a + b <= 2048", rows, nil)
	for b.Loop() {
		_, _ = p.Test(rows)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows.Len()), "ns/row")
}
