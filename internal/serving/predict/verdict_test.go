package predict

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// The right values are from a table of Student's t with three degrees of freedom.
func TestStudentQuantiles(t *testing.T) {
	for p, want := range map[float64]float64{0.1: -1.638, 0.5: 0, 0.8: 0.978, 0.9: 1.638, 0.95: 2.353, 0.99: 4.541} {
		if got := studentQuantile(p); got != want {
			t.Errorf("the quantile at %g is %g, want %g", p, got, want)
		}
	}
}

// drawnTrace has lengths from half to one and a half times these, and two requests a second.
func drawnTrace(requests int, input, output int64) *table.Table {
	random := rand.New(rand.NewPCG(3, 4))
	inputs, outputs := make([]int64, requests), make([]int64, requests)
	arrivals := make([]float64, requests)
	for i := range requests {
		arrivals[i] = (float64(i) + random.Float64()) / 2
		inputs[i], outputs[i] = input/2+random.Int64N(input), output/2+random.Int64N(output)
	}
	return table.New(table.NewFloats(workload.Arrival, arrivals), table.NewInts(workload.InputTokens, inputs), table.NewInts(workload.OutputTokens, outputs))
}

// Servers are drawn from the profile's errors. A limit at the latency of the scenario for a confidence must hold on about that share of them.
func TestStatedLikelihoodIsCalibrated(t *testing.T) {
	const servers, requests = 1000, 200
	for _, load := range []struct {
		input, output int64
		concurrency   int
	}{{200, 400, 0}, {200, 400, 4}, {1000, 200, 16}, {4000, 100, 16}} {
		options := Options{Search: Exhaustive, Clients: Clients{Concurrency: load.concurrency}, SLO: metrics.SLO{Summary: "tpot_ms_mean < 1", Confidence: 0.9}}
		sweep := must(NewSweep(options, grid(t, `{"model": "llama-3.1-8b", "gpu": "h100"}`), drawnTrace(requests, load.input, load.output)))(t)
		e, c := sweep.evaluator, sweep.newCase(0, sweep.trace)
		latencies := func(s *scenario) [2]float64 {
			e.scenario = s
			f := must(e.Run(t.Context(), c.Candidate, c.Trace, c.Buffers, sim.Observer{}))(t).Outcomes.Figures()
			return [2]float64{f.TPOT.Mean.Value, f.TTFT.Mean.Value}
		}
		x := must(e.exposure(t.Context(), c.Candidate, c.Trace))(t)
		errors, _, _ := e.errorsOf(c.Candidate)
		random := rand.New(rand.NewPCG(1, 2))
		draw := func(scale float64) float64 {
			return math.Exp(scale * min(max(studentQuantile(random.Float64()), -8), 8))
		}
		var drawn [servers][2]float64
		for i := range drawn {
			first := draw(errors.Prefill)
			steps := math.Pow(first, errors.PrefillSteps()/errors.Prefill)
			drawn[i] = latencies(&scenario{main: poolFactors{steps, draw(errors.Decode), draw(errors.Cache)}, ttft: first / steps, rate: 1})
		}
		for _, stated := range []float64{0.8, 0.9, 0.95} {
			limits := latencies(x.at(stated))
			for k, name := range []string{"TPOT", "TTFT"} {
				// A closed loop sends each request at the same point of a step, so with short prompts its TTFT jumps by whole steps.
				if name == "TTFT" && load.concurrency > 0 && load.input < 1000 {
					continue
				}
				held := 0.0
				for _, server := range drawn {
					if server[k] <= limits[k] {
						held += 1.0 / servers
					}
				}
				t.Logf("%v: %s stated %g, held %.3f", load, name, stated, held)
				// A short prompt's TTFT is partly a wait for a decode step, which the scenario charges with both errors.
				if over := [...]float64{0.05, 0.12}[k]; held < stated-0.05 || held > stated+over {
					t.Errorf("%v: a %s limit stated as %g likely held on %.3f of the servers", load, name, stated, held)
				}
			}
		}
	}
}

func TestConfidenceRisesWithTheFleetAndDecidesTheVerdict(t *testing.T) {
	trace := atRate(t, "../../../specs/data/chat.csv", 2000, 40)
	configs := grid(t, `{"model": "llama-3.1-8b", "gpu": "a100", "router": "least_loaded", "replicas": {"from": 1, "to": 24}}`)
	options := chatOptions()
	options.SLO.Sustained = true
	plain := must(Simulate(t.Context(), options, configs, trace))(t)
	for _, asked := range []float64{0.75, 0.9} {
		t.Run(fmt.Sprint(asked), func(t *testing.T) {
			options.Search, options.SLO.Confidence = Exhaustive, asked
			rows := must(Simulate(t.Context(), options, configs, trace))(t)
			before := 0.0
			for i := range rows.Len() {
				row, predicted := results.FromRecord(rows.Record(i)), results.FromRecord(plain.Record(i))
				confidence := row.Simulation.Confidence.Value
				if confidence < before || row.Meets() != (confidence >= asked) || predicted.Meets() != (confidence >= 0.5) || row.Figures != predicted.Figures {
					t.Errorf("%d replicas have confidence %g after %g; they pass: %v, and as predicted: %v", i+1, confidence, before, row.Meets(), predicted.Meets())
				}
				before = confidence
			}
			options.Search, options.SearchMargin = ByReplicas, 5
			if got, want := frontier(must(Simulate(t.Context(), options, configs, trace))(t)), frontier(rows); len(want) != 1 || fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("the search found %q, and the grid %q", got, want)
			}
		})
	}
}

func TestARepeatIsNoCacheHit(t *testing.T) {
	once := table.New(
		table.NewFloats(workload.Arrival, []float64{0, 1}), table.NewInts(workload.InputTokens, []int64{512, 512}), table.NewInts(workload.OutputTokens, []int64{4, 4}),
		table.NewIntLists(workload.Blocks, []int64{1, 2, 1, 3}, []int{0, 2, 4}), table.NewInts(workload.BlockTokens, []int64{256, 256}))
	configs := grid(t, `{"model": "llama-3.1-8b", "gpu": "h100"}`)
	for _, trace := range []*table.Table{once, workload.Repeat(once, 8), once} {
		if got := must(Simulate(t.Context(), Options{Search: Exhaustive}, configs, trace))(t).Record(0).Get("prefix_hit_ratio").Float; got != 0.25 {
			t.Errorf("%d requests have a hit ratio of %g", trace.Len(), got)
		}
	}
}
