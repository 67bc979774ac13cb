package format

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

func exported(t *testing.T, requests *table.Table, format, name string) string {
	plan, err := PlanExport(format, filepath.Join(t.TempDir(), name))
	if err != nil {
		t.Fatal(err)
	}
	writers, _, err := plan.Writers(requests)
	if err != nil {
		t.Fatal(err)
	}
	for i, file := range plan.Files {
		var content bytes.Buffer
		if err := cmp.Or(writers[i](&content), os.WriteFile(file.Path, content.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return plan.Files[0].Path
}

func TestExportsRoundTrip(t *testing.T) {
	want := mustLoad(t, filepath.Join(saved(t, "x", `id,arrival_s,input_tokens,output_tokens,model,session,blocks,block_tokens,prefix_group,prefix_length
7,0,40,3,"a,b",s,"[1,2,3]",16,g,32
5,0,16,1,=c,,[1],16,,0
9,604799.919571,33,2000,=c,s,"[1,2,4]",16,g,32
`), "x"), Options{}).Table
	core := []string{"arrival_s", "input_tokens", "output_tokens"}
	for _, c := range []struct {
		format, name string
		also         []string
	}{
		{"", "t.csv.gz", want.Names()}, {"", "t.JSON", want.Names()}, {"", "t.jsonl.zst", want.Names()}, {"", "t.parquet", want.Names()},
		{"azure", "t", nil}, {"vidur", "t", nil}, {"splitwise", "t", []string{"id"}}, {"mooncake", "t", []string{"blocks", "block_tokens"}},
		{"blis", "t.csv", []string{"id", "session", "prefix_group", "prefix_length"}},
	} {
		got, kept := mustLoad(t, exported(t, want, c.format, c.name), Options{}), slices.Concat(c.also, core)
		if got.Formats[0] != cmp.Or(c.format, "trace") || got.Table.Only(kept...).Digest() != want.Only(kept...).Digest() {
			t.Errorf("%s %s came back as %s: %s", c.format, c.name, got.Formats, asCSV(got.Table))
		}
	}
}

func TestBLISGetsOnlyRequestsThatItRuns(t *testing.T) {
	requests := mustLoad(t, filepath.Join(saved(t, "x", "arrival_s,input_tokens,output_tokens,model\n0,5,6,GPT-4\n1,0,0,GPT-4\n2,7,8,ChatGPT\n"), "x"), Options{}).Table
	got := mustLoad(t, exported(t, requests, "blis", "t.csv"), Options{}).Table
	if text := asCSV(got.Only("id", "input_tokens", "model")); text != "id,input_tokens 0,5 2,7" {
		t.Errorf("got %s", text)
	}
}

func TestMooncakeGivesEveryTokenABlockThatNothingShares(t *testing.T) {
	requests := table.New(table.NewFloats("arrival_s", []float64{0, 0.0015}), table.NewInts("input_tokens", []int64{513, 512}), table.NewFloats("output_tokens", []float64{1, 2}))
	const want = `{"timestamp":0,"input_length":513,"output_length":1,"hash_ids":[0,1]}
{"timestamp":1.5,"input_length":512,"output_length":2,"hash_ids":[2]}
`
	if got, err := os.ReadFile(exported(t, requests, "mooncake", "t")); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	plan, _ := PlanExport("vidur", "t")
	if _, _, err := plan.Writers(requests.With(table.NewFloats("output_tokens", []float64{1, 2.5}))); err == nil {
		t.Error("a fraction of a token was written")
	}
}
