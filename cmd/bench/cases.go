package main

import (
	"fmt"
	"slices"
	"strings"
)

// A scenario is one case. Its stages become study.yaml, with <n> for the size and <1..n> for a list up to it.
type scenario struct {
	name    string
	size    int // 0 if it has none
	unit    string
	stages  string
	before  string // a command that is not timed; without one, each run starts with an empty store
	command string // runStudy by default
}

const (
	runStudy     = "run study.yaml"
	oneGPU       = "fleets: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100}}"
	withTokenIDs = "{kind: load, path: lmsys.jsonl, tokenizer: tokenizer.json, token_ids: true}"
	million      = 1_000_000
)

func cases() []scenario {
	return slices.Concat(studyCases(), simulatorCases(), tableCases(), loadCases(), exportCases(), commandCases())
}

const fleetStudy = `trace: {kind: load, path: chat.csv}
	peak: {kind: rescale, input: trace, rate: 40}
	fleets: {kind: configs, grid: {model: llama-3.1-70b, gpu: [a100, h100, h200], tp: [4, 8], replicas: {from: 1, to: 16}}}
	runs: {kind: simulate, input: peak, configs: fleets, slo: {request: ttft_ms <= 1000 && tpot_ms <= 50}}
	best: {kind: select, input: runs, minimize: cost_per_hour}`

func studyCases() []scenario {
	const (
		filtered = `trace: {kind: load, path: azure.csv}
			kept: {kind: filter, input: trace, where: input_tokens >= 4 && output_tokens >= 4 && input_tokens <= 1024 && input_tokens + output_tokens <= 2048}`
		prepare = filtered + `
			summary: {kind: summarize, input: kept, columns: [input_tokens, output_tokens]}`
		withSplit = filtered + `
			parts: {kind: split, input: kept}
			summary: {kind: summarize, input: parts, by: split, columns: [input_tokens, output_tokens]}`
		matrix = "each: {kind: exec, command: " + doNothing + `, matrix: {i: <1..n>}, env: {I: "i${i}"}}`
	)
	return []scenario{
		{name: "prepare", size: 5 * million, unit: "rows", stages: prepare},
		{name: "prepare and split", size: 5 * million, unit: "rows", stages: withSplit},
		{name: "prepare and split, small", size: 1000, unit: "rows", stages: withSplit},
		{name: "prepare and split, large", size: 20 * million, unit: "rows", stages: withSplit},
		{name: "study of 96 fleets", size: 20_000, unit: "requests", stages: fleetStudy},
		{name: "study, unchanged", size: 20_000, unit: "requests", stages: fleetStudy, before: runStudy},
		{name: "exec matrix", size: 1000, unit: "commands", stages: matrix},
		{name: "exec matrix, unchanged", size: 1000, unit: "commands", stages: matrix, before: runStudy},
		{name: "replay against serve", size: 1000, unit: "requests", command: runStudy + " --measurements out/measurements", stages: oneGPU + `
			trace: {kind: generate, rate: 500, requests: <n>, input_tokens: 32, output_tokens: 16}
			live: {kind: replay, input: trace, configs: fleets, launch: {command: ["{runner}", serve, --port, "{port}"], ready_url: "http://127.0.0.1:{port}/health"}}`},
		{name: "fit", size: 2000, unit: "requests", stages: `measured: {kind: load, path: outcomes.parquet}
			fleets: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100}}
			slower: {kind: derive, input: measured, columns: {ttft_ms: 1.1 * ttft_ms, tpot_ms: 1.1 * tpot_ms, e2e_ms: 1.1 * e2e_ms}}
			profile: {kind: fit, input: slower, configs: fleets}`},
		{name: "observe", size: 5000, unit: "scrapes", stages: "metrics: {kind: observe, path: scrapes/*.prom, step_s: 60}"},
		{name: "audit", size: 200_000, unit: "outcomes", stages: `trace: {kind: load, path: own.csv}
			audit: {kind: audit, input: probes.jsonl, trace: trace}`},
	}
}

