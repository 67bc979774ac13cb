package workdir

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	// pathStart matches where an absolute path may start: at a word, a value, an item of a list, or after a flag such as -I.
	pathStart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|[\s"'=;&|<>(,:@]|(?:^|\s)-\w|file://)(/|~/|\$HOME/|\$\{HOME\}/)`)
	})
	systemPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/(dev|proc|sys)(/|$)`) })
)

// OutsidePaths returns, sorted, what may be an absolute path in a program's arguments and variables. By those
// it can read files that are not in its folder. Folders that hold everything, such as the root, are left out.
func OutsidePaths(texts []string) []string {
	const longestPath = 4096
	home, _ := os.UserHomeDir()
	var paths []string
	for _, text := range texts {
		for _, at := range pathStart().FindAllStringSubmatchIndex(text, -1) {
			root, rest := home+"/", text[at[3]:min(len(text), at[3]+longestPath)]
			if text[at[2]] == '/' {
				root = "/"
			}
			// A path ends with its word or, if it has spaces, with its quotes or its argument.
			for _, ends := range []string{" \t\n\"';&|<>(),:", "\n\"'"} {
				paths = append(paths, filepath.Clean(root+rest[:strings.IndexAny(rest+"\n", ends)]))
			}
		}
	}
	everything := []string{"/", "/*", "/tmp", filepath.Clean(home), filepath.Clean(os.TempDir())}
	paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(everything, path) || systemPath().MatchString(path) })
	slices.Sort(paths)
	return slices.Compact(paths)
}
