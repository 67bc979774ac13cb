package replay_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/internal/live/replay/replaytest"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const ms = time.Millisecond

// call is a request as a test server sees it, with the means to answer it.
type call struct {
	Prompt    json.RawMessage
	Messages  []struct{ Content string }
	MaxTokens int `json:"max_tokens"`

	body    []byte
	number  int // in order of arrival, from 0
	arrived time.Time
	request *http.Request
	w       http.ResponseWriter
}

func (c *call) ids() (ids []int) {
	_ = json.Unmarshal(c.Prompt, &ids) // a text prompt has none
	return ids
}

// wait sleeps until the given time after the request arrived, or until the client leaves.
func (c *call) wait(at time.Duration) {
	select {
	case <-time.After(time.Until(c.arrived.Add(at))):
	case <-c.request.Context().Done():
	}
}

func (c *call) write(text string) {
	_, _ = io.WriteString(c.w, text)
	c.w.(http.Flusher).Flush()
}

func (c *call) send(at time.Duration, events ...string) {
	c.wait(at)
	for _, data := range events {
		c.write("data: " + data + "\n\n")
	}
}

const (
	token = `{"choices":[{"text":"a","finish_reason":null}]}`
	last  = `{"choices":[{"text":"a","finish_reason":"length"}]}`
	done  = "[DONE]"
)

func usage(out int) string {
	return fmt.Sprintf(`{"choices":[],"usage":{"completion_tokens":%d}}`, out)
}

// paced sends chunks a step apart, from the first step on.
func paced(step time.Duration, chunks ...[]string) func(*call) {
	return func(c *call) {
		for i, chunk := range slices.Concat(chunks...) {
			c.send(time.Duration(i+1)*step, chunk)
		}
		c.send(0, done)
	}
}

func times(n int, chunk string) []string { return slices.Repeat([]string{chunk}, n) }

// after answers each request in full, in one chunk.
func after(delay time.Duration) func(*call) {
	return func(c *call) { c.send(delay, last, usage(c.MaxTokens), done) }
}

// rig is a session with a scripted server in memory, so that it runs on synctest's clock.
type rig struct {
	t *testing.T
	replay.Session
	rules replay.Rules
	shape replay.Shape

	mu    sync.Mutex
	calls []*call
}

func newRig(t *testing.T, answer func(*call)) *rig {
	r := &rig{t: t, rules: replay.Rules{MaxLag: 100 * ms}}
	r.Session = replay.Session{
		Target: replay.Target{URL: "http://server.test", API: replay.Completions},
		Pacing: replay.Pacing{Timeout: time.Minute}, Overlap: true, Logf: func(string, ...any) {},
		Archive: openArchive(t, t.TempDir()),
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		c := &call{arrived: time.Now(), request: request, w: w}
		c.body, _ = io.ReadAll(request.Body)
		if err := json.Unmarshal(c.body, c); err != nil && len(c.body) > 0 {
			t.Errorf("%s: %v", c.body, err)
		}
		r.mu.Lock()
		c.number = len(r.calls)
		r.calls = append(r.calls, c)
		r.mu.Unlock()
		answer(c)
	})}
	listener := replaytest.Listen()
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends only by Close
	r.Dial = listener.Dial
	t.Cleanup(func() {
		r.Close()
		_ = server.Close()
		serving.Wait()
	})
	return r
}

func openArchive(t testing.TB, root string) *replay.Archive {
	t.Helper()
	archive, err := replay.OpenArchive(root, "study", "stage", replay.Subject{URL: "http://server.test", API: replay.Completions}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func (r *rig) seen() []*call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls
}

func (r *rig) require(condition string) {
	r.rules.SLO = metrics.SLO{Request: condition, Attainment: 0.95}
}

func (r *rig) try(trace *table.Table) (*replay.Assessment, error) {
	r.t.Helper()
	load, err := replay.NewLoad(trace, r.shape)
	if err != nil {
		return nil, err
	}
	r.rules.Judge, err = metrics.NewJudge(r.rules.SLO, metrics.Scope{Trace: trace})
	if err != nil {
		r.t.Fatal(err)
	}
	return r.Probe(r.t.Context(), results.Row{}, load, r.rules)
}

func (r *rig) probe(trace *table.Table) *replay.Assessment {
	r.t.Helper()
	a, err := r.try(trace)
	if err != nil {
		r.t.Fatal(err)
	}
	return a
}

// steady returns a trace of n requests, gap apart.
func steady(n int, gap time.Duration, in, out int) *table.Table {
	arrivals := make([]float64, n)
	for i := range arrivals {
		arrivals[i] = (time.Duration(i) * gap).Seconds()
	}
	return table.New(table.NewFloats("arrival_s", arrivals),
		table.Repeat("input_tokens", table.IntValue(in), n), table.Repeat("output_tokens", table.IntValue(out), n))
}

// expect checks cells given as "name=text". A text that ends in * need only be contained.
func expect(t *testing.T, row results.Row, cells ...string) {
	t.Helper()
	expectCells(t, row.Record(), cells...)
}

func expectCells(t *testing.T, row table.Record, cells ...string) {
	t.Helper()
	for _, cell := range cells {
		name, want, _ := strings.Cut(cell, "=")
		part, loose := strings.CutSuffix(want, "*")
		if got := row.Get(name).String(); got != want && (!loose || !strings.Contains(got, part)) {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func expectWarning(t *testing.T, a *replay.Assessment, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(a.Warnings, "\n"), text) {
		t.Errorf("no warning of %q in %q", text, a.Warnings)
	}
}

// slowReads hands a connection's bytes over one at a time.
type slowReads struct{ net.Conn }

func (c slowReads) Read(p []byte) (int, error) { return c.Conn.Read(p[:min(len(p), 1)]) }
