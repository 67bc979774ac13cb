// Package report turns a study's stored results into one offline HTML page, or a short Markdown summary.
//
// The spec says nothing about the report: each part looks for the kinds and columns that it can use,
// and is left out if there are none. Start here; decision.go has the first screen, and pictures.go
// lists the charts. What it simulates goes through simulation.go and whatif.go, and is cached.
// Text from specs and data goes through [inert], and reaches the page only by html/template or as JSON that the page's script sets as text.
package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/present/answer"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxNamed is how many stages or candidates a sentence lists.
const maxNamed = 5

// ErrNothingRun is the error for a study with no stored result at all.
var ErrNothingRun = errors.New("no stage has a stored result; run the study first")

// Report is what both forms of the report say. Its fields are for the templates.
type Report struct {
	Name, Description, Version string
	// Notices say what is missing or out of date, or failed its check.
	Notices []string
	// Alarm goes before the headline, if a measurement contradicts a prediction.
	Alarm        string
	Measurements []measurement
	// Glossary is empty for a study that is not about serving.
	Glossary string
	// Decision is nil if no select stage has a result.
	Decision *decision
	// Findings are what the other stages concluded.
	Findings []finding
	Warnings []warning

	results *stored
}

// finding is a stage's answer, or the table that it ends the study with.
type finding struct {
	Stage, Text string
	// Basis says whether its figures are measured or simulated.
	Basis string
	Grid  *table.Grid
	// Final is set if it ends the study.
	Final bool
	// Open is set if the decision sums it up, and so needs it in view.
	Open bool
}

// Headline is the sentence that the page opens with: the decision, or else the one conclusion that
// the study ends in, or else its name.
func (r *Report) Headline() string {
	if r.Decision != nil {
		return r.Decision.Sentence
	}
	if final := filtered(r.Findings, func(f finding) bool { return f.Final && f.Text != "" }); len(final) == 1 && len(r.results.study.Instances) == len(r.results.study.ByStage()) {
		return strings.TrimSpace(strings.TrimPrefix(final[0].Lead(), r.Alarm))
	}
	return r.Name
}

// Lead is the finding's first line.
func (f finding) Lead() string { return strings.SplitN(f.Text, "\n", 2)[0] }

// SaysBasis reports whether Lead has said that its figures are simulated.
func (f finding) SaysBasis() bool { return strings.HasSuffix(f.Lead(), "simulated, not measured.") }

// Rest is what follows Lead.
func (f finding) Rest() string { return strings.TrimSpace(strings.TrimPrefix(f.Text, f.Lead())) }

// New reads the results of [pipeline.Study.Survey]. It simulates only to find the load headroom of a winner and of the next size up.
func New(ctx context.Context, study *pipeline.Study, surveyed []*pipeline.Result, version string) (*Report, error) {
	s := newStored(study, surveyed)
	if len(s.instances()) == 0 {
		return nil, ErrNothingRun
	}
	r := &Report{Name: inert(study.Name), Description: clipped(inertLines(study.Description)), Version: version, results: s}
	r.Notices, r.Warnings = s.notices(), s.warnings()
	r.Decision = s.decide(ctx)
	checks := s.checksOf(r.Decision)
	r.Alarm, r.Measurements = alarm(checks), s.measurements(checks)
	if slices.ContainsFunc(s.instances(), func(result *pipeline.Result) bool { return s.basisOf(result) != "" }) {
		r.Glossary = glossary
	}
	r.Findings = s.findings(r.Decision)
	return r, errors.Join(s.err, ctx.Err())
}

// inert strips credentials from text, and spells out characters that would hide or reorder it.
func inert(text string) string { return escape.Line(escape.Credentials(text)) }

// inertLines is inert, but keeps line breaks.
func inertLines(text string) string {
	return escape.Lines(escape.Credentials(strings.ReplaceAll(text, "\r\n", "\n")))
}

// inertGrid returns a copy of g with inert text.
func inertGrid(g *table.Grid) *table.Grid {
	if g == nil {
		return nil
	}
	clean := &table.Grid{Header: mapped(g.Header, heading), Numeric: g.Numeric, Omitted: g.Omitted}
	for _, row := range g.Rows {
		cells := mapped(row, inert)
		if at := slices.Index(g.Header, results.ReasonColumn); at >= 0 {
			cells[at] = answer.Reason(cells[at])
		}
		clean.Rows = append(clean.Rows, cells)
	}
	return clean
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func head[T any](items []T, n int) []T { return items[:min(n, len(items)):min(n, len(items))] }

// listed joins the first few names.
func listed(names []string) string {
	if len(names) > maxNamed {
		names = append(head(names, maxNamed), fmt.Sprintf("%d more", len(names)-maxNamed))
	}
	return english.WordSeries(names, "and")
}

func stageNames(names []string) string {
	return english.PluralWord(len(names), "stage", "") + " " + listed(names)
}

func (s *stored) notices() []string {
	var missing, stale, notices []string
	for _, r := range s.all {
		switch {
		case r.Manifest == nil:
			missing = append(missing, inert(r.Name))
		case !r.Current:
			stale = append(stale, inert(r.Name))
		case r.FailedCheck() && r.Kind.Name != "select" && len(notices) < maxNamed:
			why, _, _ := strings.Cut(r.Err.Error(), "\n")
			notices = append(notices, inert("The check "+r.Name+" failed: "+why))
		}
	}
	if len(stale) > 0 {
		notices = append(notices, "Out of date: the spec or its data changed after "+stageNames(stale)+" last ran. Run the study again before you rely on this.")
	}
	if len(missing) > 0 {
		notices = append(notices, "Partly run: there is no result for "+stageNames(missing)+".")
	}
	return notices
}

// findings gathers the answers of the stages other than the decision's. Without a decision, the
// tables that end the study are its answer too, and whatever ends it comes first.
func (s *stored) findings(d *decision) []finding {
	var found []finding
	for _, stage := range s.stages {
		if d != nil && (stage[0].StageName == d.Stage || stage[0].Kind.Name == "converge") {
			continue
		}
		before := len(found)
		for _, r := range head(stage, maxInstances) {
			for i, said := range r.Manifest.Answers {
				if i == 0 || r.Kind.Name != "select" || d == nil {
					found = append(found, finding{
						Stage: inert(r.Name), Text: clipped(inertLines(answer.Reason(said.Text))), Basis: s.basisOf(r),
						Grid: inertGrid(said.Table), Final: d == nil && r == stage[0] && s.isLast(stage) && (i == 0 || r.Kind.Name != "select"),
						Open: d != nil && d.Sources == nil && r.Kind.Name == "select",
					})
				}
			}
		}
		if d == nil && len(found) == before && s.isLast(stage) {
			if t := s.stacked(stage, pipeline.Main); t != nil && t.Len() > 0 && !isPerRequest(t.Names()) {
				shown, _ := condensed(t)
				found = append(found, finding{Stage: stage[0].StageName, Basis: s.basisOf(stage[0]), Grid: s.currency.gridOf(shown.Only(head(shown.Names(), shortColumns)...), shortRows), Final: true})
			}
		}
	}
	isFinal := func(f finding) bool { return f.Final }
	return head(slices.Concat(filtered(found, isFinal), slices.DeleteFunc(found, isFinal)), maxListings)
}
