package fit

import "github.com/studyrunner/studyrunner/internal/serving/timing"

const (
	// noticeable is the least relative change in a deployment's latencies that counts as evidence.
	noticeable = 0.005
	// jitterMargin is how many times the simulator's jitter, squared, the evidence must exceed besides.
	jitterMargin = 3
)

// identify frees, in each node, only the terms that its measurements pin down. It takes the terms in
// order of evidence: the squared change in the predictions when a term moves by its prior deviation and those
// taken before it make up for that as best they can. This is a Cholesky factorisation with pivoting.
func (s *search) identify() {
	ofRun, jitterOfRun := make([]gram, len(s.runs)), make([]float64, len(s.runs))
	for i := range s.runs {
		ofRun[i], jitterOfRun[i] = s.runs[i].evidence()
	}
	for i := range s.tree.nodes {
		n := &s.tree.nodes[i]
		var evidence gram
		var jitter float64
		for _, run := range n.runs {
			jitter += jitterOfRun[run]
			for a := range evidence {
				for b := range evidence[a] {
					evidence[a][b] += ofRun[run][a][b]
				}
			}
		}
		values := n.coefficients(&s.offsets[i])
		n.free = [timing.Terms]bool{}
		for {
			best, most := timing.Terms, leastEvidence()
			for term := range timing.Terms {
				net := (evidence[term][term] - float64(jitterMargin*jitter)) * n.priorDeviation(term) * n.priorDeviation(term)
				if !n.free[term] && net > most {
					best, most = term, net
				}
			}
			if best == timing.Terms {
				break
			}
			// A term that the data has driven to zero cannot make up for another.
			n.free[best] = true
			if rounded(values[best]) > 0 {
				evidence.eliminate(best)
			}
		}
	}
}

// evidence sums the products of a run's slopes, and the squares of its jitter. A measure that jitters
// noticeably counts for less, so that one run near saturation does not drown the others.
func (r *runState) evidence() (products gram, jitter float64) {
	var squares, weights [measures]float64
	for k, b := range r.bins {
		squares[b.measure] += float64(r.weights[k] * r.jitter[k] * r.jitter[k])
		weights[b.measure] += r.weights[k]
	}
	for k, b := range r.bins {
		weight := r.weights[k] / (1 + squares[b.measure]/weights[b.measure]/(noticeable*noticeable))
		products.add(weight, &r.slopes[k])
		jitter += float64(weight * r.jitter[k] * r.jitter[k])
	}
	return products, jitter
}

// effects returns how much each node's terms, where they are now, change the predictions, squared.
func (s *search) effects() []vector {
	effects := make([]vector, len(s.tree.nodes))
	for i := range s.tree.nodes {
		n := &s.tree.nodes[i]
		for term := range timing.Terms {
			distance := s.tree.away(s.offsets, i, term) * n.priorDeviation(term)
			for _, run := range n.runs {
				for k, weight := range s.runs[run].weights {
					change := distance * s.runs[run].slopes[k][term]
					effects[i][term] += float64(weight * change * change)
				}
			}
		}
	}
	return effects
}

// release frees the terms with the largest effects among those that are not free, and reports whether there were any.
func (s *search) release(effects []vector) bool {
	largest := 0.0
	for i, n := range s.tree.nodes {
		for term, effect := range effects[i] {
			if !n.free[term] {
				largest = max(largest, effect)
			}
		}
	}
	if largest < leastEvidence() {
		return false
	}
	for i := range s.tree.nodes {
		for term, effect := range effects[i] {
			s.tree.nodes[i].free[term] = s.tree.nodes[i].free[term] || effect > largest/2
		}
	}
	return true
}

// leastEvidence is that of a noticeable change in one deployment's E2E.
func leastEvidence() float64 { return e2e.weight() * noticeable * noticeable }

// eliminate leaves the evidence for each term that a change in this one cannot explain.
func (g *gram) eliminate(term timing.Term) {
	pivot := g[term]
	g.add(-1/pivot[term], &pivot)
}
