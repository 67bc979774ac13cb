package benchmarks

import (
	"cmp"
	"math"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// genAIBenchReport is one scenario at one load. Its latencies are in Unit, and in seconds in releases without that.
type genAIBenchReport struct {
	Unit   string `json:"_time_unit"`
	Totals struct {
		Scenario       string
		Concurrency    number `json:"num_concurrency"`
		Rate           number `json:"request_rate"`
		BatchSize      number `json:"batch_size"`
		DurationS      number `json:"run_duration"`
		Requests       number `json:"num_requests"`
		Completed      number `json:"num_completed_requests"`
		Failed         number `json:"num_error_requests"`
		RequestsPerS   number `json:"requests_per_second"`
		RequestsPerMin number `json:"requests_per_minute"` // early
		TokensPerS     number `json:"mean_output_throughput_tokens_per_s"`
		Stats          struct {
			TTFT, TPOT genAIBenchStats
			E2E        genAIBenchStats `json:"e2e_latency"`
			Input      genAIBenchStats `json:"num_input_tokens"`
			Output     genAIBenchStats `json:"num_output_tokens"`
		}
	} `json:"aggregated_metrics"`
	Requests []struct {
		TTFT, TPOT number
		E2E        number `json:"e2e_latency"`
		Input      number `json:"num_input_tokens"`
		Output     number `json:"num_output_tokens"`
		ErrorCode  number `json:"error_code"`
		Error      string `json:"error_message"`
	} `json:"individual_request_metrics"`
}

type genAIBenchStats struct{ Mean, P50, P90, P95, P99, Sum number }

func (s genAIBenchStats) spread() spread { return spread{s.Mean, s.P50, s.P90, s.P95, s.P99} }

func readGenAIBench(record jsonscan.Record) (*run, error) {
	var file genAIBenchReport
	if err := record.DecodeBounded(&file); err != nil {
		return nil, err
	}
	toMs, ok := map[string]float64{"": 1e3, "s": 1e3, "ms": 1}[file.Unit]
	if !ok {
		return nil, record.Errorf("_time_unit is the unknown unit %q", file.Unit)
	}
	totals, stats := &file.Totals, &file.Totals.Stats
	if !totals.Completed.known {
		return nil, record.Errorf(`the report has no "num_completed_requests"`)
	}
	r := &run{
		settings: table.Record{
			{Name: "scenario", Value: table.StringOrNull(totals.Scenario)}, {Name: "batch_size", Value: totals.BatchSize.intCell()},
		},
		reported: report{
			requests: totals.Requests, completed: totals.Completed, failed: totals.Failed,
			durationS: totals.DurationS, rate: totals.Rate, concurrency: totals.Concurrency,
			requestsPerS: cmp.Or(totals.RequestsPerS, totals.RequestsPerMin.per(num(60))), tokensPerS: totals.TokensPerS,
			ttft: stats.TTFT.spread().times(toMs), tpot: stats.TPOT.spread().times(toMs), endToEnd: stats.E2E.spread().times(toMs),
		},
	}
	if file.Unit == "" {
		r.impliedUnit = time.Second
	}
	r.checkTPOT(stats.Output.Mean) // early releases divide by every token
	// The statistics leave out warm-up and cool-down, but the counts and the list do not, nor do they mark them.
	if measured := math.Round(stats.E2E.Sum.per(stats.E2E.Mean).float()); measured < totals.Completed.value {
		r.caveat("the latencies leave out %.0f requests of warm-up and cool-down", totals.Completed.value-measured)
		r.detailHint = "; genai-bench does not mark the requests of warm-up and cool-down"
		return r, nil
	}
	r.reported.inputTokens, r.reported.outputTokens = stats.Input.Sum, stats.Output.Sum
	for i, g := range file.Requests {
		q := request{
			id: int64(i), status: metrics.OK, input: g.Input, output: g.Output,
			ttftMs: g.TTFT.times(toMs), e2eMs: g.E2E.times(toMs), reportedTPOT: g.TPOT.times(toMs),
		}
		if g.ErrorCode.value != 0 {
			q.status = failureStatus(g.Error)
		}
		r.add(q)
	}
	return r, nil
}
