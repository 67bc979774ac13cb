package source

import (
	"bytes"

	"github.com/studyrunner/studyrunner/internal/base/memlimit"
)

// bytesPerValue is the most memory that loading a number takes: 8 bytes, and the copies made while its
// column grows and is put in order.
const bytesPerValue = 48

// countValues estimates the values in text by what ends one in CSV or JSON.
func countValues(text []byte) int64 {
	count := 0
	for _, separator := range []byte(",;\t|\n") {
		count += bytes.Count(text, []byte{separator})
	}
	return int64(count)
}

// valuesFit reports whether the values so far fit in the given share of the process's memory.
// A compressed file's size does not warn the user of what it will take, so it is refused beforehand.
func (f *File) valuesFit(share float64) bool {
	return float64(f.values)*bytesPerValue <= float64(memlimit.Bytes())*share
}
