package pipeline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/study/store"
)

const manifestName = guard.ManifestName

// published is the manifest in a stage's folder: the record of its last run.
type published struct {
	Format int          `json:"format"`
	Stage  string       `json:"stage"`
	Key    store.Digest `json:"key"`
	// Overrides is a digest of the --set values, which may be paths or secrets.
	Overrides store.Digest `json:"overrides,omitempty"`
	// Spec is set if another spec used the study's name first.
	Spec store.Digest `json:"spec,omitempty"`
	*Manifest
}

// Dir returns the folder of the study's artefacts.
func (s *Study) Dir(out string) string { return filepath.Join(out, s.Name) }

func (in *Instance) dir(out string) string {
	return filepath.Join(in.study.Dir(out), instanceFolder(in.Name))
}

// instanceFolder returns where in the study's folder the named instance's artefacts are.
func instanceFolder(name string) string {
	stage, label, inMatrix := strings.Cut(name, "[")
	if !inMatrix {
		return stage
	}
	return filepath.Join(stage, matrixFolder(strings.TrimSuffix(label, "]")))
}

func (s *Study) overrides() store.Digest {
	if len(s.sets) == 0 {
		return ""
	}
	return store.Sum(canonical(slices.Sorted(slices.Values(s.sets))))
}

// readPublished returns nil if dir has no readable manifest.
func readPublished(dir string) *published {
	data, _ := os.ReadFile(filepath.Join(dir, manifestName))
	return decodePublished(data)
}

func decodePublished(data []byte) *published {
	var p published
	if json.Unmarshal(data, &p) != nil || p.Manifest == nil || p.Key == "" || p.Stage == "" {
		return nil
	}
	return &p
}

// publish makes the stage's folder, and its deliveries, match the manifest. What matches is left alone.
func (t *task) publish(m *Manifest) error {
	var text bytes.Buffer
	key := store.Sum([]byte(string(m.digest()) + " " + m.Build))
	_ = json.Indent(&text, canonical(published{store.Format, t.Name, key, t.study.overrides(), t.run.resolver.specTag, m}), "", "  ")
	text.WriteByte('\n')
	if err := t.updateFolder(m, text.Bytes()); err != nil {
		return cannotWrite(err)
	}
	if m.FailedCheck != "" {
		return nil
	}
	return cannotWrite(t.deliver(m))
}

func (t *task) updateFolder(m *Manifest, manifest []byte) error {
	path := t.artefactPath(manifestName)
	text, _ := os.ReadFile(path)
	outdated := slices.DeleteFunc(slices.Clone(m.Files), func(f File) bool { return t.run.store.Holds(t.artefactPath(f.Name), f.Object) })
	same := bytes.Equal(text, manifest)
	if same && len(outdated) == 0 {
		return nil
	}
	previous := decodePublished(text)
	if previous == nil && len(text) > 0 {
		// Beside files that are this result's, it is a manifest that was edited or damaged.
		if err := t.makeWay(manifestName, "", len(outdated) < len(m.Files)); err != nil {
			return err
		}
	}
	for _, file := range outdated {
		var listed store.Digest
		if previous != nil {
			listed = previous.object(file.Name)
		}
		if err := t.makeWay(file.Name, listed, listed != ""); err != nil {
			return err
		}
	}
	if previous == nil { // the manifest goes first, since it keeps patterns from matching the files
		if err := t.run.store.Place(path, atomicfile.Bytes(manifest)); err != nil {
			return err
		}
		return t.copyFiles(outdated)
	}
	if !same {
		if err := t.replaceFiles(previous, m); err != nil {
			return err
		}
	}
	if err := t.copyFiles(outdated); err != nil || same {
		return err
	}
	return t.run.store.Place(path, atomicfile.Bytes(manifest))
}

func (t *task) artefactPath(name string) string {
	return filepath.Join(t.result.Dir, filepath.FromSlash(name))
}

