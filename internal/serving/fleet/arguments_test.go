package fleet_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/serving/fleet"
)

func TestArgumentsAreThoseThatVLLMAccepts(t *testing.T) {
	for _, c := range []struct {
		settings, words string
		wanted          bool
	}{
		{`"model": "qwen3-32b", "quantization": "fp8"`, "--quantization fp8", true},
		{`"model": "qwen3-32b-fp8", "quantization": "fp8"`, "--quantization", false},
		{`"quantization": "int4"`, "--quantization", false},
		{`"model": "qwen3.5-27b", "speculative_method": "mtp"`, `--speculative-config {"method":"mtp","num_speculative_tokens":3}`, true},
		{`"pp": 2, "decode_replicas": 1`, "--pipeline-parallel-size 2", true},
		{`"engine": "sglang"`, "--", false},
	} {
		row := served(t, c.settings)
		line := strings.Join(slices.Concat(fleet.Arguments(row, row.Get("decode_replicas").Valid)...), " ")
		if strings.Contains(line, c.words) != c.wanted {
			t.Errorf("%s gives %s", c.settings, line)
		}
	}
}
