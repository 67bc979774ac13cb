package table

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// pageBytes is about where a page of texts or lists ends.
	pageBytes = 1 << 18
	// lengthBytes come before a plain text, and before a page's levels.
	lengthBytes = 4
	// A chunk whose distinct texts pass either bound is written without a dictionary.
	maxDictionaryTexts = 1 << 13
	maxDictionaryBytes = 1 << 18
)

type (
	pageHeader struct {
		Type            format.PageType       `thrift:"1,required"`
		Bytes           int32                 `thrift:"2,required"`
		CompressedBytes int32                 `thrift:"3,required"`
		CRC             int32                 `thrift:"4,optional"`
		Data            *dataPageHeader       `thrift:"5,optional"`
		Dictionary      *dictionaryPageHeader `thrift:"7,optional"`
		DataV2          *dataPageHeaderV2     `thrift:"8,optional"`
	}
	dataPageHeaderV2 struct {
		Values          int32           `thrift:"1,required"`
		Encoding        format.Encoding `thrift:"4,required"`
		DefinitionBytes int32           `thrift:"5,required"`
		RepetitionBytes int32           `thrift:"6,required"`
		IsCompressed    *bool           `thrift:"7,optional"`
	}
	dataPageHeader struct {
		Values      int32           `thrift:"1,required"`
		Encoding    format.Encoding `thrift:"2,required"`
		Definitions format.Encoding `thrift:"3,required"`
		Repetitions format.Encoding `thrift:"4,required"`
	}
	dictionaryPageHeader struct {
		Values   int32           `thrift:"1,required"`
		Encoding format.Encoding `thrift:"2,required"`
	}
)

// chunkEncoder turns the rows of one column in one row group into pages. It reuses its buffers.
type chunkEncoder struct {
	// elements is room for those of a page of lists.
	elements []int64
	out      []byte
	tail     []byte // ends the last page; it is the table's own memory, which spares a copy
	pending  int    // bytes that end the page, and that the caller appends to out
	rows     int
	meta     parquetChunkMeta // with offsets from the start of out

	levels, values []byte
	runs           levelRuns
	indexes        []uint16
	texts          Coder
}

func (e *chunkEncoder) metaAt(offset int64) parquetChunkMeta {
	meta := e.meta
	if meta.DataOffset > 0 {
		meta.DictionaryOffset = offset
	}
	meta.DataOffset += offset
	meta.Bytes = int64(len(e.out) + len(e.tail))
	meta.CompressedBytes = meta.Bytes
	return meta
}

func (e *chunkEncoder) writeTo(w io.Writer) error {
	_, err := w.Write(e.out)
	if err == nil {
		_, err = w.Write(e.tail)
	}
	e.tail = nil // or a waiting encoder would keep the table alive
	return err
}

func (e *chunkEncoder) encode(c *Column) error {
	e.out, e.tail, e.pending, e.rows = e.out[:0], nil, 0, c.Len()
	e.meta = parquetChunkMeta{Type: physicalType(c.Type), Path: []string{c.Name}, Encodings: []format.Encoding{format.RLE}}
	switch c.Type {
	case Int:
		e.values = appendDeltas(e.values[:0], withoutNulls(c).Ints, 1)
		return e.flatPage(c, format.DeltaBinaryPacked)
	case Float:
		e.values, e.tail = e.values[:0], littleEndian(withoutNulls(c).Floats)
		return e.flatPage(c, format.Plain)
	case Bool:
		e.values = AppendBits(e.values[:0], withoutNulls(c).Bools, true)
		return e.flatPage(c, format.Plain)
	case String:
		return e.encodeTexts(c)
	default:
		e.meta.Path = append(e.meta.Path, "list", "element")
		return e.listPages(c)
	}
}

// pageRows is some rows of a chunk, and the sum of their encodedBytes.
type pageRows struct{ from, to, bytes int }

// cutPages cuts c into runs of rows whose sizes add up to about pageBytes.
func cutPages(c *Column) (pages []pageRows) {
	for from, rows := 0, c.Len(); from < rows; {
		to, total := from, 0
		switch { // texts are many, and a call or an unpredictable branch for each would show
		case c.Type != String:
			for ; to < rows && total < pageBytes; to++ {
				total += c.encodedBytes(to)
			}
		case c.Null == nil:
			for ; to < rows && total < pageBytes; to++ {
				total += c.Dict.length(int(c.Codes[to]))
			}
		default:
			for ; to < rows && total < pageBytes; to++ {
				total += c.Dict.length(int(c.Codes[to])) * oneIf(!c.Null[to])
			}
		}
		pages, from = append(pages, pageRows{from, to, total}), to
	}
	return pages
}

// plainTextPages writes texts straight into e.out.
func (e *chunkEncoder) plainTextPages(c *Column) error {
	const headerBytes = 64 // roughly, with the levels of a page without nulls
	pages, size := cutPages(c), lengthBytes*c.Len()+len(c.Null)
	for _, page := range pages {
		size += headerBytes + page.bytes
	}
	e.reserve(size)
	for _, page := range pages {
		rows := c.Slice(page.from, page.to)
		codes := withoutNulls(rows).Codes
		e.values, e.pending = e.values[:0], page.bytes+lengthBytes*len(codes)
		if err := e.flatPage(rows, format.Plain); err != nil {
			return err
		}
		for batch := range slices.Chunk(codes, prefetchRows) {
			c.Dict.Prefetch(batch)
			e.out = c.Dict.appendPlain(e.out, batch)
		}
	}
	return nil
}

