package timing

import (
	"math"
	"testing"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// roundGPU reads 10^12 bytes and does 10^14 operations a second, or twice as many in FP8. Its link sends 10^11 bytes.
func roundGPU() catalog.GPU {
	return catalog.GPU{Name: "round", MemoryGiB: 1000, BandwidthTBps: 1, TFLOPS: 100, FP8TFLOPS: 200, LinkGBps: 200, ServerGPUs: 8, NetworkGBps: 10}
}

// only has the given terms, and no other cost.
func only(values Values) Coefficients {
	c := Coefficients{FP8KVRead: 1, DraftScale: 1, StepScale: 1, PrefillScale: 1}
	for term, value := range values {
		c[term] = value
	}
	return c
}

func decodes(sequences, context int64) Batch {
	return Batch{Decodes: sequences, DecodeContext: context}
}

func prompt(tokens, after int64) Batch {
	var b Batch
	b.AddPrefill(tokens, after)
	return b
}

// The right times were worked out by hand from the publishers' sizes.
//
// Llama-3.1-8B has 32 layers of 4,096 with 32 heads and 8 KV heads of 128: 6.98e9 parameters in the layers, 0.525e9 in
// the head, and 131,072 cached bytes a token. Mixtral-8x7B has the same attention (1.342e9), a head of 0.131e9, and 8 experts
// of 5.637e9, of which a token uses 2. DeepSeek-R1 has 61 layers, 58 of them with 256 experts, and 128 heads over a latent of 576.
func TestStepTimesMatchHandComputedOnes(t *testing.T) {
	type layout = catalog.Deployment
	for _, c := range []struct {
		name, model string
		layout      layout
		terms       Values
		batch       Batch
		millis      float64
	}{
		{"reading 16-bit weights", "llama-3.1-8b", layout{}, Values{WeightRead: 1}, decodes(1, 0), 2 * (6.98 + 0.525)},
		{"reading FP8 weights, with a 16-bit head", "llama-3.1-8b", layout{Quantization: catalog.FP8}, Values{WeightRead: 1}, decodes(1, 0), 6.98 + 2*0.525},
		{"reading half on each of two GPUs", "llama-3.1-8b", layout{TP: 2}, Values{WeightRead: 1}, decodes(1, 0), 6.98 + 0.525},
		{"multiplying", "llama-3.1-8b", layout{}, Values{MatMul: 1}, prompt(1000, 0), 1000 * 2 * 6.98e9 / 1e11},
		{"multiplying in FP8", "llama-3.1-8b", layout{Quantization: catalog.FP8}, Values{MatMul: 1}, prompt(1000, 0), 1000 * 2 * 6.98e9 / 2e11},
		{"both at once", "llama-3.1-8b", layout{}, Values{WeightRead: 1, MatMul: 1}, prompt(100, 0), 15.01},
		{"both in part", "llama-3.1-8b", layout{}, Values{WeightRead: 1, MatMul: 1, Serial: 1}, prompt(100, 0), math.Hypot(15.01, 13.96)},
		{"reading the cache", "llama-3.1-8b", layout{}, Values{KVRead: 1}, decodes(10, 100_000), 13.1072},
		{"reading an FP8 cache", "llama-3.1-8b", layout{KVCacheDtype: "fp8"}, Values{KVRead: 1}, decodes(10, 100_000), 6.5536},
		{"three more queries a KV head", "llama-3.1-8b", layout{}, Values{GroupRead: 0.1}, decodes(10, 100_000), 0.3 * 13.1072},
		{"attention of a chunk", "llama-3.1-8b", layout{}, Values{Attention: 1}, prompt(1000, 9500), 4 * 32 * 4096 * 1e7 / 1e11},
		{"64 all-reduces of 8 kB a token", "llama-3.1-8b", layout{TP: 2}, Values{Link: 1}, prompt(1000, 0), 64 * 8192 * 1000 / 1e8},
		{"the same, half of it over the network", "llama-3.1-8b", layout{TP: 16}, Values{Link: 1}, prompt(1000, 0), 64 * 8192 * 1000 * 2 * 15 / 16 * 0.5 / 1e7},
		{"fixed costs", "llama-3.1-8b", layout{TP: 4}, Values{PerStep: 500, PerLayer: 10, PerHop: 1, PerSequence: 20}, decodes(10, 0), 0.5 + 0.32 + 0.128 + 0.2},
		{"a floor under a long prompt", "llama-3.1-8b", layout{}, Values{LayerFloor: 1000}, prompt(1000, 0), 32},
		{"none under a short one", "llama-3.1-8b", layout{}, Values{LayerFloor: 1000, PerStep: 1000}, prompt(100, 0), 1},
		{"three drafts a sequence", "llama-3.1-8b", layout{SpeculativeMethod: catalog.NGram, SpeculativeTokens: 3}, Values{MatMul: 1}, decodes(25, 0), 13.96},
		{"two of eight experts", "mixtral-8x7b", layout{}, Values{ExpertRead: 1}, decodes(1, 0), 2 * 2 * 5.637},
		{"two tokens touch 3.5 of them", "mixtral-8x7b", layout{}, Values{ExpertRead: 1}, decodes(2, 0), 2 * 3.5 * 5.637},
		{"multiplying by two", "mixtral-8x7b", layout{}, Values{ExpertMatMul: 1}, prompt(1000, 0), 1000 * 2 * 2 * 5.637e9 / 1e11},
		{"a latent cache, whole on each GPU", "deepseek-r1", layout{TP: 8}, Values{KVRead: 1}, decodes(8, 1e6), 61 * 1152 / 1e3},
		{"an eighth of it on each rank", "deepseek-r1", layout{DP: 8}, Values{KVRead: 1}, decodes(8, 1e6), 61 * 1152 / 8e3},
		{"where it is bound by arithmetic", "deepseek-r1", layout{DP: 8}, Values{KVRead: 1, LatentMatMul: 1}, decodes(8, 1e6), 61 * 2 * 128 * 1088 * 1e6 / 8 / 1e11},
		{"tokens to seven other ranks and back", "deepseek-r1", layout{DP: 8}, Values{Exchange: 1}, decodes(80, 0), 58 * 2 * 7 * 10 * 2 * 7168 / 1e8},
	} {
		d := c.layout
		d.Model, d.GPU, d.TP = deployment(t, c.model, "h100", 1).Model, roundGPU(), max(d.TP, 1)
		model := NewDatasheet(d, only(c.terms))
		if got := 1000 * model.Step(c.batch).Seconds(); math.Abs(got/c.millis-1) > 0.002 {
			t.Errorf("%s takes %.5g ms, want %.5g", c.name, got, c.millis)
		}
	}
}

func TestARunOfDecodesIsTimedAsItsSteps(t *testing.T) {
	for _, model := range catalog.Models() {
		d := catalog.Deployment{Model: model, GPU: roundGPU(), TP: 1, DP: 2, SpeculativeMethod: catalog.NGram, SpeculativeTokens: 2}
		sheet := BuiltIn().Datasheet(d)
		step := sheet.Step(Batch{Decodes: 7, DecodeContext: 70_000, CappedDecodeContext: 7000}).Seconds()
		if run := sheet.Decode(7).At(70_000, 7000).Seconds(); math.Abs(run/step-1) > 1e-4 {
			t.Errorf("%s: %g s in a run, %g s alone", model.Name, run, step)
		}
	}
}
