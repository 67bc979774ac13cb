package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

// runnerIn runs the command line in a folder, and returns its standard output and exit code.
func runnerIn(t *testing.T, dir string, args ...string) (string, int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "runner", args...)
	command.Dir = dir
	output, err := command.Output()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return string(output), command.ProcessState.ExitCode()
}

func TestSelectsTheExpectedRuns(t *testing.T) {
	const study = `{version: 1, name: s, stages: {runs: {kind: load, path: %q}, all: {kind: select, input: runs, where: %q, maximize: %s, top: 100}}}`
	reported := strings.NewReplacer("ttft_", "reported_ttft_", "tpot_", "reported_tpot_", "failed=", "reported_failed==")
	for _, want := range sharedtest.Rows(t, "expected_selection.csv") {
		dir := t.TempDir()
		text := fmt.Sprintf(study, filepath.ToSlash(sharedtest.Dir())+"/"+want["files"], reported.Replace(want["slo"]), "reported_"+want["maximise"])
		if err := os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		_, code := runnerIn(t, dir, "run", "s.yaml")
		if want["winner"] == "" {
			if code != 3 {
				t.Errorf("%s, %s: exit code %d, though nothing qualifies", want["files"], want["slo"], code)
			}
			continue
		}
		output, _ := runnerIn(t, dir, "show", "s.yaml", "all", "--format", "csv", "--columns", "file")
		ranked := strings.Fields(strings.TrimPrefix(output, "file"))
		if strconv.Itoa(len(ranked)) != want["feasible"] || !strings.HasSuffix(want["winner"], "/"+ranked[0]) || !strings.HasSuffix(want["runner_up"], "/"+ranked[1]) {
			t.Errorf("got %v, want %v", ranked, want)
		}
	}
}

func TestChatWorkloadMatchesMuxServe(t *testing.T) {
	dir := t.TempDir()
	if _, code := runnerIn(t, dir, "run", filepath.Join(sharedtest.Root(), "specs", "chat-workload.yaml"), "--set", "to=.",
		"--set", "conversations="+sharedtest.Path(t, "traces/lmsys_form_mtbench.json"),
		"--set", "tokenizer="+sharedtest.Path(t, "tokenizers/phi3_llama_bytefallback.tokenizer.json")); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	var got, want struct {
		Info     map[string]any
		Arrivals []float64
		Requests []map[string]any
	}
	for path, into := range map[string]any{filepath.Join(dir, "workload-1.json"): &got, sharedtest.Path(t, "traces/muxserve_workload_mtbench.json"): &want} {
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, into)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	want.Info["duration"] = want.Arrivals[len(want.Arrivals)-1] // MuxServe's script always writes 2000
	// Its times pass through floats of epoch seconds, which keep a fifth of a microsecond.
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		t.Error(diff)
	}
}
