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

// sums are the totals that show whether a probe was the workload that it was meant to be.
type sums struct {
	lagP99Ms               float64
	askedOut, deliveredOut int64
	askedIn, deliveredIn   int64
	cacheable, cached      int64
	short, long, estimated int
	unsent, failed         int
	firstError             string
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
			if q.Full { // a chunk may hold several tokens
				delivered = asked
			}
		}
		if delivered < asked {
			s.short++
		} else if q.OutputTokens > asked {
			s.long++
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
	case float64(s.deliveredOut) < deliveredShare*float64(s.askedOut):
		return fmt.Sprintf("the server delivered a lighter workload: %d of the %d output tokens asked for, as when it ignores ignore_eos", s.deliveredOut, s.askedOut)
	case float64(s.deliveredIn) < deliveredShare*float64(s.askedIn):
		return fmt.Sprintf("the server delivered a lighter workload: it counted %d of the %d prompt tokens sent", s.deliveredIn, s.askedIn)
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
