package deploy_test

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/studyrunner/studyrunner/internal/present/deploy"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// awkward has what a shell, YAML, Compose or Kubernetes would expand, end a word at, or take for a comment.
const awkward = "/models/it's \"$HOME\" $(touch x) ${X:-y} $$ `id` \\ # a: b, [é] {x} *"

const (
	split     = `"replicas": 2, "decode_replicas": 2, "decode_tp": 2`
	twoNodes  = `"model": "deepseek-r1", "gpu": "h200", "tp": 8, "dp": 2, "expert_parallel": true, "replicas": 2`
	sglang    = `"engine": "sglang", `
	trtllm    = `"engine": "trtllm", `
	onWaiting = `"replicas": 2, "autoscale": {"metric": "waiting", "target": 5, "min_replicas": 2, "max_replicas": 6}`
	knative   = `"autoscale": {"policy": "knative", "target": 40, "max_replicas": 6}`
	daily     = `"autoscale": {"policy": "schedule", "schedule": [{"from_s": 0, "replicas": 2}, {"from_s": 30600, "replicas": 5}]}`
)

// fleets has the settings of one of every shape.
func fleets() []string {
	all := []string{
		`"gpu": "mi300x", "replicas": 2`, sglang + `"gpu": "mi300x"`, twoNodes, sglang + twoNodes, twoNodes + `, "decode_replicas": 1`,
		twoNodes + `, ` + onWaiting, split + `, "decode_gpu": "h200", "kv_offload_gib": 100`,
	}
	for _, engine := range []string{"", sglang, trtllm} {
		all = append(all, engine+`"tp": 2`, engine+`"tp": 4, "replicas": 3, "spare_replicas": 1`, engine+onWaiting, engine+knative, engine+daily)
		for _, router := range []string{"round_robin", "least_loaded", "token_jsq", "session_affine", "prefix_aware", "llm_d", "dynamo"} {
			all = append(all, engine+`"replicas": 2, "router": "`+router+`"`, engine+split+`, "router": "`+router+`"`)
		}
	}
	return all
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// config is the row that a configs stage gives for Llama 3.1 8B on an H100, and these settings.
func config(t *testing.T, settings string) table.Record {
	t.Helper()
	var base, grid fleet.Grid
	check(t, json.Unmarshal([]byte(`{"model": "llama-3.1-8b", "gpu": "h100"}`), &base))
	check(t, json.Unmarshal([]byte("{"+settings+"}"), &grid))
	configs, err := fleet.NewParser(catalog.GPUs()).Expand(t.Context(), []fleet.Grid{grid.Over(base)})
	check(t, err)
	return configs.Record(0)
}

// write gives the config a name that would end a comment.
func write(t *testing.T, settings string, format deploy.Format, options deploy.Options) deploy.File {
	t.Helper()
	row := config(t, settings)
	row.Set(fleet.NameColumn, table.StringValue("a\nexit 9\u2028kind: [\r"+awkward))
	file, err := deploy.Write(row, format, options)
	check(t, err)
	return file
}

// object is a YAML mapping.
type object = map[string]any

func documents(t *testing.T, text string) (all []object) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document object
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all
		}
		if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		all = append(all, document)
	}
}

// at follows keys, separated by spaces. In a list it takes the first item.
func at(value any, keys string) any {
	for key := range strings.FieldsSeq(keys) {
		if list, ok := value.([]any); ok {
			value = list[0]
		}
		mapping, _ := value.(object)
		value = mapping[key]
	}
	return value
}

func TestGapsAreNamedAndNoOthers(t *testing.T) {
	for _, c := range []struct {
		settings string
		format   deploy.Format
		gap      string
	}{
		{`"replicas": 2, "router": "session_affine"`, deploy.Shell, ""},
		{split + `, "router": "least_loaded"`, deploy.Compose, ""},
		{`"replicas": 2, "router": "dynamo"`, deploy.Kubernetes, ""},
		{`"replicas": 2, "router": "llm_d"`, deploy.Kubernetes, ""},
		{onWaiting, deploy.Kubernetes, ""},
		{`"replicas": 2, "router": "dynamo"`, deploy.Shell, "needs Dynamo"},
		{`"replicas": 2, "router": "token_jsq"`, deploy.Shell, "token_jsq routing has no equal"},
		{`"power_cap": 0.7`, deploy.Shell, "Cap the GPUs at 70%"},
		{`"model": "llama-3.1-70b"`, deploy.Shell, "the weights do not fit"},
		{onWaiting, deploy.Compose, "always runs the most replicas, 6"},
		{twoNodes + `, ` + knative, deploy.Kubernetes, "Knative cannot run a replica that spans nodes"},
		{`"autoscale": {"target": 9, "min_replicas": 0, "max_replicas": 2}`, deploy.Kubernetes, "the fleet keeps one"},
		{strings.Replace(daily, "30600", "30601", 1), deploy.Kubernetes, "whole minutes"},
	} {
		file := write(t, c.settings, c.format, deploy.Options{})
		if gaps := strings.Join(file.Gaps, " "); !strings.Contains(gaps, c.gap) || (gaps == "") != (c.gap == "") {
			t.Errorf("%s as %s has the gaps %q, want %q", c.settings, c.format, gaps, c.gap)
		}
		if strings.Count(file.Text, "\n# Differs: ") != len(file.Gaps) {
			t.Errorf("%s as %s does not open with its gaps:\n%s", c.settings, c.format, file.Text)
		}
	}
}

func TestWhatNoFileCanStartIsRefused(t *testing.T) {
	for settings, want := range map[string]string{
		trtllm + `"model": "llama-3.1-70b", "tp": 8, "pp": 2`: "only under MPI",
		`"autoscale": {"target": "auto"}`:                     "to a search",
	} {
		if _, err := deploy.Files(config(t, settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", settings, err, want)
		}
	}
	if _, err := deploy.Write(config(t, `"tp": 1`), deploy.Shell, deploy.Options{Checkpoint: "a\x00HOME\x00"}); err == nil {
		t.Error("a checkpoint with control characters was accepted")
	}
}

func TestOnlyKubernetesTakesAHugeFleet(t *testing.T) {
	row := config(t, `"replicas": 10001`)
	if _, err := deploy.Write(row, deploy.Compose, deploy.Options{}); err == nil || !strings.Contains(err.Error(), "over 10000 servers") {
		t.Error(err)
	}
	if files, err := deploy.Files(row); err != nil || len(files) != 1 {
		t.Errorf("got %d files, %v", len(files), err)
	}
}

func TestFilesHaveTheirUsualNames(t *testing.T) {
	files, err := deploy.Files(config(t, split))
	check(t, err)
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	if want := []string{"serve.sh", "compose.yaml", "kubernetes.yaml"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}
