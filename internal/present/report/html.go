package report

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

//go:embed page.html
var pageMarkup string

//go:embed page.css
var pageStyle string

//go:embed page.js
var tablesScript string

//go:embed whatif.js
var whatIfScript string

// page is the report with all that only its HTML form has.
type page struct {
	*Report
	WhatIf     *whatIf
	Sections   []section
	Listings   []listing
	Graph      graph
	Provenance provenance

	Style  template.CSS
	Script template.JS
	// ScriptDigest lets the browser run that script and no other.
	ScriptDigest string
}

// WriteHTML writes the page, which needs no other file and no network.
func (r *Report) WriteHTML(ctx context.Context, w io.Writer, effort Effort) error {
	s, budget := r.results, &sheets{sheetBudget, r.results.currency}
	pageScript := tablesScript + whatIfScript
	digest := sha256.Sum256([]byte(pageScript))
	p := page{
		Report: r, WhatIf: s.whatIf(ctx, r, effort), Sections: s.sections(ctx, r.Decision), Graph: s.graph(), Provenance: r.provenance(budget), Listings: s.listings(r.Decision, budget),
		Style: template.CSS(pageStyle), Script: template.JS(pageScript), ScriptDigest: base64.StdEncoding.EncodeToString(digest[:]),
	}
	if s.err != nil {
		return s.err
	}
	answer := &sheets{answerBudget, s.currency}
	layout, err := template.New("page").Funcs(template.FuncMap{
		"sheet": answer.make,
		"grid":  answer.makeOfGrid,
		"count": readable.Count,
	}).Parse(pageMarkup)
	if err != nil {
		return err
	}
	return layout.Execute(w, p)
}

// makeOfGrid returns nil for no grid, or one that the budget has no room for.
func (b *sheets) makeOfGrid(g *table.Grid) *sheet {
	if g == nil || markupSize(g) > b.left/2 {
		return nil
	}
	b.left -= markupSize(g)
	return &sheet{Grid: g, Total: len(g.Rows) + g.Omitted}
}
