package benchmarks

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/results"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// A run is one config under one load, as a tool recorded it.
type run struct {
	line      int    // where the file has it, or 0
	config    string // by default, the file's name
	model     string
	simulated bool
	settings  table.Record // what else the file says of the config and the load
	extra     table.Record // figures that only this tool has

	reported report
	// impliedUnit is the unit in which the latencies were read, if the file does not state one.
	impliedUnit time.Duration
	// tpotIsOurs says that the reported TPOT is (E2E - TTFT) / (output tokens - 1).
	tpotIsOurs bool
	// cutOff counts the requests that the tool stopped because its time was up. They are not failures.
	cutOff int

	// requests may be none, a sample or all.
	requests   []request
	detailHint string // ends the error for a run that has none
	// unloaded, if set, gives the latencies that slowdowns divide by.
	unloaded func(request) (ttftS, tpotS, e2eS float64)

	suspect  bool
	caveats  []results.Caveat // on this run
	warnings []string         // on the tool or the file
}

// A report holds a tool's own figures, with latencies in milliseconds.
type report struct {
	requests, completed, failed     number
	inputTokens, outputTokens       number // summed over the completed requests
	durationS, rate, concurrency    number
	requestsPerS, tokensPerS        number
	goodput                         number // requests a second within the tool's own SLO
	ttft, tpot, tokenGaps, endToEnd spread
}

// A spread has a figure for each of the statistics.
type spread [5]number

func statistics() [len(spread{})]string { return [...]string{"mean", "p50", "p90", "p95", "p99"} }

func (s spread) mean() number { return s[0] }

func (s spread) times(factor float64) spread {
	for i := range s {
		s[i] = s[i].times(factor)
	}
	return s
}

// spreadBy looks each statistic up by its name.
func spreadBy(figure func(statistic string) number) (s spread) {
	for i, statistic := range statistics() {
		s[i] = figure(statistic)
	}
	return s
}

// spreadOf reorders values.
func spreadOf(values []float64) spread {
	s := spread{num(stats.Mean(values))}
	for i, q := range stats.Quantiles(values, 0.5, 0.9, 0.95, 0.99) {
		s[i+1] = num(q)
	}
	return s
}

// A request's latencies run from when it was due, where the tool records that.
type request struct {
	id            int64
	label         string // the id, if the tool's are text
	status        metrics.Status
	dueS          number
	input, output number
	ttftMs, e2eMs number
	reportedTPOT  number
}

func (r *run) add(q request) { r.requests = table.Push(r.requests, q) }

// caveat notes what a reader of the run's figures should know.
func (r *run) caveat(format string, args ...any) {
	r.caveats = append(r.caveats, results.Caveatf(results.Imported, format, args...))
}

// markSuspect adds a caveat that keeps the run from being chosen.
func (r *run) markSuspect(format string, args ...any) {
	r.suspect = true
	r.caveat(format, args...)
}

