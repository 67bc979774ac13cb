package telemetry_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/live/telemetry"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// epoch is 2026-01-01T00:00:00Z.
const epoch = 1767225600

// series is a range query's result, with a value each minute from the given one. A negative value is missing.
func series(name, labels string, firstMinute int, values ...float64) string {
	var samples []string
	for i, v := range values {
		if v >= 0 {
			samples = append(samples, fmt.Sprintf(`[%d,"%g"]`, epoch+60*(firstMinute+i), v))
		}
	}
	return fmt.Sprintf(`{"metric":{"__name__":%q,%s},"values":[%s]}`, name, labels, strings.Join(samples, ","))
}

func reply(series ...string) string {
	return `{"status":"success","data":{"resultType":"matrix","result":[` + strings.Join(series, ",") + `]}}`
}

const (
	success = "vllm:request_success_total"
	podA    = `"instance":"a","model_name":"m"`
	podB    = `"instance":"b","model_name":"m"`
)

func read(t testing.TB, pattern string, o telemetry.Options, files map[string]string) (*telemetry.Observation, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	parsed, err := format.ParsePattern(pattern)
	if err != nil {
		t.Fatal(err)
	}
	found, err := telemetry.Find(parsed, dir)
	if err != nil {
		t.Fatal(err)
	}
	return telemetry.ReadFiles(t.Context(), found, &o)
}

// expect checks wants of the form "column=cell,cell", "warning=text" and "error=text".
func expect(t *testing.T, o *telemetry.Observation, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		name, text, _ := strings.Cut(want, "=")
		switch {
		case name == "error":
			if !strings.Contains(fmt.Sprint(err), text) {
				t.Errorf("got the error %v, want %q", err, text)
			}
		case err != nil:
			t.Fatal(err)
		case name == "warning":
			if got := strings.Join(o.Warnings, "\n"); !strings.Contains(got, text) || text == "" && got != "" {
				t.Errorf("got the warnings %q, want %q", got, text)
			}
		default:
			var cells []string
			for i := range o.Table.Len() {
				cells = append(cells, o.Table.Column(name).Value(i).String())
			}
			if got := strings.Join(cells, ","); got != text {
				t.Errorf("%s is %s, want %s", name, got, text)
			}
		}
	}
}

