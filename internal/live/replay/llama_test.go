package replay_test

import (
	"os"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// TestLlamaCpp needs the model of .ci/tiny_gguf.py, in whose vocabulary each word of a text prompt is two tokens.
func TestLlamaCpp(t *testing.T) {
	address := os.Getenv("STUDYRUNNER_LLAMA_URL")
	if address == "" {
		t.Skip("STUDYRUNNER_LLAMA_URL does not name a llama.cpp server; .ci/run starts one")
	}
	connect := func(t *testing.T, target replay.Target) *rig {
		target.URL = address
		r := &rig{t: t, rules: replay.Rules{MaxLag: time.Minute}, Session: replay.Session{
			Target: target, Pacing: replay.Pacing{Timeout: time.Minute, Concurrency: 1},
			Archive: openArchive(t, t.TempDir()), Calibrate: true, Overlap: true, Logf: t.Logf,
		}}
		r.require("e2e_ms < 60000")
		t.Cleanup(r.Close)
		return r
	}
	for name, target := range map[string]replay.Target{
		"ids": {API: replay.Completions}, "text": {API: replay.Completions, Text: true}, "chat": {API: replay.Chat},
	} {
		t.Run(name, func(t *testing.T) {
			r := connect(t, target)
			for range 2 {
				a := r.probe(withBlocks(steady(2, 0, 700, 40)))
				expect(t, a.Row, "verdict=pass", "completed=2", "short_replies=0", "tokens_estimated=false")
				first, second := a.Requests("c").Record(0), a.Requests("c").Record(1)
				expectCells(t, second, "delivered_output_tokens=40")
				slack, template := int64(1), int64(40)
				if name == "ids" {
					slack, template = 0, 3 // llama.cpp reuses single tokens, and the first few may match by chance
				}
				if got := second.Get("delivered_input_tokens").Int; got < 700-slack || got > 700+slack {
					t.Errorf("the prompt had %d tokens, not 700", got)
				}
				if cold, warm := first.Get("cached_tokens").Int, second.Get("cached_tokens").Int; cold > template || warm < 512-template || warm > 512+slack*template {
					t.Errorf("the server had cached %d and then %d tokens, not 0 and 512", cold, warm)
				}
			}
		})
	}
	t.Run("back to back", func(t *testing.T) {
		expect(t, connect(t, replay.Target{API: replay.Completions}).probe(steady(200, 0, 50, 4)).Row, "failed=0")
	})
	t.Run("queueing and refusals", func(t *testing.T) {
		r := connect(t, replay.Target{API: replay.Completions})
		r.Pacing.Concurrency = 0
		lengths := table.Repeat("input_tokens", table.IntValue(50), 20)
		lengths.Ints[7] = 20_000
		a := r.probe(steady(20, ms, 0, 20).With(lengths))
		expect(t, a.Row, "completed=19", "attainment=0.95")
		expectCells(t, a.Requests("c").Record(7), "status=failed", "error=context*")
	})
}
