package replay_test

import (
	"context"
	"math"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/live/replay"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// virtualServer is a simulated cluster that is probed under the live stop rules, in virtual time.
type virtualServer struct {
	config   sim.Config
	rules    replay.Rules
	forecast replay.Forecaster
	// busy is the time that its probes have taken.
	busy time.Duration
}

func (v *virtualServer) probe(ctx context.Context, _ search.Trial, trace *table.Table) (results.Row, search.Observation, error) {
	load, err := replay.NewLoad(trace, replay.Shape{})
	if err != nil {
		return results.Row{}, search.Observation{}, err
	}
	offered, err := predict.NewTrace(load.Trace, predict.Clients{})
	if err != nil {
		return results.Row{}, search.Observation{}, err
	}
	run, err := sim.Run(ctx, v.config, &offered.Workload)
	if err != nil {
		return results.Row{}, search.Observation{}, err
	}
	// until returns what a client has seen of the run by some time.
	until := func(now time.Duration) *replay.Recording {
		seen := &replay.Recording{Planned: load.Len(), Elapsed: now, Requests: make([]replay.Request, 0, load.Len())}
		for i, o := range run.Outcomes {
			seen.Stopped = seen.Stopped || o.End > now
			if o.Due > now {
				break
			}
			q := replay.Request{Due: o.Due, Ready: o.Due, Sent: o.Due, FirstToken: replay.Never, CachedTokens: -1}
			switch {
			case o.Status != sim.OK:
				q.Status = metrics.Rejected
			case o.End <= now:
				q.Status, q.LastToken, q.OutputTokens = metrics.OK, o.End, int64(offered.Requests.At(i).OutputTokens)
				fallthrough
			case o.FirstToken <= now:
				q.FirstToken = o.FirstToken
			}
			seen.Requests = append(seen.Requests, q)
		}
		return seen
	}
	var end time.Duration
	for _, o := range run.Outcomes {
		end = max(end, o.End)
	}
	if v.rules.Certain {
		stops := func(second int) bool {
			seen := until(time.Duration(second) * time.Second)
			stop, _ := v.rules.Watcher(load)(seen.Elapsed, len(seen.Requests), func(i int) replay.Request { return seen.Requests[i] })
			return stop
		}
		if last := int(end / time.Second); stops(last) {
			end = time.Duration(sort.Search(last, stops)) * time.Second
		}
	}
	v.busy += end
	a, err := v.rules.Assess(results.Row{}, load, until(end))
	if err != nil {
		return results.Row{}, search.Observation{}, err
	}
	err = a.Steer(ctx, v.forecast)
	return a.Row, a.Observation, err
}

// contest is a config, an SLO and a trace whose peak is to be found.
type contest struct {
	file, model  string
	tp, replicas int
	slo          string
	// near is the threshold to which speeding the trace up brings the predicted peak.
	near float64
}

// serverTime predicts the peak on the first requests of the trace, and then finds it on a server whose steps take
// longer than predicted by the given factors: by six bisections of full windows,
// and by the default search. It returns the second's server time over the first's.
func (c contest) serverTime(t testing.TB, requests int, prefillBy, decodeBy float64) float64 {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	loaded, err := format.LoadPath(t.Context(), sharedtest.Path(t, "traces/"+c.file), format.Options{})
	must(err)
	loaded.Table = loaded.Table.Head(requests)
	config := table.Record{
		{Name: "config", Value: table.StringValue("c")}, {Name: "model", Value: table.StringValue(c.model)}, {Name: "gpu", Value: table.StringValue("h100")},
		{Name: "tp", Value: table.IntValue(c.tp)}, {Name: "replicas", Value: table.IntValue(c.replicas)},
	}
	configs, err := table.FromRecords(config)
	must(err)
	options := predict.Options{SLO: metrics.SLO{Request: c.slo, Attainment: 0.95}, Search: predict.ByRate}
	predictedLoad := func(trace *table.Table, vary search.Variation) float64 {
		options.RateSearch = search.Rate{Vary: vary, Max: 64, Steps: 6}
		rows, err := predict.Simulate(t.Context(), options, configs, trace)
		must(err)
		return replay.Candidates(rows)[0].PredictedLoad()
	}
	trace, err := workload.Speedup(loaded.Table, predictedLoad(loaded.Table, search.BySpeedup)/c.near)
	must(err)
	predicted := predictedLoad(trace, search.Automatic)
	byDefault := options.RateSearch
	byDefault.Predicted = predicted

	candidate, err := fleet.NewParser(catalog.GPUs()).Parse(config)
	must(err)
	cluster, err := candidate.Cluster(fleet.ShippedTimer)
	must(err)
	cluster.Main.Timing = timing.Scaled{Model: cluster.Main.Timing, PrefillBy: prefillBy, DecodeBy: decodeBy}
	bisected := virtualServer{config: cluster.Config, rules: replay.Rules{SLO: options.SLO}}
	bisected.rules.Judge, err = metrics.NewJudge(options.SLO, metrics.Scope{Trace: trace})
	must(err)
	guided := bisected
	twin, err := predict.NewTwin(options, config, trace)
	must(err)
	guided.rules.Certain, guided.forecast = true, twin.Forecast

	truth, err := search.Rate{Vary: search.ByThreshold, Max: 1, Steps: 6}.Over(t.Context(), trace, bisected.probe)
	must(err)
	found, err := byDefault.Over(t.Context(), trace, guided.probe)
	must(err)
	want, got := 64*truth.Row.Peak.Load.Or(math.NaN()), 64*found.Row.Peak.Load.Or(math.NaN())
	ratio := guided.busy.Seconds() / bisected.busy.Seconds()
	t.Logf("%s, %s, prefill ×%.2f, decode ×%.2f: predicted %v/64, bisected %v, found %v with %d probes in %.0f%% of the time",
		c.file, c.model, prefillBy, decodeBy, 64*predicted, want, got, len(found.Probes), 100*ratio)
	if truth.Finding != results.Bracket || !(math.Abs(got-want) <= 1) {
		t.Error("the searches do not find the same peak within one step")
	}
	return ratio
}

// Step times that make a prediction 10% too fast, and 10% too slow.
const slower, faster = 1 / 0.9, 1 / 1.1

func contests(model string, tp, replicas int, near float64) []contest {
	return []contest{
		{"azure_2023_conv.csv", model, tp, replicas, "ttft_ms <= 500 + input_tokens / 8 && tpot_ms <= 50", near},
		{"azure_2023_code.csv", model, tp, replicas, "ttft_ms <= 1000 + input_tokens / 4 && tpot_ms <= 100", near},
		{"mooncake_conversation.jsonl", model, tp, replicas, "ttft_ms <= 2000 + input_tokens / 4 && tpot_ms <= 100", near},
	}
}

// This takes the start of each trace, and BenchmarkServerTime the whole.
func TestAPredictionHalvesTheServerTime(t *testing.T) {
	for i, c := range contests("qwen3-32b", 4, 3, 0.35) {
		by := []float64{faster, slower}[i%2]
		if ratio := c.serverTime(t, 2000, by, by); ratio > 0.5 {
			t.Errorf("%s took %.0f%% of the time", c.file, 100*ratio)
		}
	}
}

// BenchmarkServerTime reports the default search's mean share of a bisection's server time.
func BenchmarkServerTime(b *testing.B) {
	all := slices.Concat(contests("llama-3.1-8b", 1, 2, 0.55), contests("llama-3.1-70b", 4, 4, 0.75), contests("qwen3-32b", 4, 3, 0.35))
	for _, errors := range []struct {
		name    string
		factors [][2]float64
	}{
		{"every-step", [][2]float64{{slower, slower}, {faster, faster}}},
		{"one-phase", [][2]float64{{slower, 1}, {1, faster}}},
	} {
		b.Run(errors.name, func(b *testing.B) {
			var ratios []float64
			for b.Loop() {
				for _, c := range all {
					for _, by := range errors.factors {
						ratios = append(ratios, c.serverTime(b, math.MaxInt, by[0], by[1]))
					}
				}
			}
			b.ReportMetric(stats.Mean(ratios), "mean-share")
			b.ReportMetric(slices.Max(ratios), "worst-share")
		})
	}
}
