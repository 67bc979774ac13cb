package predict

import (
	"cmp"
	"fmt"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// baselineKey is all that a baseline depends on, for one timer. A rate search that only speeds a trace up
// keeps its columns of lengths.
type baselineKey struct {
	deployment catalog.Deployment
	// yield is the tokens that a step of speculation gives.
	yield         float64
	input, output *table.Column
}

// setBaseline times each request alone on the baseline's hardware.
func (e Evaluator) setBaseline(c *fleet.Candidate, trace *Trace, b *Buffers) error {
	if e.Baseline == nil {
		return nil
	}
	pool := *e.Baseline
	pool.TP = cmp.Or(pool.TP, c.Main.TP)
	key := baselineKey{c.Deployment(pool), c.Speculation.Yield, trace.Table.Column(workload.InputTokens), trace.Table.Column(workload.OutputTokens)}
	if key == b.baselineOf {
		return nil
	}
	b.baselineOf = baselineKey{}
	if n := trace.Len(); b.outcomes.Baseline == nil || len(b.outcomes.Baseline.TTFT) != n {
		b.outcomes.Baseline = &metrics.Latencies{TTFT: make([]float64, n), TPOT: make([]float64, n), E2E: make([]float64, n)}
	}
	model, _, err := e.Timer(key.deployment)
	if err != nil {
		return fmt.Errorf("no baseline: %w", err)
	}
	alone, keyLimit := b.outcomes.Baseline, int64(key.deployment.Work().Window)
	for i, input := range trace.input {
		first, between, last := timing.Alone(model, min(input, sim.MaxTokens), trace.output[i], keyLimit, key.yield)
		alone.TTFT[i], alone.TPOT[i], alone.E2E[i] = 1000*first, 1000*between, 1000*last
	}
	b.baselineOf = key
	return nil
}