func TestRangeQueries(t *testing.T) {
	bucket := func(pod, edge string, count float64) string {
		return series("vllm:request_generation_tokens_bucket", pod+`,"le":"`+edge+`"`, 0, 0, count)
	}
	for name, c := range map[string]struct {
		options telemetry.Options
		series  []string
		want    []string
	}{
		"means are over all replicas' requests": {series: []string{
			series(success, podA+`,"finished_reason":"stop"`, 0, 500, 530, 590), series(success, podA+`,"finished_reason":"length"`, 0, 9, 9, 9),
			series(success, podB, 0, 70, 160, 160),
			series("vllm:prompt_tokens_total", podA, 0, 0, 3000, 9000), series("vllm:prompt_tokens_total", podB, 0, 0, 45000, 45000),
		}, want: []string{"start_s=0,60", "duration_s=60,60", "rate=2,1", "input_tokens_mean=400,100", "output_tokens_mean=,", "replicas=2,2",
			"time=2026-01-01T00:00:00Z,2026-01-01T00:01:00Z", "warning="}},
		"a prefill and a decode pool": {series: []string{
			series(success, podA, 0, 0, 60), series("vllm:generation_tokens_total", podA, 0, 0, 60),
			series(success, podB, 0, 0, 60), series("vllm:generation_tokens_total", podB, 0, 0, 9000),
		}, want: []string{`error=choose the decode replicas, such as {instance="b"}`}},
		"a restart": {series: []string{series(success, podA, 0, 900, 960, 20, 80), series(success, podB, 0, 0, 60, 120, 180)},
			want: []string{"requests=120,80,120", "warning="}},
		"a gap": {series: []string{series(success, podA, 0, 0, 60, 120, -1, -1, 420, 480)},
			want: []string{"requests=60,60,100,100,100,60", "interpolated=false,false,true,true,true,false", "warning=a gap in 3 intervals"}},
		"an outage": {series: []string{series(success, podA, 0, 0, 60, 120, -1, -1, 30, 90)},
			want: []string{"requests=60,60,,,30,60", "replicas=1,1,,,1,1", "warning=no replica has samples in 2 intervals"}},
		"a new replica": {series: []string{series(success, podA, 0, 0, 60, 120, 180), series(success, podB, 2, 40, 100)},
			want: []string{"requests=60,100,120", "replicas=1,2,2"}},
		"an old replica that is newly scraped": {series: []string{series(success, podA, 0, 0, 60, 120, 180), series(success, podB, 2, 9e6, 9e6+60)},
			want: []string{"requests=60,60,120"}},
		"a sum over replicas, of which one restarts": {series: []string{series(success, `"model_name":"m"`, 0, 2e6, 2e6+60, 1e6, 1e6+60)},
			want: []string{"requests=60,,60", "replicas=,,", "warning=fell without a restart"}},
		"two models": {series: []string{series(success, podA, 0, 0, 60), series(success, `"instance":"b","model_name":"a"`, 0, 0, 6)},
			want: []string{"model=a,m", "requests=6,60", "replicas=1,1"}},
		"a selector": {options: telemetry.Options{Selector: []byte(`"{instance!~'b|c'}"`)},
			series: []string{series(success, podA, 0, 0, 60), series(success, podB, 0, 0, 6)}, want: []string{"requests=60"}},
		"a selector that matches nothing": {options: telemetry.Options{Selector: []byte(`{"job":"x"}`)},
			series: []string{series(success, podA, 0, 0, 60)}, want: []string{`error=matches the selector {job="x"}`}},
		"a range and a step": {options: telemetry.Options{From: table.StringValue("2026-01-01T00:00:30Z"), To: table.IntValue(epoch + 180), StepS: 120},
			series: []string{series(success, podA, 0, 0, 60, 180, 360, 999)}, want: []string{"requests=240,90", "duration_s=120,30"}},
		"a server scraped by two jobs": {series: []string{series(success, podA+`,"job":"x"`, 0, 0, 60), series(success, podA+`,"job":"y"`, 0, 0, 60)},
			want: []string{"error=scraped twice"}},
		"a sum and a count of different replicas": {series: []string{
			series(success, podA, 0, 0, 60), series(success, podB, 0, 0, 60), series("vllm:prompt_tokens_total", podA, 0, 0, 6000),
		}, want: []string{"input_tokens_mean=", "warning=cover different replicas"}},
		"the edges that all replicas have": {series: []string{
			series(success, podA, 0, 0, 10), bucket(podA, "100.0", 2), bucket(podA, "200.0", 6), bucket(podA, "+Inf", 10),
			series(success, podB, 0, 0, 10), bucket(podB, "100", 3), bucket(podB, "+Inf", 10),
		}, want: []string{"output_tokens_edges=[100]", "output_tokens_weights=[250000,750000]"}},
		"one-token replies have no TPOT": {series: []string{
			series(success, podA, 0, 0, 10), bucket(podA, "1", 5), bucket(podA, "+Inf", 10),
			series("vllm:request_time_per_output_token_seconds_sum", podA, 0, 0, 0.1), series("vllm:request_time_per_output_token_seconds_count", podA, 0, 0, 10),
		}, want: []string{"tpot_ms_mean=20"}},
		"SGLang": {series: []string{
			series("sglang:num_requests_total", podA, 0, 0, 10, 20), series("sglang:prompt_tokens_total", podA, 0, 0, 1000, 2000),
			series("sglang:generation_tokens_total", podA, 0, 0, 70, 100), series("sglang:cached_tokens_total", podA, 1, 0, 250),
			series("sglang_time_to_first_token_seconds_sum", podA, 0, 0, 1, 3), series("sglang_time_to_first_token_seconds_count", podA, 0, 0, 10, 20),
			series("sglang:inter_token_latency_seconds_sum", podA, 0, 0, 0.6, 1), series("sglang:inter_token_latency_seconds_count", podA, 0, 0, 60, 80),
		}, want: []string{"output_tokens_mean=7,3", "prefix_hit_ratio=0,0.25", "ttft_ms_mean=100,200", "tpot_ms_mean=10,20"}},
		"a rate":        {series: []string{`{"metric":{"instance":"a"},"values":[[1767225600,"1.5"]]}`}, want: []string{"error=has no name"}},
		"other metrics": {series: []string{series("up", podA, 0, 1, 1)}, want: []string{"error=q.json has no counter of requests"}},
		"milliseconds":  {series: []string{`{"metric":{"__name__":"up"},"values":[[1767225600000,"1"]]}`}, want: []string{"error=not a time in seconds"}},
		"a century":     {series: []string{series(success, podA, 0, 0, 1), series(success, podA, 50_000_000, 0, 1)}, want: []string{"error=over the limit"}},
	} {
		t.Run(name, func(t *testing.T) {
			o, err := read(t, "q.json", c.options, map[string]string{"q.json": reply(c.series...)})
			expect(t, o, err, c.want...)
		})
	}
}

