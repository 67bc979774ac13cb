// Package timing says how long a replica takes over one step. It knows nothing of queues or
// clusters. Model is the contract; Datasheet derives times from sizes, and Table looks them up.
package timing

import "time"

// Picos is a duration in picoseconds. Reading one token of context takes a few nanoseconds, so whole
// nanoseconds would be too coarse, and floats would make a run of steps differ from their sum.
type Picos int64

// PerNanosecond converts between Picos and time.Duration.
const PerNanosecond Picos = 1000

// maxSeconds caps any one duration, so that absurd inputs cannot overflow a clock.
const maxSeconds = 1e5

// Seconds converts, clamping to the range that the simulator's clock can add up.
func Seconds(s float64) Picos { return Picos(min(max(s, 0), maxSeconds) * 1e12) }

// Seconds is p as a float.
func (p Picos) Seconds() float64 { return float64(p) / 1e12 }

// Duration drops the fraction of a nanosecond.
func (p Picos) Duration() time.Duration { return time.Duration(p / PerNanosecond) }

// Batch is the work of one step.
type Batch struct {
	// Prefills counts prompt chunks, PrefillTokens their tokens and PrefillContext the tokens before them.
	Prefills, PrefillTokens, PrefillContext int64
	// AttentionPairs counts the pairs of query and key in those chunks.
	AttentionPairs int64
	// Decodes counts the sequences that decode, whatever their drafts, and DecodeContext the tokens that they hold.
	Decodes, DecodeContext int64

	// KeyLimit is the most keys that a query reads in the layers that have a limit. Set it before AddPrefill.
	KeyLimit int64
	// These are the same sums in those layers, and 0 without a KeyLimit. A context counts as min(context, KeyLimit).
	CappedPrefillContext, CappedPairs, CappedDecodeContext int64

	// Everything above is the whole replica's, and its decodes are spread evenly over its data-parallel ranks.
	// RankTokens is the prefill tokens of the busiest rank, and RankShare the largest share that any rank
	// has of the prompts' attention work. With one rank they are PrefillTokens and 1.
	RankTokens int64
	RankShare  float64
}

// AddPrefill adds a chunk of a prompt that follows context tokens already computed, as if there were one rank.
func (b *Batch) AddPrefill(tokens, context int64) {
	b.Prefills++
	b.PrefillTokens += tokens
	b.PrefillContext += context
	b.AttentionPairs += tokens*context + tokens*tokens/2
	b.RankTokens, b.RankShare = b.PrefillTokens, 1
	if b.KeyLimit > 0 {
		seen := min(context, b.KeyLimit)
		rising := min(tokens, b.KeyLimit-seen)
		b.CappedPrefillContext += seen
		b.CappedPairs += rising*seen + rising*rising/2 + (tokens-rising)*b.KeyLimit
	}
}

// DecodeCost is the time of a step of decodes alone. That it is linear in their context lets the
// simulator jump over runs of such steps.
type DecodeCost struct {
	// PerToken is for each token of Batch.DecodeContext, and PerCappedToken for each of CappedDecodeContext.
	Base, PerToken, PerCappedToken Picos
}

// At is the time of a step with that DecodeContext and CappedDecodeContext.
func (c DecodeCost) At(context, capped int64) Picos {
	return c.Base + c.PerToken*Picos(context) + c.PerCappedToken*Picos(capped)
}

// Model times the steps of one replica. Its methods are pure and safe for concurrent use.
type Model interface {
	// Prefill times a step with at least one prompt chunk, and any decodes beside it.
	Prefill(b Batch) Picos
	// Decode times a step of decodes alone.
	Decode(sequences int64) DecodeCost
	// Overhead is the delay outside the engine that a request adds to each of its tokens.
	Overhead(inputTokens int64) time.Duration
}

// PowerCapped slows a model to this share of its GPUs' rated power. Patel et al. (Splitwise,
// ISCA 2024) put prefill at 1.3 times as long under a cap of 0.7, and decode as unchanged; other
// caps follow the line through that point.
func PowerCapped(m Model, share float64) Model {
	if share >= 1 {
		return m
	}
	return Scaled{m, 2 - share, 1}
}

// Scaled is a timing model whose steps take longer by some factor.
type Scaled struct {
	Model
	PrefillBy, DecodeBy float64
}

// Prefill implements Model.
func (s Scaled) Prefill(b Batch) Picos { return s.Model.Prefill(b).times(s.PrefillBy) }

// Decode implements Model.
func (s Scaled) Decode(sequences int64) DecodeCost {
	c := s.Model.Decode(sequences)
	return DecodeCost{c.Base.times(s.DecodeBy), c.PerToken.times(s.DecodeBy), c.PerCappedToken.times(s.DecodeBy)}
}

func (p Picos) times(factor float64) Picos {
	if factor == 1 {
		return p
	}
	return Seconds(p.Seconds() * factor)
}
