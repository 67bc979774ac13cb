package fit

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

const (
	// deploymentFolds is how many parts the deployments are left out in, where one at a time would take too long.
	deploymentFolds = 10
	// fewestErrors is the number of held-out figures below which their spread says too little to be recorded.
	fewestErrors = 100
	// studentT90 is the 90th percentile of Student's t with timing.TailDegrees degrees of freedom.
	studentT90 = 1.638
)

// heldOut has the predictions of each training run by a fit that did not see it, or nil where there is none.
type heldOut map[*Run][]float64

// crossValidate leaves out each model, each combination of model, GPU and engine, and each tenth of the
// deployments. A fold solves the linearised problem from the prior, and then simulates what it left out.
func (s *search) crossValidate(ctx context.Context, strength float64) (map[timing.Sort]heldOut, error) {
	if err := s.refreshSlopes(ctx); err != nil {
		return nil, err
	}
	foldOfDeployment := make([]int, len(s.runs))
	for place, members := range s.deployments {
		for _, i := range members {
			foldOfDeployment[i] = int(detmath.Mix(uint64(place)) % deploymentFolds)
		}
	}
	combination := func(i int) timing.Scope { return s.runs[i].scopes[0].Combination() }
	all := map[timing.Sort]heldOut{}
	for sort, folds := range map[timing.Sort][][]int{
		timing.NewModel:       groupRuns(len(s.runs), func(i int) string { return s.runs[i].scopes[0].Family }),
		timing.NewCombination: groupRuns(len(s.runs), combination),
		timing.Measured:       groupRuns(len(s.runs), func(i int) int { return foldOfDeployment[i] }),
	} {
		predictions := make([][]float64, len(s.runs))
		err := parallel.For(len(folds), func(fold int) error { return s.predictFold(ctx, strength, folds[fold], predictions) })
		if err != nil {
			return nil, err
		}
		all[sort] = heldOut{}
		for i, r := range s.runs {
			hasSibling := func(other []int) bool {
				return combination(other[0]) == combination(i) && foldOfDeployment[other[0]] != foldOfDeployment[i]
			}
			if sort != timing.Measured || slices.ContainsFunc(s.deployments, hasSibling) {
				all[sort][r.Run] = predictions[i]
			}
		}
	}
	all[timing.Calibrated] = s.calibrate(all[timing.NewCombination])
	return all, nil
}

// groupRuns lists the runs that share each key, in order of appearance.
func groupRuns[K comparable](n int, key func(run int) K) (groups [][]int) {
	places := map[K]int{}
	for i := range n {
		if _, known := places[key(i)]; !known {
			places[key(i)] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[key(i)]] = append(groups[places[key(i)]], i)
	}
	return groups
}

func (s *search) predictFold(ctx context.Context, strength float64, fold []int, predictions [][]float64) error {
	l := s.linearise(strength)
	l.omitted = make([]bool, len(s.runs))
	for _, i := range fold {
		l.omitted[i] = true
	}
	x, err := l.solve(ctx, make([]float64, len(s.x)))
	for _, i := range fold {
		if err == nil {
			predictions[i], err = s.runs[i].predictWith(ctx, asModels(s.runs[i].shifted(s.offsetsOf(i, x))))
		}
	}
	return err
}

// calibrate corrects each run's held-out predictions by the median error at the other loads of its server.
// That is less than a fit to those loads would do.
func (s *search) calibrate(uncorrected heldOut) heldOut {
	corrected := heldOut{}
	for _, members := range s.deployments {
		for _, i := range members {
			r := s.runs[i].Run
			if !r.isSummary {
				continue
			}
			millis := slices.Clone(uncorrected[r])
			for k, o := range r.observations {
				var ratios []float64
				for _, j := range members {
					other := s.runs[j].Run
					if at := slices.IndexFunc(other.observations, func(p observation) bool { return p.measure == o.measure }); j != i && other.isSummary && other.server == r.server && at >= 0 {
						ratios = append(ratios, other.observations[at].millis/uncorrected[other][at])
					}
				}
				millis[k] *= stats.Quantiles(ratios, 0.5)[0] // NaN if there is no other load
			}
			corrected[r] = millis
		}
	}
	return corrected
}

// errorsOf gives the scales whose 90th percentiles are those of the predictions' errors. It is the slow side
// that breaks an SLO, so that is the one to match. It also counts the figures behind the rarer of the two.
func errorsOf(runs []*Run, predictions heldOut, counts func(observation) bool) (e timing.Errors, figures int) {
	var decode, prefill []float64
	for _, r := range runs {
		for k, millis := range predictions[r] {
			o := r.observations[k]
			if math.IsNaN(millis) || !counts(o) {
				continue
			}
			switch slower := detmath.Log(o.millis / millis); o.measure {
			case tpotMean, tpot, decodeStep:
				decode = append(decode, slower)
			case ttftMean, prefillStep:
				prefill = append(prefill, slower)
			}
		}
	}
	scale := func(errors []float64) float64 {
		if len(errors) == 0 {
			return 0
		}
		return rounded(min(max(0, stats.Quantiles(errors, 0.9)[0]/studentT90), 1))
	}
	return timing.Errors{Decode: scale(decode), Prefill: scale(prefill)}, min(len(decode), len(prefill))
}

// recordErrors puts in the profile the held-out errors, and what the fit left unexplained in each deployment.
func (r *Result) recordErrors(s *search) {
	if r.heldOut != nil {
		r.recordHeldOutErrors()
	}

	after := heldOut{}
	for i, run := range r.runs {
		after[run] = r.after[i]
	}
	for _, n := range s.nodes {
		if n.sort.level != Deployment {
			continue
		}
		var runs []*Run
		for _, i := range n.runs {
			runs = append(runs, s.runs[i].Run)
		}
		e, _ := errorsOf(runs, after, func(o observation) bool { return o.split != Test })
		r.Profile.Entry(n.scope).Errors = &e
	}
}

func (r *Result) recordHeldOutErrors() {
	byClass := map[timing.Class][]*Run{timing.AnyClass: r.runs}
	for _, run := range r.runs {
		class := timing.ClassOf(run.deployments[0])
		byClass[class] = append(byClass[class], run)
	}
	errors := map[timing.Class]timing.ErrorsBySort{}
	maps.Copy(errors, r.Profile.Errors)
	for class, runs := range byClass {
		found, enough := timing.ErrorsBySort{}, true
		var narrower timing.Errors
		for _, sort := range timing.Sorts() {
			e, figures := errorsOf(runs, r.heldOut[sort], func(o observation) bool { return o.measure.isSummary() })
			e.Cache = r.Profile.Errors[timing.AnyClass][sort].Cache
			// Knowing less about a deployment cannot make its prediction surer.
			narrower = e.Wider(narrower)
			found[sort], enough = narrower, enough && figures >= fewestErrors
		}
		if enough {
			errors[class] = found
		}
	}
	r.Profile.Errors = errors
}
