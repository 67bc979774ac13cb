package fit

import (
	"context"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Slopes are finite differences over these offsets. A simulation needs a long one, to rise above its jitter.
const (
	simulatedNudge = 1.0 / 3
	smoothNudge    = 1e-3
	// jitterNudge is the share of a nudge that reorders events and changes little else.
	jitterNudge = 0.1
)

// refreshSlopes takes them again for the runs whose predictions have moved far.
func (s *search) refreshSlopes(ctx context.Context) error {
	var stale []int
	for i := range s.runs {
		if r := &s.runs[i]; r.slopes == nil || r.drift(s.errors[i]) > staleAfter*staleAfter {
			stale = append(stale, i)
			r.slopes, r.slopesAt, r.jitter = make([]vector, len(r.bins)), s.errors[i], make([]float64, len(r.bins))
		}
	}
	const tasksPerRun = int(timing.Terms) + 1 // the last is for the jitter
	err := parallel.For(len(stale)*tasksPerRun, func(task int) error {
		i, term := stale[task/tasksPerRun], timing.Term(task%tasksPerRun)
		r, c := &s.runs[i], s.coefficients(s.offsets, i)
		model := timing.NewDatasheet(r.deployment, c)
		nudge := r.nudge(model)
		switch {
		case term == timing.Terms && !r.smooth:
			return r.slope(ctx, c, timing.WeightRead, nudge*jitterNudge, func(k int, slope float64) { r.jitter[k] = slope })
		case term == timing.Terms, slices.Contains(s.hold, term), term != timing.FrontEnd && model.Features(typicalStep())[term] == 0:
			return nil
		}
		return r.slope(ctx, c, term, nudge, func(k int, slope float64) { r.slopes[k][term] = slope })
	})
	for _, i := range stale {
		for k, r := 0, &s.runs[i]; k < len(r.bins) && !r.smooth; k++ {
			r.jitter[k] = (r.jitter[k] - r.slopes[k][timing.WeightRead]) * jitterNudge
		}
	}
	return err
}

// typicalStep has every feature that a deployment can have.
func typicalStep() timing.Batch {
	b := timing.Batch{Decodes: 32, DecodeContext: 32 << 10}
	b.AddPrefill(64, 0)
	return b
}

// nudge is in proportion to the step time, for servers that are far faster or slower than their datasheet.
func (r *Run) nudge(model *timing.Datasheet) float64 {
	if r.smooth {
		return smoothNudge
	}
	usual := timing.NewDatasheet(r.deployment, timing.Coefficients{timing.WeightRead: 1.5, timing.MatMul: 1.5, timing.KVRead: 1.5, timing.PerLayer: 80})
	pace := model.Step(typicalStep()).Seconds() / max(usual.Step(typicalStep()), 1).Seconds()
	return max(simulatedNudge*pace, smoothNudge)
}

func (r *runState) slope(ctx context.Context, c timing.Coefficients, term timing.Term, nudge float64, set func(bin int, slope float64)) error {
	wide, _ := spread(term)
	c[term] += float64(wide * nudge)
	errors, err := r.binErrors(ctx, c)
	for k, e := range errors {
		set(k, (e-r.slopesAt[k])/nudge)
	}
	return err
}

// drift is the mean squared change in the bins' errors since the slopes were taken.
func (r *runState) drift(errors []float64) float64 {
	var sum, weight float64
	for k, e := range errors {
		sum += float64(r.weights[k] * (e - r.slopesAt[k]) * (e - r.slopesAt[k]))
		weight += r.weights[k]
	}
	return sum / weight
}

// gram is a sum of weighted outer products of slopes.
type gram [timing.Terms]vector

func (g *gram) add(weight float64, slopes *vector) {
	for a, slope := range slopes {
		if slope == 0 {
			continue
		}
		scaled := weight * slope
		for b := range slopes {
			g[a][b] += float64(scaled * slopes[b])
		}
	}
}
