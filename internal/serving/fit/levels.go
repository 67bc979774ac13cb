package fit

import "github.com/studyrunner/studyrunner/internal/serving/timing"

// Level is a sort of entry.
type Level string

// The levels, from the widest.
const (
	AnyGPU      Level = "any"
	Engine      Level = "engine"
	Format      Level = "format"
	Generation  Level = "generation"
	GPU         Level = "gpu"
	Model       Level = "model"
	Combination Level = "combination"
	Deployment  Level = "deployment"
)

// deviations holds, for each group of terms, how far an entry's factors are expected to stray from 1: the
// standard deviation of their logarithms. An entry has no factor for a group whose deviation is 0.
type deviations [timing.Groups]float64

// sortOfEntry is one way to cut the deployments into scopes.
type sortOfEntry struct {
	level Level
	scope func(timing.Scope) timing.Scope
	deviations
}

// sortsOfEntry lists them from the widest. A deployment's coefficients take a factor from one entry of each.
func sortsOfEntry() []sortOfEntry {
	type scope = timing.Scope
	// The deviations are for Matrix, Kernel, Network, Fixed, Response and Scale.
	return []sortOfEntry{
		{AnyGPU, func(scope) scope { return scope{} }, deviations{0.3, 0.6, 0.6, 0.8, 0.8, 0}},
		{Engine, func(s scope) scope { return scope{Engine: s.Engine} }, deviations{0.1, 0.25, 0.3, 0.5, 0.8, 0}},
		{Format, func(s scope) scope { return scope{Format: s.Format} }, deviations{timing.Matrix: 0.2}},
		{Format, func(s scope) scope { return scope{Generation: s.Generation, Format: s.Format} }, deviations{timing.Matrix: 0.2}},
		{Generation, func(s scope) scope { return scope{Generation: s.Generation} }, deviations{0.2, 0.3, 0.4, 0.3, 0.3, 0.2}},
		{GPU, func(s scope) scope { return scope{GPU: s.GPU} }, deviations{0.04, 0.05, 0.1, 0.05, 0.1, 0.07}},
		{Model, func(s scope) scope { return scope{Family: s.Family, Format: s.Format} }, deviations{timing.Scale: 0.08}},
		{Model, func(s scope) scope { return scope{Family: s.Family, Generation: s.Generation} }, deviations{timing.Scale: 0.08}},
		{Combination, scope.Combination, deviations{timing.Response: 0.25, timing.Scale: 0.07}},
		{Deployment, func(s scope) scope { s.Generation = ""; return s }, deviations{0.15, 0.25, 0.4, 0.3, 0.5, 0.1}},
	}
}
