package fleet

import (
	"math"
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

// Role says what a setting is about.
type Role uint8

// The roles.
const (
	// Hardware is the model, the GPUs and how one is spread over the other. Every name shows it.
	Hardware Role = iota
	// PoolSize settings tell the configs of one family apart.
	PoolSize
	// Serving is how the engine runs, and how requests reach it.
	Serving
)

// Setting is a column of the configs table that a spec may give.
type Setting struct {
	Column string
	Role   Role
	// Doc describes it in the schema and in the flags of serve.
	Doc string
	binding

	// word introduces the value of a Serving setting in a config's name.
	word string
	// flag is vLLM's name for it, without the dashes.
	flag string
	// always puts it in every row. The others appear only where they differ from their default.
	always bool
	// decode settings are those of the decode pool.
	decode bool
	// late settings have a default that depends on settings after them.
	late bool
}

// Settings lists every setting, in the order of a row's columns and of a name's words. Do not change the list.
func Settings() []Setting { return settings() }

// settings is the one table that parsing, defaults, names, rows, the schema, the flags of serve and launch
// commands all follow. A default may read the settings before its own, and any that was given.
var settings = sync.OnceValue(func() []Setting {
	gpu := Setting{
		Column: "gpu", always: true, binding: gpuBinding(),
		Doc: "a100, h100, h200, b200, l40s, rtx4090, rtxpro6000, or one defined in gpus. Required.",
	}
	tp := Setting{
		Column: "tp", always: true, flag: "tensor-parallel-size",
		binding: whole(func(s scope) *int { return &s.pool.TP }, 1, 1024, likeMain(func(p *Pool) int { return p.TP }, 1)),
		Doc:     "Tensor parallelism: the GPUs in each replica. 1 if left out.",
	}
	replicas := func(least int) binding {
		return whole(func(s scope) *int { return &s.pool.Replicas }, least, sim.MaxReplicas, fixed(1))
	}
	powerCap := Setting{
		Column: "power_cap", binding: number(func(s scope) *float64 { return &s.pool.PowerCap }, 0.5, 1, fixed(1.0)),
		Doc: "The share of its rated power that each GPU may draw. It slows prefill. 1 if left out.",
	}
	return []Setting{
		{
			Column: "model", always: true, binding: modelBinding(),
			Doc: "A built-in model such as llama-3.1-8b, or the path of a HuggingFace config.json (under any name) or of its folder. Required.",
		},
		gpu,
		tp,
		{
			Column: "replicas", Role: PoolSize, always: true, binding: replicas(1),
			Doc: "The number of replicas; of prefill replicas if there is a decode pool. 1 if left out.",
		},
		powerCap,
		gpu.forDecode("The decode pool's GPU. As gpu if left out."),
		tp.forDecode("The decode pool's tensor parallelism. As tp if left out."),
		{
			Column: "decode_replicas", Role: PoolSize, always: true, decode: true, binding: replicas(0),
			Doc: "The size of a separate decode pool; 0 for none. If left out, 1 where another decode setting is given, and otherwise 0.",
		},
		powerCap.forDecode("The decode pool's power cap. 1 if left out."),
		{
			Column: "quantization", Role: Serving, word: "weights=", flag: "quantization",
			binding: choice(func(s scope) *string { return &s.Quantization }, []string{"none", "fp8"}, fixed("none")),
			Doc:     "fp8 stores and multiplies weights in 8 bits. If left out, whatever the checkpoint has.",
		},
		{
			Column: "kv_cache_dtype", Role: Serving, word: "kv=", flag: "kv-cache-dtype",
			binding: choice(func(s scope) *string { return &s.KVCacheDtype }, []string{"auto", "fp8"}, fixed("auto")),
			Doc:     "fp8 halves the KV cache. auto, if left out, is 16 bits.",
		},
		{
			Column: "batching", Role: Serving,
			binding: choice(func(s scope) *sim.Batching { return &s.Batching }, []sim.Batching{sim.VLLM, sim.WholePrompt}, fixed(sim.VLLM)),
			Doc:     "vllm (if left out) chunks prompts and preempts; whole_prompt is Splitwise's mixed batching.",
		},
		{
			Column: "max_num_seqs", Role: Serving, always: true, word: "seqs=", flag: "max-num-seqs",
			binding: whole(func(s scope) *int { return &s.MaxNumSeqs }, 1, sim.MaxSequences, defaultSequences),
			Doc:     "The most requests that a replica runs at once. 256 if left out, or 512 with whole_prompt batching.",
		},
		{
			Column: "max_num_batched_tokens", Role: Serving, always: true, word: "tokens=", flag: "max-num-batched-tokens",
			binding: whole(func(s scope) *int { return &s.MaxNumBatchedTokens }, 1, sim.MaxTokens, defaultTokenBudget),
			Doc:     "The token budget of a step. 2,048 if left out.",
		},
		{
			Column: "max_model_len", Role: Serving, always: true, late: true, word: "len=", flag: "max-model-len",
			binding: whole(func(s scope) *int { return &s.MaxModelLen }, 1, sim.MaxTokens, longestRequest),
			Doc:     "The longest prompt plus output; longer requests are rejected. If left out, the model's context length, or as much of it as the KV cache holds.",
		},
		{
			Column: "gpu_memory_utilization", Role: Serving, always: true, word: "mem=", flag: "gpu-memory-utilization",
			binding: number(func(s scope) *float64 { return &s.MemoryUtilization }, 0.01, 1, fixed(0.9)),
			Doc:     "The share of each GPU's memory that the server may use. 0.9 if left out.",
		},
		{
			Column: "kv_blocks", Role: Serving, word: "blocks=", flag: "num-gpu-blocks-override",
			binding: whole(func(s scope) *int { return &s.KVBlocks }, 1, math.MaxInt32, fixed(0)),
			Doc:     "The size of each replica's KV cache in 16-token blocks, as a server's log gives it. If left out, it follows from the memory.",
		},
		{
			Column: "prefix_cache", Role: Serving, always: true, word: "cache=", flag: "enable-prefix-caching",
			binding: boolean(func(s scope) *bool { return &s.PrefixCache }, defaultPrefixCache),
			Doc:     "Reuse the KV blocks of prompts whose `blocks` begin alike. On unless batching is whole_prompt.",
		},
		{
			Column: "async_scheduling", Role: Serving, word: "async=", flag: "async-scheduling",
			binding: boolean(func(s scope) *bool { return &s.AsyncScheduling }, fixed(true)),
			Doc:     "Choose each batch while the one before runs, as vLLM does from 0.14. On if left out.",
		},
		{
			Column: "router", Role: Serving, always: true,
			binding: choice(func(s scope) *sim.Router { return &s.Router }, sim.Routers(), defaultRouter),
			Doc:     "How a request picks its replica. If left out, round_robin; with whole_prompt batching, token_jsq, or mixed_pool if there is a decode pool.",
		},
		{
			Column: "kv_transfer_gb_per_s", Role: Serving, word: "transfer=",
			binding: number(func(s scope) *float64 { return &s.TransferGBps }, 0.001, 1e9, fixed(0.0)),
			Doc:     "The bandwidth from a prefill replica to a decode replica. If left out, 25 for each GPU of the smaller.",
		},
	}
})

// decodePrefix starts the columns of the decode pool.
const decodePrefix = "decode_"

// forDecode returns the twin that a pool's setting has in the decode pool.
func (s Setting) forDecode(doc string) Setting {
	s.Column, s.Doc, s.decode = decodePrefix+s.Column, doc, true
	return s
}

// Columns names the settings that have one of the roles.
func Columns(roles ...Role) []string {
	var names []string
	for _, s := range settings() {
		if slices.Contains(roles, s.Role) {
			names = append(names, s.Column)
		}
	}
	return names
}
