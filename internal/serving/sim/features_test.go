package sim

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// memoryOf gives a replica that many blocks, and accepts any request that fits.
func memoryOf(blocks int64, c *Config) {
	c.Main.KVTokens = blocks * BlockTokens
	c.MaxModelLen = int(c.LongestRequest())
}

func TestHybrids(t *testing.T) {
	windowed := func(blocks int64) func(*Config) {
		return func(c *Config) { c.Main.Window, c.Main.WindowShare = 16, 4; memoryOf(blocks, c) }
	}
	limited := func(b Batching) func(*Config) {
		return func(c *Config) { c.Batching, c.Main.KeyLimit, c.Main.Timing = b, 12, linear{perContext: 1e9} }
	}
	two := Workload{Requests: List{arrives(0, 64, 3), arrives(0, 64, 3)}}
	checkTimelines(t, []timeline{
		{"a recurrent state takes memory", func(c *Config) { c.Main.StateTokens = 64; memoryOf(16, c) },
			// The first holds 5 + 4 blocks, and the second needs 4 + 4.
			two, []times{{OK, 0, 10, 30}, {OK, 0, 40, 60}}},
		// The first holds 5 + 4 × 2 blocks as it decodes, and the second needs 4 + 4 × 5 for its prompt.
		{"windowed layers hold a whole chunk", windowed(36), two, []times{{OK, 0, 10, 30}, {OK, 0, 40, 60}}},
		{"and then only their window", windowed(37), two, []times{{OK, 0, 10, 30}, {OK, 0, 20, 40}}},
		{"a prefix is reused in whole pages", func(c *Config) { c.PrefixCache, c.MatchTokens = true, 112 },
			// 208 and then 96 tokens are left to compute.
			Workload{BlockTokens: 160, Requests: List{arrives(0, 320, 1, 1, 2), arrives(100*ms, 320, 1, 1, 3), arrives(200*ms, 320, 1, 1, 2)}},
			[]times{{OK, 0, 40, 40}, {OK, 100, 130, 130}, {OK, 200, 210, 210}}},
		{"a cached prefix keeps its windowed blocks too", func(c *Config) { c.PrefixCache = true; windowed(60)(c) },
			// The second leaves 14 blocks free, and the first's 10 take 50.
			Workload{BlockTokens: 160, Requests: List{arrives(0, 160, 1, 1), arrives(100*ms, 160, 1, 2), arrives(200*ms, 160, 1, 1)}},
			[]times{{OK, 0, 20, 20}, {OK, 100, 120, 120}, {OK, 200, 220, 220}}},
		// The decodes take 10 + context + 3 × min(context, 12): 50, 54, 58 and 59 ms.
		{"a key limit stops part of a step growing", limited(VLLM), Workload{Requests: List{arrives(0, 10, 5)}}, []times{{OK, 0, 10, 231}}},
		{"with whole prompts too", limited(WholePrompt), Workload{Requests: List{arrives(0, 10, 5)}}, []times{{OK, 0, 10, 231}}},
	})
	for yield, want := range map[float64]float64{0: 0.231, 2: 0.1205} {
		if _, _, last := timing.Alone(linear{perContext: 1e9}, 10, 5, 12, yield); math.Abs(last-want) > 1e-12 {
			t.Errorf("alone with a yield of %g it takes %g s, want %g", yield, last, want)
		}
	}
}

func TestSpeculation(t *testing.T) {
	checkTimelines(t, []timeline{
		{"a step yields several tokens", func(c *Config) { c.Speculation, c.Main.Timing = Speculation{3, 2.5}, linear{perContext: 1e9} },
			// The steps yield 2, 3, 2 and 3 tokens, from contexts of 10, 12, 15 and 17.
			Workload{Requests: List{arrives(0, 10, 11)}}, []times{{OK, 0, 10, 104}}},
		{"drafts draw on the budget, and yield beside a prompt", func(c *Config) { c.Speculation = Speculation{3, 2} },
			Workload{Requests: List{arrives(0, 10, 9), arrives(5*ms, 97, 1)}}, []times{{OK, 0, 10, 50}, {OK, 5, 30, 30}}},
		{"the budget limits the sequences", func(c *Config) { c.Speculation = Speculation{50, 2} },
			Workload{Requests: List{arrives(0, 10, 5), arrives(0, 10, 1)}}, []times{{OK, 0, 10, 30}, {OK, 0, 40, 40}}},
	})
}

