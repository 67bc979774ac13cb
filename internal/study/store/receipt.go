package store

import (
	"iter"
	"os"
	"path/filepath"

	"github.com/studyrunner/studyrunner/internal/base/guard"
)

// relative names a path in a way that still holds after the project has moved.
func (s *Store) relative(path string) string {
	from, to := guard.Resolved(s.dir), guard.Resolved(path)
	if relative, err := filepath.Rel(from, to); err == nil {
		return filepath.ToSlash(relative)
	}
	return to
}

func (s *Store) receiptPath(path string, content Digest) string {
	return s.path(receiptsDir, Sum([]byte(s.relative(path)+"\n"+string(content))))
}

// PutReceipt records that the runner gives path this content. Call it before the write, so that a kill
// cannot leave a file without its receipt.
func (s *Store) PutReceipt(path string, content Digest) error {
	if s.HasReceipt(path, content) {
		return nil
	}
	return s.write(s.receiptPath(path, content), nil)
}

// HasReceipt reports whether the runner has given path this content.
func (s *Store) HasReceipt(path string, content Digest) bool {
	_, err := os.Stat(s.receiptPath(path, content))
	return err == nil
}

// Entries yields every entry that is whole, without counting that as a use.
func (s *Store) Entries() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		reader := Store{dir: s.dir}
		items, _ := os.ReadDir(filepath.Join(s.dir, entriesDir))
		for _, item := range items {
			if data := reader.Entry(Digest(item.Name())); data != nil && !yield(data) {
				return
			}
		}
	}
}

// SpecTag tells apart specs that give their studies one name. It is "" for the first to run, so that
// artefacts do not otherwise depend on where a spec lies.
func (s *Store) SpecTag(study, specPath string) Digest {
	path, spec := s.path(studiesDir, Sum([]byte(study))), s.relative(specPath)
	first, err := os.ReadFile(path)
	if err != nil && s.lock != nil {
		_ = s.write(path, []byte(spec)) // a store that cannot be written fails the first stage
	}
	if err != nil || string(first) == spec {
		return ""
	}
	return Sum([]byte(spec))
}
