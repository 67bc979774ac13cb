package table

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errDamaged = errors.New("the Parquet file is damaged")

// pageReader takes a column's pages apart, and holds every size to what the footer states. The limits on a
// file's values and decompressed size rest on that: the library's page reader allocates whatever a page
// asks for, and doubles its buffer without end for a damaged LZ4 page. Its row reader is also several
// times slower than reading a column at a time (BenchmarkReadParquet).
type pageReader struct {
	file *parquet.File
	node *parquet.Column

	in                    *bufio.Reader
	codec                 format.CompressionCodec
	entriesLeft, sizeLeft int64
	stored, plain         []byte
	zstd                  *zstd.Decoder

	// The latest page, valid until the next.
	isDictionary             bool
	encoding                 format.Encoding
	repetitions, definitions []byte
	values                   []byte // encoded
	entries, present         int    // pairs of levels, and those with a value
}

func (r *pageReader) startChunk(meta *format.ColumnMetaData) {
	start := meta.DataPageOffset
	if meta.DictionaryPageOffset > 0 {
		start = meta.DictionaryPageOffset
	}
	r.in = bufio.NewReader(io.NewSectionReader(r.file, start, r.file.Size()-start))
	r.codec, r.entriesLeft, r.sizeLeft = meta.Codec, meta.NumValues, meta.TotalUncompressedSize
}

func (r *pageReader) next() (err error) {
	var h pageHeader
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(r.in)).Decode(&h); err != nil {
		return err
	}
	r.sizeLeft -= int64(h.Bytes)
	if h.Bytes < 0 || r.sizeLeft < 0 || h.CompressedBytes < 0 || int64(h.CompressedBytes) > r.file.Size() {
		return errors.New("a page is larger than its column")
	}
	r.stored = resized(r.stored, int(h.CompressedBytes))
	if _, err := io.ReadFull(r.in, r.stored); err != nil {
		return err
	}
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(r.stored) {
		return errors.New("a page fails its checksum")
	}
	var repetitions, definitions []byte
	r.isDictionary = h.Dictionary != nil
	switch {
	case r.isDictionary:
		r.encoding, r.present = format.Plain, int(h.Dictionary.Values)
		r.values, err = r.decompress(r.stored, int(h.Bytes))
		return err
	case h.Data != nil:
		r.encoding, r.entries = h.Data.Encoding, int(h.Data.Values)
		r.values, err = r.decompress(r.stored, int(h.Bytes))
		if err != nil {
			return err
		}
		if r.node.MaxDefinitionLevel() > 0 && h.Data.Definitions != format.RLE {
			return fmt.Errorf("levels in the encoding %s: %w", h.Data.Definitions, errors.ErrUnsupported)
		}
		if r.node.MaxRepetitionLevel() > 0 {
			repetitions, r.values = cutSized(r.values)
		}
		if r.node.MaxDefinitionLevel() > 0 {
			definitions, r.values = cutSized(r.values)
		}
	case h.DataV2 != nil:
		v2, levelBytes := h.DataV2, h.DataV2.RepetitionBytes+h.DataV2.DefinitionBytes
		r.encoding, r.entries = v2.Encoding, int(v2.Values)
		repetitions, definitions, r.values = r.stored[:v2.RepetitionBytes], r.stored[v2.RepetitionBytes:levelBytes], r.stored[levelBytes:]
		if v2.IsCompressed == nil || *v2.IsCompressed {
			r.values, err = r.decompress(r.values, int(h.Bytes-levelBytes))
		}
	default:
		return fmt.Errorf("a page of type %s: %w", h.Type, errors.ErrUnsupported)
	}
	return cmp.Or(err, r.readLevels(repetitions, definitions))
}

func (r *pageReader) readLevels(repetitions, definitions []byte) error {
	r.entriesLeft -= int64(r.entries)
	if r.entries < 0 || r.entriesLeft < 0 {
		return errors.New("a page has more values than its column")
	}
	r.present = r.entries
	if most := r.node.MaxRepetitionLevel(); most > 0 {
		r.repetitions = decodeRuns(r.repetitions, repetitions, bits.Len(uint(most)), r.entries)
	}
	if most := r.node.MaxDefinitionLevel(); most > 0 {
		r.definitions = decodeRuns(r.definitions, definitions, bits.Len(uint(most)), r.entries)
		r.present = bytes.Count(r.definitions, []byte{byte(most)})
	}
	return nil
}

// decompress writes at most size bytes.
func (r *pageReader) decompress(stored []byte, size int) (_ []byte, err error) {
	if r.codec == format.Uncompressed || len(stored) == 0 {
		return stored, nil
	}
	r.plain = resized(r.plain, size)
	var stream io.Reader
	switch r.codec {
	case format.Snappy:
		if stated, _ := snappy.DecodedLen(stored); stated != size {
			return nil, snappy.ErrCorrupt
		}
		return snappy.Decode(r.plain, stored)
	case format.Lz4Raw:
		n, err := lz4.UncompressBlock(stored, r.plain)
		return r.plain[:n], err
	case format.Zstd:
		if r.zstd == nil {
			r.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)) // the options are valid
		}
		return r.zstd.DecodeAll(stored, r.plain[:0])
	case format.Gzip:
		stream, err = gzip.NewReader(bytes.NewReader(stored))
	case format.Brotli:
		stream = brotli.NewReader(bytes.NewReader(stored))
	default:
		err = fmt.Errorf("the codec %s: %w", r.codec, errors.ErrUnsupported)
	}
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(r.plain[:0])
	_, err = out.ReadFrom(io.LimitReader(stream, int64(size)+1)) // reading to the end checks gzip's sum
	return out.Bytes(), err
}

func resized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

// cutSized splits off a part that follows its length. Like decodeRuns, it leaves damage to reportDamage.
func cutSized(data []byte) (part, rest []byte) {
	end := lengthBytes + int(binary.LittleEndian.Uint32(data))
	return data[lengthBytes:end], data[end:]
}

// decodeRuns reads n values of Parquet's hybrid of repeated and bit-packed runs, reusing dst.
func decodeRuns[T byte | int32](dst []T, src []byte, width, n int) []T {
	dst = resized(dst, n)
	for rest := dst; len(rest) > 0; {
		header, size := binary.Uvarint(src)
		if size <= 0 {
			panic("a page has too few values")
		}
		count, stored, bytes := int(min(header>>1, MaxRows)), 1, (width+7)/8
		src = src[size:]
		if header&1 == 1 {
			count, stored, bytes = 8*count, 8*count, width*count
		}
		run := rest[:min(count, len(rest))]
		unpack(run[:min(stored, len(run))], src, width)
		for ; stored > 0 && stored < len(run); stored *= 2 {
			copy(run[stored:], run[:stored])
		}
		src, rest = src[min(bytes, len(src)):], rest[len(run):]
	}
	return dst
}

// unpack reads values of width bits, lowest first.
func unpack[T byte | int32](dst []T, src []byte, width int) {
	mask, i := uint64(1)<<width-1, 0
	if width > 32 {
		panic("a page has values of over 32 bits")
	}
	for at := 0; i < len(dst) && at/8+8 <= len(src); i, at = i+1, at+width {
		dst[i] = T(binary.LittleEndian.Uint64(src[at>>3:]) >> (at & 7) & mask)
	}
	for ; i < len(dst); i++ {
		var word [8]byte
		at := i * width
		copy(word[:], slices.Clip(src)[at/8:(at+width+7)/8])
		dst[i] = T(binary.LittleEndian.Uint64(word[:]) >> (at & 7) & mask)
	}
}
