package benchmarks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

const (
	vllmStart  = `{"model_id":"m","num_prompts":4,"duration":2,`
	perfStage  = `{"load_summary":{"count":9,"requested_rate":3,"schedule_delay":{"mean":LATE}},"failures":{"count":0},"successes":{"count":9,"output_len":{"mean":11},"latency":{"request_latency":{"mean":1.1},"time_to_first_token":{"mean":0.1},"time_per_output_token":{"mean":TPOT}}}}`
	guideStart = `{"benchmarks":[{"duration":10,"config":{"strategy":{"type_":"constant","rate":1}},`
	guideReply = `{"request_id":"a","output_tokens":3,"time_to_first_token_ms":100,"request_latency":0.3,"info":{"timings":{"targeted_start":50,"request_start":52}}}`
)

const (
	aiperfStart = `{"request_count":{"avg":3},"request_latency":{"unit":"ms","avg":2},"input_config":{"models":{"items":[{"name":"m"}]},"phases":[`
	banner      = "============ Serving Benchmark Result ============\n"
	printed     = banner + `Successful requests:     40
Benchmark duration (s):  20.00
Output token throughput (tok/s):  200.00
Peak output token throughput (tok/s):  300.00
-----Time to First Token-----
Median TTFT (ms):  7.00
P99 TTFT (ms):  450.00
Mean E2EL (ms):  900.00
==================================================
`
	vidurInMs = "Request Id,request_e2e_time,prefill_e2e_time,request_num_decode_tokens\n0,1080,90,100\n"
)

func genAIBench(unit, e2e string) string {
	return `{"_time_unit":"` + unit + `","aggregated_metrics":{"scenario":"D","num_concurrency":4,"num_requests":2,"num_completed_requests":1,"num_error_requests":1,` +
		`"stats":{"ttft":{"mean":0.1},"tpot":{"mean":0.1},"num_output_tokens":{"mean":11,"sum":11},"e2e_latency":{` + e2e + `}}},` +
		`"individual_request_metrics":[{"ttft":0.1,"e2e_latency":1.1,"num_output_tokens":11,"error_code":null},{"ttft":null,"error_code":500}]}`
}

func perf(late, tpot string) string {
	return strings.NewReplacer("LATE", late, "TPOT", tpot).Replace(perfStage)
}

