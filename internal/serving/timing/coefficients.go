package timing

import (
	"fmt"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// Term is one of the costs that add up to a step's time.
type Term int

// The terms. docs/accuracy.md gives their formulas.
const (
	// These multiply the time that the datasheet allows for the work.
	WeightRead Term = iota
	MatMul
	KVRead
	Attention
	Link
	// GroupRead is the share of a KV read that each further query head of a group adds in a decode.
	GroupRead
	// MixedRead comes on top of that when the step also has a prompt, under FlashAttention 2.
	MixedRead
	// Sampling counts the passes over each sequence's logits.
	Sampling
	// These are microseconds for each step, layer, layer of a step with a prompt, all-reduce stage and sequence.
	PerStep
	PerLayer
	PerPrefillLayer
	PerHop
	PerSequence
	// FrontEnd is the milliseconds that each request spends outside the engine.
	FrontEnd

	// Terms is their number.
	Terms
)

func termNames() []string {
	return []string{
		"weight_read", "matmul", "kv_read", "attention", "link", "group_read", "mixed_read", "sampling",
		"step_us", "layer_us", "prefill_layer_us", "hop_us", "sequence_us", "front_end_ms",
	}
}

// String is the term's name in a profile.
func (t Term) String() string { return termNames()[t] }

// UnmarshalText reads a term's name.
func (t *Term) UnmarshalText(name []byte) error {
	i := slices.Index(termNames(), string(name))
	if i < 0 {
		return fmt.Errorf("unknown coefficient %q%s", name, suggest.Hint(string(name), termNames()))
	}
	*t = Term(i)
	return nil
}

// Coefficients say how far a GPU running vLLM falls short of its datasheet. None is negative.
type Coefficients [Terms]float64

// MaxCoefficient is far above any real value, and low enough that no step time overflows.
const MaxCoefficient = 1e6

// MarshalYAML writes the coefficients by name, in the order of the terms.
func (c Coefficients) MarshalYAML() (any, error) {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for term := range Terms {
		mapping.Content = append(mapping.Content,
			&yaml.Node{Kind: yaml.ScalarNode, Value: term.String()},
			&yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatFloat(c[term], 'f', -1, 64)})
	}
	return mapping, nil
}

// UnmarshalYAML requires each term exactly once.
func (c *Coefficients) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: coefficients must be a mapping from names to numbers", node.Line)
	}
	var given [Terms]bool
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0], pair[1]
		var term Term
		if err := term.UnmarshalText([]byte(name.Value)); err != nil {
			return fmt.Errorf("line %d: %w", name.Line, err)
		}
		if given[term] {
			return fmt.Errorf("line %d: %s is given twice", name.Line, name.Value)
		}
		if value.ShortTag() == "!!null" || value.Decode(&c[term]) != nil || !(c[term] >= 0 && c[term] <= MaxCoefficient) {
			return fmt.Errorf("line %d: %s must be a number from 0 to %.0f", value.Line, name.Value, MaxCoefficient)
		}
		given[term] = true
	}
	if term := slices.Index(given[:], false); term >= 0 {
		return fmt.Errorf("line %d: the coefficient %s is missing", node.Line, Term(term))
	}
	return nil
}
