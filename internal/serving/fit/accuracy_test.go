//go:build !race

// These tests simulate tens of millions of requests, which takes minutes under the race detector.

package fit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
	"github.com/studyrunner/studyrunner/stages"
)

// study holds the results of a spec's run on the public measurements, by stage.
type study map[string]*pipeline.Result

func runSpec(t *testing.T, name string) study {
	loaded, err := pipeline.Load(filepath.Join(sharedtest.Root(), "specs", name), stages.All(), "data="+sharedtest.Path(t, "measured"))
	if err != nil {
		t.Fatal(err)
	}
	results, err := loaded.Run(t.Context(), pipeline.Options{Out: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	s := study{}
	for _, r := range results {
		s[r.Name] = r
	}
	return s
}

func (s study) rows(t *testing.T, stage, port string) (rows []table.Record) {
	got, err := s[stage].Table(port)
	if err != nil || got.Len() == 0 {
		t.Fatalf("%s.%s has no rows: %v", stage, port, err)
	}
	for i := range got.Len() {
		rows = append(rows, got.Record(i))
	}
	return rows
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestBuiltInProfileIsWhatTheSpecGives(t *testing.T) {
	s := runSpec(t, "calibrate.yaml")
	profile, err := s["profile"].Gather(pipeline.Main)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(read(t, "../timing/builtin.yaml"), read(t, profile.Files[0].Path)); diff != "" {
		t.Errorf("builtin.yaml is stale; the head of specs/calibrate.yaml says how to renew it:\n%s", diff)
	}
	coldPrefill := map[string]float64{"ttft_ms": 10, "e2e_ms": 2, "prefill_step_ms": 10}
	for _, row := range s.rows(t, "profile", "run_errors") {
		if limit, held := coldPrefill[row.Get("measure").Str]; held && row.Get("split").Str == "test" && !(row.Get("mape_percent").Number() <= limit) {
			t.Errorf("%s is %s%% off in %s", row.Get("measure"), row.Get("mape_percent"), row.Get("run"))
		}
	}
}

func TestPredictsModelsThatItLeftOut(t *testing.T) {
	if testing.Short() {
		t.Skip("six fits take half a minute")
	}
	s, manual := runSpec(t, "calibrate-holdout.yaml"), read(t, "../../../docs/accuracy.md")
	for stage, key := range map[string]string{"overall": "", "by_gpu": "gpu", "by_model": "model"} {
		groups := map[string]map[string]table.Record{}
		for _, row := range s.rows(t, stage, pipeline.Main) {
			name := "all"
			if key != "" {
				name = row.Get(key).Str
			}
			if groups[name] == nil {
				groups[name] = map[string]table.Record{}
			}
			groups[name][row.Get("measure").Str] = row
		}
		for name, group := range groups {
			e2e, ttft := group["e2e_ms_mean"], group["ttft_ms_mean"]
			median := func(row table.Record) float64 { return row.Get("off_percent_p50").Number() }
			if key == "" && !(median(e2e) <= 4 && median(ttft) <= 7) || key == "gpu" && !(median(e2e) <= 10) {
				t.Errorf("%s: the median errors are %.1f%% in E2E and %.1f%% in TTFT", name, median(e2e), median(ttft))
			}
			line := fmt.Sprintf("| %s | %s | %.1f | %.1f | %.1f | %.1f |", name, e2e.Get("rows"),
				median(e2e), e2e.Get("off_percent_max").Number(), median(ttft), ttft.Get("off_percent_max").Number())
			if !strings.Contains(manual, line) {
				t.Errorf("docs/accuracy.md lacks the row %s", line)
			}
		}
	}
}

func TestFitsEachMeasuredRun(t *testing.T) {
	for _, c := range []struct {
		spec, measure string
		runs          int
		limit         float64
	}{{"calibrate-requests.yaml", "e2e_ms", 3, 2}, {"calibrate-steps.yaml", "step_ms", 4, 4}} {
		for _, row := range runSpec(t, c.spec).rows(t, "tested", pipeline.Main) {
			if row.Get("measure").Str != c.measure {
				continue
			}
			c.runs--
			if !(row.Get("mape_percent").Number() <= c.limit) {
				t.Errorf("%s: %s%s is %s%% off", c.spec, row.Get("name"), row.Get("run"), row.Get("mape_percent"))
			}
		}
		if c.runs != 0 {
			t.Errorf("%s lacks %d runs", c.spec, c.runs)
		}
	}
}
