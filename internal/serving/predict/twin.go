package predict

import (
	"context"
	"math"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// maxFactor is the most that a server may be faster or slower than its twin for the twin to speak for it.
	maxFactor = 4.0
	// factorHalvings narrows the factor to under 0.1%.
	factorHalvings = 12
	// missNoise, times the square root of a count of misses, is a difference in that count too small to go by.
	missNoise = 0.25
)

// Twin is a simulation that follows a real server through a rate search. Server
// time is dear and simulation nearly free, so after each probe the twin scales
// its step times to match what was measured, and searches for its own peak.
// That only says where to probe next: verdicts come from the server alone.
type Twin struct {
	sweep *Sweep
	// timer is the unscaled one.
	timer fleet.Timer
}

// NewTwin returns the twin of a server with this config, for a search of trace.
func NewTwin(o Options, config table.Record, trace *table.Table) (*Twin, error) {
	// It follows what the server does with the requests that it is sent, and so needs no allowance for error.
	o.SLO.Confidence, o.SLO.Sustained = results.PlainConfidence, false
	o.OneModel = true
	configs, err := table.FromRecords(config)
	if err != nil {
		return nil, err
	}
	sweep, err := NewSweep(o, configs, trace)
	if err != nil {
		return nil, err
	}
	return &Twin{sweep, sweep.evaluator.Timer}, nil
}

// Forecast returns the load at which the server's peak is expected, given the
// outcomes of the first requests of offered. It is 0 if they resemble no scaling of the twin.
func (t *Twin) Forecast(ctx context.Context, offered *table.Table, measured *metrics.Outcomes) (float64, error) {
	trace, err := NewTrace(offered.Head(measured.Len()), t.sweep.options.Clients)
	if err != nil {
		return 0, err
	}
	evaluator, buffers := t.sweep.evaluator, new(Buffers)
	evaluator.StopEarly = false
	low, high := 1/maxFactor, maxFactor
	for range factorHalvings {
		factor := math.Sqrt(low * high)
		evaluator.Timer = t.timer.Scaled(factor, factor)
		v, err := evaluator.Run(ctx, t.sweep.configs.candidate(0), trace, buffers, sim.Observer{})
		if err != nil {
			return 0, err
		}
		slower, err := t.slower(trace.Table, v.Outcomes, measured)
		if err != nil {
			return 0, err
		}
		if slower {
			high = factor
		} else {
			low = factor
		}
	}
	if low == 1/maxFactor || high == maxFactor {
		return 0, nil
	}
	factor := math.Sqrt(low * high)
	t.sweep.evaluator.Timer = t.timer.Scaled(factor, factor)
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
	judge := t.sweep.evaluator.Judge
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
