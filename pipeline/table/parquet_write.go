package table

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
)

const (
	parquetMagic   = "PAR1"
	parquetCreator = "studyrunner"
	// A row group has at most maxGroupRows, and fewer if a column's chunk would be much over chunkBytes.
	maxGroupRows = 1 << 17
	chunkBytes   = 2 << 20
)

// The parts of Parquet's footer that we write. The library's own structs would also write
// statistics, and readers would trust their zero null counts.
type (
	parquetFooter struct {
		Version   int32                  `thrift:"1,required"`
		Schema    []format.SchemaElement `thrift:"2,required"`
		Rows      int64                  `thrift:"3,required"`
		RowGroups []parquetRowGroup      `thrift:"4,required"`
		CreatedBy string                 `thrift:"6,required"`
	}
	parquetRowGroup struct {
		Chunks []parquetChunk `thrift:"1,required"`
		Bytes  int64          `thrift:"2,required"`
		Rows   int64          `thrift:"3,required"`
	}
	parquetChunk struct {
		Offset int64            `thrift:"2,required"`
		Meta   parquetChunkMeta `thrift:"3,required"`
	}
	parquetChunkMeta struct {
		Type             format.Type             `thrift:"1,required"`
		Encodings        []format.Encoding       `thrift:"2,required"`
		Path             []string                `thrift:"3,required"`
		Codec            format.CompressionCodec `thrift:"4,required"`
		Values           int64                   `thrift:"5,required"`
		Bytes            int64                   `thrift:"6,required"`
		CompressedBytes  int64                   `thrift:"7,required"`
		DataOffset       int64                   `thrift:"9,required"`
		DictionaryOffset int64                   `thrift:"11,optional"`
	}
)

// encoders spares each file the fresh memory for its buffers.
var encoders = sync.Pool{New: func() any { return new(chunkEncoder) }}

// WriteParquet writes the table as a Parquet file. Tables of equal [Table.Digest] give equal bytes on
// every processor, which is why pages are encoded compactly but not compressed: compressors differ
// between their assembly and portable versions.
func (t *Table) WriteParquet(w io.Writer) error {
	footer := parquetFooter{Version: 2, Schema: t.parquetSchema(), Rows: int64(t.Len()), CreatedBy: parquetCreator}
	groupRows := t.groupRows()
	footer.RowGroups = make([]parquetRowGroup, (t.Len()+groupRows-1)/groupRows)
	if _, err := io.WriteString(w, parquetMagic); err != nil {
		return err
	}
	offset, width := int64(len(parquetMagic)), len(t.columns)
	err := parallel.InOrder(len(footer.RowGroups)*width, func(i int) (*chunkEncoder, error) {
		e, from := encoders.Get().(*chunkEncoder), i/width*groupRows
		return e, e.encode(t.columns[i%width].Slice(from, min(from+groupRows, t.Len())))
	}, func(i int, e *chunkEncoder) error {
		defer encoders.Put(e)
		group, meta := &footer.RowGroups[i/width], e.metaAt(offset)
		group.Chunks = append(group.Chunks, parquetChunk{Meta: meta})
		group.Rows = int64(e.rows)
		group.Bytes += meta.Bytes
		offset += meta.Bytes
		return e.writeTo(w)
	})
	if err != nil {
		return err
	}
	tail, err := thrift.Marshal(new(thrift.CompactProtocol), &footer)
	if err != nil {
		return fmt.Errorf("encoding a Parquet footer: %w", err)
	}
	_, err = w.Write(append(binary.LittleEndian.AppendUint32(tail, uint32(len(tail))), parquetMagic...))
	return err
}

// groupRows judges the size of rows by a sample of them.
func (t *Table) groupRows() int {
	const sampled = 256
	widest := 1 // bytes in one column of the sampled rows
	for _, c := range t.columns {
		bytes := 0
		for i := 0; i < sampled && c.Len() > sampled; i++ {
			bytes += c.encodedBytes(i * c.Len() / sampled)
		}
		widest = max(widest, bytes)
	}
	return max(sampled, min(maxGroupRows, chunkBytes*sampled/widest))
}

// encodedBytes returns the size of row i if it is a text or a list, and otherwise 0.
func (c *Column) encodedBytes(i int) int {
	switch {
	case c.IsNull(i):
	case c.Type == String:
		return len(c.Str(i))
	case c.Type == IntList:
		return 4 * c.ListLen(i) // as encoded, roughly
	}
	return 0
}

// parquetSchema makes every column optional. A list has the standard three levels.
func (t *Table) parquetSchema() []format.SchemaElement {
	schema := []format.SchemaElement{{Name: "table", NumChildren: thrift.New(int32(len(t.columns)))}}
	one := thrift.New[int32](1)
	for _, c := range t.columns {
		leaf := format.SchemaElement{Name: c.Name, Type: thrift.New(physicalType(c.Type)), RepetitionType: thrift.New(format.Optional)}
		switch c.Type {
		case String:
			leaf.ConvertedType = thrift.New(deprecated.UTF8)
		case IntList:
			schema = append(schema,
				format.SchemaElement{Name: c.Name, NumChildren: one, RepetitionType: leaf.RepetitionType, ConvertedType: thrift.New(deprecated.List)},
				format.SchemaElement{Name: "list", NumChildren: one, RepetitionType: thrift.New(format.Repeated)})
			leaf.Name, leaf.RepetitionType = "element", thrift.New(format.Required)
		}
		schema = append(schema, leaf)
	}
	return schema
}

func physicalType(t Type) format.Type {
	return [...]format.Type{Int: format.Int64, Float: format.Double, Bool: format.Boolean, String: format.ByteArray, IntList: format.Int64}[t]
}
