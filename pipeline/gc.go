package pipeline

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/studyrunner/studyrunner/internal/study/store"
)

// Collect removes from the store under out what no run has used since the given time. It keeps the last
// result of every stage that has a folder under out, and touches nothing outside the store.
func Collect(ctx context.Context, out string, usedSince time.Time, dryRun bool) (removed, kept store.Tally, err error) {
	return store.Collect(ctx, storeDir(out), store.Collection{
		UsedSince: usedSince,
		DryRun:    dryRun,
		Pinned:    func() (map[store.Digest]bool, error) { return publishedRecipes(out) },
		Objects: func(data []byte) []store.Digest {
			if e := decodeEntry(data); e != nil {
				return e.objects()
			}
			return nil
		},
	})
}

func publishedRecipes(out string) (map[store.Digest]bool, error) {
	recipes := map[store.Digest]bool{}
	for _, pattern := range []string{"*/*/", "*/*/*/"} { // study/stage, and a matrix's instances
		manifests, err := fs.Glob(os.DirFS(out), pattern+manifestName)
		if err != nil {
			return nil, err
		}
		for _, path := range manifests {
			if p := readPublished(filepath.Join(out, filepath.Dir(path))); p != nil {
				recipes[p.digest()] = true
			}
		}
	}
	return recipes, nil
}
