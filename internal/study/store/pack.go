package store

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A pack file is a run of records: CRC-32 of the rest (4 bytes), the result's length (8), the key's
// digest (32), the result. Reading stops at the first record that does not check.
const (
	lengthAt = 4
	keyAt    = lengthAt + 8
	resultAt = keyAt + sha256.Size
)

// A pack is written when it is this large or this old, which bounds memory and what a kill can lose.
const (
	maxPackBytes = 1 << 20
	maxPackAge   = time.Second
)

type unitKey [sha256.Size]byte

// place is where a record lies: in a pack file or, if pack is nil, among the unwritten ones.
type place struct {
	pack       *string
	from, size int
}

// Packs holds the results of the units that share a scope. It is safe for concurrent use.
type Packs struct {
	store *Store
	dir   string

	mu         sync.Mutex
	index      map[unitKey]place
	indexed    map[string]bool // pack files, by name
	unwritten  []byte
	lastFlush  time.Time
	loadedName string // the pack last read, since neighbours are read together
	loaded     []byte
}

// OpenPacks indexes the results stored under a scope.
func (s *Store) OpenPacks(scope Digest) (*Packs, error) {
	p := &Packs{store: s, dir: s.path(packsDir, scope), index: map[unitKey]place{}, indexed: map[string]bool{}, lastFlush: time.Now()}
	s.markUsed(p.dir)
	return p, p.Refresh()
}

// Refresh indexes the packs that other processes have written since.
func (p *Packs) Refresh() error {
	files, err := os.ReadDir(p.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, file := range files {
		if name := file.Name(); !p.indexed[name] {
			p.addToIndex(&name, p.load(name))
		}
	}
	return nil
}

func (p *Packs) addToIndex(name *string, pack []byte) {
	p.indexed[*name] = true
	for from := 0; ; {
		size := recordSize(pack[from:])
		if size == 0 {
			return
		}
		p.index[unitKey(pack[from+keyAt:])] = place{name, from, size}
		from += size
	}
}

// recordSize returns the size of the record that data starts with, or 0 if it is cut short or damaged.
func recordSize(data []byte) int {
	if len(data) < resultAt {
		return 0
	}
	length := binary.LittleEndian.Uint64(data[lengthAt:])
	if length > uint64(len(data)-resultAt) {
		return 0
	}
	size := resultAt + int(length)
	if binary.LittleEndian.Uint32(data) != crc32.ChecksumIEEE(data[lengthAt:size]) {
		return 0
	}
	return size
}

func (p *Packs) load(name string) []byte {
	if p.loadedName != name {
		p.loaded, _ = os.ReadFile(filepath.Join(p.dir, name)) // an unreadable pack holds no records
		p.loadedName = name
	}
	return p.loaded
}

// Has reports whether a result is stored under key.
func (p *Packs) Has(key string) bool {
	digest := sha256.Sum256([]byte(key))
	p.mu.Lock()
	defer p.mu.Unlock()
	_, ok := p.index[digest]
	return ok
}

// Get returns the result stored under key. The caller must not change it.
func (p *Packs) Get(key string) ([]byte, bool) {
	digest := sha256.Sum256([]byte(key))
	p.mu.Lock()
	defer p.mu.Unlock()
	at, ok := p.index[digest]
	if !ok {
		return nil, false
	}
	pack := p.unwritten
	if at.pack != nil {
		pack = p.load(*at.pack)
	}
	if at.from > len(pack) || recordSize(pack[at.from:]) != at.size {
		return nil, false
	}
	return pack[at.from+resultAt : at.from+at.size : at.from+at.size], true
}

// Put stores a result under key. It may stay in memory until Flush.
func (p *Packs) Put(key string, result []byte) error {
	digest := sha256.Sum256([]byte(key))
	p.mu.Lock()
	defer p.mu.Unlock()
	from := len(p.unwritten)
	p.unwritten = appendRecord(p.unwritten, digest, result)
	p.index[digest] = place{nil, from, len(p.unwritten) - from}
	if len(p.unwritten) < maxPackBytes && time.Since(p.lastFlush) < maxPackAge {
		return nil
	}
	return p.flush()
}

func appendRecord(pack []byte, key unitKey, result []byte) []byte {
	from := len(pack)
	pack = binary.LittleEndian.AppendUint32(pack, 0)
	pack = binary.LittleEndian.AppendUint64(pack, uint64(len(result)))
	pack = append(append(pack, key[:]...), result...)
	binary.LittleEndian.PutUint32(pack[from:], crc32.ChecksumIEEE(pack[from+lengthAt:]))
	return pack
}

// Flush writes the results that are still in memory.
func (p *Packs) Flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flush()
}

func (p *Packs) flush() error {
	if len(p.unwritten) == 0 {
		return nil
	}
	name := string(Sum(p.unwritten))
	if err := p.store.write(filepath.Join(p.dir, name), p.unwritten); err != nil {
		return err
	}
	p.addToIndex(&name, p.unwritten)
	p.loadedName, p.loaded = name, p.unwritten
	p.unwritten, p.lastFlush = nil, time.Now()
	return nil
}
