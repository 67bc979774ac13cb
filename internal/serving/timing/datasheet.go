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
	w, tp := d.Work(), float64(d.TP)
	bandwidth, flops := d.GPU.BandwidthTBps*1e12, d.GPU.TFLOPS*1e12
	allReduces, experts := float64(w.AllReduces), float64(max(1, w.RoutedExperts))
	sheet := &Datasheet{
		coefficients: c,
		sharedRead:   (w.Dense.Bytes + w.Head.Bytes) / bandwidth,
		expertRead:   w.Experts.Bytes / experts / bandwidth,
		tokenMatMul:  w.Dense.FLOPs/w.Dense.PeakFLOPS + w.Experts.FLOPs/w.Experts.PeakFLOPS,
		tokenLink:    allReduces * 4 * float64(w.Hidden) * (tp - 1) / (tp * d.GPU.LinkGBps * 1e9 / 2),
		logitsPass:   logitBytes * float64(w.Vocabulary) / bandwidth,
		layers:       float64(w.Layers),
		hops:         allReduces * float64(bits.Len(uint(d.TP-1))),
		experts:      experts,
		idleShare:    1 - float64(w.ActiveExperts)/experts,
	}
	for _, a := range w.Attention {
		sheet.tokenRead += a.BytesPerKey / bandwidth
		sheet.pairAttention += a.PrefillFLOPsPerPair / flops
		if !a.Latent {
			sheet.groupRead += float64(a.BytesPerKey / bandwidth * (a.GroupSize - 1))
		}
	}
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