// Each case gives a report and cells of its first row, as name=value.
var reports = map[string]struct {
	text, want string
	detail     bool
}{
	"summary covers successes": {
		text: vllmStart + `"completed":3,"request_rate":"inf","p99_ttft_ms":20,"median_tpot_ms":5,"gpu":"h100","source":"mine"}`,
		want: "failed=1 failure_rate=0.25 requests_per_s=1.5 ttft_ms_p99=20 tpot_ms_p50=5 e2e_ms_p99= rate=inf gpu=h100 file_source=mine successes_only=true suspect=false",
	},
	"zero means no data": {
		text: vllmStart + `"completed":4,"p99_ttft_ms":0}`,
		want: "ttft_ms_p99= reported_ttft_p99_ms=0 suspect=true",
	},
	"failures and empty replies rank last": {
		text: vllmStart + `"completed":3,"ttfts":[0.1,0.2,0,0.3],"itls":[[0.1,0.3],[],[],[]],"output_lens":[3,1,0,0],"errors":["","","","boom"]}`,
		want: "completed=2 failed=2 reported_failed=1 ttft_ms_mean=150 ttft_ms_p90=inf tpot_ms_mean=200 successes_only=false suspect=true",
	},
	"the wait for a connection counts under a schedule": {
		text: vllmStart + `"completed":1,"request_rate":2,"ttfts":[0.1],"latencies":[0.5],"start_times":[7],"queue_times":[1],"output_lens":[5]}`,
		want: "arrival_s=0 ttft_ms=1100 tpot_ms=100 e2e_ms=1500 status=ok", detail: true,
	},
	"SGLang counts no failures": {
		text: `{"request_rate":Infinity,"total_output_tokens_retokenized":1,"completed":8,"duration":4,"median_itl_ms":9}`,
		want: "rate=inf failed= failure_rate= requests_per_s=2 tpot_ms_p50= reported_itl_p50_ms=9",
	},
	"TPOT per token": {text: perf("0", "0.1"), want: "tpot_ms_mean=100 suspect=false"},
	"TPOT per event": {text: perf("0", "0.05"), want: "tpot_ms_mean= reported_tpot_mean_ms=50 suspect=false"},
	"a late client":  {text: perf("12", "0.1"), want: "suspect=true"},
	"a late request": {
		text: guideStart + `"metrics":{"request_totals":{"successful":1,"total":1}},"requests":{"successful":[` + guideReply + `]}}]}`,
		want: "id=a ttft_ms=2100 tpot_ms=100 e2e_ms=2300", detail: true,
	},
	"in flight at the end": {
		text: guideStart + `"metrics":{"request_latency":{"successful":{"mean":1,"max":1}},"request_totals":{"successful":10,"errored":0,"incomplete":2,"total":12}}}]}`,
		want: "requests=12 failed=0 unfinished=2",
	},
	"a backlog at the end": {
		text: guideStart + `"metrics":{"request_latency":{"successful":{"mean":1,"max":1}},"request_totals":{"successful":10,"errored":0,"incomplete":10,"total":20}}}]}`,
		want: "failed=10 failure_rate=0.5",
	},
	"AIPerf's units": {
		text: `{"input_config":{},"request_count":{"avg":3},"error_request_count":{"avg":1},"request_latency":{"unit":"sec","p99":2},"inter_token_latency":{"unit":"us","avg":1500}}`,
		want: "requests=4 failure_rate=0.25 e2e_ms_p99=2000 tpot_ms_mean=1.5",
	},
	"GenAI-Perf's ITL is our TPOT": {
		text: `{"input_config":{"model_names":["m"],"perf_analyzer":{"stimulus":{"concurrency":4}}},"request_count":{"avg":3},"request_latency":{"unit":"ms","avg":2},"inter_token_latency":{"unit":"ms","avg":1}}`,
		want: "tpot_ms_mean=1 failed= model=m concurrency=4",
	},
	"AIPerf's CSV from a spreadsheet": {
		text: "Metric;avg;p99\r\nRequest Latency (ms);1.234,5;2000\r\n\r\nMetric;Value;\r\nRequest Count;8;;\r\nBenchmark Duration (sec);4\r\n",
		want: "e2e_ms_mean=1234.5 requests_per_s=2",
	},
	"Vidur divides by every token": {
		text: "Request Id,request_e2e_time,prefill_e2e_time,decode_time_execution_plus_preemption_normalized,request_num_decode_tokens,request_inter_arrival_delay\n1,9,1,1,8,2\n0,0.5,0.1,0.08,5,\n",
		want: "id=0 arrival_s=0 tpot_ms=100 reported_tpot_ms=80", detail: true,
	},
	"BLIS's unfinished work": {
		text: "=== Simulation Metrics ===\n" + `{"instance_id":"cluster","completed_requests":6,"still_queued":2,"ttft_p99_ms":3,"itl_mean_ms":4}` + "\ndone\n",
		want: "source=simulated requests=8 failed=2 tpot_ms_mean=",
	},
	"a BLIS trace": {
		text: "request_id,client_id,tenant_id,prefix_group,prefix_length,input_tokens,output_tokens,arrival_time_us,first_chunk_time_us,last_chunk_time_us,status\n0,c,,g,10,5,3,1000,3000,7000,ok\n",
		want: "input_tokens=15 ttft_ms=2 tpot_ms=2 status=ok", detail: true,
	},
	"SGLang's model": {
		text: `{"total_output_tokens_retokenized":1,"completed":8,"p99_ttft_ms":9,"server_info":{"model_path":"org/m","tp_size":2}}`,
		want: "model=org/m",
	},
	"AIPerf's phases": {
		text: aiperfStart + `{"name":"warmup","exclude_from_results":true,"rate":1},{"name":"profiling","rate":3,"concurrency":8}]}}`,
		want: "model=m rate=3 concurrency=8 suspect=false",
	},
	"AIPerf's phases of different loads": {text: aiperfStart + `{"name":"a","rate":1},{"name":"b","rate":3}]}}`, want: "rate= suspect=true"},
	"Frontier's milliseconds": {
		text: "Request Id,request_e2e_time,prefill_e2e_time,request_num_decode_tokens,request_inter_arrival_delay,ttft,tpot,transfer_kv_cache\n1,1100,110,100,0.5,110,10,0\n0,1080,90,100,,90,10,0\n",
		want: "ttft_ms_mean=100 tpot_ms_mean=10 reported_tpot_mean_ms=10 requests_per_s=1.25",
	},
	"llmperf's requests": {
		text: `[{"error_code":null,"ttft_s":0.3,"end_to_end_latency_s":2,"number_output_tokens":101},{"error_code":429,"ttft_s":0,"end_to_end_latency_s":0,"number_output_tokens":1}]`,
		want: "requests=2 failed=1 ttft_ms_mean=300 tpot_ms_mean=17 ttft_ms_p99=inf",
	},
	"llmperf's summary": {
		text: `{"model":"m","num_concurrent_requests":5,"results_num_requests_started":12,"results_num_completed_requests":10,"results_number_errors":2,` +
			`"results_num_completed_requests_per_min":30,"results_ttft_s_quantiles_p99":0.5,"results_inter_token_latency_s_mean":0.02,"results_number_output_tokens_mean":7}`,
		want: "model=m concurrency=5 failed=2 requests_per_s=0.5 output_tokens_per_s=3.5 ttft_ms_p99=500 tpot_ms_mean= reported_tpot_mean_ms=20",
	},
	"genai-bench's requests": {
		text: genAIBench("s", `"mean":1.1,"sum":1.1`), want: "scenario=D concurrency=4 requests=2 failed=1 ttft_ms_mean=100 tpot_ms_mean=100 successes_only=false",
	},
	"genai-bench's milliseconds": {text: genAIBench("ms", `"mean":1.1,"sum":1.1`), want: "ttft_ms_mean=0.1 reported_e2e_mean_ms=1.1"},
	"genai-bench's warm-up":      {text: genAIBench("s", `"mean":1.1,"sum":0`), want: "ttft_ms_mean=100 tpot_ms_mean=100 successes_only=true"},
	"vLLM's console": {
		text: "Namespace(backend='vllm', model='org/m', num_prompts=50)\nTraffic request rate: inf\n 50%|#| 1/2\r100%|##| 2/2\n" + printed,
		want: "model=org/m rate=inf requests=50 failed=10 requests_per_s=2 reported_output_tokens_per_s=200 ttft_ms_p50=7 ttft_ms_p99=450 e2e_ms_mean=900",
	},
	"the console from a web page": {text: strings.ReplaceAll(printed, " ", "\u00a0"), want: "completed=40 ttft_ms_p99=450"},
	"the console in a log, after much else": {
		text: strings.Repeat("12:00:00 INFO waiting\n", 5000) + strings.ReplaceAll("\n"+printed+printed, "\n", "\x1b[0m\r\n12:00:01 INFO "),
		want: "config=report#0 completed=40 failed= ttft_ms_p99=450",
	},
	"SplitwiseSim drops requests": {
		text: "request_ids,response_times,ttft_times,tbt_times,prompt_sizes,token_sizes\n2.0,1,0.2,0.16,10.0,5.0\n",
		want: "suspect=true tpot_ms_mean=200 reported_tpot_mean_ms=160 failed=",
	},
}

