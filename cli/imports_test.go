package cli

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

// layers lists path prefixes from the bottom up. A package may import only its own layer and those below,
// except that the domain and the pipeline, which stages joins, never see each other.
var layers = [][]string{
	{"schemas", "internal/base"},
	{"pipeline/table", "pipeline/expr"},
	{"pipeline", "internal/study"},
	{"internal"},
	{"stages"},
	{"internal/present/report"},
	{"cli", "cmd", "examples"},
}

const pipelineLayer, domainLayer = 2, 3

func layerOf(path string) int {
	layer, longest := -1, 0
	for i, prefixes := range layers {
		for _, prefix := range prefixes {
			if (path == prefix || strings.HasPrefix(path, prefix+"/")) && len(prefix) > longest {
				layer, longest = i, len(prefix)
			}
		}
	}
	return layer
}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/studyrunner/studyrunner/"
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = sharedtest.Root()
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool { return !strings.HasPrefix(path, module) })
		importer := strings.TrimPrefix(paths[0], module)
		for _, path := range paths[1:] {
			imported := strings.TrimPrefix(path, module)
			if from, to := layerOf(importer), layerOf(imported); to > from || from == domainLayer && to == pipelineLayer {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}
