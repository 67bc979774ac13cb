package timing

import (
	"cmp"
	"math"
	"math/bits"

	"github.com/studyrunner/studyrunner/internal/base/detmath"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

const (
	microsecond     = 1e-6
	activationBytes = 2
	logitBytes      = 4
	// usualHidden is the hidden size at which a layer costs wide_layer_us once.
	usualHidden = 6000
	// graphTokens is the largest step that vLLM replays as CUDA graphs, and so without launching each kernel.
	graphTokens = 512
)

// units holds the seconds that one unit of each kind of work takes a deployment at its datasheet's speed.
type units struct {
	work catalog.Work
	// ranks counts the data-parallel ranks.
	ranks, drafts float64

	denseRead, expertRead, draftRead float64 // for all of those weights
	denseMatMul, expertMatMul        float64 // for a token
	// layerPass reads or writes one token's activations once in one layer.
	layerPass              float64
	stateRead, stateMatMul float64
	logitsPass             float64
	// allReduce and exchange are for a token, over all the layers.
	allReduce, exchange, hops, exchanges float64
	// keys has the layers that see the whole context, and then those that see at most a window of it.
	keys [2][]keyUnits

	// imbalance, over the root of the experts in use, is by how much the busiest of the GPUs that share them exceeds the mean.
	imbalance                 float64
	flashAttention2, fp8Cache bool
	// windowed is 1 if some layers have a sliding window.
	windowed float64
	// ungraphedAbove is the size of a step with a prompt beyond which its kernels are launched one by one.
	ungraphedAbove float64
}

// keyUnits are those of one sort of attention, for a token of context.
type keyUnits struct {
	read, decodeMatMul, pair, expand, fixedRead float64
	// queryHeads is how many share a KV head, or 0 for latent attention.
	queryHeads float64
}

func newUnits(d catalog.Deployment) *units {
	w := d.Work()
	bandwidth, flops := d.GPU.BandwidthTBps*1e12, d.GPU.TFLOPS*1e12
	isVLLM := cmp.Or(d.Engine, catalog.VLLM) == catalog.VLLM
	u := &units{
		work: w, ranks: float64(max(d.DP, 1)), drafts: float64(drafts(d)),
		denseRead: (w.Dense.Bytes + w.Head.Bytes) / bandwidth, expertRead: w.Experts.Bytes / bandwidth,
		denseMatMul: w.Dense.FLOPs / w.Dense.PeakFLOPS, expertMatMul: w.Experts.FLOPs / w.Experts.PeakFLOPS,
		layerPass: activationBytes * float64(w.Hidden) / bandwidth,
		stateRead: 2 * w.StateBytes / bandwidth, stateMatMul: w.StateFLOPs / flops,
		logitsPass:      logitBytes * float64(w.Vocabulary) / bandwidth,
		fp8Cache:        d.FP8Cache(),
		flashAttention2: d.GPU.FlashAttention2 && isVLLM,
	}
	if isVLLM {
		u.ungraphedAbove = graphTokens
	}
	if w.Draft.Bytes > 0 {
		u.draftRead = (w.Draft.Bytes + w.Head.Bytes) / bandwidth
	}
	for _, a := range w.Attention {
		k := keyUnits{read: a.BytesPerKey / bandwidth, pair: a.PrefillFLOPsPerPair / flops, expand: a.ExpandFLOPsPerKey / flops, fixedRead: a.FixedBytes / bandwidth}
		if a.Latent {
			k.decodeMatMul = a.DecodeFLOPsPerKey / flops
		} else {
			k.queryHeads = a.GroupSize
			if a.Capped {
				u.windowed = 1
			}
		}
		if a.Capped {
			u.keys[1] = append(u.keys[1], k)
		} else {
			u.keys[0] = append(u.keys[0], k)
		}
	}
	u.addCommunication(d)
	return u
}

func (u *units) addCommunication(d catalog.Deployment) {
	w, tp := &u.work, float64(d.TP)
	tokenBytes := activationBytes * float64(w.Hidden)
	u.allReduce = float64(w.AllReduces) * 2 * tokenBytes * (tp - 1) / tp * secondsPerByte(d.GPU, tp)
	u.hops = float64(w.AllReduces * bits.Len(uint(d.TP-1)))
	if w.RoutedExperts == 0 {
		return
	}
	gpus := tp * u.ranks
	if d.ExpertParallel {
		u.imbalance = math.Sqrt(2 * gpus * detmath.Log(gpus))
	}
	if u.ranks > 1 {
		// Either every other rank's tokens are gathered, or this rank's go to their experts; then the results come back.
		copies := min(u.ranks-1, float64(w.ActiveExperts))
		u.exchanges = float64(w.ExpertLayers)
		u.exchange = u.exchanges * 2 * tokenBytes * copies * secondsPerByte(d.GPU, gpus)
	}
}

// secondsPerByte is the pace at which one of that many GPUs sends to the others. Beyond one server,
// the share that leaves it takes the network.
func secondsPerByte(gpu catalog.GPU, gpus float64) float64 {
	inside := 1 / (gpu.LinkGBps * 1e9 / 2)
	server := float64(gpu.ServerGPUs)
	if gpus <= server || server == 0 || gpu.NetworkGBps == 0 {
		return inside
	}
	return max(inside, (gpus-server)/gpus/(gpu.NetworkGBps*1e9))
}

// drafts counts the tokens that are proposed for each sequence in a step.
func drafts(d catalog.Deployment) int {
	if cmp.Or(d.SpeculativeMethod, catalog.NoSpeculation) == catalog.NoSpeculation {
		return 0
	}
	return d.SpeculativeTokens
}
