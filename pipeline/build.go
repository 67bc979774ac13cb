package pipeline

import (
	"crypto/rand"
	"io"
	"os"
	"regexp"
	"sync"

	"github.com/studyrunner/studyrunner/internal/study/store"
)

// Build identifies the running program, so that no stored result outlives the code that made it.
func Build() string { return build() }

var build = sync.OnceValue(func() string {
	path, _ := os.Executable()
	file, err := os.Open(path)
	if err != nil {
		return "unknown-" + rand.Text() // nothing is reused, which is safe
	}
	defer file.Close()
	// The linker puts Go's build id near the start in every executable format.
	head, _ := io.ReadAll(io.LimitReader(file, 32<<10))
	if id := regexp.MustCompile(`(?:Go\x00\x00|Go build ID: ")((?:[\w-]{20}/){3}[\w-]{20})`).FindSubmatch(head); id != nil {
		return string(id[1])
	}
	rest, _ := io.ReadAll(file)
	return string(store.Sum(append(head, rest...)))
})
