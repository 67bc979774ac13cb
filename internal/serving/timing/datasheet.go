package timing

import (
	"math/bits"
	"time"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// Features holds the seconds that each term adds to a step if its coefficient is 1.
type Features [Terms]float64

// Seconds is the length of a step with these features. Reading the weights and multiplying by them
// overlap, so only the slower of the two counts.
func (c *Coefficients) Seconds(f *Features) float64 {
	seconds := max(float64(f[WeightRead]*c[WeightRead]), float64(f[MatMul]*c[MatMul]))
	for term := MatMul + 1; term < FrontEnd; term++ {
		seconds += float64(f[term] * c[term])
	}
	return seconds
}

// Datasheet is a roofline model: it derives step times from a model's sizes and a GPU's datasheet.
type Datasheet struct {
	coefficients Coefficients

	// Seconds at datasheet speed for one unit of each kind of work.
	sharedRead, expertRead, tokenMatMul, tokenRead, pairAttention, tokenLink, logitsPass float64
	// groupRead is tokenRead for each query head beyond the first of a group. mixedRead is that, or 0.
	groupRead, mixedRead float64

	layers, hops, experts float64
	// idleShare is the chance that one token leaves a given expert unused.
	idleShare float64
}

const (
	microsecond = 1e-6
	logitBytes  = 4
)

// NewDatasheet times a deployment.
func NewDatasheet(d catalog.Deployment, c Coefficients) *Datasheet {
	m, tp := d.Model, float64(d.TP)
	bandwidth, flops := d.GPU.BandwidthTBps*1e12, d.GPU.TFLOPS*1e12
	matMulFlops := flops
	if d.FP8Weights && d.GPU.FP8TFLOPS > 0 {
		matMulFlops = d.GPU.FP8TFLOPS * 1e12
	}
	allReduces := float64(2 * m.Layers)
	sheet := &Datasheet{
		coefficients:  c,
		sharedRead:    (float64(d.AttentionParams()*d.BytesPerWeight()) + float64(2*d.HeadParams())) / bandwidth,
		expertRead:    d.ExpertParams() * d.BytesPerWeight() / bandwidth,
		tokenMatMul:   2 * (d.AttentionParams() + float64(d.ExpertParams()*float64(m.ActiveExperts))) / matMulFlops,
		tokenRead:     d.KVBytesPerToken() / bandwidth,
		pairAttention: 4 * float64(m.Layers*m.Heads) * float64(m.HeadDim) / (tp * flops),
		tokenLink:     allReduces * 4 * float64(m.Hidden) * (tp - 1) / (tp * d.GPU.LinkGBps * 1e9 / 2),
		logitsPass:    logitBytes * float64(m.Vocabulary) / bandwidth,
		layers:        float64(m.Layers),
		hops:          allReduces * float64(bits.Len(uint(d.TP-1))),
		experts:       float64(m.Experts),
		idleShare:     1 - float64(m.ActiveExperts)/float64(m.Experts),
	}
	sheet.groupRead = sheet.tokenRead * max(0, float64(m.Heads)/float64(max(m.KVHeads, d.TP))-1)
	if d.GPU.FlashAttention2 {
		sheet.mixedRead = sheet.groupRead
	}
	return sheet
}

// Features breaks a step down. It does not depend on the coefficients.
func (d *Datasheet) Features(b Batch) Features {
	tokens, sequences := b.PrefillTokens+b.Decodes, float64(b.Prefills+b.Decodes)
	touched := d.experts * (1 - power(d.idleShare, tokens))
	f := Features{
		WeightRead:  d.sharedRead + float64(d.expertRead*touched),
		MatMul:      d.tokenMatMul * float64(tokens),
		KVRead:      d.tokenRead * float64(b.PrefillContext+b.DecodeContext),
		Attention:   d.pairAttention * float64(b.AttentionPairs),
		GroupRead:   d.groupRead * float64(b.DecodeContext),
		Link:        d.tokenLink * float64(tokens),
		Sampling:    d.logitsPass * sequences,
		PerStep:     microsecond,
		PerLayer:    microsecond * d.layers,
		PerHop:      microsecond * d.hops,
		PerSequence: microsecond * sequences,
	}
	if b.Prefills > 0 {
		// Only a step of decodes alone is one CUDA graph.
		f[PerPrefillLayer] = microsecond * d.layers
		f[MixedRead] = d.mixedRead * float64(b.DecodeContext)
	}
	return f
}

// Step times any batch.
func (d *Datasheet) Step(b Batch) Picos {
	f := d.Features(b)
	return Seconds(d.coefficients.Seconds(&f))
}

// Prefill implements Model.
func (d *Datasheet) Prefill(b Batch) Picos { return d.Step(b) }

// Decode implements Model.
func (d *Datasheet) Decode(sequences int64) DecodeCost {
	c := &d.coefficients
	return DecodeCost{Base: d.Step(Batch{Decodes: sequences}), PerToken: Seconds(float64(d.tokenRead*c[KVRead]) + float64(d.groupRead*c[GroupRead]))}
}

// Overhead implements Model.
func (d *Datasheet) Overhead(int64) time.Duration {
	return Seconds(d.coefficients[FrontEnd] / 1e3).Duration()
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
