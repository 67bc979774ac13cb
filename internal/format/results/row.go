package results

import (
	"cmp"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// row returns the run in the results shape. Our figures come from its requests
// if the file has them all, and otherwise from the tool's report.
func (r *run) row(format, file string, record int) table.Record {
	origin := metrics.Measured
	if r.simulated {
		origin = metrics.Simulated
	}
	p := &r.reported
	row := make(table.Record, 0, 96)
	row.Set("config", table.StringValue(r.config))
	row.Set("model", table.StringOrNull(r.model))
	row.Set("source", table.StringValue(origin))
	row.Set("rate", p.rate.floatCell())
	row.Set("concurrency", p.concurrency.intCell())
	settingsAt := len(row)

	fromRequests := r.hasEveryRequest()
	if fromRequests {
		r.figuresFromRequests(&row)
	} else {
		r.figuresFromReport(&row)
	}
	r.setCounts(&row)
	row = append(row, r.extra...)
	if row.Get("completed").Number() == 0 {
		r.markSuspect("no request completed")
	}
	row.Set("successes_only", table.BoolValue(!fromRequests || !row.Get("failed").Valid))
	row.Set("suspect", table.BoolValue(r.suspect))
	row.Set("caveat", table.StringOrNull(strings.Join(r.caveats, "; ")))
	row.Set("format", table.StringValue(format))
	row.Set("file", table.StringValue(file))
	row.Set("record", table.IntValue(record))
	row = p.appendTo(row)

	// A setting gives way to a column of ours.
	settings := slices.Clone(r.settings)
	for i, setting := range settings {
		if slices.ContainsFunc(row, func(c table.Cell) bool { return c.Name == setting.Name }) {
			settings[i].Name = "file_" + setting.Name
		}
	}
	return slices.Insert(row, settingsAt, settings...)
}

func (r *run) figuresFromRequests(row *table.Record) {
	counted := r.requests
	if r.cutOff > 0 {
		counted = slices.DeleteFunc(slices.Clone(counted), func(q request) bool { return q.status == metrics.Unfinished })
	}
	r.outcomes(counted).Summarize(row)
	row.Set("requests", table.IntValue(len(r.requests)))
	if !r.reported.failed.known && row.Get("failed").Int == 0 { // the tool lists successes only
		row.Set("failed", table.NullOf(table.Int))
	}
	if r.reported.outputTokens.known || row.Get("completed").Int == 0 {
		return
	}
	row.Set("output_tokens_per_s", table.NullOf(table.Float))
}

func (r *run) figuresFromReport(row *table.Record) {
	p := &r.reported
	metrics.NewOutcomes(0).Summarize(row) // for the order of the columns
	row.Set("requests", p.requests.intCell())
	row.Set("completed", p.completed.intCell())
	row.Set("failed", cmp.Or(p.requests.minus(p.completed).minus(num(r.cutOff)), p.failed).intCell())
	row.Set("requests_per_s", p.requestsPerS.floatCell())
	row.Set("output_tokens_per_s", p.tokensPerS.floatCell())

	// Tools write a zero where they had nothing to measure.
	set := func(measure string, s spread) (hasZero bool) {
		for i, statistic := range statistics() {
			if s[i].known && s[i].value <= 0 {
				s[i], hasZero = number{}, true
			}
			row.Set(measure+"_ms_"+statistic, s[i].floatCell())
		}
		return hasZero
	}
	zeroTTFT, zeroE2E := set("ttft", p.ttft), set("e2e", p.endToEnd)
	if r.tpotIsOurs {
		set("tpot", p.tpot)
	} else {
		set("tpot", spread{})
	}
	switch {
	case p.completed == num(0):
	case p.outputTokens == num(0):
		r.markSuspect("the completed requests have no output")
	case zeroTTFT || zeroE2E:
		r.markSuspect("a latency of 0 is reported, which means that it was not measured")
	}
	if failed := row.Get("failed"); failed.Int > 0 {
		r.caveat("the latencies leave out %d failed requests", failed.Int)
	}
	r.warn("the latencies of an imported summary cover successful requests only")
}

// setCounts derives what follows from the counts, however they were found.
func (r *run) setCounts(row *table.Record) {
	count := func(name string) number { return num(row.Get(name).Number()) }
	row.Set("failure_rate", count("failed").per(count("requests")).floatCell())
	// Tools differ in how they average throughput, but agree on the run's length.
	if p := &r.reported; p.durationS.value > 0 {
		row.Set("requests_per_s", cmp.Or(count("completed").per(p.durationS), p.requestsPerS).floatCell())
		row.Set("output_tokens_per_s", cmp.Or(p.outputTokens.per(p.durationS), p.tokensPerS).floatCell())
	}
}

// appendTo adds the reported_* columns.
func (p *report) appendTo(row table.Record) table.Record {
	row = append(row, table.Record{
		{Name: "reported_rows", Value: p.requests.intCell()},
		{Name: "reported_completed", Value: p.completed.intCell()},
		{Name: "reported_failed", Value: p.failed.intCell()},
		{Name: "reported_duration_s", Value: p.durationS.floatCell()},
		{Name: "reported_input_sum", Value: p.inputTokens.intCell()},
		{Name: "reported_output_sum", Value: p.outputTokens.intCell()},
		{Name: "reported_request_rate", Value: p.rate.floatCell()},
		{Name: "reported_max_concurrency", Value: p.concurrency.intCell()},
		{Name: "reported_requests_per_s", Value: p.requestsPerS.floatCell()},
		{Name: "reported_output_tokens_per_s", Value: p.tokensPerS.floatCell()},
		{Name: "reported_goodput_per_s", Value: p.goodput.floatCell()},
	}...)
	for m, s := range []spread{p.ttft, p.tpot, p.tokenGaps, p.endToEnd} {
		measure := [...]string{"ttft", "tpot", "itl", "e2e"}[m]
		for i, statistic := range statistics() {
			row = append(row, table.Cell{Name: "reported_" + measure + "_" + statistic + "_ms", Value: s[i].floatCell()})
		}
	}
	return row
}
