package cli

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/stages"
)

// liveStudy is a spec in a folder of its own, whose stage live has the given options.
type liveStudy struct {
	t   *testing.T
	dir string
}

func newLiveStudy(t *testing.T, options string) liveStudy {
	s := liveStudy{t, t.TempDir()}
	t.Setenv("TMPDIR", s.dir) // the measuring lock is there
	spec := `version: 1
name: study
stages:
  trace: {kind: generate, requests: 40, rate: 1000, arrivals: constant, input_tokens: 8, output_tokens: 1}
  live: {kind: replay, input: trace, max_send_lag_ms: 60000, ` + options + "}\n"
	if err := os.WriteFile(filepath.Join(s.dir, "study.yaml"), []byte(spec), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

// edit replaces a text in the spec.
func (s liveStudy) edit(old, replacement string) {
	s.t.Helper()
	path := filepath.Join(s.dir, "study.yaml")
	spec, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, bytes.Replace(spec, []byte(old), []byte(replacement), 1), 0o600)
	}
	if err != nil {
		s.t.Fatal(err)
	}
}

// lockedBuffer takes both of a command's streams, and calls heard with each write.
type lockedBuffer struct {
	sync.Mutex
	text  strings.Builder
	heard func(string)
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	if b.heard != nil {
		b.heard(string(p))
	}
	return b.text.Write(p)
}

func (s liveStudy) execute(ctx context.Context, output *lockedBuffer, command string, args ...string) int {
	a := &app{stdout: output, stderr: output, kinds: stages.All()}
	return a.execute(ctx, append([]string{command, filepath.Join(s.dir, "study.yaml"), "--out", filepath.Join(s.dir, "out")}, args...))
}

// expect runs a command, and returns its output, which must hold want.
func (s liveStudy) expect(code int, want, command string, args ...string) string {
	s.t.Helper()
	var output lockedBuffer
	if got := s.execute(s.t.Context(), &output, command, args...); got != code || !strings.Contains(output.text.String(), want) {
		s.t.Fatalf("%s %v: exit code %d, want %d and %q in:\n%s", command, args, got, code, want, &output.text)
	}
	return output.text.String()
}

// liveServer answers with one token, unless before says otherwise, and counts requests.
func liveServer(t *testing.T, before func(n int64, w http.ResponseWriter, r *http.Request) bool) (*httptest.Server, *atomic.Int64) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if n := requests.Add(1); before == nil || before(n, w, r) {
			fmt.Fprint(w, `data: {"choices":[{"text":"a","finish_reason":"length"}],"usage":{"completion_tokens":1}}`+"\n\ndata: [DONE]\n\n")
		}
	}))
	t.Cleanup(server.Close)
	return server, &requests
}

func TestARunningServerIsNotReusedUnasked(t *testing.T) {
	server, requests := liveServer(t, nil)
	s := newLiveStudy(t, "url: "+server.URL)
	s.expect(0, "", "plan")
	s.expect(0, "completed 40 of 40", "run")
	if err := os.RemoveAll(filepath.Join(s.dir, "out")); err != nil {
		t.Fatal(err)
	}
	s.expect(exitUsage, "pass --reuse", "run")
	s.expect(0, "", "run", "trace")
	s.expect(0, "reused 1 of 1 probes, measured on 20", "run", "--reuse")
	s.expect(0, "completed 40 of 40", "run", "--force")
	if requests.Load() != 80 {
		t.Errorf("two measurements made %d requests", requests.Load())
	}
	server.Close()
	s.expect(exitFailed, "the server took no request", "run", "--force")
	s.expect(0, "reused 1 of 1", "run", "--reuse")
}

func TestAnInterruptedSearchResumes(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	server, _ := liveServer(t, func(n int64, _ http.ResponseWriter, r *http.Request) bool {
		if n == 81 { // the first of the third probe
			interrupt()
			<-r.Context().Done()
		}
		return true
	})
	s := newLiveStudy(t, "url: "+server.URL+", slo: {request: e2e_ms < 60000, sustained: false}, search: rate, rate_search: {max: 8}")
	if code := s.execute(ctx, &lockedBuffer{}, "run"); code != exitInterrupted {
		t.Fatalf("exit code %d", code)
	}
	s.expect(0, "reused 2 of 4 probes", "run", "--reuse")
	s.expect(0, "at least,8,4\n", "show", "live", "--format", "csv", "--columns", "peak,peak_load,probes")
	s.expect(0, "1,pass\n2,pass\n4,pass\n8,pass\n", "show", "live.probes", "--format", "csv", "--columns", "load,verdict")
}

