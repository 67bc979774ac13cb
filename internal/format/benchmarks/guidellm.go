package benchmarks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// guideBenchmark is one load level. Before release 0.4 the fields marked "early" held what others do now.
type guideBenchmark struct {
	Config struct {
		Strategy guideStrategy
		Backend  struct{ Model string }
	}
	Args   struct{ Strategy guideStrategy } // early
	Worker struct {                         // early
		Model string `json:"backend_model"`
	}
	Totals   guideTotals `json:"request_totals"` // early
	RunStats struct {    // early
		Late number `json:"request_start_time_targeted_delay_avg"`
	} `json:"run_stats"`
	Scheduler struct {
		Late number `json:"request_targeted_start_delay_avg"`
	} `json:"scheduler_metrics"`
	Duration number
	Metrics  struct {
		Totals       guideTotals `json:"request_totals"`
		RequestsPerS guideMetric `json:"requests_per_second"`
		TokensPerS   guideMetric `json:"output_tokens_per_second"`
		Input        guideMetric `json:"prompt_token_count"`
		Output       guideMetric `json:"output_token_count"`
		TTFT         guideMetric `json:"time_to_first_token_ms"`
		// GuideLLM's ITL is our TPOT. What it calls TPOT divides by every token, and lately includes TTFT.
		ITL      guideMetric `json:"inter_token_latency_ms"`
		LatencyS guideMetric `json:"request_latency"`
	}
	Requests struct{ Successful, Errored, Incomplete []guideRequest }
}

type guideStrategy struct {
	Type          string `json:"type_"`
	Rate, Streams number
}

type guideTotals struct{ Successful, Errored, Incomplete, Total number }

type guideMetric struct {
	Successful struct {
		Mean, Median, Max, Count number
		Sum                      number `json:"total_sum"`
		Percentiles              struct{ P90, P95, P99 number }
	}
}

func (m guideMetric) spread() spread {
	s := m.Successful
	return spread{s.Mean, s.Median, s.Percentiles.P90, s.Percentiles.P95, s.Percentiles.P99}
}

// total undoes the rounding errors of a sum of counts.
func (m guideMetric) total() number { return num(math.Round(m.Successful.Sum.float())) }

type guideRequest struct {
	ID       string `json:"request_id"`
	Input    number `json:"prompt_tokens"`
	Output   number `json:"output_tokens"`
	TTFT     number `json:"time_to_first_token_ms"`
	ITL      number `json:"inter_token_latency_ms"`
	LatencyS number `json:"request_latency"`
	Info     struct {
		Error   string
		Timings struct {
			Due  number `json:"targeted_start"`
			Sent number `json:"request_start"`
		}
	}
	Error     string   // early
	Scheduler struct { // early
		Due  number `json:"targeted_start_time"`
		Sent number `json:"request_start"`
	} `json:"scheduler_info"`
}

func readGuideLLM(ctx context.Context, f *tabular.File) (runs []*run, err error) {
	err = decodeEach(ctx, f, func(file *struct{ Benchmarks []json.RawMessage }) error {
		if len(runs)+len(file.Benchmarks) > MaxRuns {
			return errTooManyRuns
		}
		for i, raw := range file.Benchmarks {
			r, err := readGuideBenchmark(raw)
			if err != nil {
				return fmt.Errorf("benchmarks[%d]: %w", i, err)
			}
			runs = append(runs, r)
		}
		return nil
	})
	return runs, err
}

func readGuideBenchmark(raw []byte) (*run, error) {
	var b guideBenchmark
	if err := json.Unmarshal(raw, &b); err != nil {
		return nil, err
	}
	m, totals, strategy := &b.Metrics, cmp.Or(b.Metrics.Totals, b.Totals), cmp.Or(b.Config.Strategy, b.Args.Strategy)
	if !totals.Successful.known {
		return nil, errors.New("no request_totals, so this is no GuideLLM report")
	}
	r := &run{
		model:      cmp.Or(b.Config.Backend.Model, b.Worker.Model),
		settings:   table.Record{{Name: "strategy", Value: table.StringOrNull(strategy.Type)}},
		extra:      table.Record{{Name: "unfinished", Value: totals.Incomplete.intCell()}},
		tpotIsOurs: true,
		detailHint: "; GuideLLM saved no requests for this benchmark",
		reported: report{
			requests: totals.Total, completed: totals.Successful, failed: totals.Errored,
			inputTokens: m.Input.total(), outputTokens: m.Output.total(),
			durationS: b.Duration, rate: strategy.Rate, concurrency: strategy.Streams,
			requestsPerS: m.RequestsPerS.Successful.Mean, tokensPerS: m.TokensPerS.Successful.Mean,
			ttft: m.TTFT.spread(), tpot: m.ITL.spread(), endToEnd: m.LatencyS.spread().times(1e3),
		},
	}
	if !totals.Incomplete.isCount() || totals.Successful.value+totals.Errored.value+totals.Incomplete.value > totals.Total.value {
		return nil, errors.New("its request_totals do not add up")
	}
	r.noteIncomplete(totals.Incomplete.value, m.LatencyS.Successful.Max.value)

	// Only a strategy with a rate has a schedule; in the others a request is due when it can be sent.
	scheduled := strategy.Rate.known
	r.requests = table.Slots[request](len(b.Requests.Incomplete) + len(b.Requests.Successful) + len(b.Requests.Errored))[:0]
	for status, list := range [][]guideRequest{metrics.Unfinished: b.Requests.Incomplete, metrics.OK: b.Requests.Successful, metrics.Failed: b.Requests.Errored} {
		for i := range list {
			r.add(list[i].request(len(r.requests), metrics.Status(status), scheduled))
		}
	}
	if r.hasEveryRequest() {
		return r, nil
	}
	if scheduled {
		r.noteLateness(cmp.Or(b.Scheduler.Late, b.RunStats.Late))
	}
	if m.ITL.Successful.Count.value > totals.Successful.value {
		r.caveat("GuideLLM weights each request's TPOT by its tokens")
	}
	return r, nil
}

// noteIncomplete judges the requests that a time limit ended. A healthy server
// has no more in flight than arrive during its slowest reply; twice that many
// are a backlog, and count as failed.
func (r *run) noteIncomplete(incomplete, slowestS float64) {
	if incomplete == 0 {
		return
	}
	inFlight := r.reported.completed.per(r.reported.durationS).times(slowestS).value
	if incomplete > 2*(inFlight+1) {
		r.caveat("%.0f requests were unfinished at the end, too many for a steady server, and count as failed", incomplete)
		return
	}
	r.cutOff = int(incomplete)
	r.caveat("%d requests were in flight when the time was up, and are left out", r.cutOff)
}

func (g *guideRequest) request(index int, status metrics.Status, scheduled bool) request {
	sent := cmp.Or(g.Info.Timings.Sent, g.Scheduler.Sent)
	due := sent
	if target := cmp.Or(g.Info.Timings.Due, g.Scheduler.Due); scheduled && target.value > 0 && !(target.value > sent.float()) {
		due = target
	}
	if status == metrics.Failed {
		status = failureStatus(cmp.Or(g.Info.Error, g.Error))
	}
	lateMs := cmp.Or(sent.minus(due).times(1e3), num(0))
	return request{
		id: int64(index), label: g.ID, status: status, dueS: due, input: g.Input, output: g.Output,
		ttftMs: g.TTFT.plus(lateMs), e2eMs: g.LatencyS.times(1e3).plus(lateMs), reportedTPOT: g.ITL,
	}
}
