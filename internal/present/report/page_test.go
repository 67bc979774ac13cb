package report_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/present/report"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/stages"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reportOf runs a study and reads its results.
func reportOf(t *testing.T, spec string, sets ...string) *report.Report {
	t.Helper()
	study, err := pipeline.Load(spec, stages.All(), sets...)
	check(t, err)
	out := t.TempDir()
	_, err = study.Run(t.Context(), pipeline.Options{Out: out})
	check(t, err)
	results, err := study.Survey(out)
	check(t, err)
	r, err := report.New(t.Context(), study, results, "test")
	check(t, err)
	return r
}

func pageOf(t *testing.T, r *report.Report) []byte {
	t.Helper()
	var page bytes.Buffer
	check(t, r.WriteHTML(t.Context(), &page, report.Auto))
	return page.Bytes()
}

// writeStudy writes a spec and, beside it, the rows as runs.csv.
func writeStudy(t *testing.T, spec string, rows ...[]string) string {
	t.Helper()
	dir := t.TempDir()
	var data bytes.Buffer
	check(t, csv.NewWriter(&data).WriteAll(rows))
	check(t, os.WriteFile(filepath.Join(dir, "runs.csv"), data.Bytes(), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "study.yaml"), []byte(spec), 0o600))
	return filepath.Join(dir, "study.yaml")
}

const selectingStages = `
stages:
  runs: {kind: load, path: runs.csv}
  best: {kind: select, input: runs, where: ttft_ms_p99 < 500, minimize: cost_per_hour}
`

// wantSound checks what holds for every page.
func (b *browser) wantSound() {
	b.t.Helper()
	b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.want(`[...document.querySelectorAll(".chart:has(.plot)")].filter(chart => {
		if (!chart.checkVisibility()) return false;
		const plot = chart.querySelector(".plot").getBoundingClientRect();
		const marks = [...chart.querySelectorAll(".marks")].map(g => g.getBoundingClientRect());
		const inside = m => m.left > plot.left - 12 && m.right < plot.right + 12 && m.top > plot.top - 12 && m.bottom < plot.bottom + 12;
		return !(plot.width > 200 && marks.some(m => m.width > 0) && marks.every(inside) && chart.querySelector("text.x") && chart.querySelector("text.y"));
	}).map(chart => chart.querySelector("h3").textContent)`, "[]")
	for _, complaint := range b.complaints {
		b.t.Error(complaint)
	}
}

func TestPageInABrowser(t *testing.T) {
	shared := newBrowser(t)
	run := func(name string, test func(*testing.T, *browser)) {
		t.Run(name, func(t *testing.T) {
			shared.t = t
			test(t, shared)
		})
	}
	run("charts are drawn", testCharts)
	run("hostile text is inert", testHostileText)
	run("20,000 candidates sort and filter", testManyCandidates)
	run("what-if points equal a rerun", testWhatIf)
	run("so do those among auto settings", testWhatIfAmongAutoSettings)
	run("and those with two pools and a budget", testWhatIfWithTwoPoolsAndABudget)
	run("a large search has a shortlist", testWhatIfOnAShortlist)
	run("a step can be picked", testStepPicker)
	run("tables keep their bearings", testCandidatesTable)
	run("tenants and windows are drawn", testGroups)
	run("the checks can fail", func(t *testing.T, b *browser) {
		b.open([]byte(`<script>window.ready = Promise.resolve(); console.error("x")</script><img src="absent.png">`), 390)
		if all := strings.Join(b.complaints, "\n"); !strings.Contains(all, `"error"`) || !strings.Contains(all, "a request for") {
			t.Errorf("an error and a request went unnoticed: %s", all)
		}
	})
}

