package timing

import (
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// traitTP is evidence only on the GPU where it was measured, since links differ too much.
const traitTP = "tensor_parallelism"

// trait is something about a deployment that has its own costs, by its name in a profile and in words.
type trait struct{ name, words string }

func traitsOf(d catalog.Deployment) []trait {
	w, s := d.Work(), ScopeOf(d)
	const shallowStages = 4
	var traits []trait
	add := func(has bool, name, words string) {
		if has {
			traits = append(traits, trait{name, words})
		}
	}
	add(s.Format != catalog.None, string(s.Format)+"_weights", strings.ToUpper(string(s.Format))+" weights")
	add(s.FP8KV, "fp8_kv", "an FP8 KV cache")
	add(d.TP > 1, traitTP, "tensor parallelism")
	add(d.PP > 1, "pipeline_parallelism", "pipeline parallelism")
	add(d.PP > shallowStages || d.PP > 1 && d.GPUs() > d.GPU.ServerGPUs, "deep_pipeline", "a pipeline of over four stages or over several servers")
	add(d.DP > 1, "data_parallel_attention", "data-parallel attention")
	add(drafts(d) > 0, string(d.SpeculativeMethod), "speculation by "+string(d.SpeculativeMethod))
	add(w.ExpertLayers > 0, "experts", "mixtures of experts")
	add(w.LatentLayers > 0, "latent_attention", "latent attention")
	add(w.SparseLayers > 0, "sparse_attention", "sparse attention")
	add(w.RecurrentLayers > 0, "recurrent_layers", "recurrent layers")
	add(slices.ContainsFunc(w.Attention, func(a catalog.AttentionWork) bool { return a.FixedBytes > 0 }), "compressed_attention", "compressed attention")
	return traits
}

// Traits names what a measurement of the deployment is evidence for.
func Traits(d catalog.Deployment) (names []string) {
	for _, t := range traitsOf(d) {
		names = append(names, t.name)
	}
	return names
}

// either reports whether an entry passes the test, in this profile or, unless this one has errors of its own
// and so stands alone, in the built-in one.
func (p *Profile) either(test func(*Entry) bool) bool {
	return p.has(test) || len(p.Errors) == 0 && BuiltIn().has(test)
}

// unbacked words what no measurement backs in a deployment.
func (p *Profile) unbacked(d catalog.Deployment) (gaps []string) {
	gpu := strings.ToLower(d.GPU.Name)
	switch {
	case !p.either(func(e *Entry) bool { return e.GPU == gpu }):
		gaps = append(gaps, "the GPU "+d.GPU.Name)
	case d.TP > 1 && !p.either(func(e *Entry) bool { return e.GPU == gpu && slices.Contains(e.Measured, traitTP) }):
		gaps = append(gaps, "tensor parallelism on "+d.GPU.Name)
	}
	for _, t := range traitsOf(d) {
		if !p.either(func(e *Entry) bool { return slices.Contains(e.Measured, t.name) }) {
			gaps = append(gaps, t.words)
		}
	}
	return gaps
}
