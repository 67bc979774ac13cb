package benchmarks

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
)

func readVLLM(record jsonscan.Record) (*run, error) {
	return readServing(record, "run `vllm bench serve` with --save-detailed")
}

func readSGLang(record jsonscan.Record) (*run, error) {
	return readServing(record, "run SGLang's bench_serving with --output-details")
}

// readServing reads the report of vLLM's bench serve, or of SGLang's bench_serving, which grew from it.
func readServing(record jsonscan.Record, howToGetDetail string) (*run, error) {
	s := new(flatReport)
	if err := record.DecodeBounded(&s.keys); err != nil {
		return nil, err
	}
	r, err := s.servingRun(howToGetDetail)
	if err != nil {
		return nil, record.Errorf("%w", err)
	}
	return r, nil
}

// servedModel finds the model in SGLang's server_info, which a disaggregated server gives for each worker.
func servedModel(info []byte) string {
	for _, list := range jsonscan.Lists(info) {
		if list.Keys[0] == "decode" || list.Keys[0] == "prefill" {
			info = list.FirstItem
		}
	}
	return cmp.Or(lookup[string](info, "model_path"), lookup[string](info, "server_args", "model_path"), lookup[string](info, "served_model_name"))
}

func (s *flatReport) servingRun(howToGetDetail string) (*run, error) {
	r := &run{model: take[string](s, "model_id"), tpotIsOurs: true, detailHint: "; " + howToGetDetail}
	if r.model == "" {
		r.model = cmp.Or(servedModel(s.keys["server_info"]), lookup[string](s.keys["model"]))
	}
	spreadNamed := func(measure string) spread {
		return spreadBy(func(statistic string) number {
			if median := "median_" + measure + "_ms"; statistic == "p50" && s.keys[median] != nil {
				return s.number(median)
			}
			return s.number(statistic + "_" + measure + "_ms")
		})
	}
	e2eName := "e2el"
	if s.keys["mean_e2e_latency_ms"] != nil || s.keys["median_e2e_latency_ms"] != nil || s.keys["p99_e2e_latency_ms"] != nil {
		e2eName = "e2e_latency"
	}
	p := &r.reported
	*p = report{
		requests: s.number("num_prompts"), completed: s.number("completed"), failed: s.number("failed"),
		inputTokens: s.number("total_input_tokens"), outputTokens: s.number("total_output_tokens"),
		durationS: s.number("duration"), rate: s.number("request_rate"), concurrency: s.number("max_concurrency"),
		requestsPerS: s.number("request_throughput"), tokensPerS: s.number("output_throughput"),
		goodput: cmp.Or(s.number("request_goodput"), s.number("request_goodput:")), // some releases have the colon
		ttft:    spreadNamed("ttft"), tpot: spreadNamed("tpot"), tokenGaps: spreadNamed("itl"), endToEnd: spreadNamed(e2eName),
	}
	p.failed = cmp.Or(p.failed, p.requests.minus(p.completed))
	p.requests = cmp.Or(p.requests, p.completed.plus(p.failed))
	p.requestsPerS = cmp.Or(p.requestsPerS, p.completed.per(p.durationS))
	r.requests = s.requests(!math.IsInf(p.rate.value, 0))
	if r.requests != nil && !p.failed.known {
		p.failed = num(len(r.requests)).minus(p.completed)
	}
	s.checkLeftOut("ttft", p.ttft)
	s.checkLeftOut("tpot", p.tpot)
	s.checkLeftOut("e2e", p.endToEnd)
	r.settings = s.settings()
	if s.err != nil {
		return nil, s.err
	}
	if !p.completed.known {
		return nil, errors.New(`the report has no "completed"`)
	}
	return r, nil
}

// requests reads the parallel arrays of a detailed report. Under a schedule,
// the wait for a free connection is part of a request's latency.
func (s *flatReport) requests(scheduled bool) []request {
	firsts := take[[]number](s, "ttfts")
	gaps, failures := perRequest[gapSum](s, "itls", len(firsts)), perRequest[string](s, "errors", len(firsts))
	numbers := func(key string) []number { return perRequest[number](s, key, len(firsts)) }
	hasGaps := slices.ContainsFunc(gaps, func(g gapSum) bool { return g.listed })
	inputs, outputs := numbers("input_lens"), numbers("output_lens")
	starts, latencies, waits := numbers("start_times"), numbers("latencies"), numbers("queue_times")

	var requests []request
	for i, first := range firsts {
		wait := num(0)
		if scheduled {
			wait = cmp.Or(waits[i], wait)
		}
		last := latencies[i]
		if !last.known && hasGaps {
			last = first.plus(num(gaps[i].seconds))
		}
		q := request{
			id: int64(i), status: metrics.OK, dueS: starts[i].minus(wait), input: inputs[i], output: outputs[i],
			ttftMs: first.plus(wait).times(1e3), e2eMs: last.plus(wait).times(1e3),
		}
		if failures[i] != "" {
			q.status = failureStatus(failures[i])
		}
		if q.status != metrics.OK && starts[i] == num(0) { // never sent
			q.dueS = number{}
		}
		requests = append(requests, q)
	}
	return requests
}

// perRequest takes an array of n entries, which are all zero if the report lacks it.
func perRequest[T any](s *flatReport, key string, n int) []T {
	values := take[[]T](s, key)
	if len(values) == n {
		return values
	}
	if values != nil && n > 0 && s.err == nil {
		s.err = fmt.Errorf("%s has %d entries, but ttfts has %d", key, len(values), n)
	}
	return make([]T, n)
}

// gapSum is the total of a request's gaps between tokens. Keeping every gap would take most of a report's memory.
type gapSum struct {
	seconds float64
	listed  bool
}

func (g *gapSum) UnmarshalJSON(data []byte) error {
	var gaps []float64
	err := json.Unmarshal(data, &gaps)
	*g = gapSum{stats.Sum(gaps), gaps != nil}
	return err
}
