package replay_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/live/replay"
)

// BenchmarkLoad replays over loopback against a server in the same process, so the two share the machine.
func BenchmarkLoad(b *testing.B) {
	b.Run("1000-per-second", func(b *testing.B) { benchmarkLoad(b, 10_000, ms, 16, 10*ms) })
	b.Run("2000-open-streams", func(b *testing.B) { benchmarkLoad(b, 4_200, 5*ms, 210, 50*ms) })
}

func benchmarkLoad(b *testing.B, n int, gap time.Duration, tokens int, tpot time.Duration) {
	var mu sync.Mutex
	var open, mostOpen int
	var arrivals []time.Time
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		open++
		mostOpen, arrivals = max(mostOpen, open), append(arrivals, time.Now())
		mu.Unlock()
		_, _ = io.Copy(io.Discard, request.Body)
		c, ticks := call{w: w}, time.NewTicker(tpot)
		defer ticks.Stop()
		for range tokens {
			<-ticks.C
			c.write("data: " + token + "\n\n")
		}
		c.write(fmt.Sprintf("data: %s\n\ndata: %s\n\n", usage(tokens), done))
		mu.Lock()
		open--
		mu.Unlock()
	}))
	defer server.Close()
	client, err := replay.NewClient(replay.Target{URL: server.URL, API: replay.Completions}, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer client.Close()
	trace := steady(n, gap, 1000, tokens)
	load, err := replay.NewLoad(trace, replay.Shape{})
	if err != nil {
		b.Fatal(err)
	}
	rules := replay.Rules{SLO: metrics.SLO{Request: "ttft_ms < 5000 && tpot_ms < 500", Attainment: 0.95}, Certain: true}
	rules.Judge, err = metrics.NewJudge(rules.SLO, metrics.Scope{Trace: trace})
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		arrivals = nil
		recording, err := client.Replay(b.Context(), load, replay.Pacing{Timeout: time.Minute}, rules.Watcher(load))
		if err != nil {
			b.Fatal(err)
		}
		var sendLags, arrivalLags []float64
		for i, q := range recording.Requests {
			if q.Status != metrics.OK {
				b.Fatalf("request %d: %+v", i, q)
			}
			sendLags = append(sendLags, metrics.Milliseconds(q.Sent-q.Due))
			arrivalLags = append(arrivalLags, metrics.Milliseconds(arrivals[i].Sub(recording.Date)-q.Due))
		}
		b.ReportMetric(stats.Quantiles(sendLags, 0.99)[0], "p99-send-lag-ms")
		b.ReportMetric(stats.Quantiles(arrivalLags, 0.99)[0], "p99-lag-at-server-ms")
		b.ReportMetric(float64(mostOpen), "open-streams")
	}
}
