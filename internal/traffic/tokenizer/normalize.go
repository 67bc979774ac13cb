package tokenizer

import (
	"bytes"

	"golang.org/x/text/unicode/norm"
)

// A normalizer appends its version of text to dst.
type normalizer func(dst, text []byte) []byte

func newNormalizers(steps []*step) ([]normalizer, error) {
	normalizers := make([]normalizer, len(steps))
	for i, s := range steps {
		switch s.Type {
		case "NFC":
			normalizers[i] = func(dst, text []byte) []byte { return norm.NFC.Append(dst, text...) }
		case "Prepend":
			normalizers[i] = func(dst, text []byte) []byte {
				if len(text) == 0 {
					return dst
				}
				return append(append(dst, s.Prepend...), text...)
			}
		case "Replace":
			if s.Pattern.String == "" {
				return nil, unsupported("normalizer Replace with the regular expression %q", s.Pattern.Regex)
			}
			old := []byte(s.Pattern.String)
			normalizers[i] = func(dst, text []byte) []byte { return appendReplaced(dst, text, old, s.Content) }
		default:
			return nil, unsupported("normalizer %q", s.Type)
		}
	}
	return normalizers, nil
}

// normalize applies each normalizer in turn, alternating between two buffers.
func normalize(normalizers []normalizer, buffers *[2][]byte, text []byte) []byte {
	for i, apply := range normalizers {
		text = apply(buffers[i%2][:0], text)
		buffers[i%2] = text
	}
	return text
}

func appendReplaced(dst, text, old []byte, replacement string) []byte {
	for {
		before, after, found := bytes.Cut(text, old)
		dst = append(dst, before...)
		if !found {
			return dst
		}
		dst, text = append(dst, replacement...), after
	}
}
