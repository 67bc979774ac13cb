package timing

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// Scope says what an entry applies to: the deployments that agree with each field that it gives.
type Scope struct {
	Engine     catalog.Engine     `yaml:"engine,omitempty"`
	Generation catalog.Generation `yaml:"generation,omitempty"`
	GPU        string             `yaml:"gpu,omitempty"`
	// Format is that of most of the weights.
	Format catalog.Format `yaml:"format,omitempty"`
	// Family names the models of one shape.
	Family string `yaml:"family,omitempty"`

	// A scope with a Model is one deployment, and these must then agree even where they are zero.
	Model string `yaml:"model,omitempty"`
	TP    int    `yaml:"tp,omitempty"`
	FP8KV bool   `yaml:"fp8_kv,omitempty"`
	// Variant words any other parallelism, and speculation.
	Variant string `yaml:"variant,omitempty"`
}

// ScopeOf returns the narrowest scope that holds a deployment.
func ScopeOf(d catalog.Deployment) Scope {
	s := Scope{
		Engine: cmp.Or(d.Engine, catalog.VLLM), Generation: d.GPU.Generation, GPU: strings.ToLower(d.GPU.Name), Format: d.Weights(),
		Family: d.Model.Family, Model: d.Model.Name, TP: d.TP, FP8KV: d.FP8Cache(),
	}
	var words []string
	if d.PP > 1 {
		words = append(words, fmt.Sprint("pp", d.PP))
	}
	if d.DP > 1 {
		words = append(words, fmt.Sprint("dp", d.DP))
	}
	if d.ExpertParallel {
		words = append(words, "ep")
	}
	if drafts(d) > 0 {
		words = append(words, fmt.Sprintf("%s×%d", d.SpeculativeMethod, d.SpeculativeTokens))
	}
	s.Variant = strings.Join(words, " ")
	return s
}

// Combination is the scope of a deployment's model on its GPU and engine, in any layout and format.
func (s Scope) Combination() Scope { return Scope{Engine: s.Engine, GPU: s.GPU, Family: s.Family} }

// Holds reports whether the scope applies to that of a deployment.
func (s Scope) Holds(d Scope) bool {
	return agrees(s.GPU, d.GPU) && agrees(s.Engine, d.Engine) && agrees(s.Generation, d.Generation) &&
		agrees(s.Format, d.Format) && agrees(s.Family, d.Family) &&
		(s.Model == "" || s.Model == d.Model && s.TP == d.TP && s.FP8KV == d.FP8KV && s.Variant == d.Variant)
}

func agrees[T ~string](wanted, actual T) bool { return wanted == "" || wanted == actual }

// narrowness orders the scopes that hold one deployment.
func (s Scope) narrowness() (n int) {
	for _, field := range []string{s.Model, s.Family, s.GPU, string(s.Generation), string(s.Format), string(s.Engine)} {
		n *= 2
		if field != "" {
			n++
		}
	}
	return n
}

func (s Scope) String() string {
	if s == (Scope{}) {
		return "any GPU"
	}
	format := ""
	if s.Format != "" {
		format = "weights=" + string(s.Format)
	}
	words := []string{s.Family, string(s.Generation), s.GPU, string(s.Engine), format}
	if s.Model != "" {
		words = []string{s.Model, s.GPU, fmt.Sprint("tp", s.TP), s.Variant, string(s.Engine), format}
	}
	if s.FP8KV {
		words = append(words, "kv=fp8")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}
