package pipeline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/study/store"
)

// maxWatchedFiles bounds the time that looking through one watched folder takes.
const maxWatchedFiles = 100_000

// The states of a watched path that are no digests.
const (
	// ownFile is one that the stage changed, and so its output.
	ownFile store.Digest = "written"
	// tooLarge equals no later state.
	tooLarge store.Digest = "too large"
)

// Watch declares paths or globs that the stage may read where they are. They cannot be in the key, since the
// stage may as well write them. Instead a stored result holds only while they are as its run left them.
func (p *Planner) Watch(paths ...string) { p.instance.watched = append(p.instance.watched, paths...) }

func (in *Instance) watchedStates(s *store.Store) []store.Digest {
	var states []store.Digest
	for _, path := range in.watched {
		states = append(states, in.stateOf(s, path))
	}
	return states
}

// stateOf covers a file's content. Of a folder or a glob, which may hold a model's weights, it covers only the
// files' stamps. What cannot be read counts as absent.
func (in *Instance) stateOf(s *store.Store, path string) store.Digest {
	if digest, _, err := s.DigestFile(path); err == nil {
		return digest
	}
	roots := []string{path}
	if _, err := os.Stat(path); err != nil {
		roots, _ = filepath.Glob(path)
	}
	var listing []byte
	outputs, files := guard.NewOutputFilter(filepath.ToSlash(path)), 0
	var visit func(file string, above []os.FileInfo) error
	visit = func(file string, above []os.FileInfo) error {
		info, err := os.Stat(file)
		name := filepath.Base(file)
		files++
		switch {
		case files > maxWatchedFiles:
			return fs.SkipAll
		case err != nil || name == ".git" || name == "__pycache__" || outputs.Hides(file) || in.isOwnOutput(file):
			return nil //nolint:nilerr // the stage cannot read it either
		case info.Mode().IsRegular():
			listing = fmt.Appendf(listing, "%q %s\n", file, store.StampOf(info))
			return nil
		case !info.IsDir() || slices.ContainsFunc(above, func(folder os.FileInfo) bool { return os.SameFile(folder, info) }):
			return nil // a device, or a loop of links
		}
		entries, _ := os.ReadDir(file)
		for _, entry := range entries {
			if err := visit(filepath.Join(file, entry.Name()), append(above, info)); err != nil {
				return err
			}
		}
		return nil
	}
	for _, root := range roots {
		if errors.Is(visit(root, nil), fs.SkipAll) {
			return tooLarge
		}
	}
	return store.Sum(listing)
}

// settleWatched returns the states to store after a run, given those before it.
func (t *task) settleWatched(env *Env, before []store.Digest) []store.Digest {
	states := t.watchedStates(t.run.store)
	for i, path := range t.watched {
		info, err := os.Stat(path)
		switch {
		case states[i] == tooLarge:
			env.Warnf("%s has too many files to check for changes, so the stage runs every time; name only the folder that it needs", path)
		case states[i] != before[i] && err == nil && info.Mode().IsRegular():
			states[i] = ownFile
		}
	}
	return states
}

// changedSince returns a watched path that is not as the entry's run left it, or "".
func (in *Instance) changedSince(e *entry, s *store.Store) string {
	if len(e.Watched) != len(in.watched) { // an earlier runner stored it
		return ""
	}
	for i, path := range in.watched {
		if was := e.Watched[i]; was == tooLarge || was != ownFile && was != in.stateOf(s, path) {
			return path
		}
	}
	return ""
}