// reserve makes room in e.out. It at least doubles it, where append would add a quarter and so copy often.
func (e *chunkEncoder) reserve(bytes int) {
	if bytes > cap(e.out)-len(e.out) {
		e.out = grow(e.out, max(bytes+bytes/8, len(e.out)))
	}
}

// appendPlain appends texts, each after its length. dst has room for them.
func (t *Texts) appendPlain(dst []byte, codes []int32) []byte {
	out, end := dst[:cap(dst)], len(dst)
	for _, code := range codes {
		rest, length := t.from(int(code))
		to := out[end:]
		binary.LittleEndian.PutUint32(to, uint32(length))
		copyText(to[lengthBytes:], rest, length)
		end += lengthBytes + length
	}
	return out[:end]
}

func (e *chunkEncoder) encodeTexts(c *Column) error {
	distinct, ok := e.buildDictionary(withoutNulls(c))
	if !ok {
		return e.plainTextPages(c)
	}
	e.levels = e.levels[:0]
	if err := e.appendPage(pageHeader{Type: format.DictionaryPage, Dictionary: &dictionaryPageHeader{int32(distinct), format.Plain}}); err != nil {
		return err
	}
	e.meta.DataOffset = int64(len(e.out))
	e.meta.Encodings = append(e.meta.Encodings, format.Plain)
	width := max(1, bits.Len(uint(distinct-1)))
	e.values = appendIndexes(e.values[:0], e.indexes, width)
	return e.flatPage(c, format.RLEDictionary)
}

// buildDictionary puts the distinct texts in e.values, in order of appearance, and each row's place
// among them in e.indexes. It gives up where a dictionary does not pay.
func (e *chunkEncoder) buildDictionary(c *Column) (distinct int, ok bool) {
	// A small cache by code spares most rows the map.
	var recent [4096]struct {
		codePlusOne int32
		index       uint16
	}
	e.texts.Reset(MaxRows)
	c.Dict.Prefetch(c.Codes[:min(c.Len(), maxDictionaryTexts)])
	e.values, e.indexes = e.values[:0], slices.Grow(e.indexes[:0], c.Len()+8)[:c.Len()]
	for i, code := range c.Codes {
		slot := &recent[uint32(code)%uint32(len(recent))]
		if slot.codePlusOne != code+1 {
			text := c.Dict.At(int(code))
			slot.codePlusOne, slot.index = code+1, uint16(e.texts.codeLasting(text))
			if int(slot.index) == distinct {
				if distinct == maxDictionaryTexts || len(e.values) > maxDictionaryBytes {
					return 0, false
				}
				e.values, distinct = appendPlainText(e.values, text), distinct+1
			}
		}
		e.indexes[i] = slot.index
	}
	return distinct, distinct > 0
}

func appendPlainText(dst []byte, text string) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
}

// flatPage writes the page whose values, already in e.values, are those of c.
func (e *chunkEncoder) flatPage(c *Column, encoding format.Encoding) error {
	if c.Null == nil {
		e.runs.add(1, c.Len())
	}
	e.runs.addPresence(c.Null)
	e.levels = e.runs.flushTo(e.levels[:0])
	return e.dataPage(c.Len(), encoding)
}

func (e *chunkEncoder) listPages(c *Column) error {
	for _, page := range cutPages(c) {
		if err := e.listPage(c.Slice(page.from, page.to)); err != nil {
			return err
		}
	}
	return nil
}

func (e *chunkEncoder) listPage(c *Column) error {
	var definitions levelRuns
	entries := 0
	for i := range c.Len() {
		e.runs.add(0, 1)
		switch n := c.ListLen(i); {
		case c.IsNull(i):
			definitions.add(nullList, 1)
		case n == 0:
			definitions.add(emptyList, 1)
		default:
			definitions.add(listElement, n)
			e.runs.add(1, n-1)
			entries += n - 1
		}
	}
	e.levels = definitions.flushTo(e.runs.flushTo(e.levels[:0]))
	e.values = appendDeltas(e.values[:0], withoutNulls(c).elements(&e.elements), listMiniBlocks)
	return e.dataPage(c.Len()+entries, format.DeltaBinaryPacked)
}

func (e *chunkEncoder) dataPage(entries int, encoding format.Encoding) error {
	e.meta.Values += int64(entries)
	if !slices.Contains(e.meta.Encodings, encoding) {
		e.meta.Encodings = append(e.meta.Encodings, encoding)
	}
	return e.appendPage(pageHeader{Type: format.DataPage, Data: &dataPageHeader{int32(entries), encoding, format.RLE, format.RLE}})
}

func (e *chunkEncoder) appendPage(header pageHeader) error {
	size := len(e.levels) + len(e.values) + len(e.tail) + e.pending
	if size > math.MaxInt32 {
		return fmt.Errorf("column %q has a value over Parquet's limit of 2 GiB", e.meta.Path[0])
	}
	header.Bytes, header.CompressedBytes = int32(size), int32(size)
	encoded, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	if err != nil {
		return fmt.Errorf("encoding a Parquet page header: %w", err)
	}
	e.reserve(len(encoded) + size - len(e.tail))
	e.out = append(append(append(e.out, encoded...), e.levels...), e.values...)
	return nil
}
