package guard

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The names by which an output folder and a stage's folder are known.
const (
	StoreName    = ".store"
	ManifestName = "manifest.json"
	ReportName   = "report.html"
)

// OutputFilter keeps the runner's own output from the files that a pattern or a folder stands for.
type OutputFilter struct {
	named []string
	known map[string]bool // by folder
}

// NewOutputFilter takes the path or pattern as the user wrote it, with forward slashes. One that spells out
// the name of an output folder, or of a study's or stage's folder in it, asks for the artefacts there.
func NewOutputFilter(written string) *OutputFilter {
	named := slices.DeleteFunc(strings.Split(written, "/"), func(name string) bool { return name == "." || name == ".." })
	return &OutputFilter{named: named, known: map[string]bool{}}
}

// Hides reports whether the file or folder is output that the user did not ask for.
func (f *OutputFilter) Hides(path string) bool {
	dir := filepath.Dir(path)
	switch filepath.Base(path) {
	case StoreName:
		return isOutputFolder(dir)
	case ReportName:
		if f.belowOutput(dir, 1) {
			return true
		}
	}
	return f.hidesFolder(dir)
}

func (f *OutputFilter) hidesFolder(dir string) bool {
	hidden, ok := f.known[dir]
	if ok {
		return hidden
	}
	const deepest = 3 // study/stage/instance
	parent := filepath.Dir(dir)
	if hasManifest(dir) {
		hidden = f.belowOutput(dir, deepest)
	} else if parent != dir {
		hidden = f.hidesFolder(parent)
	}
	f.known[dir] = hidden
	return hidden
}

// belowOutput reports whether an output folder lies at most the given levels above dir, with no folder
// from the one to the other named.
func (f *OutputFilter) belowOutput(dir string, levels int) bool {
	for range levels + 1 {
		if slices.Contains(f.named, filepath.Base(dir)) {
			return false
		}
		if isOutputFolder(dir) {
			return true
		}
		dir = filepath.Dir(dir)
	}
	return false
}

func isOutputFolder(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, StoreName, "format"))
	return err == nil
}

func hasManifest(dir string) bool {
	start := head(filepath.Join(dir, ManifestName), 64)
	return bytes.HasPrefix(start, []byte("{\n  \"format\": ")) && bytes.Contains(start, []byte(",\n  \"stage\": "))
}
