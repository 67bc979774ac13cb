package benchmarks

import (
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func tryLoad(t *testing.T, path string, detail bool) (*table.Table, error) {
	t.Helper()
	f, err := tabular.Open(path, tabular.Options{})
	if err != nil {
		return nil, err
	}
	name, _ := Detect(f, detail)
	rows, _, err := Read(t.Context(), f, name, Options{Detail: detail, Name: filepath.Base(path)})
	return rows, err
}

func load(t *testing.T, path string, detail bool) *table.Table {
	t.Helper()
	rows, err := tryLoad(t, path, detail)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// matches compares a cell with its expected text; numbers may differ by rounding.
func matches(got table.Value, want string) bool {
	if v, err := strconv.ParseFloat(want, 64); err == nil && got.Valid && !math.IsInf(v, 0) {
		return math.Abs(got.Number()-v) <= 1e-6*math.Abs(v)
	}
	return got.String() == want
}

func TestReportedFigures(t *testing.T) {
	compared := 0
	files := map[string]*table.Table{}
	for _, want := range sharedtest.Rows(t, "expected.csv") {
		if want["kind"] != "result" {
			continue
		}
		name := want["file"]
		if files[name] == nil {
			files[name] = load(t, sharedtest.Path(t, name), false)
		}
		record, _ := strconv.Atoi(want["record"])
		for _, got := range files[name].Record(record) {
			column, reported := strings.CutPrefix(got.Name, "reported_")
			text, listed := want[column]
			// These files hold more figures than the list takes from them.
			if !reported || !listed || text == "" && (strings.HasPrefix(want["note"], "recomputed") || want["format"] == "aiperf-csv") {
				continue
			}
			compared++
			if !matches(got.Value, text) {
				t.Errorf("%s #%d: %s is %q, want %q", name, record, got.Name, got.Value, text)
			}
		}
	}
	if compared < 4000 {
		t.Errorf("compared only %d figures", compared)
	}
}

func TestSplitwiseTree(t *testing.T) {
	root := sharedtest.Path(t, "splitwise")
	for _, want := range sharedtest.Rows(t, "splitwise/cases.csv") {
		files, err := TreeFiles(filepath.Join(root, want["path"]), PartResults)
		if err != nil || len(files) != 1 {
			t.Fatal(files, err)
		}
		got := load(t, files[0], false).Record(0)
		want["rate"], want["suspect"], want["trace"] = want["rate_rps"], "false", ""
		for column, text := range want {
			column = strings.Replace(column, "tbt_", "tpot_", 1)
			if (text != "" && got.Get(column).Valid || strings.Contains(column, "slowdown")) && !matches(got.Get(column), text) {
				t.Errorf("%s: %s is %q, want %s", want["case"], column, got.Get(column), text)
			}
		}
		summary := load(t, filepath.Join(root, want["path"], "summary.csv"), false).Record(0)
		for _, column := range []string{"ttft_ms_p99", "e2e_ms_mean", "reported_tpot_p90_ms", "config"} {
			if !matches(got.Get(column), summary.Get(column).String()) {
				t.Errorf("%s: %s is %s from the requests, but %s in the summary", want["case"], column, got.Get(column), summary.Get(column))
			}
		}
	}
}
