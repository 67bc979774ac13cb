package balance

import (
	"sort"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// FLOPs returns the floating-point operations of a model's forward pass over sequences of the given lengths: two
// for each token and active weight, and four for each head dimension of each pair of tokens that attend, causally.
func FLOPs(model *catalog.Model, lengths []int64) []float64 {
	work := catalog.Deployment{Model: model, GPU: catalog.GPU{TFLOPS: 1}}.Work()
	perToken := work.Dense.FLOPs + work.Experts.FLOPs + work.Head.FLOPs + work.StateFLOPs
	costs := make([]float64, len(lengths))
	for i, n := range lengths {
		costs[i] = float64(perToken * float64(n))
		for _, attention := range work.Attention {
			reach := n
			if attention.Capped {
				reach = min(n, int64(work.Window))
			}
			pairs := reach*(reach+1)/2 + (n-reach)*reach
			costs[i] += float64(attention.PrefillFLOPsPerPair * float64(pairs))
		}
	}
	return costs
}

// padding is the cost of each number of unused tokens, with the corners of its lower convex hull.
type padding struct {
	costs   []float64
	corners []int
}

func newPadding(costs []float64) *padding {
	if costs == nil {
		return nil
	}
	p := &padding{costs: costs}
	for n := range costs {
		for last := len(p.corners) - 1; last > 0 && p.slope(p.corners[last-1], p.corners[last]) >= p.slope(p.corners[last], n); last-- {
			p.corners = p.corners[:last]
		}
		p.corners = append(p.corners, n)
	}
	return p
}

func (p *padding) slope(from, to int) float64 {
	return (p.costs[to] - p.costs[from]) / float64(to-from)
}

// least bounds from below the cost of bins whose mean padding is given, by Jensen's inequality on the hull.
func (p *padding) least(mean float64, bins int) float64 {
	edge := sort.Search(len(p.corners)-2, func(i int) bool { return float64(p.corners[i+1]) >= mean })
	from, to := p.corners[edge], p.corners[edge+1]
	return float64((p.costs[from] + float64(p.slope(from, to)*(mean-float64(from)))) * float64(bins))
}