func TestOurFigures(t *testing.T) {
	for name, c := range reports {
		t.Run(name, func(t *testing.T) {
			rows := load(t, write(t, t.TempDir(), "report", c.text), c.detail)
			for cell := range strings.FieldsSeq(c.want) {
				column, want, _ := strings.Cut(cell, "=")
				if got := rows.Record(0).Get(column); rows.Column(column) == nil || !matches(got, want) {
					t.Errorf("%s is %q, want %q", column, got, want)
				}
			}
		})
	}
}

func TestBadReports(t *testing.T) {
	for text, want := range map[string]string{
		vllmStart + `"completed":5}`:                                         "report:1: more requests completed or failed than the 4 offered",
		vllmStart + `"completed":"many"}`:                                    `report:1: completed: "many" is not a number`,
		vllmStart + `"completed":4,"ttfts":[1,2],"errors":[""]}`:             "errors has 1 entries, but ttfts has 2",
		vllmStart + `"completed":4}`:                                         "--save-detailed",
		`{"ttft_us":1,"e2e_us":2}` + "\n" + `{"ttft_us":9000,"e2e_us":2}`:    "report:2: the request ends before its first token",
		`{"input_config":{},"request_latency":{"unit":"fortnight","avg":1}}`: `unknown unit "fortnight"`,
		"Metric,avg,p99\nRequest Latency (ms),1":                             "report:2: the row has 2 cells, but the header has 3",
		"Metric,avg,p99\nRequest Latency (ms),1,234.5,2000\n":                "report:2: the row has 4 cells, but the header has 3",
		`{"benchmarks":[{"name":"sort"}]}`:                                   "no GuideLLM report",
		vidurInMs:                                                            "every token takes 10 s or more; set time_unit",
		vllmStart + `"completed":4,"mean_ttft_s":0.1,"mean_tpot_ms":5}`:      `has "mean_ttft_s" but no mean_ttft_ms`,
		genAIBench("us", ""):                                                 `unknown unit "us"`,
		banner + "Successful requests: 4\nMean TTFT (s): 4\n":                `report:3: a latency is in "s"`,
		banner + "Successful requests: 4\nSuccessful requests: 5\n":          "report:3: the report that starts on line 1 gives this figure twice",
		banner + "Successful requests: many\n":                               `report:2: "many" is not a number`,
		banner + "Mean TTFT (ms): 4\n":                                       `has no "Successful requests"`,
	} {
		if _, err := tryLoad(t, write(t, t.TempDir(), "report", text), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestRunsNeedALatency(t *testing.T) {
	for _, text := range []string{vllmStart + `"completed":4}`, banner + "Successful requests: 4\n", `{"input_config":{},"records":{"latency":{"avg":3}}}`} {
		if _, err := tryLoad(t, write(t, t.TempDir(), "report", text), false); err == nil || !strings.Contains(err.Error(), "no latency was found") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestTreeNamesMissingFiles(t *testing.T) {
	root := t.TempDir()
	const run = "0/splitwise_1_1/rr_conv_6/1_1/bloom-176b/mixed_pool/"
	write(t, root, run+"instances/0/0.csv", "")
	for part, want := range map[string]string{PartResults: "detailed/0.csv", PartJobs: "request_nodes.csv", PartIterations: "instances/0/1.csv"} {
		_, err := TreeFiles(root, part)
		for _, name := range []string{want, "summary.csv"} {
			if err == nil || !strings.Contains(err.Error(), filepath.FromSlash(run+name)) {
				t.Errorf("%s: got %v, want %s named", part, err, name)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range reports {
		f.Add(c.text, c.detail)
	}
	f.Fuzz(func(t *testing.T, text string, detail bool) {
		if rows, err := tryLoad(t, write(t, t.TempDir(), "report", text), detail); err == nil && rows.Len() > 0 && rows.Column("config") == nil {
			t.Error("rows without a config")
		}
	})
}
