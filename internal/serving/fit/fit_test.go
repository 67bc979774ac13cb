package fit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func cells(pairs ...any) (row table.Record) {
	for pair := range slices.Chunk(pairs, 2) {
		if n, whole := pair[1].(int); whole {
			row.Set(pair[0].(string), table.IntValue(n))
		} else {
			row.Set(pair[0].(string), table.ValueOf(pair[1]))
		}
	}
	return row
}

func with(t *table.Table, row table.Record) *table.Table {
	for _, cell := range row {
		t = t.With(table.Repeat(cell.Name, cell.Value, t.Len()))
	}
	return t
}

func server(tp int) table.Record { return cells("model", "llama-3.1-8b", "gpu", "h100", "tp", tp) }

// scaled returns the built-in coefficients of an H100, with those terms multiplied, or every time if none is named.
func scaled(factor float64, terms ...timing.Term) timing.Coefficients {
	c := coefficientsOf(timing.BuiltIn())
	if len(terms) == 0 {
		terms = []timing.Term{timing.StepScale, timing.FrontEnd, timing.PerInputToken}
	}
	for _, term := range terms {
		c[term] *= factor
	}
	return c
}

func coefficientsOf(p *timing.Profile) timing.Coefficients {
	c := must(fleet.NewParser(catalog.GPUs()).Parse(server(1)))
	return p.Datasheet(c.Deployment(c.Main)).Coefficients()
}

func poisson(n int, rate float64) *table.Table {
	random := rand.New(rand.NewPCG(1, 2))
	arrivals, input, output := make([]float64, n), make([]int64, n), make([]int64, n)
	for i := range n {
		arrivals[i], input[i], output[i] = random.Float64()*float64(n)/rate, 50+random.Int64N(3000), 10+random.Int64N(200)
	}
	slices.Sort(arrivals)
	return table.New(table.NewInts("id", relational.CountUp(n)), table.NewFloats("arrival_s", arrivals),
		table.NewInts("input_tokens", input), table.NewInts("output_tokens", output))
}

// measured returns the outcomes of a server that truly has these coefficients.
func measured(config table.Record, truth timing.Coefficients, requests *table.Table, concurrency int) *table.Table {
	cluster := must(new(must(fleet.NewParser(catalog.GPUs()).Parse(config))).Cluster(func(d catalog.Deployment) (timing.Model, []results.Caveat, error) {
		return timing.NewDatasheet(d, truth), nil, nil
	}))
	trace := must(predict.NewTrace(requests, predict.Clients{Concurrency: concurrency}))
	var firsts, lasts []float64
	for _, o := range must(sim.Run(context.Background(), cluster.Config, &trace.Workload)).Outcomes {
		first, last := metrics.Milliseconds(o.FirstToken-o.Due), metrics.Milliseconds(o.End-o.Due)
		firsts, lasts = append(firsts, first), append(lasts, last)
	}
	return with(trace.Table, config).With(table.NewFloats("ttft_ms", firsts), table.NewFloats("e2e_ms", lasts))
}

func defaults() Options {
	return Options{Prior: timing.BuiltIn(), Levels: []Level{GPU, Deployment}, Strengths: []float64{1, 0.03, 0.001}}
}

func fitTables(ctx context.Context, reader Reader, o Options, inputs ...*table.Table) (*Result, error) {
	reader.MaxFailureRate = 0.1
	for _, t := range inputs {
		if err := reader.Read(ctx, "input", t); err != nil {
			return nil, err
		}
	}
	return Fit(ctx, reader.Runs, o)
}

func fitted(t *testing.T, inputs ...*table.Table) *Result {
	return must(fitTables(t.Context(), Reader{}, defaults(), inputs...))
}

// mape returns a measure's error in percent, on the test split if there is one.
func mape(r *Result, measure string) float64 {
	shown, _ := must(r.Tables()).Headline()
	for i := range shown.Len() {
		if row := shown.Record(i); row.Get("measure").Str == measure {
			return row.Get("mape_percent").Float
		}
	}
	return math.Inf(1)
}

func text(r *Result) string {
	var b bytes.Buffer
	_ = r.Profile.Write(&b)
	return b.String()
}

