package benchmarks

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
)

// aiperfMetric is a distribution, or a total under Avg, or one request's Value.
type aiperfMetric struct {
	Unit                           string
	Value, Avg, P50, P90, P95, P99 number
}

// toMilliseconds returns the factor for the unit of a time.
func (m aiperfMetric) toMilliseconds() (float64, error) {
	switch m.Unit {
	case "ns":
		return 1e-6, nil
	case "us", "µs":
		return 1e-3, nil
	case "ms":
		return 1, nil
	case "s", "sec":
		return 1e3, nil
	}
	if !m.Value.known && m.spread() == (spread{}) {
		return 1, nil
	}
	return 0, fmt.Errorf("a time has the unknown unit %q", m.Unit)
}

// aiperfMetrics are those that we read, in a summary or for one request.
type aiperfMetrics struct {
	TTFT      aiperfMetric `json:"time_to_first_token"`
	EarlyTTFT aiperfMetric `json:"ttft"`
	// The ITL of AIPerf and GenAI-Perf is our TPOT; the gaps themselves are the inter-chunk latency.
	ITL     aiperfMetric `json:"inter_token_latency"`
	Latency aiperfMetric `json:"request_latency"`
	Input   aiperfMetric `json:"input_sequence_length"`
	Output  aiperfMetric `json:"output_sequence_length"`

	Completed    aiperfMetric `json:"request_count"`
	Failed       aiperfMetric `json:"error_request_count"`
	Duration     aiperfMetric `json:"benchmark_duration"`
	InputSum     aiperfMetric `json:"total_isl"`
	OutputSum    aiperfMetric `json:"total_osl"`
	RequestsPerS aiperfMetric `json:"request_throughput"`
	TokensPerS   aiperfMetric `json:"output_token_throughput"`
	Goodput      aiperfMetric `json:"goodput"`
}

type aiperfSummary struct {
	aiperfMetrics
	Gaps aiperfMetric `json:"inter_chunk_latency"`
}

// inMilliseconds converts the given times in place.
func inMilliseconds(times ...*aiperfMetric) error {
	for _, m := range times {
		factor, err := m.toMilliseconds()
		if err != nil {
			return err
		}
		for _, n := range []*number{&m.Value, &m.Avg, &m.P50, &m.P90, &m.P95, &m.P99} {
			*n = n.times(factor)
		}
	}
	return nil
}

func (m aiperfMetric) spread() spread { return spread{m.Avg, m.P50, m.P90, m.P95, m.P99} }

func (s *aiperfSummary) run() (*run, error) {
	if err := inMilliseconds(&s.TTFT, &s.EarlyTTFT, &s.ITL, &s.Gaps, &s.Latency, &s.Duration); err != nil {
		return nil, err
	}
	// GenAI-Perf writes the same layout without a duration. It counts no failures.
	isAIPerf := s.Duration.Avg.known || s.Failed.Avg.known
	completed, failed := s.Completed.Avg, s.Failed.Avg
	if isAIPerf {
		failed = cmp.Or(failed, num(0))
		if s.Latency.spread() == (spread{}) { // a run without successes has no count of them
			completed = cmp.Or(completed, num(0))
		}
	}
	return &run{tpotIsOurs: true, detailHint: "; load AIPerf's profile_export.jsonl", reported: report{
		requests: completed.plus(failed), completed: completed, failed: failed,
		inputTokens: s.InputSum.Avg, outputTokens: s.OutputSum.Avg, durationS: s.Duration.Avg.per(num(1e3)),
		requestsPerS: s.RequestsPerS.Avg, tokensPerS: s.TokensPerS.Avg, goodput: s.Goodput.Avg,
		ttft: cmp.Or(s.TTFT, s.EarlyTTFT).spread(), tpot: s.ITL.spread(), tokenGaps: s.Gaps.spread(), endToEnd: s.Latency.spread(),
	}}, nil
}

func isAIPerf(f *tabular.File) bool {
	return f.Syntax == tabular.JSON && (f.Has("input_config") || f.Has("aiperf_version")) && (f.Has("records") || f.Has("request_latency") || f.Has("error_request_count"))
}