func testCharts(t *testing.T, b *browser) {
	specs := filepath.Join(sharedtest.Root(), "specs")
	for spec, titles := range map[string][]string{
		"testdata/everything.yaml": {
			"Time to first token against cost", "Prefill × decode", "Attainment against load", "End-to-end latency",
			"Rate over time", "Input lengths", "Output lengths", "Prefix reuse", "Convergence",
			"Cost per million tokens against speed", "Where a GPU's memory goes",
		},
		filepath.Join(specs, "balance.yaml"):         {"Rank loads in step"},
		filepath.Join(specs, "calibrate-steps.yaml"): {"One decode step"},
	} {
		page := pageOf(t, reportOf(t, spec))
		for _, width := range []int{1280, 390} {
			b.open(page, width)
			drawn := b.eval(`[...document.querySelectorAll(".chart h3")].map(h => h.textContent).join()`)
			var text string
			check(t, json.Unmarshal([]byte(drawn), &text))
			for _, title := range titles {
				if !strings.Contains(text, title) {
					t.Errorf("%s has no chart %q among %s", spec, title, text)
				}
			}
			b.wantSound()
		}
	}
}

func testHostileText(t *testing.T, b *browser) {
	const hostile = `</title></script></svg></pre>"'><img src=x onerror=alert(1)><script>alert(1)</script>{{.}}`
	const secret = "http://me:hunter2@127.0.0.1/v1?key=hunter2"
	quoted := strconv.Quote(hostile + " " + secret)
	rows := [][]string{{"config", "model", "tp", "cost_per_hour", "requests_per_s", "ttft_ms_p99", "caveat", hostile}}
	for i := range 60 { // more than the markup holds, so that some are packed
		n := strconv.Itoa(i + 1)
		rows = append(rows, []string{hostile + n, hostile, "1", n, "5", strconv.Itoa(520 - 3*i), secret + " \u202e" + hostile, secret + " " + n})
	}
	page := pageOf(t, reportOf(t, writeStudy(t, "version: 1\ndescription: "+quoted+"\nparams: {p: "+quoted+"}"+selectingStages, rows...)))
	// Without the policy, escaping alone must do.
	for _, page := range [][]byte{page, bytes.Replace(page, []byte("Content-Security-Policy"), []byte("none"), 1)} {
		b.open(page, 390)
		b.eval(`document.querySelectorAll(".more").forEach(button => button.click())`)
		b.want(`[document.scripts.length, document.images.length]`, "[1,0]")
		b.want(`document.querySelector("h1").textContent.includes(`+strconv.Quote(hostile+"8")+`)`, "true")
		b.want(`document.querySelector("#tables").textContent.includes(`+strconv.Quote(hostile+"60")+`)`, "true")
		b.want(`/hunter2|\u202e/.test(document.documentElement.outerHTML)`, "false")
		b.wantSound()
	}
}

func testManyCandidates(t *testing.T, b *browser) {
	random := rand.New(rand.NewPCG(1, 1))
	rows := [][]string{{"config", "cost_per_hour", "requests_per_s", "ttft_ms_p99", "tpot_ms_p99"}}
	for i := range 20_000 {
		rows = append(rows, []string{
			fmt.Sprintf("fleet-%d %x", i, random.Uint64()), strconv.Itoa(i + 1),
			fmt.Sprint(100 * random.Float64()), fmt.Sprint(1 + 5000*random.Float64()), fmt.Sprint(1 + 90*random.Float64()),
		})
	}
	page := pageOf(t, reportOf(t, writeStudy(t, "version: 1"+selectingStages, rows...)))
	if len(page) > 5_000_000 {
		t.Errorf("the page has %d bytes", len(page))
	}
	b.open(page, 1280)
	b.eval(`var sheet = document.querySelector("#tables .sheet"), first = column => sheet.querySelector("tbody").rows[0].cells[column].textContent`)
	b.want(`sheet.querySelector(".tools span").textContent`, `"20,000 rows"`)
	b.eval(`var cost = sheet.querySelectorAll("th button")[2]; cost.click()`)
	b.want(`first(2)`, `"$1.00"`)
	b.want(`cost.click(), first(2)`, `"$20,000"`)
	b.eval(`var filter = sheet.querySelector("input"); filter.value = "FLEET-1234"; filter.dispatchEvent(new Event("input"))`)
	b.want(`[sheet.querySelector(".tools span").textContent, first(2)]`, `["11 of 20,000 rows","$12,350"]`)
	b.wantSound()
}

