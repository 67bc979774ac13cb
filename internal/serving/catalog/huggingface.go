package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/format/source"
)

// huggingFaceConfig is the part of a config.json that decides sizes.
type huggingFaceConfig struct {
	ModelType        string   `json:"model_type"`
	Classes          []string `json:"architectures"`
	Layers           int      `json:"num_hidden_layers"`
	Hidden           int      `json:"hidden_size"`
	Heads            int      `json:"num_attention_heads"`
	KVHeads          int      `json:"num_key_value_heads"`
	HeadDim          int      `json:"head_dim"`
	FeedForward      int      `json:"intermediate_size"`
	Vocabulary       int      `json:"vocab_size"`
	MaxTokens        int      `json:"max_position_embeddings"`
	TiedEmbeddings   bool     `json:"tie_word_embeddings"`
	SlidingWindow    int      `json:"sliding_window"`
	UseSlidingWindow bool     `json:"use_sliding_window"`

	LocalExperts      int   `json:"num_local_experts"`
	Experts           int   `json:"num_experts"`
	ActiveExperts     int   `json:"num_experts_per_tok"`
	ExpertFeedForward int   `json:"moe_intermediate_size"`
	SparseStep        int   `json:"decoder_sparse_step"`
	DenseLayers       []int `json:"mlp_only_layers"`

	// Newer and older tools write each of these under different keys.
	RopeParameters rope          `json:"rope_parameters"`
	RopeScaling    rope          `json:"rope_scaling"`
	Quantization   *quantization `json:"quantization_config"`
	Compression    *quantization `json:"compression_config"`
	MLX            *quantization `json:"quantization"`
}

type rope struct {
	Type           string  `json:"type"`
	RopeType       string  `json:"rope_type"`
	Factor         float64 `json:"factor"`
	OriginalTokens float64 `json:"original_max_position_embeddings"`
}

// stretch returns the context length that the scaling gives a model of that many positions.
func (r rope) stretch(positions int) int {
	switch cmp.Or(r.RopeType, r.Type) {
	case "yarn":
		return max(positions, int(min(r.Factor*cmp.Or(r.OriginalTokens, float64(positions)), MaxSize)))
	case "linear", "dynamic":
		return max(positions, int(min(r.Factor*float64(positions), MaxSize)))
	}
	return positions
}

type quantization struct {
	Method string `json:"quant_method"`
	Bits   int    `json:"bits"`
	Groups map[string]struct {
		Weights struct {
			Bits int    `json:"num_bits"`
			Type string `json:"type"`
		} `json:"weights"`
	} `json:"config_groups"`
}

func (q *quantization) isFP8() bool {
	for _, group := range q.Groups {
		if group.Weights.Bits != 8 || group.Weights.Type != "float" {
			return false
		}
	}
	return q.Method == "fp8" || q.Method == "fbgemm_fp8" || len(q.Groups) > 0
}

