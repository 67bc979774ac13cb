package results

import (
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The columns that are read from whole tables, where a Row for each would be too slow.
const (
	SourceColumn         = "source"
	RequestsColumn       = "requests"
	CompletedColumn      = "completed"
	FailureRateColumn    = "failure_rate"
	AttainmentColumn     = "attainment"
	MeetsColumn          = "meets_slo"
	ConfidenceColumn     = "confidence"
	MarginColumn         = "slo_margin"
	ErrorBasisColumn     = "error_basis"
	PrunedColumn         = "pruned"
	CandidatesColumn     = "candidates"
	MeanReplicasColumn   = "mean_replicas"
	PeakReplicasColumn   = "peak_replicas"
	TraceModelColumn     = "trace_model"
	PeakLoadColumn       = "peak_load"
	SLOColumn            = "slo_spec"
	ReasonColumn         = "reason"
	CaveatColumn         = "caveat"
	CaveatCodesColumn    = "caveat_codes"
	SuspectColumn        = "suspect"
	PrefixFractionColumn = "prefix_fraction"
)

// Role says what a column is for.
type Role uint8

// The roles.
const (
	// Foreign is a column that is no part of a results row: a config's, or a user's.
	Foreign Role = iota
	// Latency and Quality figures both get worse with load.
	Latency
	Quality
	// Volume is a count or a throughput.
	Volume
	// Judged columns give a verdict.
	Judged
	// Provenance says how the figures came about.
	Provenance
	// Searched columns come from a rate search.
	Searched
	// Usage is what a run paid for.
	Usage
)

// cell is a field of a row, seen as a value.
type cell interface {
	get() table.Value
	set(table.Value)
}

type visitor func(name string, role Role, c cell)

// each visits the row's columns in order. It is the only list of them.
func (r *Row) each(visit visitor) {
	visit(SourceColumn, Provenance, text(&r.Source))
	r.Figures.each(visit)
	visit("prefix_hit_ratio", Volume, &r.PrefixHitRatio)
	if s := r.Simulation; s != nil {
		visit("preemptions", Volume, &s.Preemptions)
		visit("gpu_hours", Usage, &s.GPUHours)
		visit(MeanReplicasColumn, Usage, &s.MeanReplicas)
		visit(PeakReplicasColumn, Usage, &s.PeakReplicas)
		visit(TraceModelColumn, Provenance, text(&s.TraceModel))
	}
	if j := r.Judgement; j != nil {
		visit(AttainmentColumn, Quality, &j.Attainment)
		visit(MeetsColumn, Judged, &j.Meets)
	}
	if s := r.Simulation; s != nil && r.Judgement != nil {
		visit(ConfidenceColumn, Judged, &s.Confidence)
		visit(MarginColumn, Judged, &s.Margin)
		visit(ErrorBasisColumn, Provenance, text(&s.ErrorBasis))
		if s.Pruned.Known {
			visit(PrunedColumn, Provenance, &s.Pruned)
		}
	}
	if c := r.Cheapest; c != nil {
		visit(CandidatesColumn, Provenance, &c.Candidates)
		visit("proven", Provenance, &c.Proven)
		visit("binding_limit", Judged, text(&c.Limit))
	}
	visit(ReasonColumn, Judged, text(&r.Reason))
	texts, codes := joinCaveats(r.Caveats)
	visit(CaveatColumn, Judged, text(&texts))
	visit(CaveatCodesColumn, Judged, text(&codes))
	if r.Caveats == nil {
		r.Caveats = SplitCaveats(texts, codes)
	}
	if r.Measurement != nil || r.Probe != nil {
		visit("verdict", Judged, text(&r.Verdict))
	}
	if m := r.Measurement; m != nil {
		m.each(visit)
	}
	if p := r.Probe; p != nil {
		visit("load", Searched, &p.Load)
		visit("threshold", Searched, &p.Threshold)
		visit("speedup", Searched, &p.Speedup)
		visit("offered_per_s", Searched, &p.OfferedPerS)
	}
	if p := r.Peak; p != nil {
		visit("peak", Searched, text(&p.Finding))
		visit(PeakLoadColumn, Searched, &p.Load)
		visit("peak_requests_per_s", Searched, &p.RequestsPerS)
		visit("failing_requests_per_s", Searched, &p.FailingRequestsPerS)
		visit("contradiction", Searched, &p.Contradiction)
		visit("probes", Searched, &p.Probes)
	}
	if r.PrefixFraction.Known {
		visit(PrefixFractionColumn, Provenance, &r.PrefixFraction)
	}
	if j := r.Judgement; j != nil {
		visit(SLOColumn, Provenance, text(&j.SLO))
	}
}

func (f *Figures) each(visit visitor) {
	visit(RequestsColumn, Volume, &f.Requests)
	visit(CompletedColumn, Volume, &f.Completed)
	visit("failed", Quality, &f.Failed)
	visit(FailureRateColumn, Quality, &f.FailureRate)
	visit("requests_per_s", Volume, &f.RequestsPerS)
	visit("output_tokens_per_s", Volume, &f.OutputTokensPerS)
	f.Latencies.each("_ms", visit)
	if f.Slowdowns != nil {
		f.Slowdowns.each("_slowdown", visit)
	}
}

func (l *Latencies) each(unit string, visit visitor) {
	l.TTFT.each("ttft"+unit, visit)
	l.TPOT.each("tpot"+unit, visit)
	l.E2E.each("e2e"+unit, visit)
}

// PercentileSuffixes end the names of the columns of [Percentiles].
func PercentileSuffixes() [4]string { return [...]string{"_p50", "_p90", "_p95", "_p99"} }

func (d *Distribution) each(measure string, visit visitor) {
	visit(measure+"_mean", Latency, &d.Mean)
	for i, suffix := range PercentileSuffixes() {
		visit(measure+suffix, Latency, &d.Percentiles[i])
	}
}

func (m *Measurement) each(visit visitor) {
	if i := m.Interval; i != nil {
		visit("attainment_low", Quality, &i.Low)
		visit("attainment_high", Quality, &i.High)
		visit("established", Judged, &i.Established)
	}
	visit("partial", Provenance, &m.Partial)
	visit("provisional", Provenance, &m.Provisional)
	visit("planned_requests", Volume, &m.PlannedRequests)
	visit("overlong_requests", Volume, &m.OverlongRequests)
	visit("short_replies", Volume, &m.ShortReplies)
	visit("tokens_estimated", Provenance, &m.TokensEstimated)
	visit("send_lag_ms_p99", Provenance, &m.SendLagP99Ms)
	visit("server_time_s", Provenance, &m.ServerTimeS)
	visit("measured_at", Provenance, text(&m.Date))
	visit(SuspectColumn, Judged, &m.Suspect)
	visit("probe", Provenance, &m.Number)
}

// RoleOf says what a column of a results table is for.
func RoleOf(column string) Role { return roles()[column] }

// IsCount reports whether a column grows with the length of the trace.
func IsCount(column string) bool {
	return slices.Contains([]string{RequestsColumn, CompletedColumn, "failed", "preemptions"}, column)
}

var roles = sync.OnceValue(func() map[string]Role {
	byName := map[string]Role{}
	all := withParts(func(string) bool { return true })
	all.each(func(name string, role Role, _ cell) { byName[name] = role })
	return byName
})

// withParts returns an empty row with each part that has its telling column.
func withParts(has func(column string) bool) Row {
	var r Row
	if has("ttft_slowdown_mean") {
		r.Slowdowns = &Latencies{}
	}
	if has("preemptions") {
		r.Simulation = &Simulation{Pruned: Maybe[bool]{Known: has(PrunedColumn)}}
	}
	if has(MeetsColumn) {
		r.Judgement = &Judgement{}
	}
	if has("partial") || has(SuspectColumn) {
		r.Measurement = &Measurement{}
		if has("established") {
			r.Measurement.Interval = &Interval{}
		}
	}
	if has("offered_per_s") {
		r.Probe = &Probe{}
	}
	if has(PeakLoadColumn) {
		r.Peak = &Peak{}
	}
	if has(CandidatesColumn) && has("binding_limit") {
		r.Cheapest = &Cheapest{}
	}
	r.PrefixFraction.Known = has(PrefixFractionColumn)
	return r
}

func (m *Maybe[T]) get() table.Value {
	var v table.Value
	switch value := any(&m.Value).(type) {
	case *int64:
		v = table.IntValue(*value)
	case *float64:
		v = table.FloatValue(*value)
	case *bool:
		v = table.BoolValue(*value)
	}
	if !m.Known {
		return table.NullOf(v.Type)
	}
	return v
}

// set takes a value of another type for null.
func (m *Maybe[T]) set(v table.Value) {
	switch figure := any(m).(type) {
	case *Maybe[int64]:
		number := Number(v.Number())
		*figure = Maybe[int64]{int64(number.Value), number.Known}
	case *Maybe[float64]:
		*figure = Number(v.Number())
	case *Maybe[bool]:
		*figure = Maybe[bool]{v.Bool, v.Valid && v.Type == table.Bool}
	}
}

// textCell is null if the text is empty.
type textCell[T ~string] struct{ field *T }

func text[T ~string](field *T) cell { return textCell[T]{field} }

func (c textCell[T]) get() table.Value  { return table.StringOrNull(string(*c.field)) }
func (c textCell[T]) set(v table.Value) { *c.field = T(v.Str) }
