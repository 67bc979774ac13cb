package fleet

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/studyrunner/studyrunner/internal/format"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

func FuzzPrices(f *testing.F) {
	f.Add("gpu,price_per_hour\nh100,2.5\nH100 ,$2\nl4,\n")
	f.Add("InstanceType,AcceleratorName,AcceleratorCount,Price\np5,H100,8.0,55.04\ng6f,L4,0.125,0.2\np4,A100,8,0\n")
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(t.TempDir(), "prices")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		list, err := format.LoadPath(t.Context(), path, format.Options{Format: format.Plain})
		gpus := catalog.GPUs()
		if err != nil || ApplyPrices(gpus, list.Table, "list") != nil {
			return
		}
		for _, g := range gpus {
			if !(g.PricePerHour >= 0 && g.PricePerHour <= maxPrice) {
				t.Errorf("%s costs %g", g.Name, g.PricePerHour)
			}
		}
	})
}
