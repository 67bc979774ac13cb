package format

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/format/trace"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func mustLoad(t *testing.T, path string, options Options) *Loaded {
	t.Helper()
	loaded, err := LoadPath(t.Context(), path, options)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// saved writes files, given as name and text in turn, and returns their folder.
func saved(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func asCSV(t *table.Table) string {
	var text strings.Builder
	_ = t.WriteCSV(&text)
	return strings.ReplaceAll(strings.TrimSpace(text.String()), "\n", " ")
}

func figuresOf(t *testing.T, requests *table.Table) map[string]float64 {
	figures := map[string]float64{"rows": float64(requests.Len()), "duration_s": workload.Duration(requests)}
	for column, name := range map[string]string{"input_tokens": "input_%s", "output_tokens": "output_%s", "ttft_ms": "ttft_%s_ms", "e2e_ms": "e2e_%s_ms"} {
		if c := requests.Column(column); c != nil && !c.AllNull() {
			quantiles := stats.Quantiles(slices.Clone(c.AsFloats()), 0.5, 0.99)
			for stat, v := range map[string]float64{"sum": stats.Sum(c.AsFloats()), "mean": stats.Mean(c.AsFloats()), "p50": quantiles[0], "p99": quantiles[1]} {
				figures[fmt.Sprintf(name, stat)] = v
			}
		}
	}
	if hits, err := workload.PrefixHits(requests); err != nil {
		t.Fatal(err)
	} else if hits != nil {
		figures["prefix_hit_tokens"], figures["block_tokens"] = stats.Sum(hits), requests.Column("block_tokens").Number(0)
	}
	return figures
}

func TestPublishedTracesGiveTheirKnownFigures(t *testing.T) {
	expected, checked := mustLoad(t, sharedtest.Path(t, "expected.csv"), Options{Format: Plain}).Table, 0
	for i := range expected.Len() {
		want := expected.Record(i)
		file, format := want.Get("file").Str, strings.TrimSuffix(want.Get("format").Str, "-tracev2")
		if want.Get("kind").Str != "trace" || !slices.Contains(trace.Formats(), format) {
			continue
		}
		loaded := mustLoad(t, sharedtest.Path(t, file), Options{KeepFailed: strings.HasPrefix(want.Get("note").Str, "all rows")})
		requests := loaded.Table
		checked++
		if loaded.Formats[0] != format {
			t.Errorf("%s has the format %s, want %s", file, loaded.Formats[0], format)
		}
		got := figuresOf(t, requests)
		for _, c := range want {
			unchecked := slices.Contains([]string{"record", "failed", "prefix_hit_ratio", "prefix_hit_ratio_full_blocks"}, c.Name)
			if v := c.Value.Number(); !unchecked && math.Abs(got[c.Name]-v) > 1e-10*v {
				t.Errorf("%s: %s is %v, want %v", file, c.Name, got[c.Name], v)
			}
		}
	}
	if checked < 19 {
		t.Errorf("checked only %d traces", checked)
	}
}

func TestTraces(t *testing.T) {
	mapped := map[string]string{"arrival_s": "ts", "input_tokens": "usage.in", "output_tokens": "out"}
	const lengths = "id,arrival_s,input_tokens,output_tokens"
	for _, c := range []struct {
		name, text string
		options    Options
		want       string // the table, or part of the error
	}{
		{"epoch times keep their precision", "ts,usage.in,out\n1700000000.003,1,2\n1700000000.001,3,4\n", Options{Columns: mapped}, lengths + " 1,0,3,4 0,0.002,1,2"},
		{"ties keep their order", "arrival_s,input_tokens,output_tokens\n3,1,1\n1,2,2\n3,3,3\n1,4,4\n", Options{}, lengths + " 1,0,2,2 3,0,4,4 0,2,1,1 2,2,3,3"},
		{"a stated unit", "ts,usage.in,out\n0,1,2\n1500,3,4\n", Options{Columns: mapped, TimeUnit: "ms"}, lengths + " 0,0,1,2 1,1.5,3,4"},
		{"no unit", "ts,usage.in,out\n1500,3,4\n", Options{Columns: mapped}, `x:2: column "ts": "1500" is a time in an unknown unit; set time_unit`},
		{"microseconds that look like epoch seconds", "ts,usage.in,out\n1100000000,1,2\n3000000000,3,4\n", Options{Columns: mapped}, "would span years; set time_unit"},
		{"epoch seconds under Mooncake's keys", `{"timestamp":1700000000.5,"input_length":4,"output_length":1}`, Options{}, "look like epoch seconds; set time_unit"},
		{"a misspelt column", "ts,usage.in,outs\n1,3,4\n", Options{Columns: mapped}, `no column "out"`},
		{"nested values", `{"ts": "2024-01-01T00:00:00Z", "usage": {"in": 5}, "out": 6, "input_tokens": 0}`, Options{Columns: mapped}, lengths + `,usage,file_input_tokens 0,0,5,6,"{""in"": 5}",0`},
		{"dropped rows keep the others' ids", "input_tokens,output_tokens\n1,1\nx,2\n3,3\n", Options{DropBadRows: true}, "id,input_tokens,output_tokens 0,1,1 2,3,3"},
		{
			"a spreadsheet's Azure trace", "\ufeffTrace;;\r\n;;\r\n timestamp ;Context Tokens;generatedtokens\r\n13.05.2024 10:00:01,5;512,0;7\r\n;;\r\n13.05.2024 10:00:00;1.024;8\r\n",
			Options{}, lengths + " 1,0,1024,8 0,1.5,512,7",
		},
		{"totals", "id,input_tokens,output_tokens\n1,2,3\n2,3,4\nTotal,5,7\n", Options{}, "the last row holds totals"},
		{"block size from the counts", `{"timestamp":0,"input_length":40,"output_length":1,"hash_ids":[1,2,3]}`, Options{}, lengths + `,blocks,block_tokens 0,0,40,1,"[1,2,3]",16`},
		{
			"BLIS prompts", "request_id,prefix_group,prefix_length,input_tokens,output_tokens,server_input_tokens,arrival_time_us\n0,g,100,5,1,999,10\n1,,100,5,1,7,20\n", Options{},
			lengths + ",prefix_group,prefix_length,server_input_tokens 0,0,105,1,g,100,999 1,0.00001,7,1,,100,7",
		},
		{
			"LiteLLM", `{"request_id":"a","api_key":"canary","spend":1,"status":"failure","prompt_tokens":1,"completion_tokens":2,` +
				`"startTime":"2025-01-24 09:20:46","completionStartTime":"2025-01-24 09:20:46.25","endTime":"2025-01-24 09:20:47"}`,
			Options{}, lengths + ",ttft_ms,e2e_ms,status,spend a,0,1,2,250,1000,failed,1",
		},
		{
			"spans", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"spanId":"http"},` +
				`{"spanId":"agent","attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}},{"key":"gen_ai.usage.input_tokens","value":{"intValue":9}}]},` +
				`{"spanId":"call","startTimeUnixNano":"1768932686520053504","endTimeUnixNano":"1768932686521053504","attributes":` +
				`[{"key":"gen_ai.usage.input_tokens","value":{"intValue":9}},{"key":"gen_ai.usage.output_tokens","value":{"intValue":"3"}}]}]}]}]}`,
			Options{}, lengths + ",status,e2e_ms call,0,9,3,ok,1",
		},
	} {
		loaded, err := LoadPath(t.Context(), filepath.Join(saved(t, "x", c.text), "x"), c.options)
		if err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", c.name, err)
		} else if err == nil && asCSV(loaded.Table) != c.want {
			t.Errorf("%s gave\n%s, want\n%s", c.name, asCSV(loaded.Table), c.want)
		}
	}
}

