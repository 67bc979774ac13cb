package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// markdown collects blocks. Its methods escape the text that they are given.
type markdown struct {
	strings.Builder
	currency
}

func (m *markdown) paragraph(pattern string, texts ...string) {
	escaped := mapped(texts, func(text string) any { return escape.Markdown(strings.Join(strings.Fields(text), " ")) })
	fmt.Fprint(m, strings.TrimSpace(fmt.Sprintf(pattern, escaped...)), "\n\n")
}

func (m *markdown) table(title string, t *table.Table) {
	if t != nil {
		m.paragraph("**%s**", title)
		fmt.Fprintln(m, m.gridOf(t, shortRows).Markdown())
	}
}

// code fences text with more backticks than it has.
func (m *markdown) code(text string) {
	fence := "```" + strings.Repeat("`", strings.Count(text, "`"))
	fmt.Fprintf(m, "%ssh\n%s\n%[1]s\n\n", fence, text)
}

// WriteMarkdown writes the short form, for a pull request.
func (r *Report) WriteMarkdown(w io.Writer) error {
	m := markdown{currency: r.results.currency}
	m.paragraph("## Study %s", r.Name)
	for _, notice := range r.Notices {
		m.paragraph("> **%s**", notice)
	}
	if r.Alarm != "" {
		m.paragraph("**%s**", r.Alarm)
	}
	if r.Decision != nil {
		m.paragraph("**%s**", r.Decision.Sentence)
	}
	for _, measured := range r.Measurements {
		m.paragraph("> %s", measured.Text)
	}
	if d := r.Decision; d != nil {
		if d.Basis() != "" {
			m.paragraph("This is %s.", d.Basis())
		}
		if d.Overview != nil {
			m.table("Winners", d.Overview)
			m.choice(&choice{Terms: d.Terms, Caveats: d.Caveats, Notes: d.Together})
		} else {
			m.choice(d.Choices[0])
		}
	}
	for _, f := range head(r.Findings, shortRows) {
		m.paragraph("**%s** %s", f.Stage, f.Text)
		if f.Grid != nil && f.Final {
			if f.Basis != "" {
				m.paragraph("These figures are %s.", f.Basis)
			}
			fmt.Fprintln(&m, f.Grid.Markdown())
		}
	}
	m.table("Warnings", textTable(mapped(r.Warnings, warning.cells), "stage", "warning"))
	if r.Glossary != "" {
		m.paragraph("%s", r.Glossary)
	}
	settings := mapped(head(r.results.parameters(), 2*shortRows), func(p []string) string { return p[0] + "=" + table.StringValue(p[1]).Brief() })
	m.paragraph("Study Runner %s; %s.", r.Version, strings.Join(append(settings, fmt.Sprintf("seed %d", r.results.study.Seed)), ", "))
	_, err := io.WriteString(w, strings.TrimSuffix(m.String(), "\n"))
	return err
}

func (m *markdown) choice(c *choice) {
	for _, t := range c.Terms {
		m.paragraph("%s: %s", t.Label, t.Text)
	}
	if len(c.Facts) > 0 {
		facts := table.Grid{Header: []string{c.Config, "", ""}, Numeric: []bool{false, true, false}}
		facts.Rows = mapped(c.Facts, func(f fact) []string { return []string{f.Label, f.Value, f.Note} })
		fmt.Fprintln(m, facts.Markdown())
	}
	for _, caveat := range slices.Concat(c.Caveats, c.Notes) {
		m.paragraph("> %s", caveat)
	}
	m.table("Runners-up", c.RunnersUp)
	if c.Launch != nil {
		for _, command := range c.Launch.Commands {
			m.paragraph("%s", command.Intro)
			m.code(command.Text)
		}
		for _, note := range c.Launch.Notes {
			m.paragraph("%s", note)
		}
	}
	m.table(c.LosersTitle, c.Losers)
}
