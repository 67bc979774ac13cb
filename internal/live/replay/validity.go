package replay

import (
	"fmt"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
)

const (
	// deliveredShare is the least share of the tokens asked for that a valid probe must have had.
	deliveredShare = 0.95
	// negligibleLagMs is a p99 send lag too small to be blamed for a verdict.
	negligibleLagMs = 5
)

// blameLag says so if a failed probe would have passed had every request been sent on time.
func (r Rules) blameLag(row results.Row, load *Load, requests []Request, lagP99Ms float64) (string, error) {
	o := load.outcomes(requests, len(requests), 0, true)
	row.Figures = o.Figures()
	verdict, err := r.Judge.Apply(&row, load.Trace, o)
	if err != nil || !verdict.Meets {
		return "", err
	}
	return fmt.Sprintf("the client fell behind, and only its send lag (%.1f ms at p99) missed the SLO", lagP99Ms), nil
}

// blameTiming says so if a passed probe would have failed had its replies been as slow as their times allow.
func (r Rules) blameTiming(row results.Row, load *Load, requests []Request, recording *Recording, buffered int) (string, error) {
	if buffered == 0 && !recording.textOnly {
		return "", nil
	}
	o := load.outcomes(requests, len(requests), recording.Elapsed, false)
	for i, q := range requests {
		if recording.textOnly && q.Status == metrics.OK {
			q.LastToken = q.Ended
			q.record(o, i, load.outputTokens[i], recording.Elapsed, false)
		}
		if requests[i].buffered() {
			o.TPOT[i] = q.slowestTPOT()
		}
	}
	row.Figures = o.Figures()
	verdict, err := r.Judge.Apply(&row, load.Trace, o)
	switch {
	case err != nil || verdict.Meets:
		return "", err
	case buffered > 0:
		return fmt.Sprintf("the tokens of %d replies came all at once, as through a proxy that buffers, so their TPOT is unknown and may miss the SLO", buffered), nil
	}
	return "an earlier runner did not time tokens without text, and the replies ended late enough to miss the SLO; --force measures again", nil
}

// sums are the totals that show whether a probe was the workload that it was meant to be.
type sums struct {
	lagP99Ms                 float64
	askedOut, deliveredOut   int64
	surplusOut               int64 // beyond those asked for
	askedIn, deliveredIn     int64
	cacheable, cached        int64
	short, long, estimated   int
	unsent, failed, buffered int
	firstError               string
}

// sumUp adds up the first n requests.
func sumUp(load *Load, n int, request func(int) Request) sums {
	var s sums
	var lags []float64
	for i := range n {
		q := request(i)
		if lag := q.lag(); lag != Never {
			lags = append(lags, metrics.Milliseconds(lag))
		}
		if q.Fault == ClientFault {
			s.unsent++
		}
		if q.Error != "" && !load.overlong(i) {
			s.failed++
			if s.failed == 1 {
				s.firstError = q.Error
			}
		}
		if q.Status != metrics.OK {
			continue
		}
		asked := load.outputTokens[i]
		delivered := min(q.OutputTokens, asked)
		if q.Estimated {
			s.estimated++
		}
		if q.buffered() {
			s.buffered++
		}
		if delivered < asked {
			s.short++
		} else if q.OutputTokens > asked {
			s.long++
			s.surplusOut += q.OutputTokens - asked
		}
		s.askedOut, s.deliveredOut = s.askedOut+asked, s.deliveredOut+delivered
		if q.PromptTokens > 0 {
			s.askedIn, s.deliveredIn = s.askedIn+load.inputTokens[i], s.deliveredIn+q.PromptTokens
			if q.CachedTokens >= 0 {
				s.cacheable, s.cached = s.cacheable+q.PromptTokens, s.cached+q.CachedTokens
			}
		}
	}
	s.lagP99Ms = stats.Quantiles(lags, 0.99)[0]
	return s
}

// flaw says why the probe is invalid, or returns "".
func (s sums) flaw(maxLag time.Duration) string {
	switch {
	case s.unsent > 0:
		return fmt.Sprintf("the client ran out of sockets for %d requests; raise the limit on open files", s.unsent)
	case s.lagP99Ms > metrics.Milliseconds(maxLag):
		return fmt.Sprintf("the client fell behind: its p99 send lag was %.1f ms, over max_send_lag_ms (%g)", s.lagP99Ms, metrics.Milliseconds(maxLag))
	case s.estimated > 0 && float64(s.deliveredOut) < deliveredShare*float64(s.askedOut):
		return fmt.Sprintf("the server gave no usage, and %d chunks for %d output tokens, so its replies' lengths and TPOT are unknown", s.deliveredOut, s.askedOut)
	case float64(s.deliveredOut) < deliveredShare*float64(s.askedOut):
		return fmt.Sprintf("the server delivered a lighter workload: %d of the %d output tokens asked for, as when it ignores ignore_eos", s.deliveredOut, s.askedOut)
	case float64(s.deliveredIn) < deliveredShare*float64(s.askedIn):
		return fmt.Sprintf("the server delivered a lighter workload: it counted %d of the %d prompt tokens sent", s.deliveredIn, s.askedIn)
	}
	return ""
}

// excess says how the workload was heavier than the trace's, which voids a failure but not a pass, or returns "".
func (s sums) excess() string {
	switch {
	case deliveredShare*float64(s.askedOut+s.surplusOut) > float64(s.askedOut):
		return fmt.Sprintf("%d replies were longer than asked, so the workload was heavier than the trace's", s.long)
	case deliveredShare*float64(s.deliveredIn) > float64(s.askedIn):
		return fmt.Sprintf("the prompts were longer than the trace's: the server counted %d tokens for %d", s.deliveredIn, s.askedIn)
	}
	return ""
}

// mayTurnValid reports whether a probe in progress is invalid so far, but need not be by its end.
func (r Rules) mayTurnValid(load *Load, started int, request func(int) Request) bool {
	if sumUp(load, started, request).flaw(r.MaxLag) == "" {
		return false
	}
	atBest := func(i int) Request {
		q := request(i)
		if q.Status != metrics.Unfinished {
			return q
		}
		best := Request{Status: metrics.OK, PromptTokens: load.inputTokens[i], OutputTokens: load.outputTokens[i]}
		best.Sent = max(0, q.lag())
		return best
	}
	return sumUp(load, load.Len(), atBest).flaw(r.MaxLag) == ""
}
