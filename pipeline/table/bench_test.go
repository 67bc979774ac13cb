package table

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/parquet-go/parquet-go"
)

const benchmarkRows = 1_000_000

func benchmarkColumns() []*Column {
	random := rand.New(rand.NewPCG(1, 2))
	ints, floats := make([]int64, benchmarkRows), make([]float64, benchmarkRows)
	teams, names := make([]string, benchmarkRows), make([]string, benchmarkRows)
	for i := range ints {
		ints[i], floats[i] = random.Int64N(4000), random.Float64()
		teams[i], names[i] = "team-"+strconv.Itoa(random.IntN(100)), "user-"+strconv.Itoa(i)
	}
	return []*Column{NewInts("ints", ints), NewFloats("floats", floats), NewStrings("repeated texts", teams), NewStrings("distinct texts", names)}
}

// BenchmarkReadParquet compares our reader, which builds a column, with the library's typed one.
func BenchmarkReadParquet(b *testing.B) {
	for _, c := range benchmarkColumns() {
		file := bytes.NewReader(parquetBytes(b, New(c.Renamed("value"))))
		b.Run(c.Name+"/ours", func(b *testing.B) {
			for b.Loop() {
				if _, err := ReadParquet(file, file.Size()); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(c.Name+"/library", func(b *testing.B) {
			read := map[Type]func(*testing.B, *bytes.Reader){Int: readAs[int64], Float: readAs[float64], String: readAs[string]}[c.Type]
			for b.Loop() {
				read(b, file)
			}
		})
	}
}

func readAs[T any](b *testing.B, file *bytes.Reader) {
	type row struct {
		Value T `parquet:"value,optional"`
	}
	if _, err := parquet.Read[row](file, file.Size()); err != nil {
		b.Fatal(err)
	}
}