func TestTwoRunsTakeTurnsToMeasure(t *testing.T) {
	measuring, waiting := make(chan struct{}), make(chan struct{})
	var released atomic.Bool
	first, _ := liveServer(t, func(n int64, _ http.ResponseWriter, _ *http.Request) bool {
		if n == 1 {
			close(measuring)
			<-waiting
			released.Store(true)
		}
		return true
	})
	second, _ := liveServer(t, func(int64, http.ResponseWriter, *http.Request) bool {
		if !released.Load() {
			t.Error("the measurements overlap")
		}
		return true
	})
	a, b := newLiveStudy(t, "url: "+first.URL), newLiveStudy(t, "url: "+second.URL)
	release := sync.OnceFunc(func() { close(waiting) })
	var runs sync.WaitGroup
	runs.Go(func() { a.execute(t.Context(), &lockedBuffer{}, "run") })
	<-measuring
	code := b.execute(t.Context(), &lockedBuffer{heard: func(text string) {
		if strings.Contains(text, "waiting for another live measurement") {
			release()
		}
	}}, "run")
	release()
	runs.Wait()
	if code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestALaunchedServerIsItsOwnAndStopsOnInterrupt(t *testing.T) {
	other, _ := liveServer(t, nil)
	address := other.Listener.Addr().String()
	_, port, _ := strings.Cut(address, ":")
	s := newLiveStudy(t, "concurrency: 1, launch: {command: [runner, serve, --port, "+port+"], ready_url: 'http://"+address+"/health'}")
	s.expect(exitFailed, "a server already answers at "+address, "run")
	other.Close()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	code := s.execute(ctx, &lockedBuffer{heard: func(text string) {
		if strings.Contains(text, "replaying") {
			interrupt()
		}
	}}, "run")
	if code != exitInterrupted {
		t.Errorf("exit code %d", code)
	}
	if conn, err := net.Dial("tcp", address); err == nil {
		conn.Close()
		t.Error("the server is still running")
	}
}

func TestALaunchedServerThatTurnsUnhealthyIsStartedAgain(t *testing.T) {
	// The test's server stands in for the launched one: ready from the second look after each start until it has had a probe.
	var ready atomic.Bool
	var looks atomic.Int64
	health := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case ready.Load():
		case looks.Add(1)%3 == 1: // before a start, nothing may answer
			panic(http.ErrAbortHandler)
		case looks.Load()%3 == 2:
			ready.Store(true)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer health.Close()
	server, _ := liveServer(t, func(int64, http.ResponseWriter, *http.Request) bool {
		ready.Store(false)
		return true
	})
	s := newLiveStudy(t, "url: "+server.URL+", slo: {request: e2e_ms < 60000, sustained: false}, search: rate, rate_search: {loads: [1, 2]}, "+
		"launch: {command: [runner, serve, --port, 0], ready_url: '"+health.URL+"'}")
	if shown := s.expect(0, "no longer answers", "run"); strings.Count(shown, "starting the server") != 2 {
		t.Error(shown)
	}
}

func TestSecretsReachNoOutputOrFile(t *testing.T) {
	server, _ := liveServer(t, func(n int64, w http.ResponseWriter, r *http.Request) bool {
		echo := n%2 == 0
		if r.URL.Path == "/reset" {
			echo = r.URL.RawQuery != "token=canary-query&all=true"
		}
		if echo {
			http.Error(w, fmt.Sprint(r.URL, r.Header), http.StatusInternalServerError)
		}
		return !echo
	})
	t.Setenv("STUDY_KEY", "canary-key")
	t.Setenv("STUDY_HEADER", "canary-header")
	address := strings.Replace(server.URL, "://", "://user:it's-a-canary@", 1) + "/v1?token=canary-query"
	s := newLiveStudy(t, `url: "`+address+`", api_key_env: STUDY_KEY, headers_env: {X-Key: STUDY_HEADER}, reset_cache: "/reset?all=true"`)
	s.edit("stages:", `stages:
  launched: {kind: replay, input: trace, launch: {ready_url: "http://127.0.0.1:{port}/health?key=canary-ready",
    command: [runner, serve, --port, "{port}", --gpu, "http://user:canary-command@server.test", --gpu, h100]}}`)
	shown := s.expect(0, "[hidden]", "run") + s.expect(exitUsage, "--reuse", "run") + s.expect(0, "", "run", "live", "--force", "--json") +
		s.expect(0, "[hidden]", "show", "live.requests", "--format", "csv") + s.expect(0, "", "lock", "--reuse") + s.expect(0, "", "report")
	server.Close()
	shown += s.expect(exitFailed, "refused", "run", "live", "--force")
	if strings.Contains(shown, "canary") {
		t.Error(shown)
	}
	err := filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "study.yaml" {
			return err
		}
		content, err := os.ReadFile(path)
		if unpacked, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
			content, _ = io.ReadAll(unpacked)
		}
		if found := regexp.MustCompile(`.{0,60}canary.{0,20}`).Find(content); found != nil {
			t.Errorf("%s holds a secret: %s", path, found)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// The measurement in testdata was made by the first release. Every later one must find and read it.
func TestTheFirstMeasurementFormatIsStillReused(t *testing.T) {
	s := liveStudy{t, t.TempDir()}
	if err := os.CopyFS(s.dir, os.DirFS(filepath.Join(sharedtest.Root(), "testdata", "measurement-v1"))); err != nil {
		t.Fatal(err)
	}
	s.expect(0, "reused 1 of 1 probes", "run")
	s.expect(0, "measured,8,8,pass\n", "show", "live", "--format", "csv", "--columns", "source,requests,completed,verdict")
}

func TestAMeasurementStandsOnlyForItsOwnConfig(t *testing.T) {
	server, requests := liveServer(t, nil)
	s := newLiveStudy(t, "configs: fleet, url: "+server.URL)
	s.edit("stages:", "stages:\n  fleet: {kind: configs, grid: {model: llama-3.1-8b, gpu: a100}}")
	s.expect(0, "completed 40 of 40", "run")
	s.edit("a100", "h100")
	s.expect(0, "replaying 40", "run", "--reuse")
	s.edit("h100", "a100")
	s.expect(0, "reused 1 of 1", "run", "--reuse")
	if requests.Load() != 80 {
		t.Errorf("two configs took %d requests", requests.Load())
	}
}

func TestDroppedRequestsAreNoPartOfThePeakRate(t *testing.T) {
	server, _ := liveServer(t, nil)
	s := newLiveStudy(t, "url: "+server.URL+", max_model_len: 100, overlong: drop, slo: {request: e2e_ms < 60000, sustained: false}, search: rate, rate_search: {loads: [1]}")
	s.edit("input: trace,", "input: mixed,")
	s.edit("stages:", "stages:\n  mixed: {kind: derive, input: trace, columns: {input_tokens: 'id % 2 == 0 ? 8 : 800'}}")
	s.expect(0, "dropped 20 requests", "run")
	s.expect(0, "\n51", "show", "live", "--format", "csv", "--columns", "peak_requests_per_s") // 20 in 39 ms
}

func TestAParameterInAURLsCredentialsStaysOutOfTheReport(t *testing.T) {
	server, _ := liveServer(t, nil)
	s := newLiveStudy(t, "url: '"+strings.Replace(server.URL, "://", "://user:${password}@", 1)+"'")
	s.edit("stages:", "params: {password: unset}\nstages:")
	s.expect(0, "", "run", "--set", "password=canary")
	s.expect(0, "", "report", "--set", "password=canary")
	page, err := os.ReadFile(filepath.Join(s.dir, "out", "study", "report.html"))
	if err != nil || bytes.Contains(page, []byte("canary")) || !bytes.Contains(page, []byte("[hidden]")) {
		t.Errorf("the report shows the password, or is missing: %v", err)
	}
}
