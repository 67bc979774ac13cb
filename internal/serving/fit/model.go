package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// MaxUnknowns bounds the factors that one fit finds. Its time grows with their square.
const MaxUnknowns = 4000

// vector holds a number for each term.
type vector = [timing.Terms]float64

// node is an entry being fitted.
type node struct {
	scope timing.Scope
	sort  sortOfEntry
	// rank is the place of its sort, from the widest.
	rank int
	// runs are those that it covers.
	runs []int
	// unknown gives the place of each term's offset among the unknowns, or -1.
	unknown [timing.Terms]int
}

// model says which unknowns there are. Each is an offset: the logarithm of one entry's factor for one term.
type model struct {
	nodes []*node
	// nodesOf lists those that cover each run.
	nodesOf [][]*node
	// deviations holds the prior's for each unknown.
	deviations []float64
}

func newModel(runs []*Run, o Options) (*model, error) {
	m := &model{nodesOf: make([][]*node, len(runs))}
	byScope := map[timing.Scope]*node{}
	for rank, sort := range sortsOfEntry() {
		if !slices.Contains(o.Levels, sort.level) {
			continue
		}
		for i, r := range runs {
			scope, shared := r.scopeIn(sort)
			// A GPU with no generation would otherwise take a wider entry twice.
			if n := byScope[scope]; !shared || n != nil && n.rank != rank || scope == (timing.Scope{}) && sort.level != AnyGPU {
				continue
			}
			if byScope[scope] == nil {
				byScope[scope] = &node{scope: scope, sort: sort, rank: rank}
				m.nodes = append(m.nodes, byScope[scope])
			}
			byScope[scope].runs = append(byScope[scope].runs, i)
			m.nodesOf[i] = append(m.nodesOf[i], byScope[scope])
		}
	}
	// Narrow entries come first, which keeps the elimination sparse.
	for _, n := range slices.Backward(m.nodes) {
		for term := range timing.Terms {
			n.unknown[term] = -1
			deviation := n.sort.deviations[term.Group()]
			if deviation > 0 && !slices.Contains(o.Hold, term) && slices.ContainsFunc(n.runs, func(i int) bool { return runs[i].uses[term] }) {
				n.unknown[term] = len(m.deviations)
				m.deviations = append(m.deviations, deviation)
			}
		}
	}
	if len(m.deviations) > MaxUnknowns {
		return nil, fmt.Errorf("the profile would have %d factors to fit, and the limit is %d; fit fewer deployments at once, or set `entries: [gpu, combination]`",
			len(m.deviations), MaxUnknowns)
	}
	return m, nil
}

// scopeIn gives the run's scope of that sort, and whether all its pools share it.
func (r *Run) scopeIn(sort sortOfEntry) (scope timing.Scope, shared bool) {
	scope = sort.scope(r.scopes[0])
	return scope, scope == sort.scope(r.scopes[len(r.scopes)-1])
}

// offsetsOf sums the offsets that apply to a run.
func (m *model) offsetsOf(run int, x []float64) (offsets vector) {
	for _, n := range m.nodesOf[run] {
		for term, j := range &n.unknown {
			if j >= 0 {
				offsets[term] += x[j]
			}
		}
	}
	return offsets
}

// extended copies the prior, with an entry for each node.
func (m *model) extended(prior *timing.Profile) *timing.Profile {
	p := &timing.Profile{Version: timing.ProfileVersion, Errors: prior.Errors, Entries: slices.Clone(prior.Entries)}
	for _, n := range m.nodes {
		if p.Entry(n.scope) == nil {
			p.Entries = append(p.Entries, timing.Entry{Scope: n.scope})
		}
	}
	return p
}

// profile multiplies the prior's factors by the fitted ones. pinned marks the unknowns that the data decided.
func (m *model) profile(runs []*Run, prior *timing.Profile, x []float64, pinned []bool) *timing.Profile {
	p := m.extended(prior)
	for _, n := range m.nodes {
		e, factors := p.Entry(n.scope), timing.Values{}
		maps.Copy(factors, e.Factors)
		e.Factors, e.Assumed = factors, nil
		for term := range timing.Terms {
			j := n.unknown[term]
			if j >= 0 && !pinned[j] && n.sort.level == Deployment {
				e.Assumed = append(e.Assumed, term.String())
			}
			if j >= 0 {
				factors[term] = rounded(min(cmp.Or(factors[term], 1)*detmath.Exp(x[j]), timing.MaxCoefficient))
			}
		}
		maps.DeleteFunc(factors, func(_ timing.Term, factor float64) bool { return factor == 1 })
		if n.sort.level == GPU || n.sort.level == Deployment || len(factors) == 0 {
			for _, i := range n.runs {
				e.Measured = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Measured, runs[i].traits))))
			}
		}
	}
	return p
}

// rounded keeps four significant digits, which is more than any measurement gives.
func rounded(v float64) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'e', 3, 64), 64)
	return v
}