func simulatorCases() []scenario {
	simulation := func(name string, size int, unit, trace, grid, options string) scenario {
		return scenario{name: name, size: size, unit: unit, stages: fmt.Sprintf(`%s
			fleets: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100, %s}}
			runs: {kind: simulate, input: trace, configs: fleets, slo: {request: ttft_ms < 500 && tpot_ms < 50}, %s}`, trace, grid, options)}
	}
	generated := func(name string, size int, trace, grid, options string) scenario {
		return simulation("simulate "+name, size, "requests", "trace: {kind: generate, requests: <n>, "+trace+"}", grid, options)
	}
	const (
		chat   = "chat: {kind: load, path: chat.csv}\ntrace: {kind: rescale, input: chat, rate: 44}"
		engine = "max_num_seqs: 128, max_num_batched_tokens: 2048, "
	)
	const (
		agents = "rate: 20, prefix: {tokens: 1024, count: 50}, sessions: {turns: 4}"
		daily  = "phases: [{rate: 2, end_rate: 80, duration_s: 3600}, {rate: 80, end_rate: 2, duration_s: 3600}, {rate: 40, duration_s: 1e6}]"
	)
	var routers []scenario
	for _, router := range []string{"round_robin", "least_loaded", "token_jsq", "session_affine", "prefix_aware", "llm_d", "dynamo"} {
		routers = append(routers, generated("5,000 replicas, "+router, 200_000, "rate: 25000", "replicas: 5000, router: "+router, ""))
	}
	for _, router := range []string{"session_affine", "prefix_aware", "llm_d", "dynamo"} {
		routers = append(routers, generated("sessions, "+router, 200_000, agents, "replicas: 8, router: "+router, ""))
	}
	return append(routers, []scenario{
		simulation("simulate chat, 8 replicas", 193_660, "requests", chat, engine+"replicas: 8", ""),
		simulation("sweep of 100 fleets", 19_366, "requests each", chat, engine+"replicas: {from: 1, to: 100}", ""),
		simulation("sweep of many candidates", 20_000, "candidates", "trace: {kind: generate, rate: 10, requests: 100}",
			"max_num_batched_tokens: 32768, max_num_seqs: <1..n>", ""),
		generated("1 replica", 200_000, "rate: 8", "replicas: 1", ""),
		generated("long prompts", 200_000, "rate: 1, input_tokens: {mean: 60000, std: 20000, max: 120000}", "replicas: 8", ""),
		generated("one-token outputs", 200_000, "rate: 100, output_tokens: 1", "replicas: 8", ""),
		generated("30,000-token outputs", 200_000, "rate: 0.1, output_tokens: 30000", "replicas: 8", ""),
		generated("overload with preemption", 200_000, "rate: 500, output_tokens: {mean: 1000, std: 800, max: 8000}", "kv_blocks: 4000", ""),
		generated("a shared prefix", 500_000, "rate: 40, prefix: {tokens: 2048}", "replicas: 8", ""),
		generated("a CPU cache tier", 200_000, agents, "replicas: 8, kv_blocks: 9000, kv_offload_gib: 64", ""),
		simulation("simulate priorities", 200_000, "requests", `equal: {kind: generate, requests: <n>, rate: 40, burst: 500}
			trace: {kind: derive, input: equal, columns: {priority: id % 3}}`, "replicas: 2", ""),
		generated("an autoscaler", 300_000, daily, "router: least_loaded, autoscale: {target: 16, min_replicas: 1, max_replicas: 8}", ""),
		generated("and search a policy", 300_000, daily, "router: least_loaded, autoscale: hpa", ""),
		generated("prefill and decode pools", 200_000, "rate: 40", "replicas: 4, decode_replicas: 4", ""),
		generated("and search replicas", 50_000, "rate: 400", "replicas: {from: 1, to: 256}", "search: replicas"),
		generated("and search rate", 50_000, "rate: 40", "replicas: 8", "search: rate"),
		{name: "configs", size: 20_000, unit: "candidates", stages: "fleets: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100, replicas: {from: 1, to: <n>}}}"},
	}...)
}

func tableCases() []scenario {
	const (
		trace = "rows: {kind: load, path: trace.parquet}\n"
		left  = "rows: {kind: load, path: left.parquet}\n"
		both  = left + "other: {kind: load, path: right.parquet}\n"
	)
	// The first word of a case's name is its kind.
	of := func(name, given, options string) scenario {
		kind, _, _ := strings.Cut(name, " ")
		return scenario{name: name, size: million, unit: "rows", stages: given + "result: {kind: " + kind + ", " + options + "}"}
	}
	const lengths = `input: rows, length: "min(input_tokens, 8192)", cost: length + length * length / 24576, capacity: 8192, `
	return []scenario{
		of("generate", "", "rate: 100, requests: <n>"),
		of("filter on text", left, `input: rows, where: 'name endsWith "7" || team in ["team-10", "team-20"]'`),
		of("derive", left, `input: rows, columns: {cost: n + n * n / 24576, size: 'n > 1000 ? "long" : "short"', label: team + "/" + string(n)}`),
		of("split by text", left, "input: rows, key: name"),
		of("window", trace, "input: rows, from_s: 0.1"),
		of("rescale", trace, "input: rows, rate: 100"),
		of("sample", trace, "input: rows, threshold: 0.5"),
		of("converge", trace, "input: rows"),
		of("concat", trace, "inputs: [rows, rows]"),
		of("summarize 100 groups", left, "input: rows, by: team, columns: [n, x]"),
		of("summarize a group a row", left, "input: rows, by: name, columns: [n, x]"),
		of("join on integers", both, "input: rows, with: other, on: key"),
		of("join on text", both, "input: rows, with: other, on: name"),
		of("select", left, "input: rows, where: x > 0.5, minimize: x"),
		of("select a front", left, "input: rows, minimize: [x, n], pareto: true"),
		of("assert", left, "input: rows, that: n > 0, unique: name"),
		of("balance 8 ranks", trace, lengths+"ranks: 8"),
		of("balance 1,024 ranks", trace, lengths+"ranks: 1024"),
	}
}

