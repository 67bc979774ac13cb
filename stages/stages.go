// Package stages holds the built-in stage kinds, one to a file. Each takes options in and gives tables
// out; the domain logic is under internal/, and each kind's options are documented in schemas/.
package stages

import "github.com/studyrunner/studyrunner/pipeline"

// All returns the built-in kinds. Append your own before you pass them to [pipeline.Load].
func All() []pipeline.Kind {
	input := []string{"input"}
	return []pipeline.Kind{
		{Name: "load", New: newStage[loadStage]},
		{Name: "observe", New: newStage[observeStage]},
		{Name: "generate", Inputs: input, New: newStage[generateStage]},
		{Name: "filter", Inputs: input, New: newStage[filterStage]},
		{Name: "derive", Inputs: input, New: newStage[deriveStage]},
		{Name: "split", Inputs: input, New: newStage[splitStage]},
		{Name: "window", Inputs: input, New: newStage[windowStage]},
		{Name: "rescale", Inputs: input, New: newStage[rescaleStage]},
		{Name: "sample", Inputs: input, New: newStage[sampleStage]},
		{Name: "converge", Inputs: input, New: newStage[convergeStage]},
		{Name: "summarize", Inputs: input, New: newStage[summarizeStage]},
		{Name: "join", Inputs: []string{"input", "with"}, New: newStage[joinStage]},
		{Name: "concat", Inputs: []string{"inputs"}, Gathers: true, New: newStage[concatStage]},
		{Name: "configs", New: newStage[configsStage]},
		{Name: "simulate", Inputs: []string{"input", "configs", "timing"}, New: newStage[simulateStage]},
		{Name: "replay", Inputs: []string{"input", "configs", "prediction"}, New: newStage[replayStage]},
		{Name: "fit", Inputs: []string{"input", "configs", "trace", "prior"}, Heavy: true, New: newStage[fitStage]},
		{Name: "audit", Inputs: []string{"input", "trace"}, New: newStage[auditStage]},
		{Name: "select", Inputs: input, New: newStage[selectStage]},
		{Name: "assert", Inputs: []string{"input", "disjoint"}, New: newStage[assertStage]},
		{Name: "balance", Inputs: input, New: newStage[balanceStage]},
		{Name: "export", Inputs: input, New: newStage[exportStage]},
		{Name: "exec", Inputs: []string{"inputs"}, Heavy: true, New: newStage[execStage]},
	}
}

func newStage[T any, Pointer interface {
	*T
	pipeline.Stage
}]() pipeline.Stage {
	return Pointer(new(T))
}
