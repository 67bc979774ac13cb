package replay

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/studyrunner/studyrunner/internal/base/mask"
)

// Origin is what a server depends on beyond its [Subject]. It holds no path of the checkout, so that moves freely.
type Origin struct {
	// Query is a digest of the URL's query without its credentials, which may be rotated.
	Query string `json:"query,omitempty"`
	// Dir is the launch's folder from the spec's, or "" if they are the same.
	Dir string `json:"dir,omitempty"`
	// Declared has the digests of launch.files and of a program given by a relative path. A server needs them all.
	Declared map[string]string `json:"declared,omitempty"`
	// Found has those of the other files that the command names, and of the engine's inherited variables as $NAME.
	// Another machine may lack them.
	Found map[string]string `json:"found,omitempty"`
	// Created names the files in the command that the server made itself, such as its log. They are no inputs.
	Created []string `json:"created,omitempty"`
}

// File is an input of a launched server.
type File struct{ Path, Label string }

// FileDigester returns a digest of a file's content, and when the file was last written, replaced or renamed.
type FileDigester func(path string) (digest string, changed time.Time, err error)

// Present is a server's origin as this machine has it now.
type Present struct {
	Origin
	changed map[string]time.Time // by label
	absent  []File               // the words of the command that name no file
	// isInstalled says that this machine has the server's program, so a variable that it lacks was unset on purpose.
	isInstalled bool
}

// variableMark starts the label of an environment variable.
const variableMark = "$"

// QueryDigest returns [Origin.Query] for a URL.
func QueryDigest(address string) string {
	address, _, _ = strings.Cut(address, "#")
	_, query, _ := strings.Cut(address, "?")
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return pair == "" || mask.IsCredentialName(name)
	})
	if len(kept) == 0 {
		return ""
	}
	return shortDigest(strings.Join(kept, "&"))
}

func shortDigest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// inspect adds the launch's folder and files.
func (p *Present) inspect(l *Launch, digest FileDigester) error {
	p.Dir, p.Declared, p.Found, p.changed = l.DirLabel, map[string]string{}, map[string]string{}, map[string]time.Time{}
	add := func(to map[string]string, file File) (err error) {
		to[file.Label], p.changed[file.Label], err = digest(file.Path)
		return err
	}
	for _, file := range l.Files {
		if err := add(p.Declared, file); err != nil {
			return err
		}
	}
	for i, file := range l.namedFiles() {
		to := p.Found
		if program := l.Command[0]; i == 0 && !filepath.IsAbs(program) && strings.ContainsAny(program, `/\`) {
			to = p.Declared
		}
		info, err := os.Stat(file.Path)
		if err != nil {
			p.absent = append(p.absent, file)
		} else if isServerFile(info) {
			if err := add(to, file); err != nil {
				return err
			}
		}
	}
	p.isInstalled = p.Found[l.Command[0]] != ""
	p.addVariables()
	return nil
}

// isServerFile leaves out the runner itself, whose builds measure alike.
func isServerFile(info os.FileInfo) bool {
	self, _ := os.Executable()
	runner, _ := os.Stat(self)
	return info.Mode().IsRegular() && !os.SameFile(info, runner)
}

// LaunchPaths returns those of the launch's named files, present or not, that are known without a config.
func (o *Options) LaunchPaths() (paths []string) {
	for _, file := range (&Launch{Command: o.commandTexts(), Dir: o.LaunchDir}).namedFiles() {
		if info, err := os.Stat(file.Path); err != nil || isServerFile(info) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// addVariables adds the inherited variables from which an engine takes settings. Its key may be rotated.
func (p *Present) addVariables() {
	prefixes := []string{"VLLM_", "SGLANG_", "SGL_", "TRTLLM_", "TLLM_", "LLAMA_ARG_", "NCCL_"}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		isSetting := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if isSetting && !mask.IsCredentialName(name) {
			p.Found[variableMark+name], p.changed[variableMark+name] = shortDigest(value), time.Now()
		}
	}
}

// namedFiles returns the program, and then whatever in the arguments may be a path: each argument, each
// word of one such as a shell's command line, and the value of name=value. A model's folder is known by its
// config.json.
func (l *Launch) namedFiles() []File {
	inDir := func(name string) File {
		if filepath.IsAbs(name) {
			return File{name, name}
		}
		return File{filepath.Join(l.Dir, name), name}
	}
	files := []File{inDir(l.Command[0])}
	if !strings.ContainsAny(l.Command[0], `/\`) {
		files[0].Path, _ = exec.LookPath(l.Command[0])
	}
	for _, arg := range l.Command[1:] {
		_, value, _ := strings.Cut(arg, "=")
		words := strings.FieldsFunc(arg, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;&|<>()", r) })
		for _, name := range append(words, arg, value) {
			if name != "" && name != l.Command[0] {
				files = append(files, inDir(name))
			}
			if config := inDir(strings.TrimSuffix(name, "/") + "/config.json"); name != "" && isFile(config.Path) {
				files = append(files, config)
			}
		}
	}
	return files
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// ignore takes files that the server makes out of its inputs.
func (p *Present) ignore(created []string) {
	for _, label := range created {
		delete(p.Found, label)
		delete(p.changed, label)
		if !slices.Contains(p.Created, label) {
			p.Created = append(p.Created, label)
		}
	}
}

// noteCreated looks for files that have appeared since the server was inspected.
func (p *Present) noteCreated() {
	for _, file := range p.absent {
		if _, err := os.Stat(file.Path); err == nil {
			p.ignore([]string{file.Label})
		}
	}
}

// matches reports whether nothing on this machine contradicts a stored origin.
func (p *Present) matches(stored *Origin) bool {
	for label, digest := range p.Found {
		if stored.Found[label] != digest {
			return false
		}
	}
	if p.isInstalled && slices.ContainsFunc(p.lacks(stored), func(label string) bool { return strings.HasPrefix(label, variableMark) }) {
		return false
	}
	return p.Query == stored.Query && p.Dir == stored.Dir && maps.Equal(p.Declared, stored.Declared)
}

// lacks returns the files of a stored origin that are not here to be compared.
func (p *Present) lacks(stored *Origin) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(stored.Found)), func(label string) bool { return p.Found[label] != "" })
}

// doubts returns the parts of the origin that may have been different at a time when none was recorded.
func (p *Present) doubts(at time.Time) []string {
	var parts []string
	if p.Query != "" {
		parts = append(parts, "the URL's query")
	}
	if p.Dir != "" {
		parts = append(parts, "launch.dir")
	}
	for _, label := range slices.Sorted(maps.Keys(p.changed)) {
		if p.changed[label].After(at) {
			parts = append(parts, label)
		}
	}
	return parts
}
