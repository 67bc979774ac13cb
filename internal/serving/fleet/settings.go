package fleet

import (
	"math"
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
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
	// Reserve is what is paid for and not counted on.
	Reserve
	// Scaling settings are the keys of a spec's autoscale.
	Scaling
)

// Setting is a column of the configs table that a spec may give.
type Setting struct {
	Column string
	Role   Role
	// Key names a Scaling setting within autoscale. One without it cannot be given. Searchable ones also take auto.
	Key        string
	Searchable bool
	// Doc describes it in the schema and in the flags of serve.
	Doc string
	// Assumed settings say what to expect of a fleet, and change nothing in the servers that a measurement starts.
	Assumed bool
	binding

	// word introduces the value of a setting that is no part of the hardware in a config's name.
	word string
	// flags tell it to each engine. A setting without them is not one of a single server.
	flags engineFlags
	// always puts it in every row. The others appear where they differ from their default, or where matters says so.
	always  bool
	matters func(*Candidate) bool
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
		Doc: "A GPU that `runner gpus` lists, such as h100, or one that a study defines under `gpus`. Required.",
	}
	tp := Setting{
		Column: "tp", always: true,
		flags:   engineFlags{valued("--tensor-parallel-size"), allRanks("--tp-size"), allRanks("--tp_size")},
		binding: whole(func(s scope) *int { return &s.pool.TP }, 1, 1024, likeMain(func(p *Pool) int { return p.TP }, 1)),
		Doc:     "Tensor parallelism: the GPUs that share each layer. A replica has tp × pp × dp GPUs. The default is 1.",
	}
	pp := Setting{
		Column:  "pp",
		flags:   engineFlags{valued("--pipeline-parallel-size"), valued("--pp-size"), valued("--pp_size")},
		binding: whole(func(s scope) *int { return &s.pool.PP }, 1, 128, likeMain(func(p *Pool) int { return p.PP }, 1)),
		Doc:     "Pipeline parallelism: the stages that the layers are divided among. The default is 1.",
	}
	dp := Setting{
		Column:  "dp",
		flags:   engineFlags{valued("--data-parallel-size"), sglangDataParallel, trtllmDataParallel},
		binding: whole(func(s scope) *int { return &s.pool.DP }, 1, sim.MaxRanks, likeMain(func(p *Pool) int { return p.DP }, 1)),
		Doc:     "Data-parallel attention: the number of ranks in a replica. Each has its own KV cache, and they share the experts. For independent servers, use `replicas`. The default is 1.",
	}
	expertParallel := Setting{
		Column:  "expert_parallel",
		flags:   engineFlags{negatable("enable-expert-parallel"), expertsOverAllRanks("--ep-size"), expertsOverAllRanks("--ep_size")},
		binding: boolean(func(s scope) *bool { return &s.pool.ExpertParallel }, likeMain(func(p *Pool) bool { return p.ExpertParallel }, false)),
		Doc:     "Give each GPU whole experts, not a slice of every expert. It is off by default.",
	}
	replicas := func(least int) binding {
		return whole(func(s scope) *int { return &s.pool.Replicas }, least, sim.MaxReplicas, fixed(1))
	}
	powerCap := Setting{
		Column: "power_cap", binding: number(func(s scope) *float64 { return &s.pool.PowerCap }, 0.5, 1, fixed(1.0)),
		flags: everyEngine(powerCapByHand),
		Doc:   "The share of its rated power that each GPU may draw. A cap slows prefill. The default is 1.",
	}
	return append([]Setting{
		{
			Column: "model", always: true, binding: modelBinding(),
			Doc: "A model that `runner models` lists, a HuggingFace id that is built in or in the local HuggingFace cache, or the path of a config.json (under any name) or of its folder. Required.",
		},
		gpu,
		tp,
		pp,
		dp,
		expertParallel,
		{
			Column: "replicas", Role: PoolSize, always: true, binding: replicas(1),
			Doc: "The number of replicas, or of prefill replicas if there is a decode pool. The default is 1.",
		},
		powerCap,
		gpu.forDecode("The decode pool's GPU. The default is `gpu`."),
		tp.forDecode("The decode pool's tensor parallelism. The default is `tp`."),
		pp.forDecode("The decode pool's pipeline parallelism. The default is `pp`."),
		dp.forDecode("The decode pool's data-parallel attention ranks. The default is `dp`."),
		expertParallel.forDecode("The decode pool's expert parallelism. The default is `expert_parallel`."),
		{
			Column: "decode_replicas", Role: PoolSize, always: true, decode: true, binding: replicas(0),
			Doc: "The size of a separate decode pool, or 0 for none. The default is 1 if another decode setting is given, and otherwise 0.",
		},
		powerCap.forDecode("The decode pool's power cap. The default is 1."),
		{
			Column: "engine", Role: Serving, always: true,
			binding: choice(func(s scope) *catalog.Engine { return &s.Engine }, catalog.Engines(), fixed(catalog.VLLM)),
			Doc:     "The server: `vllm` (the default), `sglang` or `trtllm`. It decides the scheduler, the use of memory and the other defaults.",
		},
		{
			Column: "quantization", Role: Serving, word: "weights=",
			flags:   everyEngine(quantization),
			matters: func(c *Candidate) bool { return c.Quantization != catalog.None },
			binding: choice(func(s scope) *catalog.Format { return &s.Quantization }, catalog.Formats(), checkpointFormat),
			Doc:     "The weights' format: `none` (16 bits), `fp8`, `int8`, `int4`, `nvfp4` or `mxfp4`. By default each module has the format that it has in the checkpoint.",
		},
		{
			Column: "kv_cache_dtype", Role: Serving, word: "kv=",
			flags:   engineFlags{valued("--kv-cache-dtype"), sglangCacheFormat, option("kv_cache_config.dtype")},
			binding: choice(func(s scope) *string { return &s.KVCacheDtype }, []string{"auto", "fp8"}, fixed("auto")),
			Doc:     "The KV cache's format. `auto` (the default) is 16 bits unless the checkpoint asks for 8. `fp8` halves the bytes that a token takes.",
		},
		{
			Column: "speculative_method", Role: Serving, word: "spec=",
			flags: engineFlags{vllmSpeculation, sglangSpeculation, trtllmSpeculation},
			binding: choice(func(s scope) *catalog.Speculative { return &s.SpeculativeMethod },
				[]catalog.Speculative{catalog.NoSpeculation, catalog.MTP, catalog.EAGLE3, catalog.NGram}, fixed(catalog.NoSpeculation)),
			Doc: "Speculative decoding: `none` (the default), `mtp`, `eagle3` or `ngram`.",
		},
		{
			Column: "speculative_tokens", Role: Serving, word: "drafts=", matters: (*Candidate).speculates,
			flags:   everyEngine(withMethod),
			binding: whole(func(s scope) *int { return &s.Speculation.Drafts }, 1, sim.MaxDrafts, defaultDrafts),
			Doc:     "The tokens drafted for each request in a step. The default is 3.",
		},
		{
			Column: "acceptance_length", Role: Serving, Assumed: true, word: "accept=", matters: (*Candidate).speculates,
			binding: number(func(s scope) *float64 { return &s.Speculation.Yield }, 1, sim.MaxDrafts+1, defaultAcceptance),
			Doc:     "The mean number of tokens that a request gains in a step, up to `speculative_tokens` + 1. For `mtp` and `eagle3` the default is a published figure, and for `ngram` you must give it.",
		},
		{
			Column: "batching", Role: Serving,
			flags:   everyEngine(ownBatchingOnly),
			binding: choice(func(s scope) *sim.Batching { return &s.Batching }, []sim.Batching{sim.VLLM, sim.WholePrompt}, fixed(sim.VLLM)),
			Doc:     "The batching policy. `vllm` (the default) is the continuous batching of whichever engine is chosen, and `whole_prompt` is Splitwise's mixed batching.",
		},
		{
			Column: "max_num_seqs", Role: Serving, always: true, word: "seqs=",
			flags:   engineFlags{valued("--max-num-seqs"), valued("--max-running-requests"), valued("--max_batch_size")},
			binding: whole(func(s scope) *int { return &s.MaxNumSeqs }, 1, sim.MaxSequences, defaultSequences),
			Doc:     "The most requests that run at once on each `dp` rank or, with SGLang, on all of them together. The default is the engine's for that GPU, or 512 with `whole_prompt` batching.",
		},
		{
			Column: "max_num_batched_tokens", Role: Serving, always: true, word: "tokens=",
			flags:   engineFlags{valued("--max-num-batched-tokens"), sglangTokenBudget, valued("--max_num_tokens")},
			binding: whole(func(s scope) *int { return &s.MaxNumBatchedTokens }, 1, sim.MaxTokens, defaultTokenBudget),
			Doc:     "The token budget of a step, which applies to `dp` ranks as `max_num_seqs` does. The default is the engine's for that GPU, or 2,048 with `whole_prompt` batching.",
		},
		{
			Column: "max_model_len", Role: Serving, always: true, late: true, word: "len=",
			flags:   engineFlags{valued("--max-model-len"), valued("--context-length"), valued("--max_seq_len")},
			binding: whole(func(s scope) *int { return &s.MaxModelLen }, 1, sim.MaxTokens, longestRequest),
			Doc:     "The longest prompt plus output. Longer requests are rejected. The default is the model's context length, or as much of it as the KV cache holds.",
		},
		{
			Column: "gpu_memory_utilization", Role: Serving, always: true, word: "mem=",
			flags:   engineFlags{valued("--gpu-memory-utilization"), valued("--mem-fraction-static"), option("kv_cache_config.free_gpu_memory_fraction")},
			binding: number(func(s scope) *float64 { return &s.MemoryUtilization }, 0.01, 1, defaultMemoryShare),
			Doc:     "The share of each GPU's memory that vLLM takes, which is 0.92 by default. For SGLang it is mem-fraction-static, which SGLang chooses by default. For TensorRT-LLM it is free_gpu_memory_fraction, which is 0.9 by default.",
		},
		{
			Column: "kv_blocks", Role: Serving, word: "blocks=",
			flags:   engineFlags{valued("--num-gpu-blocks-override"), inTokens(valued("--max-total-tokens")), inTokens(option("kv_cache_config.max_tokens"))},
			binding: whole(func(s scope) *int { return &s.KVBlocks }, 1, math.MaxInt32, fixed(0)),
			Doc:     "The size of each replica's KV cache in 16-token blocks, as a server's log gives it. By default it is estimated from the memory.",
		},
		{
			Column: "prefix_cache", Role: Serving, always: true, word: "cache=",
			flags:   engineFlags{negatable("enable-prefix-caching"), unlessOn("--disable-radix-cache"), option("kv_cache_config.enable_block_reuse")},
			binding: boolean(func(s scope) *bool { return &s.PrefixCache }, defaultPrefixCache),
			Doc:     "Reuse the KV blocks of prompts whose `blocks` begin alike. It is on by default, except with `whole_prompt` batching, and for a recurrent model under an engine other than SGLang.",
		},
		{
			Column: "kv_offload_gib", Role: Serving, word: "offload=",
			flags:   engineFlags{offloading(vllmOffload), offloading(sglangOffload), offloading(trtllmOffload)},
			binding: number(func(s scope) *float64 { return &s.OffloadGiB }, 0, 1e6, fixed(0.0)),
			Doc:     "CPU memory behind each replica's prefix cache, from which a prompt is brought back instead of being computed again. By default there is none.",
		},
		{
			Column: "kv_offload_gb_per_s", Role: Serving, Assumed: true, word: "pcie=",
			binding: number(func(s scope) *float64 { return &s.OffloadGBps }, 0.001, 1e9, fixed(0.0)),
			Doc:     "The bandwidth from the memory of `kv_offload_gib` to each GPU. The default is 50 for GPUs with PCIe 5, 25 with PCIe 4, and 12 with PCIe 3.",
		},
		{
			Column: SchedulingColumn, Role: Serving, word: "order=",
			flags:   engineFlags{valued("--scheduling-policy"), arrivalOrderOnly, arrivalOrderOnly},
			binding: choice(func(s scope) *Scheduling { return &s.Scheduling }, []Scheduling{FCFS, ByPriority}, fixed(FCFS)),
			Doc:     "The order in which vLLM starts requests. `fcfs` goes by arrival, and `priority` starts with the lowest value of the trace's `priority` column. By default `simulate` uses `priority` if that column varies.",
		},
		{
			Column: "async_scheduling", Role: Serving, word: "async=",
			flags:   engineFlags{negatable("async-scheduling"), unlessOn("--disable-overlap-schedule"), trtllmOverlap},
			binding: boolean(func(s scope) *bool { return &s.AsyncScheduling }, defaultAsync),
			Doc:     "Choose each batch while the one before runs, as vLLM does from 0.14. It is on by default, except with `ngram` drafts.",
		},
		{
			Column: "admission_interval", Role: Serving, word: "admit=",
			flags:   engineFlags{aboveOne(vllmAdmission), aboveOne(sglangAdmission), aboveOne(trtllmAdmission)},
			binding: whole(func(s scope) *int { return &s.AdmissionInterval }, 1, 10_000, fixed(1)),
			Doc:     "While requests decode, prompts start only every so many steps, as with SGLang's scheduler-recv-interval. The default is 1.",
		},
		{
			Column: "router", Role: Serving, always: true,
			binding: choice(func(s scope) *sim.Router { return &s.Router }, sim.Routers(), defaultRouter),
			Doc:     "How a request picks its replica: `round_robin`, `least_loaded`, `token_jsq`, `session_affine`, `prefix_aware`, `llm_d`, `dynamo` or `mixed_pool`. The default is `round_robin`. With `whole_prompt` batching it is `token_jsq`, or `mixed_pool` if there is a decode pool.",
		},
		{
			Column: "kv_transfer_gb_per_s", Role: Serving, Assumed: true, word: "transfer=",
			binding: number(func(s scope) *float64 { return &s.TransferGBps }, 0.001, 1e9, fixed(0.0)),
			Doc:     "The bandwidth from a prefill replica to a decode replica. By default it is the total network bandwidth of the GPUs that hold the request, on the slower side. With `whole_prompt` batching, each GPU counts as 25.",
		},
		{
			Column: "spare_replicas", Role: Reserve, Assumed: true, word: "spare=",
			binding: whole(func(s scope) *int { return &s.SpareReplicas }, 0, sim.MaxReplicas, fixed(0)),
			Doc:     "Extra replicas in each pool, which are paid for but not simulated, so that the SLO holds with that many down. The default is 0.",
		},
	}, autoscaleSettings()...)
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