// ReadModel reads a HuggingFace config.json under any file name.
func ReadModel(path string) (Model, error) {
	text, err := source.ReadAll(path)
	if err != nil {
		return Model{}, err
	}
	m, err := ParseModel(NameOfConfig(path), text)
	if err != nil {
		return Model{}, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// NameOfConfig names a model after its config file, or after the folder of one called config.json.
func NameOfConfig(path string) string {
	if folder := filepath.Base(filepath.Dir(path)); filepath.Base(path) == "config.json" && strings.Trim(folder, `./\`) != "" {
		return folder
	}
	return strings.TrimSuffix(filepath.Base(path), ".json")
}

// ParseModel reads a HuggingFace config.json. It refuses, by name, any architecture or
// quantisation whose costs differ from those that Model describes.
func ParseModel(name string, configJSON []byte) (Model, error) {
	var head struct {
		ModelType string `json:"model_type"`
	}
	if err := json.Unmarshal(configJSON, &head); err != nil {
		return Model{}, fmt.Errorf("not a HuggingFace config: %w", err)
	}
	if head.ModelType == "" {
		return Model{}, errors.New("not a HuggingFace config: it has no model_type")
	}
	if known := []string{"llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe"}; !slices.Contains(known, head.ModelType) {
		return Model{}, fmt.Errorf("model_type %q cannot be simulated; these can: %s", head.ModelType, strings.Join(known, ", "))
	}
	var c huggingFaceConfig
	if err := json.Unmarshal(configJSON, &c); err != nil {
		return Model{}, fmt.Errorf("not a HuggingFace config: %w", err)
	}
	return c.model(name)
}

func (c *huggingFaceConfig) model(name string) (Model, error) {
	if len(c.Classes) > 0 && !slices.ContainsFunc(c.Classes, func(class string) bool { return strings.Contains(class, "ForCausalLM") }) {
		return Model{}, fmt.Errorf("the architecture %q cannot be simulated; only a causal language model can", c.Classes[0])
	}
	q := cmp.Or(c.Quantization, c.Compression, c.MLX)
	if q != nil && !q.isFP8() {
		return Model{}, fmt.Errorf("quantisation %q cannot be simulated; only 16-bit and FP8 weights can", cmp.Or(q.Method, fmt.Sprintf("%d-bit", q.Bits)))
	}
	m := Model{
		Name: name, Repository: name, Architecture: c.ModelType,
		Layers: c.Layers, Hidden: c.Hidden, Heads: c.Heads, KVHeads: c.KVHeads,
		HeadDim: cmp.Or(c.HeadDim, c.Hidden/max(1, c.Heads)), FeedForward: c.FeedForward, Vocabulary: c.Vocabulary,
		Experts: 1, ActiveExperts: 1, TiedEmbeddings: c.TiedEmbeddings, FP8: q != nil,
		MaxTokens: cmp.Or(c.RopeScaling, c.RopeParameters).stretch(c.MaxTokens),
	}
	switch c.ModelType {
	case "llama": // Only here do missing KV heads mean one for each head.
		m.KVHeads = cmp.Or(c.KVHeads, c.Heads)
	case "qwen3": // Its heads do not follow from the hidden size.
		m.HeadDim = cmp.Or(c.HeadDim, 128)
	case "mixtral":
		m.Experts, m.ActiveExperts = c.LocalExperts, c.ActiveExperts
	case "qwen3_moe":
		if c.SparseStep > 1 || len(c.DenseLayers) > 0 {
			return Model{}, errors.New("a qwen3_moe model that mixes dense and expert layers cannot be simulated")
		}
		m.Experts, m.ActiveExperts, m.FeedForward = cmp.Or(c.Experts, c.LocalExperts), c.ActiveExperts, c.ExpertFeedForward
	}
	// Qwen's configs name a window even when it is switched off.
	if c.UseSlidingWindow || !strings.HasPrefix(c.ModelType, "qwen") {
		m.SlidingWindow = c.SlidingWindow
	}
	return m, m.Check()
}

// MaxSize bounds each size of a model, so that their products cannot overflow.
const MaxSize = 1 << 24

// Check reports a size that is missing or absurd, by its name in config.json.
func (m Model) Check() error {
	for _, size := range []struct {
		key         string
		value, most int
	}{
		{"num_hidden_layers", m.Layers, MaxSize},
		{"hidden_size", m.Hidden, MaxSize},
		{"num_attention_heads", m.Heads, MaxSize},
		{"num_key_value_heads", m.KVHeads, m.Heads},
		{"head_dim", m.HeadDim, MaxSize},
		{"intermediate_size (moe_intermediate_size in qwen3_moe)", m.FeedForward, MaxSize},
		{"vocab_size", m.Vocabulary, MaxSize},
		{"max_position_embeddings", m.MaxTokens, MaxSize},
		{"the number of experts", m.Experts, MaxSize},
		{"num_experts_per_tok", m.ActiveExperts, m.Experts},
	} {
		if size.value < 1 || size.value > size.most {
			return fmt.Errorf("%s must be given, between 1 and %d; it is %d", size.key, size.most, size.value)
		}
	}
	return nil
}
