package fit

import (
	"context"
	"fmt"
	"slices"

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
	e2eMean
	ttftMedian
	e2eMedian
	measures
)

func measureNames() []string {
	return []string{
		"ttft_ms", "tpot_ms", "e2e_ms", "decode_step_ms", "prefill_step_ms",
		"ttft_ms_mean", "e2e_ms_mean", "ttft_ms_p50", "e2e_ms_p50",
	}
}

func (m measure) String() string { return measureNames()[m] }

// weight is how many independent observations one deployment's measurements count as, however many
// they are: they share the model's faults. TTFT counts least, since stalls of the server dominate it.
func (m measure) weight() float64 {
	switch m {
	case ttft, ttftMean, ttftMedian:
		return 0.64
	case tpot, decodeStep, prefillStep:
		return 2
	}
	return 4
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
	// LeftOut says why the run is not used, or is "".
	LeftOut string

	candidate  fleet.Candidate
	deployment catalog.Deployment
	rows       int
	// failureRate is NaN if the data does not say.
	failureRate  float64
	observations []observation
	bins         []bin
	// predict gives a figure for each observation. It is safe for concurrent use.
	predict func(ctx context.Context, model *timing.Datasheet) ([]float64, error)
	// smooth is set if predictions come from a formula, and so do not jump with the order of events.
	smooth bool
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

func (r *Run) predictWith(ctx context.Context, c timing.Coefficients) ([]float64, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	millis, err := r.predict(ctx, timing.NewDatasheet(r.deployment, c))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	for k, ms := range millis {
		millis[k] = max(ms, leastMillis)
	}
	return millis, nil
}

// simulate plays a trace on the run's cluster.
func (r *Run) simulate(ctx context.Context, model timing.Model, trace *predict.Trace) (*metrics.Outcomes, error) {
	evaluator := predict.Evaluator{Timer: func(catalog.Deployment) (timing.Model, []results.Caveat, error) { return model, nil, nil }}
	v, err := evaluator.Run(ctx, &r.candidate, trace, new(predict.Buffers), sim.Observer{})
	if err != nil {
		return nil, err
	}
	if v.Unfit != "" {
		return nil, fmt.Errorf("its config cannot be simulated: %s", v.Unfit)
	}
	return v.Outcomes, nil
}

func (r *Run) refused(q sim.Request) error {
	return fmt.Errorf("a request of %d input and %d output tokens does not fit its config's max_model_len of %d",
		q.InputTokens, q.OutputTokens, r.candidate.MaxModelLen)
}
