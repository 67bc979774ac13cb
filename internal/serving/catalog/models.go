// Package catalog holds the facts that a simulation starts from: the shapes of models, the datasheets of GPUs,
// and the memory and work that one takes on the other. Start with models.go, then deployment.go.
package catalog

import (
	"fmt"
	"slices"
)

// Model is a decoder-only language model, as groups of like layers. It is not changed once it is built.
type Model struct {
	Name string `json:"name,omitempty"`
	// Repository is the name that a server loads the model by.
	Repository string `json:"repository,omitempty"`
	// Architecture is HuggingFace's model_type for the text decoder.
	Architecture string `json:"architecture"`
	// Family is shared by the checkpoints of one shape, whatever their names and precision.
	Family string `json:"-"`

	Hidden     int `json:"hidden"`
	Vocabulary int `json:"vocabulary"`
	// MaxTokens is the longest prompt plus output that the model was built for.
	MaxTokens      int  `json:"max_tokens"`
	TiedEmbeddings bool `json:"tied_embeddings,omitempty"`
	// MTP says that the checkpoint has a layer for multi-token prediction.
	MTP bool `json:"mtp,omitempty"`
	// FP8Cache says that the checkpoint asks for an 8-bit KV cache.
	FP8Cache bool `json:"fp8_cache,omitempty"`
	// VisionParameters estimates an image encoder, which takes memory but does no work on text.
	VisionParameters int64 `json:"vision_parameters,omitempty"`

	Groups []Group `json:"groups"`
}

// Group is a number of layers that are alike. A layer may lack its mixer or its feed-forward block.
type Group struct {
	Layers      int         `json:"layers"`
	Mixer       Mixer       `json:"mixer,omitzero"`
	FeedForward FeedForward `json:"feed_forward,omitzero"`
	Weights     Weights     `json:"weights,omitzero"`
}

// Layers counts those of all groups.
func (m *Model) Layers() int {
	layers := 0
	for i := range m.Groups {
		layers += m.Groups[i].Layers
	}
	return layers
}

// Experts gives the routed experts of a layer and how many a token uses. Both are 0 in a dense model.
func (m *Model) Experts() (routed, active int) {
	for i := range m.Groups {
		if f := &m.Groups[i].FeedForward; f.Experts > 0 {
			return f.Experts, f.ActiveExperts
		}
	}
	return 0, 0
}

// Recurrent reports whether any layer keeps a state in place of a KV cache.
func (m *Model) Recurrent() bool {
	return slices.ContainsFunc(m.Groups, func(g Group) bool { return g.Mixer.recurrent() })
}

// Uniform reports whether every layer caches the same tokens, so that a cache has one size in tokens.
func (m *Model) Uniform() bool {
	window := m.Groups[0].Mixer.Window
	return !slices.ContainsFunc(m.Groups, func(g Group) bool {
		return g.Mixer.recurrent() || g.Mixer.Kind == Compressed || g.Mixer.Window != window
	})
}

// Parameters counts the text decoder's matrices, with a tied head once: all of them, and those that one token uses.
func (m *Model) Parameters() (total, active int64) {
	embeddings := float64(m.embeddingCopies()) * m.headParameters()
	all, used := embeddings, embeddings
	for i := range m.Groups {
		g := &m.Groups[i]
		for _, x := range g.matrices(m.Hidden) {
			parameters := float64(x.parameters * float64(g.Layers))
			all += parameters
			used += float64(parameters * g.activeShare(x))
		}
	}
	return int64(all), int64(used)
}

func (m *Model) headParameters() float64 { return float64(m.Hidden * m.Vocabulary) }

func (m *Model) embeddingCopies() int {
	if m.TiedEmbeddings {
		return 1
	}
	return 2
}

// Sizes is the cache that a whole model needs, with 16-bit keys and values and no padding.
type Sizes struct {
	// TokenBytes is over the layers whose cache grows with the context.
	TokenBytes float64
	// WindowBytes is added for each of the last Window tokens.
	WindowBytes float64
	Window      int
	// StateBytes is the recurrent state of a sequence.
	StateBytes float64
}

// CacheSizes adds up the cache of all layers.
func (m *Model) CacheSizes() Sizes { return cacheOf(m.Groups, 1, false).Sizes }

// Quantization is the format of most of the checkpoint's quantised parameters, or None.
func (m *Model) Quantization() Format {
	var parameters tally
	for i := range m.Groups {
		g := &m.Groups[i]
		for _, x := range g.matrices(m.Hidden) {
			if stored := g.Weights.of(x.part).format(); stored != None {
				parameters.add(stored, x.parameters*float64(g.Layers))
			}
		}
	}
	return parameters.largest()
}

// nameFamily sets Family from the layers, width and parameters, such as 61x7168-671b-a37.55b.
func (m *Model) nameFamily() {
	total, active := m.Parameters()
	m.Family = fmt.Sprintf("%dx%d-%.4gb", m.Layers(), m.Hidden, float64(total)/1e9)
	if active < total {
		m.Family += fmt.Sprintf("-a%.4gb", float64(active)/1e9)
	}
}
