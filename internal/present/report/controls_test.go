package report_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/stages"
)

const sizingStudy = `
version: 1
params: {tpot: 24}
stages:
  load: {kind: generate, rate: 20, requests: 1000}
  fleets:
    kind: configs
    grid: {model: llama-3.1-8b, gpu: [a100, h100], tp: [1, 2], replicas: {from: 1, to: 8}}
    gpus: {a100: {price_per_hour: 1.5}, h100: {price_per_hour: 3}}
  runs: {kind: simulate, input: load, configs: fleets, slo: {request: ttft_ms <= 200 + input_tokens / 8 && tpot_ms <= params.tpot}}
  best: {kind: select, input: runs, where: gpus <= 14, minimize: cost_per_hour}
`

// press sends a key to the element that has the focus, as a keyboard would.
func (b *browser) press(key string, code int) {
	b.t.Helper()
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call(nil, "Input.dispatchKeyEvent", fields{"type": kind, "key": key, "windowsVirtualKeyCode": code})
	}
}

func (b *browser) decode(expression string, value any) {
	b.t.Helper()
	check(b.t, json.Unmarshal([]byte(b.eval(expression)), value))
}

// rerun adds stages to a spec, and returns what the one named what_if chose.
func rerun(t *testing.T, spec, added string) (winners []string, cost float64) {
	t.Helper()
	study, err := pipeline.Load(writeStudy(t, spec+added), stages.All())
	check(t, err)
	ran, _ := study.Run(t.Context(), pipeline.Options{Out: t.TempDir(), Targets: []string{"what_if"}}) // no winner is an answer too
	chosen, err := ran[slices.IndexFunc(ran, func(r *pipeline.Result) bool { return r.Name == "what_if" })].Table(pipeline.Main)
	check(t, err)
	for i := range chosen.Len() {
		winners, cost = append(winners, chosen.Record(i).Get("config").Str), chosen.Record(i).Get("cost_per_hour").Number()
	}
	return winners, cost
}

func (b *browser) openControls(spec string) {
	b.t.Helper()
	b.open(pageOf(b.t, reportOf(b.t, writeStudy(b.t, spec))), 1280)
	b.eval(`var section = document.querySelector("#what-if"), text = name => section.querySelector("." + name).textContent,
		control = name => section.querySelector("form").elements[name],
		set = (name, value) => { control(name).value = value; control(name).dispatchEvent(new Event("input", {bubbles: true})) },
		slide = (name, share) => set(name, Math.floor(share * (1 + Number(control(name).max))))`)
}

func testWhatIf(_ *testing.T, b *browser) {
	b.openControls(sizingStudy)
	atFirst := b.eval(`text("cost") + text("spec")`)
	b.want(`document.querySelector("h1").textContent.includes(text("cost"))`, "true")

	// The stages that the page shows must say what its controls do.
	for control, wanted := range map[string]string{
		"traffic": "speedup: 1.5", "confidence": "confidence: 0.95", "ttft": "ttft_ms <= 1.5 * (200 + input_tokens / 8)", "tpot": "tpot_ms <= 36",
	} {
		b.eval(fmt.Sprintf(`control(%q).focus()`, control))
		b.press("ArrowRight", 39)
		b.want(fmt.Sprintf(`text("spec").includes(%q)`, wanted), "true")
	}
	b.want(`set("price h100", 0.25), [text("spec").includes("h100: {price_per_hour: 0.25}"), text("fleet").includes("H100")]`, "[true,true]")
	b.want(`set("price h100", -1), text("cost")`, `"Enter a price"`)
	b.want(`section.querySelector("form button").click(), text("cost") + text("spec")`, atFirst)

	b.wantReruns(sizingStudy, 20)
}

func testWhatIfAmongAutoSettings(_ *testing.T, b *browser) {
	spec := strings.NewReplacer("tp: [1, 2], replicas: {from: 1, to: 8}", "tp: auto, replicas: auto, router: auto",
		"requests: 1000", "requests: 500", "configs: fleets,", "configs: fleets, search: cheapest,", "where: gpus <= 14, ", "").Replace(sizingStudy)
	b.openControls(spec)
	b.want(`document.querySelector("h1").textContent.includes(text("cost"))`, "true")
	b.wantReruns(spec, 8)
}

// The shortlist must hold the study's own winner, whatever its settings.
func testWhatIfOnAShortlist(_ *testing.T, b *browser) {
	b.openControls(strings.NewReplacer("gpu: [a100, h100], tp: [1, 2], replicas: {from: 1, to: 8}",
		"gpu: h100, tp: auto, replicas: auto, router: auto, max_num_batched_tokens: auto, decode_replicas: {from: 1, to: 4}, decode_tp: auto",
		"requests: 1000", "requests: 500", "configs: fleets,", "configs: fleets, search: cheapest,", "where: gpus <= 14, ", "").Replace(sizingStudy))
	b.want(`[text("change").includes("more than"), section.textContent.includes("A rerun searches every layout")]`, "[false,true]")
	b.wantSound()
}

