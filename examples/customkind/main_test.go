package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"customkind": main}) }

func TestCustomKindHasEveryCommand(t *testing.T) {
	out := t.TempDir()
	for _, step := range []struct{ args, want string }{
		// 10 million input tokens at 0.5, and 2 million output tokens at 2.
		{"run study.yaml", "10000 requests would cost 9.00"},
		{"show study.yaml priced --format csv --columns price --rows 1", "price\n0.0009\n"},
	} {
		printed, err := exec.Command("customkind", append(strings.Fields(step.args), "--out", out)...).Output()
		if err != nil || !strings.Contains(string(printed), step.want) {
			t.Errorf("%s: got %q, %v; want %q", step.args, printed, err, step.want)
		}
	}
}
