package cli

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"gopkg.in/yaml.v3"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/stages"
)

func inCheckout(t *testing.T, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(sharedtest.Root(), pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func readFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func output(t *testing.T, args ...string) []byte {
	var stdout, stderr bytes.Buffer
	if code := (&app{stdout: &stdout, stderr: &stderr, kinds: stages.All()}).execute(t.Context(), args); code != 0 {
		t.Fatalf("runner %s: exit code %d\n%s", strings.Join(args, " "), code, &stderr)
	}
	return stdout.Bytes()
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for name, args := range map[string][]string{"schemas/study.json": {"schema"}, "docs/kinds.md": {"kinds", "--format", "markdown"}} {
		path, want := filepath.Join(sharedtest.Root(), name), output(t, args...)
		if os.Getenv("UPDATE") != "" {
			_ = os.WriteFile(path, want, 0o666)
		}
		if !bytes.Equal(readFile(t, path), want) {
			t.Errorf("%s is stale: go run ./cmd/runner %s > %[1]s", name, strings.Join(args, " "))
		}
	}
}

func TestEditorSchemaJudgesSpecsAsWritten(t *testing.T) {
	schema, err := jsonschema.CompileString("study.json", string(output(t, "schema")))
	if err != nil {
		t.Fatal(err)
	}
	check := func(text []byte) error {
		var spec map[string]any
		if err := yaml.Unmarshal(text, &spec); err != nil {
			t.Fatal(err)
		}
		return schema.Validate(spec)
	}
	for _, path := range inCheckout(t, "specs/*.yaml") {
		if err := check(readFile(t, path)); err != nil {
			t.Errorf("%s: %#v", path, err)
		}
	}
	for _, stage := range []string{"{kind: filter, input: a, were: x}", "{kind: nothing}", "{kind: rescale, input: a, rate: fast}"} {
		if check([]byte("version: 1\nstages: {b: "+stage+"}")) == nil {
			t.Errorf("%s passed", stage)
		}
	}
}

// codeBlocks returns a page's fenced blocks in one language.
func codeBlocks(page []byte, language string) []string {
	var blocks []string
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllSubmatch(page, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

func manualPages(t *testing.T) []string {
	return append(inCheckout(t, "docs/*.md"), inCheckout(t, "README.md")...)
}

// Each page runs in a folder with a copy of specs/. A yaml block that is a whole spec is run, or only
// validated if it needs the reader's own files or server. The commands of sh blocks are run in order.
func TestManualRuns(t *testing.T) {
	for _, page := range manualPages(t) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir, text := t.TempDir(), readFile(t, page)
			if err := os.CopyFS(filepath.Join(dir, "specs"), os.DirFS(filepath.Join(sharedtest.Root(), "specs"))); err != nil {
				t.Fatal(err)
			}
			for _, block := range codeBlocks(text, "yaml") {
				runYAML(t, dir, block)
			}
			for _, block := range codeBlocks(text, "sh") {
				inFolder(t, dir, "sh", "-ec", strings.ReplaceAll(block, "go run ./cmd/runner", "runner"))
			}
		})
	}
}

func inFolder(t *testing.T, dir, program string, args ...string) string {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, printed)
	}
	return string(printed)
}

func runYAML(t *testing.T, dir, block string) {
	_ = os.WriteFile(filepath.Join(dir, "block.yaml"), []byte(block), 0o666)
	switch {
	case strings.Contains(block, "\njobs:\n"):
		if _, err := exec.LookPath("actionlint"); err != nil {
			t.Log("the workflow is not checked: actionlint is not on PATH")
			return
		}
		inFolder(t, dir, "actionlint", "block.yaml")
	case strings.HasPrefix(block, "version: 1\n"):
		lacksFiles := strings.Contains(inFolder(t, dir, "runner", "validate", "block.yaml"), "warning:")
		if !lacksFiles && !strings.Contains(block, "kind: replay") && !strings.Contains(block, "url: ") {
			inFolder(t, dir, "runner", "run", "block.yaml")
		}
	}
}

func TestManualLinksResolve(t *testing.T) {
	for _, page := range manualPages(t) {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(string(readFile(t, page)), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page))), link[2]
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, link[1])
			} else if anchor != "" && !slices.Contains(anchorsOf(readFile(t, target)), anchor) {
				t.Errorf("%s links to %s#%s, which is no heading", page, link[1], anchor)
			}
		}
	}
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page []byte) []string {
	var anchors []string
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(string(heading[1])), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestExampleSpecsMatchTheirLocks(t *testing.T) {
	for _, path := range inCheckout(t, "specs/*.yaml") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			if bytes.Contains(readFile(t, path), []byte("kind: replay")) {
				t.Skip("needs a server; a script of its own runs it")
			}
			if os.Getenv("UPDATE") != "" {
				inFolder(t, t.TempDir(), "runner", "lock", path)
				return
			}
			dir := filepath.Join(t.TempDir(), "specs") // a spec may export beside its folder
			if err := os.CopyFS(dir, os.DirFS(filepath.Dir(path))); err != nil {
				t.Fatal(err)
			}
			inFolder(t, dir, "runner", "lock", "--check", filepath.Base(path))
			inFolder(t, dir, "runner", "run", "--locked", filepath.Base(path))
		})
	}
}
