package sim

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// BenchmarkFeatures gives the simulator's own cost for a request, with each feature and with none.
func BenchmarkFeatures(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	requests, at := make(List, 20_000), time.Duration(0)
	for i := range requests {
		at += time.Duration(random.ExpFloat64() * float64(25*ms))
		requests[i] = arrives(at, 1+random.Int32N(2400), 1+random.Int32N(420))
	}
	hybrid := func(c *Config) { c.Main.Window, c.Main.WindowShare, c.Main.StateTokens = 1024, 1, 500 }
	for _, feature := range []struct {
		name   string
		change func(*Config)
	}{
		{"plain", func(*Config) {}},
		{"hybrid", hybrid},
		{"key_limit", func(c *Config) { c.Main.KeyLimit = 1024 }},
		{"speculation", func(c *Config) { c.Speculation = Speculation{3, 2.49} }},
		{"ranks", func(c *Config) { c.Main.Ranks = 8 }},
		{"sglang", func(c *Config) { c.Batching = SGLang }},
		{"sglang_short_of_memory", func(c *Config) { c.Batching, c.Main.KVTokens = SGLang, 16_000 }},
		{"trtllm", func(c *Config) { c.Batching = TRTLLM }},
		{"admit_every", func(c *Config) { c.AdmitEvery = 10 }},
		{"push", func(c *Config) { c.Decode = c.Main }},
		{"pull", func(c *Config) { c.Decode, c.Transfer.Pull = c.Main, true }},
		{"all_in_one_pool", func(c *Config) {
			hybrid(c)
			c.Batching, c.Main.KeyLimit, c.Main.Ranks, c.Speculation, c.AdmitEvery = SGLang, 1024, 8, Speculation{3, 2.49}, 10
		}},
	} {
		b.Run(feature.name, func(b *testing.B) {
			config := Config{
				Main:   Pool{Replicas: 8, KVTokens: 400_000, Timing: linear{perComputed: timing.Seconds(25e-6), perContext: timing.Seconds(40e-9)}},
				Router: RoundRobin, Batching: VLLM, MaxNumSeqs: 256, MaxNumBatchedTokens: 8192, MaxModelLen: 8192, AsyncScheduling: true,
				Transfer: Transfer{PerToken: timing.Seconds(5e-6), Layers: 32},
			}
			feature.change(&config)
			for b.Loop() {
				if _, err := Run(b.Context(), config, &Workload{Requests: requests}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(requests)), "ns/request")
		})
	}
}
