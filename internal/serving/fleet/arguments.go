package fleet

import (
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Arguments returns vLLM's flags, each with its value if it takes one, for the settings that a row
// has. decode picks the pool. There are none for another engine.
func Arguments(row table.Record, decode bool) [][]string {
	if engine := row.Get("engine").Str; engine != "" && engine != string(catalog.VLLM) {
		return nil
	}
	// A row that does not parse is of a server that the user described, and its cells are passed on as they are.
	c, unparsed := NewParser(catalog.GPUs()).Parse(row)
	var arguments [][]string
	for _, s := range settings() {
		if s.flag == "" || s.Role != Serving && s.decode != decode {
			continue
		}
		v := row.Get(s.Column)
		if unparsed == nil && !v.Valid && s.appliesTo(&c) && s.Role == Hardware && s.decode {
			v = row.Get(strings.TrimPrefix(s.Column, decodePrefix))
		}
		switch {
		case v.String() == "" || v.Str == "none" || s.Column == "kv_offload_gib" && v.Number() == 0:
		case s.Column == "quantization" && unparsed == nil && !c.quantizesAtStart(): // vLLM refuses any method but the checkpoint's own.
		case s.Column == "speculative_method":
			arguments = append(arguments, []string{"--" + s.flag, speculativeConfig(v.Str, row.Get("speculative_tokens"))})
		case v.Type == table.Bool && v.Bool:
			arguments = append(arguments, []string{"--" + s.flag})
		case v.Type == table.Bool:
			arguments = append(arguments, []string{"--no-" + s.flag})
		case strings.HasPrefix(v.String(), "-"): // or it would be taken for another flag
			arguments = append(arguments, []string{"--" + s.flag + "=" + v.String()})
		default:
			arguments = append(arguments, []string{"--" + s.flag, v.String()})
		}
	}
	return arguments
}

// speculativeConfig leaves the user to name an EAGLE head, which is a checkpoint of its own.
func speculativeConfig(method string, drafts table.Value) string {
	config := struct {
		Method string `json:"method"`
		Model  string `json:"model,omitempty"`
		Drafts int    `json:"num_speculative_tokens,omitempty"`
	}{Method: method}
	if drafts.Valid {
		config.Drafts = int(drafts.Number())
	}
	if method == string(catalog.EAGLE3) {
		config.Model = "YOUR_EAGLE3_CHECKPOINT"
	}
	return jsonText(config)
}
