package pipeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/pipeline"
)

func TestBadSpecs(t *testing.T) {
	aliasBomb, paramBomb := "params:\n p0: &p0 [x, x]\n", "params:\n p0: xxxxxxxx\n"
	for i := 1; i < 50; i++ {
		aliasBomb += fmt.Sprintf(" p%d: &p%[1]d [*p%d, *p%[2]d]\n", i, i-1)
		paramBomb += fmt.Sprintf(" p%d: ${p%d}${p%[2]d}\n", i, i-1)
	}
	wide := "[" + strings.Join(strings.Fields(fmt.Sprint([]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13})), ",")[1:]
	for spec, want := range map[string]string{
		"stages:\n a: {kind: toy, input: b}\n b: {kind: toy, input: a}":                           "s.yaml:4:24: b: the stages form a cycle: a → b → a",
		"stages:\n a: {kind: toy}\n b: {kind: toy, fail: x}\n c: {kind: toy, cap: 1}":             "s.yaml:4:23: b: fail: ",
		"stages:\n a: {kind: toy, input: a}":                                                      "cycle: a → a",
		"stages:\n a: {kind: tyo}":                                                                `s.yaml:3:12: a: unknown kind "tyo"; did you mean "toy"?`,
		"stages:\n a: {kind: toy, valeus: [1]}":                                                   `s.yaml:3:17: a: unknown key "valeus"; did you mean "values"?`,
		"stages:\n a: {kind: toy, values: [1, x]}":                                                `s.yaml:3:29: a: values.1: must be an integer, not the text "x"`,
		"stages:\n a: {kind: toy, cap: 1e30}":                                                     "s.yaml:3:22: a: cap: cannot take",
		"stages:\n a: {kind: toy, cap: .inf}":                                                     "s.yaml:3:22: .inf is not a finite number",
		"stages:\n a: {kind: toy}\n b: {kind: toy, input: a.mian}":                                `no port "mian"; did you mean "main"?`,
		"stages:\n a: {kind: toy, after: z}":                                                      `after: no stage "z"`,
		"stages:\n a: {kind: toy, cap: '${n}'}":                                                   `s.yaml:3:22: no parameter "n"`,
		"stages:\n a: {kind: toy, values: [${n}]}":                                                "put a parameter in quotes",
		"stages:\n\ta: {kind: toy}":                                                               "s.yaml:3:1: not valid YAML: indent with spaces",
		"stages:\n a: {kind: toy}\n a: {kind: toy}":                                               "s.yaml:4:2: key \"a\" is already given on line 3",
		"stages:\n a: {kind: toy}\n A: {kind: toy}":                                               "has the name of the stage at",
		"stages:\n ../a: {kind: toy}":                                                             "s.yaml:3:2: stages.../a: is not a valid name",
		"stages:\n 2024-01-01: {kind: toy}":                                                       "s.yaml:3:2: stages.2024-01-01: is not a valid name",
		"stages:\n a: 3":                                                                          "must be a mapping",
		"stages: {}":                                                                              "no stages",
		"name: ../x\nstages:\n a: {kind: toy}":                                                    "cannot be a folder's name",
		"name: .store\nstages:\n a: {kind: toy}":                                                  "cannot be a folder's name",
		"include: s.yaml":                                                                         "includes itself",
		"params: {a: '${b}', b: '${a}'}":                                                          "uses itself",
		"params: &p {a: *p}":                                                                      "inside the value that it names",
		"stages:\n a: {kind: toy, matrix: {x: [1, 1]}}":                                           "comes twice",
		"stages:\n a: {kind: toy, matrix: {x: [1, 2]}, copy_to: f}":                               "every instance would write",
		"params: {p: " + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}":                "limit of 64 levels",
		"stages:\n a: {kind: toy, matrix: {a: &w " + wide + ", b: *w, c: *w, d: *w}}":             "limit of 20000",
		"stages:\n a: {kind: toy, matrix: {x: [1]}}\n b: {kind: toy, input: a, matrix: {x: [2]}}": "two different lists",
		aliasBomb:                        "limit of 16 MiB",
		paramBomb:                        "limit of 16 MiB",
		"#" + strings.Repeat("x", 5<<20): "limit of 4 MiB",
	} {
		b := newBench(t, "")
		b.write("s.yaml", "version: 1\n"+spec)
		if _, err := pipeline.Load(b.path("s.yaml"), b.kinds()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q:\n got %.400v\nwant %s", spec, err, want)
		}
	}
}

func TestParameters(t *testing.T) {
	b := newBench(t, "")
	b.write("team.yaml", "params: {limits: {low: 010, high: 20}, tag: x, path: team.csv}")
	b.write("s.yaml", `version: 1
include: team.yaml
params: {tag: v, name: "${tag}-${limits.low}", none: null}
stages:
  a: {kind: toy, cap: "${limits.high}", values: ["${limits.low}"], hook: "$${${name}}", input: "${none}", file: "${path}"}`)
	for _, c := range []struct {
		sets []string
		want toy
	}{
		{nil, toy{Cap: 20, Values: []int64{10}, Hook: "${v-10}", File: b.path("team.csv")}},
		{[]string{"tag=007", "limits={low: 1, high: 2}", "path=here.csv"}, toy{Cap: 2, Values: []int64{1}, Hook: "${007-1}", File: "here.csv"}},
	} {
		study, err := pipeline.Load(b.path("s.yaml"), b.kinds(), c.sets...)
		if err != nil {
			t.Fatal(err)
		}
		c.want.bench = b
		if got := *pipeline.StageOf(study.Instances[0]).(*toy); fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%v: got %+v, want %+v", c.sets, got, c.want)
		}
	}
}

func FuzzSpec(f *testing.F) {
	for _, stages := range []string{chain, matrix} {
		f.Add("version: 1\nparams: &p {n: 1, m: {<<: {k: [2]}}}\nseed: ${n}\nstages:" + strings.ReplaceAll(stages, "\t", " "))
	}
	f.Fuzz(func(t *testing.T, spec string) {
		if strings.Contains(spec, "include") { // it could name any file of this machine
			t.Skip()
		}
		b := newBench(t, "")
		b.write("s.yaml", spec)
		study, err := pipeline.Load(b.path("s.yaml"), b.kinds())
		if err != nil && !strings.HasPrefix(err.Error(), b.path("s.yaml")+":") {
			t.Fatalf("an error without a place: %v", err)
		}
		if err == nil && len(study.Instances) == 0 {
			t.Fatal("a valid study without instances")
		}
	})
}

func TestDefaultPathStartsBesideTheSpec(t *testing.T) {
	b := newBench(t, "\ta: {kind: toy}")
	b.write("usual", "data")
	kinds := b.kinds()
	kinds[0].Schema = []byte(`{"properties": {"file": {"type": "string", "default": "usual"}}}`)
	study, err := pipeline.Load(b.path("s.yaml"), kinds)
	if err != nil {
		t.Fatal(err)
	}
	if !study.Instances[0].ReadsFiles() || study.MissingSources() != nil {
		t.Errorf("got %v", study.MissingSources())
	}
}
