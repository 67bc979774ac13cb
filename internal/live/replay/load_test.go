package replay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func TestWaitingForASlotCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(500*ms))
		r.Pacing.MaxInFlight = 1
		a := r.probe(steady(2, 100*ms, 8, 5))
		expectCells(t, a.Requests("c").Record(1), "due_s=0.1", "sent_s=0.5", "first_token_s=1", "last_token_s=1", "e2e_ms=900")
		expect(t, a.Row, "send_lag_ms_p99=0")
	})
}

func TestAClosedLoopIgnoresArrivals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(500*ms))
		r.Pacing.Concurrency = 2
		a := r.probe(steady(6, time.Hour, 8, 5))
		expectCells(t, a.Requests("c").Record(5), "due_s=1", "e2e_ms=500")
		expect(t, a.Row, "requests_per_s=4")
	})
}

func TestAClosedLoopClientStaysWithItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(500*ms))
		r.Pacing = replay.Pacing{Concurrency: 1, Chained: true, Think: time.Second, Timeout: time.Minute}
		requests := r.probe(steady(3, 0, 8, 5).With(table.NewStrings("session", []string{"a", "b", "a"}))).Requests("c")
		expectCells(t, requests.Record(2), "due_s=1.5")
		expectCells(t, requests.Record(1), "due_s=2")
	})
}

func TestNoConnectionCapAndNoRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := make(chan struct{})
		r := newRig(t, func(c *call) {
			if c.number == 299 {
				close(all)
			}
			<-all
			if c.number%10 == 0 {
				panic(http.ErrAbortHandler)
			}
			after(0)(c)
		})
		expect(t, r.probe(steady(300, ms, 8, 5)).Row, "completed=270")
		expect(t, r.probe(steady(300, ms, 8, 5)).Row, "completed=270")
		if len(r.seen()) != 600 {
			t.Errorf("the server saw %d requests", len(r.seen()))
		}
	})
}

func TestConnectionsAreReusedExceptWithLlamaCpp(t *testing.T) {
	for server, want := range map[string]int64{"uvicorn": 2, "llama.cpp": 10} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(c *call) {
				c.w.Header().Set("Server", server)
				after(0)(c)
			})
			var dials atomic.Int64
			dial := r.Dial
			r.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				dials.Add(1)
				return dial(ctx, network, address)
			}
			r.probe(steady(10, ms, 8, 5))
			if dials.Load() != want {
				t.Errorf("ten requests to %s took %d connections", server, dials.Load())
			}
		})
	}
}

func TestTurns(t *testing.T) {
	for chained, want := range map[bool]string{true: "sent_s=9", false: "sent_s=5"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, after(8*time.Second))
			r.Pacing.Chained, r.Pacing.Think = chained, time.Second
			trace := steady(3, 5*time.Second, 8, 5).With(table.NewStrings("session", []string{"a", "a", "b"}))
			requests := r.probe(trace).Requests("c")
			expectCells(t, requests.Record(1), want, "e2e_ms=8000")
			expectCells(t, requests.Record(2), "sent_s=10")
		})
	}
}

func TestTurnsWaitForTheirOwnThinkTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(8*time.Second))
		r.shape.Turns = "auto"
		trace := steady(3, time.Second, 8, 5).With(table.NewInts("session", []int64{1, 1, 1}), table.NewFloats("think_time_s", []float64{0, 2, 7}))
		requests := r.probe(trace).Requests("c")
		expectCells(t, requests.Record(1), "sent_s=10")
		expectCells(t, requests.Record(2), "sent_s=25")
	})
}

func shared[T comparable](a, b []T) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func withBlocks(trace *table.Table) *table.Table {
	return trace.With(table.NewIntLists("blocks", []int64{1, 2, 1, 3}, []int{0, 2, 4}), table.Repeat("block_tokens", table.IntValue(512), 2))
}

func TestPromptsShareBlocksWithinAProbeOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(0))
		r.probe(withBlocks(steady(2, ms, 700, 5)))
		r.probe(withBlocks(steady(2, ms, 700, 5)))
		r.probe(steady(2, ms, 700, 5))
		var prompts [][]int
		for _, c := range r.seen() {
			prompts = append(prompts, c.ids())
		}
		if len(prompts[0]) != 700 || shared(prompts[0], prompts[1]) != 512 || shared(prompts[2], prompts[3]) != 512 {
			t.Errorf("prompts of %d tokens share %d", len(prompts[0]), shared(prompts[0], prompts[1]))
		}
		if lowest := slices.Min(prompts[0]); lowest < 1000 {
			t.Errorf("token %d is one of Mistral's control tokens", lowest)
		}
		const cacheBlock = 16
		if shared(prompts[0], prompts[2]) >= cacheBlock || shared(prompts[4], prompts[5]) != 0 {
			t.Error("a repeated probe, or a trace without blocks, shares a prefix")
		}
	})
}

func TestALogsCachedTokensAreSentAsACommonPrefix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(0))
		r.probe(steady(2, ms, 700, 5).With(table.NewInts("cached_tokens", []int64{640, 330})))
		if calls := r.seen(); shared(calls[0].ids(), calls[1].ids())/16 != 320/16 {
			t.Errorf("the prompts share %d tokens", shared(calls[0].ids(), calls[1].ids()))
		}
	})
}

