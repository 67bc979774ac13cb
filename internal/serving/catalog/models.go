// Package catalog holds the facts that a simulation starts from: the sizes of models, the datasheets
// of GPUs, and the memory that one takes on the other. Start with models.go and deployment.go.
package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// Model gives the sizes of a decoder-only transformer whose layers are all alike.
type Model struct {
	Name string `json:"name"`
	// Repository is the name that a server loads the model by.
	Repository string `json:"repository"`
	// Architecture is HuggingFace's model_type.
	Architecture string `json:"architecture"`

	Layers  int `json:"layers"`
	Hidden  int `json:"hidden"`
	Heads   int `json:"heads"`
	KVHeads int `json:"kv_heads"`
	HeadDim int `json:"head_dim"`
	// FeedForward is the inner width of one expert.
	FeedForward int `json:"feed_forward"`
	Vocabulary  int `json:"vocabulary"`
	// Experts and ActiveExperts are both 1 in a dense model.
	Experts       int `json:"experts"`
	ActiveExperts int `json:"active_experts"`
	// MaxTokens is the longest prompt plus output that the model was built for.
	MaxTokens int `json:"max_tokens"`
	// SlidingWindow is 0 when attention sees the whole context.
	SlidingWindow int `json:"sliding_window,omitempty"`

	TiedEmbeddings bool `json:"tied_embeddings,omitempty"`
	// Ungated feed-forward layers have two matrices, not three.
	Ungated bool `json:"ungated,omitempty"`
	// FP8 says that the checkpoint's weights are stored in eight bits.
	FP8 bool `json:"fp8,omitempty"`
}

// Models lists the built-in models. The sizes are those of each publisher's config.json.
func Models() []Model {
	// Layers, hidden size, heads, KV heads, feed-forward width, vocabulary, context length.
	dense := func(name, repository, architecture string, sizes [7]int) Model {
		return Model{
			Name: name, Repository: repository, Architecture: architecture,
			Layers: sizes[0], Hidden: sizes[1], Heads: sizes[2], KVHeads: sizes[3], HeadDim: 128,
			FeedForward: sizes[4], Vocabulary: sizes[5], MaxTokens: sizes[6], Experts: 1, ActiveExperts: 1,
		}
	}
	sparse := func(m Model, experts, active int) Model {
		m.Experts, m.ActiveExperts = experts, active
		return m
	}
	bloom := dense("bloom-176b", "bigscience/bloom", "bloom", [7]int{70, 14336, 112, 112, 57344, 250880, 2048})
	bloom.TiedEmbeddings, bloom.Ungated = true, true
	return []Model{
		dense("llama-2-7b", "meta-llama/Llama-2-7b-hf", "llama", [7]int{32, 4096, 32, 32, 11008, 32000, 4096}),
		dense("llama-2-13b", "meta-llama/Llama-2-13b-hf", "llama", [7]int{40, 5120, 40, 40, 13824, 32000, 4096}),
		dense("llama-2-70b", "meta-llama/Llama-2-70b-hf", "llama", [7]int{80, 8192, 64, 8, 28672, 32000, 4096}),
		dense("llama-3.1-8b", "meta-llama/Llama-3.1-8B-Instruct", "llama", [7]int{32, 4096, 32, 8, 14336, 128256, 131072}),
		dense("llama-3.1-70b", "meta-llama/Llama-3.1-70B-Instruct", "llama", [7]int{80, 8192, 64, 8, 28672, 128256, 131072}),
		dense("llama-3.1-405b", "meta-llama/Llama-3.1-405B-Instruct", "llama", [7]int{126, 16384, 128, 8, 53248, 128256, 131072}),
		dense("llama-3.3-70b", "meta-llama/Llama-3.3-70B-Instruct", "llama", [7]int{80, 8192, 64, 8, 28672, 128256, 131072}),
		dense("codellama-34b", "codellama/CodeLlama-34b-Instruct-hf", "llama", [7]int{48, 8192, 64, 8, 22016, 32000, 16384}),
		dense("mistral-7b", "mistralai/Mistral-7B-Instruct-v0.3", "mistral", [7]int{32, 4096, 32, 8, 14336, 32768, 32768}),
		sparse(dense("mixtral-8x7b", "mistralai/Mixtral-8x7B-v0.1", "mixtral", [7]int{32, 4096, 32, 8, 14336, 32000, 32768}), 8, 2),
		dense("qwen2.5-7b", "Qwen/Qwen2.5-7B-Instruct", "qwen2", [7]int{28, 3584, 28, 4, 18944, 152064, 32768}),
		dense("qwen2.5-72b", "Qwen/Qwen2.5-72B-Instruct", "qwen2", [7]int{80, 8192, 64, 8, 29568, 152064, 32768}),
		dense("qwen3-8b", "Qwen/Qwen3-8B", "qwen3", [7]int{36, 4096, 32, 8, 12288, 151936, 40960}),
		dense("qwen3-14b", "Qwen/Qwen3-14B", "qwen3", [7]int{40, 5120, 40, 8, 17408, 151936, 40960}),
		dense("qwen3-32b", "Qwen/Qwen3-32B", "qwen3", [7]int{64, 5120, 64, 8, 25600, 151936, 40960}),
		sparse(dense("qwen3-30b-a3b", "Qwen/Qwen3-30B-A3B", "qwen3_moe", [7]int{48, 2048, 32, 4, 768, 151936, 40960}), 128, 8),
		bloom,
	}
}

// FindModel returns the built-in model with this name or repository. Case, hyphens, the publisher
// and the suffixes -hf and -instruct do not matter, so llama2-70b finds llama-2-70b.
func FindModel(name string) (Model, error) {
	models, key := Models(), modelKey(name)
	if i := slices.IndexFunc(models, func(m Model) bool { return modelKey(m.Name) == key || modelKey(m.Repository) == key }); i >= 0 {
		return models[i], nil
	}
	names := make([]string, len(models))
	for i, m := range models {
		names[i] = m.Name
	}
	return Model{}, fmt.Errorf("unknown model %q%s", name, suggest.Hint(name, names))
}

func modelKey(name string) string {
	name = strings.ToLower(name[strings.LastIndexByte(name, '/')+1:])
	name = strings.TrimSuffix(strings.TrimSuffix(name, "-hf"), "-instruct")
	return strings.ReplaceAll(name, "-", "")
}
