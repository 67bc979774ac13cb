// Package search finds the peak rate of a config and the smallest cluster of a
// family with few evaluations. It sees a simulator and a real server alike, as
// a function that evaluates a config at a load.
//
// The rate search keeps no state but its probes: the next load is a function of
// the verdicts so far, so stored probes resume it. Read rate.go first.
package search

import (
	"cmp"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/results"
)

// Trial is one evaluation that the search asks for.
type Trial struct {
	// Load is the offered load as a multiple of the trace's own rate.
	Load float64
	// Confirm forbids a provisional answer.
	Confirm bool
}

// Observation is the answer to a Trial.
type Observation struct {
	Verdict results.Verdict
	// Provisional marks a verdict that was judged on a prefix of the window.
	Provisional bool
	// Dropped counts the trial's requests that were left out, and so are no part of its rate.
	Dropped int
	// Forecast is the load at which the peak is now expected, or 0. It only steers a search that began with a prediction.
	Forecast float64
}

// Probe is a trial with its answer.
type Probe struct {
	Trial
	Observation
}

// Peak is the result of a rate search.
type Peak struct {
	Finding results.Finding
	// Probes are in the order in which they ran.
	Probes []Probe
	// Passing indexes the probe at the highest load below every failing one,
	// and Failing the probe at the lowest failing load. Each is -1 if absent.
	Passing, Failing int
	// Contradiction reports a pass at or above a load that failed.
	Contradiction bool
}

// Decisive indexes the probe that stands for the search in a results row: the
// passing one, else the failing one, else the last.
func (p Peak) Decisive() int {
	switch {
	case p.Passing >= 0:
		return p.Passing
	case p.Failing >= 0:
		return p.Failing
	}
	return len(p.Probes) - 1
}

// tally is what the probes at one load add up to.
type tally struct {
	load                    float64
	passes, fails, invalids int // final verdicts only
	verdict                 results.Verdict
	provisional             bool
	probe                   int // the latest probe with that verdict
}

// tallies groups probes by ascending load. Final verdicts outrank provisional
// ones and the majority of them decides; a tie fails.
func tallies(probes []Probe) []tally {
	var all []tally
	for _, p := range probes {
		at, found := slices.BinarySearchFunc(all, p.Load, func(t tally, load float64) int { return cmp.Compare(t.load, load) })
		if !found {
			all = slices.Insert(all, at, tally{load: p.Load, verdict: results.Invalid})
		}
		all[at].add(p.Observation)
	}
	for i := range all {
		t := &all[i]
		for j, p := range probes {
			if p.Load == t.load && p.Verdict == t.verdict {
				t.probe = j
			}
		}
	}
	return all
}

func (t *tally) add(o Observation) {
	switch {
	case o.Verdict == results.Invalid:
		t.invalids++
	case o.Provisional:
		t.verdict, t.provisional = o.Verdict, true
	case o.Verdict == results.Pass:
		t.passes++
	default:
		t.fails++
	}
	switch {
	case t.passes+t.fails > 0:
		t.verdict, t.provisional = results.VerdictOf(t.passes > t.fails), false
	case t.provisional && t.invalids > invalidRetries:
		// A verdict that cannot be confirmed is no verdict.
		t.verdict, t.provisional = results.Invalid, false
	}
}

// bounds returns the lowest failing load and the highest passing one below it,
// each nil if there is none.
func bounds(all []tally) (passing, failing *tally) {
	for i := range all {
		switch all[i].verdict {
		case results.Pass:
			passing = &all[i]
		case results.Fail:
			return passing, &all[i]
		}
	}
	return passing, nil
}

// conclude reads the peak off a finished search's probes.
func conclude(probes []Probe) Peak {
	all := tallies(probes)
	passing, failing := bounds(all)
	peak := Peak{Finding: results.Inconclusive, Probes: probes, Passing: -1, Failing: -1}
	if passing != nil {
		peak.Finding, peak.Passing = results.AtLeast, passing.probe
	}
	if failing != nil {
		peak.Failing = failing.probe
		if passing != nil {
			peak.Finding = results.Bracket
		} else if failing == &all[0] {
			peak.Finding = results.NoneFeasible
		}
	}
	failed := false
	for _, t := range all {
		failed = failed || t.fails > 0
		peak.Contradiction = peak.Contradiction || failed && t.passes > 0
	}
	return peak
}
