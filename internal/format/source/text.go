package source

import "bytes"

// FromText returns text that was derived from the file at path, to be read as that file.
func FromText(path string, text []byte) *File {
	f := &File{Path: path, stored: countingReader{Reader: bytes.NewReader(text)}, size: int64(len(text)), close: func() error { return nil }}
	f.text = &f.stored
	return f
}