// The headroom that the report finds must be what a study gets at that load and just above it.
func TestHeadroomIsWhereTheWinnerFails(t *testing.T) {
	spec := writeStudy(t, `
version: 1
params: {speedup: 1}
stages:
  base: {kind: generate, rate: 10, requests: 500}
  load: {kind: rescale, input: base, speedup: "${speedup}"}
  fleets: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100, replicas: [1, 4]}}
  runs: {kind: simulate, input: load, configs: fleets, slo: {request: ttft_ms <= 400 && tpot_ms <= 25}}
  best: {kind: select, input: runs, minimize: cost_per_hour}
`)
	choice := reportOf(t, spec).Decision.Choices[0]
	var percent float64
	if _, err := fmt.Sscanf(choice.Facts[3].Value, "+%g%%", &percent); err != nil {
		t.Fatalf("%v: %v", choice.Facts, err)
	}
	for factor, holds := range map[float64]bool{0.98: true, 1.03: false} {
		speedup := factor * (1 + percent/100)
		if winner := reportOf(t, spec, fmt.Sprint("speedup=", speedup)).Decision.Choices[0].Config; (winner == choice.Config) != holds {
			t.Errorf("%s has %g%% of headroom, and at a speed-up of %g the winner is %s", choice.Config, percent, speedup, winner)
		}
	}
}

func TestShellReadsTheCommandAsItsWords(t *testing.T) {
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("needs sh")
	}
	const model, dtype = "a b'; echo \"$HOME\" `echo x` * \\", "--fp8 #"
	r := reportOf(t, writeStudy(t, "version: 1"+selectingStages,
		[]string{"config", "model", "kv_cache_dtype", "prefix_cache", "cost_per_hour", "ttft_ms_p99"}, []string{"c", model, dtype, "false", "1", "1"}))
	got, err := exec.CommandContext(t.Context(), shell, "-c", `vllm() { printf '%s\n' "$@"; }; `+r.Decision.Choices[0].Launch.Commands[0].Text).Output()
	check(t, err)
	if want := "serve\n" + model + "\n--kv-cache-dtype=" + dtype + "\n--no-enable-prefix-caching\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A rate search knows only its stage's SLO, so its peak may be far past a latency that `where` limits.
func TestHeadroomIsNotClaimedPastALimitInWhere(t *testing.T) {
	for where, known := range map[string]bool{"ttft_ms_p99 < 1000": false, "attainment >= 0.99": false, "meets_slo && gpus <= 2": true} {
		headroom := reportOf(t, writeStudy(t, `
version: 1
stages:
  load: {kind: generate, rate: 5, requests: 100}
  fleets: {kind: configs, grid: {model: llama-3.1-8b, gpu: h100}}
  runs: {kind: simulate, input: load, configs: fleets, slo: {request: ttft_ms <= 4000}}
  best: {kind: select, input: runs, where: `+where+`, minimize: cost_per_hour}
`)).Decision.Choices[0].Facts[3]
		if headroom.Known() != known {
			t.Errorf("where %s: %v", where, headroom)
		}
	}
}

func TestTheFirstScreenSaysWhatIsPaidFor(t *testing.T) {
	const study = `
version: 1
stages:
  a: {kind: generate, rate: 2, duration_s: 120, model: llama-3.1-8b}
  b: {kind: generate, rate: 2, duration_s: 120, model: qwen3-8b}
  both: {kind: concat, inputs: [a, b]}
  fleets: {kind: configs, grid: {gpu: h100, %s}, gpus: {h100: {price_per_hour: 2}}}
  runs: {kind: simulate, input: %s, configs: fleets, slo: {request: ttft_ms <= 4000}}
  best: {kind: select, input: runs, minimize: cost_per_hour}
`
	for _, c := range []struct{ grid, trace, want string }{
		{"model: llama-3.1-8b, spare_replicas: 1", "a", "on 1 replica and 1 spare of"},
		{"model: llama-3.1-8b, autoscale: {target: 20, min_replicas: 1, max_replicas: 3}", "a", "on 1 to 3 autoscaled replicas of"},
		{"model: [llama-3.1-8b, qwen3-8b]", "both", "Together the 2 fleets cost"},
	} {
		var summary strings.Builder
		check(t, reportOf(t, writeStudy(t, fmt.Sprintf(study, c.grid, c.trace))).WriteMarkdown(&summary))
		if !strings.Contains(summary.String(), c.want) {
			t.Errorf("with %s, the summary lacks %q:\n%s", c.grid, c.want, &summary)
		}
	}
}