func loadCases() (all []scenario) {
	add := func(size int, unit, options string, files ...string) {
		for _, file := range files {
			format, path, _ := strings.Cut(file, " ")
			all = append(all, scenario{name: "load " + format + ": `" + path + "`", size: size, unit: unit,
				stages: fmt.Sprintf("rows: {kind: load, format: %s, path: %s, %s}", format, path, options)})
		}
	}
	add(million, "rows", "", "csv quoted.csv", "csv strings.csv", "tsv table.tsv", "json table.json", "jsonl table.jsonl", "parquet left.parquet",
		"table left.csv", "trace own.csv", "auto trace.csv.gz", "auto trace.csv.zst", "azure azure.csv", "burstgpt burstgpt.csv", "vidur vidur.csv",
		"splitwise splitwise.csv", "blis blis.csv", "splitwise-jobs request_nodes.csv", "splitwise-iterations instance.csv")
	add(50_000, "rows", "", "csv wide.csv")
	add(200_000, "requests", "time_unit: ms", "mooncake mooncake.jsonl")
	add(200_000, "requests", "", "bailian bailian.jsonl", "litellm litellm.jsonl", "otel otel.jsonl", "weka weka.jsonl")
	add(20_000, "records", "tokenizer: tokenizer.json", "lmsys lmsys.jsonl", "arena arena.jsonl", "sharegpt sharegpt.json", "openai-batch batch.jsonl")
	add(20_000, "requests", "", "muxserve muxserve.json")
	add(5000, "files", "", "vllm vllm/*.json", "inference-perf inference-perf/*.json", "aiperf aiperf/*.json", "aiperf-csv aiperf/*.csv")
	add(5000, "runs", "", "sglang sglang.jsonl", "vllm-console console.txt", "llmperf llmperf.jsonl", "splitwise-summary summary.csv", "yaml settings.yaml")
	add(200_000, "requests", "detail: true", "guidellm guidellm.json", "inference-perf-requests inference-perf.json", "aiperf-requests aiperf.jsonl",
		"llmperf-requests llmperf.json", "genai-bench genai-bench.json",
		"vidur-requests request_metrics.csv", "blis-results blis.json", "blis-replay blis-replay.jsonl", "blis-requests blis.csv", "splitwise-requests detailed.csv")
	return all
}

func exportCases() (all []scenario) {
	add := func(size int, rows string, formats ...string) {
		for _, format := range formats {
			all = append(all, scenario{name: "export " + format, size: size, unit: "rows",
				stages: "rows: " + rows + "\nfile: {kind: export, input: rows, path: out/file.txt, format: " + format + "}"})
		}
	}
	add(million, "{kind: load, path: left.parquet}", "csv", "json", "jsonl", "parquet")
	add(million, "{kind: load, path: trace.parquet}", "mooncake", "azure", "vidur", "splitwise", "blis")
	add(20_000, withTokenIDs, "muxserve", "muxserve-cluster, checkpoint: model")
	add(0, "{kind: configs, grid: {model: llama-3.1-8b, gpu: h100, replicas: 4}}", "shell", "compose", "kubernetes")
	return all
}

func commandCases() (all []scenario) {
	add := func(c scenario, commands ...string) {
		for _, command := range commands {
			c.name, c.command = "`"+command+"`", command
			all = append(all, c)
		}
	}
	add(scenario{size: 500, unit: "stages"}, "run chain.yaml", "validate chain.yaml", "graph chain.yaml")
	add(scenario{size: 500, unit: "stages", before: "lock chain.yaml"},
		"run chain.yaml --locked", "plan chain.yaml", "lock chain.yaml", "lock chain.yaml --check", "diff chain.yaml", "report chain.yaml", "gc")
	add(scenario{size: 20_000, unit: "requests", stages: fleetStudy, before: runStudy}, "report study.yaml")
	add(scenario{size: million, unit: "rows", stages: "rows: {kind: load, path: left.parquet}", before: runStudy},
		"show study.yaml rows", "show study.yaml rows --format csv", "show study.yaml rows --format json")
	add(scenario{size: million, unit: "rows"}, "inspect azure.csv", "init azure.csv --force")
	add(scenario{size: 20_000, unit: "requests"}, "size --model qwen3-32b --trace chat.csv")
	add(scenario{}, "version", "help", "kinds", "models", "gpus", "schema", "completion bash")
	return all
}
