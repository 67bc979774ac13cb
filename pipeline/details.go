package pipeline

import (
	"os"

	"github.com/studyrunner/studyrunner/internal/study/store"
)

// File returns a file that the stage stored beside its ports, or nil if it has none of that name.
func (r *Result) File(name string) ([]byte, error) {
	if r.Manifest == nil || r.Manifest.object(name) == "" {
		return nil, nil
	}
	return os.ReadFile(r.store.Path(r.Manifest.object(name)))
}

// Memo returns what was computed earlier from this stored result under key, or computes and stores it.
// It is for work that follows a run, such as a report's. A store that cannot be written keeps nothing.
func (r *Result) Memo(key string, compute func() ([]byte, error)) ([]byte, error) {
	packs, err := r.store.OpenPacks(store.Sum([]byte("memo " + string(r.Manifest.digest()) + " " + Build())))
	if err != nil {
		return nil, err
	}
	if stored, ok := packs.Get(key); ok {
		return stored, nil
	}
	result, err := compute()
	if err == nil && packs.Put(key, result) == nil {
		_ = packs.Flush()
	}
	return result, err
}
