package fit

import (
	"context"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Split is the part of the data that a measurement belongs to.
type Split uint8

// The splits.
const (
	Train Split = iota
	Validate
	Test
	splits
)

// measure is a sort of latency, named like its column.
type measure uint8

const (
	ttft measure = iota
	tpot
	e2e
	decodeStep
	prefillStep
	ttftMean
	tpotMean
	e2eMean
	ttftMedian
	tpotMedian
	e2eMedian
	measures
)

func measureNames() []string {
	return []string{
		"ttft_ms", "tpot_ms", "e2e_ms", "decode_step_ms", "prefill_step_ms",
		"ttft_ms_mean", "tpot_ms_mean", "e2e_ms_mean", "ttft_ms_p50", "tpot_ms_p50", "e2e_ms_p50",
	}
}

func (m measure) String() string { return measureNames()[m] }

func (m measure) isSummary() bool { return m >= ttftMean }

// weight is how many independent observations one run's measurements count as, however many they are:
// they share the model's faults. TTFT counts least, since stalls of the server dominate it.
func (m measure) weight() float64 {
	switch m {
	case ttft:
		return 0.64
	case tpot, decodeStep, prefillStep:
		return 2
	case e2e:
		return 4
	}
	return 1
}

// tolerance is the relative error beyond which a bin costs linearly, so that outliers do not lead the fit.
func (m measure) tolerance() float64 {
	if m == ttftMean || m == ttftMedian {
		return 0.08
	}
	return 0.03
}

// observation is one measured figure.
type observation struct {
	row     int32 // in the input
	measure measure
	split   Split
	millis  float64
}

// bin is some train observations of one measure, whose errors the search averages.
type bin struct {
	measure measure
	members []int32
}

// Run is one server under one load.
type Run struct {
	Name string
	// Input names the table that it came from.
	Input string
	// LeftOut says why the run is not used, or is "".
	LeftOut string

	candidate fleet.Candidate
	// These have an element for each pool.
	deployments []catalog.Deployment
	scopes      []timing.Scope
	priors      []*timing.Datasheet

	// server is its cells in the columns of the option by, which tell servers of one deployment apart.
	server string
	traits []string
	// uses marks the terms that its predictions can depend on.
	uses [timing.Terms]bool
	rows int
	// weight is how much it counts, against 1 for most runs.
	weight float64
	// failureRate is NaN if the data does not say.
	failureRate  float64
	observations []observation
	bins         []bin
	// predict gives a figure for each observation, from a model for each pool. It is safe for concurrent use.
	predict func(ctx context.Context, models []timing.Model) ([]float64, error)
	// isFormula is set if predictions need no simulation, and so do not jump with the order of events.
	isFormula bool
	// isSummary is set if it has only means or medians, of the requests in trace.
	isSummary bool
	trace     *predict.Trace
}

// startFrom gives the run its prior.
func (r *Run) startFrom(prior *timing.Profile) {
	r.priors = nil
	for _, d := range r.deployments {
		r.priors = append(r.priors, prior.Datasheet(d))
	}
}

// markUses finds the terms that change the prior's predictions.
func (r *Run) markUses() {
	// One of these two steps shows each term that the deployment has: the first is small, and the second does everything.
	var small, full timing.Batch
	small.Decodes = 1
	full.KeyLimit, full.Decodes, full.DecodeContext, full.CappedDecodeContext = 1024, 32, 1<<16, 1<<15
	full.AddPrefill(4096, 1024)
	for term := range timing.Terms {
		var larger vector
		larger[term] = 3
		for i, sheet := range r.shifted(larger) {
			prior := r.priors[i]
			inSteps := sheet.Step(small) != prior.Step(small) || sheet.Step(full) != prior.Step(full)
			r.uses[term] = r.uses[term] || inSteps || !r.isFormula && sheet.Overhead(1024) != prior.Overhead(1024)
		}
	}
}

// shifted returns the pools' models with the prior's coefficients moved by these offsets.
func (r *Run) shifted(offsets vector) []*timing.Datasheet {
	for term, offset := range offsets {
		offsets[term] = 1
		if offset != 0 {
			offsets[term] = detmath.Exp(offset)
		}
	}
	sheets := make([]*timing.Datasheet, len(r.priors))
	for i, prior := range r.priors {
		c := prior.Coefficients()
		for term, factor := range offsets {
			c[term] = min(c[term]*factor, timing.MaxCoefficient)
		}
		sheets[i] = prior.With(c)
	}
	return sheets
}

func asModels[T timing.Model](models []T) []timing.Model {
	plain := make([]timing.Model, len(models))
	for i, model := range models {
		plain[i] = model
	}
	return plain
}

func (r *Run) has(s Split) bool {
	return slices.ContainsFunc(r.observations, func(o observation) bool { return o.split == s })
}

// The bounds of a believable latency, in milliseconds.
const (
	leastMillis = 1e-6
	mostMillis  = 1e12
)

// observe adds a figure, unless it is missing, zero or infinite.
func (r *Run) observe(o observation) bool {
	usable := o.millis >= leastMillis && o.millis <= mostMillis
	if usable {
		r.observations = append(r.observations, o)
	}
	return usable
}

// binSingly makes each train observation a bin.
func (r *Run) binSingly() {
	for k, o := range r.observations {
		if o.split == Train {
			r.bins = append(r.bins, bin{o.measure, []int32{int32(k)}})
		}
	}
}

func (r *Run) predictWith(ctx context.Context, models []timing.Model) ([]float64, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	millis, err := r.predict(ctx, models)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	for k, ms := range millis {
		millis[k] = max(ms, leastMillis)
	}
	return millis, nil
}

// simulate plays a trace on the run's cluster.
func (r *Run) simulate(ctx context.Context, models []timing.Model, trace *predict.Trace, watch sim.Observer) (*metrics.Outcomes, error) {
	evaluator := predict.Evaluator{Timer: func(d catalog.Deployment) (timing.Model, []results.Caveat, error) {
		return models[slices.Index(r.deployments, d)], nil, nil
	}}
	v, err := evaluator.Run(ctx, &r.candidate, trace, new(predict.Buffers), watch)
	if err != nil {
		return nil, err
	}
	if v.Unfit != "" {
		return nil, fmt.Errorf("its config cannot be simulated: %s", v.Unfit)
	}
	return v.Outcomes, nil
}

func (r *Run) refused(q sim.Header) error {
	return fmt.Errorf("a request of %d input and %d output tokens does not fit its config's max_model_len of %d",
		q.InputTokens, q.OutputTokens, r.candidate.MaxModelLen)
}
