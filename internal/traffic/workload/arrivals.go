package workload

import (
	"context"
	"fmt"
	"math"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// MaxRequests is the most requests that Generate makes.
const MaxRequests = 100_000_000

// cancelEvery is how many rows a long loop handles between looks at its context.
const cancelEvery = 1 << 16

// Phase is a stretch of time whose rate is steady, or moves linearly to EndRate.
type Phase struct {
	Rate      float64  `json:"rate"`
	EndRate   *float64 `json:"end_rate"`
	DurationS float64  `json:"duration_s"`
}

func (p Phase) endRate() float64 {
	if p.EndRate != nil {
		return *p.EndRate
	}
	return p.Rate
}

// expected returns the phase's mean number of requests.
func (p Phase) expected() float64 { return float64((p.Rate + p.endRate()) / 2 * p.DurationS) }

// timeOf returns when, from the phase's start, the given number of requests is expected to have arrived.
func (p Phase) timeOf(requests float64) float64 {
	if p.endRate() == p.Rate || requests == 0 {
		return requests / max(p.Rate, math.SmallestNonzeroFloat64)
	}
	slope := (p.endRate() - p.Rate) / p.DurationS
	return 2 * requests / (p.Rate + math.Sqrt(max(0, float64(p.Rate*p.Rate)+float64(2*slope*requests))))
}

// Arrivals describes when requests come. It ends after Requests or its phases, whichever is first.
type Arrivals struct {
	Process   string  `json:"arrivals"` // poisson, constant, gamma or at_once
	CV        float64 `json:"cv"`       // of a gamma process's gaps
	Burst     int     `json:"burst"`    // requests that arrive together
	Rate      float64 `json:"rate"`
	DurationS float64 `json:"duration_s"` // 0 is unbounded
	Requests  int     `json:"requests"`   // 0 is unbounded
	Phases    []Phase `json:"phases"`     // in place of Rate and DurationS
}

func (a Arrivals) phases() []Phase {
	switch {
	case a.Phases != nil:
		return a.Phases
	case a.DurationS > 0:
		return []Phase{{Rate: a.Rate, DurationS: a.DurationS}}
	}
	return []Phase{{Rate: a.Rate, DurationS: math.Inf(1)}}
}

// Bounded reports whether the arrivals end by themselves.
func (a Arrivals) Bounded() bool { return a.Requests > 0 || a.DurationS > 0 || a.Phases != nil }

// Expected returns the mean number of requests of bounded arrivals, or an error if that is past MaxRequests.
func (a Arrivals) Expected() (int, error) {
	total := 0.0
	for _, p := range a.phases() {
		total += p.expected()
	}
	if a.Requests > 0 && !(total < float64(a.Requests)) {
		total = float64(a.Requests)
	}
	if total > MaxRequests {
		return 0, errTooManyRequests(total)
	}
	return int(total), nil
}

func errTooManyRequests(count float64) error {
	return fmt.Errorf("%.0f requests are over the limit of %d generated requests", count, MaxRequests)
}

// times draws a process of rate 1 and stretches it over the phases. It also returns where each phase's requests end.
func (a Arrivals) times(ctx context.Context, r random) (times []float64, ends []int, err error) {
	expected, err := a.Expected()
	if err != nil {
		return nil, nil, err
	}
	if a.Process == "at_once" {
		return make([]float64, a.Requests), []int{a.Requests}, nil
	}
	times = table.Slots[float64](expected + expected/100)[:0]
	position, start, gap := 0.0, 0.0, a.gapSampler(r)
	for _, phase := range a.phases() {
		for size := phase.expected(); position < size && (a.Requests == 0 || len(times) < a.Requests); {
			if len(times)%cancelEvery == 0 && ctx.Err() != nil {
				return nil, nil, ctx.Err()
			}
			if len(times) == MaxRequests {
				return nil, nil, errTooManyRequests(MaxRequests + 1)
			}
			times = append(times, start+min(phase.timeOf(position), phase.DurationS))
			if len(times)%a.Burst == 0 {
				position += float64(gap() * float64(a.Burst))
			}
		}
		position, start, ends = max(0, position-phase.expected()), start+phase.DurationS, append(ends, len(times))
	}
	return times, ends, nil
}

func (a Arrivals) gapSampler(r random) func() float64 {
	switch a.Process {
	case "constant":
		return func() float64 { return 1 }
	case "gamma":
		return (&Distribution{Name: "gamma", Mean: new(1.0), Std: &a.CV}).unbounded(r, false)
	}
	return r.exponential
}