func testWhatIfWithTwoPoolsAndABudget(_ *testing.T, b *browser) {
	spec := strings.NewReplacer("tp: [1, 2],", "decode_replicas: {from: 1, to: 5},", "requests: 1000", "requests: 400",
		"where: gpus <= 14,", "budget: {h100: 4},").Replace(sizingStudy)
	b.openControls(spec)
	b.wantReruns(spec, 8)
}

// wantReruns sets the controls at random, and runs the stages that the page then shows.
func (b *browser) wantReruns(spec string, points int) {
	b.t.Helper()
	random, costs := rand.New(rand.NewPCG(20, 20)), map[string]bool{}
	for range points {
		for _, slider := range []string{"traffic", "confidence", "ttft", "tpot"} {
			b.eval(fmt.Sprintf(`slide(%q, %g)`, slider, random.Float64()))
		}
		b.eval(fmt.Sprintf(`set("price a100", %g); set("price h100", %g)`, float64(2+random.IntN(8))/4, float64(6+random.IntN(12))/4))
		var shown struct {
			Cost, Spec string
			Configs    []string
		}
		b.decode(`({cost: text("cost"), spec: text("spec"), configs: JSON.parse(section.dataset.configs)})`, &shown)
		winners, cost := rerun(b.t, spec, shown.Spec)
		want := fmt.Sprintf("$%.2f an hour", cost)
		if winners == nil {
			want = "No fleet passes"
		}
		if shown.Cost != want || slices.ContainsFunc(winners, func(name string) bool { return !slices.Contains(shown.Configs, name) }) {
			b.t.Errorf("the page has %s with %q, and a rerun %s with %q:\n%s", shown.Cost, shown.Configs, want, winners, shown.Spec)
		}
		costs[want] = true
	}
	if len(costs) < points/2 {
		b.t.Errorf("the points have only the costs %v", costs)
	}
	b.wantSound()
}

func testStepPicker(t *testing.T, b *browser) {
	b.open(pageOf(t, reportOf(t, filepath.Join(sharedtest.Root(), "specs", "balance.yaml"))), 390)
	b.eval(`var picker = document.querySelector(".picker"), select = picker.querySelector("select"),
		shown = () => [...picker.querySelectorAll("h3")].filter(h => h.checkVisibility()).map(h => h.textContent),
		agrees = () => shown().length === 1 && shown()[0].endsWith(select.value.split(",")[0])`)
	b.want(`[select.value.endsWith("the median"), select.length, agrees()]`, "[true,50,true]")
	b.eval(`select.focus()`)
	b.press("ArrowDown", 40)
	b.want(`[select.selectedIndex, agrees()]`, "[1,true]")
	b.wantSound()
}

func testCandidatesTable(t *testing.T, b *browser) {
	b.open(pageOf(t, reportOf(t, writeStudy(t, sizingStudy))), 390)
	b.eval(`var sheet = document.querySelector("#tables .sheet"), box = sheet.querySelector(".scroll"); box.scrollTo(900, 300)`)
	b.want(`[box.scrollLeft, box.scrollTop]`, "[900,300]")
	b.want(`["td", ".why div"].map(part => sheet.querySelector(part).getBoundingClientRect()).every(r => r.left >= 0 && r.right <= innerWidth)`, "true")
	b.want(`sheet.querySelector("th button").click(), box.scrollTop`, "0")
	b.want(`[...document.querySelectorAll(".why")].some(row => /_ms|<=|&&/.test(row.textContent))`, "false")

	b.want(`sheet.querySelector(".print-note").checkVisibility()`, "false")
	b.call(nil, "Emulation.setEmulatedMedia", fields{"media": "print"})
	b.want(`sheet.querySelector(".print-note").innerText.startsWith("This printout has 25 of the table's 32 rows. Only the first 9")`, "true")
	b.want(`sheet.querySelector(".print-note").checkVisibility()`, "true")
	b.call(nil, "Emulation.setEmulatedMedia", fields{"media": ""})

	b.want(`[...document.querySelectorAll(".file")].map(file => {
		const link = file.querySelector("a");
		return decodeURIComponent(link.href.split(",")[1]) === file.querySelector("pre").textContent && link.download;
	})`, `["serve.sh","compose.yaml","kubernetes.yaml"]`)
	b.wantSound()
}

func testGroups(t *testing.T, b *browser) {
	spec := strings.NewReplacer(
		"  fleets:", "  tenants: {kind: derive, input: load, columns: {tenant: 'input_tokens > 1000 ? \"long\" : \"short\"'}}\n  fleets:",
		"input: load, configs", "input: tenants, configs", "slo: {", "slo: {per: tenant, window_s: 10, ",
	).Replace(sizingStudy)
	b.open(pageOf(t, reportOf(t, writeStudy(t, spec))), 390)
	b.want(`[...new Set([...document.querySelectorAll("#operations h3")].map(h => h.textContent))]`, `["Attainment over time","The SLO by tenant"]`)
	b.want(`[...document.querySelector("#operations .meters").children].map(li => li.firstChild.textContent).sort()`, `["tenant=long","tenant=short"]`)
	b.wantSound()
}
