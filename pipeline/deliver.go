package pipeline

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/study/store"
)

// deliver restores the copies that the stage keeps outside its folder: all of them, or none.
func (t *task) deliver(m *Manifest) error {
	s := t.run.store
	for _, d := range t.deliveries {
		if object := m.object(d.name); object == "" || s.Holds(d.path, object) {
			continue
		}
		target := guard.Target{
			Path: d.path, UsedAs: t.usedAs, Ours: t.run.hasReceipt,
			Force: t.overwrites || t.forcedByName, Remedy: "set overwrite: true",
		}
		if err := target.Check(); err != nil {
			return t.errorf(d.option, "%v", err)
		}
	}
	for _, d := range t.deliveries {
		object := m.object(d.name)
		if object == "" {
			continue
		}
		if err := s.PutReceipt(d.path, object); err != nil {
			return err
		}
		if err := s.CopyTo(object, guard.Resolved(d.path)); err != nil { // a link stays a link
			return err
		}
	}
	return nil
}

func (r *run) hasReceipt(path string) bool {
	content, _, err := r.store.DigestFile(path)
	return err == nil && r.store.HasReceipt(path, content)
}

// kindFile is an artefact of a kind.
type kindFile struct {
	kind, name string
	object     store.Digest
}

// addMissingReceipts gives receipts to the copies that a runner delivered before there were any. It must
// come before the stage runs, which may replace the entry that tells.
func (t *task) addMissingReceipts() error {
	for _, d := range t.deliveries {
		content, _, err := t.run.store.DigestFile(d.path)
		if err != nil || t.run.store.HasReceipt(d.path, content) || !t.run.filesWithoutReceipts()[kindFile{t.Kind.Name, d.name, content}] {
			continue
		}
		if err := t.run.store.PutReceipt(d.path, content); err != nil {
			return cannotWrite(err)
		}
	}
	return nil
}

func (r *run) listFilesWithoutReceipts() map[kindFile]bool {
	files := map[kindFile]bool{}
	for data := range r.store.Entries() {
		if e := decodeEntry(data); e != nil && !e.Receipts {
			for _, file := range e.Files {
				files[kindFile{e.Kind, file.Name, file.Object}] = true
			}
		}
	}
	return files
}

// usedFiles are the files that a study reads, listed when first needed.
type usedFiles struct {
	once  sync.Once
	files []usedFile
}

type usedFile struct {
	info   os.FileInfo
	reader *Instance // nil for the spec
}

// UsedAs says what the file at path is to the study, its spec or an input, or returns "".
func (s *Study) UsedAs(path string) string { return new(usedFiles).describe(s, nil, path) }

func (t *task) usedAs(path string) string { return t.run.used.describe(t.study, t.Instance, path) }

// describe leaves out readers that come after the writer, since they read its output back.
func (u *usedFiles) describe(study *Study, writer *Instance, path string) string {
	target, err := os.Stat(path)
	if err != nil {
		return ""
	}
	u.once.Do(func() { u.list(study) })
	for _, file := range u.files {
		switch {
		case !os.SameFile(target, file.info):
		case file.reader == nil:
			return "the spec"
		case !file.reader.follows(writer):
			return fmt.Sprintf("an input of stage %s", file.reader.Name)
		}
	}
	return ""
}

func (in *Instance) follows(other *Instance) bool { return in != other && ancestors(in)[other] }

func (u *usedFiles) list(study *Study) {
	add := func(path string, reader *Instance) {
		if info, err := os.Stat(path); err == nil {
			u.files = append(u.files, usedFile{info, reader})
		}
	}
	for _, file := range study.Files {
		add(file.Path, nil)
	}
	for _, in := range study.Instances {
		for _, l := range in.listings {
			sources, _ := l.list() // the stage reports its own missing files
			for _, source := range sources {
				add(source.Path, in)
			}
		}
	}
}

// LockPath returns where the study's lock lies.
func (s *Study) LockPath() string { return s.Path + ".lock" }

// isOwnOutput reports whether the study writes path, other than in a stage that this one follows.
func (in *Instance) isOwnOutput(path string) bool {
	if filepath.Clean(path) == filepath.Clean(in.study.LockPath()) {
		return true
	}
	if len(in.study.writers) == 0 {
		return false
	}
	writer := in.study.writers[guard.Resolved(path)]
	return writer != nil && !in.follows(writer)
}

// checkDeliveries refuses two writers of one path, and any of the lock's.
func (b *builder) checkDeliveries() {
	writers := map[string]*Instance{}
	for _, in := range b.study.Instances {
		for _, d := range in.deliveries {
			path := guard.Resolved(d.path)
			switch other := writers[path]; {
			case path == guard.Resolved(b.study.LockPath()):
				b.errs.Add(in.errorf(d.option, "will not overwrite %s, which is the study's lock", d.path))
			case other == nil:
				writers[path] = in
			case other.StageName == in.StageName:
				b.errs.Add(in.errorf(d.option, "every instance would write %s; put the matrix's values in the path", d.path))
			default:
				b.errs.Add(in.errorf(d.option, "stage %q also writes %s", other.StageName, d.path))
			}
		}
	}
	b.study.writers = writers
}
