package sizing

import (
	"math"
	"math/bits"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// boundShare is the part of a least time that a bound relies on. Step times are not quite additive: a batch
// spreads more evenly over the experts than its parts do.
const boundShare = 0.9

// demand is what a trace and its SLO ask of any fleet.
type demand struct {
	requests int
	// lengths has each request's prompt plus output in ascending order, and empty counts those that lack either.
	lengths []int64
	empty   int
	// typical has the totals of the whole trace, with each shared prefix computed once.
	typical                   work
	meanContext, spanS, tpotS float64
	// unshared counts each prompt's tokens that no other has, and unseen those that no earlier one has.
	input, unshared, unseen, generated []int64

	// The rest is nil or zero where the SLO gives no deadlines.
	deadlines *metrics.Deadlines
	// least has the totals of any set of requests that attains the SLO. Their prompts must be done within
	// withinS[0] of the first arrival, and their replies within withinS[1].
	least   work
	withinS [2]float64
}

// work counts prompt tokens and their attention pairs, and decoded tokens and the context that they read.
type work struct{ prompt, pairs, decoded, context float64 }

func newDemand(trace *predict.Trace, deadlines *metrics.Deadlines) *demand {
	n := trace.Len()
	d := &demand{requests: n, deadlines: deadlines, spanS: trace.At(n - 1).Arrival.Seconds(), tpotS: math.Inf(1)}
	shared, repeated := cacheable(trace)
	contexts := make([]float64, n)
	for i := range n {
		r := trace.At(i)
		input, output := int64(r.InputTokens), int64(r.OutputTokens)
		if input == 0 || output == 0 {
			d.empty++
		} else {
			d.lengths = append(d.lengths, input+output)
		}
		decoded, fresh := max(output-1, 0), float64(max(input-repeated[i], 0))
		d.input, d.unshared, d.generated = append(d.input, input), append(d.unshared, max(input-shared[i], 0)), append(d.generated, decoded)
		d.unseen = append(d.unseen, int64(fresh))
		contexts[i] = float64(decoded * input)
		d.typical.prompt += fresh
		d.typical.pairs += float64(fresh * (float64(input) - fresh/2))
		d.typical.decoded += float64(decoded)
		d.typical.context += float64(decoded * (input + decoded/2))
	}
	slices.Sort(d.lengths)
	d.meanContext = max(1, d.typical.context/max(d.typical.decoded, 1))
	if deadlines == nil {
		return d
	}
	d.tpotS = slices.Max(deadlines.TPOT) / 1000
	d.least = work{prompt: sumOfSmallest(d.unshared, deadlines.Misses), decoded: sumOfSmallest(d.generated, deadlines.Misses), context: sumOfSmallest(contexts, deadlines.Misses)}
	for i := range n {
		first, decoding := min(deadlines.TTFT[i], deadlines.E2E[i]), 0.0
		if d.generated[i] > 0 {
			decoding = deadlines.TPOT[i] * float64(d.generated[i])
		}
		for k, limitMs := range []float64{first, min(deadlines.E2E[i], first+decoding)} {
			d.withinS[k] = max(d.withinS[k], trace.At(i).Arrival.Seconds()+limitMs/1000)
		}
	}
	if trace.Concurrency > 0 || trace.ChainTurns { // Requests are then due later on a slower fleet.
		d.withinS = [2]float64{math.Inf(1), math.Inf(1)}
	}
	return d
}

// cacheable counts, for each prompt, the leading tokens that another has too, and those that an earlier one has. Both are
// rounded up, since it looks at only one block in every few hundred tokens.
func cacheable(trace *predict.Trace) (shared, repeated []int64) {
	const tokensAtOnce = 256
	shared, repeated = make([]int64, trace.Len()), make([]int64, trace.Len())
	stride := max(1, tokensAtOnce/max(trace.BlockTokens, 1))
	firstUser := map[int64]int32{}
	for i := range trace.Len() {
		blocks := trace.Blocks(i)
		if blocks.Len() == 0 && trace.CachedTokens != nil {
			repeated[i] = int64(trace.CachedTokens[i])
		}
		for k := 0; blocks.Len() > 0; k, blocks = k+stride, blocks.Skip(stride) {
			first, seen := firstUser[blocks.First()]
			if !seen {
				firstUser[blocks.First()] = int32(i)
				continue
			}
			repeated[i] = int64((k + stride) * trace.BlockTokens)
			shared[first] = max(shared[first], repeated[i])
		}
		shared[i] = repeated[i]
	}
	return shared, repeated
}

func sumOfSmallest[T int64 | float64](values []T, leftOut int) (sum float64) {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	for _, v := range sorted[:len(sorted)-leftOut] {
		sum += float64(v)
	}
	return sum
}

// verdictRequests estimates how many requests a verdict simulates. A trace of under a minute is usually repeated.
func (d *demand) verdictRequests() int64 {
	const usualS = 60
	if d.spanS == 0 {
		return int64(d.requests)
	}
	return int64(float64(d.requests) * max(1, usualS/d.spanS))
}

// rejected is the share of the requests that a server with this max_model_len refuses.
func (d *demand) rejected(maxModelLen int) float64 {
	fitting, _ := slices.BinarySearch(d.lengths, int64(maxModelLen)+1)
	return float64(d.empty+len(d.lengths)-fitting) / float64(d.requests)
}

// capacity is what is known of a pool without simulating it. Its bounds take decode steps as predicted, which a scenario only slows.
type capacity struct {
	// tooSlow says that it misses the SLO with no load at all, and fewest is a lower bound on its replicas.
	tooSlow bool
	fewest  int
	// need estimates the replicas that the mean load keeps busy. It is no bound.
	need float64
	// aloneS is the time of a typical request on an idle replica.
	aloneS float64
	// lateAlone estimates the share of the requests that miss on an idle replica, and lateInExcerpt that of the excerpt's.
	lateAlone, lateInExcerpt float64
}

// role is the steps that a pool runs.
type role struct {
	prefills, decodes bool
	// ttftFactor is that of the scenario.
	ttftFactor float64
}

// The batches at which the time of a token has stopped falling, on each rank.
const largestPrompt, largestBatch = 1 << 18, 1 << 16

// capacity takes a pool of the cluster, and the largest limits that it may be given.
func (d *demand) capacity(c *sim.Config, pool *sim.Pool, layout fleet.Layout, r role, tokens, sequences int64) capacity {
	ranks, spread := int64(layout.DP), int64(layout.DP*layout.PP)
	prompts := func(tokens int64, pairs float64) float64 {
		b := timing.Batch{Prefills: 1, PrefillTokens: tokens * ranks, RankTokens: tokens, RankShare: 1 / float64(ranks), AttentionPairs: int64(pairs * float64(tokens*ranks))}
		return pool.Timing.Prefill(b).Seconds() / float64(tokens*ranks)
	}
	decodes := func(batch int64, w work) float64 {
		batch = (batch + spread - 1) / spread * spread
		cost := pool.Timing.Decode(batch)
		return float64(cost.Base.Seconds()/float64(batch)*w.decoded) + float64(cost.PerToken.Seconds()*w.context)
	}
	var result capacity
	var seconds, fewest float64
	mostYield, yield := float64(1+c.Speculation.Drafts), max(1, c.Speculation.Yield)
	first, between, _ := timing.Alone(pool.Timing, int64(max(1, d.typical.prompt/float64(d.requests))), 2, pool.KeyLimit, yield)
	if r.prefills {
		const usualTokens = 8192
		seconds += float64(d.typical.prompt * prompts(min(tokens, usualTokens), d.typical.pairs/max(d.typical.prompt, 1)))
		fewest = d.least.prompt * prompts(tokens, 0) / d.withinS[0]
		result.aloneS += first
	}
	if r.decodes {
		batch := max(1, min(sequences, int64(float64(pool.KVTokens)/d.meanContext))) * ranks
		for batch > 1 && pool.Timing.Decode(batch).At(int64(float64(batch)*d.meanContext), 0).Seconds() > d.tpotS*yield {
			batch = batch * 3 / 4
		}
		seconds += decodes(batch, d.typical) / yield
		fewest = max(fewest, decodes(sequences*ranks, d.least)/mostYield/d.withinS[1])
		result.aloneS += float64(between * d.typical.decoded / float64(d.requests))
	}
	result.need = seconds / max(d.spanS, result.aloneS)
	if d.deadlines == nil || c.Batching == sim.WholePrompt || c.Router == sim.MixedPool {
		return result
	}
	result.fewest = int(min(math.Ceil(boundShare*fewest), sim.MaxReplicas+1))
	// Beside short requests on other ranks or stages, a step reads only its part of a long context.
	atBest := idle{prompts: d.unshared, share: boundShare, yield: mostYield, contextShare: 1 / float64(spread)}
	result.tooSlow = d.lateAlone(pool, r, atBest) > d.deadlines.Misses
	return result
}

// idle is how requests are taken to run on a replica with no others.
type idle struct {
	// prompts has the tokens that each must compute.
	prompts []int64
	// share multiplies every time, and contextShare that of reading the context.
	share, yield, contextShare float64
}

// usuallyLate estimates the share of the requests that would be late alone, with an unlimited prefix cache.
func (d *demand) usuallyLate(c *sim.Config, pool *sim.Pool, r role) float64 {
	if d.deadlines == nil {
		return 0
	}
	usual := idle{prompts: d.input, share: 1, yield: max(1, c.Speculation.Yield), contextShare: 1}
	if c.PrefixCache {
		usual.prompts = d.unseen
	}
	return float64(d.lateAlone(pool, r, usual)) / float64(d.requests)
}

func (d *demand) lateAlone(pool *sim.Pool, r role, how idle) (late int) {
	// A prompt is timed as the next shorter one of 32 lengths in each octave.
	const keptBits = 6
	var prefillMs [32][1 << keptBits]float64
	step := pool.Timing.Decode(1)
	for i, tokens := range how.prompts {
		var first, between float64
		if r.prefills && tokens > 0 {
			shift := max(0, bits.Len64(uint64(tokens))-keptBits)
			ms := &prefillMs[shift][tokens>>shift]
			if *ms == 0 {
				b := timing.Batch{KeyLimit: pool.KeyLimit}
				b.AddPrefill(tokens>>shift<<shift, 0)
				*ms = 1000 * how.share * pool.Timing.Prefill(b).Seconds()
			}
			first = *ms
		}
		if r.decodes && d.generated[i] > 0 {
			between = 1000 * how.share * (step.Base.Seconds() + float64(step.PerToken.Seconds()*float64(d.input[i])*how.contextShare)) / how.yield
		}
		if first*r.ttftFactor >= d.deadlines.TTFT[i] || between >= d.deadlines.TPOT[i] || first+float64(between*float64(d.generated[i])) >= d.deadlines.E2E[i] {
			late++
		}
	}
	return late
}