func readAIPerf(record jsonscan.Record) (*run, error) {
	var summary aiperfSummary
	var file struct {
		Records   *aiperfSummary  // the early layout
		Cancelled bool            `json:"was_cancelled"`
		Config    json.RawMessage `json:"input_config"`
	}
	if err := cmp.Or(record.DecodeBounded(&file), record.Decode(&summary)); err != nil {
		return nil, err
	}
	r, err := cmp.Or(file.Records, &summary).run()
	if err != nil {
		return nil, record.Errorf("%w", err)
	}
	r.readAIPerfConfig(file.Config)
	if file.Cancelled {
		r.markSuspect("the run was cancelled")
	}
	return r, nil
}

// readAIPerfConfig finds the model and the load, in the layouts of AIPerf and GenAI-Perf from new to old.
func (r *run) readAIPerfConfig(config []byte) {
	models := slices.Concat(
		lookup[[]string](config, "models"), lookup[[]string](config, "endpoint", "model_names"),
		lookup[[]string](config, "model_names"), lookup[[]string](config, "model"),
	)
	for _, item := range lookup[[]struct{ Name string }](config, "models", "items") {
		models = append(models, item.Name)
	}
	if len(slices.Compact(models)) == 1 {
		r.model = models[0]
	}
	p := &r.reported
	for _, load := range [][]byte{jsonscan.Lookup(config, "loadgen"), jsonscan.Lookup(config, "perf_analyzer", "stimulus"), config} {
		p.rate, p.concurrency = cmp.Or(p.rate, lookup[number](load, "request_rate")), cmp.Or(p.concurrency, lookup[number](load, "concurrency"))
	}
	type load struct{ rate, concurrency number }
	var measured []load
	for _, phase := range lookup[[]json.RawMessage](config, "phases") {
		if !lookup[bool](phase, "exclude_from_results") && cmp.Or(lookup[string](phase, "kind"), lookup[string](phase, "name")) != "warmup" {
			measured = append(measured, load{lookup[number](phase, "rate"), lookup[number](phase, "concurrency")})
		}
	}
	switch loads := len(slices.Compact(measured)); {
	case loads == 1:
		p.rate, p.concurrency = measured[0].rate, measured[0].concurrency
	case loads > 1:
		r.markSuspect("this summary pools phases of different loads")
	}
}

// nanoseconds since 1970 have more digits than a float keeps.
type nanoseconds int64

func (n *nanoseconds) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	value, err := cell.Point.Whole(bytes.Trim(data, `"`))
	if err != nil {
		return fmt.Errorf("the time %.40s %w", data, err)
	}
	*n = nanoseconds(value)
	return nil
}

type aiperfRequest struct {
	Metadata struct {
		ID         string      `json:"x_request_id"`
		Start      nanoseconds `json:"request_start_ns"`
		EarlyStart nanoseconds `json:"timestamp_ns"`
		Phase      string      `json:"benchmark_phase"`
		EarlyPhase string      `json:"credit_phase"`
		Cancelled  bool        `json:"was_cancelled"`
	}
	Metrics aiperfMetrics
	Error   json.RawMessage
}

func isAIPerfRequests(f *tabular.File) bool {
	return f.Syntax == tabular.JSON && f.Has("metadata", "metrics") && bytes.Contains(f.Head, []byte(`"record_processor_id"`))
}

func readAIPerfRequests(ctx context.Context, f *tabular.File) ([]*run, error) {
	r := new(run)
	var origin nanoseconds
	err := decodeEach(ctx, f, func(a *aiperfRequest) error {
		if cmp.Or(a.Metadata.Phase, a.Metadata.EarlyPhase) == "warmup" {
			r.warn("AIPerf's warm-up requests are left out")
			return nil
		}
		m := &a.Metrics
		if err := inMilliseconds(&m.TTFT, &m.EarlyTTFT, &m.ITL, &m.Latency); err != nil {
			return err
		}
		q := request{
			id: int64(len(r.requests)), label: a.Metadata.ID, status: errorStatus(a.Error), input: m.Input.Value, output: m.Output.Value,
			ttftMs: cmp.Or(m.TTFT.Value, m.EarlyTTFT.Value), e2eMs: m.Latency.Value, reportedTPOT: m.ITL.Value,
		}
		if a.Metadata.Cancelled && q.status == metrics.OK {
			q.status = metrics.Unfinished
		}
		if start := cmp.Or(a.Metadata.Start, a.Metadata.EarlyStart); start != 0 {
			origin = cmp.Or(origin, start)
			q.dueS = num(int64(start - origin)).per(num(1e9))
		}
		r.add(q)
		return q.check()
	})
	r.reportFromRequests()
	return []*run{r}, err
}
