// Package workdir fills a folder with a program's inputs, runs the program there, and finds what it wrote.
package workdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/base/mask"
	"github.com/studyrunner/studyrunner/internal/base/proc"
)

// LogName is the file in the folder that takes the program's output and errors.
const LogName = "exec.log"

const tailLines = 15

// Folder is a program's working folder. Names in it are relative paths with forward slashes.
type Folder struct {
	dir       string
	inputs    map[string]bool
	arguments []argument
}

// New returns a Folder in an empty directory.
func New(dir string) *Folder { return &Folder{dir: dir, inputs: map[string]bool{LogName: true}} }

// Path returns where a file of the folder lies.
func (f *Folder) Path(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

func (f *Folder) claim(name string) error {
	name = path.Clean(name)
	if f.inputs[name] {
		return fmt.Errorf("two inputs are named %s", name)
	}
	f.inputs[name] = true
	return nil
}

// Write adds an input with the content that write produces.
func (f *Folder) Write(name string, write func(*os.File) error) error {
	if err := f.claim(name); err != nil {
		return err
	}
	return atomicfile.Write(f.Path(name), write)
}

// Program is what to run in a Folder.
type Program struct {
	Args    []string
	Env     []string // NAME=value, beside the basic variables
	Secrets []string // values to mask in the log
	Timeout time.Duration
}

// Run runs the program to its end. The error for a failure quotes the end of the log.
func (f *Folder) Run(ctx context.Context, p Program) error {
	log, err := os.Create(f.Path(LogName))
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeoutCause(ctx, p.Timeout, fmt.Errorf("stopped at the time limit of %v (timeout_s)", p.Timeout))
	defer cancel()
	command := proc.Command{Args: p.Args, Dir: f.dir, Env: append(basicEnv(), p.Env...), Output: log, Grace: proc.QuickGrace}
	secrets := slices.Concat(p.Secrets, mask.InCommand(p.Args...), mask.Queries(p.Args...), mask.Queries(p.Env...))
	masker := mask.NewWriter(log, secrets)
	if len(secrets) > 0 {
		command.Output = masker
	}
	err = command.Run(limited)
	if logErr := errors.Join(masker.Close(), log.Close()); logErr != nil {
		return logErr
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		return f.checkArguments()
	}
	if tail := proc.Tail(log.Name(), tailLines); tail != "" {
		return fmt.Errorf("%s: %w; its log, %s, ends with:\n%s", filepath.Base(p.Args[0]), err, log.Name(), tail)
	}
	return fmt.Errorf("%s: %w", filepath.Base(p.Args[0]), err)
}

// basicEnv is what programs need to start at all, and which GPUs Slurm has granted.
func basicEnv() []string {
	return Inherit("PATH", "HOME", "USER", "TMPDIR", "LANG", "LC_ALL", "CUDA_VISIBLE_DEVICES", "SYSTEMROOT", "PATHEXT", "USERPROFILE", "TEMP", "TMP")
}

// Inherit returns NAME=value for those of the runner's variables that are set.
func Inherit(names ...string) []string {
	env := []string{}
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Matches reports whether name is the path or glob, or lies in a folder that is.
func Matches(pattern, name string) bool {
	clean := path.Clean(pattern)
	return name == clean || doublestar.MatchUnvalidated(clean, name) || doublestar.MatchUnvalidated(clean+"/**", name)
}

// Outputs returns, sorted, the files that the program wrote and that match a pattern, or all of them for nil.
func (f *Folder) Outputs(patterns []string) ([]string, error) {
	var written []string
	err := fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !f.inputs[name] {
			written = append(written, name)
		}
		return err
	})
	if err != nil || patterns == nil {
		return written, err
	}
	var kept []string
	for _, pattern := range patterns {
		before := len(kept)
		for _, name := range written {
			if Matches(pattern, name) {
				kept = append(kept, name)
			}
		}
		if len(kept) == before {
			return nil, fmt.Errorf("the program did not write %s; its folder is %s", pattern, f.dir)
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept), nil
}

// Copy returns a function that writes out one of the folder's files.
func (f *Folder) Copy(name string) func(io.Writer) error {
	return func(w io.Writer) error {
		file, err := os.Open(f.Path(name))
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
}
