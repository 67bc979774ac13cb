// Package sharedtest holds what tests share: the public data sets, which are kept outside the repository,
// and seeded property checks.
package sharedtest

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"
)

// Root returns the checkout's top folder.
func Root() string {
	dir, _ := os.Getwd()
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil || dir == filepath.Dir(dir) {
			return dir
		}
		dir = filepath.Dir(dir)
	}
}

// Dir returns the data folder, which may not exist: $STUDYRUNNER_DATA, or ../shared/data beside the checkout.
func Dir() string {
	return cmp.Or(os.Getenv("STUDYRUNNER_DATA"), filepath.Join(Root(), "..", "shared", "data"))
}

// Path returns the path of a file or folder in the data, and skips the test where it is absent.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(Dir(), filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		tb.Skipf("needs the public data file %s; set STUDYRUNNER_DATA to its folder", name)
	}
	return path
}
