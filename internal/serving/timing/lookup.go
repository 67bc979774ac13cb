package timing

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

//go:embed builtin.yaml
var builtInText []byte

// BuiltIn returns the profile that specs/calibrate.yaml gives on the public measurements. Do not change it.
func BuiltIn() *Profile { return builtIn() }

var builtIn = sync.OnceValue(func() *Profile {
	profile, err := ParseProfile(builtInText)
	if err != nil {
		panic("builtin.yaml: " + err.Error())
	}
	return profile
})

// ScopeOf returns the narrowest scope that holds a deployment.
func ScopeOf(d catalog.Deployment) Scope {
	return Scope{GPU: strings.ToLower(d.GPU.Name), Model: d.Model.Name, TP: d.TP, FP8Weights: d.Weights() == catalog.FP8, FP8KV: d.FP8Cache()}
}

func (s Scope) String() string {
	switch {
	case s.GPU == "":
		return "any GPU"
	case s.Model == "":
		return s.GPU
	}
	name := fmt.Sprintf("%s %s tp%d", s.Model, s.GPU, s.TP)
	if s.FP8Weights {
		name += " weights=fp8"
	}
	if s.FP8KV {
		name += " kv=fp8"
	}
	return name
}

// The traits of a deployment besides its architecture.
const (
	traitTP         = "tensor_parallelism"
	traitFP8Weights = "fp8_weights"
	traitFP8KV      = "fp8_kv"
)

// Traits lists what a measurement of the deployment is evidence for.
func Traits(d catalog.Deployment) []string {
	traits := []string{d.Model.Architecture}
	if d.TP > 1 {
		traits = append(traits, traitTP)
	}
	if d.Weights() == catalog.FP8 {
		traits = append(traits, traitFP8Weights)
	}
	if d.FP8Cache() {
		traits = append(traits, traitFP8KV)
	}
	return traits
}

// Entry returns the entry of exactly this scope, or nil.
func (p *Profile) Entry(s Scope) *Entry {
	if i := slices.IndexFunc(p.Entries, func(e Entry) bool { return e.Scope == s }); i >= 0 {
		return &p.Entries[i]
	}
	return nil
}

// find returns the narrowest entry that applies, or nil. like names a GPU that may stand in for the scope's own.
func (p *Profile) find(s Scope, like string) *Entry {
	for _, scope := range []Scope{s, {GPU: s.GPU}, {GPU: strings.ToLower(like)}, {}} {
		if e := p.Entry(scope); e != nil {
			return e
		}
	}
	return nil
}

// Coefficients returns those of the narrowest entry that applies to a scope, or else the built-in ones.
// like is the GPU's catalog.GPU.Like.
func (p *Profile) Coefficients(s Scope, like string) Coefficients {
	if e := p.find(s, like); e != nil {
		return e.Coefficients
	}
	return BuiltIn().find(s, like).Coefficients
}

// Time is a fleet.Timer. The caveats name what no measurement backs, in this profile or the built-in one.
func (p *Profile) Time(d catalog.Deployment) (Model, []results.Caveat, error) {
	scope := ScopeOf(d)
	var caveats []results.Caveat
	if p.find(scope, d.GPU.Like) == nil {
		caveats = append(caveats, results.Caveatf(results.Unmeasured, "the timing profile does not cover %s, so the built-in coefficients were used", d.GPU.Name))
	}
	if gaps := p.unbacked(d); len(gaps) > 0 {
		caveats = append(caveats, results.Caveatf(results.Unmeasured, "no measurement backs %s", strings.Join(gaps, " or ")))
	}
	return NewDatasheet(d, p.Coefficients(scope, d.GPU.Like)), caveats, nil
}

func (p *Profile) unbacked(d catalog.Deployment) (gaps []string) {
	var anywhere, here []string
	for _, profile := range []*Profile{p, BuiltIn()} {
		for i := range profile.Entries {
			e := &profile.Entries[i]
			anywhere = append(anywhere, e.Measured...)
			if strings.EqualFold(e.GPU, d.GPU.Name) {
				here = append(here, e.Measured...)
			}
		}
	}
	// Links differ too much between GPUs for one to speak for another.
	if len(here) == 0 {
		gaps = append(gaps, "the GPU "+d.GPU.Name)
	} else if d.TP > 1 && !slices.Contains(here, traitTP) {
		gaps = append(gaps, "tensor parallelism on "+d.GPU.Name)
	}
	if !slices.Contains(anywhere, d.Model.Architecture) {
		gaps = append(gaps, "the architecture "+d.Model.Architecture)
	}
	if d.Weights() == catalog.FP8 && !slices.Contains(anywhere, traitFP8Weights) {
		gaps = append(gaps, "FP8 weights")
	}
	if d.FP8Cache() && !slices.Contains(anywhere, traitFP8KV) {
		gaps = append(gaps, "an FP8 KV cache")
	}
	return gaps
}
