package guard

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
)

const checksumStart = "<!-- Study Runner checksum "

// WithChecksum ends an HTML or XML document with a comment by which [Unedited] knows it.
func WithChecksum(document []byte) []byte {
	return fmt.Appendf(document, "%s%x -->\n", checksumStart, sha256.Sum256(document))
}

// Unedited returns a [Target.Ours] for documents from [WithChecksum]. One that has no checksum, as the
// first release wrote none, is known by the regular expression.
func Unedited(pattern string) func(path string) bool {
	return func(path string) bool {
		text, _ := os.ReadFile(path)
		end := bytes.LastIndex(text, []byte(checksumStart))
		if end < 0 {
			return regexp.MustCompile(pattern).Match(text)
		}
		return bytes.Equal(WithChecksum(text[:end:end]), text)
	}
}
