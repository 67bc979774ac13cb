package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
)

func readVLLM(record jsonscan.Record) (*run, error) {
	return readServing(record, "e2el", "run `vllm bench serve` with --save-detailed")
}

func readSGLang(record jsonscan.Record) (*run, error) {
	return readServing(record, "e2e_latency", "run SGLang's bench_serving with --output-details")
}

// readServing reads the report of vLLM's bench serve, or of SGLang's bench_serving, which grew from it.
func readServing(record jsonscan.Record, e2eName, howToGetDetail string) (*run, error) {
	s := new(flatReport)
	if err := record.DecodeBounded(&s.keys); err != nil {
		return nil, err
	}
	r := &run{model: take[string](s, "model_id"), tpotIsOurs: true, detailHint: "; " + howToGetDetail}
	spreadNamed := func(measure string) spread {
		return spreadBy(func(statistic string) number {
			return s.number(strings.Replace(statistic, "p50", "median", 1) + "_" + measure + "_ms")
		})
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
	p.requestsPerS = cmp.Or(p.requestsPerS, p.completed.per(p.durationS))
	r.requests = s.requests(!math.IsInf(p.rate.value, 0))
	if r.requests != nil && !p.failed.known {
		p.failed = num(len(r.requests)).minus(p.completed)
	}
	r.settings = s.settings()
	if s.err != nil {
		return nil, record.Errorf("%w", s.err)
	}
	if !p.completed.known {
		return nil, record.Errorf(`the report has no "completed"`)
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