func TestExplainsServersUnlikeThePrior(t *testing.T) {
	for _, c := range []struct {
		name        string
		truth       timing.Coefficients
		rate        float64
		concurrency int
		// within is the error allowed in E2E, in percent.
		within float64
	}{
		{"idle, slower", scaled(1.3), 0.3, 0, 2},
		{"busy, slower", scaled(1.3), 10, 0, 2},
		{"overloaded though the prior is not", scaled(2), 18, 0, 2},
		{"coping though the prior is overloaded", scaled(0.6), 30, 0, 2},
		{"slow prefill alone", scaled(1.8, timing.MatMul), 6, 0, 2},
		{"far away on a network", scaled(20, timing.FrontEnd), 4, 0, 2},
		{"twenty times slower", scaled(20), 0.4, 0, 4},
		{"ten times faster", scaled(0.1), 40, 0, 4},
		{"closed loop", scaled(1.25), 1, 16, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			outcomes := measured(server(1), c.truth, poisson(300, c.rate), c.concurrency)
			r := fitted(t, with(outcomes, cells("concurrency", c.concurrency)))
			// One request's TTFT jumps by a step with the order of events, which no fit can follow, so the mean is compared.
			var predictedMs, measuredMs float64
			for k, o := range r.runs[0].observations {
				if o.measure == ttft {
					predictedMs += r.after[0][k]
					measuredMs += o.millis
				}
			}
			if e2e, first := mape(r, "e2e_ms"), 100*math.Abs(predictedMs/measuredMs-1); e2e > c.within || first > 5 {
				t.Errorf("E2E is %.1f%% off and the mean TTFT %.1f%%\n%s", e2e, first, text(r))
			}
		})
	}
}

func steps(tp int, truth timing.Coefficients, prompts bool) *table.Table {
	c := must(fleet.NewParser(catalog.GPUs()).Parse(server(tp)))
	model, random := timing.NewDatasheet(c.Deployment(c.Main), truth), rand.New(rand.NewPCG(3, 4))
	rows := make([]table.Record, 400)
	for i := range rows {
		b := timing.Batch{Decodes: 1 + random.Int64N(100)}
		b.DecodeContext = b.Decodes * (100 + random.Int64N(4000))
		if prompts && i%4 == 0 {
			b.AddPrefill(1+random.Int64N(4000), random.Int64N(20000))
		}
		millis := 1000 * model.Step(b).Seconds()
		if i%50 == 7 {
			millis *= 40 // a stall
		}
		rows[i] = cells("prefills", int(b.Prefills), "prefill_tokens", int(b.PrefillTokens), "prefill_context", int(b.PrefillContext),
			"decodes", int(b.Decodes), "decode_context", int(b.DecodeContext), "step_ms", millis)
	}
	return with(must(table.FromRecords(rows...)), server(tp))
}

func TestRecoversCoefficientsFromStepsDespiteStalls(t *testing.T) {
	truth := scaled(1.4, timing.MatMul, timing.KVRead, timing.Attention)
	got := coefficientsOf(fitted(t, steps(1, truth, true)).Profile)
	for _, terms := range [][]timing.Term{{timing.WeightRead}, {timing.MatMul, timing.PrefillScale}, {timing.KVRead}, {timing.Attention, timing.PrefillScale}} {
		ratio := got[timing.StepScale] / truth[timing.StepScale]
		for _, term := range terms {
			ratio *= got[term] / truth[term]
		}
		if math.Abs(ratio-1) > 0.15 {
			t.Errorf("%s is %g times the truth", terms[0], ratio)
		}
	}
}

func TestKeepsThePriorWhereTheDataIsSilent(t *testing.T) {
	o := defaults()
	o.Hold = []timing.Term{timing.KVRead}
	profile := must(fitTables(t.Context(), Reader{}, o, steps(1, scaled(1.5), false))).Profile
	got, e := coefficientsOf(profile), profile.Entries[len(profile.Entries)-1]
	for _, term := range []timing.Term{timing.Attention, timing.Link, timing.PerHop, timing.PerPrefillLayer, timing.FrontEnd, timing.KVRead} {
		if got[term] != scaled(1)[term] {
			t.Errorf("%s is %g, with prior %g", term, got[term], scaled(1)[term])
		}
	}
	// With one model, nothing tells reading its weights from the fixed costs of its layers.
	if !slices.Contains(e.Assumed, "layer_us") && !slices.Contains(e.Assumed, "weight_read") {
		t.Errorf("assumed are only %v", e.Assumed)
	}
}

