package format

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"

	"github.com/studyrunner/studyrunner/internal/format/benchmarks"
	"github.com/studyrunner/studyrunner/internal/format/settings"
	"github.com/studyrunner/studyrunner/internal/format/tabular"
)

// Files returns the files to load for the pattern, from dir. A folder stands for the files of the
// SplitwiseSim runs under it.
func (p *Pattern) Files(dir string, options Options) ([]Match, error) {
	matches, areFolders, err := p.find(dir)
	if !areFolders {
		return matches, err
	}
	var files []Match
	for _, folder := range matches {
		paths, err := benchmarks.TreeFiles(folder.Path, cmp.Or(options.Part, benchmarks.PartResults))
		if err != nil {
			return nil, err
		}
		for _, file := range paths {
			name, _ := filepath.Rel(folder.Path, file) // the file is under the folder
			if len(matches) > 1 {
				name = path.Join(folder.Name, filepath.ToSlash(name))
			}
			files = append(files, Match{file, filepath.ToSlash(name), folder.Captures})
		}
	}
	return files, nil
}

// PlainFiles is Files for a reader that takes no folders.
func (p *Pattern) PlainFiles(dir string) ([]Match, error) {
	matches, areFolders, err := p.find(dir)
	if areFolders {
		return nil, fmt.Errorf("%s is a folder: name its files, as with /*", matches[0].Path)
	}
	return matches, err
}

// Labels returns, for each file, all that its path adds to what Load gives.
func Labels(files []Match, options Options) []string {
	// Results are named after their files, but a lone trace is the same under any name.
	named := len(files) > 1 || settings.Detect(files[0].Path) || holdsResults(files[0].Path, options)
	labels := make([]string, len(files))
	for i, file := range files {
		if len(file.Captures) > 0 {
			captures, _ := file.Captures.MarshalJSON() // plain values always encode
			labels[i] = string(captures) + " "
		}
		if named {
			labels[i] += file.Name + " " + benchmarks.TreeLabel(file.Path)
		}
	}
	return labels
}

func holdsResults(path string, options Options) bool {
	f, err := tabular.Open(path, options.tabular())
	if err != nil { // loading will say why
		return false
	}
	_, ok := benchmarks.Detect(f, true)
	return ok
}
