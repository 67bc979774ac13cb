// Package source turns a file into UTF-8 text, whole or in chunks of whole records, within limits
// that keep a hostile file from exhausting memory. Start with [Open].
package source

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/studyrunner/studyrunner/internal/base/memlimit"
)

const (
	// MaxDocumentBytes bounds what must be in memory at once: one JSON record, or a file read whole.
	MaxDocumentBytes = 256 << 20
	// FreeExpansionBytes is what any compressed file may expand to.
	FreeExpansionBytes = 128 << 20
	// MaxExpansion is how many times a file may expand past that. Real traces expand 3 to 30 times.
	MaxExpansion     = 200
	screenAfterBytes = 1 << 20
)

// File is the text of a file: decompressed, without a byte-order mark, and decoded if it was UTF-16.
type File struct {
	Path string

	text       io.Reader
	stored     countingReader
	size, read int64 // of the file as stored; of the text so far
	compressed bool
	values     int64 // about how many the text has had so far; counted only under a memory limit
	screened   bool
	close      func() error
}

type countingReader struct {
	io.Reader
	count int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	return n, err
}

// OpenStored opens a regular file as it is stored, and returns its size. Readers pass over a file
// more than once, which a pipe does not allow.
func OpenStored(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, plainError(path, err)
	}
	if info.IsDir() {
		return nil, 0, Errorf(path, 0, "is a folder; name a file, or a pattern such as *.csv")
	}
	if !info.Mode().IsRegular() {
		return nil, 0, Errorf(path, 0, "is not a regular file; save it to one first")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, plainError(path, err)
	}
	return file, info.Size(), nil
}

// plainError leaves out the name of the system call.
func plainError(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &Error{Path: path, Err: err}
}

// Open opens a file of text, which may be compressed with gzip or zstd whatever its name.
func Open(path string) (*File, error) {
	file, size, err := OpenStored(path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, stored: countingReader{Reader: file}, size: size, close: file.Close}
	plain, err := f.decompress(bufio.NewReaderSize(&f.stored, int(min(size, 64<<10))))
	if err != nil {
		file.Close()
		return nil, Errorf(path, 0, "cannot decompress: %w", err)
	}
	f.text = transform.NewReader(plain, unicode.BOMOverride(transform.Nop))
	return f, nil
}

func (f *File) decompress(stored *bufio.Reader) (io.Reader, error) {
	magic, _ := stored.Peek(4) // a shorter file is plain, and a failed read fails again
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		f.compressed = true
		return gzip.NewReader(stored)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		f.compressed = true
		decoder, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(FreeExpansionBytes))
		return decoder, err // without concurrency it holds nothing that needs closing
	}
	return stored, nil
}

// Read implements io.Reader. Its errors name the file.
func (f *File) Read(p []byte) (int, error) {
	n, err := f.text.Read(p)
	f.read += int64(n)
	if f.compressed && memlimit.Bytes() != memlimit.None {
		f.values += countValues(p[:n])
	}
	switch {
	case f.read > FreeExpansionBytes && f.read > MaxExpansion*f.stored.count:
		return n, Errorf(f.Path, 0, "the decompressed size is over the limit of %d times the file's; if the file is sound, decompress it first", MaxExpansion)
	case f.values > 0 && !f.valuesFit(1):
		return n, Errorf(f.Path, 0, "the decompressed table needs more memory than this process's limit of %d MiB; allow more, or load a part of it", memlimit.Bytes()>>20)
	case !f.screened && f.read > screenAfterBytes && f.looksTooLarge():
		f.screened = true
		return n, cmp.Or(screen(f.Path), err)
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case f.compressed:
		return n, Errorf(f.Path, 0, "the compressed file is cut short or damaged: %w", err)
	}
	return n, plainError(f.Path, err)
}

func (f *File) looksTooLarge() bool {
	// Readers reserve room for up to eight times what they have seen.
	return f.read > MaxExpansion*f.stored.count || f.values > 0 && !f.valuesFit(1.0/8)
}

// screen reads a file that looks like a bomb and keeps nothing, so that it is refused before its rows take memory.
func screen(path string) error {
	f, err := Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	f.screened = true
	_, err = io.Copy(io.Discard, f)
	return err
}

// Close closes the file.
func (f *File) Close() error { return f.close() }

// ReadAll returns the whole text of a file of at most MaxDocumentBytes.
func ReadAll(path string) ([]byte, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	chunk, err := f.Chunks(Records{Name: "the file", Limit: MaxDocumentBytes, Cut: func([]byte) int { return 0 }}).Next(nil)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return chunk.Text, err
}

// Error is a fault at a place in a file.
type Error struct {
	Path string
	Line int // from 1; 0 if the fault has no line
	Err  error
}

// Errorf returns an [Error].
func Errorf(path string, line int, format string, args ...any) error {
	return &Error{path, line, fmt.Errorf(format, args...)}
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }
