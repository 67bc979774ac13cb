package telemetry_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/studyrunner/studyrunner/internal/live/telemetry"
)

// BenchmarkMonth reads a month of one-minute samples of ten counters for 100 replicas: 43 million, in 1.1 GB.
func BenchmarkMonth(b *testing.B) {
	const replicas, minutes = 100, 30 * 1440
	path := filepath.Join(b.TempDir(), "month.json")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(file)
	fmt.Fprint(w, `{"status":"success","data":{"resultType":"matrix","result":[{}`)
	for name, perMinute := range map[string]float64{
		"request_prompt_tokens_count": 300, "request_prompt_tokens_sum": 301_234,
		"request_generation_tokens_count": 300, "request_generation_tokens_sum": 61_234,
		"time_to_first_token_seconds_count": 300, "time_to_first_token_seconds_sum": 100.0 / 3,
		"request_time_per_output_token_seconds_count": 300, "request_time_per_output_token_seconds_sum": 40.0 / 7,
		"prefix_cache_queries_total": 301_234, "prefix_cache_hits_total": 100_000,
	} {
		var samples []byte
		for minute := range minutes + 1 {
			samples = strconv.AppendInt(append(samples, ",["...), int64(epoch+60*minute), 10)
			samples = append(strconv.AppendFloat(append(samples, `,"`...), perMinute*float64(minute), 'f', -1, 64), `"]`...)
		}
		for replica := range replicas {
			fmt.Fprintf(w, `,{"metric":{"__name__":"vllm:%s","instance":"%d"},"values":[%s]}`, name, replica, samples[1:])
		}
	}
	fmt.Fprint(w, "]}}")
	if w.Flush() != nil || file.Close() != nil {
		b.Fatal("cannot write ", path)
	}
	for b.Loop() {
		o, err := telemetry.ReadFiles(b.Context(), []telemetry.File{{Path: path}}, &telemetry.Options{})
		if err != nil || o.Table.Len() != minutes || o.Table.Column("rate").Number(minutes-1) != 500 {
			b.Fatal(o, err)
		}
	}
}
