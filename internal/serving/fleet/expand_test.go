package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func TestARangeOfReplicasGivesTheRowsOfItsSizesAlone(t *testing.T) {
	expand := func(settings string, replicas ...string) *table.Table {
		grids := make([]Grid, len(replicas))
		for i := range grids {
			text := fmt.Sprintf(`{"model": "qwen3-32b", "gpu": "h100", "labels": {"team": "a"}, "replicas": %s, %s}`, replicas[i], settings)
			if err := json.Unmarshal([]byte(text), &grids[i]); err != nil {
				t.Fatal(err)
			}
		}
		rows, err := NewParser(catalog.GPUs()).Expand(t.Context(), grids)
		if err != nil {
			t.Fatal(err)
		}
		return rows
	}
	for _, settings := range []string{
		`"tp": 2`, `"decode_replicas": 2, "decode_gpu": "a100"`, `"spare_replicas": 1, "power_cap": 0.7, "engine": "sglang"`, `"autoscale": {"target": 8}`,
	} {
		together, apart := expand(settings, "[1, 2, 5]"), expand(settings, "1", "2", "5")
		for i := range apart.Len() {
			if got, want := fmt.Sprint(together.Record(i)), fmt.Sprint(apart.Record(i)); got != want || !slices.Equal(together.Names(), apart.Names()) {
				t.Errorf("with %s, row %d is\n%s\nwant\n%s", settings, i, got, want)
			}
		}
	}
}
