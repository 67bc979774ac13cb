package fit

import "testing"

func TestOnlyAClearGainWeakensRegularisation(t *testing.T) {
	run := &Run{}
	for range 4 {
		run.observations = append(run.observations, observation{split: Validate, measure: ttft, millis: 100})
	}
	predicting := func(millis ...float64) *Result { return &Result{runs: []*Run{run}, after: [][]float64{millis}} }
	strong := predicting(110, 110, 110, 110)
	if !predicting(108, 107, 108, 109).validatesBetter(strong) {
		t.Error("a steady gain of a fifth was ignored")
	}
	if predicting(100, 116, 100, 116).validatesBetter(strong) {
		t.Error("the same mean gain, well within its noise, was believed")
	}
}
