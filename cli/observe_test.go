package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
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
