package fleet

import (
	"cmp"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// flag tells an engine a setting's value, which is not null, or says why it cannot.
type flag func(b *builder, v table.Value)

// engineFlags has a setting's flag for every engine, or for none.
type engineFlags struct{ vllm, sglang, trtllm flag }

func (f engineFlags) of(engine catalog.Engine) flag {
	switch engine {
	case catalog.VLLM:
		return f.vllm
	case catalog.SGLang:
		return f.sglang
	case catalog.TRTLLM:
		return f.trtllm
	}
	return nil
}

func everyEngine(f flag) engineFlags { return engineFlags{f, f, f} }

func valued(name string) flag { return func(b *builder, v table.Value) { b.addValue(name, v) } }

// option is a setting in TensorRT-LLM's file.
func option(path string) flag { return func(b *builder, v table.Value) { b.Options.Set(path, v) } }

// negatable is one of vLLM's switches.
func negatable(name string) flag {
	return func(b *builder, v table.Value) {
		if v.Bool {
			b.add("--" + name)
		} else {
			b.add("--no-" + name)
		}
	}
}

func unlessOn(name string) flag {
	return func(b *builder, v table.Value) {
		if !v.Bool {
			b.add(name)
		}
	}
}

// allRanks is for SGLang and TensorRT-LLM, whose tensor parallelism includes the data-parallel attention ranks.
func allRanks(name string) flag {
	return func(b *builder, _ table.Value) { b.addValue(name, b.size("tp")*b.size("dp")) }
}

func expertsOverAllRanks(name string) flag {
	return func(b *builder, v table.Value) {
		if v.Bool {
			allRanks(name)(b, v)
		}
	}
}

func sglangDataParallel(b *builder, v table.Value) {
	if count(v) > 1 {
		b.addValue("--dp-size", v)
		b.add("--enable-dp-attention")
	}
}

func trtllmDataParallel(b *builder, v table.Value) {
	if count(v) == 1 {
		return
	}
	b.Options.Set("enable_attention_dp", true)
	if tp := b.size("tp"); tp > 1 { // The simulator refuses this layout, but a replay may launch it.
		b.gapf("TensorRT-LLM gives each attention rank one GPU, so it will run %d ranks of tp 1, not %d of tp %d.", tp*count(v), count(v), tp)
	}
}

func powerCapByHand(b *builder, v table.Value) {
	gpus := "GPUs"
	if b.decode {
		gpus = "decode GPUs"
	} else if b.split() {
		gpus = "prefill GPUs"
	}
	if v.Number() < 1 {
		b.gapf("Cap the %s at %s of their rated power, which no engine can do for you.", gpus, readable.Percent(v.Number()))
	}
}

func ownBatchingOnly(b *builder, v table.Value) {
	if v.Str != string(sim.VLLM) {
		b.gapf("The study assumed %s batching, which %s does not have: expect other latencies.", v, b.Engine)
	}
}

// quantization names a format only where the engine makes it as it loads: vLLM refuses any method but a quantised checkpoint's own.
func quantization(b *builder, v table.Value) {
	c, loadsAnyFormat := b.candidate, b.Engine != catalog.TRTLLM
	switch {
	case c == nil && loadsAnyFormat && v.Str != string(catalog.None):
		b.addValue("--quantization", v)
	case c == nil || !c.requantized():
	case c.quantizesAtStart() && loadsAnyFormat:
		b.addValue("--quantization", v)
	case b.row.Get(CheckpointColumn).String() == "":
		format := string(c.Quantization)
		if c.Quantization == catalog.None {
			format = "16_bit"
		}
		b.Checkpoint = "YOUR_" + strings.ToUpper(format) + "_CHECKPOINT"
		b.lacksf(CheckpointColumn, "Name a checkpoint of %s with quantization %s in place of %s: %s cannot make one as it loads.", c.Model.Name, c.Quantization, b.Checkpoint, b.Engine)
	}
}

func sglangCacheFormat(b *builder, v table.Value) {
	if v.Str == string(catalog.FP8) {
		v.Str = "fp8_e4m3"
	}
	b.addValue("--kv-cache-dtype", v)
}

// drafts is the row's speculative_tokens, or their default.
func (b *builder) drafts() int {
	if b.candidate != nil {
		return b.candidate.Speculation.Drafts
	}
	return count(b.row.Get("speculative_tokens"))
}

// eagleHead leaves the user to name one, since it is a checkpoint of its own.
func (b *builder) eagleHead() string {
	const unknown = "YOUR_EAGLE3_CHECKPOINT"
	head := cmp.Or(b.row.Get(DraftCheckpointColumn).String(), unknown)
	if head == unknown {
		b.lacksf(DraftCheckpointColumn, "Name an EAGLE-3 head for this model in place of %s.", unknown)
	}
	return notAFlag(head)
}

// withMethod is the flag of speculative_tokens, which the method's flag gives.
func withMethod(*builder, table.Value) {}

func vllmSpeculation(b *builder, v table.Value) {
	config := Options{"method": v, "num_speculative_tokens": b.drafts()}
	switch catalog.Speculative(v.Str) {
	case catalog.NoSpeculation:
		return
	case catalog.EAGLE3:
		config["model"] = b.eagleHead()
	}
	b.addValue("--speculative-config", config.Text())
}

// sglangSpeculation drafts a chain, not a tree. SGLang counts the token before the drafts among them.
func sglangSpeculation(b *builder, v table.Value) {
	const algorithm = "--speculative-algorithm"
	switch catalog.Speculative(v.Str) {
	case catalog.MTP:
		b.addValue(algorithm, "EAGLE")
	case catalog.EAGLE3:
		b.addValue(algorithm, "EAGLE3")
		b.addValue("--speculative-draft-model-path", b.eagleHead())
	case catalog.NGram:
		b.addValue(algorithm, "NGRAM")
		b.addValue("--speculative-ngram-max-bfs-breadth", 1)
	default:
		return
	}
	if v.Str != string(catalog.NGram) {
		b.addValue("--speculative-num-steps", b.drafts())
		b.addValue("--speculative-eagle-topk", 1)
	}
	b.addValue("--speculative-num-draft-tokens", b.drafts()+1)
}

func trtllmSpeculation(b *builder, v table.Value) {
	var config Options
	switch catalog.Speculative(v.Str) {
	case catalog.MTP:
		config = Options{"decoding_type": "MTP", "num_nextn_predict_layers": b.drafts()}
	case catalog.EAGLE3:
		config = Options{"decoding_type": "Eagle3", "speculative_model": b.eagleHead()}
	case catalog.NGram:
		config = Options{"decoding_type": "NGram"}
		b.Options.Set("disable_overlap_scheduler", true)
	default:
		return
	}
	config["max_draft_len"] = b.drafts()
	b.Options.Set("speculative_config", config)
}

// sglangTokenBudget also raises a second limit on a step's prompts, where that would be the lower.
func sglangTokenBudget(b *builder, v table.Value) {
	const defaultPrefillTokens = 16384
	b.addValue("--chunked-prefill-size", v)
	if count(v) > defaultPrefillTokens {
		b.addValue("--max-prefill-tokens", v)
	}
}

// inTokens gives a flag the tokens of a number of KV blocks.
func inTokens(f flag) flag {
	return func(b *builder, v table.Value) { f(b, table.IntValue(count(v)*sim.BlockTokens)) }
}

// offloading gives a flag the GiB of a replica's CPU cache, if it has one. A decode pool has none.
func offloading(f func(b *builder, gib float64)) flag {
	return func(b *builder, v table.Value) {
		if v.Number() > 0 && !b.decode {
			f(b, v.Number())
		}
	}
}

// vllmOffload sizes the cache of one data-parallel rank. The flag would replace a split pool's connector, so there it is a second one.
func vllmOffload(b *builder, gib float64) {
	gib /= float64(b.size("dp"))
	if !b.split() {
		b.addValue("--kv-offloading-size", table.FloatValue(gib))
		return
	}
	b.offloader = Options{"kv_connector": "OffloadingConnector", "kv_role": "kv_both"}
	b.offloader.Set("kv_connector_extra_config.cpu_bytes_to_use", int64(gib*catalog.GiB))
}

func (b *builder) bytesPerGPU(gib float64) int64 {
	return int64(gib * catalog.GiB / float64(b.size("tp")*b.size("pp")*b.size("dp")))
}

// sglangOffload is in whole GB for each GPU.
func sglangOffload(b *builder, gib float64) {
	size := max(1, b.bytesPerGPU(gib)/1e9)
	b.add("--enable-hierarchical-cache")
	b.addValue("--hicache-size", size)
	if c := b.candidate; c != nil && float64(size*1e9) <= c.Memory(c.Main).CacheBytes {
		b.gapf("SGLang may refuse a CPU cache that is no larger than the GPUs' own, as kv_offload_gib %g is.", gib)
	}
}

func trtllmOffload(b *builder, gib float64) {
	b.Options.Set("kv_cache_config.host_cache_size", b.bytesPerGPU(gib))
}

func arrivalOrderOnly(b *builder, v table.Value) {
	if v.Str != string(FCFS) {
		b.gapf("%s %s is only for vLLM, and is left out.", SchedulingColumn, v)
	}
}

func trtllmOverlap(b *builder, v table.Value) { b.Options.Set("disable_overlap_scheduler", !v.Bool) }

// aboveOne leaves the engine alone unless a number is more than 1.
func aboveOne(f flag) flag {
	return func(b *builder, v table.Value) {
		if count(v) > 1 {
			f(b, v)
		}
	}
}

func vllmAdmission(b *builder, v table.Value) {
	if b.size("dp") == 1 {
		b.gapf("vLLM spaces out prompts only among data-parallel ranks, so admission_interval %s is left out.", v)
		return
	}
	b.addValue("--prefill-schedule-interval", v)
}

func sglangAdmission(b *builder, v table.Value) {
	if b.size("dp") > 1 {
		b.gapf("SGLang refuses --scheduler-recv-interval with data-parallel attention, so admission_interval %s is left out.", v)
		return
	}
	b.addValue("--scheduler-recv-interval", v)
}

// trtllmAdmission counts waits, the steps that pass a prompt over, which are one fewer than the interval.
func trtllmAdmission(b *builder, v table.Value) {
	waits := count(v) - 1
	if b.size("dp") > 1 {
		b.Options.Set("attention_dp_config", Options{"enable_balance": true, "batching_wait_iters": waits, "timeout_iters": v})
		return
	}
	b.Options.Set("batch_wait_timeout_iters", waits)
	b.Options.Set("batch_wait_max_tokens_ratio", 1) // At its default of 0, nothing waits.
}
