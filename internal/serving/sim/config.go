// Package sim simulates a cluster that serves a language model, at a cost per request and not per token.
//
// It has three independent parts. The cluster (simulation.go, router.go, transfer.go, scaling.go) decides
// where a request goes, moves its KV cache between pools, and starts and stops replicas. A batching policy (continuous.go,
// wholeprompt.go) decides what each replica runs next. A timing.Model says how long that takes.
// Start with Run in workload.go.
//
// Time is whole nanoseconds and nothing is random, so the same input gives the same outcomes on every processor.
package sim

import (
	"cmp"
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
	// SGLang runs prompts first and alone, reserves part of each output, and retracts the request with the fewest tokens.
	SGLang Batching = "sglang"
	// TRTLLM is TensorRT-LLM's in-flight batching. It reserves each request's whole output, and chunks only
	// a prompt that is longer than the budget.
	TRTLLM Batching = "trtllm"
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
	MaxRanks  = 1024
	MaxDrafts = 64
)

// Pool is a group of identical replicas.
type Pool struct {
	Replicas int
	// Ranks counts a replica's data-parallel attention ranks; 0 means 1. They step together, and each
	// has its own KVTokens, MaxNumSeqs and MaxNumBatchedTokens.
	Ranks int
	// Stages counts a replica's pipeline stages; 0 means 1. A step has MaxNumBatchedTokens for each: see timing.Pipelined.
	Stages int
	// KVTokens is the size of a rank's KV cache, in tokens of the layers whose cache grows with the context.
	KVTokens int64
	// Window is how many tokens the windowed layers keep, and WindowShare the memory of one such token
	// over that of a token in KVTokens. Leave both 0 if every layer is windowed, or none.
	Window      int64
	WindowShare float64
	// StateTokens is one sequence's recurrent state, in the tokens of KVTokens. The simulation adds
	// a copy for each draft, and one for a prefix cache.
	StateTokens int64
	// KeyLimit, if above 0, is the most keys that a query reads in some layers: a sliding window, or
	// a sparse attention's top k. It changes time and not memory.
	KeyLimit int64
	Timing   timing.Model
	Offload  Offload
}

// Speculation is speculative decoding. The zero value is none.
type Speculation struct {
	// Drafts counts the tokens proposed for each sequence in a step.
	Drafts int
	// Yield is the mean number of tokens that a sequence gains in a step, from 1 to Drafts + 1.
	Yield float64
}

// Transfer is the cost of moving a prompt's KV cache to another replica.
type Transfer struct {
	// PerToken is for a token of Pool.KVTokens. A hybrid's window and state are sent too, at their size in such tokens.
	PerToken timing.Picos
	// Layers is the number of pieces that the cache is sent in, each as soon as prefill has made it.
	// With 1, nothing is sent until prefill ends.
	Layers int
	// Pull has the decode replica fetch the whole cache after prefill, and produce the first token itself.
	// WholePrompt batching ignores it.
	Pull bool
}

// Config describes a cluster.
type Config struct {
	// Main runs whole requests, or only their prompts if Decode has replicas.
	Main, Decode Pool
	Router       Router
	Transfer     Transfer
	// Autoscale, if set, makes Main.Replicas only the size at the start.
	Autoscale *Autoscale

	Batching            Batching
	MaxNumSeqs          int
	MaxNumBatchedTokens int
	// MaxModelLen is the longest prompt plus output that is not rejected.
	MaxModelLen int
	// PrefixCache, AsyncScheduling, AdmitEvery and Speculation apply to all but WholePrompt batching.
	PrefixCache, AsyncScheduling bool
	// MatchTokens, if above BlockTokens, is a hybrid's page: memory is taken, and a cached prefix reused, in multiples of it.
	MatchTokens int64
	// AdmitEvery, if above 1, lets prompts start only every so many steps while decodes run.
	AdmitEvery  int
	Speculation Speculation
	// ByPriority starts and preempts requests in the order of Workload.Priorities, as vLLM can.
	ByPriority bool
	// Reference copies SplitwiseSim's faults in WholePrompt batching and in waiting for a transfer.
	Reference bool
}

// Split reports whether prefill and decode have separate pools.
func (c *Config) Split() bool { return c.Decode.Replicas > 0 }

// pulls reports whether a decode replica fetches a cache and produces the first token.
func (c *Config) pulls() bool { return c.Transfer.Pull && c.Batching != WholePrompt }

