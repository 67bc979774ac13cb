package timing

import (
	"math"
	"testing"
)

// With only its multiplications counted, Llama-3.1-8B takes 139.6 ms over 1,000 tokens on the round GPU. In a pipeline of
// S stages, k equal chunks take (k + S − 1)/S of the time of one.
func TestAPipelineShortensOnlyPromptsThatItSplits(t *testing.T) {
	d := deployment(t, "llama-3.1-8b", "h100", 1)
	d.GPU = roundGPU()
	model := Pipelined(NewDatasheet(d, only(Values{MatMul: 1})), 4, 1000)
	for tokens, want := range map[int64]float64{500: 69.8, 1000: 139.6, 2000: 139.6 * 5 / 4, 4000: 139.6 * 7 / 4, 8000: 139.6 * 11 / 4} {
		if first, _, _ := Alone(model, tokens, 2, 0, 1); math.Abs(1000*first/want-1) > 0.002 {
			t.Errorf("a prompt of %d tokens takes %.5g ms, want %.5g", tokens, 1000*first, want)
		}
	}
	var four Batch
	for range 4 {
		four.AddPrefill(500, 0)
	}
	if got := 1000 * model.Prefill(four).Seconds(); math.Abs(got/69.8-1) > 0.002 {
		t.Errorf("a round of four prompts takes %.5g ms, want the 69.8 of one", got)
	}
}

func TestAPipelineDividesItsDecodes(t *testing.T) {
	d := deployment(t, "llama-3.1-8b", "h100", 1)
	d.GPU = roundGPU()
	model := Pipelined(NewDatasheet(d, only(Values{KVRead: 1})), 2, 1000)
	const want = 50_000 * 131_072 / 1e9
	if got := 1000 * model.Decode(10).At(100_000, 0).Seconds(); math.Abs(got/want-1) > 0.002 {
		t.Errorf("half of the cache takes %.5g ms to read, want %.5g", got, want)
	}
}
