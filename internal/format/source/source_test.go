package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
)

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(content)
	_ = w.Close()
	return out.Bytes()
}

func TestReadAllGivesTheSameText(t *testing.T) {
	text := []byte(strings.Repeat("größe,猫\n", 30000))
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	encoder, _ := zstd.NewWriter(nil)
	for name, content := range map[string][]byte{
		"plain": text, "mark": append([]byte("\ufeff"), text...), "UTF-16LE": little, "UTF-16BE in gzip": gzipped(big), "zstd": encoder.EncodeAll(text, nil),
	} {
		if got, err := ReadAll(save(t, content)); err != nil || !bytes.Equal(got, text) {
			t.Errorf("%s gave %d bytes, %v", name, len(got), err)
		}
	}
	for _, whole := range [][]byte{gzipped(text), encoder.EncodeAll(text, nil)} {
		if _, err := ReadAll(save(t, whole[:len(whole)-5])); !strings.Contains(fmt.Sprint(err), "cut short") {
			t.Errorf("a cut file gave the error %v", err)
		}
	}
}

func TestExpansionIsLimited(t *testing.T) {
	f, err := Open(save(t, bytes.Repeat(gzipped(make([]byte, 1<<20)), 1000)))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	f.read = FreeExpansionBytes - 1<<20 // spares the test most of the way there
	if n, err := io.Copy(io.Discard, f); !strings.Contains(fmt.Sprint(err), "limit of 200 times") || n > 2<<20 {
		t.Errorf("read %d bytes, then %v", n, err)
	}
}

func TestRecordSizeIsLimited(t *testing.T) {
	f, err := Open(save(t, append([]byte("a\nb\n"), make([]byte, 2<<20)...)))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	chunks := f.Chunks(Records{Name: "a line", Limit: 1 << 20, Cut: func(text []byte) int { return bytes.LastIndexByte(text, '\n') + 1 }})
	for err == nil {
		_, err = chunks.Next(nil)
	}
	if !strings.HasSuffix(err.Error(), "file:3: a line is over the limit of 1 MiB") {
		t.Error(err)
	}
}

func TestABombIsRefusedBeforeMuchOfItIsHandedOut(t *testing.T) {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	if _, err := w.Write(make([]byte, 8<<20)); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	for members, refused := range map[int]bool{3: false, 40: true} {
		path := filepath.Join(t.TempDir(), "f")
		if err := os.WriteFile(path, bytes.Repeat(member.Bytes(), members), 0o644); err != nil {
			t.Fatal(err)
		}
		f, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		n, err := io.Copy(io.Discard, f)
		f.Close()
		if refused != (err != nil) || refused && n > 16<<20 || !refused && n != int64(members)<<23 {
			t.Errorf("%d members: got %d bytes and %v", members, n, err)
		}
	}
}
