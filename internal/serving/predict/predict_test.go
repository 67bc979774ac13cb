package predict

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func load(t testing.TB, path string) *table.Table {
	return must(format.LoadPath(t.Context(), path, format.Options{}))(t).Table
}

// atRate loads a trace and plays its first requests at a rate.
func atRate(t testing.TB, path string, requests int, rate float64) *table.Table {
	trace := load(t, path).Head(requests)
	return must(workload.Speedup(trace, must(workload.SpeedupFor(trace, rate))(t)))(t)
}

func grid(t testing.TB, settings string) *table.Table {
	var g fleet.Grid
	if err := json.Unmarshal([]byte(settings), &g); err != nil {
		t.Fatal(err)
	}
	return must(fleet.NewParser(catalog.GPUs()).Expand(t.Context(), []fleet.Grid{g}))(t)
}

const (
	splitwiseServer = `"tp": 8, "batching": "whole_prompt", "gpu_memory_utilization": 1, "max_model_len": 65536`
	splitwiseSLO    = `ttft_slowdown_p50 < 2 && ttft_slowdown_p90 < 3 && ttft_slowdown_p99 < 6 &&
		tpot_slowdown_p50 < 1.25 && tpot_slowdown_p90 < 1.5 && tpot_slowdown_p99 < 5 &&
		e2e_slowdown_p50 < 1.25 && e2e_slowdown_p90 < 1.5 && e2e_slowdown_p99 < 5`
)

func splitwiseOptions(reference bool) Options {
	return Options{Search: Exhaustive, Timing: TableTiming, Reference: reference, Baseline: &Baseline{GPU: "a100"}, SLO: metrics.SLO{Summary: splitwiseSLO}}
}

func chatOptions() Options {
	return Options{Search: Exhaustive, SLO: metrics.SLO{Request: "ttft_ms <= 500 + input_tokens / 8 && tpot_ms <= 50", Attainment: 0.95}}
}

// referenceCase is a row of SplitwiseSim's cases as a config and a trace.
func referenceCase(t testing.TB, folder string, c table.Record) (configs, trace *table.Table) {
	pools := map[string]string{
		"Baseline-A100": `"gpu": "a100"`, "Baseline-H100": `"gpu": "h100"`, "Splitwise-AA": `"gpu": "a100"`, "Splitwise-HH": `"gpu": "h100"`,
		"Splitwise-HA": `"gpu": "h100", "decode_gpu": "a100"`, "Splitwise-HHcap": `"gpu": "h100", "decode_power_cap": 0.7`,
	}
	decode := c.Get("token_servers").Int
	return grid(t, fmt.Sprintf(`{"model": %q, %s, %s, "replicas": %d, "decode_replicas": %d}`,
			c.Get("model").Str, splitwiseServer, pools[c.Get("system").Str], c.Get("servers").Int-decode, decode)),
		load(t, filepath.Join(folder, c.Get("trace").Str))
}

func TestReferenceMatchesSplitwiseSim(t *testing.T) {
	path := sharedtest.Path(t, "splitwise/cases.csv")
	cases := load(t, path)
	for i := range cases.Len() {
		want := cases.Record(i)
		t.Run(want.Get("case").Str, func(t *testing.T) {
			configs, trace := referenceCase(t, filepath.Dir(path), want)
			got := must(Simulate(t.Context(), splitwiseOptions(true), configs, trace))(t).Record(0)
			if got.Get("meets_slo").Bool != want.Get("meets_slo").Bool {
				t.Errorf("meets_slo is %v", got.Get("meets_slo"))
			}
			for ours, theirs := range map[string]string{"ttft": "ttft", "tpot": "tbt", "e2e": "e2e"} {
				for _, figure := range []string{"_slowdown_p50", "_slowdown_p90", "_slowdown_p99"} {
					if g, w := got.Get(ours+figure).Number(), want.Get(theirs+figure).Number(); !(math.Abs(g/w-1) < 1e-4) {
						t.Errorf("%s is %g, want %g", ours+figure, g, w)
					}
				}
			}
		})
	}
}

func TestHitRatioIsIdealWithoutEviction(t *testing.T) {
	expected := load(t, sharedtest.Path(t, "expected.csv"))
	configs := grid(t, `{"model": "llama-3.1-8b", "gpu": "h100", "kv_blocks": 2000000000, "max_num_batched_tokens": 131072}`)
	checked := 0
	for i := range expected.Len() {
		row := expected.Record(i)
		if want := row.Get("prefix_hit_ratio"); want.Valid {
			oneAtATime := Options{Search: Exhaustive, Clients: Clients{Concurrency: 1}}
			trace := load(t, sharedtest.Path(t, row.Get("file").Str)).Without("session") // or replies are cached too
			result := must(Simulate(t.Context(), oneAtATime, configs, trace))(t).Record(0)
			if got := result.Get("prefix_hit_ratio").Float; result.Get("failed").Int == 0 {
				checked++
				if math.Abs(got-want.Float) > 1e-9 {
					t.Errorf("%s: the hit ratio is %v, want %v", row.Get("file").Str, got, want)
				}
			}
		}
	}
	if checked < 3 {
		t.Errorf("only %d traces were checked", checked)
	}
}

// frontier names the passing rows that no other passing row is within.
func frontier(results *table.Table) (names []string) {
	passing := results.Filter(results.Column("meets_slo").Bools, true)
	for i := range passing.Len() {
		row, within := passing.Record(i), false
		for j := range passing.Len() {
			other := passing.Record(j)
			within = within || j != i && other.Get("gpu").Str == row.Get("gpu").Str &&
				other.Get("replicas").Int <= row.Get("replicas").Int && other.Get("decode_replicas").Int <= row.Get("decode_replicas").Int
		}
		if !within {
			names = append(names, row.Get("config").Str)
		}
	}
	slices.Sort(names)
	return names
}

