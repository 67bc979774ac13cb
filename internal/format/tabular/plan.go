package tabular

import (
	"cmp"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/format/cell"
	"github.com/studyrunner/studyrunner/internal/format/source"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// plan says what becomes of each of a file's columns. It does not change during a pass over the file.
type plan struct {
	file    *File
	asked   map[string][]Column // by the file's name
	taken   map[string]bool     // names in the table
	asText  map[string]bool     // by name in the table: Auto columns that an earlier pass found to be text
	decimal cell.Decimal
	order   cell.DateOrder

	required []string // the file's names
	nested   []string // names such as usage.prompt_tokens
}

func (f *File) plan(columns []Column) (*plan, error) {
	p := &plan{
		file: f, asked: map[string][]Column{}, taken: map[string]bool{}, asText: map[string]bool{},
		decimal: cell.Point, order: f.options.DateOrder,
	}
	if f.Syntax == CSV {
		p.decimal = cmp.Or(f.options.Decimal, f.dialect.decimal)
	}
	for _, c := range columns {
		name, found := f.Find(c.Name)
		if c.Required {
			if err := f.Need(c.Name); err != nil {
				return nil, err
			}
			p.required = append(p.required, name)
		}
		if found && !slices.Contains(f.Columns, name) && p.asked[name] == nil {
			p.nested = append(p.nested, name)
		}
		c.Name, c.As = name, cmp.Or(c.As, c.Name)
		p.asked[name] = append(p.asked[name], c)
		p.taken[c.As] = p.taken[c.As] || found && c.Type != Ignore
	}
	return p, f.fault
}

// appendTargets appends the table's columns that come from the file's column of the given name.
func (p *plan) appendTargets(dst []Column, name string) []Column {
	targets := p.asked[name]
	if targets == nil {
		as := name
		for p.taken[as] || as != name && slices.Contains(p.file.Columns, as) {
			as = "file_" + as
		}
		targets = []Column{{Name: name, As: as}}
	}
	for _, c := range targets {
		if p.asText[c.As] {
			c.Type = Text
		}
		if c.Type != Ignore {
			dst = append(dst, c)
		}
	}
	return dst
}

// checkNested refuses a name such as usage.prompt_tokens that led to nothing, as a misspelt one does.
func (p *plan) checkNested(t *table.Table) error {
	for _, name := range p.nested {
		if c := t.Column(p.asked[name][0].As); c != nil && c.Len() > 0 && c.AllNull() {
			return source.Errorf(p.file.Path, 0, "no record has a value under %q", name)
		}
	}
	return nil
}

// splitNested returns the column that holds a nested value, and the keys that lead to it.
func splitNested(name string) (outer string, keys []string) {
	parts := strings.Split(name, ".")
	return parts[0], parts[1:]
}
