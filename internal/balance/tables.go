package balance

import (
	"fmt"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Placement returns the columns that say where each row ends up, and where it was.
func (p *Plan) Placement() []*table.Column {
	return append(p.locate("", p.After), p.locate("original_", p.Before)...)
}

func (p *Plan) locate(prefix string, bins []int32) []*table.Column {
	steps, ranks, micro := make([]int64, len(bins)), make([]int64, len(bins)), make([]int64, len(bins))
	for i, bin := range bins {
		steps[i], ranks[i], micro[i] = int64(int(bin)/p.binsPerStep()), int64(p.rankOf(bin)), int64(int(bin)%p.MicroBatches)
	}
	return []*table.Column{table.NewInts(prefix+"step", steps), table.NewInts(prefix+"rank", ranks), table.NewInts(prefix+"bin", micro)}
}

func (p *Plan) rankOf(bin int32) int { return int(bin) / p.MicroBatches % p.Ranks }

// Steps returns the number of steps.
func (p *Plan) Steps() int {
	if len(p.Before) == 0 {
		return 0
	}
	return int(p.Before[len(p.Before)-1])/p.binsPerStep() + 1
}

// StepsTable has a row for each decision.
func (p *Plan) StepsTable() *table.Table {
	return table.New(
		table.NewInts("step", perDecision(p, func(d Decision) int64 { return int64(d.Step) })),
		table.NewInts("steps", perDecision(p, func(d Decision) int64 { return int64(d.Steps) })),
		table.NewInts("samples", perDecision(p, func(d Decision) int64 { return int64(d.Rows) })),
		table.NewFloats("original", perDecision(p, func(d Decision) float64 { return d.Original })),
		table.NewFloats("candidate", perDecision(p, func(d Decision) float64 { return d.Candidate })),
		table.NewFloats("accepted_objective", perDecision(p, Decision.Objective)),
		table.NewFloats("lower_bound", perDecision(p, func(d Decision) float64 { return d.LowerBound })),
		table.NewFloats("relative_gain", perDecision(p, func(d Decision) float64 { return d.Gain })),
		table.NewBools("accepted", perDecision(p, func(d Decision) bool { return d.Accepted })),
		table.NewInts("moved", perDecision(p, func(d Decision) int64 { return int64(d.Moved) })),
	)
}

func perDecision[T any](p *Plan, get func(Decision) T) []T {
	values := make([]T, len(p.Decisions))
	for i, d := range p.Decisions {
		values[i] = get(d)
	}
	return values
}

// contents describes every bin in one layout.
type contents struct {
	tokens, samples, padding []int64
	cost                     []float64 // padding included, if it counts
	// crossing counts the samples that are on another rank in the other layout, in the bin and in its whole rank.
	crossing, rankCrossing []int64
}

func (p *Plan) contents(bins, otherBins []int32) contents {
	n := p.Steps() * p.binsPerStep()
	c := contents{make([]int64, n), make([]int64, n), make([]int64, n), make([]float64, n), make([]int64, n), make([]int64, n)}
	for row, bin := range bins {
		c.tokens[bin] += p.Lengths[row]
		c.samples[bin]++
		c.cost[bin] += p.Costs[row]
		if p.rankOf(bin) != p.rankOf(otherBins[row]) {
			c.crossing[bin]++
			c.rankCrossing[int(bin)-int(bin)%p.MicroBatches]++
		}
	}
	for bin := range n {
		c.rankCrossing[bin] = c.rankCrossing[bin-bin%p.MicroBatches]
		c.padding[bin] = p.Capacity - c.tokens[bin]
		if p.PaddingCosts != nil {
			c.cost[bin] += p.PaddingCosts[c.padding[bin]]
		}
	}
	return c
}

// BinsTable has a row for each step, rank and bin, before and after.
func (p *Plan) BinsTable() *table.Table {
	before, after := p.contents(p.Before, p.After), p.contents(p.After, p.Before)
	bins := make([]int32, len(before.tokens))
	for i := range bins {
		bins[i] = int32(i)
	}
	return table.New(p.locate("", bins)...).With(
		table.NewInts("tokens_before", before.tokens), table.NewInts("tokens_after", after.tokens),
		table.NewInts("samples_before", before.samples), table.NewInts("samples_after", after.samples),
		table.NewFloats("cost_before", before.cost), table.NewFloats("cost_after", after.cost),
		table.NewInts("padding_before", before.padding), table.NewInts("padding_after", after.padding),
		table.NewInts("sent", before.crossing), table.NewInts("received", after.crossing),
		table.NewInts("rank_sent", before.rankCrossing), table.NewInts("rank_received", after.rankCrossing),
	)
}

// Summary gives the totals over all steps, in words and as a table.
func (p *Plan) Summary() (string, *table.Table) {
	var original, kept, bound float64
	accepted, moved := 0, 0
	for _, d := range p.Decisions {
		original, kept, bound, moved = original+d.Original, kept+d.Objective(), bound+d.LowerBound, moved+d.Moved
		if d.Accepted {
			accepted += d.Steps
		}
	}
	figure := "makespan"
	if p.Objective == Variance {
		figure = "variance"
	}
	text := fmt.Sprintf("No new layout gains enough: all %d steps stay as they were.", p.Steps())
	if accepted > 0 {
		text = fmt.Sprintf("Balancing lowers the total %s by %.1f%%. It changes %d of %d steps, and moves %d of %d rows.",
			figure, 100*(original-kept)/original, accepted, p.Steps(), moved, len(p.Before))
	}
	return text, table.New(
		table.NewStrings("layout", []string{"original", "balanced", "lower bound"}),
		table.NewFloats("total_"+figure, []float64{original, kept, bound}),
	)
}
