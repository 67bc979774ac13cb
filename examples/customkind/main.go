// Command customkind is the runner, with every command, and a stage kind of its own:
//
//	go run ./examples/customkind run examples/customkind/study.yaml
package main

import (
	"context"
	"fmt"

	"github.com/studyrunner/studyrunner/cli"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
	"github.com/studyrunner/studyrunner/stages"
)

// The schema checks the options and holds their defaults.
const billSchema = `{
  "description": "Prices each request as a hosted API would.",
  "type": "object",
  "required": ["input"],
  "additionalProperties": false,
  "properties": {
    "input": {"type": "string", "description": "A trace."},
    "per_million_input": {"type": "number", "default": 0.5},
    "per_million_output": {"type": "number", "default": 1.5}
  }
}`

type bill struct {
	PerMillionInput  float64 `json:"per_million_input"`
	PerMillionOutput float64 `json:"per_million_output"`
}

// Plan declares what the stage reads and gives. The pipeline makes the DAG and the key from that.
func (b *bill) Plan(p *pipeline.Planner) {
	trace := p.Input("input", stages.LengthsShape)
	p.Output(pipeline.Main, trace.With(table.NewFloats("price", nil)))
}

// Run is called only when the store has no result for these options and this input.
func (b *bill) Run(_ context.Context, env *pipeline.Env) error {
	trace := env.Input("input")
	input, output := trace.Column("input_tokens"), trace.Column("output_tokens")
	prices, total := make([]float64, trace.Len()), 0.0
	for i := range prices {
		prices[i] = (input.Number(i)*b.PerMillionInput + output.Number(i)*b.PerMillionOutput) / 1e6
		total += prices[i]
	}
	env.SetTable(pipeline.Main, trace.With(table.NewFloats("price", prices)))
	env.Answer(fmt.Sprintf("%d requests would cost %.2f", trace.Len(), total), nil)
	return nil
}

func main() {
	cli.Main(append(stages.All(), pipeline.Kind{
		Name: "bill", Schema: []byte(billSchema), Inputs: []string{"input"},
		New: func() pipeline.Stage { return &bill{} },
	}))
}
