package workload

import (
	"math"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/base/stats"
)

const (
	// overflowEdge times the last edge is taken as the end of the bucket above it. vLLM's edges stop short of
	// the context length, which is at least this much more for the usual ones.
	overflowEdge = 1.3
	// Lengths without a histogram are lognormal with this spread, that of chat traffic, up to longestOverMean.
	assumedSigma    = 0.7
	longestOverMean = 8
)

// draw returns n lengths whose mean is close to the observed one.
func (l Lengths) draw(n int, r random) []float64 {
	lengths := make([]float64, n)
	if len(l.Edges) == 0 {
		for i := range lengths {
			lengths[i] = min(longestOverMean, detmath.Exp(float64(assumedSigma*r.normal())-assumedSigma*assumedSigma/2))
		}
		scale := l.Mean
		const enough = 10 // fewer would lose their spread
		if n >= enough {
			scale /= stats.Mean(lengths)
		}
		for i := range lengths {
			lengths[i] *= scale
		}
		return lengths
	}
	buckets, scale := l.buckets()
	// One draw from each nth of the distribution, in random order.
	b, below := 0, 0.0
	for stratum, i := range r.shuffled(n, n) {
		u := (float64(stratum) + r.uniform()) / float64(n)
		for b < len(buckets)-1 && u >= below+buckets[b].share {
			b, below = b+1, below+buckets[b].share
		}
		lengths[i] = scale * buckets[b].quantile(min(1, (u-below)/buckets[b].share))
	}
	return lengths
}

// bucket holds a share of the lengths, from low to high. odds says where their mean lies: 1 in the middle, more above.
type bucket struct{ low, high, share, odds float64 }

func (b bucket) mean() float64 { return b.low + float64((b.high-b.low)*(b.odds/(1+b.odds))) }

// quantile follows a power law with that mean.
func (b bucket) quantile(u float64) float64 {
	position := detmath.Pow(u, 1/b.odds)
	if b.odds < 1 {
		position = 1 - detmath.Pow(1-u, b.odds)
	}
	return b.low + float64((b.high-b.low)*position)
}

// buckets places the lengths within each bucket that has any: nearer to the denser of its neighbours, and then
// all higher or lower until their mean is the observed one. If the edges do not allow that, scale makes up the rest.
func (l Lengths) buckets() (used []bucket, scale float64) {
	all, total := make([]bucket, len(l.Weights)), stats.Sum(l.Weights)
	low := 1.0
	for i := range all {
		high := math.Ceil(overflowEdge * low)
		if i < len(l.Edges) {
			high = max(low, float64(l.Edges[i]))
		}
		all[i], low = bucket{low: low, high: high, share: float64(l.Weights[i]) / total}, high+1
	}
	density := func(i int) float64 {
		if i < 0 || i >= len(all) {
			return 0
		}
		return all[i].share / (all[i].high - all[i].low + 1)
	}
	for i, b := range all {
		if b.share > 0 {
			// For a density that changes exponentially, the odds are about the sixth root of this ratio.
			floor := density(i) / 1000
			b.odds = detmath.Pow(max(floor, density(i+1))/max(floor, density(i-1)), 1.0/6)
			used = append(used, b)
		}
	}
	meanAt := func(factor float64) (mean float64) {
		for _, b := range used {
			b.odds *= factor
			mean += float64(b.share * b.mean())
		}
		return mean
	}
	const reach, halvings = 1e6, 24
	least, most := 1/reach, reach
	for range halvings {
		if middle := math.Sqrt(least * most); meanAt(middle) < l.Mean {
			least = middle
		} else {
			most = middle
		}
	}
	scale = l.Mean / meanAt(least)
	for i := range used {
		used[i].odds *= least
	}
	return used, scale
}
