package pipeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/study/lock"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/schemas"
	"github.com/studyrunner/studyrunner/stages"
)

func TestNewOptionLeavesOlderResultsAndLocksCurrent(t *testing.T) {
	kinds := stages.All()
	for i, kind := range kinds {
		schema, err := schemas.Files.ReadFile(kind.Name + ".json")
		if err != nil {
			t.Fatal(err)
		}
		kinds[i].Schema = []byte(strings.Replace(string(schema), "\n  \"properties\": {", `"properties": {"added": {"default": 7},`, 1))
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(sharedtest.Root(), "testdata", "study-v1"))); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "study.yaml")
	recorded, err := lock.Read(path + ".lock")
	if err != nil {
		t.Fatal(err)
	}
	for most, same := range map[string]bool{"most=4": true, "most=5": false} {
		study, err := pipeline.Load(path, kinds, most)
		if err != nil || study.Instances[0].Settings().Options["added"] == nil {
			t.Fatalf("the kind has no new option: %v", err)
		}
		results, err := study.Survey(filepath.Join(dir, "out"))
		if err != nil || !results[0].Current || results[1].Current != same || strings.Contains(results[1].Reason, "added") {
			t.Errorf("%s: %v, %+v", most, err, results[1])
		}
		if diff := lock.CompareSpecs(recorded, lock.OfSpec(study), pipeline.Schemas(kinds)); (diff == nil) != same {
			t.Errorf("%s: %s", most, diff.Text())
		}
	}
}
