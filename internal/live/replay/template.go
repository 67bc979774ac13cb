package replay

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Placeholders that a launch fills in itself. Any other names a column of the config.
const (
	portPlaceholder   = "port"
	runnerPlaceholder = "runner"
)

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{\w+\}\}|\{[A-Za-z_]\w*\}`) })

// expand replaces each {name} in text by that cell, leaving those named in keep.
// {{name}} stands for {name} itself once nothing is kept.
func expand(text string, cells table.Record, keep ...string) (string, error) {
	var failure error
	return placeholder().ReplaceAllStringFunc(text, func(match string) string {
		name := match[1 : len(match)-1]
		switch {
		case slices.Contains(keep, name), name[0] == '{' && len(keep) > 0:
			return match
		case name[0] == '{':
			return name
		case cells.Get(name).Valid:
			return cells.Get(name).String()
		}
		names := slices.Clone(keep)
		for _, cell := range cells {
			names = append(names, cell.Name)
		}
		failure = fmt.Errorf("no column for %s%s", match, suggest.Hint(name, names))
		if slices.Contains(names, name) {
			failure = fmt.Errorf("the config has no value for %s", match)
		}
		return match
	}), failure
}

// placeholdersIn names those of the texts.
func placeholdersIn(texts ...string) (names []string) {
	for _, match := range placeholder().FindAllString(strings.Join(texts, " "), -1) {
		if !strings.HasPrefix(match, "{{") {
			names = append(names, match[1:len(match)-1])
		}
	}
	return names
}

// verbatim doubles the braces of what would be taken for a placeholder.
func verbatim(text string) string { return placeholder().ReplaceAllString(text, "{$0}") }

// Fill replaces the placeholders that name the candidate's cells, and leaves {port} and {runner} for the launch.
func (c Candidate) Fill(text string) (string, error) {
	return expand(text, slices.Concat(c.Config, c.cells), portPlaceholder, runnerPlaceholder)
}

// ServerOf checks a URL that may hold placeholders, and returns it without its path.
func ServerOf(template string) (string, error) {
	if _, err := parseURL(placeholder().ReplaceAllString(template, "1")); err != nil {
		return "", err
	}
	scheme, rest, _ := strings.Cut(template, "://")
	return scheme + "://" + rest[:strings.IndexAny(rest+"/", "/?#")], nil
}
