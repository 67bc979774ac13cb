//go:build !race

// These tests simulate tens of millions of requests, which takes minutes under the race detector.

package fit_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fit"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
	"github.com/studyrunner/studyrunner/stages"
)

var refit = flag.Bool("refit", false, "repeat the calibration, and check the figures of docs/accuracy.md")

// study holds the results of a spec's run on the public measurements, by stage.
type study map[string]*pipeline.Result

func runSpec(t *testing.T, name string, targets ...string) study {
	settings := []string{"data=" + sharedtest.Path(t, "measured")}
	if name == "calibrate.yaml" {
		settings = append(settings, "models="+sharedtest.Path(t, "models"))
	}
	loaded, err := pipeline.Load(filepath.Join(sharedtest.Root(), "specs", name), stages.All(), settings...)
	if err != nil {
		t.Fatal(err)
	}
	results, err := loaded.Run(t.Context(), pipeline.Options{Out: t.TempDir(), Targets: targets})
	if err != nil {
		t.Fatal(err)
	}
	s := study{}
	for _, r := range results {
		s[r.Name] = r
	}
	return s
}

func (s study) rows(t *testing.T, stage, port string) (rows []table.Record) {
	got, err := s[stage].Table(port)
	if err != nil || got.Len() == 0 {
		t.Fatalf("%s.%s has no rows: %v", stage, port, err)
	}
	for i := range got.Len() {
		rows = append(rows, got.Record(i))
	}
	return rows
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// needsRow fails unless the manual's page on accuracy has a table row with these cells.
func needsRow(t *testing.T, cells ...string) {
	t.Helper()
	if row := "| " + strings.Join(cells, " | ") + " |"; !strings.Contains(read(t, "../../../docs/accuracy.md"), row) {
		t.Errorf("docs/accuracy.md lacks the row %s", row)
	}
}

func TestBuiltInProfileAndItsErrorsAreWhatTheSpecGives(t *testing.T) {
	if !*refit {
		t.Skip("the fit and its folds take two minutes, so this needs -refit")
	}
	s := runSpec(t, "calibrate.yaml")
	profile, err := s["profile"].Gather(pipeline.Main)
	if err != nil {
		t.Fatal(err)
	}
	if read(t, "../timing/builtin.yaml") != read(t, profile.Files[0].Path) {
		t.Error("builtin.yaml is stale; the head of specs/calibrate.yaml says how to renew it")
	}
	overall := s.rows(t, "overall", pipeline.Main)
	for _, sort := range []string{"calibrated", "new_layout", "new_combination", "new_model"} {
		var cells []string
		for _, row := range overall {
			for _, statistic := range []string{"_p50", "_mean", "_p90"} {
				cells = append(cells, fmt.Sprintf("%.1f", row.Get(sort+statistic).Number()))
			}
		}
		needsRow(t, cells...)
	}
	for _, row := range s.rows(t, "by_stage", pipeline.Main) {
		limit := map[string]float64{"e2e_ms_mean": 5, "ttft_ms_mean": 8}[row.Get("measure").Str]
		if got := row.Get("fitted_p50").Number(); !(got <= limit) {
			t.Errorf("the load stages' median error in %s is %.1f%%", row.Get("measure"), got)
		}
	}
}

// The fit never sees these steps of bare kernels.
func TestColdPrefillIsAsFastAsTheKernels(t *testing.T) {
	steps := must(format.LoadPath(t.Context(), sharedtest.Path(t, "measured/kernel_steps.csv"), format.Options{})).Table
	checked := 0
	for i := range steps.Len() {
		row := steps.Record(i)
		if row.Get("prefills").Int == 0 || row.Get("decodes").Int > 0 {
			continue
		}
		// Real servers' FP8 steps are further behind the kernels, most of all the short ones.
		tokens, slowest := row.Get("prefill_tokens").Int, 1.2
		if row.Get("weights").Str == "fp8" {
			row.Set("quantization", table.StringValue("fp8"))
			slowest = 1.6
		}
		c := must(fleet.NewParser(catalog.GPUs()).Parse(row))
		var b timing.Batch
		b.AddPrefill(tokens, row.Get("prefill_context").Int)
		ratio := 1000 * timing.BuiltIn().Datasheet(c.Deployment(c.Main)).Step(b).Seconds() / row.Get("step_ms").Number()
		t.Logf("%s, %d tokens after %s: %+.1f%%", c.Name, tokens, row.Get("prefill_context"), 100*(ratio-1))
		if ratio < 0.94 || ratio > slowest {
			t.Errorf("%s takes %.2f times the kernels' time for %d tokens after %s", c.Name, ratio, tokens, row.Get("prefill_context"))
		}
		checked++
	}
	if checked < 50 {
		t.Errorf("only %d steps were checked", checked)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// publicRuns reads the measurements as specs/calibrate.yaml does.
func publicRuns(t *testing.T) []*fit.Run {
	inputs := []string{"benchmarks", "stages", "requests", "steps"}
	s := runSpec(t, "calibrate.yaml", inputs...)
	reader := fit.Reader{MaxFailureRate: 0.1, Models: map[string]catalog.Source{}}
	for _, path := range must(filepath.Glob(filepath.Join(sharedtest.Path(t, "models"), "*", "config.json"))) {
		name := filepath.Base(filepath.Dir(path))
		reader.Models[name] = catalog.Source{Config: path, Name: name}
	}
	for _, input := range inputs {
		if err := reader.Read(t.Context(), input, must(s[input].Table(pipeline.Main))); err != nil {
			t.Fatal(err)
		}
	}
	return reader.Runs
}

// The profile was fitted to these points, so it must do better on them than the held-out errors that the manual quotes.
func TestBuiltInProfileStillExplainsTheBenchmarks(t *testing.T) {
	var tpot, ttft []float64
	for _, r := range publicRuns(t) {
		point := r.Point()
		if r.Input != "benchmarks" || !(point.Millis["tpot_ms_mean"] > 0 && point.Millis["ttft_ms_mean"] > 0) {
			continue
		}
		e := predict.Evaluator{Timer: fleet.ShippedTimer}
		figures := must(e.Run(t.Context(), point.Candidate, point.Trace, new(predict.Buffers), sim.Observer{})).Outcomes.Figures()
		tpot = append(tpot, 100*math.Abs(figures.TPOT.Mean.Value/point.Millis["tpot_ms_mean"]-1))
		ttft = append(ttft, 100*math.Abs(figures.TTFT.Mean.Value/point.Millis["ttft_ms_mean"]-1))
	}
	tpotMedian, ttftMedian := stats.Quantiles(tpot, 0.5)[0], stats.Quantiles(ttft, 0.5)[0]
	t.Logf("on %d points, the median error is %.1f%% in TPOT and %.1f%% in TTFT", len(tpot), tpotMedian, ttftMedian)
	if len(tpot) < 3000 || !(tpotMedian < 7.8 && ttftMedian < 22.1) {
		t.Error("the simulator has moved away from the built-in profile; the head of specs/calibrate.yaml says how to renew it")
	}
}

// claim is an SLO on a mean, at some multiple of its measured value, and the confidence asked of it.
type claim struct {
	column               string
	multiple, confidence float64
}

// Each fold is a whole fit without a fifth of the combinations of model, GPU and engine.
func TestStatedConfidenceHoldsOnPointsThatWereLeftOut(t *testing.T) {
	if !*refit {
		t.Skip("five fits take two minutes, so this needs -refit")
	}
	const folds = 5
	levels := []float64{0.5, 0.8, 0.9, 0.95}
	tooTight, loose := claim{"tpot_ms_mean", 0.99, 0.9}, claim{"tpot_ms_mean", 1.6, 0.9}
	claims := []claim{tooTight, loose}
	for _, confidence := range levels {
		claims = append(claims, claim{"tpot_ms_mean", 1, confidence}, claim{"ttft_ms_mean", 1, confidence})
	}
	options := fit.Options{
		Prior: must(timing.ReadProfile("../../../specs/data/starting-profile.yaml")), Strengths: []float64{25},
		Levels: []fit.Level{fit.AnyGPU, fit.Engine, fit.Format, fit.Generation, fit.GPU, fit.Model, fit.Combination},
	}
	runs, foldOf := publicRuns(t), map[timing.Scope]int{}
	for _, r := range runs {
		if _, known := foldOf[r.Point().Combination]; !known {
			foldOf[r.Point().Combination] = len(foldOf) % folds
		}
	}
	passed, judged := map[claim]float64{}, map[claim]float64{}
	for fold := range folds {
		isHeld := func(r *fit.Run) bool { return foldOf[r.Point().Combination] == fold }
		profile := must(fit.Fit(t.Context(), slices.DeleteFunc(slices.Clone(runs), isHeld), options)).Profile
		profile.Errors = timing.BuiltIn().Errors
		for _, r := range runs {
			point := r.Point()
			for _, c := range claims {
				if measured := point.Millis[c.column]; measured > 0 && isHeld(r) && r.Input == "benchmarks" {
					slo := metrics.SLO{Summary: fmt.Sprintf("%s <= %f", c.column, c.multiple*measured), Confidence: c.confidence}
					e := predict.Evaluator{Timer: profile.Time, Errors: profile, Judge: must(metrics.NewJudge(slo, metrics.Scope{Trace: point.Trace.Table}))}
					judged[c]++
					if must(e.Passes(t.Context(), &point.Case, c.confidence)).Passes {
						passed[c]++
					}
				}
			}
		}
	}
	percent := func(c claim) float64 { return 100 * passed[c] / judged[c] }
	t.Logf("of %v points, %.1f%% pass an SLO 1%% too tight, and %.1f%% one 60%% too loose", judged[loose], percent(tooTight), percent(loose))
	if percent(tooTight) > 12 || percent(loose) < 85 {
		t.Error("at most 12% may pass the first, and at least 85% must pass the second")
	}
	// A server beats the bound that is stated for it just when an SLO at its own latency fails.
	for _, column := range []string{"tpot_ms_mean", "ttft_ms_mean"} {
		var cells []string
		for _, confidence := range levels {
			cells = append(cells, fmt.Sprintf("%.0f%%", 100-percent(claim{column, 1, confidence})))
		}
		needsRow(t, cells...)
	}
}

func TestFitsEachMeasuredRun(t *testing.T) {
	for _, c := range []struct {
		spec, measure string
		runs          int
		limit         float64
	}{{"calibrate-requests.yaml", "e2e_ms", 3, 2}, {"calibrate-steps.yaml", "step_ms", 4, 4.1}} {
		for _, row := range runSpec(t, c.spec).rows(t, "tested", pipeline.Main) {
			if row.Get("measure").Str != c.measure {
				continue
			}
			c.runs--
			if !(row.Get("mape_percent").Number() <= c.limit) {
				t.Errorf("%s: %s%s is %s%% off", c.spec, row.Get("name"), row.Get("run"), row.Get("mape_percent"))
			}
		}
		if c.runs != 0 {
			t.Errorf("%s lacks %d runs", c.spec, c.runs)
		}
	}
}