func TestRepliesAsPeopleSaveThem(t *testing.T) {
	one := series(success, podA+`,"values":"a \"[{"`, 0, 0, 60, 180)
	var tree any
	if err := json.Unmarshal([]byte(reply(one)), &tree); err != nil {
		t.Fatal(err)
	}
	indented, _ := json.MarshalIndent(tree, "", "  ")
	instant := func(minute, value int) string {
		return reply(fmt.Sprintf(`{"value":[%d,"%d"],"metric":{"__name__":%q,%s}}`, epoch+60*minute, value, success, podA))
	}
	for text, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(string(indented), "\n", "\r\n"): "requests=60,120",
		"[" + one + "]": "requests=60,120",
		instant(0, 0) + "\n" + instant(1, 60) + instant(2, 180):                       "requests=60,120",
		reply(one)[:len(reply(one))-2]:                                                "error=cut off",
		reply(one)[:len(reply(one))-12]:                                               "error=cut off",
		`{"status":"error","error":"too many samples"}`:                               "error=too many samples",
		strings.TrimSuffix(reply(one), "}") + `,"warnings":["a store is not there"]}`: "error=partial",
	} {
		o, err := read(t, "q.json", telemetry.Options{}, map[string]string{"q.json": text})
		expect(t, o, err, want)
	}
}

func TestPiecesInAnyOrderGiveTheWholesRows(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		increases := rapid.SliceOfN(rapid.IntRange(0, 50), 2, 12).Draw(r, "increases")
		values, want := []float64{0}, make([]float64, len(increases))
		for i, increase := range increases {
			values, want[i] = append(values, values[i]+float64(increase)), float64(increase)
		}
		var pieces []string
		for from := 0; from < len(values); {
			to := rapid.IntRange(from+1, len(values)).Draw(r, "to")
			start := rapid.IntRange(max(0, from-3), from).Draw(r, "overlap")
			pieces, from = append(pieces, series(success, podA, start, values[start:to]...)), to
		}
		o, err := read(t, "q.json", telemetry.Options{StepS: 60}, map[string]string{"q.json": reply(rapid.Permutation(pieces).Draw(r, "order")...)})
		if err != nil {
			r.Fatal(err)
		}
		if got := o.Table.Column("requests").Floats; !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) {
			r.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestScrapes(t *testing.T) {
	scrape := func(requests int, stamp string) string {
		return fmt.Sprintf("# TYPE python_info gauge\npython_info 1\n# TYPE vllm:request_prompt_tokens histogram\n"+
			"vllm:request_prompt_tokens_count{model_name=\"a \\\"b}\\\"\"} %d.0 %s\r\nvllm:request_prompt_tokens_sum{model_name=\"a \\\"b}\\\"\"} %de2 %[2]s\n", requests, stamp, requests)
	}
	at := func(requests int) string { return scrape(requests, "") }
	each30 := telemetry.Options{StepS: 30}
	one, two := []string{"rate=1,2", "input_tokens_mean=100,100", "replicas=1,1", `model=a "b}",a "b}"`}, []string{"rate=3", "replicas=2"}
	for name, c := range map[string]struct {
		pattern string
		options telemetry.Options
		files   map[string]string
		want    []string
	}{
		"epoch times in names": {files: map[string]string{"1767225600.prom": at(5), "1767225630.prom": at(35), "1767225660.prom": at(95)}, want: one},
		"dates in names": {files: map[string]string{"s-2026-01-01T00-00-00.txt": at(5), "s-20260101_000030.txt": at(35), "s-2026-01-01 01.01.00+01:00.txt": at(95)},
			want: append([]string{"time=2026-01-01T00:00:00Z,2026-01-01T00:00:30Z"}, one...)},
		"times in lines": {files: map[string]string{"a": scrape(5, "1767225600000") + scrape(35, "1767225630000"), "b": scrape(95, "1767225660.0")}, want: one},
		"numbered files": {options: each30, files: map[string]string{"s9": at(500), "s10": at(30), "s11": at(90)}, want: append([]string{"time=,"}, one...)},
		"one file":       {options: each30, files: map[string]string{"s": at(5) + at(35) + at(95)}, want: one},
		"before, after":  {options: each30, files: map[string]string{"before": at(5), "after": at(35)}, want: []string{"rate=1"}},
		"a folder a pod": {pattern: "*/*", want: two,
			files: map[string]string{"a/1767225600": at(0), "a/1767225630": at(30), "b/1767225600": at(70), "b/1767225630": at(130)}},
		"a file a pod": {want: two, files: map[string]string{
			"pod1": scrape(0, "1767225600000") + scrape(30, "1767225630000"), "pod2": scrape(70, "1767225600000") + scrape(130, "1767225630000")}},
		"a capture":         {pattern: "*-{replica}", options: each30, want: two, files: map[string]string{"0-1": at(0), "1-1": at(30), "0-2": at(70), "1-2": at(130)}},
		"a single scrape":   {files: map[string]string{"s": at(40)}, want: []string{"requests=40", "rate=", "duration_s=", "input_tokens_mean=100", "warning=only totals"}},
		"no times":          {files: map[string]string{"s1": at(0), "s2": at(30)}, want: []string{"error=do not say when"}},
		"one server or two": {files: map[string]string{"before-1767225600": at(0), "after-1767225630": at(30)}, want: []string{"error=one server or of two"}},
		"some times":        {files: map[string]string{"s": at(0), "1767225600": at(30)}, want: []string{"error=has no time"}},
		"a bad line":        {files: map[string]string{"s": at(0) + success + "{a=b} 1\n"}, want: []string{"error=s:6: this is no sample"}},
		"a cut line":        {files: map[string]string{"s": at(0) + success + `{a="b"}`}, want: []string{"error=s:6: this is no sample"}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.pattern == "" {
				c.pattern = "*"
			}
			o, err := read(t, c.pattern, c.options, c.files)
			expect(t, o, err, c.want...)
		})
	}
}

