package timing

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// Term is one of the coefficients of the step-time model.
type Term int

// The terms. datasheet.go and docs/timing.md give their formulas.
const (
	WeightRead Term = iota
	MatMul
	ExpertRead
	ExpertMatMul
	Serial
	Imbalance
	Skew
	Activations
	ExpertActivations
	KVRead
	FP8KVRead
	GroupRead
	MixedRead
	LatentMatMul
	Attention
	StateRead
	StateMatMul
	Link
	PerHop
	Exchange
	PerExchange
	Sampling
	PerStep
	PerSequence
	PerSequenceLayer
	PerPrompt
	PerDraft
	PerLayer
	PerWideLayer
	PerExpertLayer
	PerWindowLayer
	PerLatentLayer
	PerSparseLayer
	PerRecurrentLayer
	PerPrefillLayer
	LayerFloor
	ExpertFloor
	FrontEnd
	PerInputToken
	ResponseSteps
	DraftScale
	StepScale
	PrefillScale

	// Terms is their number.
	Terms
)

// Group says what sort of cost a term is, and so how it is expected to differ between servers.
type Group uint8

// The groups.
const (
	// Matrix terms are efficiencies of the weights' kernels, which depend on their number format.
	Matrix Group = iota
	// Kernel terms are other efficiencies of a GPU.
	Kernel
	// Network terms are those of the links between GPUs.
	Network
	// Fixed terms are the costs of launching work.
	Fixed
	// Response terms are spent outside the engine's steps.
	Response
	// Scale terms stand for whatever the others miss.
	Scale
	// Groups is their number.
	Groups
)

type termInfo struct {
	name  string
	group Group
}

// terms gives each term its name in a profile.
var terms = sync.OnceValue(func() *[Terms]termInfo {
	return &[Terms]termInfo{
		WeightRead: {"weight_read", Matrix}, MatMul: {"matmul", Matrix},
		ExpertRead: {"expert_read", Matrix}, ExpertMatMul: {"expert_matmul", Matrix},
		Serial: {"serial", Kernel}, Imbalance: {"imbalance", Kernel}, Skew: {"skew", Kernel},
		Activations: {"activations", Kernel}, ExpertActivations: {"expert_activations", Kernel},
		KVRead: {"kv_read", Kernel}, FP8KVRead: {"fp8_kv_read", Kernel},
		GroupRead: {"group_read", Kernel}, MixedRead: {"mixed_read", Kernel},
		LatentMatMul: {"latent_matmul", Kernel}, Attention: {"attention", Kernel},
		StateRead: {"state_read", Kernel}, StateMatMul: {"state_matmul", Kernel},
		Link: {"link", Network}, PerHop: {"hop_us", Network}, Exchange: {"exchange", Network}, PerExchange: {"exchange_us", Network},
		Sampling: {"sampling", Fixed}, PerStep: {"step_us", Fixed}, PerSequence: {"sequence_us", Fixed},
		PerSequenceLayer: {"sequence_layer_us", Fixed}, PerPrompt: {"prompt_us", Fixed}, PerDraft: {"draft_us", Fixed},
		PerLayer: {"layer_us", Fixed}, PerWideLayer: {"wide_layer_us", Fixed}, PerExpertLayer: {"expert_layer_us", Fixed},
		PerWindowLayer: {"window_layer_us", Fixed}, PerLatentLayer: {"latent_layer_us", Fixed}, PerSparseLayer: {"sparse_layer_us", Fixed},
		PerRecurrentLayer: {"recurrent_layer_us", Fixed}, PerPrefillLayer: {"prefill_layer_us", Fixed},
		LayerFloor: {"layer_floor_us", Fixed}, ExpertFloor: {"expert_floor_us", Fixed},
		FrontEnd: {"front_end_ms", Response}, PerInputToken: {"input_token_us", Response}, ResponseSteps: {"response_steps", Response},
		DraftScale: {"draft_scale", Kernel}, StepScale: {"step_scale", Scale}, PrefillScale: {"prefill_scale", Scale},
	}
})

// String is the term's name in a profile.
func (t Term) String() string { return terms()[t].name }

// Group is the term's group.
func (t Term) Group() Group { return terms()[t].group }

// UnmarshalText reads a term's name.
func (t *Term) UnmarshalText(name []byte) error {
	var names []string
	for term, info := range terms() {
		if info.name == string(name) {
			*t = Term(term)
			return nil
		}
		names = append(names, info.name)
	}
	return fmt.Errorf("unknown coefficient %q%s", name, suggest.Hint(string(name), names))
}

// Coefficients say how far a server falls short of its GPU's datasheet. None is negative.
type Coefficients [Terms]float64

// MaxCoefficient is far above any real value, and low enough that no step time overflows.
const MaxCoefficient = 1e6

// Values holds a number for some of the terms.
type Values map[Term]float64

// MarshalYAML writes them by name, in the order of the terms.
func (v Values) MarshalYAML() (any, error) {
	mapping := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for _, term := range slices.Sorted(maps.Keys(v)) {
		mapping.Content = append(mapping.Content,
			&yaml.Node{Kind: yaml.ScalarNode, Value: term.String()},
			&yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(v[term], 'f', -1, 64)})
	}
	return mapping, nil
}

// UnmarshalYAML accepts each term at most once.
func (v *Values) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: coefficients and factors must be a mapping from names to numbers", node.Line)
	}
	*v = Values{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0], pair[1]
		var term Term
		if err := term.UnmarshalText([]byte(name.Value)); err != nil {
			return fmt.Errorf("line %d: %w", name.Line, err)
		}
		if _, given := (*v)[term]; given {
			return fmt.Errorf("line %d: %s is given twice", name.Line, name.Value)
		}
		number, err := strconv.ParseFloat(value.Value, 64)
		if err != nil || !(number >= 0 && number <= MaxCoefficient) {
			return fmt.Errorf("line %d: %s must be a number from 0 to %.0f", value.Line, name.Value, MaxCoefficient)
		}
		(*v)[term] = number
	}
	return nil
}
