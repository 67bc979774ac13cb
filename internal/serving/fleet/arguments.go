package fleet

import (
	"strings"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Arguments returns vLLM's flags, each with its value if it takes one, for the settings that a row
// has. decode picks the pool.
func Arguments(row table.Record, decode bool) [][]string {
	var arguments [][]string
	for _, s := range settings() {
		if s.flag == "" || s.Role != Serving && s.decode != decode {
			continue
		}
		switch v := row.Get(s.Column); {
		case v.String() == "" || v.Str == "none":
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
