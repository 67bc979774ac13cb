package format

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/studyrunner/studyrunner/internal/base/guard"
	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Match is a file that a pattern names.
type Match struct {
	Path string
	// Name is the path from the last folder that the pattern spells out, with forward slashes.
	Name     string
	Captures table.Record
}

// Pattern is a path with *, **, ?, [a-z], {a,b} or {name}; the last is a * whose text becomes a column.
type Pattern struct {
	// Skip, unless nil, names files that no wildcard matches. Nor does one match the runner's artefacts.
	Skip func(path string) bool

	text     string
	base     string // the leading folders without any of those
	glob     string // the rest, with * for each capture
	captures *regexp.Regexp
}

// ParsePattern parses a pattern with forward slashes.
func ParsePattern(text string) (*Pattern, error) {
	p := &Pattern{text: text}
	first := strings.IndexAny(text, "*?[{")
	if first < 0 {
		return p, nil
	}
	p.base = text[:strings.LastIndexByte(text[:first], '/')+1]
	var expression strings.Builder
	for rest := text[len(p.base):]; rest != ""; {
		token, glob, matches := nextToken(rest)
		p.glob, rest = p.glob+glob, rest[len(token):]
		expression.WriteString(matches)
	}
	var err error
	p.captures, err = regexp.Compile("(?s)^" + expression.String() + "$")
	if err != nil || !doublestar.ValidatePattern(p.glob) {
		return nil, fmt.Errorf("%q is not a valid pattern", text)
	}
	return p, nil
}

// nextToken returns the start of a pattern, and that part as a glob and as a regular expression.
func nextToken(pattern string) (token, glob, expression string) {
	switch first := pattern[:1]; {
	case strings.HasPrefix(pattern, "**/"):
		return "**/", "**/", "(?:.*/)?"
	case pattern == "**":
		return "**", "**", ".*"
	case first == "*":
		return first, first, "[^/]*?"
	case first == "?":
		return first, first, "[^/]"
	case first == "[" && strings.Contains(pattern, "]"):
		token = pattern[:strings.IndexByte(pattern, ']')+1]
		return token, token, strings.Replace(token, "[!", "[^", 1)
	case first == "{" && strings.Contains(pattern, "}"):
		token = pattern[:strings.IndexByte(pattern, '}')+1]
		inside := token[1 : len(token)-1]
		if !strings.Contains(inside, ",") {
			return token, "?*", "(?P<" + inside + ">[^/]+)"
		}
		return token, token, "(?:" + strings.NewReplacer(",", "|", `\*`, "[^/]*", `\?`, "[^/]").Replace(regexp.QuoteMeta(inside)) + ")"
	case first == "[" || first == "{" || first == "}":
		return first, `\` + first, `\` + first
	}
	end := strings.IndexAny(pattern, "*?[{}")
	if end < 0 {
		end = len(pattern)
	}
	return pattern[:end], pattern[:end], regexp.QuoteMeta(pattern[:end])
}

// find returns the files that the pattern names from dir, sorted by name, or else the folders. Whatever
// has the pattern itself as its name is the only match.
func (p *Pattern) find(dir string) (matches []Match, areFolders bool, err error) {
	literal := filepath.Join(dir, p.text)
	if info, err := os.Stat(literal); err == nil || p.captures == nil {
		return []Match{{Path: literal, Name: filepath.Base(literal)}}, err == nil && info.IsDir(), nil
	}
	base := filepath.Join(dir, p.base, ".")
	options := []doublestar.GlobOption{doublestar.WithFailOnIOErrors()}
	if strings.Contains(p.glob, "**") { // links may form loops
		options = append(options, doublestar.WithNoFollow())
	}
	names, err := doublestar.Glob(os.DirFS(base), p.glob, options...)
	if err != nil {
		return nil, false, fmt.Errorf("listing %s: %w", literal, err)
	}
	slices.Sort(names)
	var folders []Match
	outputs := guard.NewOutputFilter(p.text)
	for _, name := range slices.Compact(names) {
		captures, ok := p.capture(name)
		if !ok || p.hides(name) {
			continue
		}
		match := Match{filepath.Join(base, name), name, captures}
		if outputs.Hides(match.Path) || p.Skip != nil && p.Skip(match.Path) {
			continue
		}
		if info, err := os.Stat(match.Path); err == nil && info.IsDir() {
			folders = append(folders, match)
		} else {
			matches = append(matches, match)
		}
	}
	areFolders = matches == nil
	if areFolders {
		matches = folders
	}
	if matches == nil {
		return nil, false, fmt.Errorf("no file matches %s", literal)
	}
	typeCaptures(matches)
	return matches, areFolders, nil
}

// hides leaves out, as a shell does, files such as .DS_Store and ._trace.csv unless the pattern asks for them.
func (p *Pattern) hides(name string) bool {
	return strings.Count("/"+name, "/.") > strings.Count("/"+p.glob, "/.")
}

// capture fails if a name that comes twice in the pattern does not match the same text.
func (p *Pattern) capture(name string) (captures table.Record, ok bool) {
	found := p.captures.FindStringSubmatch(name)
	for i, key := range p.captures.SubexpNames()[:len(found)] {
		if earlier := captures.Get(key); earlier.Valid && earlier.Str != found[i] {
			return nil, false
		} else if key != "" {
			captures.Set(key, table.StringValue(found[i]))
		}
	}
	return captures, found != nil
}

// typeCaptures makes a capture integers, or else numbers, if it is that in every file.
func typeCaptures(matches []Match) {
	for i := range matches[0].Captures {
		ints, floats := make([]table.Value, 0, len(matches)), make([]table.Value, 0, len(matches))
		for _, m := range matches {
			text := []byte(m.Captures[i].Value.Str)
			if len(text) > 15 || len(text) > 1 && text[0] == '0' && text[1] != '.' { // a label such as 007
				break
			}
			if v, ok := cell.Int(text); ok {
				ints = append(ints, table.IntValue(v))
			}
			if v, ok := cell.Float(text); ok {
				floats = append(floats, table.FloatValue(v))
			}
		}
		for _, values := range [][]table.Value{floats, ints} {
			for j := 0; len(values) == len(matches) && j < len(matches); j++ {
				matches[j].Captures[i].Value = values[j]
			}
		}
	}
}
