package metrics

import (
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/readable"
)

const (
	// SettlingLatencies is how many mean latencies a trace must last for its empty start not to flatter the result.
	SettlingLatencies = 8
	// A backlog has grown if it gained this share of all the requests, and growthDeviations times its own noise.
	growthShare      = 0.005
	growthDeviations = 3
)

// Pace says how well a fleet kept up with an open loop.
type Pace struct {
	// SpanS runs from the first arrival to the last.
	SpanS, MeanLatencyS float64
	requests            int
	// inFlight counts the requests that had arrived and not ended, after each quarter of the arrivals.
	inFlight    [4]int
	secondHalfS float64
}

// Pace measures a run of at least one request. arrivalS gives each one's arrival, in order and on the clock of DueS.
func (o *Outcomes) Pace(arrivalS func(i int) float64) Pace {
	n := o.Len()
	p := Pace{SpanS: arrivalS(n-1) - arrivalS(0), requests: n}
	var lasts [len(p.inFlight)]int
	var marks [len(p.inFlight)]float64
	for k := range marks {
		lasts[k] = max(0, n*(k+1)/len(marks)-1)
		marks[k] = arrivalS(lasts[k])
	}
	p.secondHalfS = marks[3] - marks[1]
	completed, sumMs := 0, 0.0
	for i, status := range o.Status {
		if status != OK {
			continue
		}
		completed++
		sumMs += o.E2E[i]
		end := o.DueS[i] + o.E2E[i]/1000
		for k, mark := range marks {
			if i <= lasts[k] && end > mark {
				p.inFlight[k]++
			}
		}
	}
	p.MeanLatencyS = sumMs / float64(1000*max(completed, 1))
	return p
}

// Short reports whether the fleet spent much of the trace filling up.
func (p Pace) Short() bool { return p.SpanS > 0 && p.SpanS < SettlingLatencies*p.MeanLatencyS }

// Rising reports whether the run ended with a backlog well above an earlier one.
func (p Pace) Rising() bool { return p.SpanS > 0 && p.grewFrom(slices.Min(p.inFlight[:3])) }

// Settled reports whether the run speaks for traffic that goes on. Requests that all come at once are a
// batch job, which has no rate to keep up with.
func (p Pace) Settled() bool { return !p.Short() && !p.Rising() }

// FallsBehind says how, if the backlog grew over the second half of a trace whose halves are alike. Otherwise it returns "".
func (p Pace) FallsBehind() string {
	if !p.grewFrom(p.inFlight[1]) {
		return ""
	}
	offered := float64(p.requests - p.requests/2)
	completed := offered - float64(p.inFlight[3]-p.inFlight[1])
	return fmt.Sprintf("it cannot keep up: it completes %s of the %s requests/s offered",
		readable.Number(completed/p.secondHalfS), readable.Number(offered/p.secondHalfS))
}

func (p Pace) grewFrom(earlier int) bool {
	noise := math.Sqrt(float64(earlier + 1))
	return float64(p.inFlight[3]-earlier) > float64(growthShare*float64(p.requests))+float64(growthDeviations*noise)
}
