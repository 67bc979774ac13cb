package timing

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

func deployment(t testing.TB, model, gpu string, tp int) catalog.Deployment {
	m, err := catalog.FindModel(model)
	if err != nil {
		t.Fatal(err)
	}
	g, err := catalog.FindGPU(catalog.GPUs(), gpu)
	if err != nil {
		t.Fatal(err)
	}
	return catalog.Deployment{Model: m, GPU: g, TP: tp}
}

func inFP8(d catalog.Deployment) catalog.Deployment {
	d.Quantization, d.KVCacheDtype = catalog.FP8, "fp8"
	return d
}

func frozen(t testing.TB) *Profile {
	p, err := ReadProfile(filepath.Join(sharedtest.Root(), "testdata", "profile-v1", "timing.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func written(t testing.TB, p *Profile) string {
	var text bytes.Buffer
	if err := p.Write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// The expected times were computed apart from this code, by the formulas of format 1.
func TestVersion1ProfileKeepsItsMeaning(t *testing.T) {
	d := deployment(t, "llama-3.1-8b", "a100", 2)
	model, _, _ := frozen(t).Time(d)
	mixed := Batch{Decodes: 32, DecodeContext: 40000}
	mixed.AddPrefill(1000, 500)
	for got, wantMillis := range map[Picos]float64{model.Decode(32).At(40000, 0): 8.906101, model.Prefill(mixed): 48.014210} {
		if math.Abs(1000*got.Seconds()-wantMillis) > 1e-4*wantMillis {
			t.Errorf("got %g ms, want %g", 1000*got.Seconds(), wantMillis)
		}
	}
	narrower, _, _ := frozen(t).Time(inFP8(d))
	if model.Overhead(1) != 8*time.Millisecond || narrower.Overhead(1) != 20*time.Millisecond {
		t.Errorf("overheads are %v for the GPU's entry and %v for the deployment's", model.Overhead(1), narrower.Overhead(1))
	}
}

func TestCaveatsNameWhatNoMeasurementBacks(t *testing.T) {
	for _, c := range []struct {
		profile *Profile
		d       catalog.Deployment
		want    string
	}{
		{BuiltIn(), deployment(t, "llama-3.1-70b", "h100", 4), ""},
		{BuiltIn(), deployment(t, "llama-3.1-8b", "h20", 2), "no measurement backs the GPU h20"},
		{BuiltIn(), deployment(t, "llama-3.1-8b", "l4", 2), "no measurement backs tensor parallelism on l4"},
		{frozen(t), inFP8(deployment(t, "mistral-7b", "a100", 1)), ""},
		{frozen(t), deployment(t, "llama-3.1-8b", "h100", 1), "the timing profile does not cover h100, so the built-in coefficients were used"},
	} {
		if _, got, _ := c.profile.Time(c.d); joined(got) != c.want {
			t.Errorf("%s: got %q, want %q", ScopeOf(c.d), got, c.want)
		}
	}
}

func TestNarrowCoefficientsReplaceAndFactorsMultiply(t *testing.T) {
	p, err := ParseProfile([]byte(`{version: 2, entries: [
		{gpu: h100, coefficients: {matmul: 3}, factors: {link: 2}}, {coefficients: {matmul: 5, link: 7}},
		{engine: sglang, factors: {matmul: 10}}, {generation: hopper, format: fp8, factors: {link: 0.5}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	h100, a100 := deployment(t, "llama-3.1-8b", "h100", 1), deployment(t, "llama-3.1-8b", "a100", 1)
	sglang, alike := h100, a100
	sglang.Engine, alike.GPU.Like = catalog.SGLang, "h100"
	for d, want := range map[catalog.Deployment][2]float64{h100: {3, 14}, a100: {5, 7}, sglang: {30, 14}, inFP8(h100): {3, 7}, alike: {3, 14}} {
		c := p.Datasheet(d).Coefficients()
		if got := [2]float64{c[MatMul], c[Link]}; got != want || c[KVRead] != BuiltIn().Datasheet(d).Coefficients()[KVRead] {
			t.Errorf("%s gets %v, want %v", ScopeOf(d), got, want)
		}
	}
}

func TestErrorsWidenAwayFromTheMeasurements(t *testing.T) {
	narrower := Errors{}
	for _, c := range []struct {
		profile *Profile
		d       catalog.Deployment
		want    Sort
	}{
		{frozen(t), inFP8(deployment(t, "llama-3.1-8b", "a100", 2)), Calibrated},
		{BuiltIn(), deployment(t, "llama-3.3-70b", "h200", 4), Measured},
		{BuiltIn(), deployment(t, "llama-2-7b", "b200", 1), NewCombination},
		{BuiltIn(), deployment(t, "bloom-176b", "h100", 8), NewModel},
	} {
		got, sort := c.profile.ErrorsFor(c.d)
		if sort != c.want || got == narrower || got.Wider(narrower) != got || got.Cache <= 0 {
			t.Errorf("%s is %s with errors %v, after %v", ScopeOf(c.d), sort, got, narrower)
		}
		narrower = got
	}
}

func TestRefusesBadProfiles(t *testing.T) {
	good := string(must(os.ReadFile(filepath.Join(sharedtest.Root(), "testdata", "profile-v1", "timing.yaml"))))
	_, entries, _ := strings.Cut(good, "entries:\n")
	edit := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for text, want := range map[string]string{
		"version: 3\nentries: {}\nnovelty: 1":       "version 3, and this runner reads up to version 2; upgrade",
		"":                                          "not a timing profile",
		"a,b\n1,2\n":                                "not a timing profile",
		"version: 1\nstages: {}":                    "it needs a version and entries",
		"version: 1\nentries: [{gpu: a100}]":        "line 2: the entry needs coefficients",
		"version: 1\nentries: [null]":               "an entry is empty",
		"version: 1\nentries: {a: b}":               "line 2: unexpected map",
		edit("gpu:", "gpus:"):                       `line 4: unknown key "gpus"`,
		edit("matmul", "matmull"):                   `line 9: unknown coefficient "matmull"`,
		edit("matmul", "link"):                      "link is given twice",
		edit("      matmul: 1.5\n", ""):             "matmul is missing",
		edit("1.25", "-1"):                          "line 8: weight_read must be a number from 0",
		edit("1.25", ".nan"):                        "weight_read must be a number",
		edit("1.25", ""):                            "weight_read must be a number",
		edit("    tp: 2\n", ""):                     "needs gpu, model and tp",
		good + entries:                              "a second entry for a100",
		good + strings.Repeat(" ", MaxProfileBytes): "limit",
	} {
		if _, err := ParseProfile([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzProfileSurvivesWriting(f *testing.F) {
	f.Add(string(builtInText))
	f.Add(written(f, frozen(f)))
	f.Add(string(must(os.ReadFile(filepath.Join(sharedtest.Root(), "testdata", "profile-v1", "timing.yaml")))))
	f.Add("\ufeff" + strings.ReplaceAll(string(builtInText), "\n", "\r\n"))
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParseProfile([]byte(text))
		if err != nil {
			return
		}
		again, err := ParseProfile([]byte(written(t, p)))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(written(t, p), written(t, again)); diff != "" {
			t.Error(diff)
		}
	})
}

func joined(caveats []results.Caveat) string {
	return results.Row{Caveats: caveats}.Record().Get(results.CaveatColumn).Str
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
