package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Collection says what [Collect] keeps.
type Collection struct {
	UsedSince time.Time // entries and packs used after this stay
	// Pinned returns the recipes whose entries stay whatever their age. It is called once no run is writing.
	Pinned  func() (map[Digest]bool, error)
	Objects func(entry []byte) []Digest // the objects that an entry needs
	DryRun  bool
}

// Tally counts files and their bytes.
type Tally struct {
	Files int
	Bytes int64
}

// Collect removes what c does not keep, and what killed runs left. It waits until no run has the store open.
func Collect(ctx context.Context, dir string, c Collection) (removed, kept Tally, err error) {
	s, err := OpenToRead(dir)
	if _, statErr := os.Stat(filepath.Join(dir, "format")); err != nil || statErr != nil {
		return removed, kept, err
	}
	if !c.DryRun {
		lock := newLock(dir)
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return removed, kept, fmt.Errorf("cannot lock the store: %w", err)
		}
		defer lock.Close()
	}
	pinned, err := c.Pinned()
	if err != nil {
		return removed, kept, err
	}

	needed := map[Digest]bool{}
	recent := func(_ Digest, info fs.FileInfo) bool { return info.ModTime().Add(useResolution).After(c.UsedSince) }
	if time.Since(c.UsedSince) < useResolution { // the user wants only what is pinned, or nearly
		recent = func(_ Digest, info fs.FileInfo) bool { return info.ModTime().After(c.UsedSince) }
	}
	// Entries go before their objects, so that an interrupted gc leaves no entry without them.
	for _, folder := range []struct {
		name string
		keep func(Digest, fs.FileInfo) bool
	}{
		{entriesDir, func(recipe Digest, info fs.FileInfo) bool {
			keep := pinned[recipe] || recent(recipe, info)
			if keep {
				for _, object := range c.Objects(s.Entry(recipe)) {
					needed[object] = true
				}
			}
			return keep
		}},
		{objectsDir, func(object Digest, _ fs.FileInfo) bool { return needed[object] }},
		{packsDir, recent},
		{stampsDir, recent},
		{tempDir, func(Digest, fs.FileInfo) bool { return false }},
	} {
		if err := prune(filepath.Join(dir, folder.name), folder.keep, c.DryRun, &removed, &kept); err != nil {
			return removed, kept, err
		}
	}
	return removed, kept, nil
}

func prune(folder string, keep func(Digest, fs.FileInfo) bool, dryRun bool, removed, kept *Tally) error {
	items, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, item := range items {
		path := filepath.Join(folder, item.Name())
		info, err := item.Info()
		if err != nil { // a dry run may see a running study's temporary files come and go
			continue
		}
		if keep(Digest(item.Name()), info) {
			kept.add(path)
			continue
		}
		removed.add(path)
		if !dryRun {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Tally) add(root string) {
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			t.Files++
			t.Bytes += info.Size()
		}
		return nil
	})
}
