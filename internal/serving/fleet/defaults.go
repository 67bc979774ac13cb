package fleet

import (
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
)

func fixed[T any](value T) func(scope) T { return func(scope) T { return value } }

// likeMain gives the decode pool what the main pool has, and that one a fixed value.
func likeMain[T any](field func(*Pool) T, value T) func(scope) T {
	return func(s scope) T {
		if s.isDecode() {
			return field(&s.Main)
		}
		return value
	}
}

func checkpointFormat(s scope) catalog.Format { return s.Model.quantization }

// leastOfPools is the engine's default on the pool where that is lowest, since the pools share their settings.
func leastOfPools[T int | float64](s scope, ofPool func(catalog.Deployment) T) T {
	least := ofPool(s.Deployment(s.Main))
	if s.Split() {
		least = min(least, ofPool(s.Deployment(s.Decode)))
	}
	return least
}

// defaultSequences leaves every sequence a token of the budget, where decodes draw on it.
func defaultSequences(s scope) int {
	if s.Batching == sim.WholePrompt {
		return 512
	}
	sequences := leastOfPools(s, catalog.Deployment.DefaultSequences)
	if s.MaxNumBatchedTokens > 0 && s.Engine != catalog.SGLang {
		return min(sequences, s.MaxNumBatchedTokens)
	}
	return sequences
}

func defaultTokenBudget(s scope) int {
	if s.Batching == sim.WholePrompt {
		return max(2048, s.MaxNumSeqs)
	}
	tokens := leastOfPools(s, catalog.Deployment.DefaultTokens)
	if s.Engine == catalog.SGLang {
		return tokens
	}
	return max(tokens, s.MaxNumSeqs)
}

func defaultMemoryShare(s scope) float64 {
	if s.Batching == sim.WholePrompt {
		return 0.9
	}
	return leastOfPools(s, func(d catalog.Deployment) float64 { return d.DefaultMemoryShare(s.MaxNumBatchedTokens) })
}

func defaultDrafts(s scope) int {
	if s.speculates() {
		return 3
	}
	return 0
}

// defaultAcceptance is 0 where no figure is published.
func defaultAcceptance(s scope) float64 {
	return catalog.AcceptanceLength(s.SpeculativeMethod, s.Speculation.Drafts)
}

func defaultAsync(s scope) bool { return s.SpeculativeMethod != catalog.NGram }

func defaultPrefixCache(s scope) bool {
	return s.Batching != sim.WholePrompt && (s.Engine == catalog.SGLang || !s.Model.Recurrent())
}

func defaultRouter(s scope) sim.Router {
	switch {
	case s.Batching != sim.WholePrompt:
		return sim.RoundRobin
	case s.Split():
		return sim.MixedPool
	}
	return sim.TokenJSQ
}

// longestRequest is the model's context length, or as much of it as the KV cache holds: vLLM does
// not start with a max_model_len that it has no room for.
func longestRequest(s scope) int {
	config := s.untimed()
	tokens := config.LongestRequest()
	if tokens >= int64(s.Model.MaxTokens) || tokens < sim.BlockTokens {
		return s.Model.MaxTokens
	}
	if tokens > 1024 {
		return int(tokens / 1024 * 1024)
	}
	return int(tokens / sim.BlockTokens * sim.BlockTokens)
}
