package workload

import (
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	checkpoints = 20 // evenly spaced by request count
	// minPrefixRequests is the fewest requests whose likeness to the whole is more than chance.
	minPrefixRequests = 50
	tailQuantile      = 0.95
)

// ConvergenceRule says when a prefix resembles the whole trace. Stages embed it in their options.
type ConvergenceRule struct {
	Tau          float64  `json:"tau"`   // least similarity of lengths and of arrivals
	TauC         float64  `json:"tau_c"` // least similarity of cache reuse
	StableChecks int      `json:"stable_checks"`
	Lengths      []string `json:"lengths"` // the columns that count as lengths
}

// Convergence is where a trace may be cut.
type Convergence struct {
	Converged bool    // if not, the prefix is the whole trace
	Requests  int     // in the prefix
	Fraction  float64 // of the trace's requests
	Checks    *table.Table
}

// features describes a prefix. Each is positive, and two are compared by their ratio.
type features struct {
	requests                 int
	lengths, cache, arrivals []float64
}

// Converge finds the shortest prefix that ends a run of StableChecks checkpoints which resemble the whole trace.
func Converge(ctx context.Context, t *table.Table, rule ConvergenceRule) (Convergence, error) {
	prefixes, err := describePrefixes(ctx, t, rule.Lengths)
	if err != nil {
		return Convergence{}, err
	}
	result := Convergence{Requests: t.Len(), Fraction: 1}
	records, streak := []table.Record{}, 0
	for _, prefix := range prefixes {
		whole := prefixes[len(prefixes)-1]
		l, c, a := similarity(prefix.lengths, whole.lengths), similarity(prefix.cache, whole.cache), similarity(prefix.arrivals, whole.arrivals)
		streak++
		if l < rule.Tau || a < rule.Tau || c < rule.TauC || prefix.requests < minPrefixRequests {
			streak = 0
		}
		fraction := float64(prefix.requests) / float64(t.Len())
		if !result.Converged && streak >= rule.StableChecks && prefix.requests < t.Len() {
			result = Convergence{Converged: true, Requests: prefix.requests, Fraction: fraction}
		}
		records = append(records, check{
			prefix.requests, fraction, t.Column(Arrival).Number(prefix.requests - 1), l, c, a, streak, prefix.requests == result.Requests,
		}.record(rule))
	}
	result.Checks = ConvergenceColumns()
	if len(records) > 0 {
		result.Checks, err = table.FromRecords(records...)
	}
	return result, err
}

// check is one row of Convergence.Checks.
type check struct {
	requests                                    int
	fraction, arrival, lengths, cache, arrivals float64
	streak                                      int
	stop                                        bool
}

func (c check) record(rule ConvergenceRule) (r table.Record) {
	r.Set("requests", table.IntValue(c.requests))
	r.Set("fraction", table.FloatValue(c.fraction))
	r.Set(Arrival, table.FloatValue(c.arrival))
	r.Set("length_similarity", table.FloatValue(c.lengths))
	r.Set("cache_similarity", table.FloatValue(c.cache))
	r.Set("arrival_similarity", table.FloatValue(c.arrivals))
	r.Set("tau", table.FloatValue(rule.Tau))
	r.Set("tau_c", table.FloatValue(rule.TauC))
	r.Set("similar", table.BoolValue(c.streak > 0))
	r.Set("streak", table.IntValue(c.streak))
	r.Set("stop", table.BoolValue(c.stop))
	return r
}

// ConvergenceColumns returns Convergence.Checks without rows.
func ConvergenceColumns() *table.Table {
	t, _ := table.FromRecords(check{}.record(ConvergenceRule{})) // one record cannot clash
	return t.Head(0)
}

// similarity is the least ratio of smaller to larger among the features, or NaN if there are none.
func similarity(prefix, whole []float64) float64 {
	if len(whole) == 0 {
		return math.NaN()
	}
	least := 1.0
	for i, a := range prefix {
		if b := whole[i]; a != b {
			least = min(least, max(0, min(a, b)/max(a, b)))
		}
	}
	return least
}

func describePrefixes(ctx context.Context, t *table.Table, lengthColumns []string) ([]features, error) {
	var prefixes []features
	for i := 1; i <= checkpoints; i++ {
		if end := (i*t.Len() + checkpoints - 1) / checkpoints; end > 0 && (len(prefixes) == 0 || end > prefixes[len(prefixes)-1].requests) {
			prefixes = append(prefixes, features{requests: end})
		}
	}
	t, err := InArrivalOrder(t)
	if err != nil {
		return nil, err
	}
	describeArrivals(prefixes, t.Column(Arrival).AsFloats())
	for _, name := range lengthColumns {
		lengths, err := Numbers(t, name)
		if err != nil {
			return nil, err
		}
		if err := describeLengths(ctx, prefixes, slices.Clone(lengths)); err != nil {
			return nil, err
		}
	}
	hits, err := PrefixHits(t)
	if hits != nil {
		describeCache(prefixes, hits, t.Column(InputTokens).AsFloats())
	}
	return prefixes, err
}

// describeLengths reorders lengths, but only within a prefix that it has already summed.
func describeLengths(ctx context.Context, prefixes []features, lengths []float64) error {
	var m moments
	for i := 0; i < len(prefixes) && ctx.Err() == nil; i++ {
		p := &prefixes[i]
		for _, length := range lengths[m.count:p.requests] {
			m.add(length)
		}
		p.lengths = append(p.lengths, m.sum/float64(m.count), stats.Quantiles(lengths[:p.requests], tailQuantile)[0], m.spread())
	}
	return ctx.Err()
}

func describeArrivals(prefixes []features, arrivals []float64) {
	var gaps moments
	for i, p := range prefixes {
		for row := gaps.count + 1; row < p.requests; row++ {
			gaps.add(arrivals[row] - arrivals[row-1])
		}
		prefixes[i].arrivals = []float64{float64(p.requests) / gaps.sum, gaps.spread()}
	}
}

// describeCache uses the share of tokens that miss, which is the share of prefill work that remains.
func describeCache(prefixes []features, hits, lengths []float64) {
	hit, all, from := 0.0, 0.0, 0
	for i, p := range prefixes {
		hit, all, from = hit+stats.Sum(hits[from:p.requests]), all+stats.Sum(lengths[from:p.requests]), p.requests
		prefixes[i].cache = []float64{1 - hit/max(all, 1)}
	}
}

type moments struct {
	count        int
	sum, squares float64
}

func (m *moments) add(v float64) {
	m.count++
	m.sum += v
	m.squares += float64(v * v)
}

// spread is one plus the coefficient of variation, so that two nearly constant series count as alike.
func (m *moments) spread() float64 {
	if variance := m.squares*float64(m.count)/(m.sum*m.sum) - 1; variance > 0 {
		return 1 + math.Sqrt(variance)
	}
	return 1
}

// ShareKept returns the mark that Converge leaves on a shortened trace, or NaN.
func ShareKept(t *table.Table) float64 {
	if c := t.Column(PrefixFraction); c != nil && c.Len() > 0 {
		return c.Value(0).Number()
	}
	return math.NaN()
}
