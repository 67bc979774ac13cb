package store

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func openTemp(tb testing.TB) *Store {
	s, err := Open(tb.Context(), tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

func TestNewerFormatIsRefused(t *testing.T) {
	s := openTemp(t)
	_ = os.WriteFile(filepath.Join(s.dir, "format"), []byte("2\n"), 0o666)
	if _, err := Open(t.Context(), s.dir); err == nil || !strings.Contains(err.Error(), "upgrade the runner") {
		t.Fatalf("got %v", err)
	}
}

func TestLargeObjectIsRememberedUntilItChanges(t *testing.T) {
	s := openTemp(t)
	data := bytes.Repeat([]byte("x"), minRememberedBytes)
	object, err := s.Put(func(w io.Writer) error { _, err := w.Write(data); return err })
	if err != nil {
		t.Fatal(err)
	}
	path := s.Path(object)
	info, _ := os.Stat(path)
	s.remember(path, StampOf(info), Content(nil))
	if got, _, _ := s.DigestFile(path); got != Content(nil) {
		t.Fatal("the file was read although its stamp had not changed")
	}

	s.remember(path, StampOf(info), object)
	data[0] = 'y'
	for StampOf(info).Matches(path) { // until the file system's clock ticks
		_ = os.WriteFile(path, data, 0o666)
		_ = os.Chtimes(path, info.ModTime(), info.ModTime())
	}
	if s.Intact(object) {
		t.Fatal("a change that kept the size and the modification time went unnoticed")
	}
}

// A damaged pack may lose results, but never gives a wrong one.
func FuzzPack(f *testing.F) {
	f.Add([]byte("one"), []byte(""), 5, byte(1), 1000)
	f.Add([]byte("one"), []byte("two"), 0, byte(0), 60)
	f.Fuzz(func(t *testing.T, a, b []byte, at int, flip byte, keep int) {
		s := openTemp(t)
		packs, _ := s.OpenPacks("scope")
		want := map[string][]byte{"a": a, "b": b}
		_ = packs.Put("a", a)
		_ = packs.Put("b", b)
		if err := packs.Flush(); err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(packs.dir, packs.loadedName)
		data, _ := os.ReadFile(path)
		data[uint(at)%uint(len(data))] ^= flip
		whole := flip == 0 && keep >= len(data)
		_ = os.WriteFile(path, data[:min(max(keep, 0), len(data))], 0o666)

		packs, _ = s.OpenPacks("scope")
		for key, result := range want {
			if got, ok := packs.Get(key); ok && !bytes.Equal(got, result) || !ok && whole || ok != packs.Has(key) {
				t.Fatalf("%s: got %q, %v; want %q", key, got, ok, result)
			}
		}
	})
}
