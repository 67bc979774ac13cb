package store

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// minRememberedBytes is where hashing a file starts to cost more than reading its stamp.
	minRememberedBytes = 128 << 10
	// settleTime covers the coarsest file-system clock. A file changed more recently could change again
	// and keep its stamp.
	settleTime = 2 * time.Second
)

// Stamp is what the file system says of a file; any write changes it.
type Stamp struct {
	Size              int64
	inode             uint64
	modified, changed int64 // ns since 1970
}

// StampOf returns a file's stamp.
func StampOf(info os.FileInfo) Stamp {
	inode, changed := inodeAndChange(info)
	return Stamp{info.Size(), inode, info.ModTime().UnixNano(), changed}
}

// Matches reports whether the file at path is as it was when stamped.
func (st Stamp) Matches(path string) bool {
	info, err := os.Stat(path)
	return err == nil && StampOf(info) == st
}

// Changed returns when the file was last written or, where the system records that, moved.
func (st Stamp) Changed() time.Time { return time.Unix(0, max(st.modified, st.changed)) }

func (st Stamp) String() string {
	return fmt.Sprintf("%d %d %d %d ", st.Size, st.inode, st.modified, st.changed)
}

var hashBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// DigestFile returns the digest of any regular file. A large one is read only if its stamp has changed.
func (s *Store) DigestFile(path string) (Digest, Stamp, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", Stamp{}, err
	}
	if !info.Mode().IsRegular() {
		return "", Stamp{}, fmt.Errorf("%s is not a regular file", path)
	}
	stamp, started := StampOf(info), time.Now()
	if stamp.Size >= minRememberedBytes {
		note, _ := os.ReadFile(s.stampPath(path))
		if digest, ok := strings.CutPrefix(string(note), stamp.String()); ok && len(digest) == contentDigestLength {
			s.markUsed(s.stampPath(path))
			return Digest(digest), stamp, nil
		}
	}
	digest, err := hashFile(path)
	if err == nil && started.Sub(time.Unix(0, stamp.changed)) > settleTime {
		s.remember(path, stamp, digest)
	}
	return digest, stamp, err
}

func hashFile(path string) (Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	buffer := hashBuffers.Get().(*[128 << 10]byte)
	defer hashBuffers.Put(buffer)
	hash := xxh3.New()
	// Hiding the file's WriteTo makes CopyBuffer use the buffer.
	_, err = io.CopyBuffer(hash, struct{ io.Reader }{file}, buffer[:])
	return contentDigest(hash.Sum128()), err
}

func (s *Store) stampPath(path string) string {
	absolute, _ := filepath.Abs(path)
	return s.path(stampsDir, Sum([]byte(absolute)))
}

// rememberWritten records the digest of a file that the store has just written.
func (s *Store) rememberWritten(path string, digest Digest) {
	if info, err := os.Stat(path); err == nil {
		s.remember(path, StampOf(info), digest)
	}
}

func (s *Store) remember(path string, stamp Stamp, digest Digest) {
	if s.lock != nil && stamp.Size >= minRememberedBytes {
		_ = s.write(s.stampPath(path), []byte(stamp.String()+string(digest))) // at worst the file is read again
	}
}
