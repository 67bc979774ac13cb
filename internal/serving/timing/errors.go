package timing

import (
	"cmp"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// Sort says how near a deployment is to those that a profile was fitted to.
type Sort string

// The sorts, from the best known.
const (
	// Calibrated is the very deployment of an entry, which a user's own fit makes.
	Calibrated Sort = "calibrated"
	// Measured is a model that was measured on that GPU and engine.
	Measured       Sort = "measured"
	NewCombination Sort = "new_combination"
	NewModel       Sort = "new_model"
)

// Sorts lists them all.
func Sorts() []Sort { return []Sort{Calibrated, Measured, NewCombination, NewModel} }

// TailDegrees is the degrees of freedom of the Student's t that errors follow.
const TailDegrees = 3

// Errors says how far a real server may be from its prediction. Each figure is the scale of a Student's t,
// centred on 0, for the logarithm of real over predicted. The three are independent.
type Errors struct {
	Decode  float64 `yaml:"decode"`
	Prefill float64 `yaml:"prefill"`
	Cache   float64 `yaml:"cache"`
}

// PrefillSteps is the part of the prefill error that slows the steps. That error is measured in TTFT, where much of it
// is waiting and delay outside the engine. Slow prefill steps also show in TPOT, and on benchmarks where prompts
// dominate, the error of that is at most 1.5 times its usual size.
func (e Errors) PrefillSteps() float64 { return min(e.Prefill, 1.5*e.Decode) }

// Class is the deployments whose errors are alike: an engine, with "dense" or "experts" for the model.
type Class string

// AnyClass holds the errors of the classes that have too few measurements of their own.
const AnyClass Class = "any"

// ClassOf returns a deployment's class.
func ClassOf(d catalog.Deployment) Class {
	engine := Class(cmp.Or(d.Engine, catalog.VLLM))
	if experts, _ := d.Model.Experts(); experts > 0 {
		return engine + " experts"
	}
	return engine + " dense"
}

// ErrorsBySort holds the errors of one class.
type ErrorsBySort map[Sort]Errors

// Wider takes the larger of each figure.
func (e Errors) Wider(other Errors) Errors {
	return Errors{max(e.Decode, other.Decode), max(e.Prefill, other.Prefill), max(e.Cache, other.Cache)}
}

// maxError is far above any useful prediction's.
const maxError = 10

func (e Errors) plausible() bool {
	return min(e.Decode, e.Prefill, e.Cache) >= 0 && max(e.Decode, e.Prefill, e.Cache) <= maxError
}

// ErrorsFor returns the profile's held-out errors for that sort of deployment. Those of a calibrated one
// are at least as wide as what its fit left unexplained.
func (p *Profile) ErrorsFor(d catalog.Deployment) (Errors, Sort) {
	s := ScopeOf(d)
	var own Errors
	sort := NewModel
	switch {
	case p.has(func(e *Entry) bool {
		found := e.Model != "" && e.Holds(s)
		if found && e.Errors != nil {
			own = *e.Errors
		}
		return found
	}):
		sort = Calibrated
	case len(p.unbacked(d)) > 0:
	case p.either(func(e *Entry) bool { return e.Combination() == s.Combination() }):
		sort = Measured
	case p.either(func(e *Entry) bool { return e.Family == s.Family }):
		sort = NewCombination
	}
	class, builtIn := ClassOf(d), BuiltIn().Errors
	return cmp.Or(p.Errors[class][sort], p.Errors[AnyClass][sort], builtIn[class][sort], builtIn[AnyClass][sort]).Wider(own), sort
}
