package tabular

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

var (
	// logLine matches what starts a log or a terminal's output, and no table: a time of day, a level, a
	// rule, a prompt, a call or a key=value pair.
	logLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\d\d:\d\d:\d\d|^\W*(INFO|WARN|WARNING|ERROR|DEBUG)\W+\w|^[=*+-]{3}|^\$ |\w=\S|\x1b`)
	})
	// columnName matches a few words, as the name of a lone column is.
	columnName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[\pL\pN_.()/%#$-]+( [\pL\pN_.()/%#$-]+){0,4}$`)
	})
)

// IsFreeText reports whether a file that was taken for CSV looks like a log, console output or prose.
func (f *File) IsFreeText() bool {
	if f.Syntax != CSV {
		return false
	}
	extension := uncompressedExtension(f.Path)
	namedAsTable := extension == ".csv" || extension == ".tsv"
	switch {
	case len(f.Columns) == 0:
		return !namedAsTable && f.dialect.ragged
	case logLine().MatchString(f.Columns[0]):
		return true
	case len(f.Columns) > 1:
		return !namedAsTable && f.dialect.ragged
	}
	_, values, _ := bytes.Cut(bytes.TrimSpace(f.Head), []byte{'\n'})
	return !columnName().MatchString(f.Columns[0]) || !namedAsTable && bytes.ContainsRune(values, ' ')
}

func uncompressedExtension(path string) string {
	return filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(path), ".gz"), ".zst"))
}
