package table

import (
	"bytes"
	"io"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"pgregory.net/rapid"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
)

func parquetBytes(t rapid.TB, table *Table) []byte {
	var file bytes.Buffer
	if err := table.WriteParquet(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// checkParquetRoundTrip also checks that the layout in memory, which reading changes, leaves no trace.
func checkParquetRoundTrip(t rapid.TB, table *Table) {
	file := parquetBytes(t, table)
	back, err := ReadParquet(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	if back.Digest() != table.Digest() {
		t.Fatalf("the table of %d rows and columns %q changed", table.Len(), table.Names())
	}
	if !bytes.Equal(parquetBytes(t, back), file) {
		t.Fatal("an equal table gave other bytes")
	}
}

func TestParquetRoundTrip(t *testing.T) {
	sharedtest.Check(t, func(t *rapid.T) {
		rows := rapid.IntRange(0, 300).Draw(t, "rows")
		bools := rapid.SliceOfN(rapid.Bool(), rows, rows)
		dict := rapid.SliceOfN(rapid.String(), 1, 20).Draw(t, "dict")
		lists := NewIntLists("list", nil, []int{0})
		for range rows {
			lists.Ints = append(lists.Ints, rapid.SliceOfN(rapid.Int64(), 0, 4).Draw(t, "list")...)
			lists.Offsets = append(lists.Offsets, len(lists.Ints))
		}
		columns := []*Column{
			NewInts("z.int", rapid.SliceOfN(rapid.Int64(), rows, rows).Draw(t, "ints")),
			NewFloats("a float", rapid.SliceOfN(rapid.Float64Range(math.Inf(-1), math.Inf(1)), rows, rows).Draw(t, "floats")),
			NewBools("bool", bools.Draw(t, "bools")),
			NewCoded("text", rapid.SliceOfN(rapid.Int32Range(0, int32(len(dict)-1)), rows, rows).Draw(t, "codes"), dict),
			lists,
		}
		for _, c := range columns {
			c.Null = rapid.OneOf(rapid.Just[[]bool](nil), bools, rapid.SliceOfN(rapid.Just(true), rows, rows)).Draw(t, "null")
		}
		checkParquetRoundTrip(t, New(columns[:rapid.IntRange(0, len(columns)).Draw(t, "columns")]...))
	})
}

func TestParquetRoundTripOverRowGroupsAndPages(t *testing.T) {
	const rows = maxGroupRows + 1000
	ints, texts, null, offsets := make([]int64, 2*rows), make([]string, rows), make([]bool, rows), make([]int, rows+1)
	for i := range rows {
		ints[i], texts[i], null[i], offsets[i+1] = int64(i*i), "request-"+strconv.Itoa(i), i%7 == 0, 2*i+i%2
	}
	checkParquetRoundTrip(t, New(NewInts("n", ints[:rows]), NewStrings("id", texts).WithNulls(null), NewIntLists("blocks", ints, offsets).WithNulls(null)))
}

// The library decodes with code of its own, and shares only the Thrift of headers with our writer.
func TestAnotherReaderOpensOurParquet(t *testing.T) {
	type row struct {
		N      *int64   `parquet:"n,optional"`
		X      *float64 `parquet:"x,optional"`
		Flag   *bool    `parquet:"flag,optional"`
		Team   *string  `parquet:"team,optional"`
		Name   *string  `parquet:"name,optional"`
		Blocks []int64  `parquet:"blocks,optional,list"`
	}
	const rows = maxGroupRows + 1000
	ints, floats, bools, null := make([]int64, rows), make([]float64, rows), make([]bool, rows), make([]bool, rows)
	teams, names, lists := make([]string, rows), make([]string, rows), NewIntLists("blocks", nil, []int{0})
	want := make([]row, rows)
	for i := range want {
		ints[i] = int64(uint64(i)*0x9e3779b97f4a7c15) >> (i / 2048 % 64) // deltas of every width
		floats[i], bools[i], null[i] = float64(i)/3, i%3 == 0, i%7 == 0
		teams[i], names[i] = "équipe "+strconv.Itoa(i%300), "request-"+strconv.Itoa(i)
		list := ints[max(0, i-i%4):i]
		lists.Ints = append(lists.Ints, list...)
		lists.Offsets = append(lists.Offsets, len(lists.Ints))
		if !null[i] {
			want[i] = row{&ints[i], &floats[i], &bools[i], &teams[i], &names[i], list}
		}
	}
	columns := []*Column{NewInts("n", ints), NewFloats("x", floats), NewBools("flag", bools), NewStrings("team", teams), NewStrings("name", names), lists}
	for _, c := range columns {
		c.Null = null
	}
	file := parquetBytes(t, New(columns...))
	got, err := parquet.Read[row](bytes.NewReader(file), int64(len(file)))
	if err != nil || len(got) != rows {
		t.Fatalf("read %d rows: %v", len(got), err)
	}
	for i := range got {
		if len(got[i].Blocks) == 0 && len(want[i].Blocks) == 0 { // the library makes no nil of a null list
			got[i].Blocks = want[i].Blocks
		}
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("row %d differs", i)
		}
	}
}

func TestParquetOfOtherPrograms(t *testing.T) {
	type message struct {
		Role    string  `parquet:"role"`
		Content *string `parquet:"content,optional"`
	}
	type row struct {
		At       time.Time      `parquet:"at,timestamp(millisecond)"`
		Small    uint32         `parquet:"small,dict"`
		Large    uint64         `parquet:"large"`
		Price    int64          `parquet:"price,decimal(2:10)"`
		Ratio    float32        `parquet:"ratio"`
		IDs      []int32        `parquet:"ids,list"`
		Tags     map[int32]bool `parquet:"tags"`
		Messages []message      `parquet:"messages,list"`
	}
	hello := `say "hi"`
	rows := []row{
		{time.UnixMilli(1700000000123), math.MaxUint32, math.MaxUint64, -1250, 0.5, []int32{1, 2}, map[int32]bool{7: true}, []message{{"user", &hello}, {"assistant", nil}}},
		{time.UnixMilli(0), 1, 2, 3, float32(math.NaN()), nil, nil, nil},
	}
	want := []string{
		`{"at":"2023-11-14T22:13:20.123Z","small":4294967295,"large":"18446744073709551615","price":-12.5,"ratio":0.5,"ids":[1,2],"tags":"{\"7\":true}",` +
			`"messages":[{"role":"user","content":"say \"hi\""},{"role":"assistant","content":null}]}`,
		`{"at":"1970-01-01T00:00:00Z","small":1,"large":"2","price":0.03,"ratio":null,"ids":[],"tags":"{}","messages":[]}`,
	}
	for _, codec := range []parquet.WriterOption{
		parquet.Compression(&parquet.Snappy), parquet.Compression(&parquet.Gzip), parquet.Compression(&parquet.Zstd),
		parquet.Compression(&parquet.Brotli), parquet.Compression(&parquet.Lz4Raw),
	} {
		var file bytes.Buffer
		if err := parquet.Write(&file, rows, codec); err != nil {
			t.Fatal(err)
		}
		got, err := ReadParquet(bytes.NewReader(file.Bytes()), int64(file.Len()))
		if err != nil {
			t.Fatal(err)
		}
		for i := range want {
			flat, _ := got.Without("messages").Record(i).MarshalJSON()
			if text := strings.TrimSuffix(string(flat), "}") + `,"messages":` + got.Column("messages").Str(i) + "}"; text != want[i] {
				t.Errorf("row %d is\n%s, want\n%s", i, text, want[i])
			}
		}
	}
}

func TestCutParquetIsAnError(t *testing.T) {
	file := parquetBytes(t, New(NewInts("n", []int64{1, 2, 3})))
	for size := range file {
		if _, err := ReadParquet(bytes.NewReader(file[:size]), int64(size)); err == nil {
			t.Errorf("the first %d bytes were read as a table", size)
		}
	}
}

// Each byte in turn becomes the start of a huge count or size.
func TestDamagedParquetTakesLittleMemory(t *testing.T) {
	type row struct {
		N    int64   `parquet:"n,delta"`
		Text *string `parquet:"text,optional,dict"`
	}
	text := "some text"
	rows := slices.Repeat([]row{{1, nil}, {5, &text}, {9, &text}}, 10)
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Lz4Raw} {
		var sound bytes.Buffer
		if err := parquet.Write(&sound, rows, parquet.Compression(codec)); err != nil {
			t.Fatal(err)
		}
		for at := range sound.Len() {
			file := bytes.Clone(sound.Bytes())
			copy(file[at:], "\xfe\xff\xff\xff\x01")
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			readIfSmall(file)
			runtime.ReadMemStats(&after)
			if after.TotalAlloc-before.TotalAlloc > 16<<20 {
				t.Fatalf("%s, byte %d: took %d bytes", codec, at, after.TotalAlloc-before.TotalAlloc)
			}
		}
	}
}

// readIfSmall reads a file whose footer promises little, as load checks first.
func readIfSmall(file []byte) {
	if f, err := OpenParquet(bytes.NewReader(file), int64(len(file))); err == nil {
		if values, size := f.StatedSize(); values+size < 1e6 {
			if t, err := ReadParquet(bytes.NewReader(file), int64(len(file))); err == nil {
				_ = t.WriteParquet(io.Discard) // which visits every value
			}
		}
	}
}

func FuzzParquet(f *testing.F) {
	var file bytes.Buffer
	if err := New(
		NewInts("n", []int64{1, 9, 4}).WithNulls([]bool{false, true, false}), NewStrings("s", []string{"a", "bc", "a"}),
		NewBools("b", []bool{true, false, true}), NewIntLists("l", []int64{1, 2, 3}, []int{0, 2, 2, 3}),
	).WriteParquet(&file); err != nil {
		f.Fatal(err)
	}
	f.Add(file.Bytes())
	f.Fuzz(func(_ *testing.T, file []byte) { readIfSmall(file) })
}