func TestChatPromptsAreCalibratedToTheirLength(t *testing.T) {
	for _, perWord := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			const template = 10
			r := newRig(t, func(c *call) {
				counted := template + perWord*len(strings.Fields(c.Messages[0].Content))
				c.send(0, last, fmt.Sprintf(`{"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, counted, c.MaxTokens), done)
			})
			r.Target.API, r.Calibrate = replay.Chat, true
			expectCells(t, r.probe(withBlocks(steady(2, ms, 700, 5))).Requests("c").Record(1), "delivered_input_tokens=700")
			calls := r.seen()
			words := shared(strings.Fields(calls[2].Messages[0].Content), strings.Fields(calls[3].Messages[0].Content))
			if calls[2].request.URL.Path != "/v1/chat/completions" || template+perWord*words != 512 {
				t.Errorf("%s shares %d words", calls[2].request.URL, words)
			}
		})
	}
}

func TestRequestFields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(0))
		r.Target.URL, r.Target.Model, r.Target.Key, r.Target.Text = "http://server.test/v1/", `a "model"`, "key", true
		r.Target.Body = map[string]json.RawMessage{"min_tokens": []byte("null"), "cache_prompt": []byte("false")}
		r.probe(steady(1, 0, 2, 5))
		c := r.seen()[0]
		want := `{"cache_prompt":false,"ignore_eos":true,"model":"a \"model\"","stream":true,"stream_options":{"include_usage":true},"max_tokens":5,"prompt":"`
		if !strings.HasPrefix(string(c.body), want) || c.request.URL.Path != "/v1/completions" || c.request.Header.Get("Authorization") != "Bearer key" {
			t.Errorf("got %s %v %s", c.request.URL, c.request.Header, c.body)
		}
	})
}

func TestRequestsOverTheContext(t *testing.T) {
	for policy, want := range map[replay.Overlong][]string{
		replay.Reject: {"requests=2", "completed=1", "overlong_requests=1"},
		replay.Drop:   {"requests=1", "completed=1", "overlong_requests=1"},
		replay.Clip:   {"requests=2", "completed=2", "overlong_requests=1"},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(c *call) {
				if total := len(c.ids()) + c.MaxTokens; total != 4096 {
					t.Errorf("%s sent %d tokens", policy, total)
				}
				after(0)(c)
			})
			r.shape = replay.Shape{MaxModelLen: 4096, Overlong: policy}
			expect(t, r.probe(steady(2, ms, 4000, 0).With(table.NewInts("output_tokens", []int64{200, 96}))).Row, want...)
		})
	}
}

func TestTheCacheIsResetOnlyAfterDraining(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var drained, refuse atomic.Bool
		r := newRig(t, func(c *call) {
			switch {
			case c.request.URL.Path == "/reset_prefix_cache":
				if c.number > 0 && !drained.Load() {
					t.Error("reset before draining")
				}
				c.write(fmt.Sprintf(`{"success": %t}`, !refuse.Load()))
			case c.MaxTokens == 1:
				c.wait(5 * time.Second)
				drained.Store(true)
				after(0)(c)
			default:
				<-c.request.Context().Done()
			}
		})
		r.ResetPath = "/reset_prefix_cache"
		r.probe(steady(1, 0, 8, 5))
		refuse.Store(true)
		if _, err := r.try(steady(1, 0, 8, 5)); err == nil || !strings.Contains(err.Error(), "refused") {
			t.Errorf("a refusal with status 200 gave %v", err)
		}
	})
}

func TestRedirectsStayOnTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *call) {
			switch {
			case c.request.URL.Path == "/moved":
				after(0)(c)
			case c.MaxTokens == 1:
				http.Redirect(c.w, c.request, "/moved", http.StatusTemporaryRedirect)
			default:
				http.Redirect(c.w, c.request, "http://other.test/moved", http.StatusTemporaryRedirect)
			}
		})
		requests := r.probe(steady(2, ms, 8, 0).With(table.NewInts("output_tokens", []int64{1, 2}))).Requests("c")
		expectCells(t, requests.Record(0), "status=ok")
		expectCells(t, requests.Record(1), "status=failed", "error=not followed*")
		if slices.ContainsFunc(r.seen(), func(c *call) bool { return c.request.Host != "server.test" }) {
			t.Error("another host was contacted")
		}
	})
}

func TestCancellingEndsAProbeAtOnceAndStoresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, after(time.Hour))
		root := t.TempDir()
		r.Archive, r.Pacing.Chained = openArchive(t, root), true
		load, err := replay.NewLoad(steady(100, time.Second, 8, 5).With(table.Repeat("session", table.IntValue(7), 100)), r.shape)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		start := time.Now()
		if _, err := r.Probe(ctx, results.Row{}, load, r.rules); err == nil || time.Since(start) != 5*time.Second {
			t.Errorf("after %s: %v", time.Since(start), err)
		}
		if stored, err := openArchive(t, root).Latest(); stored != nil || err != nil {
			t.Errorf("stored %v, %v", stored, err)
		}
	})
}

func TestAProbeWaitsOutTheBacklogOfTheLast(t *testing.T) {
	for backlog, recovers := range map[time.Duration]bool{30 * time.Second: true, time.Hour: false} {
		for _, refuses := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				idle := time.Now().Add(backlog)
				r := newRig(t, func(c *call) {
					switch {
					case c.number == 0:
						after(0)(c)
					case c.number > 1 && refuses && c.arrived.Before(idle):
						http.Error(c.w, "busy", http.StatusTooManyRequests)
					default:
						after(time.Until(idle))(c)
					}
				})
				r.Pacing.Timeout = time.Second
				expect(t, r.probe(steady(2, ms, 8, 5)).Row, "completed=1")
				if a, err := r.try(steady(2, ms, 8, 5)); recovers && err == nil {
					expect(t, a.Row, "completed=2")
				} else if recovers || !strings.Contains(fmt.Sprint(err), "has not recovered") {
					t.Errorf("a backlog of %s gave %v", backlog, err)
				}
			})
		}
	}
}
