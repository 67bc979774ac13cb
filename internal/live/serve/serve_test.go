package serve_test

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/internal/live/replay/replaytest"
	"github.com/studyrunner/studyrunner/internal/live/serve"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func cluster(t testing.TB, settings ...table.Cell) sim.Config {
	t.Helper()
	row := append(table.Record(settings), table.Cell{Name: "model", Value: table.StringValue("llama-3.1-8b")}, table.Cell{Name: "gpu", Value: table.StringValue("h100")})
	candidate, err := fleet.NewParser(catalog.GPUs()).Parse(row)
	if err != nil {
		t.Fatal(err)
	}
	built, err := candidate.Cluster(fleet.ShippedTimer)
	if err != nil {
		t.Fatal(err)
	}
	return built.Config
}

func start(t testing.TB, config sim.Config, listener net.Listener) {
	t.Helper()
	server, err := serve.New(config, "model")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := server.Run(ctx, listener); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

// poisson returns n requests at a rate, as the simulator takes them and as a trace. Half share a prefix.
func poisson(n int, rate float64) (*sim.Workload, *table.Table) {
	const blockTokens = 256
	random := rand.New(rand.NewPCG(1, 2))
	var requests sim.List
	var arrivals []float64
	var in, out, blocks []int64
	at, offsets := time.Duration(0), []int{0}
	for i := range n {
		r := sim.Request{Arrival: at, InputTokens: 300 + random.Int32N(1500), OutputTokens: 1 + random.Int32N(60)}
		for k := range int64((r.InputTokens + blockTokens - 1) / blockTokens) {
			r.Blocks = append(r.Blocks, int64(i+1)*100+k)
		}
		if i%2 == 0 {
			r.Blocks[0] = 1
		}
		requests, blocks = append(requests, r), append(blocks, r.Blocks...)
		arrivals, offsets = append(arrivals, at.Seconds()), append(offsets, len(blocks))
		in, out = append(in, int64(r.InputTokens)), append(out, int64(r.OutputTokens))
		at += time.Duration(random.ExpFloat64() / rate * float64(time.Second))
	}
	w := &sim.Workload{Requests: requests, BlockTokens: blockTokens}
	return w, table.New(table.NewFloats("arrival_s", arrivals), table.NewInts("input_tokens", in), table.NewInts("output_tokens", out),
		table.NewIntLists("blocks", blocks, offsets), table.Repeat("block_tokens", table.IntValue(blockTokens), n))
}

// errorsMs replays a workload and returns, request by request, how far TTFT and E2E are from the simulator's own.
func errorsMs(t testing.TB, config sim.Config, target replay.Target, dial replay.Dialer, w *sim.Workload, trace *table.Table) (ttft, e2e []float64) {
	t.Helper()
	client, err := replay.NewClient(target, dial)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	load, err := replay.NewLoad(trace, replay.Shape{})
	if err != nil {
		t.Fatal(err)
	}
	recording, err := client.Replay(t.Context(), load, replay.Pacing{Timeout: time.Minute}, nil)
	if err != nil {
		t.Fatal(err)
	}
	simulated, err := sim.Run(t.Context(), config, w)
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range recording.Requests {
		want, asked := simulated.Outcomes[i], w.Requests.At(i)
		if got.Status != metrics.OK || got.OutputTokens != int64(asked.OutputTokens) || got.PromptTokens != int64(asked.InputTokens) {
			t.Fatalf("request %d: asked %+v, got %+v", i, asked, got)
		}
		ttft, e2e = append(ttft, metrics.Milliseconds(got.FirstToken-want.FirstToken)), append(e2e, metrics.Milliseconds(got.LastToken-want.End))
	}
	return ttft, e2e
}

func TestOnAnExactClockAReplayRecoversTheSimulator(t *testing.T) {
	for _, api := range []replay.API{replay.Completions, replay.Chat} {
		synctest.Test(t, func(t *testing.T) {
			config, listener := cluster(t, table.Cell{Name: "replicas", Value: table.IntValue(2)}), replaytest.Listen()
			start(t, config, listener)
			w, trace := poisson(100, 60)
			ttft, e2e := errorsMs(t, config, replay.Target{URL: "http://server.test", API: api}, listener.Dial, w, trace)
			for i := range ttft {
				if ttft[i] != 0 || e2e[i] != 0 {
					t.Fatalf("%s: request %d is off by %v ms in TTFT and %v ms in E2E", api, i, ttft[i], e2e[i])
				}
			}
		})
	}
}

func TestRepliesAndRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := replaytest.Listen()
		start(t, cluster(t, table.Cell{Name: "max_model_len", Value: table.IntValue(64)}), listener)
		client := &http.Client{Transport: &http.Transport{DialContext: listener.Dial}}
		for _, c := range []struct {
			path, body string
			code       int
			want       string
		}{
			{"completions", `{"prompt":"one two three"}`, 200, `"prompt_tokens":3,"completion_tokens":16`},
			{"completions", `{"prompt": [ 1, 20 ],"max_tokens":2}`, 200, `"text":" a a","finish_reason":"length"}],"usage":{"prompt_tokens":2`},
			{"chat/completions", `{"messages":[{"content":"a b"},{"content":[{"type":"text","text":"c"}]}],"max_completion_tokens":1}`, 200, `"content":" a"},"finish_reason":"length"}],"usage":{"prompt_tokens":3`},
			{"completions", `{"prompt":"a","max_tokens":64}`, 400, "exceed the context of 64"},
			{"completions", `{"prompt":"a","max_tokens":9223372036854775807}`, 400, "exceed the context of 64"},
			{"completions", `{"prompt":"a","max_tokens":0}`, 400, "at least 1"},
			{"completions", `{"prompt":["a","b"]}`, 400, "one text or one list"},
			{"completions", `{"prompt":"a","n":2}`, 400, "n must be 1"},
			{"chat/completions", `{}`, 400, "empty"},
			{"completions", `{"prompt":`, 400, "error"},
		} {
			reply, err := client.Post("http://server.test/v1/"+c.path, "application/json", strings.NewReader(c.body))
			if err != nil {
				t.Fatal(err)
			}
			text, _ := io.ReadAll(reply.Body)
			reply.Body.Close()
			if reply.StatusCode != c.code || !strings.Contains(string(text), c.want) {
				t.Errorf("%s gave %d %s", c.body, reply.StatusCode, text)
			}
		}
	})
}

func TestAClientThatLeavesFreesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := replaytest.Listen()
		start(t, cluster(t, table.Cell{Name: "max_num_seqs", Value: table.IntValue(1)}), listener)
		client := &http.Client{Transport: &http.Transport{DialContext: listener.Dial}, Timeout: time.Second}
		ask := func(body string) error {
			reply, err := client.Post("http://server.test/v1/completions", "application/json", strings.NewReader(body))
			if err != nil {
				return err
			}
			return reply.Body.Close()
		}
		if ask(`{"prompt":"a","max_tokens":30000}`) == nil {
			t.Fatal("30,000 tokens took under a second")
		}
		if err := ask(`{"prompt":"a","max_tokens":1}`); err != nil {
			t.Errorf("the next request waited behind the abandoned one: %v", err)
		}
	})
}

// BenchmarkRecovery replays 400 requests over loopback, and reports the median distance from the simulator's latencies.
func BenchmarkRecovery(b *testing.B) {
	for b.Loop() {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			b.Fatal(err)
		}
		config := cluster(b)
		start(b, config, listener)
		w, trace := poisson(400, 20)
		ttft, e2e := errorsMs(b, config, replay.Target{URL: "http://" + listener.Addr().String(), API: replay.Completions}, nil, w, trace)
		for unit, errors := range map[string][]float64{"ttft-error-ms": ttft, "e2e-error-ms": e2e} {
			for i := range errors {
				errors[i] = math.Abs(errors[i])
			}
			b.ReportMetric(stats.Quantiles(errors, 0.5)[0], unit)
		}
	}
}
