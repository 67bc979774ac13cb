package fleet_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// commandLine has all that the last pool's server is told, and then the columns of the gaps.
func commandLine(row table.Record) string {
	a := fleet.ArgumentsOf(row, row.Get("decode_replicas").Number() > 0)
	words := slices.Concat(a.Program(), a.Model(), slices.Concat(a.FlagsWith(a.Options.Text())...))
	for _, gap := range a.Gaps {
		words = append(words, "gap:"+gap.Column)
	}
	return strings.Join(words, " ") + " "
}

// The spellings are those of each engine's source. A leading ! means that the words must be absent.
func TestArgumentsAreThoseThatEachEngineAccepts(t *testing.T) {
	const (
		sglang, trtllm = `"engine": "sglang", `, `"engine": "trtllm", `
		experts, mtp   = `"model": "qwen3-30b-a3b", "expert_parallel": true, `, `"model": "qwen3.5-27b", "speculative_method": "mtp"`
	)
	for settings, wanted := range map[string][]string{
		`"model": "qwen3-32b", "quantization": "fp8"`:     {"vllm serve Qwen/Qwen3-32B ", "--quantization fp8", "!gap"},
		`"model": "qwen3-32b-fp8", "quantization": "fp8"`: {"!--quantization", "!gap"},
		`"quantization": "int4"`:                          {"!--quantization", "serve YOUR_INT4_CHECKPOINT", "gap:quantization"},
		mtp:                                               {`--speculative-config {"method":"mtp","num_speculative_tokens":3}`},
		`"speculative_method": "eagle3"`:                  {`"model":"YOUR_EAGLE3_CHECKPOINT"`, "gap:speculative_method"},
		`"pp": 2, "decode_replicas": 1`:                   {"--pipeline-parallel-size 2", `"kv_role":"kv_consumer"`},
		`"pp": 2, "decode_pp": 1`:                         {"!--pipeline-parallel-size 2"},
		`"power_cap": 0.7, "decode_replicas": 1`:          {"!gap"},
		`"kv_offload_gib": 200, "dp": 2`:                  {"--kv-offloading-size 100 "},
		`"kv_offload_gib": 200, "decode_replicas": 1`:     {"!--kv-offloading-size", "!Offloading"},
		sglang + `"kv_offload_gib": 200, "tp": 2`:         {"--enable-hierarchical-cache --hicache-size 107 ", "!gap"},
		sglang + `"kv_offload_gib": 20`:                   {"gap:kv_offload_gib"},
		trtllm + `"kv_offload_gib": 2, "tp": 2`:           {`"host_cache_size":1073741824`},
		`"admission_interval": 8`:                         {"!interval 8", "gap:admission_interval"},
		experts + `"dp": 2, "admission_interval": 8`:      {"--data-parallel-size 2", "--enable-expert-parallel", "--prefill-schedule-interval 8"},

		sglang + experts + `"tp": 2, "dp": 4`:               {"launch_server --model-path Qwen/", "--tp-size 8 ", "--dp-size 4 --enable-dp-attention", "--ep-size 8 "},
		sglang + mtp:                                        {"--speculative-algorithm EAGLE --speculative-num-steps 3 --speculative-eagle-topk 1 --speculative-num-draft-tokens 4"},
		sglang + `"kv_cache_dtype": "fp8", "kv_blocks": 99`: {"--kv-cache-dtype fp8_e4m3", "--max-total-tokens 1584", "!--disable-radix-cache"},
		sglang + `"prefix_cache": false, "decode_tp": 2`:    {"--disable-radix-cache", "--tp-size 2", "--disaggregation-mode decode"},
		sglang + `"max_num_batched_tokens": 32768`:          {"--chunked-prefill-size 32768 --max-prefill-tokens 32768"},
		sglang + `"admission_interval": 30`:                 {"--scheduler-recv-interval 30"},

		trtllm + `"kv_cache_dtype": "fp8"`: {
			"--max_batch_size 2048 --max_num_tokens 8192", "--enable_chunked_prefill",
			`--extra_llm_api_options {"kv_cache_config":{"dtype":"fp8","enable_block_reuse":true,"free_gpu_memory_fraction":0.9}}`,
		},
		trtllm + experts + `"dp": 4`:        {"--tp_size 4", "--ep_size 4", `"enable_attention_dp":true`, "!gap"},
		trtllm + `"quantization": "fp8"`:    {"YOUR_FP8_CHECKPOINT", "!--quantization"},
		trtllm + `"admission_interval": 30`: {`"batch_wait_max_tokens_ratio":1,"batch_wait_timeout_iters":29`},
	} {
		line := commandLine(served(t, settings))
		for _, words := range wanted {
			words, absent := strings.CutPrefix(words, "!")
			if strings.Contains(line, words) == absent {
				t.Errorf("%s gives %s; %q should be there: %t", settings, line, words, !absent)
			}
		}
	}
}

// A launch with {flags} counts on this for every setting that has them.
func TestEverySettingWithFlagsReachesEveryEngine(t *testing.T) {
	for _, setting := range fleet.Settings() {
		if !setting.HasFlags() {
			continue
		}
		for _, engine := range catalog.Engines() {
			change := effects()[setting.Column][0]
			lines := map[string]bool{}
			for _, settings := range []string{change.base, strings.TrimPrefix(change.base+", "+change.change, ", ")} {
				row := served(t, settings)
				row.Set("engine", table.StringValue(string(engine)))
				lines[commandLine(row)] = true
			}
			if len(lines) == 1 {
				t.Errorf("%s is told nothing of %s", engine, change.change)
			}
		}
	}
}

func TestALayoutThatTRTLLMWouldChangeIsAGap(t *testing.T) {
	row := table.Record{{Name: "engine", Value: table.StringValue("trtllm")}, {Name: "tp", Value: table.IntValue(2)}, {Name: "dp", Value: table.IntValue(2)}}
	if line := commandLine(row); !strings.Contains(line, "gap:dp") {
		t.Error(line)
	}
}
