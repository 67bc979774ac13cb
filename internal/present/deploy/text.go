package deploy

import (
	"embed"
	"strconv"
	"strings"
	"text/template"

	"github.com/studyrunner/studyrunner/internal/base/escape"
)

// mark encloses a variable within a text. No text of a user's has it: Options.check refuses control characters.
const mark = "\x00"

// variable stands for an environment variable, whose value is known only when the file runs.
// On hosts the name may end as in a shell, in :-default or :?message.
func variable(name string) string { return mark + name + mark }

// spell writes a text's literal parts and variables as a format wants them.
func spell(text string, literal func(string) string, opening, closing string) string {
	var out strings.Builder
	for i, part := range strings.Split(text, mark) {
		if i%2 == 1 {
			out.WriteString(opening + part + closing)
		} else if part != "" {
			out.WriteString(literal(part))
		}
	}
	return out.String()
}

func doubleDollars(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// expansion gives what a format reads back as the text.
func (f Format) expansion(text string) string {
	switch f {
	case Shell:
		return spell(text, escape.Shell, `"${`, `}"`)
	case Compose:
		return spell(text, doubleDollars, "${", "}")
	}
	return spell(text, doubleDollars, "$(", ")")
}

// word is a text in a place where the format expands variables. Go's quoted strings are also YAML's.
func (f Format) word(text string) string {
	if f == Shell {
		return f.expansion(text)
	}
	return strconv.Quote(f.expansion(text))
}

// content is the text of a file. Kubernetes expands nothing in one, so there a variable is left for HAProxy to read.
func (f Format) content(text string) string {
	if f == Kubernetes {
		return spell(text, func(literal string) string { return literal }, "${", "}")
	}
	return f.expansion(text)
}

// indent starts each line with spaces, and so keeps lines within a YAML block.
func indent(spaces int, text string) string {
	margin := strings.Repeat(" ", spaces)
	return margin + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n"+margin)
}

// comment wraps a sentence into lines of comment.
func comment(text string) string {
	const width = 110
	lines := []string{"#"}
	for word := range strings.FieldsSeq(escape.Line(text)) {
		if last := lines[len(lines)-1]; len(last)+len(word) > width {
			lines = append(lines, "#  ")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}

//go:embed templates
var templates embed.FS

func render[T any](format Format, data T) (string, error) {
	t := template.New("")
	include := func(name string, data any) (string, error) {
		var out strings.Builder
		err := t.ExecuteTemplate(&out, name, data)
		return out.String(), err
	}
	words := func(texts []string) string {
		spelled := make([]string, len(texts))
		for i, text := range texts {
			spelled[i] = format.word(text)
		}
		if format == Shell {
			return strings.Join(spelled, " ")
		}
		return strings.Join(spelled, ", ")
	}
	t.Funcs(template.FuncMap{
		"word": format.word, "words": words, "content": format.content, "quote": strconv.Quote,
		"comment": comment, "indent": indent, "include": include,
	})
	if _, err := t.ParseFS(templates, "templates/*"); err != nil {
		return "", err
	}
	return include(format.FileName(), data)
}
