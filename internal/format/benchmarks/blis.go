package benchmarks

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format/jsonscan"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
	"github.com/studyrunner/studyrunner/internal/format/trace"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	blisBanner  = "=== Simulation Metrics ==="
	blisCluster = "cluster" // the instance_id of the totals
)

func isBLIS(f *tabular.File) bool {
	return f.Syntax == tabular.JSON && f.Has("instance_id", "ttft_p99_ms") ||
		bytes.Contains(f.Head, []byte(blisBanner)) && bytes.Contains(f.Head, []byte(`"ttft_p99_ms"`))
}

// readBLIS reads a metrics file, or standard output, where each object follows a banner.
func readBLIS(ctx context.Context, f *tabular.File) (runs []*run, err error) {
	if bytes.Contains(f.Head, []byte(blisBanner)) {
		runs, err = readBLISOutput(f.Path)
	} else {
		runs, err = eachRecord(readBLISMetrics)(ctx, f)
	}
	isCluster := func(r *run) bool { return r.settings.Get("instance").Str == blisCluster }
	if slices.ContainsFunc(runs, isCluster) {
		for _, r := range runs {
			if !isCluster(r) {
				r.markSuspect("this is one instance of a cluster, whose totals are another row")
			}
		}
	}
	return runs, err
}

func readBLISOutput(path string) ([]*run, error) {
	text, err := source.ReadAll(path)
	if err != nil {
		return nil, err
	}
	if bytes.Count(text, []byte(blisBanner)) > MaxRuns {
		return nil, source.Errorf(path, 0, "%w", errTooManyRuns)
	}
	var runs []*run
	line := 1
	for i, section := range bytes.Split(text, []byte(blisBanner)) {
		if i > 0 {
			s := jsonscan.Scanner{Text: section}
			if found, err := s.Next(); err != nil || !found {
				return nil, source.Errorf(path, line, "after this banner: %w", cmp.Or(err, jsonscan.ErrCutShort))
			}
			r, err := readBLISMetrics(jsonscan.Record{Path: path, Line: line + source.CountLines(section[:s.Start]), Raw: section[s.Start:s.End]})
			if err != nil {
				return nil, err
			}
			r.line = line
			runs = append(runs, r)
		}
		line += source.CountLines(section)
	}
	return runs, nil
}

type blisRequest struct {
	ID      string `json:"requestID"`
	Arrived number `json:"arrived_at"`
	Input   number `json:"num_prefill_tokens"`
	Output  number `json:"num_decode_tokens"`
	TTFT    number `json:"ttft_ms"`
	E2E     number `json:"e2e_ms"`
}

func readBLISMetrics(record jsonscan.Record) (*run, error) {
	s := new(flatReport)
	if err := record.DecodeBounded(&s.keys); err != nil {
		return nil, err
	}
	spreadNamed := func(measure string) spread {
		return spreadBy(func(statistic string) number { return s.number(measure + "_" + statistic + "_ms") })
	}
	r := &run{simulated: true, detailHint: "; have BLIS write a metrics file"}
	r.settings.Set("instance", table.StringOrNull(take[string](s, "instance_id")))
	p := &r.reported
	*p = report{
		requests: s.number("injected_requests"), completed: s.number("completed_requests"), failed: num(0),
		inputTokens: s.number("total_input_tokens"), outputTokens: s.number("total_output_tokens"),
		durationS: s.number("vllm_estimated_duration_s"), goodput: s.number("goodput_rps"),
		requestsPerS: s.number("responses_per_sec"), tokensPerS: s.number("tokens_per_sec"),
		ttft: spreadNamed("ttft"), tokenGaps: spreadNamed("itl"), endToEnd: spreadNamed("e2e"),
	}
	for _, key := range []string{"still_queued", "still_running", "dropped_unservable", "timed_out_requests"} {
		p.failed.value += s.number(key).value
	}
	p.requests = cmp.Or(p.requests, p.completed.plus(p.failed))
	listed := take[[]blisRequest](s, "requests")
	r.requests = table.Slots[request](len(listed))[:0]
	for i, b := range listed {
		q := request{id: int64(i), label: b.ID, dueS: b.Arrived, input: b.Input, output: b.Output, ttftMs: b.TTFT, e2eMs: b.E2E}
		if b.E2E.value > 0 { // BLIS lists an unfinished request with zeros
			q.status = metrics.OK
		}
		r.add(q)
	}
	if s.err != nil {
		return nil, record.Errorf("%w", s.err)
	}
	if !p.completed.known {
		return nil, record.Errorf(`the report has no "completed_requests"`)
	}
	return r, nil
}

// readBLISReplay reads the results of a replayed trace, which list successes only.
func readBLISReplay(ctx context.Context, f *tabular.File) ([]*run, error) {
	r := &run{simulated: true}
	err := decodeEach(ctx, f, func(b *struct {
		ID     int64  `json:"request_id"`
		TTFT   number `json:"ttft_us"`
		E2E    number `json:"e2e_us"`
		Input  number `json:"input_tokens"`
		Output number `json:"output_tokens"`
	}) error {
		q := request{id: b.ID, status: metrics.OK, input: b.Input, output: b.Output, ttftMs: b.TTFT.per(num(1e3)), e2eMs: b.E2E.per(num(1e3))}
		r.add(q)
		return q.check()
	})
	r.reportFromRequests()
	r.reported.failed = number{}
	return []*run{r}, err
}

// readBLISTrace reads what happened to the requests of a TraceV2 file, whose times are in microseconds.
func readBLISTrace(ctx context.Context, f *tabular.File) ([]*run, error) {
	part, err := trace.Read(ctx, f, "blis", trace.Options{})
	if err != nil {
		return nil, err
	}
	t := part.Table
	need := func(name string, types ...table.Type) *table.Column {
		if spelled, ok := f.Find(name); ok {
			name = spelled
		}
		c, fault := t.Need(name, types...)
		err = cmp.Or(err, fault)
		return c
	}
	ids, statuses := need("id", table.Int), need("status", table.String)
	firsts, lasts := need("first_chunk_time_us", table.Int, table.Float), need("last_chunk_time_us", table.Int, table.Float)
	if err != nil {
		return nil, source.Errorf(f.Path, 0, "%w", err)
	}
	arrivals, inputs, outputs := t.Column("arrival_s").Ints, t.Column("input_tokens"), t.Column("output_tokens")
	r := &run{warnings: part.Warnings}
	for i, arrivalNs := range arrivals {
		sinceDue := func(c *table.Column) number { return numberAt(c, i).minus(num(arrivalNs / 1e3)).per(num(1e3)) }
		q := request{
			id: ids.Ints[i], dueS: num(arrivalNs - arrivals[0]).per(num(1e9)), input: numberAt(inputs, i), output: numberAt(outputs, i),
			ttftMs: sinceDue(firsts), e2eMs: sinceDue(lasts),
		}
		switch status := strings.ToLower(statuses.Value(i).String()); {
		case status == "ok" && lasts.Number(i) > 0:
			q.status = metrics.OK
		case status == "timeout":
			q.status = metrics.Timeout
		case status == "error":
			q.status = metrics.Failed
		}
		if firsts.Number(i) == 0 { // not streamed
			q.ttftMs = number{}
		}
		r.add(q)
	}
	r.reportFromRequests()
	return []*run{r}, nil
}
