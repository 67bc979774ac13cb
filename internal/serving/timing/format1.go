package timing

import (
	"errors"
	"fmt"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// profile1 is a profile of format 1, which had only vLLM, layers that were all alike, and whole sets of coefficients.
type profile1 struct {
	Version int `yaml:"version"`
	Entries []struct {
		GPU          string   `yaml:"gpu"`
		Model        string   `yaml:"model"`
		TP           int      `yaml:"tp"`
		FP8Weights   bool     `yaml:"fp8_weights"`
		FP8KV        bool     `yaml:"fp8_kv"`
		Measured     []string `yaml:"measured"`
		Assumed      []string `yaml:"assumed"`
		Coefficients Values   `yaml:"coefficients"`
	} `yaml:"entries"`
}

// migrate gives entries that predict the same step times.
func (old *profile1) migrate() []Entry {
	var entries []Entry
	for _, e := range old.Entries {
		scope := Scope{Engine: catalog.VLLM, GPU: strings.ToLower(e.GPU), Model: e.Model, TP: e.TP, FP8KV: e.FP8KV}
		if e.FP8Weights {
			scope.Format = catalog.FP8
		} else if e.Model != "" {
			scope.Format = catalog.None
		}
		entries = append(entries, Entry{Scope: scope, Measured: e.Measured, Assumed: e.Assumed, Coefficients: e.Coefficients})
	}
	return entries
}

// completeFormat1 adds the later terms, with values that change nothing in the models that format 1 knew.
// Terms for other sorts of layer are left to the built-in profile.
func completeFormat1(c Values) error {
	if len(c) == 0 {
		return errors.New("the entry needs coefficients")
	}
	for _, term := range []Term{
		WeightRead, MatMul, KVRead, Attention, Link, GroupRead, MixedRead, Sampling,
		PerStep, PerLayer, PerPrefillLayer, PerHop, PerSequence, FrontEnd,
	} {
		if _, given := c[term]; !given {
			return fmt.Errorf("the coefficient %s is missing", term)
		}
	}
	c[ExpertRead], c[ExpertMatMul] = c[WeightRead], c[MatMul]
	c[StepScale], c[PrefillScale], c[FP8KVRead] = 1, 1, 1
	for _, term := range []Term{
		Serial, Skew, PerSequenceLayer, Activations, ExpertActivations, PerPrompt, PerWideLayer, PerExpertLayer, LayerFloor, ExpertFloor, PerInputToken, ResponseSteps,
	} {
		c[term] = 0
	}
	return nil
}