func TestBailianSessionsAndPrefixes(t *testing.T) {
	var text strings.Builder
	for _, r := range []struct{ id, parent, blocks string }{{"3", "2", "1,2,4"}, {"1", "-1", "1,2,3"}, {"2", "1", "9,2,3"}, {"7", "5", "2,2,2"}} {
		fmt.Fprintf(&text, `{"chat_id":%s,"parent_chat_id":%s,"timestamp":0,"input_length":48,"output_length":1,"hash_ids":[%s]}`+"\n", r.id, r.parent, r.blocks)
	}
	got := mustLoad(t, filepath.Join(saved(t, "x", text.String()), "x"), Options{}).Table
	if sessions := got.Column("session").Ints; !slices.Equal(sessions, []int64{1, 1, 1, 5}) {
		t.Errorf("the sessions are %v", sessions)
	}
	if ids := slices.Compact(slices.Sorted(slices.Values(got.Column("blocks").Ints))); len(ids) != 10 {
		t.Errorf("%d different block ids, want 10: only the first two requests share a prefix", len(ids))
	}
}

func TestBailianSessionsRunOnAcrossFiles(t *testing.T) {
	request := func(id, parent int) string {
		return fmt.Sprintf(`{"chat_id":%d,"parent_chat_id":%d,"timestamp":0,"input_length":1,"output_length":1}`+"\n", id, parent)
	}
	dir := saved(t, "7", request(1, -1)+request(2, 1), "8", request(3, 2)+request(4, 3), "9", request(2, -1))
	for pattern, want := range map[string][]int64{"[78]": {1, 1, 1, 1}, "[79]": {1, 1, 2}} {
		if got := mustLoad(t, filepath.Join(dir, pattern), Options{}).Table.Column("session").Ints; !slices.Equal(got, want) {
			t.Errorf("%s gave the sessions %v, want %v", pattern, got, want)
		}
	}
}

