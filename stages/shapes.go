package stages

import (
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline"
)

// The shapes of the serving tables, by the columns that tell them apart. A table that has a shape's
// columns has that shape, so outcomes serve as a trace.
var (
	// LengthsShape is a trace that may lack arrival times.
	LengthsShape = pipeline.Shape{Name: "lengths", Columns: []string{"input_tokens", "output_tokens"}}
	// TraceShape has a row per request, in order of arrival.
	TraceShape = pipeline.Shape{Name: "trace", Columns: []string{"arrival_s", "input_tokens", "output_tokens"}}
	// IntervalsShape has a row per stretch of time and model, from a fleet's metrics.
	IntervalsShape = pipeline.Shape{Name: "metrics", Columns: workload.IntervalColumns()}
	// OutcomesShape has a row per request and config.
	OutcomesShape = pipeline.Shape{Name: "outcomes", Columns: []string{"arrival_s", "input_tokens", "output_tokens", "status", "ttft_ms", "e2e_ms"}}
	// ConfigsShape has a row per candidate.
	ConfigsShape = pipeline.Shape{Name: "configs", Columns: []string{"config"}}
	// ResultsShape has a row per config and load.
	ResultsShape = pipeline.Shape{Name: "results", Columns: []string{"config", "source", "requests", "completed"}}
)

// offeredShape is what a server can be offered: a closed loop needs no arrival times.
func offeredShape(concurrency int) pipeline.Shape {
	if concurrency > 0 {
		return LengthsShape
	}
	return TraceShape
}

// VerdictColumns returns the columns that a lock checks where figures come from a live server, and so
// vary from run to run.
func VerdictColumns() []string { return []string{"config", "verdict", "meets_slo"} }
