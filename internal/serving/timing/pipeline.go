package timing

import (
	"math"
	"time"
)

// Pipelined times a replica whose layers are divided among stages. One of its steps is a round of the pipeline: as many
// micro-batches as there are stages, each of at most chunkTokens. They follow each other through the stages, so a
// round lasts as long as the largest takes over all the layers. m times a batch over all the layers.
func Pipelined(m Model, stages, chunkTokens int) Model {
	if stages <= 1 {
		return m
	}
	return pipeline{m, int64(stages), int64(chunkTokens)}
}

type pipeline struct {
	layers              Model
	stages, chunkTokens int64
}

func (p pipeline) decodesAtOnce(decodes int64) int64 { return (decodes + p.stages - 1) / p.stages }

// Prefill implements Model. Prompts are spread evenly over the micro-batches, but only the budget splits one of them.
func (p pipeline) Prefill(round Batch) Picos {
	chunk := min(float64(round.PrefillTokens)/float64(round.Prefills), float64(p.chunkTokens))
	promptShare := max(1/float64(p.stages), min(1, chunk/float64(round.RankTokens)))
	decodeShare := float64(p.decodesAtOnce(round.Decodes)) / float64(max(round.Decodes, 1))

	largest := round
	largest.Decodes = p.decodesAtOnce(round.Decodes)
	scale(decodeShare, &largest.DecodeContext, &largest.CappedDecodeContext)
	scale(promptShare, &largest.Prefills, &largest.PrefillTokens, &largest.RankTokens, &largest.AttentionPairs, &largest.CappedPairs)
	// Each chunk of a prompt reads all that is before it, so a micro-batch has the context of its own prompts.
	scale(float64(largest.Prefills)/float64(round.Prefills), &largest.PrefillContext, &largest.CappedPrefillContext)
	return p.layers.Prefill(largest)
}

func scale(share float64, counts ...*int64) {
	for _, count := range counts {
		*count = int64(math.Ceil(share * float64(*count)))
	}
}

// Decode implements Model.
func (p pipeline) Decode(sequences int64) DecodeCost {
	atOnce := p.decodesAtOnce(sequences)
	cost, share := p.layers.Decode(atOnce), float64(atOnce)/float64(sequences)
	return DecodeCost{cost.Base, cost.PerToken.times(share), cost.PerCappedToken.times(share)}
}

// Overhead implements Model. Each further chunk of a prompt leaves the pipeline one stage's time after the one before.
func (p pipeline) Overhead(inputTokens int64) time.Duration {
	outside := p.layers.Overhead(inputTokens)
	if inputTokens <= p.chunkTokens {
		return outside
	}
	var chunk Batch
	chunk.AddPrefill(p.chunkTokens, 0)
	followers := min(float64(inputTokens)/float64(p.chunkTokens), float64(p.stages)) - 1
	return outside + p.layers.Prefill(chunk).times(followers/float64(p.stages)).Duration()
}
