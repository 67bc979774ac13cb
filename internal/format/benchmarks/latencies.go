package benchmarks

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
)

// No server takes this long for each token of every request, or this little. Where a format only implies
// its unit, such figures mean that a fork wrote it in another.
const (
	maxTPOTMs = 2000
	minTPOTMs = 0.2
	maxTTFTMs = 20_000 // judged only where no request has a TPOT
)

// settleUnit converts the latencies to the unit that the user stated, or else checks the implied one.
func (r *run) settleUnit(stated time.Duration) error {
	switch {
	case r.impliedUnit == 0 || stated == r.impliedUnit:
		return nil
	case stated != 0:
		r.scaleLatencies(float64(stated) / float64(r.impliedUnit))
		return nil
	}
	fastest, slowest, soonest := math.Inf(1), 0.0, math.Inf(1)
	note := func(tpot number) {
		if tpot.value > 0 {
			fastest, slowest = min(fastest, tpot.value), max(slowest, tpot.value)
		}
	}
	for i := range r.requests {
		if q := &r.requests[i]; q.status == metrics.OK && q.ttftMs.known {
			note(q.e2eMs.minus(q.ttftMs).per(q.output.minus(num(1))))
			soonest = min(soonest, q.ttftMs.value)
		}
	}
	for _, tpot := range r.reported.tpot {
		note(tpot)
	}
	const ask = "; set time_unit to the unit of the latencies, s or ms"
	switch inSeconds := r.impliedUnit == time.Second; {
	case inSeconds && slowest > 0 && fastest > maxTPOTMs:
		return fmt.Errorf("read in the format's seconds, every token takes %s s or more%s", readable.Number(fastest/1e3), ask)
	case inSeconds && slowest == 0 && soonest > maxTTFTMs && !math.IsInf(soonest, 0):
		return fmt.Errorf("read in the format's seconds, every first token takes %s s or more%s", readable.Number(soonest/1e3), ask)
	case !inSeconds && slowest > 0 && slowest < minTPOTMs:
		return fmt.Errorf("read in the format's milliseconds, no token takes over %s ms%s", readable.Number(slowest), ask)
	}
	return nil
}

func (r *run) scaleLatencies(factor float64) {
	p := &r.reported
	for _, s := range []*spread{&p.ttft, &p.tpot, &p.tokenGaps, &p.endToEnd} {
		*s = s.times(factor)
	}
	for i := range r.requests {
		q := &r.requests[i]
		q.ttftMs, q.e2eMs, q.reportedTPOT = q.ttftMs.times(factor), q.e2eMs.times(factor), q.reportedTPOT.times(factor)
	}
}

// checkHasLatency refuses a run that would be a row of nulls, as one in a layout that we do not know is.
func (r *run) checkHasLatency() error {
	p := &r.reported
	hasSpread := slices.ContainsFunc([]spread{p.ttft, p.tpot, p.tokenGaps, p.endToEnd}, func(s spread) bool { return s != spread{} })
	isTimed := func(q request) bool { return q.e2eMs.known || q.ttftMs.known }
	if hasSpread || r.suspect || p.failed.value > 0 && p.completed == num(0) || slices.ContainsFunc(r.requests, isTimed) {
		return nil
	}
	return errors.New("no latency was found in the run, so its layout may be one that is not known; format: table takes the file as it is")
}

// tpotTolerance is how far a mean TPOT may lie from what the mean latencies and length imply.
const tpotTolerance = 0.05

// checkTPOT takes the reported TPOT for ours if it agrees with the other means. It returns what those imply.
func (r *run) checkTPOT(meanOutput number) (implied number) {
	p := &r.reported
	implied = p.endToEnd.mean().minus(p.ttft.mean()).per(meanOutput.minus(num(1)))
	r.tpotIsOurs = math.Abs(p.tpot.mean().per(implied).float()-1) <= tpotTolerance
	return implied
}
