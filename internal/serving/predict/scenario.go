package predict

import (
	"context"
	"fmt"
	"math"
	"time"

	"gonum.org/v1/gonum/mathext"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// A scenario is one way in which reality may differ from the prediction. The scenario for a confidence c is
// the likeliest of those that are worse than a share c of all, so a fleet that passes in it is that likely to
// pass. Putting every error at its own quantile would overshoot, since independent errors are seldom all bad at
// once: each gets the share of its quantile that its weight in the outcome gives it, as in first-order
// reliability analysis. docs/confidence.md has the method in words.

const (
	// sumPower is the p for which the 90% quantile of a sum of independent errors, each a Student's t with
	// timing.TailDegrees, is the p-norm of their own quantiles. For normal errors it would be 2.
	sumPower = 1.57
	// The least shares of their quantiles that the two step errors get, since their weights are only estimated.
	leastDecodeShare, leastPrefillShare = 0.6, 0.45
	// drawNoise, over the square root of a trace's requests, is the deviation of the logarithm of the load that it
	// puts on a fleet, between one draw of the same traffic and the next. maxDrawNoise bounds that for a handful.
	drawNoise, maxDrawNoise = 1.5, 0.15
)

// scenario holds factors on the prediction.
type scenario struct {
	main, decode poolFactors
	// ttft multiplies each TTFT afterwards. That depends on prefill alone, so it gets the rest of that error's quantile.
	ttft float64
	// rate multiplies the trace's.
	rate float64
}

type poolFactors struct{ prefill, decode, cache float64 }

// exposure is how far a candidate's errors reach on one trace: the logarithms of the factors of its scenario at one scale of t.
type exposure scenario

func (x exposure) at(confidence float64) *scenario {
	t := studentQuantile(confidence)
	factor := func(scale float64) float64 { return detmath.Exp(t * scale) }
	pool := func(p poolFactors) poolFactors {
		return poolFactors{factor(p.prefill), factor(p.decode), factor(p.cache)}
	}
	return &scenario{pool(x.main), pool(x.decode), factor(x.ttft), factor(x.rate)}
}

// studentQuantile is rounded, which hides the last bits, as those differ between processors.
func studentQuantile(p float64) float64 {
	x := mathext.InvRegIncBeta(timing.TailDegrees/2.0, 0.5, 2*min(p, 1-p))
	t := math.Sqrt(timing.TailDegrees * (1/x - 1))
	return math.Copysign(math.Round(1000*t)/1000, p-0.5)
}

func norm(a, b float64) float64 {
	return detmath.Pow(detmath.Pow(a, sumPower)+detmath.Pow(b, sumPower), 1/sumPower)
}

// errorsOf returns the errors of a candidate's two pools, which are the same if it has one, and the sort of the less known.
func (e Evaluator) errorsOf(c *fleet.Candidate) (main, decode timing.Errors, sort timing.Sort) {
	main, sort = e.Errors.ErrorsFor(c.Deployment(c.Main))
	if !c.Split() {
		return main, main, sort
	}
	decode, decodeSort := e.Errors.ErrorsFor(c.Deployment(c.Decode))
	if decode.Decode > main.Decode {
		sort = decodeSort
	}
	return main, decode, sort
}

func (e Evaluator) exposure(ctx context.Context, c *fleet.Candidate, trace *Trace) (exposure, error) {
	main, decode, _ := e.errorsOf(c)
	// A pool that does one kind of step depends on one error, and gets the whole of it.
	x := exposure{main: poolFactors{main.PrefillSteps(), main.Decode, -main.Cache}, decode: poolFactors{decode.PrefillSteps(), decode.Decode, -decode.Cache}}
	if c.KVBlocks > 0 {
		x.main.cache, x.decode.cache = 0, 0
	}
	steps := decode.Decode
	if !c.Split() {
		share, err := e.prefillShare(ctx, c, trace)
		if err != nil {
			return x, err
		}
		prefillWeight, decodeWeight := share*main.PrefillSteps(), (1-share)*main.Decode
		steps = norm(prefillWeight, decodeWeight)
		if steps > 0 {
			x.main.prefill *= max(leastPrefillShare, detmath.Pow(prefillWeight/steps, sumPower-1))
			x.main.decode *= max(leastDecodeShare, detmath.Pow(decodeWeight/steps, sumPower-1))
		}
	}
	x.ttft = main.Prefill - float64(x.main.prefill)
	if e.sustains(trace) {
		x.rate = norm(steps, min(maxDrawNoise, drawNoise/math.Sqrt(float64(trace.Len())))) - steps
	}
	return x, nil
}

// prefillShare estimates, from the start of the trace, the share of its time that a replica spends in steps with prompts.
func (e Evaluator) prefillShare(ctx context.Context, c *fleet.Candidate, trace *Trace) (float64, error) {
	start, err := trace.start()
	if err != nil {
		return 0, err
	}
	var prefill, busy time.Duration
	v, err := Evaluator{Timer: e.Timer}.Run(ctx, c, start, new(Buffers), sim.Observer{Steps: func(run sim.Steps) {
		busy += run.End - run.Start
		if run.Prefills > 0 {
			prefill += run.End - run.Start
		}
	}})
	if err != nil {
		return 0, err
	}
	available := float64(busy)
	switch span := trace.span(); {
	case c.Autoscales() && c.Autoscale.Min < c.Autoscale.Max:
		available = float64(v.Span) * v.MeanReplicas
	case span > 0:
		available = float64(span) * v.MeanReplicas * float64(start.Len()) / float64(trace.Len())
	}
	return min(1, float64(prefill)/max(available, 1)), nil
}

// apply changes a cluster that can run into one that still can: a request that no longer fits its cache is rejected.
func (s *scenario) apply(c *sim.Config) {
	s.main.apply(&c.Main)
	if c.Split() {
		s.decode.apply(&c.Decode)
	}
	c.MaxModelLen = int(min(int64(c.MaxModelLen), c.LongestRequest()))
}

func (f poolFactors) apply(p *sim.Pool) {
	p.Timing = delayed{timing.Scaled{Model: p.Timing, PrefillBy: f.prefill, DecodeBy: f.decode}, f.prefill}
	p.KVTokens = int64(float64(p.KVTokens) * f.cache)
}

// delayed scales a model's front-end delay, whose error is part of that of prefill.
type delayed struct {
	timing.Scaled
	by float64
}

func (d delayed) Overhead(inputTokens int64) time.Duration {
	return time.Duration(float64(d.Scaled.Overhead(inputTokens)) * d.by)
}

// describe says how a scenario that is worse than the prediction differs from it.
func (s *scenario) describe(split bool) string {
	decode := s.main.decode
	if split {
		decode = s.decode.decode
	}
	words := fmt.Sprintf("if decode is %.0f%% and prefill %.0f%% slower than predicted", 100*(decode-1), 100*(s.main.prefill-1))
	const worthSaying = 1.05
	if s.ttft >= worthSaying {
		words += fmt.Sprintf(" and TTFT is a further %.0f%% longer", 100*(s.ttft-1))
	}
	return words
}
