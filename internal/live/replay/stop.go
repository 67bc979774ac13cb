package replay

import (
	"math"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
)

const (
	// nearTarget is how close to the target an attainment must not be, besides
	// lying outside its own interval, for a prefix to stand in for the window.
	nearTarget = 0.02
	// A backlog is growing if the requests under way in the last quarter of a
	// prefix exceed those in its second by this factor, and by more than one.
	backlogGrowth = 1.25
)

// Watcher returns what stops a probe of load under these rules, or nil if nothing may.
func (r Rules) Watcher(load *Load) Watcher {
	if !r.SLO.Given() || !r.Certain {
		return nil
	}
	o := metrics.NewOutcomes(load.Len())
	open := 0 // every request below this index has ended
	prefixJudged := r.Prefix == 0 || r.Prefix >= load.Len()
	return func(now time.Duration, started int, request func(int) Request) (bool, error) {
		for i := open; i < started; i++ {
			if o.Status[i] == metrics.Unfinished {
				q := request(i)
				q.record(o, i, load.outputTokens[i], now, true)
			}
			if i == open && o.Status[i] != metrics.Unfinished {
				open++
			}
		}
		if open == load.Len() {
			return false, nil
		}
		if doom, err := r.doomed(load, o, started); doom != "" || err != nil {
			// The first requests can make a probe look invalid that in full would simply fail.
			return !r.mayTurnValid(load, started, request), err
		}
		if prefixJudged || open < r.Prefix {
			return false, nil
		}
		prefixJudged = true
		prefix := make([]Request, r.Prefix)
		for i := range prefix {
			prefix[i] = request(i)
		}
		if r.mayTurnValid(load, r.Prefix, request) {
			return false, nil
		}
		return r.settled(load, prefix)
	}
}

func (r Rules) doomed(load *Load, o *metrics.Outcomes, started int) (string, error) {
	if !r.Certain {
		return "", nil
	}
	return r.Judge.Doomed(load.Trace, o, started)
}

// settled reports whether the convergence prefix has ended with a verdict clear
// enough to stand in for the window's.
func (r Rules) settled(load *Load, requests []Request) (bool, error) {
	if r.Prefix == 0 || len(requests) < r.Prefix {
		return false, nil
	}
	requests = requests[:r.Prefix]
	if slices.ContainsFunc(requests, func(q Request) bool { return q.Status == metrics.Unfinished }) || backlogGrows(requests) {
		return false, nil
	}
	if r.SLO.Request == "" {
		return true, nil
	}
	missed, err := r.Judge.Missed(load.Trace, load.outcomes(requests, r.Prefix, 0, false), r.Prefix)
	met, target := r.Prefix-missed, r.SLO.Attainment
	low, high := metrics.Interval(met, r.Prefix)
	return (low >= target || high < target) && math.Abs(float64(met)/float64(r.Prefix)-target) >= nearTarget, err
}

// backlogGrows looks at requests that have all ended. It skips the first quarter,
// in which even a healthy server fills up.
func backlogGrows(requests []Request) bool {
	quarter := requests[len(requests)-1].Due / 4
	if quarter <= 0 {
		return true // one burst shows no trend
	}
	underWay := func(from time.Duration) float64 {
		var total time.Duration
		for i := range requests {
			total += max(0, min(requests[i].Ended, from+quarter)-max(requests[i].Due, from))
		}
		return float64(total) / float64(quarter)
	}
	early, late := underWay(quarter), underWay(3*quarter)
	return late > backlogGrowth*early && late > early+1
}
