package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// chunkBytes keeps a chunk, and what is parsed from it, in a core's own cache.
const chunkBytes = 256 << 10

// Records says where a syntax's records end.
type Records struct {
	Name  string // of one record, as in "a line"
	Limit int    // in bytes, for one record
	// Cut returns the length of some whole records at the start of text, or 0 if it needs more text.
	Cut func(text []byte) int
}

// Span is the place of a value in a chunk's text.
type Span struct{ Start, End int32 }

// Of returns the value.
func (s Span) Of(text []byte) []byte { return text[s.Start:s.End] }

// Chunk is a run of whole records. Whoever holds it may change its text.
type Chunk struct {
	Text []byte
	Line int  // where the text starts
	Last bool // nothing follows
	// Share is about how much of the file this chunk and those before it make up, for sizing buffers.
	Share float64
}

// LineAt returns the line of the text's given byte.
func (c Chunk) LineAt(offset int) int { return c.Line + CountLines(c.Text[:offset]) }

// CountLines returns the number of line ends in text. Carriage returns count where it has no line feed.
func CountLines(text []byte) int {
	if n := bytes.Count(text, []byte{'\n'}); n > 0 {
		return n
	}
	return bytes.Count(text, []byte{'\r'})
}

// Chunker cuts a file into chunks, at places that depend on its text alone.
type Chunker struct {
	file    *File
	records Records
	rest    []byte // read, but not yet in a chunk
	line    int
	done    bool
}

// Chunks returns a Chunker for the rest of the file.
func (f *File) Chunks(records Records) *Chunker { return &Chunker{file: f, records: records, line: 1} }

// Next returns the next chunk, in buffer if that is large enough, or io.EOF.
func (c *Chunker) Next(buffer []byte) (Chunk, error) {
	if c.done {
		return Chunk{}, io.EOF
	}
	text, end := buffer[:0], 0
	text = append(text, c.rest...)
	for size := len(text) + chunkBytes; end == 0 && !c.done; size = c.nextSize(len(text)) {
		if len(text) > c.records.Limit {
			return Chunk{}, Errorf(c.file.Path, c.line, "%s is over the limit of %d MiB", c.records.Name, c.records.Limit>>20)
		}
		var err error
		text, err = c.fill(text, min(size, c.records.Limit+1))
		if err != nil {
			return Chunk{}, err
		}
		end = len(text)
		if !c.done {
			end = c.records.Cut(text)
		}
	}
	chunk := Chunk{Text: text[:end], Line: c.line, Last: c.done, Share: c.share()}
	c.rest = append(c.rest[:0], text[end:]...)
	c.line += CountLines(chunk.Text)
	return chunk, nil
}

// nextSize is how much to read when the text so far holds no whole record. Each try scans it all again,
// so the last two are made one.
func (c *Chunker) nextSize(tried int) int {
	const growth = 4
	if !c.file.compressed && c.file.size-c.file.read < growth*growth*int64(tried) {
		return (growth*growth + 1) * tried
	}
	return growth * tried
}

// fill reads until text has the given size or the file ends.
func (c *Chunker) fill(text []byte, size int) ([]byte, error) {
	for len(text) < size {
		if len(text) == cap(text) {
			room := min(size+size/8, c.records.Limit+1)
			if left := c.file.size - c.file.read; !c.file.compressed && left >= 0 {
				room = int(min(int64(room), int64(len(text))+left+1)) // small files are many
			}
			text = append(table.Slots[byte](room)[:0], text...)
		}
		n, err := c.file.Read(text[len(text):min(size, cap(text))])
		text = text[:len(text)+n]
		if errors.Is(err, io.EOF) {
			c.done = true
			break
		} else if err != nil {
			return nil, err
		}
	}
	return text, nil
}

func (c *Chunker) share() float64 {
	f := c.file
	switch {
	case c.done:
		return 1
	case f.compressed: // its start says little about the rest, so buffers grow at most eightfold
		return max(0.125, min(1, float64(f.stored.count)/float64(f.size)))
	}
	return min(1, float64(f.read)/float64(max(1, f.size)))
}

// Parser handles one chunk after another.
type Parser interface {
	// Parse runs at the same time as other parsers' methods.
	Parse(Chunk)
	// Commit follows each Parse. Commits run one at a time, in the order of the chunks.
	Commit() error
}

// ParseAll hands every chunk to one of up to GOMAXPROCS parsers, and returns the first error in the
// file's order.
func (c *Chunker) ParseAll(ctx context.Context, newParser func() Parser) error {
	group, ctx := errgroup.WithContext(ctx)
	var (
		reading sync.Mutex
		turn    = make(chan struct{}) // closed once the latest chunk read is committed
		workers = 1
		work    func() error
	)
	close(turn)
	work = func() error {
		parser := newParser()
		for chunk := (Chunk{}); ctx.Err() == nil; {
			var err error
			reading.Lock()
			chunk, err = c.Next(chunk.Text)
			before, committed := turn, make(chan struct{})
			turn, c.done = committed, c.done || err != nil
			if !c.done && workers < runtime.GOMAXPROCS(0) {
				workers++
				group.Go(work)
			}
			reading.Unlock()

			if err == nil {
				parser.Parse(chunk)
			}
			select {
			case <-before:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err == io.EOF { //nolint:errorlint // a failed read may wrap one
				close(committed)
				return nil
			}
			if err == nil {
				err = parser.Commit()
			}
			if err != nil {
				return err
			}
			close(committed)
		}
		return ctx.Err()
	}
	group.Go(work)
	return group.Wait()
}