func (r *run) warn(warning string) {
	if !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

// maxLateS is how late a client may send on average. A punctual one is a millisecond or two late.
const maxLateS = 0.1

// noteLateness is for a run whose latencies start when a request was sent rather than due.
func (r *run) noteLateness(meanS number) {
	if meanS.value > maxLateS {
		r.markSuspect("the client sent requests %.3g s late on average, which the latencies leave out", meanS.value)
	}
}

// reportFromRequests gives a log of requests the report that its tool would: one of the successes.
func (r *run) reportFromRequests() {
	var ttft, tpot, e2e []float64
	keep := func(values *[]float64, n number) {
		if n.known {
			*values = table.Push(*values, n.value)
		}
	}
	completed, input, output := 0, num(0), num(0)
	for _, q := range r.requests {
		if q.status == metrics.OK {
			completed, input, output = completed+1, input.plus(q.input), output.plus(q.output)
			keep(&ttft, q.ttftMs)
			keep(&tpot, q.reportedTPOT)
			keep(&e2e, q.e2eMs)
		}
	}
	r.reported = report{
		requests: num(len(r.requests)), completed: num(completed), failed: num(len(r.requests) - completed),
		inputTokens: input, outputTokens: output,
		ttft: spreadOf(ttft), tpot: spreadOf(tpot), endToEnd: spreadOf(e2e),
	}
}

// check refuses figures that no run can have, and fails the requests that succeeded in name only.
func (r *run) check() error {
	p := &r.reported
	if p.requests.known && p.completed.value+max(p.failed.value, 0) > p.requests.value {
		return fmt.Errorf("more requests completed or failed than the %v offered", p.requests.value)
	}
	for _, count := range []number{p.requests, p.completed, p.failed, p.inputTokens, p.outputTokens, p.concurrency} {
		if !count.isCount() {
			return fmt.Errorf("%v is no count of requests or tokens", count.value)
		}
	}
	empty, unstreamed := 0, 0
	for i := range r.requests {
		q := &r.requests[i]
		if q.status == metrics.OK && q.output == num(0) {
			q.status = metrics.Failed
			empty++
		}
		if q.status == metrics.OK && !q.ttftMs.known {
			unstreamed++
		}
		if err := q.check(); err != nil {
			return fmt.Errorf("id %s: %w", cmp.Or(q.label, fmt.Sprint(q.id)), err)
		}
	}
	if unstreamed > 0 {
		r.caveat("%d completed requests have no TTFT, and so no TPOT", unstreamed)
	}
	if empty > 0 {
		r.markSuspect("%d requests that the tool calls completed have no output, and count as failed", empty)
		r.warn("requests that the tool calls completed but that have no output count as failed")
	}
	return nil
}

func (q *request) check() error {
	switch {
	case !q.input.isCount() || !q.output.isCount():
		return errors.New("the request has a length that is no count of tokens")
	case math.IsInf(q.dueS.value, 0):
		return errors.New("the request has an infinite start time")
	case q.status != metrics.OK, q.output == num(0):
		return nil
	case !q.e2eMs.known:
		return errors.New("the request succeeded, but has no latency")
	case q.ttftMs.value < 0 || q.e2eMs.value < 0 || math.IsInf(q.e2eMs.value, 0):
		return errors.New("the request has a negative or infinite latency")
	case q.ttftMs.value > q.e2eMs.value+roundingMs:
		return errors.New("the request ends before its first token")
	}
	return nil
}

// roundingMs allows for tools that round TTFT and E2E separately.
const roundingMs = 0.01

// outcomes hands requests to the metrics package.
func (r *run) outcomes(requests []request) *metrics.Outcomes {
	o := metrics.NewOutcomes(len(requests))
	if r.unloaded != nil {
		o.Baseline = &metrics.Latencies{}
	}
	for i, q := range requests {
		if q.status == metrics.OK {
			o.CompleteMs(i, q.dueS.float(), q.ttftMs.float(), max(q.e2eMs.value, q.ttftMs.value), int64(q.output.value))
		} else {
			o.Miss(i, q.dueS.float(), q.status)
		}
		if b := o.Baseline; b != nil {
			ttft, tpot, e2e := r.unloaded(q)
			b.TTFT, b.TPOT, b.E2E = append(b.TTFT, ttft*1e3), append(b.TPOT, tpot*1e3), append(b.E2E, e2e*1e3)
		}
	}
	return o
}

// outcomesTable returns the requests in order of arrival, from 0; those without a time come last.
func (r *run) outcomesTable() *table.Table {
	arrival := func(q request) float64 { return cmp.Or(q.dueS, num(math.Inf(1))).value }
	slices.SortStableFunc(r.requests, func(a, b request) int { return cmp.Compare(arrival(a), arrival(b)) })
	first := r.requests[0]
	t := table.New(
		r.ids(),
		r.floats("arrival_s", func(q *request) number { return q.dueS.minus(first.dueS) }),
		r.counts("input_tokens", func(q *request) number { return q.input }),
		r.counts("output_tokens", func(q *request) number { return q.output }),
	)
	if r.model != "" {
		t = t.With(table.Repeat("model", table.StringValue(r.model), t.Len()))
	}
	t = r.outcomes(r.requests).Table(t, r.config)
	if slices.ContainsFunc(r.requests, func(q request) bool { return q.reportedTPOT.known }) {
		t = t.With(r.floats("reported_tpot_ms", func(q *request) number { return q.reportedTPOT }))
	}
	if !r.hasEveryRequest() {
		r.warn("the file holds only a sample of the run's requests")
	}
	return t
}

// ids returns the requests' labels if the first has one, and otherwise their numbers.
func (r *run) ids() *table.Column {
	if r.requests[0].label != "" {
		return table.NewStrings("id", each(r.requests, func(q *request) string { return q.label }))
	}
	return table.NewInts("id", each(r.requests, func(q *request) int64 { return q.id }))
}

func (r *run) floats(name string, figure func(*request) number) *table.Column {
	return table.NewFloats(name, each(r.requests, func(q *request) float64 { return figure(q).value })).WithNulls(r.missing(figure))
}

func (r *run) counts(name string, figure func(*request) number) *table.Column {
	return table.NewInts(name, each(r.requests, func(q *request) int64 { return int64(figure(q).value) })).WithNulls(r.missing(figure))
}

// missing marks the requests that lack a figure, or is nil if none does.
func (r *run) missing(figure func(*request) number) []bool {
	if marks := each(r.requests, func(q *request) bool { return math.IsNaN(figure(q).float()) }); slices.Contains(marks, true) {
		return marks
	}
	return nil
}

func each[T any](requests []request, value func(*request) T) []T {
	values := table.Slots[T](len(requests))
	for i := range requests {
		values[i] = value(&requests[i])
	}
	return values
}

func (r *run) hasEveryRequest() bool {
	return len(r.requests) > 0 && float64(len(r.requests)) >= cmp.Or(r.reported.requests, r.reported.completed).value
}