// makeWay fails unless a file of the stage's folder may be replaced. listed is what the last manifest says
// that it holds. A file that was the runner's and has been edited is kept under another name.
func (t *task) makeWay(name string, listed store.Digest, wasOurs bool) error {
	path := t.artefactPath(name)
	content, _, err := t.run.store.DigestFile(path)
	// A file that the store has is from a run that was killed, or is still going.
	if err != nil || content == listed || t.run.store.Intact(content) {
		return nil //nolint:nilerr // no file is there to lose
	}
	target := guard.Target{
		Path: path, UsedAs: t.usedAs, Force: wasOurs || t.forcedByName,
		Remedy: "use another --out, or name the stage with --force",
	}
	if err := target.Check(); err != nil {
		return t.errorf("", "%v", err)
	}
	if !wasOurs {
		return nil
	}
	kept := path + ".edited-" + content.Short()
	t.emit(Event{Type: Logged, Message: fmt.Sprintf("%s was edited; that version is now %s", path, filepath.Base(kept))})
	return os.Rename(path, kept)
}

// replaceFiles does all that needs space before it changes the folder, so that a full disk leaves the
// previous result whole.
func (t *task) replaceFiles(previous *published, m *Manifest) error {
	had := map[string]store.Digest{}
	for _, file := range previous.Files {
		had[file.Name] = file.Object
	}
	changed := slices.DeleteFunc(slices.Clone(m.Files), func(f File) bool { return had[f.Name] == f.Object })
	// The first, as a rule the main table, can go straight to its place once the rest are copied.
	var direct []File
	if len(changed) > 0 && had[changed[0].Name] != "" {
		direct, changed = changed[:1], changed[1:]
	}
	copies := make([]string, len(changed))
	if len(changed) > 0 {
		scratch, err := t.run.store.Scratch()
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		for i, file := range changed {
			copies[i], err = atomicfile.Temp(scratch, atomicfile.CopyOf(t.run.store.Path(file.Object)))
			if err != nil {
				return err
			}
		}
	}
	if err := t.copyFiles(direct); err != nil {
		return err
	}
	removeArtefacts(t.run.store, t.result.Dir, previous, m.Files)
	for i, file := range changed {
		// The caller checks every file, and copies any that could not be moved to another file system.
		_ = atomicfile.Install(copies[i], t.artefactPath(file.Name))
	}
	return nil
}

func (t *task) copyFiles(files []File) error {
	for _, file := range files {
		if err := t.run.store.CopyTo(file.Object, t.artefactPath(file.Name)); err != nil {
			return err
		}
	}
	return nil
}

// removeArtefacts removes what dir's manifest lists and keep does not. Other files there, and edited
// ones, are the user's.
func removeArtefacts(s *store.Store, dir string, previous *published, keep []File) {
	kept := map[string]bool{}
	for _, file := range keep {
		kept[file.Name] = true
	}
	for _, file := range previous.Files {
		if !filepath.IsLocal(file.Name) || kept[file.Name] || !s.Holds(filepath.Join(dir, file.Name), file.Object) {
			continue
		}
		name := filepath.Clean(file.Name)
		for name != "." && os.Remove(filepath.Join(dir, name)) == nil { // and the folders that it leaves empty
			name = filepath.Dir(name)
		}
	}
}

// removeStaleInstances clears the folders of matrix values that a stage no longer has, so that a glob over
// its folder finds only current results. While any of its instances lacks a result, the earlier ones stay.
func (r *run) removeStaleInstances() {
	for _, instances := range r.study.ByStage() {
		current := map[string]bool{}
		for _, in := range instances {
			if t := r.tasks[in]; t != nil && !t.storedOnly && t.result.Manifest != nil {
				current[t.result.Dir] = true
			}
		}
		if len(current) == len(instances) {
			r.removeOtherInstances(r.study.Dir(r.options.Out), instances[0].StageName, current)
		}
	}
}

func (r *run) removeOtherInstances(studyDir, stage string, current map[string]bool) {
	stageDir := filepath.Join(studyDir, stage)
	folders := []string{stageDir}
	items, _ := os.ReadDir(stageDir)
	for _, item := range items {
		if item.IsDir() {
			folders = append(folders, filepath.Join(stageDir, item.Name()))
		}
	}
	for _, dir := range folders {
		if current[dir] {
			continue
		}
		// A manifest that belongs in another folder is a user's copy, or a program's output.
		if p := readPublished(dir); p != nil && filepath.Join(studyDir, instanceFolder(p.Stage)) == dir {
			removeArtefacts(r.store, dir, p, nil)
			_ = os.Remove(filepath.Join(dir, manifestName))
			_ = os.Remove(dir) // only if it is empty
		}
	}
}
