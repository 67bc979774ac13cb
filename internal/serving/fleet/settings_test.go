package fleet_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// effect is what a setting must do to one figure, on the trace of [served].
type effect struct {
	// base has the settings of both configs, and change those of the second.
	base, change string
	figure       string
	// The second config's figure must be from least to most times the first's.
	least, most float64
}

const (
	twoPools = `"decode_replicas": 1`
	// Three GPUs hold 43 of 128 experts each, where slices would be a third of them all.
	unevenExperts = `"model": "qwen3-30b-a3b", "dp": 3`
	// On one GPU this leaves little cache, so that requests queue for it.
	crowded = `"model": "qwen3-14b", "max_model_len": 4200, "max_num_seqs": 64, "gpu_memory_utilization": 0.42`
	// At the first decision, after 15 s, it has some 60 requests and grows to four replicas.
	scaled = `"max_num_seqs": 1, "autoscale": {"target": 4, "max_replicas": 4, "startup_s": 1}`
	// The cache holds a third of the sessions' prefixes.
	evicting = `"kv_blocks": 1200`
	drafting = `"speculative_method": "eagle3"`
)

// effects has at least one for each setting. Their bounds come from the hardware or the scheduler's rules.
func effects() map[string][]effect {
	return map[string][]effect{
		"model":                  {{``, `"model": "qwen3-32b"`, "tpot_ms_p50", 2.5, 30}},
		"gpu":                    {{`"replicas": 8`, `"gpu": "a100"`, "tpot_ms_p50", 1.3, 2.8}},
		"tp":                     {{``, `"tp": 2`, "tpot_ms_p50", 0.45, 0.9}},
		"pp":                     {{``, `"pp": 2`, "weights_gib", 0.49, 0.51}, {crowded, `"pp": 2`, "ttft_ms_p99", 0, 0.5}},
		"dp":                     {{`"model": "qwen3-30b-a3b"`, `"dp": 2`, "weights_gib", 0.51, 0.55}, {`"max_num_seqs": 2`, `"dp": 4`, "ttft_ms_p99", 0, 0.5}},
		"expert_parallel":        {{unevenExperts, `"expert_parallel": true`, "weights_gib", 1.005, 1.008}},
		"decode_pp":              {{twoPools, `"decode_pp": 2`, "gpus", 1.5, 1.5}},
		"decode_dp":              {{twoPools + `, "max_num_seqs": 2`, `"decode_dp": 4`, "e2e_ms_p50", 0, 0.5}},
		"decode_expert_parallel": {{`"model": "qwen3-235b-a22b-fp8", "tp": 4, "gpu": "h200", "decode_tp": 4`, `"decode_tp": 8, "decode_expert_parallel": true`, "completed", 1, 1}},
		"engine":                 {{``, `"engine": "sglang"`, "kv_cache_gib", 0.9, 0.999}, {crowded, `"engine": "trtllm"`, "ttft_ms_p99", 0, 0.5}},
		"speculative_method":     {{``, drafting, "tpot_ms_p50", 0.3, 0.9}},
		"speculative_tokens":     {{drafting, `"speculative_tokens": 1`, "tpot_ms_p50", 1.05, 1.6}},
		"acceptance_length":      {{drafting, `"acceptance_length": 1`, "tpot_ms_p50", 2, 3.5}},
		"replicas":               {{``, `"replicas": 4`, "tpot_ms_p50", 0.5, 0.95}},
		"power_cap":              {{``, `"power_cap": 0.7`, "ttft_ms_p50", 1.1, 1.6}},
		"decode_gpu":             {{twoPools, `"decode_gpu": "a100"`, "tpot_ms_p50", 1.3, 2.8}},
		"decode_tp":              {{twoPools, `"decode_tp": 2`, "tpot_ms_p50", 0.45, 0.9}},
		"decode_replicas":        {{``, twoPools, "tpot_ms_p50", 0.5, 0.95}},
		"decode_power_cap":       {{twoPools, `"decode_power_cap": 0.7`, "power_w", 0.85, 0.85}},
		"quantization":           {{``, `"quantization": "fp8"`, "tpot_ms_p50", 0.5, 0.9}},
		"kv_cache_dtype":         {{``, `"kv_cache_dtype": "fp8"`, "tpot_ms_p50", 0.8, 0.99}},
		"batching":               {{`"max_num_batched_tokens": 512, "prefix_cache": false`, `"batching": "whole_prompt"`, "ttft_ms_p50", 0.1, 0.95}},
		"max_num_seqs":           {{``, `"max_num_seqs": 1`, "ttft_ms_p50", 10, 1e4}},
		"max_num_batched_tokens": {{`"max_num_seqs": 64`, `"max_num_batched_tokens": 128`, "ttft_ms_p50", 1.5, 1e3}},
		"max_model_len":          {{``, `"max_model_len": 3000`, "completed", 0.5, 0.5}},
		"gpu_memory_utilization": {{`"model": "qwen3-14b", "max_model_len": 4200, "max_num_seqs": 64`, `"gpu_memory_utilization": 0.42`, "ttft_ms_p99", 2, 1e4}},
		"kv_blocks":              {{``, `"kv_blocks": 400`, "ttft_ms_p90", 10, 1e4}},
		"prefix_cache":           {{``, `"prefix_cache": false`, "ttft_ms_p50", 1.1, 3}},
		"async_scheduling":       {{``, `"async_scheduling": false`, "ttft_ms_p50", 0.7, 0.97}},
		"admission_interval":     {{``, `"admission_interval": 30`, "ttft_ms_p50", 1.3, 5}},
		"router":                 {{`"replicas": 2`, `"router": "session_affine"`, "ttft_ms_mean", 0.5, 0.99}},
		"kv_offload_gib":         {{evicting, `"kv_offload_gib": 64`, "ttft_ms_p50", 0.5, 0.95}},
		"kv_offload_gb_per_s":    {{evicting + `, "kv_offload_gib": 64`, `"kv_offload_gb_per_s": 1`, "ttft_ms_p50", 1.5, 10}},
		"scheduling_policy":      {{`"max_num_seqs": 1`, `"scheduling_policy": "fcfs"`, "ttft_ms_p90", 0.5, 0.99}},
		"spare_replicas":         {{``, `"spare_replicas": 1`, "cost_per_hour", 2, 2}, {``, `"spare_replicas": 1`, "ttft_ms_p99", 1, 1}},
		"autoscale":              {{`"max_num_seqs": 1`, scaled, "gpus", 4, 4}, {`"max_num_seqs": 1`, scaled, "ttft_ms_mean", 0.2, 0.8}},
		"autoscale_metric":       {{scaled, `"autoscale": {"metric": "kv_usage", "target": 0.9, "max_replicas": 4}`, "peak_replicas", 0.25, 0.25}},
		"autoscale_target":       {{scaled, `"autoscale": {"target": 400, "max_replicas": 4}`, "peak_replicas", 0.25, 0.25}},
		"min_replicas":           {{`"autoscale": {"target": 400, "max_replicas": 4}`, `"autoscale": {"target": 400, "min_replicas": 3, "max_replicas": 4}`, "cost_per_hour", 3, 3}},
		"max_replicas":           {{scaled, `"autoscale": {"target": 4, "max_replicas": 2}`, "peak_replicas", 0.5, 0.5}},
		"startup_s":              {{scaled, `"autoscale": {"target": 4, "max_replicas": 4, "startup_s": 60}`, "ttft_ms_mean", 1.2, 5}},
		"schedule":               {{``, `"autoscale": {"schedule": [{"from_s": 0, "replicas": 1}, {"from_s": 12, "replicas": 3}]}`, "cost_per_hour", 1.95, 2.1}},
		"schedule_period_s":      {{``, `"autoscale": {"period_s": 16, "startup_s": 1, "schedule": [{"from_s": 0, "replicas": 1}, {"from_s": 12, "replicas": 3}]}`, "cost_per_hour", 1.3, 1.35}},
		"kv_transfer_gb_per_s":   {{twoPools, `"kv_transfer_gb_per_s": 1`, "e2e_ms_p50", 1.15, 1.8}},
	}
}

