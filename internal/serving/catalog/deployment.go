package catalog

import (
	"errors"
	"fmt"
	"slices"
)

// Speculative names a method of speculative decoding.
type Speculative string

// The methods. The empty one, like NoSpeculation, drafts nothing.
const (
	NoSpeculation Speculative = "none"
	MTP           Speculative = "mtp"
	EAGLE3        Speculative = "eagle3"
	NGram         Speculative = "ngram"
)

// Deployment is a model spread over the GPUs of one replica. The zero value of each setting is its default.
type Deployment struct {
	Model  *Model
	GPU    GPU
	Engine Engine
	// TP, PP and DP are the tensor, pipeline and data-parallel attention sizes.
	TP, PP, DP     int
	ExpertParallel bool
	// Quantization replaces the checkpoint's formats, unless it is empty or the checkpoint's own.
	Quantization Format
	// KVCacheDtype is "fp8", or else whatever the checkpoint asks for.
	KVCacheDtype      string
	SpeculativeMethod Speculative
	SpeculativeTokens int
}

func (d *Deployment) sizes() (tp, pp, dp int) { return max(1, d.TP), max(1, d.PP), max(1, d.DP) }

// GPUs counts those of the replica.
func (d Deployment) GPUs() int {
	tp, pp, dp := d.sizes()
	return tp * pp * dp
}

// FP8Cache reports whether keys and values are cached in 8 bits.
func (d Deployment) FP8Cache() bool { return d.KVCacheDtype == string(FP8) || d.Model.FP8Cache }

// Overrides reports whether Quantization changes the checkpoint's formats.
func (d Deployment) Overrides() bool {
	return d.Quantization != "" && d.Quantization != d.Model.Quantization()
}

// Weights is the format that most quantised weights are served in, or None.
func (d Deployment) Weights() Format {
	if d.Quantization == "" {
		return d.Model.Quantization()
	}
	return d.Quantization
}

// groups are the model's, in the formats that are served.
func (d *Deployment) groups() []Group {
	if !d.Overrides() {
		return d.Model.Groups
	}
	experts, _ := d.Model.Experts()
	groups := slices.Clone(d.Model.Groups)
	for i := range groups {
		groups[i].Weights = groups[i].requantized(d.Quantization, experts > 0)
	}
	return groups
}

// eagleWidth is the MLP of a typical EAGLE head, in hidden sizes.
const eagleWidth = 4

// draft returns the layer that drafts tokens, as a group of one layer or of none. An MTP layer is like the model's
// own widest attention and last feed-forward block. An EAGLE head is a separate checkpoint, taken to be dense and 16-bit.
func (d *Deployment) draft(groups []Group) Group {
	if d.SpeculativeMethod != MTP && d.SpeculativeMethod != EAGLE3 {
		return Group{}
	}
	layer := Group{Layers: 1}
	for _, g := range groups {
		attends := g.Mixer.Kind != "" && !g.Mixer.recurrent()
		if attends && (layer.Mixer.Kind == "" || g.Mixer.Window < layer.Mixer.Window) {
			layer.Mixer, layer.Weights.Mixer = g.Mixer, g.Weights.Mixer
		}
		if g.FeedForward != (FeedForward{}) {
			layer.FeedForward, layer.Weights.MLP, layer.Weights.Experts = g.FeedForward, g.Weights.MLP, g.Weights.Experts
		}
	}
	if d.SpeculativeMethod == EAGLE3 {
		layer.FeedForward, layer.Weights = FeedForward{Width: eagleWidth * d.Model.Hidden}, Weights{}
	}
	return layer
}

// share is the part of a matrix that one GPU holds. Routed experts are spread over all ranks, whole or sliced.
func (d *Deployment) share(x matrix) float64 {
	tp, _, dp := d.sizes()
	if x.part == expertPart {
		return 1 / float64(tp*dp)
	}
	return 1 / float64(min(tp, x.pieces))
}

// vocabularyPadding is the multiple that vLLM and SGLang round the vocabulary up to before they divide it.
const vocabularyPadding = 64

// Check reports why the engine would refuse to start this layout.
func (d Deployment) Check() error {
	tp, pp, dp := d.sizes()
	m := d.Model
	groups := d.groups()
	for i := range groups {
		if err := groups[i].Mixer.checkHeads(tp); err != nil {
			return err
		}
		if err := d.checkWidths(&groups[i]); err != nil {
			return err
		}
	}
	experts, _ := m.Experts()
	padded := roundUp(m.Vocabulary, vocabularyPadding)
	drafts := d.SpeculativeMethod != "" && d.SpeculativeMethod != NoSpeculation
	switch {
	case d.Engine != TRTLLM && padded%tp != 0:
		return fmt.Errorf("tp %d does not divide the model's padded vocabulary of %d", tp, padded)
	case pp > m.Layers():
		return fmt.Errorf("pp %d is more than the model's %d layers", pp, m.Layers())
	case d.ExpertParallel && experts == 0:
		return errors.New("expert_parallel needs a mixture of experts, and this model is dense")
	case d.ExpertParallel && d.GPUs()/pp > experts:
		return fmt.Errorf("expert_parallel over %d GPUs needs as many experts, and the model has %d", d.GPUs()/pp, experts)
	case d.SpeculativeMethod == MTP && !m.MTP:
		return errors.New("speculative_method mtp needs a checkpoint with a multi-token prediction layer, and this one has none")
	case d.Engine == SGLang && pp > 1 && drafts:
		return errors.New("sglang cannot combine pp with speculative decoding")
	case d.Engine == TRTLLM && tp > 1 && dp > 1:
		return errors.New("trtllm gives each data-parallel attention rank one GPU, so it cannot combine tp with dp")
	case d.Engine == TRTLLM && d.GPU.AMD():
		return fmt.Errorf("trtllm runs only on NVIDIA GPUs, not on %s", d.GPU.Name)
	}
	return nil
}

func (x *Mixer) checkHeads(tp int) error {
	if x.Kind == "" {
		return nil
	}
	// GPUs may hold copies of a KV head or of a Mamba group, but not of DeltaNet's key heads.
	copied := x.Kind != DeltaNet && tp%x.KVHeads == 0
	if x.Heads%tp != 0 || x.KVHeads%tp != 0 && !copied {
		return fmt.Errorf("tp %d does not divide the model's %d heads and %d KV heads evenly", tp, x.Heads, x.KVHeads)
	}
	if x.OutputGroups%tp != 0 {
		return fmt.Errorf("tp %d does not divide the model's %d output groups", tp, x.OutputGroups)
	}
	return nil
}

func (d *Deployment) checkWidths(g *Group) error {
	tp, _, dp := d.sizes()
	if err := checkSlices("feed-forward", g.FeedForward.Width, tp, g.Weights.MLP.Block); err != nil || d.ExpertParallel {
		return err
	}
	if err := checkSlices("expert", g.FeedForward.ExpertWidth, tp*dp, g.Weights.Experts.Block); err != nil {
		return fmt.Errorf("%w; expert_parallel keeps experts whole", err)
	}
	return nil
}

func checkSlices(what string, width, gpus, block int) error {
	if width%gpus != 0 {
		return fmt.Errorf("%d GPUs do not divide the model's %s width of %d", gpus, what, width)
	}
	if gpus > 1 && block > 0 && width/gpus%block != 0 {
		return fmt.Errorf("%d GPUs cut the model's %s width of %d into slices of %d, which is no multiple of its FP8 blocks of %d",
			gpus, what, width, width/gpus, block)
	}
	return nil
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
