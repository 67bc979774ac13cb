package benchmarks

import (
	"context"
	"errors"
	"maps"
	"math"
	"strings"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// readLLMPerf reads llmperf's summary. Its inter-token latency spreads the whole request, TTFT included,
// over every token, and so is not our TPOT.
func readLLMPerf(record jsonscan.Record) (*run, error) {
	s := new(flatReport)
	if err := record.DecodeBounded(&s.keys); err != nil {
		return nil, err
	}
	spreadNamed := func(measure string) spread {
		return spreadBy(func(statistic string) number {
			return s.number("results_" + measure + "_s_" + strings.Replace(statistic, "p", "quantiles_p", 1))
		}).times(1e3)
	}
	completed, requestsPerS := s.number("results_num_completed_requests"), s.number("results_num_completed_requests_per_min").per(num(60))
	total := func(key string) number { return num(math.Round(s.number(key).float() * completed.float())) }
	r := &run{model: take[string](s, "model"), detailHint: "; load llmperf's *_individual_responses.json", reported: report{
		requests: s.number("results_num_requests_started"), completed: completed, failed: s.number("results_number_errors"),
		inputTokens: total("results_number_input_tokens_mean"), outputTokens: total("results_number_output_tokens_mean"),
		durationS: completed.per(requestsPerS), concurrency: s.number("num_concurrent_requests"),
		requestsPerS: requestsPerS, tokensPerS: s.number("results_mean_output_throughput_token_per_s"),
		ttft: spreadNamed("ttft"), tpot: spreadNamed("inter_token_latency"), endToEnd: spreadNamed("end_to_end_latency"),
	}}
	r.warn("llmperf's inter-token latency includes TTFT, so tpot_ms_* are null; its individual responses give them")
	maps.DeleteFunc(s.keys, func(key string, _ json.RawMessage) bool { return strings.HasPrefix(key, "results_") })
	r.settings = s.settings()
	if s.err == nil && !completed.known {
		s.err = errors.New(`the report has no "results_num_completed_requests"`)
	}
	if s.err != nil {
		return nil, record.Errorf("%w", s.err)
	}
	return r, nil
}

// readLLMPerfRequests reads the individual responses, which have no start times. Their own inter-token
// latency is left out: some releases divide it by the tokens and some do not.
func readLLMPerfRequests(ctx context.Context, f *tabular.File) ([]*run, error) {
	file, err := f.Read(ctx,
		tabular.Column{Name: "error_code", Type: tabular.Text},
		tabular.Column{Name: "error_msg", Type: tabular.Text},
		tabular.Column{Name: "ttft_s", Type: tabular.Number},
		tabular.Column{Name: "end_to_end_latency_s", Type: tabular.Number},
		tabular.Column{Name: "number_input_tokens", Type: tabular.Count},
		tabular.Column{Name: "number_output_tokens", Type: tabular.Count},
	)
	if err != nil {
		return nil, err
	}
	t := file.Table
	codes, messages, ttfts, e2es := t.Column("error_code"), t.Column("error_msg"), t.Column("ttft_s"), t.Column("end_to_end_latency_s")
	inputs, outputs := t.Column("number_input_tokens"), t.Column("number_output_tokens")
	r := &run{warnings: file.Warnings}
	for i := range t.Len() {
		q := request{
			id: int64(i), status: metrics.OK, input: numberAt(inputs, i), output: numberAt(outputs, i),
			ttftMs: numberAt(ttfts, i).times(1e3), e2eMs: numberAt(e2es, i).times(1e3),
		}
		if code := textAt(codes, i); code != "" && !cell.Missing([]byte(code)) {
			q.status = failureStatus(textAt(messages, i))
		}
		if q.ttftMs == num(0) { // not streamed
			q.ttftMs = number{}
		}
		r.add(q)
	}
	r.reportFromRequests()
	return []*run{r}, nil
}

// textAt returns a cell of a column that the file may lack.
func textAt(c *table.Column, row int) string {
	if c == nil {
		return ""
	}
	return strings.TrimSpace(c.Value(row).String())
}
