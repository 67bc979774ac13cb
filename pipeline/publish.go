package pipeline

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
	"github.com/studyrunner/studyrunner/internal/study/store"
)

const manifestName = "manifest.json"

// published is the manifest in a stage's folder: the record of its last run.
type published struct {
	Format int          `json:"format"`
	Stage  string       `json:"stage"`
	Key    store.Digest `json:"key"`
	// Overrides is a digest of the --set values, which may be paths or secrets.
	Overrides store.Digest `json:"overrides,omitempty"`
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
	if json.Unmarshal(data, &p) != nil || p.Manifest == nil {
		return nil
	}
	return &p
}

// publish makes the stage's folder, and its deliveries, match the manifest. What matches is left alone.
func (t *task) publish(m *Manifest) error {
	var text bytes.Buffer
	key := store.Sum([]byte(string(m.digest()) + " " + m.Build))
	_ = json.Indent(&text, canonical(published{store.Format, t.Name, key, t.study.overrides(), m}), "", "  ")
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
	path := filepath.Join(t.result.Dir, manifestName)
	text, _ := os.ReadFile(path)
	same := bytes.Equal(text, manifest)
	if !same {
		if previous := decodePublished(text); previous != nil {
			if err := t.replaceFiles(previous, m); err != nil {
				return err
			}
		}
	}
	if err := t.copyFiles(m.Files); err != nil || same {
		return err
	}
	return t.run.store.Place(path, atomicfile.Bytes(manifest))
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
	removeArtefacts(t.result.Dir, previous, m.Files)
	for i, file := range changed {
		// The caller checks every file, and copies any that could not be moved to another file system.
		_ = atomicfile.Install(copies[i], filepath.Join(t.result.Dir, filepath.FromSlash(file.Name)))
	}
	return nil
}

func (t *task) copyFiles(files []File) error {
	for _, file := range files {
		if err := t.run.store.CopyTo(file.Object, filepath.Join(t.result.Dir, filepath.FromSlash(file.Name))); err != nil {
			return err
		}
	}
	return nil
}

// removeArtefacts removes what dir's manifest lists and keep does not. Other files there are the user's.
func removeArtefacts(dir string, previous *published, keep []File) {
	kept := map[string]bool{}
	for _, file := range keep {
		kept[file.Name] = true
	}
	for _, file := range previous.Files {
		if !filepath.IsLocal(file.Name) || kept[file.Name] {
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
			removeOtherInstances(r.study.Dir(r.options.Out), instances[0].StageName, current)
		}
	}
}

func removeOtherInstances(studyDir, stage string, current map[string]bool) {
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
			removeArtefacts(dir, p, nil)
			_ = os.Remove(filepath.Join(dir, manifestName))
			_ = os.Remove(dir) // only if it is empty
		}
	}
}
