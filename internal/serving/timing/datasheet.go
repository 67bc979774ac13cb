package timing

import (
	"math"
	"time"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// Datasheet is a roofline model: it derives the time of a batch over all the layers from a model's sizes and a GPU's datasheet.
// Every product that feeds a sum is rounded on its own, so that all processors give the same times.
type Datasheet struct {
	*units
	c Coefficients

	// Seconds, with the coefficients applied, for each step, token and sequence.
	perStep, perPrefillStep, floor           float64
	perToken, perPromptToken                 float64
	perSequence, perDecode                   float64
	perKey, perMixedKey, perPrefillKey, pair [2]float64 // indexed like units.keys
	// busyShare is the share of the experts that tokens are routed to, and idleShare the chance that one token leaves one of those unused.
	busyShare, idleShare float64
	// scale multiplies a whole step.
	scale float64
	// response is the part of a request's overhead that does not depend on its length.
	response float64
}

// NewDatasheet times a deployment.
func NewDatasheet(d catalog.Deployment, c Coefficients) *Datasheet {
	return newUnits(d).datasheet(c)
}

// With returns the model of the same deployment with other coefficients.
func (d *Datasheet) With(c Coefficients) *Datasheet { return d.datasheet(c) }

// Coefficients are those that it was made with.
func (d *Datasheet) Coefficients() Coefficients { return d.c }

func (u *units) datasheet(c Coefficients) *Datasheet {
	w := &u.work
	layers, expertLayers := float64(w.Layers), float64(w.ExpertLayers)
	d := &Datasheet{units: u, c: c}
	d.scale = c[StepScale]
	if u.drafts > 0 {
		d.scale *= c[DraftScale]
	}
	if w.RoutedExperts > 0 {
		active := float64(w.ActiveExperts) / float64(w.RoutedExperts)
		d.busyShare = max(active, 1/(1+c[Skew]))
		d.idleShare = 1 - active/d.busyShare
	}
	d.perStep = float64(microsecond*dot(
		1, c[PerStep],
		layers, c[PerLayer],
		layers*math.Sqrt(float64(w.Hidden)/usualHidden), c[PerWideLayer],
		expertLayers, c[PerExpertLayer],
		layers*u.windowed, c[PerWindowLayer],
		float64(w.LatentLayers), c[PerLatentLayer],
		float64(w.SparseLayers), c[PerSparseLayer],
		float64(w.RecurrentLayers), c[PerRecurrentLayer],
		u.hops, c[PerHop],
		u.exchanges, c[PerExchange],
		u.drafts, c[PerDraft],
	)) + float64(u.drafts*u.draftRead*c[WeightRead])
	d.perPrefillStep = microsecond * layers * c[PerPrefillLayer]
	d.floor = microsecond * dot(layers, c[LayerFloor], expertLayers, c[ExpertFloor])
	d.perToken = dot(
		u.layerPass*layers, c[Activations],
		u.layerPass*expertLayers*float64(w.ActiveExperts), c[ExpertActivations],
		u.allReduce, c[Link],
		u.exchange, c[Exchange],
	)
	d.perPromptToken = u.stateMatMul * c[StateMatMul]
	d.perSequence = dot(u.logitsPass, c[Sampling], microsecond, c[PerSequence])
	d.perDecode = dot(d.perSequence, 1+u.drafts, u.stateRead, c[StateRead], microsecond*layers, c[PerSequenceLayer])
	for i, sorts := range u.keys {
		for _, k := range sorts {
			d.addAttention(i, k)
		}
	}
	const usualSequences = 16
	d.response = dot(1e-3, c[FrontEnd], d.seconds(&Batch{Decodes: usualSequences}), c[ResponseSteps])
	return d
}

func (d *Datasheet) addAttention(i int, k keyUnits) {
	c, queries := &d.c, 1+d.drafts
	read := float64(k.read * c[KVRead])
	if d.fp8Cache {
		read = float64(read * c[FP8KVRead])
	}
	// Each query beyond the first that shares a KV head adds a part of its read.
	shared := k.read * max(0, float64(k.queryHeads*queries)-1)
	decode := max(read+float64(shared*c[GroupRead]), k.decodeMatMul*queries*c[LatentMatMul])
	d.perKey[i] += decode
	d.perMixedKey[i] += decode
	if d.flashAttention2 {
		d.perMixedKey[i] += float64(shared * c[MixedRead])
	}
	d.perPrefillKey[i] += read + float64(k.expand*c[Attention])
	d.pair[i] += float64(k.pair * c[Attention])
	d.perDecode += float64(k.fixedRead * c[KVRead])
}

// dot sums the products of pairs of numbers.
func dot(pairs ...float64) (sum float64) {
	for i := 0; i < len(pairs); i += 2 {
		sum += float64(pairs[i] * pairs[i+1])
	}
	return sum
}

// Step times any batch.
func (d *Datasheet) Step(b Batch) Picos { return Seconds(d.seconds(&b)) }

// decodesAtOnce is how many of a replica's decodes pass through a GPU together. The others are on other ranks.
func (d *Datasheet) decodesAtOnce(decodes int64) float64 {
	if d.ranks == 1 {
		return float64(decodes)
	}
	return math.Ceil(float64(decodes) / d.ranks)
}

func (d *Datasheet) seconds(b *Batch) float64 {
	c := &d.c
	decodes := d.decodesAtOnce(b.Decodes)
	prompt := float64(b.RankTokens)
	tokens := float64(decodes*(1+d.drafts)) + float64(prompt*c[PrefillScale])
	allTokens := float64(float64(b.Decodes)*(1+d.drafts)) + float64(float64(b.PrefillTokens)*c[PrefillScale])

	seconds := d.perStep + d.matrices(tokens, allTokens) + float64(tokens*d.perToken) + float64(decodes*d.perDecode)
	perKey := &d.perKey
	if b.Prefills > 0 {
		perKey = &d.perMixedKey
	}
	if b.Decodes > 0 {
		keys := float64(perKey[0]*float64(b.DecodeContext)) + float64(perKey[1]*float64(b.CappedDecodeContext))
		seconds += float64(keys * (decodes / float64(b.Decodes)))
	}
	if b.Prefills == 0 {
		return seconds * d.scale
	}

	attention := float64(d.pair[0]*float64(b.AttentionPairs)) + float64(d.perPrefillKey[0]*float64(b.PrefillContext)) +
		float64(d.pair[1]*float64(b.CappedPairs)) + float64(d.perPrefillKey[1]*float64(b.CappedPrefillContext))
	prompts := float64(b.Prefills) * (d.perSequence + float64(microsecond*c[PerPrompt]))
	own := float64((attention+float64(prompts))*b.RankShare) + float64(prompt*d.perPromptToken) + d.perPrefillStep
	seconds += float64(own * c[PrefillScale])
	if d.floor > 0 && float64(b.RankTokens)+decodes > d.ungraphedAbove {
		// The host launches kernels while the GPU runs them, so the slower of the two sets the pace.
		seconds = softMax(seconds, d.floor*c[PrefillScale])
	}
	return seconds * d.scale
}

// matrices times the weights' products. Reading and multiplying overlap: wholly if serial is 0, and as
// the root of their squares, for the dense and the expert matrices in turn, if it is 1.
func (d *Datasheet) matrices(tokens, allTokens float64) float64 {
	c := &d.c
	read, compute := float64(d.denseRead*c[WeightRead]), float64(tokens*d.denseMatMul*c[MatMul])
	apart := hypot(read, compute)
	if d.expertRead > 0 {
		touched := d.busyShare * (1 - power(d.idleShare, int64(math.Ceil(allTokens))))
		busiest := 1 + c[Imbalance]*d.imbalance/math.Sqrt(max(1, touched*float64(d.work.RoutedExperts)))
		expertRead := float64(d.expertRead * touched * c[ExpertRead] * busiest)
		expertCompute := float64(allTokens * d.expertMatMul * c[ExpertMatMul] * busiest)
		apart += hypot(expertRead, expertCompute)
		read += expertRead
		compute += expertCompute
	}
	together := max(read, compute)
	return together + float64(c[Serial]*(apart-together))
}

func hypot(a, b float64) float64 { return math.Sqrt(float64(a*a) + float64(b*b)) }

// softMax is the larger of two numbers, and up to 19% more where they are close.
func softMax(a, b float64) float64 { return math.Sqrt(hypot(a*a, b*b)) }

// Prefill implements Model.
func (d *Datasheet) Prefill(b Batch) Picos { return Seconds(d.seconds(&b)) }

// Decode implements Model.
func (d *Datasheet) Decode(sequences int64) DecodeCost {
	share := d.decodesAtOnce(sequences) / float64(sequences) * d.scale
	return DecodeCost{d.Step(Batch{Decodes: sequences}), Seconds(d.perKey[0] * share), Seconds(d.perKey[1] * share)}
}

// Overhead implements Model.
func (d *Datasheet) Overhead(inputTokens int64) time.Duration {
	seconds := d.response + float64(microsecond*float64(inputTokens)*d.c[PerInputToken])
	return Seconds(seconds).Duration()
}

// power is x^n by squaring, which gives the same bits on every processor.
func power(x float64, n int64) float64 {
	result := 1.0
	for ; n > 0; n >>= 1 {
		if x < 1e-18 {
			return 0
		}
		if n&1 == 1 {
			result = float64(result * x)
		}
		x *= x
	}
	return result
}
