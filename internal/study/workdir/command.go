package workdir

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
)

// argumentsDir holds the copies of files whose paths lead out of the folder.
const argumentsDir = ".arguments"

// argumentTime is given to the copy of an argument's file, so that any write to it shows.
var argumentTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// argument is a copy of a file that the command names.
type argument struct{ name, written string }

// AddProgram adds a script under name, and returns the path to run. A binary runs where it is, since it
// may find its libraries by its own path.
func (f *Folder) AddProgram(name, source string) (string, error) {
	if !startsWith(source, "#!") {
		return source, nil
	}
	if f.inputs[name] {
		placed, _ := os.ReadFile(f.Path(name))
		script, err := os.ReadFile(source)
		if err != nil || bytes.Equal(placed, script) { // it is also among the files
			return f.Path(name), err
		}
	}
	return f.Path(name), f.Add(name, source)
}

// startsWith reports whether a file starts with any of the prefixes, which are at most 4 bytes long.
func startsWith(path string, prefixes ...string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4))
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) })
}

// AddArgument adds the file that an argument names, and returns what the argument should say instead.
func (f *Folder) AddArgument(written, source string) (string, error) {
	name, placed := path.Clean(filepath.ToSlash(written)), written
	if !filepath.IsLocal(written) {
		if startsWith(source, "\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe") { // a binary: ELF or Mach-O
			return filepath.Abs(source)
		}
		name = path.Join(argumentsDir, strconv.Itoa(len(f.arguments)), path.Base(name))
		placed = f.Path(name)
	}
	if f.inputs[name] {
		return placed, nil
	}
	if err := f.Add(name, source); err != nil {
		return "", err
	}
	f.arguments = append(f.arguments, argument{name, written})
	return placed, os.Chtimes(f.Path(name), argumentTime, argumentTime)
}

// checkArguments makes an output of each argument's file that the program wrote, if its name is one in the
// folder. For any other the program meant to change the original, and has not.
func (f *Folder) checkArguments() error {
	var errs []error
	for _, a := range f.arguments {
		info, err := os.Stat(f.Path(a.name))
		switch {
		case err != nil || info.ModTime().Equal(argumentTime):
		case filepath.IsLocal(a.written):
			delete(f.inputs, a.name)
		default:
			errs = append(errs, fmt.Errorf("the program wrote to its copy of %s, which is an input because an argument names it; have it write in its own folder", a.written))
		}
	}
	return errors.Join(errs...)
}

// Add adds a copy of a file as an input, so that the program cannot change the original.
func (f *Folder) Add(name, source string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	return f.Write(name, func(file *os.File) error {
		return errors.Join(file.Chmod(info.Mode().Perm()), atomicfile.CopyOf(source)(file))
	})
}
