package table

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
)

const day = 24 * time.Hour

// leaf is one of a Parquet file's stored columns: a slot for each pair of levels.
type leaf struct {
	node                     *parquet.Column
	values                   *Column
	repetitions, definitions []byte // kept only inside nested columns

	indexes []int32 // these two are reused from page to page
	decoded encoding.Values
}

func (f *ParquetFile) readLeaf(node *parquet.Column) (*leaf, error) {
	if f.isHalfFloat(node) {
		return nil, errors.New("16-bit floats are not supported; save them as 32-bit")
	}
	var entries int64
	for _, group := range f.file.RowGroups() {
		entries += group.ColumnChunks()[node.Index()].NumValues()
	}
	if entries < 0 || entries > MaxRows {
		return nil, fmt.Errorf("%d values are over the limit of %d in a column", entries, MaxRows)
	}
	l := &leaf{node: node, values: &Column{Type: slotType(node)}, decoded: node.Type().NewValues(nil, nil)}
	switch c := l.values; c.Type {
	case Int:
		c.Ints = Slots[int64](int(entries))[:0]
	case Float:
		c.Floats = Slots[float64](int(entries))[:0]
	case String:
		c.Codes, c.Dict = Slots[int32](int(entries))[:0], TextsOf("") // a null's code is 0
	}
	pages, groups := &pageReader{file: f.file, node: node}, f.file.Metadata().RowGroups
	for i := range groups {
		pages.startChunk(&groups[i].Columns[node.Index()].MetaData)
		if err := l.readChunk(pages, int(entries)); errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	if l.values.Null != nil {
		l.values.Null = l.values.Null[:l.values.Len()]
	}
	if slices.ContainsFunc(l.values.Floats, math.IsNaN) {
		l.values.nullNaNs()
	}
	return l, nil
}

// isHalfFloat asks the footer, because the library takes such a column for plain bytes.
func (f *ParquetFile) isHalfFloat(node *parquet.Column) bool {
	return node.Type().Kind() == parquet.FixedLenByteArray && slices.ContainsFunc(f.file.Metadata().Schema, func(e format.SchemaElement) bool {
		_, half := e.LogicalType.Value.(*format.Float16Type)
		return half && e.Name == node.Name()
	})
}

func slotType(node *parquet.Column) Type {
	switch node.Type().Kind() {
	case parquet.Boolean:
		return Bool
	case parquet.Float, parquet.Double:
		return Float
	case parquet.ByteArray, parquet.FixedLenByteArray:
		return String
	default:
		return Int
	}
}

func (c *Column) nullNaNs() {
	if c.Null == nil {
		c.Null = make([]bool, c.Len())
	}
	for i, v := range c.Floats {
		c.Null[i] = c.Null[i] || math.IsNaN(v)
	}
}

func (l *leaf) readChunk(page *pageReader, entries int) error {
	c := l.values
	var dictionary *Column
	for page.entriesLeft > 0 {
		if err := page.next(); err != nil {
			return err
		}
		start := c.Len()
		switch {
		case page.isDictionary:
			dictionary = &Column{Type: c.Type, Dict: c.Dict}
			if err := l.appendEncoded(dictionary, page); err != nil {
				return err
			}
			c.Dict = dictionary.Dict
			continue
		case page.present == 0:
		case page.encoding == format.RLEDictionary || page.encoding == format.PlainDictionary: //nolint:staticcheck // older files have it
			l.indexes = decodeRuns(l.indexes, page.values[1:], int(page.values[0]), page.present)
			c.appendRows(dictionary, l.indexes)
		case page.encoding == format.RLE && c.Type == Bool:
			runs, _ := cutSized(page.values)
			l.indexes = decodeRuns(l.indexes, runs, 1, page.present)
			c.Bools = appendGathered(c.Bools, []bool{false, true}, l.indexes)
		default:
			if c.Type == String && c.Dict.Cap()-c.Dict.Len() < page.present { // later pages likely have a text a row too
				c.Dict.Grow(entries - start)
			}
			if err := l.appendEncoded(c, page); err != nil {
				return err
			}
		}
		if page.present < page.entries {
			l.spread(start, page.definitions, entries)
		}
		if len(l.node.Path()) > 1 || l.node.Repeated() {
			l.repetitions = append(l.repetitions, page.repetitions...)
			l.definitions = append(l.definitions, page.definitions...)
		}
	}
	return nil
}

// appendEncoded appends the values of a page that does not refer to a dictionary.
func (l *leaf) appendEncoded(c *Column, page *pageReader) (err error) {
	switch page.encoding {
	case format.Plain:
		if l.node.Type().Kind() == parquet.ByteArray {
			c.appendPlainTexts(page.values, page.present)
			return nil
		}
	case format.DeltaBinaryPacked, format.DeltaLengthByteArray, format.DeltaByteArray:
		header, count := bytes.NewReader(page.values), uint64(0)
		for range 3 { // the block's size and parts come first
			count, _ = binary.ReadUvarint(header)
		}
		if count != uint64(page.present) {
			return errors.New("a page has another number of values than its header says")
		}
	case format.ByteStreamSplit:
	default:
		return fmt.Errorf("the encoding %s: %w", page.encoding, errors.ErrUnsupported)
	}
	l.decoded, err = l.node.Type().Decode(l.decoded, page.values, parquet.LookupEncoding(page.encoding))
	if err == nil {
		l.appendData(c, l.decoded, page.present)
	}
	return err
}

// appendRows appends rows of another column, with which c shares its Dict.
func (c *Column) appendRows(from *Column, rows []int32) {
	switch c.Type {
	case Int:
		c.Ints = appendGathered(c.Ints, from.Ints, rows)
	case Float:
		c.Floats = appendGathered(c.Floats, from.Floats, rows)
	case Bool:
		c.Bools = appendGathered(c.Bools, from.Bools, rows)
	default:
		c.Codes = appendGathered(c.Codes, from.Codes, rows)
	}
}

func appendGathered[T any](dst, values []T, rows []int32) []T {
	for _, row := range rows {
		dst = append(dst, values[row])
	}
	return dst
}

// appendData appends the first n values of a decoded page.
func (l *leaf) appendData(c *Column, data encoding.Values, n int) {
	if n == 0 {
		return
	}
	switch data.Kind() {
	case encoding.Boolean:
		for i, bitmap := 0, data.Boolean(); i < n; i++ {
			c.Bools = append(c.Bools, bitmap[i/8]>>(i%8)&1 == 1)
		}
	case encoding.Int32:
		mask := int64(-1)
		if isUnsigned(l.node) {
			mask = math.MaxUint32
		}
		for _, v := range data.Int32()[:n] {
			c.Ints = append(c.Ints, int64(v)&mask)
		}
	case encoding.Int64:
		c.Ints = append(c.Ints, data.Int64()[:n]...)
	case encoding.Int96: // nanoseconds of the day, then the Julian day
		const julianDayOf1970 = 2440588
		for _, v := range data.Int96()[:n] {
			c.Ints = append(c.Ints, (int64(v[2])-julianDayOf1970)*int64(day)+(int64(v[1])<<32|int64(v[0])))
		}
	case encoding.Float:
		for _, v := range data.Float()[:n] {
			c.Floats = append(c.Floats, float64(v))
		}
	case encoding.Double:
		c.Floats = append(c.Floats, data.Double()[:n]...)
	case encoding.ByteArray:
		bytes, offsets := data.ByteArray()
		for i := range n {
			c.appendText(slices.Clip(bytes)[offsets[i]:offsets[i+1]])
		}
	case encoding.FixedLenByteArray:
		bytes, size := data.FixedLenByteArray()
		for i := range n {
			c.appendText(slices.Clip(bytes)[i*size : (i+1)*size])
		}
	}
}

func (c *Column) appendText(text []byte) {
	c.Codes = append(c.Codes, int32(c.Dict.Len()))
	c.Dict.appendCopy(asString(text))
}

// appendPlainTexts copies a page of n texts, each after its length, at one go.
func (c *Column) appendPlainTexts(page []byte, n int) {
	c.Dict.reserve(len(page))
	copy(c.Dict.room[c.Dict.used:], page)
	for rest := slices.Clip(page); n > 0; n-- {
		var text []byte
		text, rest = cutSized(rest)
		c.Codes = append(c.Codes, int32(c.Dict.Len()))
		c.Dict.used += lengthBytes
		c.Dict.appendWritten(len(text))
	}
}

// spread moves the values from slot start on apart, to give the page's nulls their slots.
func (l *leaf) spread(start int, definitions []byte, entries int) {
	c, present := l.values, byte(l.node.MaxDefinitionLevel())
	if c.Null == nil {
		c.Null = Slots[bool](entries)
	}
	null := c.Null[start : start+len(definitions)]
	for i, level := range definitions {
		null[i] = level != present
	}
	switch c.Type {
	case Int:
		c.Ints = spreadSlots(c.Ints, start, null)
	case Float:
		c.Floats = spreadSlots(c.Floats, start, null)
	case Bool:
		c.Bools = spreadSlots(c.Bools, start, null)
	default:
		c.Codes = spreadSlots(c.Codes, start, null)
	}
}

func spreadSlots[T any](slots []T, start int, null []bool) []T {
	next := len(slots)
	slots = slices.Grow(slots, start+len(null)-next)[:start+len(null)]
	for i, isNull := range slices.Backward(null) {
		// Choosing by index avoids a branch that real data makes unpredictable.
		choices := [2]T{slots[max(next-1, 0)]}
		next -= oneIf(!isNull)
		slots[start+i] = choices[oneIf(isNull)]
	}
	return slots
}

func logicalType(node *parquet.Column) format.LogicalTypeValue {
	if logical := node.Type().LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func isUnsigned(node *parquet.Column) bool {
	integer, ok := logicalType(node).(*format.IntType)
	return ok && !integer.IsSigned
}

// timeUnit returns what a leaf of timestamps or dates counts since 1970, and 0 for other leaves.
func timeUnit(node *parquet.Column) time.Duration {
	switch logical := logicalType(node).(type) {
	case *format.DateType:
		return day
	case *format.TimestampType:
		switch logical.Unit.Value.(type) {
		case *format.MilliSeconds:
			return time.Millisecond
		case *format.MicroSeconds:
			return time.Microsecond
		}
		return time.Nanosecond
	}
	if node.Type().Kind() == parquet.Int96 {
		return time.Nanosecond
	}
	return 0
}

// readable returns the values as their logical type means them.
func (l *leaf) readable() *Column {
	c := l.values
	if decimal, ok := logicalType(l.node).(*format.DecimalType); ok {
		return decimalsOf(c, int(decimal.Scale))
	}
	switch unit := timeUnit(l.node); {
	case unit == day:
		return textsOf(c, func(v int64) string { return time.Unix(v*int64(day/time.Second), 0).UTC().Format(time.DateOnly) })
	case unit != 0:
		perSecond := int64(time.Second / unit)
		return textsOf(c, func(v int64) string {
			return time.Unix(v/perSecond, v%perSecond*int64(unit)).UTC().Format(time.RFC3339Nano)
		})
	case isUnsigned(l.node) && slices.ContainsFunc(c.Ints, func(v int64) bool { return v < 0 }):
		return textsOf(c, func(v int64) string { return strconv.FormatUint(uint64(v), 10) })
	}
	if _, text := logicalType(l.node).(*format.StringType); !text && !c.Dict.allUTF8() {
		return c.MapTexts(func(bytes string) string { return hex.EncodeToString([]byte(bytes)) })
	}
	return c
}

func (t *Texts) allUTF8() bool {
	for i := range t.Len() {
		if !utf8.ValidString(t.At(i)) {
			return false
		}
	}
	return true
}

func textsOf(c *Column, text func(int64) string) *Column {
	texts := make([]string, len(c.Ints))
	for i, v := range c.Ints {
		texts[i] = text(v)
	}
	return NewStrings(c.Name, texts).WithNulls(c.Null)
}

// decimalsOf converts scaled integers, stored as such or as big-endian two's complement bytes.
func decimalsOf(c *Column, scale int) *Column {
	if c.Type == Int && scale == 0 {
		return c
	}
	floats := make([]float64, c.Len())
	var digits big.Int
	for i := range floats {
		if c.Type == Int {
			digits.SetInt64(c.Ints[i])
		} else if bytes := c.Str(i); digits.SetBytes([]byte(bytes)).BitLen() == 8*len(bytes) && bytes != "" {
			digits.Sub(&digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
		}
		floats[i], _ = strconv.ParseFloat(digits.String()+"e"+strconv.Itoa(-scale), 64) // out of range gives infinity
	}
	return NewFloats(c.Name, floats).WithNulls(c.Null)
}
