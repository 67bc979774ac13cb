package starter

import (
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

func TestALongTraceIsCutToItsBusiestStretch(t *testing.T) {
	// One request a second, but 128 a second for 800 s from 50,000 s on.
	var times []float64
	for at := 0.0; at < 100_000; {
		times = append(times, at)
		if at >= 50_000 && at < 50_800 {
			at += 1.0 / 128
		} else {
			at++
		}
	}
	length := table.IntValue(100)
	trace := table.New(table.NewFloats("arrival_s", times), table.Repeat("input_tokens", length, len(times)), table.Repeat("output_tokens", length, len(times)))
	study, err := Write(t.Context(), &Trace{Path: "t.csv", Table: trace}, DefaultQuestion())
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"rate: 128 ", "from_s: 50000\n", "to_s: 50782\n", "input: busiest\n", "busiest_s: 604800\n"} {
		if !strings.Contains(string(study.Text), want) {
			t.Errorf("no %q in\n%s", want, study.Text)
		}
	}
}

func TestAFileNameThatLooksLikeANumberStaysText(t *testing.T) {
	length := table.IntValue(100)
	trace := table.New(table.NewFloats("arrival_s", []float64{0}), table.Repeat("input_tokens", length, 1), table.Repeat("output_tokens", length, 1))
	for _, name := range []string{"20240101", "007", "1e3", "true", "null", "chat"} {
		study, err := Write(t.Context(), &Trace{Path: name + ".csv", Table: trace}, DefaultQuestion())
		if err != nil {
			t.Fatal(err)
		}
		var spec map[string]any
		if err := yaml.Unmarshal(study.Text, &spec); err != nil || spec["name"] != name {
			t.Errorf("%s.csv gives the name %#v, %v", name, spec["name"], err)
		}
	}
}
