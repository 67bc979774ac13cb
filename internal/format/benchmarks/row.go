package benchmarks

import (
	"cmp"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// row returns the run in the results shape. Our figures come from its requests
// if the file has them all, and otherwise from the tool's report.
func (r *run) row(format, file string, record int) table.Record {
	origin := results.Measured
	if r.simulated {
		origin = results.Simulated
	}
	p := &r.reported
	row := make(table.Record, 0, 96)
	row.Set("config", table.StringValue(r.config))
	row.Set("model", table.StringOrNull(r.model))
	row.Set(results.SourceColumn, table.StringValue(string(origin)))
	row.Set("rate", p.rate.floatCell())
	row.Set("concurrency", p.concurrency.intCell())
	settingsAt := len(row)

	fromRequests := r.hasEveryRequest()
	var figures results.Figures
	if fromRequests {
		figures = r.figuresFromRequests()
	} else {
		figures = r.figuresFromReport()
	}
	r.setRates(&figures)
	row = slices.Concat(row, figures.Record(), r.extra)
	if figures.Completed == results.Count(0) {
		r.markSuspect("no request completed")
	}
	row.Set("successes_only", table.BoolValue(!fromRequests || !figures.Failed.Known))
	row.Set(results.SuspectColumn, table.BoolValue(r.suspect))
	row = append(row, results.CaveatCells(r.caveats)...)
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

func (r *run) figuresFromRequests() results.Figures {
	counted := r.requests
	if r.cutOff > 0 {
		counted = slices.DeleteFunc(slices.Clone(counted), func(q request) bool { return q.status == metrics.Unfinished })
	}
	f := r.outcomes(counted).Figures()
	f.Requests = results.Count(len(r.requests))
	if !r.reported.failed.known && f.Failed.Value == 0 { // the tool lists successes only
		f.Failed.Known = false
	}
	if !r.reported.outputTokens.known && f.Completed.Value > 0 {
		f.OutputTokensPerS.Known = false
	}
	return f
}

func (n number) figure() results.Maybe[float64] { return results.Number(n.floatCell().Number()) }

func (n number) count() results.Maybe[int64] {
	cell := n.intCell()
	return results.Maybe[int64]{Value: cell.Int, Known: cell.Valid}
}

// distribution leaves out zeros, which tools write where they had nothing to measure.
func (s spread) distribution() (d results.Distribution, hasZero bool) {
	for i := range s {
		if s[i].known && s[i].value <= 0 {
			s[i], hasZero = number{}, true
		}
	}
	d.Mean = s[0].figure()
	for i := range d.Percentiles {
		d.Percentiles[i] = s[1+i].figure()
	}
	return d, hasZero
}

func (r *run) figuresFromReport() results.Figures {
	p := &r.reported
	f := results.Figures{
		Requests: p.requests.count(), Completed: p.completed.count(),
		Failed:       cmp.Or(p.requests.minus(p.completed).minus(num(r.cutOff)), p.failed).count(),
		RequestsPerS: p.requestsPerS.figure(), OutputTokensPerS: p.tokensPerS.figure(),
	}
	var zeroTTFT, zeroE2E bool
	f.TTFT, zeroTTFT = p.ttft.distribution()
	f.E2E, zeroE2E = p.endToEnd.distribution()
	if r.tpotIsOurs {
		f.TPOT, _ = p.tpot.distribution()
	}
	switch {
	case p.completed == num(0):
	case p.outputTokens == num(0):
		r.markSuspect("the completed requests have no output")
	case zeroTTFT || zeroE2E:
		r.markSuspect("a latency of 0 is reported, which means that it was not measured")
	}
	if f.Failed.Value > 0 {
		r.caveat("the latencies leave out %d failed requests", f.Failed.Value)
	}
	r.warn("the latencies of an imported summary cover successful requests only")
	return f
}

// setRates derives what follows from the counts, however they were found.
func (r *run) setRates(f *results.Figures) {
	count := func(n results.Maybe[int64]) number { return number{value: float64(n.Value), known: n.Known} }
	f.FailureRate = count(f.Failed).per(count(f.Requests)).figure()
	// Tools differ in how they average throughput, but agree on the run's length.
	if p := &r.reported; p.durationS.value > 0 {
		f.RequestsPerS = cmp.Or(count(f.Completed).per(p.durationS), p.requestsPerS).figure()
		f.OutputTokensPerS = cmp.Or(p.outputTokens.per(p.durationS), p.tokensPerS).figure()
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
