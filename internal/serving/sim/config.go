// Package sim simulates a cluster that serves a language model, at a cost per request and not per token.
//
// It has three independent parts. The cluster (simulation.go, router.go, transfer.go) decides where
// a request goes and moves its KV cache between pools. A batching policy (continuous.go,
// wholeprompt.go) decides what each replica runs next. A timing.Model says how long that takes.
// Start with Run in workload.go.
//
// Time is whole nanoseconds and nothing is random, so the same input gives the same outcomes on every processor.
package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Batching names a replica's scheduling policy.
type Batching string

// The batching policies.
const (
	// VLLM is continuous batching under a token budget, with chunked prefill, paged KV and preemption.
	VLLM Batching = "vllm"
	// WholePrompt is Splitwise's mixed batching: prompts are never chunked and go ahead of decodes.
	WholePrompt Batching = "whole_prompt"
)

// BlockTokens is the size of a KV block.
const BlockTokens = 16

// Limits on a Config.
const (
	MaxReplicas  = 100_000
	MaxSequences = 1 << 16
	// MaxTokens bounds a request's prompt plus output, and a step's budget.
	MaxTokens = 1 << 24
)

// Pool is a group of identical replicas.
type Pool struct {
	Replicas int
	// KVTokens is the size of each replica's KV cache.
	KVTokens int64
	Timing   timing.Model
}

// Transfer is the cost of moving a prompt's KV cache to another replica.
type Transfer struct {
	PerToken timing.Picos
	// Layers is the number of pieces that the cache is sent in, each as soon as prefill has made it.
	// With 1, nothing is sent until prefill ends.
	Layers int
}

// Config describes a cluster.
type Config struct {
	// Main runs whole requests, or only their prompts if Decode has replicas.
	Main, Decode Pool
	Router       Router
	Transfer     Transfer

	Batching            Batching
	MaxNumSeqs          int
	MaxNumBatchedTokens int
	// MaxModelLen is the longest prompt plus output that is not rejected.
	MaxModelLen int
	// PrefixCache and AsyncScheduling apply to VLLM batching.
	PrefixCache, AsyncScheduling bool
	// Reference copies SplitwiseSim's faults in WholePrompt batching and in waiting for a transfer.
	Reference bool
}

// Split reports whether prefill and decode have separate pools.
func (c *Config) Split() bool { return c.Decode.Replicas > 0 }

// Check reports why the cluster cannot run.
func (c *Config) Check() error {
	switch {
	case c.Main.Replicas < 1 || c.Decode.Replicas < 0 || max(c.Main.Replicas, c.Decode.Replicas) > MaxReplicas:
		return fmt.Errorf("a pool must have 1 to %d replicas", MaxReplicas)
	case c.MaxNumSeqs < 1 || c.MaxNumSeqs > MaxSequences:
		return fmt.Errorf("max_num_seqs must be 1 to %d", MaxSequences)
	case c.MaxNumBatchedTokens < c.MaxNumSeqs:
		return fmt.Errorf("max_num_batched_tokens (%d) is below max_num_seqs (%d)", c.MaxNumBatchedTokens, c.MaxNumSeqs)
	case c.MaxModelLen < 1 || max(c.MaxModelLen, c.MaxNumBatchedTokens) > MaxTokens:
		return fmt.Errorf("max_model_len and max_num_batched_tokens must be 1 to %d", MaxTokens)
	case int64(c.MaxModelLen) > c.KVTokens():
		return fmt.Errorf("the KV cache holds %d tokens, fewer than max_model_len (%d)", c.KVTokens(), c.MaxModelLen)
	case c.Batching != VLLM && c.Batching != WholePrompt:
		return fmt.Errorf("unknown batching %q", c.Batching)
	case c.Batching == WholePrompt && c.PrefixCache:
		return errors.New("whole_prompt batching has no prefix cache")
	case c.Reference && c.Batching != WholePrompt:
		return errors.New("reference needs whole_prompt batching")
	case c.Router == MixedPool && !c.Split():
		return errors.New("the mixed_pool router needs decode_replicas")
	case !slices.Contains(Routers(), c.Router):
		return fmt.Errorf("unknown router %q", c.Router)
	}
	return nil
}

// KVTokens is the longest request that every replica can hold.
func (c *Config) KVTokens() int64 {
	tokens := c.Main.KVTokens
	if c.Split() {
		tokens = min(tokens, c.Decode.KVTokens)
	}
	return tokens / BlockTokens * BlockTokens
}
