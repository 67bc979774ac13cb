// Package guard decides whether the runner may replace a file. Every path outside the store is checked
// here before it is written.
//
// A file may be replaced if it is empty, if the runner wrote it and nobody has changed it since, or if the
// user said so. A study's input is never replaced, nor is a spec or a lock by anything but another.
package guard

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
)

// Role is what a file is to the runner.
type Role string

// The roles.
const (
	Result Role = ""
	Spec   Role = "a spec"
	Lock   Role = "a lock"
)

// maxSpecBytes is how much of a file is read to tell its role.
const maxSpecBytes = 4 << 20

// Target is a path that the runner wants to write.
type Target struct {
	Path string
	Role Role // of the new content
	// UsedAs says what the file is to the study, such as "an input of stage trace", or returns "". It may be nil.
	UsedAs func(path string) string
	// Ours reports whether the file is as the runner wrote it. It may be nil.
	Ours   func(path string) bool
	Force  bool   // the user said to replace the file
	Remedy string // how to say so, as in "pass --force"
}

// Refusal is the error for a target that must not be written.
type Refusal struct{ Path, Why string }

func (r *Refusal) Error() string {
	return fmt.Sprintf("will not overwrite %s, which %s", r.Path, r.Why)
}

// Check returns a *Refusal unless the target may be written.
func (t Target) Check() error {
	info, err := os.Stat(t.Path)
	if err != nil {
		return nil //nolint:nilerr // there is nothing to lose, and the write reports any other fault
	}
	if !info.Mode().IsRegular() {
		return &Refusal{t.Path, "is not a regular file"}
	}
	if t.UsedAs != nil {
		if use := t.UsedAs(t.Path); use != "" {
			return &Refusal{t.Path, "is " + use}
		}
	}
	if info.Size() == 0 || t.Ours != nil && t.Ours(t.Path) {
		return nil
	}
	if role := RoleOf(t.Path); role != Result && role != t.Role {
		return &Refusal{t.Path, "is " + string(role)}
	}
	if t.Force {
		return nil
	}
	if t.Ours == nil {
		return &Refusal{t.Path, "exists already; move it away, or " + t.Remedy}
	}
	return &Refusal{t.Path, "the runner did not write, or which was edited since; move it away, or " + t.Remedy}
}

// Write checks the target and writes data to it. A file that already holds data is left alone, and a
// stream is written to.
func (t Target) Write(data []byte) error {
	if !IsStream(t.Path) {
		if bytes.Equal(head(t.Path, len(data)+1), data) {
			return nil
		}
		if err := t.Check(); err != nil {
			return err
		}
	}
	return atomicfile.WriteBytes(t.Path, data)
}

// Resolved returns the one spelling of the file that a write to path would reach: absolute and without links,
// even if the file or its folder does not exist yet.
func Resolved(path string) string {
	path, _ = filepath.Abs(path)
	target, err := filepath.EvalSymlinks(path)
	switch {
	case err == nil:
		return target
	case filepath.Dir(path) == path:
		return path
	}
	dir := Resolved(filepath.Dir(path))
	target, err = os.Readlink(path)
	switch {
	case err != nil:
		return filepath.Join(dir, filepath.Base(path))
	case !filepath.IsAbs(target):
		target = filepath.Join(dir, target)
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(target)); err == nil {
		return filepath.Join(folder, filepath.Base(target))
	}
	return target
}

// IsStream reports whether path is a pipe, a terminal or one of the process's own descriptors.
func IsStream(path string) bool {
	if path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeCharDevice) != 0
}

// RoleOf tells a spec or a lock by its content, even if it has mistakes or merge conflicts.
func RoleOf(path string) Role {
	text := bytes.TrimPrefix(head(path, maxSpecBytes), []byte("\ufeff"))
	has := func(pattern string) bool { return regexp.MustCompile(pattern).Match(text) }
	switch {
	case has(`\A\s*\{\s*"format":\s*\d+,\s*"study":`):
		return Lock
	case bytes.Contains(text, []byte("version")) && has(`(?m)^version\s*:`) && has(`(?m)^(stages|include)\s*:`):
		return Spec
	default:
		return Result
	}
}

// head returns the first bytes of a regular file, or nil.
func head(path string, limit int) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, int64(limit)))
	return data
}
