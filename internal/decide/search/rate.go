package search

import (
	"context"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
)

const (
	// invalidRetries is how often a load is tried again after an invalid probe
	// before the search looks only below it.
	invalidRetries = 1
	// maxInvalid ends a search: what spoils this many probes will spoil more.
	maxInvalid = 6
	// agreeing verdicts settle a load that is part of a contradiction.
	agreeing = 2
)

// Rate is a search for the highest load that meets the SLO. Its JSON form is
// the rate_search option of a spec, whose schema bounds its fields.
type Rate struct {
	Vary Variation `json:"vary"`
	// Max is the highest load to try.
	Max float64 `json:"max"`
	// Steps sets the resolution: the loads up to 1 are 2^-Steps apart.
	Steps int `json:"steps"`
	// Loads, if given, are all probed, and no others.
	Loads []float64 `json:"loads"`
	// Verify is how many rungs above the lowest failure are probed as well, to
	// look for a contradiction.
	Verify int `json:"verify"`

	// Predicted is the load at which the peak is expected, or 0.
	Predicted float64 `json:"-"`
	// Noisy says that a repeated trial may end differently, as on a real server.
	Noisy bool `json:"-"`
}

// Check reports settings that cannot be searched.
func (r Rate) Check() error {
	for _, load := range r.Loads {
		if r.Vary == ByThreshold && load > 1 {
			return fmt.Errorf("load %g is above 1, which sampling cannot reach: set vary to speedup or auto", load)
		}
	}
	return nil
}

// Run searches, calling evaluate for one trial at a time.
func (r Rate) Run(ctx context.Context, evaluate func(context.Context, Trial) (Observation, error)) (Peak, error) {
	return r.climb(ctx, r.ladder(), evaluate)
}

func (r Rate) climb(ctx context.Context, rungs ladder, evaluate func(context.Context, Trial) (Observation, error)) (Peak, error) {
	var probes []Probe
	for {
		trial, more := r.next(rungs, probes)
		if !more {
			return conclude(probes), nil
		}
		if err := ctx.Err(); err != nil {
			return Peak{}, err
		}
		seen, err := evaluate(ctx, trial)
		if err != nil {
			return Peak{}, fmt.Errorf("at load %g: %w", trial.Load, err)
		}
		seen.Provisional = seen.Provisional && !trial.Confirm
		probes = append(probes, Probe{trial, seen})
	}
}

func (r Rate) ladder() ladder {
	switch {
	case len(r.Loads) > 0:
		return slices.Compact(slices.Sorted(slices.Values(r.Loads)))
	case r.Vary == ByThreshold:
		return newLadder(min(r.Max, 1), r.Steps)
	}
	return newLadder(r.Max, r.Steps)
}

// next chooses the trial that follows the given probes.
func (r Rate) next(rungs ladder, probes []Probe) (Trial, bool) {
	all := tallies(probes)
	passing, failing := bounds(all)
	invalids := 0
	for _, t := range all {
		invalids += t.invalids
	}
	if invalids < maxInvalid {
		if load, ok := r.explore(rungs, probes, all); ok {
			return Trial{Load: load}, true
		}
	}
	for _, t := range []*tally{passing, failing} {
		if t != nil && t.provisional {
			return Trial{Load: t.load, Confirm: true}, true
		}
	}
	if r.Noisy && invalids < maxInvalid && failing != nil && failing.fails < agreeing {
		for _, t := range all {
			if t.load >= failing.load && t.passes > 0 {
				return Trial{Load: failing.load, Confirm: true}, true
			}
		}
	}
	return Trial{}, false
}

// explore returns a load that still lacks a verdict.
func (r Rate) explore(rungs ladder, probes []Probe, all []tally) (float64, bool) {
	tried := make([]bool, len(rungs))
	for _, t := range all {
		if r.Noisy && t.verdict == results.Invalid && t.invalids <= invalidRetries {
			return t.load, true
		}
		tried[rungs.floor(t.load)] = true
	}
	if len(r.Loads) > 0 {
		if i := slices.Index(tried, false); i >= 0 {
			return rungs[i], true
		}
		return 0, false
	}

	// The peak lies in [low, high); every rung strictly between is untried.
	passing, failing := bounds(all)
	low := -1
	if passing != nil {
		low = rungs.floor(passing.load)
	}
	high := len(rungs)
	if i := slices.Index(tried[low+1:], true); i >= 0 {
		high = low + 1 + i
	}
	if high-low > 1 {
		return rungs[min(max(r.aim(rungs, probes, low, high), low+1), high-1)], true
	}
	if failing != nil {
		first := rungs.floor(failing.load) + 1
		if i := slices.Index(tried[first:min(first+r.Verify, len(rungs))], false); i >= 0 {
			return rungs[first+i], true
		}
	}
	return 0, false
}
