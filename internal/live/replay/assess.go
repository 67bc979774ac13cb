package replay

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Rules say how a probe is judged and when it may end early.
type Rules struct {
	SLO   metrics.SLO
	Judge *metrics.Judge
	// Certain ends a probe once it is sure to fail.
	Certain bool
	// Prefix, if positive, ends it when that many requests have given a clear verdict.
	Prefix int
	// MaxLag is the highest p99 send lag of a valid probe.
	MaxLag time.Duration
}

// Assessment is a judged probe.
type Assessment struct {
	search.Observation
	// Row is the results row.
	Row      results.Row
	Warnings []string
	// Date is when the probe was measured, and Reused says that an earlier run did so.
	Date   time.Time
	Reused bool

	load     *Load
	requests []Request // those that the figures cover
	outcomes *metrics.Outcomes
	// tooShort says that a search must take the probe for invalid, although its figures are sound.
	tooShort bool
}

// Assess judges a recording of load, filling in a results row. It
// returns nil for a recording that stopped before these rules could judge it.
func (r Rules) Assess(row results.Row, load *Load, recording *Recording) (*Assessment, error) {
	a := &Assessment{Row: row, Date: recording.Date, load: load, requests: recording.Requests}
	excused := load.outcomes(recording.Requests, load.Len(), recording.Elapsed, true)
	doom := ""
	if recording.Stopped {
		var err error
		doom, err = r.doomed(load, excused, len(a.requests))
		if err != nil {
			return nil, err
		}
		if doom == "" {
			a.Provisional, err = r.settled(load, a.requests)
			if err != nil || !a.Provisional {
				return nil, err
			}
			a.requests = a.requests[:r.Prefix]
		}
	}
	offered := len(a.requests)
	a.outcomes = load.outcomes(a.requests, offered, recording.Elapsed, false)
	a.Row.Figures = a.outcomes.Figures()
	verdict, err := r.Judge.Apply(&a.Row, load.Trace, a.outcomes)
	if err != nil {
		return nil, err
	}
	if doom != "" {
		verdict.Meets = false
		r.Judge.Reject(&a.Row, doom)
	}
	a.Verdict = results.VerdictOf(verdict.Meets)

	sums := sumUp(load, offered, requestsOf(a.requests))
	flaw := sums.flaw(r.MaxLag)
	if flaw == "" && !verdict.Meets && r.SLO.Given() {
		flaw = sums.excess()
	}
	if flaw == "" && !verdict.Meets && doom == "" && sums.lagP99Ms > negligibleLagMs {
		flaw, err = r.blameLag(row, load, a.requests, sums.lagP99Ms)
		if err != nil {
			return nil, err
		}
	}
	if flaw == "" && verdict.Meets {
		flaw, err = r.blameTiming(row, load, a.requests, recording, sums.buffered)
		if err != nil {
			return nil, err
		}
	}
	if flaw == "" && verdict.Meets && !a.Provisional {
		r.sustain(a)
	}
	hidden, err := r.Judge.HiddenMisses(a.Row, load.Trace, a.outcomes)
	if err != nil {
		return nil, err
	}
	a.Row.Doubt(hidden...)
	a.dropUnknownTPOTs()
	if flaw != "" {
		a.Verdict, a.Provisional = results.Invalid, false
		r.Judge.Reject(&a.Row, "invalid: "+flaw)
		a.Warnings = append(a.Warnings, "the probe is invalid: "+flaw)
	}
	r.describe(a, verdict.Met, recording, sums)
	return a, nil
}

// dropUnknownTPOTs leaves out of the figures the TPOT of replies that were buffered or whose tokens nobody counted.
func (a *Assessment) dropUnknownTPOTs() {
	dropped := false
	for i, q := range a.requests {
		if q.buffered() || q.Estimated && float64(q.OutputTokens) < deliveredShare*float64(a.load.outputTokens[i]) {
			a.outcomes.TPOT[i], dropped = math.NaN(), true
		}
	}
	if dropped {
		a.Row.Figures = a.outcomes.Figures()
	}
}

// outcomes returns n outcomes, of which the first are the given requests.
func (l *Load) outcomes(requests []Request, n int, now time.Duration, excused bool) *metrics.Outcomes {
	o := metrics.NewOutcomes(n)
	for i := range requests {
		requests[i].record(o, i, l.outputTokens[i], now, excused)
	}
	return o
}

