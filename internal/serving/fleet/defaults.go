package fleet

import "github.com/studyrunner/studyrunner/internal/serving/sim"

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

func defaultSequences(s scope) int {
	if s.Batching == sim.WholePrompt {
		return 512
	}
	return 256
}

func defaultTokenBudget(s scope) int { return max(2048, s.MaxNumSeqs) }

func defaultPrefixCache(s scope) bool { return s.Batching != sim.WholePrompt }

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
	tokens := s.kvTokens(s.Main)
	if s.Split() {
		tokens = min(tokens, s.kvTokens(s.Decode))
	}
	if tokens >= int64(s.Model.MaxTokens) || tokens < sim.BlockTokens {
		return s.Model.MaxTokens
	}
	if tokens > 1024 {
		return int(tokens / 1024 * 1024)
	}
	return int(tokens / sim.BlockTokens * sim.BlockTokens)
}
