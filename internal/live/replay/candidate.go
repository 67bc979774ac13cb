package replay

import (
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Candidate is a row of a configs table, or of a results table whose configs are to be confirmed.
type Candidate table.Record

// Name returns the config's name.
func (c Candidate) Name() string { return table.Record(c).Get("config").String() }

// Config returns the config's own cells: in a results row, those before source.
func (c Candidate) Config() table.Record {
	end := slices.IndexFunc(c, func(cell table.Cell) bool { return cell.Name == "source" })
	if end < 0 {
		end = len(c)
	}
	config := table.Record{{Name: "config", Value: table.StringValue(c.Name())}}
	for _, cell := range c[:end] {
		if cell.Name != "config" {
			config = append(config, cell)
		}
	}
	return config
}

// Identity returns the settings that make the candidate another server. A new
// price or name does not, and so costs no new measurement.
func (c Candidate) Identity() map[string]string {
	identity := map[string]string{}
	for _, name := range []string{
		"model", "gpu", "tp", "replicas", "max_num_seqs", "max_num_batched_tokens", "max_model_len",
		"gpu_memory_utilization", "prefix_cache", "router", "quantization", "kv_cache_dtype",
		"power_cap", "decode_gpu", "decode_tp", "decode_replicas", "decode_power_cap",
	} {
		if v := table.Record(c).Get(name); v.Valid {
			identity[name] = v.String()
		}
	}
	return identity
}

// PredictedLoad returns the load at which a search found the candidate's peak, or 0.
func (c Candidate) PredictedLoad() float64 {
	row := table.Record(c)
	if load := row.Get("load").Number(); row.Get("peak").Valid && load > 0 {
		return load
	}
	return 0
}

// Predictions returns, under names that start with predicted_, those simulated
// figures that compare with a measurement: the peak rate beside a search, and
// the latencies beside a single probe.
func (c Candidate) Predictions(searched bool) table.Record {
	row := table.Record(c)
	if row.Get("source").Str != metrics.Simulated || row.Get("peak").Valid != searched {
		return nil
	}
	var cells table.Record
	for _, cell := range row {
		compares := cell.Name == "peak_requests_per_s"
		if !searched {
			latency, _, _ := strings.Cut(cell.Name, "_ms_")
			compares = slices.Contains([]string{"ttft", "tpot", "e2e", "attainment", "meets_slo"}, latency)
		}
		if compares {
			cells.Set("predicted_"+cell.Name, cell.Value)
		}
	}
	return cells
}