func TestOnlyTheTrainSplitDecidesTheCoefficients(t *testing.T) {
	outcomes := measured(server(1), scaled(1.2), poisson(200, 8), 0)
	spoilt := slices.Clone(outcomes.Column("e2e_ms").Floats)
	for i, part := range must(relational.Split(t.Context(), outcomes.Column("id"), []int{70, 15, 15})) {
		if Split(part) == Test {
			spoilt[i] *= 2
		}
	}
	clean, dirty := fitted(t, outcomes), fitted(t, outcomes.With(table.NewFloats("e2e_ms", spoilt)))
	if text(clean) != text(dirty) {
		t.Errorf("the test split changed the profile:\n%s\n%s", text(clean), text(dirty))
	}
	if got := mape(dirty, "e2e_ms"); math.Abs(got-50) > 2 {
		t.Errorf("the test error is %.1f%%, want 50%%", got)
	}
}

func TestEachDeploymentGetsAnEntryAndOthersFollowTheGPU(t *testing.T) {
	requests := poisson(200, 8)
	both := must(table.Concat(measured(server(1), scaled(1.2), requests, 0), measured(server(2), scaled(1.5), requests, 0)))
	r := fitted(t, both)
	if got := mape(r, "e2e_ms"); got > 2 || len(r.Fitted) != 3 {
		t.Errorf("E2E is %.1f%% off with\n%s", got, text(r))
	}
	c := must(fleet.NewParser(catalog.GPUs()).Parse(cells("model", "qwen3-14b", "gpu", "h100")))
	step := func(p *timing.Profile) float64 {
		model, _, _ := p.Time(c.Deployment(c.Main))
		return stepTime(model, decodeBatch(32, 32<<10, 0)).Seconds()
	}
	if ratio := step(r.Profile) / step(timing.BuiltIn()); ratio < 1.1 || ratio > 1.6 {
		t.Errorf("another model on that GPU slows by %.2f, where those measured did by 1.2 and 1.5", ratio)
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if again := fitted(t, both); text(again) != text(r) {
		t.Error("the profile depends on the number of workers")
	}
}

func TestFitsResultsRowsOnTheirTrace(t *testing.T) {
	trace := poisson(300, 1)
	var rows []table.Record
	for _, speedup := range []float64{2, 6, 12} {
		arrivals := slices.Clone(trace.Column("arrival_s").Floats)
		for i := range arrivals {
			arrivals[i] /= speedup
		}
		outcomes, row := measured(server(1), scaled(1.25), trace.With(table.NewFloats("arrival_s", arrivals)), 0), server(1)
		row.Set("speedup", table.FloatValue(speedup))
		for _, name := range []string{"ttft_ms", "e2e_ms"} {
			sum := 0.0
			for _, v := range outcomes.Column(name).Floats {
				sum += v
			}
			row.Set(name+"_mean", table.FloatValue(sum/300))
		}
		rows = append(rows, row)
	}
	r := must(fitTables(t.Context(), Reader{Trace: trace}, defaults(), must(table.FromRecords(rows...))))
	if e2e, ttft := mape(r, "e2e_ms_mean"), mape(r, "ttft_ms_mean"); e2e > 1.5 || ttft > 3 || r.Validated {
		t.Errorf("E2E is %.1f%% off and TTFT %.1f%%; validated: %t", e2e, ttft, r.Validated)
	}
}

func TestLeavesOutRunsThatCannotBeTrusted(t *testing.T) {
	good := measured(server(1), scaled(1.2), poisson(100, 8), 0)
	run := func(name, status string, count int, more ...any) *table.Table {
		statuses := slices.Concat(slices.Repeat([]string{"ok"}, 100-count), slices.Repeat([]string{status}, count))
		return with(good, cells(append(more, "config", name)...)).With(table.NewStrings("status", statuses))
	}
	r := fitted(t, run("a tenth", "timeout", 10), run("more", "failed", 11), run("stuck", "unfinished", 30),
		run("stopped", "unfinished", 30, "partial", true), run("lagging", "ok", 0, "verdict", "invalid"), run("capped", "ok", 0, "power_cap", 0.7))
	var got []string
	for _, run := range r.runs {
		got = append(got, run.Name+": "+run.LeftOut)
	}
	want := []string{
		"a tenth: ", "more: 11% of its requests failed", "stuck: 30% of its requests failed", "stopped: ",
		"lagging: its verdict is invalid", "capped: a server under a power cap cannot be fitted",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestDoubtsAConfigThatCannotBeRight(t *testing.T) {
	if doubts := fitted(t, steps(1, scaled(0.4), true)).Doubts(); len(doubts) == 0 || !strings.Contains(doubts[0], "faster than its datasheet") {
		t.Errorf("got %q", doubts)
	}
	requests := poisson(100, 2)
	quick, slow := measured(server(1), scaled(1), requests, 0), measured(server(1), scaled(2), requests, 0)
	if doubts := fitted(t, with(quick, cells("run", "a")), with(slow, cells("run", "b"))).Doubts(); len(doubts) == 0 || !strings.Contains(doubts[0], "still over") {
		t.Errorf("got %q", doubts)
	}
}

func TestRefusesBadMeasurements(t *testing.T) {
	good, someSteps := measured(server(1), scaled(1), poisson(20, 2), 0), steps(1, scaled(1), true).Head(20)
	row := table.New(table.NewFloats("e2e_ms_mean", []float64{900}))
	configs := func(names ...string) Reader {
		return Reader{Configs: with(table.New(table.NewStrings("config", names)), server(1))}
	}
	for _, c := range []struct {
		reader Reader
		input  *table.Table
		want   string
	}{
		{input: poisson(5, 1), want: "these are not measurements"},
		{input: good.Head(0), want: "no measurements"},
		{input: good.Without("gpu"), want: "give configs, or the columns model and gpu"},
		{input: good.Without("arrival_s"), want: "arrival_s"},
		{input: must(table.Concat(good, good)), want: "several runs"},
		{input: with(good, cells("split", "dev")), want: "split must be train, validate or test"},
		{input: with(good, cells("split", "test")), want: "no usable measurement is in the train split"},
		{input: with(good, cells("status", "fine")), want: "status must be"},
		{input: with(good, cells("status", "failed")), want: "every run was left out"},
		{input: with(good, cells("ttft_ms", 1e9)), want: "which no request can have"},
		{input: with(good, cells("e2e_ms", "slow")), want: "e2e_ms"},
		{input: with(good, cells("max_model_len", 100)), want: "max_model_len of 100"},
		{input: with(good, cells("model", "llama-3.1-405b")), want: "the weights do not fit"},
		{input: with(good, cells("fit_weight", "#DIV/0!")), want: "fit_weight must be a number, but row 1 has"},
		{input: with(good, cells("concurrency", -1)), want: "concurrency must be"},
		{reader: configs("a", "b"), input: with(good, cells("config", "c")), want: "no row of configs"},
		{reader: configs("a"), input: must(table.Concat(with(good, cells("config", "a")), with(good, cells("config", "b")))), want: "no row of configs"},
		{reader: configs("a"), input: with(good, cells("tp", 2)), want: "its tp is 2, but its config's is 1"},
		{input: someSteps.Without("decodes"), want: "steps need the column decodes"},
		{input: with(someSteps, cells("decodes", 0.5)), want: "decodes must be a whole number"},
		{input: with(row, server(1)), want: "needs a rate"},
		{input: with(row, append(server(1), cells("rate", 1, "requests", 10)...)), want: "needs input_tokens"},
		{input: with(row, append(server(1), cells("rate", 1e6, "duration_s", 1e6)...)), want: fmt.Sprint(maxDescribed)},
	} {
		if _, err := fitTables(t.Context(), c.reader, defaults(), c.input); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestAbsurdLatenciesStillGiveAReadableProfile(t *testing.T) {
	outcomes, someSteps := measured(server(1), scaled(1), poisson(30, 2), 0), steps(2, scaled(1), true).Head(40)
	for _, millis := range []float64{1e-6, 1e-3, 1e7, 1e12} {
		for _, input := range []*table.Table{with(outcomes, cells("ttft_ms", millis, "e2e_ms", millis)), with(someSteps, cells("step_ms", millis))} {
			r, err := fitTables(t.Context(), Reader{}, defaults(), input)
			if err == nil {
				_, err = timing.ParseProfile([]byte(text(r)))
			}
			if err != nil {
				t.Errorf("%g ms: %v", millis, err)
			}
		}
	}
}

func TestStopsWhenCancelled(t *testing.T) {
	reader := Reader{MaxFailureRate: 0.1}
	if err := reader.Read(t.Context(), "steps", steps(1, scaled(1.2), true)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Fit(ctx, reader.Runs, defaults()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// benchmarks are closed loops on three GPUs. Each model's servers are slower than the prior by a factor of its own.
func benchmarks(slowdowns map[string]float64) *table.Table {
	var rows []table.Record
	for _, model := range slices.Sorted(maps.Keys(slowdowns)) {
		for _, gpu := range []string{"h100", "h200", "b200"} {
			for _, tp := range []int{1, 2} {
				for _, clients := range []int{1, 2, 4, 6, 8} {
					row := cells("model", model, "gpu", gpu, "tp", tp, "concurrency", clients, "requests", 4*clients, "input_tokens", 500, "output_tokens", 50, "split", "train")
					c := must(fleet.NewParser(catalog.GPUs()).Parse(row))
					trace := must(predict.NewTrace(must(describedWorkload(context.Background(), row, true)), predict.Clients{Concurrency: clients}))
					slower := predict.Evaluator{Timer: fleet.Timer(fleet.ShippedTimer).Scaled(slowdowns[model], slowdowns[model])}
					f := must(slower.Run(context.Background(), &c, trace, new(predict.Buffers), sim.Observer{})).Outcomes.Figures()
					rows = append(rows, append(row, cells("ttft_ms_mean", f.TTFT.Mean.Value, "tpot_ms_mean", f.TPOT.Mean.Value)...))
				}
			}
		}
	}
	return must(table.FromRecords(rows...))
}

func TestHeldOutErrorsShowWhatOnlyAModelsOwnRunsCanTell(t *testing.T) {
	o := Options{Prior: timing.BuiltIn(), Levels: []Level{GPU, Combination}, Strengths: []float64{1}, CrossValidate: true}
	r := must(fitTables(t.Context(), Reader{}, o, benchmarks(map[string]float64{"llama-3.1-8b": 1, "qwen2.5-7b": 1, "llama-2-7b": 1, "qwen3-14b": 1, "qwen3-8b": 1.5})))
	errors := r.Profile.Errors["vllm dense"]
	// A fifth of the runs are 1.5 times as slow as the others foretell, so that is the 90th percentile.
	if got := math.Exp(studentT90 * errors[timing.NewModel].Decode); got < 1.3 || got > 1.6 {
		t.Errorf("a new model may be %.2f times as slow as predicted", got)
	}
	if errors[timing.Measured].Decode > 0.05 || errors[timing.Calibrated].Decode > 0.03 {
		t.Errorf("the errors of known deployments are %+v", errors)
	}
}

func TestALayoutGivesBothPools(t *testing.T) {
	config := must(withLayout(cells("model", "deepseek-r1", "gpu", "b200", "tp", 1, "layout", "prefill 2x(tp8 ep1 dpa=False); decode 3x(tp16 ep16 dpa=True)")))
	c := must(fleet.NewParser(catalog.GPUs()).Parse(config))
	if got, want := c.Record().Get("gpus").Int, int64(2*8+3*16); got != want || c.Main.TP != 8 || c.Decode.DP != 16 || !c.Decode.ExpertParallel || c.Main.ExpertParallel {
		t.Errorf("got %s", c.Name)
	}
}

// A GPU without an entry borrows another's, until the fit gives it one.
func TestAGPUThatBorrowedItsPriorIsFittedAsItWillBePredicted(t *testing.T) {
	config := cells("model", "qwen3-235b-a22b", "gpu", "h100-nvl", "tp", 8, "engine", "trtllm")
	c := must(fleet.NewParser(catalog.GPUs()).Parse(config))
	truth := timing.BuiltIn().Datasheet(c.Deployment(c.Main)).Coefficients()
	if got := mape(fitted(t, measured(config, truth, poisson(200, 1), 0)), "tpot_ms"); got > 1 {
		t.Errorf("TPOT is %.1f%% off", got)
	}
}

func TestOnlyVLLMReportsEachRankAsAReplica(t *testing.T) {
	row := workload.Interval{Requests: 10, DurationS: 60, Replicas: 8, TPOTMs: 20}
	row.Input.Mean, row.Output.Mean = 100, 10
	for engine, want := range map[catalog.Engine]int64{catalog.VLLM: 2, catalog.SGLang: 8} {
		if got := steadyIntervals(stretch{row}, fleet.Pool{Replicas: 3, DP: 4}, engine)[0].Replicas; got != want {
			t.Errorf("%s has %d replicas, want %d", engine, got, want)
		}
	}
}
