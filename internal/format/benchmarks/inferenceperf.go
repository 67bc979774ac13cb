package benchmarks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/goccy/go-json"

	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// perfReport is one of inference-perf's lifecycle reports. Its times are in seconds.
type perfReport struct {
	Load struct {
		Count        number
		Late         perfSpread `json:"schedule_delay"`
		SendDuration number     `json:"send_duration"`
		Rate         number     `json:"requested_rate"`
		Concurrency  number
	} `json:"load_summary"`
	Successes struct {
		Count   number
		Latency struct {
			TTFT    perfSpread `json:"time_to_first_token"`
			TPOT    perfSpread `json:"time_per_output_token"`
			ITL     perfSpread `json:"inter_token_latency"`
			Request perfSpread `json:"request_latency"`
		}
		Throughput struct {
			Requests number `json:"requests_per_sec"`
			Tokens   number `json:"output_tokens_per_sec"`
		}
		Input  perfSpread `json:"prompt_len"`
		Output perfSpread `json:"output_len"`
	}
	Failures struct{ Count number }
}

type perfSpread struct{ Mean, Median, P50, P90, P95, P99 number }

func (s perfSpread) milliseconds() spread {
	return spread{s.Mean, cmp.Or(s.Median, s.P50), s.P90, s.P95, s.P99}.times(1e3)
}

func readInferencePerf(record jsonscan.Record) (*run, error) {
	var file perfReport
	if err := record.Decode(&file); err != nil {
		return nil, err
	}
	r := &run{impliedUnit: time.Second, detailHint: "; load inference-perf's per_request_lifecycle_metrics.json"}
	load, ok := &file.Load, &file.Successes
	if !load.Count.known {
		r.markSuspect("this is the server's Prometheus report, not a run as its clients saw it")
		r.warn("the figures in inference-perf's Prometheus reports are not read")
		return r, nil
	}
	r.reported = report{
		requests: load.Count, completed: ok.Count, failed: file.Failures.Count,
		rate: load.Rate, concurrency: load.Concurrency,
		requestsPerS: ok.Throughput.Requests, tokensPerS: ok.Throughput.Tokens,
		ttft: ok.Latency.TTFT.milliseconds(), tpot: ok.Latency.TPOT.milliseconds(),
		tokenGaps: ok.Latency.ITL.milliseconds(), endToEnd: ok.Latency.Request.milliseconds(),
	}
	r.extra = table.Record{
		{Name: "send_duration_s", Value: load.SendDuration.floatCell()},
		{Name: "send_delay_ms_mean", Value: load.Late.Mean.times(1e3).floatCell()},
		{Name: "input_tokens_mean", Value: ok.Input.Mean.floatCell()},
		{Name: "output_tokens_mean", Value: ok.Output.Mean.floatCell()},
	}
	if !load.Rate.known && !load.SendDuration.known && !load.Concurrency.known {
		r.markSuspect("this summary pools all the stages of a run")
	} else if !load.Concurrency.known {
		r.noteLateness(load.Late.Mean)
	}
	if ok.Output.Mean == num(0) && ok.Count.value > 0 {
		r.markSuspect("the completed requests have no output")
	}

	// Older releases divide by stream events, of which there may be two a token. The
	// report names no release, but then its TPOT disagrees with its other figures.
	p := &r.reported
	implied := r.checkTPOT(ok.Output.Mean)
	if !r.tpotIsOurs && implied.known && p.tpot.mean().known {
		r.caveat("the reported TPOT of %.3g ms is not per token, as the mean latencies imply %.3g ms", p.tpot.mean().value, implied.value)
		r.warn("inference-perf's TPOT is not per token here, so tpot_ms_* are null; its figures are in reported_tpot_*")
	}
	return r, nil
}

// perfTokens moved from a request's info to its info.response_metrics.
type perfTokens struct {
	Count number    `json:"output_tokens"`
	Times []float64 `json:"output_token_times"`
}

type perfRequest struct {
	Start number `json:"start_time"`
	End   number `json:"end_time"`
	Error json.RawMessage
	Info  struct {
		Input    number     `json:"input_tokens"`
		Count    number     `json:"output_tokens"`
		Times    []float64  `json:"output_token_times"`
		Response perfTokens `json:"response_metrics"`
	}
}

func readInferencePerfRequests(ctx context.Context, f *tabular.File) ([]*run, error) {
	r := &run{impliedUnit: time.Second}
	err := decodeEach(ctx, f, func(p *perfRequest) error {
		q := request{
			id: int64(len(r.requests)), status: errorStatus(p.Error), dueS: p.Start,
			input: p.Info.Input, output: cmp.Or(p.Info.Response.Count, p.Info.Count), e2eMs: p.End.minus(p.Start).times(1e3),
		}
		if times := slices.Concat(p.Info.Response.Times, p.Info.Times); len(times) > 0 {
			q.ttftMs = num(times[0]).minus(p.Start).times(1e3)
		}
		r.add(q)
		return q.check()
	})
	r.reportFromRequests()
	return []*run{r}, err
}
