package fit

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Level is a sort of entry.
type Level string

// The levels, from the widest.
const (
	AnyGPU     Level = "any"
	GPU        Level = "gpu"
	Deployment Level = "deployment"
)

// MaxEntries bounds the entries that one fit makes.
const MaxEntries = 100

// vector holds a number for each term.
type vector = [timing.Terms]float64

// spread is how far a term's coefficient is expected to stray, as one standard deviation: wide, from the
// prior; narrow, from the wider entry that is fitted with it. The search counts in units of wide.
func spread(t timing.Term) (wide, narrow float64) {
	s := [timing.Terms][2]float64{
		timing.WeightRead: {0.17, 0.11}, timing.MatMul: {0.28, 0.2}, timing.KVRead: {0.17, 0.17},
		timing.Attention: {0.6, 0.4}, timing.GroupRead: {0.04, 0.02},
		timing.Link: {1, 1}, timing.MixedRead: {0.15, 0.05}, timing.Sampling: {30, 9},
		timing.PerStep: {300, 90}, timing.PerLayer: {40, 8}, timing.PerPrefillLayer: {40, 12},
		timing.PerHop: {7, 3.5}, timing.PerSequence: {12, 4}, timing.FrontEnd: {4, 3},
	}[t]
	return s[0], s[1]
}

// node is an entry being fitted.
type node struct {
	scope timing.Scope
	// parent is the next wider node, or -1.
	parent int
	prior  timing.Coefficients
	// runs are those that it covers.
	runs     []int
	measured []string
	// free marks the terms with an offset of their own. The others have the parent's, or none.
	free [timing.Terms]bool
}

// tree lists its nodes with parents first.
type tree struct {
	nodes []node
	// leaves holds each run's narrowest node.
	leaves []int
	scopes []timing.Scope // of the runs
}

func newTree(runs []*Run, o Options) (*tree, error) {
	t := &tree{}
	onGPU, several := map[string]timing.Scope{}, map[string]bool{}
	for _, r := range runs {
		scope := timing.ScopeOf(r.deployment)
		if first, seen := onGPU[scope.GPU]; seen && first != scope {
			several[scope.GPU] = true
		}
		onGPU[scope.GPU], t.scopes = scope, append(t.scopes, scope)
	}
	for i, r := range runs {
		scope, at := t.scopes[i], -1
		if slices.Contains(o.Levels, AnyGPU) {
			at = t.enter(at, timing.Scope{}, o.Prior.Coefficients(timing.Scope{}, ""), i, nil)
		}
		like, traits := r.deployment.GPU.Like, timing.Traits(r.deployment)
		byGPU := slices.Contains(o.Levels, GPU)
		if gpu := (timing.Scope{GPU: scope.GPU}); byGPU {
			at = t.enter(at, gpu, o.Prior.Coefficients(gpu, like), i, traits)
		}
		// A GPU's only deployment would have the same measurements as the GPU.
		if slices.Contains(o.Levels, Deployment) && (several[scope.GPU] || !byGPU) {
			at = t.enter(at, scope, o.Prior.Coefficients(scope, like), i, traits)
		}
		t.leaves = append(t.leaves, at)
		if len(t.nodes) > MaxEntries {
			return nil, fmt.Errorf("the profile would have over %d fitted entries, which is the limit; fit fewer deployments at once, or set `entries: [gpu]`", MaxEntries)
		}
	}
	return t, nil
}

// enter adds a run to the node of that scope, which it creates if need be.
func (t *tree) enter(parent int, scope timing.Scope, prior timing.Coefficients, run int, traits []string) int {
	i := slices.IndexFunc(t.nodes, func(n node) bool { return n.scope == scope })
	if i < 0 {
		i, t.nodes = len(t.nodes), append(t.nodes, node{scope: scope, parent: parent, prior: prior})
	}
	n := &t.nodes[i]
	n.runs, n.measured = append(n.runs, run), union(n.measured, traits)
	return i
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// priorDeviation is a node's spread around its parent, in the search's units.
func (n *node) priorDeviation(term timing.Term) float64 {
	if wide, narrow := spread(term); n.parent >= 0 {
		return narrow / wide
	}
	return 1
}

// coefficients adds offsets to the node's prior.
func (n *node) coefficients(offsets *vector) (c timing.Coefficients) {
	for term := range timing.Terms {
		wide, _ := spread(term)
		c[term] = min(max(0, n.prior[term]+float64(wide*offsets[term])), timing.MaxCoefficient)
	}
	return c
}

// away is the distance of a node's term from the wider node, or else from the prior, in prior deviations.
func (t *tree) away(offsets []vector, i int, term timing.Term) float64 {
	n, distance := &t.nodes[i], offsets[i][term]
	if n.parent >= 0 {
		distance -= offsets[n.parent][term]
	}
	return distance / n.priorDeviation(term)
}

// profile turns offsets into entries.
func (t *tree) profile(offsets []vector, o Options) (*timing.Profile, []FittedEntry) {
	profile := &timing.Profile{Version: timing.ProfileVersion}
	fitted := make([]FittedEntry, len(t.nodes))
	for i := range t.nodes {
		n := &t.nodes[i]
		e := timing.Entry{Scope: n.scope, Measured: n.measured, Coefficients: n.coefficients(&offsets[i])}
		if earlier := o.Prior.Entry(n.scope); earlier != nil && o.Inherit {
			e.Measured = union(e.Measured, earlier.Measured)
		}
		for term := range timing.Terms {
			if offsets[i][term] != 0 {
				e.Coefficients[term] = rounded(e.Coefficients[term])
			}
			if !n.free[term] {
				e.Assumed = append(e.Assumed, term.String())
			}
		}
		profile.Entries, fitted[i] = append(profile.Entries, e), FittedEntry{e, n.prior, n.free, n.parent >= 0}
	}
	for _, e := range o.Prior.Entries {
		// An old entry for a deployment that was just fitted would hide the new one for its GPU.
		if o.Inherit && profile.Entry(e.Scope) == nil && !slices.Contains(t.scopes, e.Scope) {
			profile.Entries = append(profile.Entries, e)
		}
	}
	return profile, fitted
}

// rounded keeps four significant digits, which is more than any measurement gives, and drops what is
// left of a coefficient that the search took to zero.
func rounded(v float64) float64 {
	if v < 1e-9 {
		return 0
	}
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'e', 3, 64), 64)
	return v
}
