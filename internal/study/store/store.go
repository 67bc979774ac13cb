// Package store keeps a study's results by content. It knows nothing about stages.
//
// An object is a file named by the digest of its bytes. An entry, filed under the digest of a recipe,
// says which objects following that recipe gave. Packs hold the many small results of a sweep.
//
// Every file is written under a temporary name and renamed, and an entry after its objects, so any number
// of processes may share a store and any may be killed. Whatever is damaged counts as absent. Writers
// hold a shared file lock, which the kernel drops with the process; [Collect] takes it exclusively.
package store

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"github.com/studyrunner/studyrunner/internal/base/atomicfile"
)

// Format is the version of the store's layout.
const Format = 1

// The store's folders.
const (
	objectsDir = "objects"
	entriesDir = "entries"
	packsDir   = "packs"
	stampsDir  = "stamps"
	tempDir    = "tmp"
	// These two hold a few bytes for each file or study, and gc leaves them.
	receiptsDir = "receipts"
	studiesDir  = "studies"
)

const (
	lockPoll = 50 * time.Millisecond
	// useResolution spares a write on each hit: gc needs to know the last use only roughly.
	useResolution = time.Hour
)

// Digest is a hash in hex: [Sum] for recipes and other small texts, [Content] for files and objects.
type Digest string

// Sum returns the SHA-256 of data.
func Sum(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:]))
}

// Content returns the digest that data has as a file or an object: its 128-bit XXH3, as xxh128sum prints
// it. That is no defence against a forger, but SHA-256 would take longer than parsing a trace does.
func Content(data []byte) Digest { return contentDigest(xxh3.Hash128(data)) }

const contentDigestLength = 32

func contentDigest(hash xxh3.Uint128) Digest {
	sum := hash.Bytes()
	return Digest(hex.EncodeToString(sum[:]))
}

// Short returns enough of the digest for people to tell it from others.
func (d Digest) Short() string { return string(d[:min(len(d), 12)]) }

// Store is safe for concurrent use.
type Store struct {
	dir  string
	lock *flock.Flock // nil if the store is only read
}

// OpenToRead opens a store, which need not exist, without ever changing it.
func OpenToRead(dir string) (*Store, error) {
	text, err := os.ReadFile(filepath.Join(dir, "format"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if format, _ := strconv.Atoi(strings.TrimSpace(string(text))); format > Format {
		return nil, fmt.Errorf("the store %s has format %d, newer than this runner's %d; upgrade the runner or use another --out", dir, format, Format)
	}
	return &Store{dir: dir}, nil
}

// Open opens or creates a store. It waits for any gc in progress.
func Open(ctx context.Context, dir string) (*Store, error) {
	s, err := OpenToRead(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, "format")); err != nil {
		if err := s.write(filepath.Join(dir, "format"), fmt.Appendln(nil, Format)); err != nil {
			return nil, err
		}
	}
	s.lock = newLock(dir)
	// Some cluster file systems have no locks. Runs are safe without them, and gc then refuses to start.
	_, _ = s.lock.TryRLockContext(ctx, lockPoll)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return s, nil
}

func newLock(dir string) *flock.Flock {
	return flock.New(filepath.Join(dir, "lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
}

// Close lets gc run.
func (s *Store) Close() {
	if s.lock != nil {
		_ = s.lock.Close()
	}
}

func (s *Store) path(folder string, d Digest) string {
	return filepath.Join(s.dir, folder, filepath.Base(string(d))) // a digest may come from an edited manifest
}

func (s *Store) write(path string, data []byte) error {
	return atomicfile.WriteVia(filepath.Join(s.dir, tempDir), path, atomicfile.Bytes(data))
}

// Path returns where an object lies.
func (s *Store) Path(object Digest) string { return s.path(objectsDir, object) }

// Intact reports whether the object is present and undamaged.
func (s *Store) Intact(object Digest) bool { return s.Holds(s.Path(object), object) }

// Holds reports whether the file at path has the given content.
func (s *Store) Holds(path string, content Digest) bool {
	digest, _, err := s.DigestFile(path)
	return err == nil && digest == content
}

// Put stores what write produces as an object.
func (s *Store) Put(write func(io.Writer) error) (Digest, error) {
	hash := xxh3.New()
	temp, err := atomicfile.Temp(filepath.Join(s.dir, tempDir), func(f *os.File) error {
		buffered := bufio.NewWriterSize(io.MultiWriter(f, hash), 16<<10)
		if err := write(buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
	if err != nil {
		return "", err
	}
	object := contentDigest(hash.Sum128())
	if s.Intact(object) {
		return object, os.Remove(temp)
	}
	if err := atomicfile.Install(temp, s.Path(object)); err != nil {
		return "", err
	}
	s.rememberWritten(s.Path(object), object)
	return object, nil
}

// Discard drops an object that could not be read, so that the next run makes it again.
func (s *Store) Discard(object Digest) {
	if s.lock != nil {
		_ = os.Remove(s.Path(object))
	}
}

// CopyTo makes the file at path a copy of the object, unless it already is one. It is no link, so editing
// it cannot damage the store.
func (s *Store) CopyTo(object Digest, path string) error {
	if s.Holds(path, object) {
		return nil
	}
	if err := s.Place(path, atomicfile.CopyOf(s.Path(object))); err != nil {
		return err
	}
	s.rememberWritten(path, object)
	return nil
}

// Place writes a file outside the store. The unfinished file is in the store, where a kill leaves it for
// gc, unless path is on another file system.
func (s *Store) Place(path string, write func(*os.File) error) error {
	err := atomicfile.WriteVia(filepath.Join(s.dir, tempDir), path, write)
	if _, cannotMove := errors.AsType[*os.LinkError](err); cannotMove {
		return atomicfile.Write(path, write)
	}
	return err
}

// PutEntry files data under a recipe's digest.
func (s *Store) PutEntry(recipe Digest, data []byte) error {
	return s.write(s.path(entriesDir, recipe), append([]byte(Sum(data)+"\n"), data...))
}

// Entry returns what is filed under a recipe's digest, or nil.
func (s *Store) Entry(recipe Digest) []byte {
	path := s.path(entriesDir, recipe)
	content, _ := os.ReadFile(path)
	checksum, data, _ := bytes.Cut(content, []byte("\n"))
	if Digest(checksum) != Sum(data) {
		return nil
	}
	s.markUsed(path)
	return data
}

func (s *Store) markUsed(path string) {
	if s.lock == nil {
		return
	}
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > useResolution {
		_ = os.Chtimes(path, time.Now(), time.Now()) // at worst gc drops it early
	}
}

// Scratch makes an empty folder that lasts until its user or gc removes it, and returns its absolute path.
func (s *Store) Scratch() (string, error) {
	dir, err := filepath.Abs(filepath.Join(s.dir, tempDir, "work-"+rand.Text()))
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o777)
}