// describe adds the cells and warnings that only a measurement has.
func (r Rules) describe(a *Assessment, met int, recording *Recording, s sums) {
	warnf := func(format string, args ...any) { a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...)) }
	offered := len(a.requests)
	if r.SLO.Given() || a.Verdict == results.Invalid {
		a.Row.Verdict = a.Verdict
	}
	if a.tooShort {
		a.Row.Verdict = results.TooShort
	}
	a.Row.PrefixHitRatio = results.Number(float64(s.cached) / float64(s.cacheable))
	m := &results.Measurement{
		Partial: results.Flag(recording.Stopped), Provisional: results.Flag(a.Provisional),
		PlannedRequests: results.Count(recording.Planned), OverlongRequests: results.Count(a.load.Overlong), ShortReplies: results.Count(s.short),
		TokensEstimated: results.Flag(s.estimated > 0), SendLagP99Ms: results.Number(s.lagP99Ms),
		ServerTimeS: results.Number(recording.Elapsed.Seconds()), Date: recording.Date.Format(time.RFC3339),
		Suspect: results.Flag(a.Row.Verdict == results.Invalid),
	}
	a.Row.Measurement = m
	tooFew := false
	if r.SLO.Request != "" {
		low, high := metrics.Interval(met, offered)
		tooFew = a.Verdict == results.Pass && low < r.SLO.Attainment
		m.Interval = &results.Interval{Low: results.Number(low), High: results.Number(high), Established: results.Flag(a.Verdict == results.Pass && !tooFew)}
		if tooFew {
			warnf("it passed on too few requests to establish attainment %g: %d of %d shows only %.3f or more, at %g%% confidence",
				r.SLO.Attainment, met, offered, low, 100*metrics.Confidence)
		}
	}

	switch {
	case a.tooShort:
		a.Row.Doubt(results.Caveatf(results.ShortTrace, "its trace is too short to tell whether it keeps up"))
	case a.Verdict == results.Invalid:
		a.Row.Doubt(results.Caveatf(results.InvalidProbe, "its probe is invalid"))
	case a.Provisional:
		a.Row.Doubt(results.Caveatf(results.Provisional, "its verdict is provisional, from the start of the trace only"))
	case tooFew:
		a.Row.Doubt(results.Caveatf(results.FewRequests, "it passed on too few requests to establish its attainment"))
	}
	switch {
	case a.Provisional:
		warnf("the verdict is provisional: it and the figures cover only the first %d of %d requests", offered, recording.Planned)
	case recording.Stopped:
		warnf("the probe stopped early, so its figures are partial: they cover the first %d of %d requests", offered, recording.Planned)
	}
	if s.failed > 0 {
		warnf("%d of %d requests failed, the first with: %s", s.failed, offered, s.firstError)
	}
	if s.short > 0 && a.Verdict != results.Invalid {
		warnf("%d replies were shorter than asked", s.short)
	}
	if excess := s.excess(); excess != "" && a.Verdict != results.Invalid {
		warnf("%s", excess)
	}
	if s.buffered > 0 && a.Verdict != results.Invalid {
		warnf("the tokens of %d replies came all at once, as through a proxy that buffers, so they have no TPOT", s.buffered)
	}
	if s.estimated > 0 {
		warnf("%d replies came without usage, so each of their chunks is counted as a token", s.estimated)
	}
}

// Steer gives a valid probe the forecast that follows from its outcomes.
func (a *Assessment) Steer(ctx context.Context, forecast Forecaster) (err error) {
	if forecast != nil && a.Verdict != results.Invalid {
		a.Forecast, err = forecast(ctx, a.load.Trace, a.outcomes)
	}
	return err
}

// Forecaster says at what load the peak is expected, given the outcomes of the first requests of a trace.
type Forecaster func(ctx context.Context, offered *table.Table, measured *metrics.Outcomes) (float64, error)

// Requests returns the outcomes table, with each request's raw times in seconds from the probe's start.
func (a *Assessment) Requests(config string) *table.Table {
	n := len(a.requests)
	column := func(name string, typ table.Type, cell func(*Request) (table.Value, bool)) *table.Column {
		var b table.ColumnBuilder
		for i := range a.requests {
			v, known := cell(&a.requests[i])
			if !known {
				v = table.NullOf(typ)
			}
			_ = b.Append(v) // values of one type cannot clash
		}
		return b.Column(name)
	}
	seconds := func(name string, at func(*Request) time.Duration) *table.Column {
		return column(name, table.Float, func(q *Request) (table.Value, bool) { return table.FloatValue(at(q).Seconds()), at(q) != Never })
	}
	return a.outcomes.Table(a.load.Trace.Head(n), config).With(
		seconds("due_s", func(q *Request) time.Duration { return q.Due }),
		seconds("sent_s", func(q *Request) time.Duration { return q.Sent }),
		seconds("first_token_s", func(q *Request) time.Duration { return q.FirstToken }),
		seconds("last_token_s", func(q *Request) time.Duration { return q.LastToken }),
		column("max_gap_ms", table.Float, func(q *Request) (table.Value, bool) {
			return table.FloatValue(metrics.Milliseconds(q.MaxGap)), q.LastToken > q.FirstToken
		}),
		column("delivered_input_tokens", table.Int, func(q *Request) (table.Value, bool) {
			return table.IntValue(q.PromptTokens), q.PromptTokens > 0
		}),
		column("delivered_output_tokens", table.Int, func(q *Request) (table.Value, bool) {
			return table.IntValue(q.OutputTokens), q.Status == metrics.OK
		}),
		column("cached_tokens", table.Int, func(q *Request) (table.Value, bool) {
			return table.IntValue(q.CachedTokens), q.CachedTokens >= 0
		}),
		column("tokens_estimated", table.Bool, func(q *Request) (table.Value, bool) {
			return table.BoolValue(q.Estimated), q.Status == metrics.OK
		}),
		column("error", table.String, func(q *Request) (table.Value, bool) { return table.StringValue(q.Error), q.Error != "" }),
	)
}
