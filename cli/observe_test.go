package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/proc"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

func writeIn(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestObservedMetricsAreNeitherFetchedAgainNorReusedUnasked(t *testing.T) {
	var fetches atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		result := ""
		if r.FormValue("query") == "sglang:num_requests_total" && r.Header.Get("Authorization") == "Bearer canary-token" {
			result = fmt.Sprintf(`{"metric":{"__name__":"sglang:num_requests_total"},"values":[[1767225600,"0"],[1767225660,"%d0"]]}`, fetches.Add(1))
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[%s]}}`, result)
	}))
	defer server.Close()
	s := liveStudy{t, t.TempDir()}
	writeIn(t, s.dir, "study.yaml", `version: 1
stages:
  metrics: {kind: observe, url: "`+server.URL+`?token=canary-query", api_key_env: METRICS_KEY, from: 2026-01-01, to: 2026-01-01T00:01:00Z}
`)
	s.expect(exitUsage, "METRICS_KEY", "run")
	t.Setenv("METRICS_KEY", "canary-token")
	s.expect(0, "10 requests", "lock")
	s.expect(exitUsage, "pass --reuse", "run")
	s.expect(0, "reused as read on 20", "run", "--reuse", "--locked")
	s.expect(0, "20 requests", "run", "--force")
	t.Setenv("METRICS_KEY", "")
	server.Close()
	s.expect(0, "20 requests", "run", "--reuse")
	s.expect(0, "", "report")
	if found := inFolder(t, s.dir, "sh", "-c", "grep -rl canary . || true"); found != "./study.yaml\n" {
		t.Errorf("secrets are in %s", found)
	}
}

// startProgram runs a server until the test ends, and waits until it answers at a URL.
func startProgram(t *testing.T, ready string, args ...string) {
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	log := &lockedBuffer{}
	running.Go(func() { _ = proc.Command{Args: args, Output: log, Grace: time.Second}.Run(ctx) }) // it ends by being stopped
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	awaitText(t, ready, "")
}

func awaitText(t *testing.T, address, want string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		reply, err := http.Get(address)
		if err != nil {
			continue
		}
		text, _ := io.ReadAll(reply.Body)
		reply.Body.Close()
		if reply.StatusCode == http.StatusOK && strings.Contains(string(text), want) {
			return
		}
	}
	t.Fatalf("%s never answered with %q", address, want)
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

const observedLoop = `version: 1
name: study
params: {server: "", prometheus: "", from: 0}
stages:
  trace:
    kind: generate
    rate: 30
    requests: 750
    input_tokens: {mean: 500, std: 300, max: 4000}
    output_tokens: {mean: 80, std: 50, max: 400}
    prefix: {tokens: 256}
  sent: {kind: summarize, input: trace}
  live: {kind: replay, input: trace, url: "${server}", overlap: true, max_send_lag_ms: 60000}
  metrics: {kind: observe, url: "${prometheus}", selector: {job: 'a "fleet"'}, from: "${from}", step_s: 2}
  counted: {kind: summarize, input: metrics, columns: requests, stats: sum}
  seen: {kind: summarize, input: metrics, columns: [input_tokens_mean, output_tokens_mean], weight: requests, stats: mean}
  fleet: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100, replicas: 2}}
  timing: {kind: fit, input: metrics, configs: fleet}
  heavier: {kind: rescale, input: trace, rate: 55}
  truth: {kind: simulate, input: heavier, configs: fleet, timing: slower.yaml}
  fitted: {kind: simulate, input: heavier, configs: fleet, timing: timing}
  unfitted: {kind: simulate, input: heavier, configs: fleet}
`

// A real Prometheus scrapes a simulated fleet, which is 25% slower than the built-in profile, during a replay.
func TestPrometheusShowsAReplayAndCalibratesOnIt(t *testing.T) {
	program := os.Getenv("STUDYRUNNER_PROMETHEUS")
	if program == "" {
		t.Skip("STUDYRUNNER_PROMETHEUS does not name a Prometheus program; .ci/run unpacks one")
	}
	s, serverPort, address := liveStudy{t, t.TempDir()}, freePort(t), "127.0.0.1:"+freePort(t)
	server, prometheus := "http://127.0.0.1:"+serverPort, "http://"+address
	writeIn(t, s.dir, "study.yaml", observedLoop)
	profile := writeIn(t, s.dir, "slower.yaml", slowerProfile(t))
	startProgram(t, server+"/health", "runner", "serve", "--port", serverPort, "--replicas", "2", "--timing", profile)
	config := writeIn(t, s.dir, "prometheus.yml",
		`scrape_configs: [{job_name: 'a "fleet"', scrape_interval: 1s, static_configs: [{targets: ["127.0.0.1:`+serverPort+`"]}]}]`)
	startProgram(t, prometheus+"/-/ready", program, "--web.listen-address="+address, "--config.file="+config, "--storage.tsdb.path="+filepath.Join(s.dir, "tsdb"))
	completed := prometheus + "/api/v1/query?query=sum(vllm:request_success_total)"
	awaitText(t, completed, `"0"`)

	settings := []string{"--set", "server=" + server, "--set", "prometheus=" + prometheus, "--set", fmt.Sprint("from=", time.Now().Unix()-5)}
	s.expect(0, "completed 750 of 750", "run", append(settings, "live")...)
	awaitText(t, completed, `"750"`)
	time.Sleep(3 * time.Second) // so that the step with the last requests lies wholly in the range
	t.Log(s.expect(0, "", "run", append(settings, "sent", "counted", "seen", "truth", "fitted", "unfitted")...))

	figure := func(stage, column string) float64 {
		var rows []map[string]float64
		shown := output(t, append([]string{"show", filepath.Join(s.dir, "study.yaml"), stage, "--out", filepath.Join(s.dir, "out"), "--format", "json", "--columns", column}, settings...)...)
		if err := json.Unmarshal(shown, &rows); err != nil {
			t.Fatal(err)
		}
		return rows[0][column]
	}
	truth := figure("truth", "tpot_ms_mean")
	for _, c := range []struct {
		what                 string
		got, want, tolerance float64
	}{
		{"the requests", figure("counted", "requests_sum"), 750, 0.02},
		{"the mean prompt", figure("seen", "input_tokens_mean_mean"), figure("sent", "input_tokens_mean"), 0.03},
		{"the mean reply", figure("seen", "output_tokens_mean_mean"), figure("sent", "output_tokens_mean"), 0.03},
		{"the mean TPOT at another load", figure("fitted", "tpot_ms_mean"), truth, 0.05},
	} {
		t.Logf("%s: %.5g for %.5g", c.what, c.got, c.want)
		if !(math.Abs(c.got/c.want-1) <= c.tolerance) {
			t.Errorf("%s is off by over %g", c.what, c.tolerance)
		}
	}
	if unfitted := figure("unfitted", "tpot_ms_mean"); truth < 1.2*unfitted {
		t.Errorf("the server's TPOT of %g is too near the built-in profile's %g to show anything", truth, unfitted)
	}
}

// slowerProfile is the built-in one, with every step 25% longer.
func slowerProfile(t *testing.T) string {
	slower := timing.Profile{Version: timing.ProfileVersion, Entries: slices.Clone(timing.BuiltIn().Entries)}
	everywhere := &slower.Entries[0]
	factors := timing.Values{timing.StepScale: 1}
	maps.Copy(factors, everywhere.Factors)
	factors[timing.StepScale] *= 1.25
	everywhere.Factors = factors
	var text strings.Builder
	if err := slower.Write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}
