package fit

import (
	"context"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Slopes are finite differences over these offsets. A simulation needs a long one, to rise above the
// jumps that come with the order of its events.
const (
	simulatedNudge = 0.1
	formulaNudge   = 1e-3
)

// refreshSlopes takes them again for the runs whose predictions have moved far.
func (s *search) refreshSlopes(ctx context.Context) error {
	return parallel.For(len(s.runs), func(i int) error {
		r := &s.runs[i]
		if r.slopes != nil && r.drift(s.errors[i]) <= staleAfter*staleAfter {
			return nil
		}
		r.slopes, r.slopesAt = make([]vector, len(r.bins)), s.errors[i]
		if r.isSummary {
			return r.slopesByPhase(ctx, s.offsetsOf(i, s.x))
		}
		return r.slopesByTerm(ctx, s.offsetsOf(i, s.x))
	})
}

// drift is the mean squared change in the bins' errors since the slopes were taken.
func (r *runState) drift(errors []float64) float64 {
	var sum float64
	for k, e := range errors {
		sum += float64((e - r.slopesAt[k]) * (e - r.slopesAt[k]))
	}
	return sum / float64(len(errors))
}

// slopesByTerm predicts the run again for each term.
func (r *runState) slopesByTerm(ctx context.Context, offsets vector) error {
	nudge := simulatedNudge
	if r.isFormula {
		nudge = formulaNudge
	}
	for term := range timing.Terms {
		if !r.uses[term] {
			continue
		}
		nudged := offsets
		nudged[term] += nudge
		errors, err := r.binErrors(ctx, asModels(r.shifted(nudged)))
		if err != nil {
			return err
		}
		for k, e := range errors {
			r.slopes[k][term] = (e - r.slopesAt[k]) / nudge
		}
	}
	return nil
}

// The phases in which a request spends its time.
const (
	prefillPhase = iota
	decodePhase
	responsePhase
	phases
)

// slopesByPhase takes a tenth of the simulations. A summary of a run shows only how long each phase
// takes, so its slope for a term is that for each phase, times the term's share of the phase.
func (r *runState) slopesByPhase(ctx context.Context, offsets vector) error {
	sheets := r.shifted(offsets)
	samplers := make([]*sampler, len(sheets))
	for i, sheet := range sheets {
		samplers[i] = &sampler{Datasheet: sheet, stride: 1}
	}
	load, err := r.sample(ctx, samplers)
	if err != nil {
		return err
	}
	whole := load.seconds(samplers, sheets)
	var shares [phases]vector
	for term := range timing.Terms {
		if !r.uses[term] {
			continue
		}
		nudged := offsets
		nudged[term] += formulaNudge
		for phase, seconds := range load.seconds(samplers, r.shifted(nudged)) {
			if whole[phase] > 0 {
				shares[phase][term] = (seconds/whole[phase] - 1) / formulaNudge
			}
		}
	}

	var byPhase [phases][]float64
	longer := detmath.Exp(simulatedNudge)
	for phase, factors := range [][2]float64{prefillPhase: {longer, 1}, decodePhase: {1, longer}} {
		models := make([]timing.Model, len(sheets))
		for i, sheet := range sheets {
			models[i] = timing.Scaled{Model: sheet, PrefillBy: factors[0], DecodeBy: factors[1]}
		}
		byPhase[phase], err = r.binErrors(ctx, models)
		if err != nil {
			return err
		}
	}
	for k, b := range r.bins {
		o := r.observations[b.members[0]]
		slopes := [phases]float64{
			prefillPhase: (byPhase[prefillPhase][k] - r.slopesAt[k]) / simulatedNudge,
			decodePhase:  (byPhase[decodePhase][k] - r.slopesAt[k]) / simulatedNudge,
		}
		if o.measure != tpotMean && o.measure != tpotMedian {
			slopes[responsePhase] = 1000 * whole[responsePhase] / (o.millis * detmath.Exp(r.slopesAt[k]))
		}
		for phase, slope := range slopes {
			for term, share := range &shares[phase] {
				r.slopes[k][term] += float64(slope * share)
			}
		}
	}
	return nil
}

// sampler is a timing model that keeps an even sample of the steps with a prompt that it is asked about.
type sampler struct {
	*timing.Datasheet
	batches      []timing.Batch
	seen, stride int
}

// Prefill implements timing.Model.
func (s *sampler) Prefill(b timing.Batch) timing.Picos {
	const mostBatches = 48
	if s.seen%s.stride == 0 {
		s.batches = append(s.batches, b)
	}
	s.seen++
	if len(s.batches) == mostBatches {
		for i := range mostBatches / 2 {
			s.batches[i] = s.batches[2*i]
		}
		s.batches, s.stride = s.batches[:mostBatches/2], 2*s.stride
	}
	return s.Datasheet.Prefill(b)
}

// typicalLoad is the mean step of decodes alone in a run, and its mean prompt.
type typicalLoad struct {
	decode      timing.Batch
	inputTokens int64
}

// seconds times the sampled work of each phase with other models.
func (t typicalLoad) seconds(samplers []*sampler, sheets []*timing.Datasheet) (seconds [phases]float64) {
	for i, s := range samplers {
		for _, b := range s.batches {
			seconds[prefillPhase] += float64(float64(s.stride) * sheets[i].Step(b).Seconds())
		}
	}
	seconds[decodePhase] = sheets[len(sheets)-1].Step(t.decode).Seconds()
	seconds[responsePhase] = float64(sheets[0].Overhead(t.inputTokens)) / float64(time.Second)
	return seconds
}
