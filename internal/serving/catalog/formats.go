package catalog

import (
	"cmp"
	"slices"
)

// Format is a number format, by its name in the setting quantization.
type Format string

// The formats. None is 16 bits.
const (
	None  Format = "none"
	FP8   Format = "fp8"
	INT8  Format = "int8"
	INT4  Format = "int4"
	NVFP4 Format = "nvfp4"
	MXFP4 Format = "mxfp4"
)

var formats = [...]Format{None, FP8, INT8, INT4, NVFP4, MXFP4}

// Formats lists them all.
func Formats() []Format { return slices.Clone(formats[:]) }

// bytes is the usual size of a weight, with its share of the scales.
func (f Format) bytes() float64 {
	switch f {
	case FP8, INT8:
		return 1
	case INT4:
		return 0.5 + 2.5/128
	case NVFP4:
		return 0.5 + 1.0/16
	case MXFP4:
		return 0.5 + 1.0/32
	}
	return 2
}

// Precision is how some matrices are stored and multiplied. The zero value is 16 bits.
type Precision struct {
	Stored Format `json:"stored"`
	// Bytes is the mean size of a weight where it is not the format's usual one, as when some modules are left in 16 bits.
	Bytes float64 `json:"bytes,omitempty"`
	// WeightOnly weights are widened to 16 bits before they are multiplied.
	WeightOnly bool `json:"weight_only,omitempty"`
	// Block is the side of the squares that share a scale, which tensor parallelism cannot cut; 0 if there are none.
	Block int `json:"block,omitempty"`
}

func (p Precision) format() Format { return cmp.Or(p.Stored, None) }

func (p Precision) bytes() float64 { return cmp.Or(p.Bytes, p.Stored.bytes()) }

// arithmetic is the format that a GPU multiplies these weights in.
func (p Precision) arithmetic(g *GPU) Format {
	if p.WeightOnly || g.tflops(p.format()) == 0 {
		return None
	}
	return p.format()
}

// Weights gives the precision of a layer's parts. Routers, embeddings and the head are in 16 bits.
type Weights struct {
	Mixer   Precision `json:"mixer,omitzero"`
	MLP     Precision `json:"mlp,omitzero"`
	Experts Precision `json:"experts,omitzero"`
}

func (w *Weights) of(p part) Precision {
	return [...]Precision{mixerPart: w.Mixer, mlpPart: w.MLP, expertPart: w.Experts, routerPart: {}}[p]
}

// requantized gives the weights of a group as published checkpoints in that format have them. Those of four bits
// leave latent and recurrent mixers in 16, and MXFP4 mixtures of experts quantise only the routed experts.
func (g *Group) requantized(f Format, mixtureOfExperts bool) Weights {
	p := Precision{Stored: f}
	switch {
	case f == MXFP4 && mixtureOfExperts:
		return Weights{Experts: p}
	case f.bytes() < 1 && g.Mixer.Kind != Attention:
		return Weights{MLP: p, Experts: p}
	}
	return Weights{Mixer: p, MLP: p, Experts: p}
}

// tally adds up an amount for each format.
type tally [len(formats)]float64

func (t *tally) add(f Format, amount float64) {
	t[max(0, slices.Index(formats[:], f))] += float64(amount)
}

func (t *tally) largest() Format { return formats[slices.Index(t[:], slices.Max(t[:]))] }
