package main

import (
	"fmt"
	"strings"
)

// An input is a file that is made when a case names it. It has a head, a row for each of the case's size,
// and a tail; a path with * has a file for each row instead. One with stages is exported by the runner.
type input struct {
	path                     string
	head, row, between, tail string
	stages, options          string // the last stage is named rows; the options are export's
}

func csv(path, header, row string) input { return input{path: path, head: header + "\n", row: row} }

func inputs() []input {
	const exchange = `[{"role":"user","content":"<text>"},{"role":"assistant","content":"<text>"}]`
	var wide strings.Builder
	for i := range 100 {
		fmt.Fprintf(&wide, "count%d,share%[1]d,", i)
	}
	return []input{
		// Tables.
		csv("quoted.csv", "id,title,note,n", "<i>,\"<word>, <word>\",\"<phrase> \"\"<word>\"\"\n<word>\",<in>"),
		csv("wide.csv", wide.String()+"id", strings.Repeat("<in>,<x>,", 100)+"<i>"),
		csv("strings.csv", "user,team,title,note", "u<shuffled>,<word>,<phrase>,<phrase>"),
		csv("left.csv", "key,name,team,n,x", "<i>,user-<i>,team-<digit><digit>,<in>,<x>"),
		csv("right.csv", "key,name,y", "<shuffled>,user-<shuffled>,<x>"),
		csv("table.tsv", "key\tteam\tx", "<i>\t<word>\t<x>"),
		{path: "table.jsonl", row: `{"key":<i>,"team":"<word>","usage":{"n":<in>},"x":<x>}`},
		{path: "table.json", head: "[", row: `{"key":<i>,"team":"<word>","x":<x>}`, between: ",", tail: "]"},
		{path: "left.parquet", stages: "rows: {kind: load, path: left.csv}"},
		{path: "right.parquet", stages: "rows: {kind: load, path: right.csv}"},
		{path: "settings.yaml", row: "- {name: run-<i>, engine: {tp: <digit>, utilization: <x>}}"},

		// Traces.
		csv("azure.csv", "TIMESTAMP,ContextTokens,GeneratedTokens", "<date>,<in>,<out>"),
		csv("chat.csv", "TIMESTAMP,ContextTokens,GeneratedTokens", "<date>,<chat in>,<chat out>"),
		csv("own.csv", "arrival_s,input_tokens,output_tokens", "<s>,<in>,<out>"),
		csv("burstgpt.csv", "Timestamp,Model,Request tokens,Response tokens,Log Type", "<s>,model-<digit>,<in>,<out>,API log"),
		csv("vidur.csv", "arrived_at,num_prefill_tokens,num_decode_tokens", "<s>,<in>,<out>"),
		csv("splitwise.csv", "request_id,arrival_timestamp,prompt_size,token_size", "<i>,<s>,<in>,<out>"),
		csv("blis.csv", "request_id,client_id,input_tokens,output_tokens,arrival_time_us,first_chunk_time_us,last_chunk_time_us,status",
			"<i>,client-<digit>,<in>,<out>,<us>,1<us>,2<us>,ok"),
		{path: "trace.parquet", stages: "rows: {kind: load, path: azure.csv}"},
		{path: "trace.csv.gz", stages: "rows: {kind: load, path: azure.csv}"},
		{path: "trace.csv.zst", stages: "rows: {kind: load, path: azure.csv}"},
		{path: "mooncake.jsonl", options: "format: mooncake",
			stages: "rows: {kind: generate, rate: 30, requests: <n>, input_tokens: {mean: 3000, std: 2000}, sessions: {turns: 4}, block_tokens: 512}"},
		{path: "bailian.jsonl", row: `{"chat_id":<i>,"parent_chat_id":-1,"timestamp":<s>,"input_length":320,"output_length":<out>,"hash_ids":[` +
			strings.Repeat("<digit>,", 4) + strings.Repeat("<in>,", 15) + "<i>]}"},
		{path: "weka.jsonl", row: `{"id":"c<i>","block_size":64,"requests":[{"t":<x>,"in":192,"out":<out>,"hash_ids":[1,2,<in>]}]}`},
		{path: "litellm.jsonl", row: `{"request_id":"r<i>","startTime":"<date>","endTime":"<date>","model":"model-<digit>","spend":<x>,` +
			`"prompt_tokens":<in>,"completion_tokens":<out>,"metadata":{"team":"<word>"}}`},
		{path: "otel.jsonl", row: `{"resourceSpans":[{"scopeSpans":[{"spans":[{"spanId":"s<i>","startTimeUnixNano":"<ns>","attributes":[` +
			`{"key":"gen_ai.usage.input_tokens","value":{"intValue":"<in>"}},{"key":"gen_ai.usage.output_tokens","value":{"intValue":"<out>"}}]}]}]}]}`},

		// Conversations.
		{path: "tokenizer.json", head: `{"version":"1.0","pre_tokenizer":{"type":"ByteLevel","add_prefix_space":false,"trim_offsets":true},"model":<tokenizer>}`},
		{path: "lmsys.jsonl", row: `{"conversation_id":"c<i>","model":"model-<digit>","tstamp":<ns>,"conversation":` + exchange + "}"},
		{path: "arena.jsonl", row: `{"model_a":"a","model_b":"b","conversation_a":` + exchange + `,"conversation_b":` + exchange + "}"},
		{path: "sharegpt.json", head: "[", row: `{"conversations":[{"from":"human","value":"<text>"},{"from":"gpt","value":"<text>"}]}`, between: ",", tail: "]"},
		{path: "batch.jsonl", row: `{"custom_id":"r<i>","body":{"max_tokens":<out>,"messages":[{"role":"user","content":"<text>"}]}}`},
		{path: "muxserve.json", options: "format: muxserve", stages: "rows: " + withTokenIDs},

		// Results.
		{path: "vllm/*.json", row: `{"model_id":"m","num_prompts":500,"completed":500,"duration":6<x>,"request_rate":<out>,` +
			`"mean_ttft_ms":8<x>,"median_ttft_ms":7<x>,"p99_ttft_ms":20<x>,"mean_tpot_ms":1<x>,"median_tpot_ms":1<x>,"p99_tpot_ms":3<x>}`},
		{path: "sglang.jsonl", row: `{"request_rate":<out>,"total_output_tokens_retokenized":<in>,"completed":500,"duration":6<x>,"median_ttft_ms":7<x>}`},
		{path: "console.txt", row: "===== Serving Benchmark Result =====\nSuccessful requests: 500\nBenchmark duration (s): 6<x>\nP99 TTFT (ms): 20<x>\n=========="},
		{path: "llmperf.jsonl", row: `{"model":"m","results_num_requests_started":500,"results_num_completed_requests":500,"results_ttft_s_mean":<x>}`},
		{path: "llmperf.json", head: "[", between: ",", tail: "]",
			row: `{"error_code":null,"ttft_s":<x>,"end_to_end_latency_s":1<x>,"number_input_tokens":<in>,"number_output_tokens":<out>}`},
		{path: "genai-bench.json", head: `{"_time_unit":"s","aggregated_metrics":{"num_completed_requests":<n>},"individual_request_metrics":[`,
			row: `{"ttft":<x>,"e2e_latency":1<x>,"num_input_tokens":<in>,"num_output_tokens":<out>,"error_code":null}`, between: ",", tail: "]}"},
		{path: "guidellm.json", head: `{"benchmarks":[{"duration":60,"metrics":{"request_totals":{"successful":<n>,"total":<n>}},"requests":{"successful":[`,
			row:     `{"request_id":"r<i>","output_tokens":<out>,"time_to_first_token_ms":7<x>,"request_latency":1<x>,"info":{"timings":{"request_start":<s>}}}`,
			between: ",", tail: "]}}]}"},
		{path: "inference-perf/*.json", row: `{"load_summary":{"count":500,"requested_rate":<out>},"failures":{"count":0},` +
			`"successes":{"count":500,"latency":{"request_latency":{"mean":1<x>},"time_to_first_token":{"mean":<x>}}}}`},
		{path: "inference-perf.json", head: "[", between: ",", tail: "]",
			row: `{"start_time":0,"end_time":2,"error":null,"info":{"input_tokens":<in>,"output_tokens":3,"output_token_times":[<x>,1,2]}}`},
		{path: "aiperf/*.json", row: `{"input_config":{},"request_count":{"avg":500},"benchmark_duration":{"unit":"sec","avg":6<x>},"request_latency":{"unit":"ms","p99":90<x>}}`},
		{path: "aiperf/*.csv", row: "Metric,avg,p99\nRequest Latency (ms),50<x>,90<x>\n\nMetric,Value\nRequest Count,500"},
		{path: "aiperf.jsonl", row: `{"metadata":{"x_request_id":"r<i>","request_start_ns":<ns>,"record_processor_id":"p"},"metrics":{` +
			`"time_to_first_token":{"value":7<x>,"unit":"ms"},"request_latency":{"value":90<x>,"unit":"ms"},"output_sequence_length":{"value":<out>}}}`},
		csv("request_metrics.csv", "Request Id,request_e2e_time,prefill_e2e_time,request_num_decode_tokens,request_inter_arrival_delay", "<i>,1<x>,<x>,<out>,<x>"),
		{path: "blis.json", head: `{"instance_id":"cluster","completed_requests":<n>,"ttft_p99_ms":80,"requests":[`, between: ",", tail: "]}",
			row: `{"requestID":"r<i>","arrived_at":<s>,"num_prefill_tokens":<in>,"num_decode_tokens":<out>,"ttft_ms":7<x>,"e2e_ms":90<x>}`},
		{path: "blis-replay.jsonl", row: `{"request_id":<i>,"ttft_us":7000<x>,"e2e_us":90000<x>,"input_tokens":<in>,"output_tokens":<out>}`},
		csv("summary.csv", "application_id,response_times_mean,ttft_times_mean", "<i>,1<x>,<x>"),
		csv("detailed.csv", "request_ids,response_times,ttft_times,tbt_times,prompt_sizes,token_sizes", "<i>,1<x>,<x>,<x>,<in>,<out>"),
		csv("request_nodes.csv", "request_id,node_type,runner,start_timestamp,completion_timestamp", "<i>,PROMPT,h100-80gb_<digit>,<s>,<s>"),
		csv("instance.csv", "name,iteration_start,iteration_end,batch_size,prompt_tasks_in_batch,num_contiguous_iterations,batch_tokens",
			"a100-80gb_0,<s>,<s>,<out>,<digit>,<out>,<in>"),
		{path: "probes.jsonl", head: `{"threshold":1,"outcomes":[`, row: `{"arrival_s":<s>,"evaluation":true}`, between: ",", tail: "]}"},
		{path: "outcomes.parquet", stages: "trace: {kind: generate, rate: 10, requests: <n>}\n" + oneGPU +
			"\nruns: {kind: simulate, input: trace, configs: fleets, keep_requests: true}\nrows: {kind: concat, inputs: [runs.requests]}"},

		{path: "scrapes/*.prom", row: "vllm:request_success_total <i>00\nvllm:prompt_tokens_total <i>00000\nvllm:generation_tokens_total <i>0000"},

		// Specs.
		{path: "chain.yaml", head: "version: 1\nstages:\n  s0: {kind: generate, rate: 10, requests: 100}\n",
			row: "  s<next>: {kind: derive, input: s<i>, columns: {input_tokens: input_tokens + 1}}"},
	}
}
