// Package results defines the results row: what one config did under one load, simulated or measured.
//
// Inside the domain a row is a [Row]. columns.go names its fields as columns, once, and everything
// that converts a row or asks what a column is for follows from that list.
package results

import (
	"math"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Maybe is a figure that can be missing. The zero Maybe is null.
type Maybe[T int64 | float64 | bool] struct {
	Value T
	Known bool
}

// Number is unknown for NaN.
func Number(v float64) Maybe[float64] {
	if math.IsNaN(v) {
		return Maybe[float64]{}
	}
	return Maybe[float64]{v, true}
}

// Count returns a known count.
func Count[T ~int | ~int64](n T) Maybe[int64] { return Maybe[int64]{int64(n), true} }

// Flag returns a known truth value.
func Flag(v bool) Maybe[bool] { return Maybe[bool]{v, true} }

// Or returns the figure, or the fallback if it is missing.
func (m Maybe[T]) Or(fallback T) T {
	if m.Known {
		return m.Value
	}
	return fallback
}

// Source says where a row's figures come from.
type Source string

// The sources.
const (
	Simulated Source = "simulated"
	Measured  Source = "measured"
)

// Verdict is how a probe ended.
type Verdict string

// The verdicts. An invalid probe says nothing about the server: the client fell
// behind, or the server did less work than it was asked to.
const (
	Pass    Verdict = "pass"
	Fail    Verdict = "fail"
	Invalid Verdict = "invalid"
	// TooShort is for a sound measurement of a trace that is too short to speak for traffic that goes on.
	TooShort Verdict = "inconclusive"
)

// VerdictOf returns Pass or Fail.
func VerdictOf(meetsSLO bool) Verdict {
	if meetsSLO {
		return Pass
	}
	return Fail
}

// Finding says how much a rate search established.
type Finding string

// The findings.
const (
	// NoneFeasible means that the lowest load tried failed.
	NoneFeasible Finding = "none feasible"
	// Bracket means that the peak lies between a passing and a failing load.
	Bracket Finding = "bracket"
	// AtLeast means that no valid probe failed, so the peak has only a lower bound.
	AtLeast Finding = "at least"
	// Inconclusive means that invalid probes hid whether any load passes.
	Inconclusive Finding = "inconclusive"
)

// Row is one config under one load. A part that is nil has no columns. Copies of a Row share its
// parts, so replace a part instead of changing it.
type Row struct {
	// Config has the cells of the config, with its labels.
	Config table.Record
	Source Source
	Figures
	PrefixHitRatio Maybe[float64]
	Simulation     *Simulation
	Judgement      *Judgement
	// Reason says why the config cannot run, or misses the SLO.
	Reason  string
	Caveats []Caveat
	// Verdict is that of a measurement or a probe.
	Verdict     Verdict
	Measurement *Measurement
	Probe       *Probe
	Peak        *Peak
	Cheapest    *Cheapest
	// PrefixFraction is known if the trace was cut short, and is the share that was kept.
	PrefixFraction Maybe[float64]
}

// Meets reports whether the row was judged, and met its SLO.
func (r *Row) Meets() bool { return r.Judgement != nil && r.Judgement.Meets.Value }

// Percentiles are the ranks of [Distribution.Percentiles].
func Percentiles() [4]float64 { return [...]float64{0.5, 0.9, 0.95, 0.99} }

// Distribution summarises one latency over a run's requests.
type Distribution struct {
	Mean        Maybe[float64]
	Percentiles [4]Maybe[float64]
}

// Median is the first of the percentiles.
func (d Distribution) Median() Maybe[float64] { return d.Percentiles[0] }

// Latencies are in milliseconds, or are ratios if they are slowdowns.
type Latencies struct{ TTFT, TPOT, E2E Distribution }

// Figures are the counts, throughputs and latencies of a run.
type Figures struct {
	Requests, Completed, Failed    Maybe[int64]
	FailureRate                    Maybe[float64]
	RequestsPerS, OutputTokensPerS Maybe[float64]
	Latencies
	Slowdowns *Latencies
}

// Simulation is what only a simulator knows.
type Simulation struct {
	Preemptions Maybe[int64]
	// GPUHours is what the run paid for, from its first arrival to the end of its last request.
	GPUHours Maybe[float64]
	// MeanReplicas and PeakReplicas are known if it autoscaled, and leave out the spares.
	MeanReplicas Maybe[float64]
	PeakReplicas Maybe[int64]
	// TraceModel is set if the fleet was offered only the trace's requests for that model.
	TraceModel string
	// Confidence is a lower bound on the likelihood that the real deployment meets the SLO, and Margin
	// the SLO's slack in the scenario that showed it. These and the rest have columns only with a Judgement.
	Confidence, Margin Maybe[float64]
	// ErrorBasis is the sort of deployment whose prediction errors were assumed: a timing.Sort.
	ErrorBasis string
	// Pruned is known after a search of replicas, and says that larger fleets of this family were left out.
	Pruned Maybe[bool]
}

// PlainConfidence is the confidence of the plain prediction, which is as likely to be too slow as too fast.
const PlainConfidence = 0.5

// Judgement is the verdict of an SLO.
type Judgement struct {
	Attainment Maybe[float64]
	Meets      Maybe[bool]
	// SLO is the objective that was judged, as JSON and with the values of its parameters.
	SLO string
}

// Measurement is what only a replay knows.
type Measurement struct {
	// Interval is nil without a condition on requests.
	Interval *Interval
	// Partial says that the probe stopped early, and Provisional that its verdict rests on a prefix.
	Partial, Provisional                            Maybe[bool]
	PlannedRequests, OverlongRequests, ShortReplies Maybe[int64]
	TokensEstimated                                 Maybe[bool]
	SendLagP99Ms, ServerTimeS                       Maybe[float64]
	// Date is in RFC 3339 form.
	Date    string
	Suspect Maybe[bool]
	// Number counts a server's probes from 1.
	Number Maybe[int64]
}

// Interval bounds a measured attainment. Established says that its low end reaches the target.
type Interval struct {
	Low, High   Maybe[float64]
	Established Maybe[bool]
}

// Probe is the load at which a rate search ran a config.
type Probe struct {
	// Load is a multiple of the trace's own rate, reached by sampling at Threshold or by a Speedup.
	Load, Threshold, Speedup, OfferedPerS Maybe[float64]
}

// Peak is what a rate search found.
type Peak struct {
	Finding                                 Finding
	Load, RequestsPerS, FailingRequestsPerS Maybe[float64]
	Contradiction                           Maybe[bool]
	Probes                                  Maybe[int64]
}

// Cheapest is what a search for the cheapest config says of the row that stands for a GPU type. It is all null in the others.
type Cheapest struct {
	Candidates Maybe[int64]
	// Proven says that a bound or the whole trace ruled out every cheaper candidate, and no heuristic alone.
	Proven Maybe[bool]
	Limit  Limit
}

// Limit is what a fleet runs into first as its load rises: a latency, such as "ttft", or one of these.
type Limit string

// The limits that are no latency.
const (
	CacheLimit    Limit = "cache"
	FailuresLimit Limit = "failures"
)