// Whole numbers take a short cut that spaces and fractions do not.
func TestLongRepliesReadAlikeHoweverTheyAreSpaced(t *testing.T) {
	var samples, want []string
	for i := range 20_000 {
		samples, want = append(samples, fmt.Sprintf(`[%d,"%v"]`, epoch+60*i, float64(i*7)+float64(i%50/49)/2)), append(want, "7")
		if i%50 == 49 {
			want[i-1], want[i] = "7.5", "6.5"
		}
	}
	for _, separator := range []string{",", ", "} {
		text := reply(`{"metric":{"__name__":"` + success + `"},"values":[` + strings.Join(samples, separator) + `]}`)
		o, err := read(t, "q.json", telemetry.Options{}, map[string]string{"q.json": text})
		expect(t, o, err, "requests="+strings.Join(want[:len(want)-1], ","))
	}
}

func TestTooManyModelsAreRefused(t *testing.T) {
	var text strings.Builder
	for i := range telemetry.MaxCounters + 1 {
		fmt.Fprintf(&text, "%s{model_name=\"%d\"} 1\n", success, i)
	}
	o, err := read(t, "s", telemetry.Options{}, map[string]string{"s": text.String()})
	expect(t, o, err, "error=choose fewer models")
}

func FuzzReadFiles(f *testing.F) {
	bucket := func(edge string) string {
		return series("vllm:request_prompt_tokens_bucket", podA+`,"le":"`+edge+`"`, 0, 0, 5, 9)
	}
	f.Add(reply(series(success, podA, 0, 0, 60, 120, -1, -1, 30, 90), series("vllm:prompt_tokens_total", podA, 1, 5, 500), bucket("10"), bucket("+Inf")))
	f.Add(reply(`{"value":[1767225600,"1"],"metric":{"__name__":"sglang:num_requests_total"}}`))
	f.Add(success + "{a=\"b\"} 5 1767225600000\n" + success + "{a=\"b\"} 9.0 1767225630000 # {id=\"1\"} 2\n")
	f.Add("# TYPE sglang:num_requests_total counter\nsglang:num_requests_total 1e2\nsglang:prompt_tokens_total 7\n")
	f.Fuzz(func(t *testing.T, text string) {
		o, err := read(t, "s", telemetry.Options{}, map[string]string{"s": text})
		if err == nil && slices.ContainsFunc(o.Table.Column("requests").Floats, func(n float64) bool { return n < 0 || math.IsInf(n, 0) }) {
			t.Errorf("the requests are %v", o.Table.Column("requests").Floats)
		}
	})
}
