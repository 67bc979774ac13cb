package replay

import (
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
)

const (
	// A queue is growing if the median TTFT rose between a probe's halves by this share of their length, and by this many milliseconds.
	queueGrowthShare, queueGrowthMs = 0.02, 50
	// idleRequests is how many requests a replica may hold, were the traffic to go on, and be plainly idle.
	idleRequests = 32
	// steadyLatencies is how many mean latencies show that a backlog which is not rising has levelled off.
	steadyLatencies = metrics.SettlingLatencies / 2
)

// sustain withdraws the pass of a probe that does not speak for traffic that goes on. A server that fell behind fails. A trace too
// short to tell leaves no verdict, though its figures stand: to repeat it would take server time that nobody asked for.
func (r Rules) sustain(a *Assessment) {
	arrivals := a.load.arrivals
	if !r.SLO.Given() || !r.SLO.Sustained || arrivals == nil {
		return
	}
	pace := a.outcomes.Pace(func(i int) float64 { return arrivals[i] - arrivals[0] })
	if pace.Settled() {
		return
	}
	queueing := ttftRiseMs(a.outcomes) > max(queueGrowthMs, queueGrowthShare*1000*pace.SpanS/2)
	if !pace.Short() {
		if behind := pace.FallsBehind(); behind != "" && queueing {
			a.Verdict = results.Fail
			r.Judge.Reject(&a.Row, behind)
		}
		return
	}
	replicas := 1.0
	if n := a.Row.Config.Get("replicas").Number(); n > 1 {
		replicas = n
	}
	idle := float64(a.outcomes.Len())*pace.MeanLatencyS/pace.SpanS <= idleRequests*replicas
	steady := pace.SpanS >= steadyLatencies*pace.MeanLatencyS && !pace.Rising()
	if !queueing && (idle || steady) {
		return
	}
	a.Verdict, a.tooShort = results.Invalid, true
	a.Row.Judgement = &results.Judgement{Attainment: a.Row.Judgement.Attainment, SLO: a.Row.Judgement.SLO}
	a.Row.Reason = fmt.Sprintf("the trace is too short to tell: it lasts %s and a request %s, so send %s of it or more, or set slo.sustained to false to judge one burst",
		readable.Duration(pace.SpanS), readable.Duration(pace.MeanLatencyS), readable.Duration(2*metrics.SettlingLatencies*pace.MeanLatencyS))
	a.Warnings = append(a.Warnings, a.Row.Reason)
}

// ttftRiseMs compares the median TTFT of the second half of the requests with that of the first.
func ttftRiseMs(o *metrics.Outcomes) float64 {
	median := func(values []float64) float64 {
		return stats.Quantiles(slices.DeleteFunc(slices.Clone(values), math.IsNaN), 0.5)[0]
	}
	return median(o.TTFT[o.Len()/2:]) - median(o.TTFT[:o.Len()/2])
}