func TestRanks(t *testing.T) {
	twoRanks := func(c *Config) { c.Main.Ranks, c.MaxNumSeqs, c.PrefixCache = 2, 1, true }
	checkTimelines(t, []timeline{
		{"each has its own limits, and a prompt runs on one", twoRanks,
			Workload{Requests: List{arrives(0, 250, 1), arrives(0, 250, 1), arrives(0, 10, 1)}}, []times{{OK, 0, 30, 30}, {OK, 0, 40, 40}, {OK, 0, 40, 40}}},
		{"each has its own prefix cache", twoRanks,
			Workload{BlockTokens: 160, Requests: List{arrives(0, 160, 1, 1), arrives(100*ms, 160, 1, 1), arrives(200*ms, 160, 1, 1)}},
			[]times{{OK, 0, 20, 20}, {OK, 100, 120, 120}, {OK, 200, 210, 210}}},
	})
}

// recorder keeps the batches that it is asked to time.
type recorder struct {
	linear
	batches *[]timing.Batch
}

func (r recorder) Prefill(b timing.Batch) timing.Picos {
	*r.batches = append(*r.batches, b)
	return r.linear.Prefill(b)
}

func TestWhatTheTimingModelIsTold(t *testing.T) {
	var got []timing.Batch
	config := oneReplica()
	config.Main.Ranks, config.Main.KeyLimit, config.Main.Timing = 2, 40, recorder{batches: &got}
	if _, err := Run(t.Context(), config, &Workload{Requests: List{arrives(0, 50, 9), arrives(0, 120, 1), arrives(0, 50, 1)}}); err != nil {
		t.Fatal(err)
	}
	want := []timing.Batch{
		{Prefills: 1, PrefillTokens: 50, AttentionPairs: 1250, KeyLimit: 40, CappedPairs: 1200, RankTokens: 50, RankShare: 1},
		{
			Prefills: 2, PrefillTokens: 150, AttentionPairs: 5000 + 1250, Decodes: 1, DecodeContext: 50,
			KeyLimit: 40, CappedPairs: 3200 + 1200, CappedDecodeContext: 40, RankTokens: 100, RankShare: 0.8,
		},
		{
			Prefills: 1, PrefillTokens: 20, PrefillContext: 100, AttentionPairs: 2200, Decodes: 1, DecodeContext: 51,
			KeyLimit: 40, CappedPrefillContext: 40, CappedPairs: 800, CappedDecodeContext: 40, RankTokens: 20, RankShare: 1,
		},
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestEngines(t *testing.T) {
	engine := func(b Batching, blocks int64) func(*Config) {
		return func(c *Config) { c.Batching = b; memoryOf(blocks, c) }
	}
	checkTimelines(t, []timeline{
		{"SGLang stalls decodes for a prompt", engine(SGLang, 100),
			Workload{Requests: List{arrives(0, 10, 4), arrives(5*ms, 150, 2)}}, []times{{OK, 0, 10, 60}, {OK, 5, 30, 40}}},
		// The first holds one block, and holds back three for 0.7 of 63 tokens. That leaves six.
		{"SGLang admits a request whose output fits", engine(SGLang, 10),
			Workload{Requests: List{arrives(0, 16, 64), arrives(0, 16, 80)}}, []times{{OK, 0, 10, 650}, {OK, 0, 20, 810}}},
		{"and no other", engine(SGLang, 10),
			Workload{Requests: List{arrives(0, 16, 64), arrives(0, 16, 81)}}, []times{{OK, 0, 10, 640}, {OK, 0, 650, 1450}}},
		{"SGLang retracts the longer prompt of two with equal outputs", engine(SGLang, 18),
			// The 113th decode step would need 19 blocks. The first recomputes 145 tokens when the second ends.
			Workload{Requests: List{arrives(0, 32, 160), arrives(0, 16, 128)}}, []times{{OK, 0, 10, 1770}, {OK, 0, 20, 1290}}},
		{"TensorRT-LLM waits where vLLM would preempt", engine(TRTLLM, 4),
			Workload{Requests: List{arrives(0, 16, 20), arrives(0, 16, 20)}}, []times{{OK, 0, 10, 200}, {OK, 0, 210, 400}}},
		{"TensorRT-LLM chunks only a prompt that no step can hold", engine(TRTLLM, 100),
			Workload{Requests: List{arrives(0, 10, 1), arrives(0, 60, 1), arrives(0, 60, 1), arrives(0, 250, 1)}},
			[]times{{OK, 0, 10, 10}, {OK, 0, 20, 20}, {OK, 0, 30, 30}, {OK, 0, 60, 60}}},
		{"prompts are admitted every few steps, until none is left", func(c *Config) { c.AdmitEvery = 4 },
			Workload{Requests: List{arrives(0, 10, 12), arrives(15*ms, 150, 1), arrives(16*ms, 10, 1)}},
			[]times{{OK, 0, 10, 120}, {OK, 15, 70, 70}, {OK, 16, 70, 70}}},
	})
}

func TestPulledTransfers(t *testing.T) {
	pulled := func(c *Config) { split(c); c.Transfer.Pull = true }
	one := Workload{Requests: List{arrives(0, 50, 3)}}
	checkTimelines(t, []timeline{
		{"the first token follows the transfer and a step", pulled, one, []times{{OK, 0, 70, 90}}},
		{"even if it is the only one", pulled, Workload{Requests: List{arrives(0, 50, 1)}}, []times{{OK, 0, 70, 70}}},
		{"a hybrid sends its window and state", func(c *Config) { c.Main.StateTokens, c.Main.Window, c.Main.WindowShare = 20, 10, 3; pulled(c) },
			one, []times{{OK, 0, 120, 140}}},
		{"whole prompts are still pushed", func(c *Config) { c.Batching = WholePrompt; pulled(c) }, one, []times{{OK, 0, 10, 70}}},
	})
}

func TestLongestRequest(t *testing.T) {
	for want, change := range map[int64]func(*Config){
		1600: func(c *Config) { c.Main.Ranks = 8 },
		1440: func(c *Config) { c.Main.StateTokens = 150 },
		// Three states take 30 blocks, and the draft one token.
		1119: func(c *Config) { c.Main.StateTokens, c.PrefixCache, c.Speculation = 150, true, Speculation{1, 2} },
		// The window and a chunk take 8 + 1 blocks, at twice the size.
		1312: func(c *Config) { c.Main.Window, c.Main.WindowShare = 28, 2 },
		528:  func(c *Config) { c.Main.Window, c.Main.WindowShare = 8192, 2 },
		1568: func(c *Config) { c.MatchTokens = 784 },
		0:    func(c *Config) { c.Main.StateTokens = 2000 },
	} {
		config := oneReplica()
		config.Main.KVTokens, config.MaxModelLen = 1615, int(want)+1
		change(&config)
		if got, err := config.LongestRequest(), config.Check(); got != want || err == nil {
			t.Errorf("got %d, want %d; one more token gives the error %v", got, want, err)
		}
	}
}

func TestCheckRefuses(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"must be 1 to 4":      func(c *Config) { c.Speculation = Speculation{3, 4.5} },
		"(NaN)":               func(c *Config) { c.Speculation = Speculation{3, math.NaN()} },
		"and its 8 drafts":    func(c *Config) { c.Speculation, c.MaxNumBatchedTokens = Speculation{8, 2}, 8 },
		"data-parallel ranks": func(c *Config) { c.Main.Ranks = MaxRanks + 1 },
		"whole_prompt":        func(c *Config) { c.Batching, c.Main.Ranks = WholePrompt, 2 },
	} {
		config := oneReplica()
		change(&config)
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
