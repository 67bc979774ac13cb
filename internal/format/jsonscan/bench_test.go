package jsonscan

import (
	"bytes"
	"testing"

	json "github.com/goccy/go-json"
)

// BenchmarkMembers finds the members of records whose keys are not known beforehand.
func BenchmarkMembers(b *testing.B) {
	text := bytes.Repeat([]byte(`{"timestamp":27482,"input_length":6955,"output_length":52,"hash_ids":[46,47,48,49,50,51,52,53,54,55,56,57,2353,2354]}`+"\n"), 10_000)
	b.Run("scanner", func(b *testing.B) {
		var s Scanner
		for b.Loop() {
			s.Reset(text)
			for more := true; more; {
				more, _ = s.Next()
			}
		}
	})
	b.Run("library", func(b *testing.B) {
		members := map[string]json.RawMessage{}
		for b.Loop() {
			for line := range bytes.Lines(text) {
				if err := json.Unmarshal(line, &members); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