// served simulates five requests a second. Long and short prompts take turns in threes, and each
// session repeats its own first 1,000 tokens.
func served(t *testing.T, settings ...string) table.Record {
	t.Helper()
	const requests, sessions = 120, 15
	var rows []table.Record
	for i := range requests {
		rows = append(rows, table.Record{
			{Name: "arrival_s", Value: table.FloatValue(float64(i) / 5)},
			{Name: "input_tokens", Value: table.IntValue(2000 + 2000*(i/3%2))},
			{Name: "output_tokens", Value: table.IntValue(100)},
			{Name: "session", Value: table.IntValue(i % sessions)},
			{Name: "priority", Value: table.IntValue(i % 2)},
			{Name: "blocks", Value: table.ListValue([]int64{int64(i % sessions)})},
			{Name: "block_tokens", Value: table.IntValue(1000)},
		})
	}
	trace, err := table.FromRecords(rows...)
	if err != nil {
		t.Fatal(err)
	}
	var grid fleet.Grid
	for _, text := range append([]string{`"model": "llama-3.1-8b", "gpu": "h100"`}, settings...) {
		var layer fleet.Grid
		if err := json.Unmarshal([]byte("{"+text+"}"), &layer); err != nil {
			t.Fatal(err)
		}
		grid = layer.Over(grid)
	}
	configs, err := fleet.NewParser(catalog.GPUs()).Expand(t.Context(), []fleet.Grid{grid})
	if err != nil {
		t.Fatal(err)
	}
	out, err := predict.Simulate(t.Context(), predict.Options{Search: predict.Exhaustive}, configs, trace)
	if err != nil {
		t.Fatal(err)
	}
	if reason := results.FromRecord(out.Record(0)).Reason; reason != "" {
		t.Fatal(reason)
	}
	return out.Record(0)
}

func TestEverySettingChangesWhatItShould(t *testing.T) {
	for _, setting := range fleet.Settings() {
		if setting.Role == fleet.Scaling && setting.Key == "" {
			continue // No spec can give it.
		}
		t.Run(setting.Column, func(t *testing.T) {
			if effects()[setting.Column] == nil {
				t.Fatal("say in effects what this setting changes")
			}
			for _, e := range effects()[setting.Column] {
				before, after := served(t, e.base), served(t, e.base, e.change)
				ratio := math.Round(1e6*after.Get(e.figure).Number()/before.Get(e.figure).Number()) / 1e6
				if !(ratio >= e.least && ratio <= e.most) {
					t.Errorf("%s makes %s %g times what it was; want %g to %g", e.change, e.figure, ratio, e.least, e.most)
				}
				for _, column := range []string{setting.Column, fleet.IDColumn, fleet.NameColumn} {
					if before.Get(column).String() == after.Get(column).String() {
						t.Errorf("%s leaves %s as it was", e.change, column)
					}
				}
			}
		})
	}
}

func TestADefaultThatIsSpeltOutIsTheSameConfig(t *testing.T) {
	plain, spelt := served(t), served(t, `"tp": 1, "async_scheduling": true, "config": "mine", "labels": {"team": "x"}`)
	if a, b := plain.Get(fleet.IDColumn).Str, spelt.Get(fleet.IDColumn).Str; a != b {
		t.Errorf("the ids are %s and %s", a, b)
	}
}