func (p *Pool) ranks() int { return max(p.Ranks, 1) }

// stepTokens is a rank's budget for one step.
func (c *Config) stepTokens(p *Pool) int64 {
	return min(int64(c.MaxNumBatchedTokens)*int64(max(p.Stages, 1)), MaxTokens)
}

// Check reports why the cluster cannot run.
func (c *Config) Check() error {
	if err := cmp.Or(c.Main.check(), c.Decode.check(), c.Speculation.check()); err != nil {
		return err
	}
	if c.Autoscale != nil {
		if err := c.Autoscale.check(); err != nil {
			return err
		}
	}
	engine, continuous := c.Batching.engine()
	switch {
	case c.Autoscale != nil && c.Split():
		return errors.New("autoscale is not modelled for separate prefill and decode pools")
	case c.Autoscale != nil && c.Reference:
		return errors.New("reference has no autoscaling")
	case c.ByPriority && c.Batching != VLLM:
		return errors.New("scheduling by priority is modelled only for vLLM")
	case c.Main.Offload.Tokens > 0 && !c.PrefixCache:
		return errors.New("kv_offload_gib extends the prefix cache, which is off")
	case c.Main.Replicas < 1 || c.Decode.Replicas < 0 || max(c.Main.Replicas, c.Decode.Replicas) > MaxReplicas:
		return fmt.Errorf("a pool must have 1 to %d replicas", MaxReplicas)
	case c.MaxNumSeqs < 1 || c.MaxNumSeqs > MaxSequences:
		return fmt.Errorf("max_num_seqs must be 1 to %d", MaxSequences)
	case c.MaxNumBatchedTokens < c.MaxNumSeqs && !engine.prefillAlone:
		return fmt.Errorf("max_num_batched_tokens (%d) is below max_num_seqs (%d)", c.MaxNumBatchedTokens, c.MaxNumSeqs)
	case min(c.MaxModelLen, c.MaxNumBatchedTokens) < 1 || max(c.MaxModelLen, c.MaxNumBatchedTokens) > MaxTokens:
		return fmt.Errorf("max_model_len and max_num_batched_tokens must be 1 to %d", MaxTokens)
	case c.MaxNumBatchedTokens <= c.Speculation.Drafts:
		return fmt.Errorf("max_num_batched_tokens (%d) leaves no room for a token and its %d drafts", c.MaxNumBatchedTokens, c.Speculation.Drafts)
	case int64(c.MaxModelLen) > c.LongestRequest():
		return fmt.Errorf("the KV cache holds %d tokens, fewer than max_model_len (%d)", c.LongestRequest(), c.MaxModelLen)
	case !continuous && c.Batching != WholePrompt:
		return fmt.Errorf("unknown batching %q", c.Batching)
	case c.Batching == WholePrompt && c.PrefixCache:
		return errors.New("whole_prompt batching has no prefix cache")
	case c.Batching == WholePrompt && (c.Speculation.Drafts > 0 || max(c.Main.Ranks, c.Decode.Ranks) > 1):
		return errors.New("whole_prompt batching has no speculative decoding and no data-parallel attention")
	case c.Reference && c.Batching != WholePrompt:
		return errors.New("reference needs whole_prompt batching")
	case c.Router == MixedPool && !c.Split():
		return errors.New("the mixed_pool router needs decode_replicas")
	case !slices.Contains(Routers(), c.Router):
		return fmt.Errorf("unknown router %q", c.Router)
	}
	return nil
}

func (p *Pool) check() error {
	switch {
	case p.Ranks < 0 || p.Ranks > MaxRanks:
		return fmt.Errorf("a replica must have 1 to %d data-parallel ranks", MaxRanks)
	case min(p.Window, p.StateTokens, p.KeyLimit) < 0 || !(p.WindowShare >= 0 && p.WindowShare <= MaxTokens):
		return errors.New("a window, a recurrent state or a limit on keys is out of range")
	}
	return nil
}

func (s Speculation) check() error {
	switch {
	case s == Speculation{}:
	case s.Drafts < 0 || s.Drafts > MaxDrafts:
		return fmt.Errorf("speculative_tokens must be at most %d", MaxDrafts)
	case !(s.Yield >= 1 && s.Yield <= float64(s.Drafts+1)):
		return fmt.Errorf("acceptance_length (%g) must be 1 to %d, one more than speculative_tokens", s.Yield, s.Drafts+1)
	}
	return nil
}
