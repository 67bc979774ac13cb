package fit

import (
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// Point is a run of means, for tests outside the package.
type Point struct {
	predict.Case
	Combination timing.Scope
	// Millis holds each mean that is in the train split, by its column.
	Millis map[string]float64
}

func (r *Run) Point() Point {
	p := Point{Case: predict.Case{Candidate: &r.candidate, Trace: r.trace, Buffers: new(predict.Buffers)}, Combination: r.scopes[0].Combination(), Millis: map[string]float64{}}
	for _, o := range r.observations {
		if o.split == Train && slices.Contains([]measure{ttftMean, tpotMean}, o.measure) {
			p.Millis[o.measure.String()] = o.millis
		}
	}
	return p
}
