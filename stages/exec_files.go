package stages

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/study/workdir"
	"github.com/studyrunner/studyrunner/pipeline"
)

// nameInFolder returns the name under which a program sees a path: the same, or its last part if it lies
// above the spec.
func nameInFolder(written string) string {
	if filepath.IsLocal(written) {
		return path.Clean(written)
	}
	return path.Base(written)
}

func planExecFile(p *pipeline.Planner, entry execEntry) execInput {
	in := execInput{pipeline.Option("files", entry.key), entry.name}
	dir, written := p.PathParts(in.option)
	if in.name == "" {
		in.name = nameInFolder(written)
	}
	p.Files(in.option, func() ([]pipeline.Source, error) {
		outputs := guard.NewOutputFilter(written)
		return filesUnder(filepath.Join(dir, written), in.name, func(file string) bool { return outputs.Hides(file) || p.IsOwnOutput(file) })
	})
	staysInside(p, in.option, in.name)
	return in
}

// filesUnder lists a file, or a folder's files, labelled with their names in the program's folder.
func filesUnder(root, name string, skip func(path string) bool) (sources []pipeline.Source, err error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []pipeline.Source{{Path: root, Label: name}}, err
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(inner string, entry fs.DirEntry, err error) error {
		file := filepath.Join(root, inner)
		switch {
		case err != nil || inner == ".":
			return err
		case skip(file) && entry.IsDir():
			return fs.SkipDir
		case !skip(file) && !entry.IsDir():
			sources = append(sources, pipeline.Source{Path: file, Label: path.Join(name, inner)})
		}
		return nil
	})
	return sources, err
}

// namedPaths returns what in an argument may be a path: all of it, and the value of name=value.
func namedPaths(argument string) []string {
	if _, value, ok := strings.Cut(argument, "="); ok {
		return []string{argument, value}
	}
	return []string{argument}
}

// planArguments declares the existing files that arguments name, each labelled as it is written.
func (s *execStage) planArguments(p *pipeline.Planner) {
	var candidates []pipeline.Source
	for i, argument := range s.Command[1:] {
		for _, written := range namedPaths(argument.String()) {
			if written == "" || s.declares(written) {
				continue
			}
			source := pipeline.Source{Path: written, Label: written}
			if !filepath.IsAbs(written) {
				source.Path = filepath.Join(p.Folder(pipeline.Option("command", strconv.Itoa(i+1))), written)
			}
			candidates = append(candidates, source)
		}
	}
	p.FilesIfAny("command", func() ([]pipeline.Source, error) {
		return slices.DeleteFunc(slices.Clone(candidates), func(source pipeline.Source) bool {
			info, err := os.Stat(source.Path)
			return err != nil || !info.Mode().IsRegular() || filepath.IsLocal(source.Label) && p.IsOwnOutput(source.Path)
		}), nil
	})
}

// declares reports whether the name already stands for an input or an output in the program's folder.
func (s *execStage) declares(name string) bool {
	covers := func(declared string) bool { return workdir.Matches(declared, path.Clean(name)) }
	isInput := slices.ContainsFunc(s.inputs, func(in execInput) bool { return covers(in.name) })
	isOutput := slices.ContainsFunc(s.Outputs, func(output string) bool { return path.Clean(output) == path.Clean(name) })
	return filepath.IsLocal(name) && (isInput || isOutput || covers(s.Table) || covers(workdir.LogName))
}

// placeCommand copies a script, and the files that arguments name, into the folder, and returns the
// command with the paths of the copies. A script so finds only declared files beside it.
func (s *execStage) placeCommand(folder *workdir.Folder, env *pipeline.Env) ([]string, error) {
	var args []string
	for _, arg := range s.Command {
		args = append(args, arg.String())
	}
	if s.program != "" {
		var err error
		args[0], err = folder.AddProgram(nameInFolder(strings.ReplaceAll(args[0], `\`, "/")), s.program)
		if err != nil {
			return nil, err
		}
	}
	for _, source := range env.Sources("command") {
		placed, err := folder.AddArgument(source.Label, source.Path)
		if err != nil {
			return nil, err
		}
		for i := 1; i < len(args); i++ {
			if slices.Contains(namedPaths(args[i]), source.Label) {
				args[i] = strings.TrimSuffix(args[i], source.Label) + placed
			}
		}
	}
	return args, nil
}
