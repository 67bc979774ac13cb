// Package fit finds the timing coefficients that best explain measurements of real servers.
//
// A Reader turns tables into runs (read.go), each of which can predict its own observations: steps by
// formula, the rest by simulation. A fit finds factors for the prior's coefficients, in entries for GPUs,
// engines, formats and deployments (levels.go, model.go), each drawn towards 1. The search linearises the
// predictions, solves a least-squares problem on their relative errors, and repeats (search.go). Leaving
// parts of the data out gives the profile's errors (holdout.go). Start with Fit.
//
// Every product that feeds a sum is rounded on its own, so that all processors give the same profile.
package fit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Options steer a fit.
type Options struct {
	Prior *timing.Profile
	// Levels are the sorts of entry to fit.
	Levels []Level
	// Strengths are the regularisations to choose from.
	Strengths []float64
	// Hold lists terms that keep the prior whatever the data.
	Hold []timing.Term
	// CrossValidate also predicts each run without its like, and records those errors in the profile.
	CrossValidate bool
}

// Result is a finished fit.
type Result struct {
	Profile *timing.Profile
	// Fitted lists the profile's entries that this fit made.
	Fitted []FittedEntry
	// Strength is the regularisation that was used. Validated says that the validate split chose it.
	Strength  float64
	Validated bool

	runs []*Run
	// before and after hold the predictions of the prior and of Profile, by run; nil for one left out.
	before, after [][]float64
	heldOut       map[timing.Sort]heldOut
}

// FittedEntry is an entry that a fit made or changed.
type FittedEntry struct {
	timing.Scope
	// Before and After are the coefficients of its first deployment.
	Before, After timing.Coefficients
	// Free marks the terms that it has a factor for, and Pinned those that its measurements decided.
	Free, Pinned [timing.Terms]bool
}

const (
	// worthwhileGain is the share of the validation error that a weaker regularisation must remove to be chosen.
	worthwhileGain = 0.03
	// significance is how many standard errors that gain must also be, or a few noisy requests would choose.
	significance = 2
	// outlier caps each relative error in validation, or one glitch in a log would outweigh all the rest.
	outlier = 0.5
)

// Fit fits the runs that are not left out.
func Fit(ctx context.Context, runs []*Run, o Options) (*Result, error) {
	training := slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return !r.has(Train) })
	if len(training) == 0 {
		return nil, nothingToFit(runs)
	}
	for _, r := range training {
		r.startFrom(o.Prior)
		r.markUses()
	}
	s, err := newSearch(ctx, training, o)
	if err != nil {
		return nil, err
	}
	strengths := slices.Compact(slices.Sorted(slices.Values(o.Strengths)))
	slices.Reverse(strengths)
	validated := len(strengths) > 1 && slices.ContainsFunc(runs, func(r *Run) bool { return r.has(Validate) })
	if !validated {
		middle := (len(strengths) - 1) / 2
		strengths = strengths[:middle+1]
	}

	var best *Result
	for _, strength := range strengths {
		// With nothing to validate it, a needlessly weak pull would take the noise of a few figures for a trend.
		if best != nil && !validated && best.unbiased() {
			break
		}
		solved, err := s.descend(ctx, strength)
		if err != nil {
			return nil, err
		}
		r := &Result{Strength: strength, Validated: validated, runs: runs}
		pinned := solved.pinned()
		r.Profile = s.profile(training, o.Prior, s.x, pinned)
		r.describeEntries(s, o.Prior, pinned)
		r.after, err = predictAll(ctx, runs, r.Profile)
		if err != nil {
			return nil, err
		}
		if best != nil && validated && !r.validatesBetter(best) {
			continue
		}
		best = r
		if o.CrossValidate {
			best.heldOut, err = s.crossValidate(ctx, strength)
		}
		if err != nil {
			return nil, err
		}
	}
	best.recordErrors(s)
	best.before, err = predictAll(ctx, runs, o.Prior)
	return best, err
}

func (r *Result) describeEntries(s *search, prior *timing.Profile, pinned []bool) {
	for _, n := range s.nodes {
		d := s.runs[n.runs[0]].deployments[0]
		e := FittedEntry{Scope: n.scope, Before: prior.Datasheet(d).Coefficients(), After: r.Profile.Datasheet(d).Coefficients()}
		for term, j := range n.unknown {
			e.Free[term], e.Pinned[term] = j >= 0, j >= 0 && pinned[j]
		}
		r.Fitted = append(r.Fitted, e)
	}
}

func nothingToFit(runs []*Run) error {
	switch {
	case len(runs) == 0:
		return errors.New("there are no measurements to fit")
	case slices.ContainsFunc(runs, func(r *Run) bool { return r.LeftOut == "" }):
		return errors.New("no usable measurement is in the train split")
	}
	return fmt.Errorf("every run was left out, such as %s: %s", runs[0].Name, runs[0].LeftOut)
}

func predictAll(ctx context.Context, runs []*Run, profile *timing.Profile) ([][]float64, error) {
	predictions := make([][]float64, len(runs))
	return predictions, parallel.For(len(runs), func(i int) (err error) {
		if r := runs[i]; r.LeftOut == "" {
			var models []timing.Model
			for _, d := range r.deployments {
				models = append(models, profile.Datasheet(d))
			}
			predictions[i], err = r.predictWith(ctx, models)
		}
		return err
	})
}

// unbiased reports whether the mean train error of each measure is within its standard error, or within half of its tolerance.
func (r *Result) unbiased() bool {
	var errs [measures][]float64
	for i, run := range r.runs {
		for k, millis := range r.after[i] {
			if o := run.observations[k]; o.split == Train {
				errs[o.measure] = append(errs[o.measure], detmath.Log(millis/o.millis))
			}
		}
	}
	for m, all := range errs {
		if len(all) == 0 {
			continue
		}
		allowed := measure(m).tolerance() / 2
		if len(all) > 1 {
			allowed = max(allowed, stats.StdDev(all)/math.Sqrt(float64(len(all))))
		}
		if !(math.Abs(stats.Mean(all)) <= allowed) {
			return false
		}
	}
	return true
}

// validatesBetter reports whether r's mean relative error on the validate split is clearly below other's,
// with the measures weighted as in training.
func (r *Result) validatesBetter(other *Result) bool {
	var errs, gains [measures][]float64
	for i, run := range r.runs {
		for k, o := range run.observations {
			if o.split == Validate {
				own, others := min(math.Abs(r.after[i][k]/o.millis-1), outlier), min(math.Abs(other.after[i][k]/o.millis-1), outlier)
				errs[o.measure], gains[o.measure] = append(errs[o.measure], others), append(gains[o.measure], others-own)
			}
		}
	}
	var before, gain, variance float64
	for m := range measures {
		if len(gains[m]) > 0 {
			before += float64(m.weight() * stats.Mean(errs[m]))
			gain += float64(m.weight() * stats.Mean(gains[m]))
		}
		if len(gains[m]) > 1 {
			spread := m.weight() * stats.StdDev(gains[m])
			variance += spread * spread / float64(len(gains[m]))
		}
	}
	return gain > max(worthwhileGain*before, significance*math.Sqrt(variance))
}