func TestFilesMustShareAClock(t *testing.T) {
	dir := saved(t, "a.csv", "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-01-02 00:00:00,1,1\n", "b.csv", "arrived_at,num_prefill_tokens,num_decode_tokens\n0.5,1,1\n")
	if _, err := LoadPath(t.Context(), filepath.Join(dir, "*.csv"), Options{}); !strings.Contains(fmt.Sprint(err), "count their times from 0") {
		t.Errorf("dates beside offsets gave the error %v", err)
	}
}

func TestAIPerfPercentilesNeedAKnownUnit(t *testing.T) {
	dir := saved(t, "x.json", `{"input_config":{},"request_count":{"avg":3},"request_latency":{"unit":"seconds","p99":2}}`)
	if _, err := LoadPath(t.Context(), filepath.Join(dir, "x.json"), Options{}); !strings.Contains(fmt.Sprint(err), `x.json:1: a time has the unknown unit "seconds"`) {
		t.Errorf("got the error %v", err)
	}
}

func TestPatterns(t *testing.T) {
	dir := saved(t, "a/llama_3_tp2/r0.5.csv", "v\n1\n", "a/deep/qwen_tp16/r4.csv", "v\n2\n", "a/qwen_tp1/.r1.csv", "hidden", "a/[x].csv", "v\n3\n",
		"t/1.csv", "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-01-02 00:00:00,1,1\n", "t/2.csv", "TIMESTAMP,ContextTokens,GeneratedTokens\n2024-01-01 00:00:00,2,2\n")
	for pattern, want := range map[string]string{
		"a/**/{model}_tp{tp}/*r{rate}.{csv,tsv}": "v,model,tp,rate 2,qwen,16,4 1,llama_3,2,0.5",
		"a/[x].csv":                              "v 3",
		"t/[0-9].csv":                            "id,arrival_s,input_tokens,output_tokens 1,0,2,2 0,86400,1,1",
	} {
		if got := asCSV(mustLoad(t, filepath.Join(dir, pattern), Options{}).Table); got != want {
			t.Errorf("%s gave %s, want %s", pattern, got, want)
		}
	}
	for pattern, want := range map[string]string{"*.none": "no file matches", "{a b}.csv": "not a valid pattern", "?/*.csv": "does not go with", "a": "is a folder"} {
		if _, err := LoadPath(t.Context(), filepath.Join(dir, pattern), Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave the error %v, want %s", pattern, err, want)
		}
	}
}

func TestManyFilesKeepTheirOrder(t *testing.T) {
	var files []string
	want := "v,n"
	for n := 1000; n < 1600; n++ {
		files, want = append(files, fmt.Sprintf("%d.csv", n), fmt.Sprintf("v\n%d\n", -n)), fmt.Sprintf("%s %d,%d", want, -n, n)
	}
	if got := asCSV(mustLoad(t, filepath.Join(saved(t, files...), "{n}.csv"), Options{}).Table); got != want {
		t.Errorf("got %s", got)
	}
}
