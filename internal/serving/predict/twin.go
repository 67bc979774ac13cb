package predict

import (
	"context"
	"math"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// maxSkew is the most that a server may be faster or slower than its twin for the twin to speak for it.
	maxSkew = 4.0
	// skewHalvings narrows the factor to under 0.1%.
	skewHalvings = 12
	// missNoise, times the square root of a count of misses, is a difference in that count too small to go by.
	missNoise = 0.25
)

// Twin is a simulation that follows a real server through a rate search. Server
// time is dear and simulation nearly free, so after each probe the twin scales
// its step times to match what was measured, and searches for its own peak.
// That only says where to probe next: verdicts come from the server alone.
type Twin struct {
	sweep *Sweep
	timer fleet.Timer
}

// NewTwin returns the twin of a server with this config, for a search of trace.
func NewTwin(o Options, config table.Record, trace *table.Table) (*Twin, error) {
	configs, err := table.FromRecords(config)
	if err != nil {
		return nil, err
	}
	sweep, err := NewSweep(o, configs, trace)
	if err != nil {
		return nil, err
	}
	return &Twin{sweep, sweep.simulator.timer}, nil
}

// Forecast returns the load at which the server's peak is expected, given the
// outcomes of the first requests of offered. It is 0 if they resemble no scaling of the twin.
func (t *Twin) Forecast(ctx context.Context, offered *table.Table, measured *metrics.Outcomes) (float64, error) {
	trace, err := NewTrace(offered.Head(measured.Len()), t.sweep.options.Clients)
	if err != nil {
		return 0, err
	}
	e := evaluation{simulator: t.sweep.simulator, candidate: t.sweep.configs.behaviour(0), trace: trace, outcomes: new(metrics.Outcomes)}
	low, high := 1/maxSkew, maxSkew
	for range skewHalvings {
		factor := math.Sqrt(low * high)
		t.scale(factor)
		if _, err := e.run(ctx); err != nil {
			return 0, err
		}
		slower, err := t.slower(trace.Table, e.outcomes, measured)
		if err != nil {
			return 0, err
		}
		if slower {
			high = factor
		} else {
			low = factor
		}
	}
	if low == 1/maxSkew || high == maxSkew {
		return 0, nil
	}
	t.scale(math.Sqrt(low * high))
	peak, err := t.sweep.overRates(ctx, 0, func(float64, *table.Table) {})
	if err != nil {
		return 0, err
	}
	t.sweep.options.RateSearch.Predicted = peak.Probes[peak.Decisive()].Load
	return t.sweep.options.RateSearch.Predicted, nil
}

// slower reports whether the twin did worse than the server, on the requests
// that both completed. Misses say most about the peak; latency decides where they do not.
func (t *Twin) slower(trace *table.Table, simulated, measured *metrics.Outcomes) (bool, error) {
	judge := t.sweep.simulator.judge
	twinMet, err := judge.Meets(trace, simulated)
	if err != nil {
		return false, err
	}
	serverMet, err := judge.Meets(trace, measured)
	if err != nil {
		return false, err
	}
	var twinMisses, serverMisses int
	var excessMs float64
	for i, status := range measured.Status {
		if status != metrics.OK || simulated.Status[i] != metrics.OK {
			continue
		}
		excessMs += simulated.E2E[i] - measured.E2E[i]
		if !twinMet[i] {
			twinMisses++
		}
		if !serverMet[i] {
			serverMisses++
		}
	}
	if difference := float64(twinMisses - serverMisses); math.Abs(difference) > missNoise*math.Sqrt(float64(serverMisses+1)) {
		return difference > 0, nil
	}
	return excessMs > 0, nil
}

func (t *Twin) scale(factor float64) {
	t.sweep.simulator.timer = func(d catalog.Deployment) (timing.Model, string, error) {
		model, caveat, err := t.timer(d)
		return Scaled{model, factor, factor}, caveat, err
	}
}

// Scaled is a timing model whose steps take longer by some factor.
type Scaled struct {
	timing.Model
	PrefillBy, DecodeBy float64
}

// Prefill implements timing.Model.
func (s Scaled) Prefill(b timing.Batch) timing.Picos {
	return timing.Seconds(s.Model.Prefill(b).Seconds() * s.PrefillBy)
}

// Decode implements timing.Model.
func (s Scaled) Decode(sequences int64) (base, perToken timing.Picos) {
	base, perToken = s.Model.Decode(sequences)
	return timing.Seconds(base.Seconds() * s.DecodeBy), timing.Seconds(perToken.Seconds() * s.DecodeBy)
}