func TestSearchFindsTheFrontierOfTheWholeGrid(t *testing.T) {
	const split = `"replicas": {"from": 1, "to": 11}, "decode_replicas": {"from": 1, "to": 5}`
	for _, name := range []string{"", "traces/azure_2023_conv.csv", "traces/azure_2023_code.csv"} {
		for i, study := range []struct {
			options Options
			grid    string
			rate    float64
		}{
			{chatOptions(), `{"model": "llama-3.1-8b", "gpu": ["a100", "h100"], "replicas": {"from": 1, "to": 40}}`, 20},
			{chatOptions(), `{"model": "llama-3.1-8b", "gpu": "h100", "router": "least_loaded", ` + split + `}`, 20},
			{splitwiseOptions(true), `{"model": "bloom-176b", "gpu": "h100", ` + splitwiseServer + `, ` + split + `}`, 2},
			{splitwiseOptions(false), `{"model": "llama2-70b", "gpu": "h100", "decode_gpu": "a100", ` + splitwiseServer + `, ` + split + `}`, 2.5},
		} {
			t.Run(filepath.Base(name)+"/"+strconv.Itoa(i), func(t *testing.T) {
				path := "../../../specs/data/chat.csv"
				if name != "" {
					path = sharedtest.Path(t, name)
				}
				trace, configs := atRate(t, path, 1000, study.rate), grid(t, study.grid)
				want := frontier(must(Simulate(t.Context(), study.options, configs, trace))(t))
				study.options.Search, study.options.SearchMargin = ByReplicas, 5
				if got := frontier(must(Simulate(t.Context(), study.options, configs, trace))(t)); len(want) == 0 || !slices.Equal(got, want) {
					t.Errorf("the search found %q, and the grid %q", got, want)
				}
			})
		}
	}
}

// This SLO allows a tenth of the requests to time out, and select a hundredth.
func TestSearchGoesOnToAClusterThatSelectAccepts(t *testing.T) {
	trace := atRate(t, "../../../specs/data/chat.csv", 1000, 60)
	configs := grid(t, `{"model": "llama-3.1-8b", "gpu": "h100", "replicas": {"from": 1, "to": 16}}`)
	options := Options{Search: Exhaustive, Clients: Clients{TimeoutS: 8}, SLO: metrics.SLO{Request: "ttft_ms <= 3000", Attainment: 0.9}, MaxFailureRate: 0.01}
	smallest := func(failureRate float64) int64 {
		results := must(Simulate(t.Context(), options, configs, trace))(t)
		for i := range results.Len() {
			if row := results.Record(i); row.Get("meets_slo").Bool && row.Get("failure_rate").Float <= failureRate {
				return row.Get("replicas").Int
			}
		}
		return 0
	}
	passing, want := smallest(1), smallest(0.01)
	options.Search, options.SearchMargin = ByReplicas, 5
	if got := smallest(0.01); got != want || passing >= want {
		t.Errorf("the search found %d replicas and the grid %d, of which %d meet the SLO", got, want, passing)
	}
}

// Decode time that ignores batch size is the fault that matters most.
func TestTheReferenceNeedsFewerServersThanTheDefault(t *testing.T) {
	trace := atRate(t, "../../../specs/data/chat.csv", 2000, 20)
	configs := grid(t, `{"model": "bloom-176b", "gpu": "h100", `+splitwiseServer+`, "replicas": {"from": 1, "to": 40}}`)
	smallest := func(reference bool) int64 {
		options := splitwiseOptions(reference)
		options.Search, options.SearchMargin = ByReplicas, 5
		return slices.Max(must(Simulate(t.Context(), options, configs, trace))(t).Column("replicas").Ints)
	}
	if with, without := smallest(true), smallest(false); with >= without {
		t.Errorf("%d servers with the reference's faults, %d without", with, without)
	}
}

func benchmarkSweep(b *testing.B, o Options, configs, trace *table.Table) {
	for b.Loop() {
		must(Simulate(b.Context(), o, configs, trace))(b)
	}
	b.ReportMetric(float64(b.N*configs.Len()*trace.Len())/b.Elapsed().Seconds(), "requests/s")
}

func BenchmarkVLLM(b *testing.B) {
	trace := atRate(b, sharedtest.Path(b, "traces/azure_2023_conv.csv"), math.MaxInt, 44)
	benchmarkSweep(b, chatOptions(), grid(b, `{"model": "llama-3.1-8b", "gpu": "h100", "max_num_seqs": 128, "replicas": {"from": 1, "to": 32}}`), trace)
}

func BenchmarkPrefixCache(b *testing.B) {
	trace := load(b, sharedtest.Path(b, "traces/mooncake_conversation.jsonl"))
	benchmarkSweep(b, chatOptions(), grid(b, `{"model": "llama-3.1-8b", "gpu": "h100", "replicas": 8, "router": ["round_robin", "prefix_aware"]}`), trace)
}

func BenchmarkSplitwise(b *testing.B) {
	path := sharedtest.Path(b, "splitwise/cases.csv")
	cases := load(b, path)
	for i := range cases.Len() {
		b.Run(cases.Record(i).Get("case").Str, func(b *testing.B) {
			configs, trace := referenceCase(b, filepath.Dir(path), cases.Record(i))
			benchmarkSweep(b, splitwiseOptions(true), configs, trace)
		})
	}
}
