package lock

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/internal/base/escape"
	"github.com/studyrunner/studyrunner/internal/study/spec"
	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxFigures is how many moved figures are listed for one stage.
const maxFigures = 60

// Diff lists the stages that differ, by name.
type Diff []StageDiff

// StageDiff says how one stage differs.
type StageDiff struct {
	Stage   string
	Changes []string
	Figures *table.Grid // the recorded values that moved, or nil
}

// CompareSpecs compares what the specs decide: stages, options, references and paths. An option that
// one lock lacks, as it was written before the kind had it, counts as its default in schemas.
func CompareSpecs(before, after *Lock, schemas *spec.Schemas) Diff {
	return compare(before, after, schemas, func(was, now *Stage, d *StageDiff) {
		for _, option := range keys(was.Paths, now.Paths) {
			d.note("option "+spec.Label(option), was.Paths[option], now.Paths[option])
		}
	})
}

// Compare compares the specs and the results. Where the files lie does not count, nor do their bytes if they
// give the same tables. Measured figures count once they are past the tolerances of after.
func Compare(before, after *Lock, schemas *spec.Schemas) Diff {
	tolerances := map[string]Tolerance{}
	maps.Copy(tolerances, before.Tolerances)
	maps.Copy(tolerances, after.Tolerances)
	return compare(before, after, schemas, func(was, now *Stage, d *StageDiff) {
		sameTables := now.Outputs[pipeline.Main].Rows > 0 && maps.Equal(was.Outputs, now.Outputs)
		for _, option := range keys(was.Files, now.Files) {
			if !sameTables {
				d.note("the data of "+spec.Label(option), was.Files[option].String(), now.Files[option].String())
			}
		}
		for _, option := range keys(was.Inputs, now.Inputs) {
			if input := now.Inputs[option]; input.From == was.Inputs[option].From && input != was.Inputs[option] {
				d.Changes = append(d.Changes, fmt.Sprintf("input %s changed", input.From))
			}
		}
		for _, port := range keys(was.Outputs, now.Outputs) {
			d.note("output "+port, was.Outputs[port].String(), now.Outputs[port].String())
		}
		d.note("the check", cmp.Or(firstLine(was.FailedCheck), "passed"), cmp.Or(firstLine(now.FailedCheck), "passed"))
		if was.recordsRows() && now.recordsRows() {
			d.Figures = movedFigures(pastTolerance(was, now, tolerances))
		}
	})
}

func compare(before, after *Lock, schemas *spec.Schemas, further func(was, now *Stage, d *StageDiff)) Diff {
	var diff Diff
	for _, name := range keys(before.Stages, after.Stages) {
		d := StageDiff{Stage: name}
		switch was, now := before.Stages[name], after.Stages[name]; {
		case was == nil:
			d.Changes = []string{"added"}
		case now == nil:
			d.Changes = []string{"removed, or not run"}
		default:
			d.Changes = was.Changes(now.Settings, schemas)
			for _, option := range keys(was.Inputs, now.Inputs) {
				d.note("option "+spec.Label(option), was.Inputs[option].From, now.Inputs[option].From)
			}
			further(was, now, &d)
		}
		if d.Changes != nil || d.Figures != nil {
			diff = append(diff, d)
		}
	}
	return diff
}

// recordsRows is false for a main table that was too large to record.
func (s *Stage) recordsRows() bool { return s.Rows != nil || s.Outputs[pipeline.Main].Rows == 0 }

func (d *StageDiff) note(what, was, now string) {
	if was != now {
		d.Changes = append(d.Changes, fmt.Sprintf("%s changed: %s → %s", what, cmp.Or(was, "none"), cmp.Or(now, "none")))
	}
}

func (f Files) String() string {
	if f.Count > 1 {
		return fmt.Sprintf("%d files (%s)", f.Count, f.Digest.Short())
	}
	return f.Digest.Short()
}

func (o Output) String() string {
	if o.Rows > 0 {
		return fmt.Sprintf("%s (%s)", english.Plural(o.Rows, "row", ""), o.Digest.Short())
	}
	return o.Digest.Short()
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func keys[V any](a, b map[string]V) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}

// movedFigures pairs rows by position, so that a new winner stands beside the old one.
func movedFigures(before, after []Row) *table.Grid {
	grid := &table.Grid{Header: []string{"row", "column", "before", "after", "change"}, Numeric: []bool{true, false, true, true, true}}
	for i := range max(len(before), len(after)) {
		was, now := rowAt(before, i), rowAt(after, i)
		for _, column := range keys(was, now) {
			switch {
			case was[column].String() == now[column].String():
			case len(grid.Rows) == maxFigures:
				grid.Omitted++
			default:
				grid.Rows = append(grid.Rows, append([]string{strconv.Itoa(i + 1), column}, figure(was[column], now[column])...))
			}
		}
	}
	if grid.Rows == nil {
		return nil
	}
	return grid
}

func rowAt(rows []Row, i int) Row {
	if i < len(rows) {
		return rows[i]
	}
	return nil
}

// figure gives before, after and the relative change, with every digit if rounding would hide the move.
func figure(was, now table.Value) []string {
	change := ""
	if ratio := (now.Number() - was.Number()) / math.Abs(was.Number()); !math.IsNaN(ratio) && !math.IsInf(ratio, 0) {
		change = fmt.Sprintf("%+.1f%%", 100*ratio)
	}
	if was.Brief() == now.Brief() {
		return []string{was.String(), now.String(), change}
	}
	return []string{was.Brief(), now.Brief(), change}
}

// Text returns the differences for a terminal.
func (d Diff) Text() string {
	var lines []string
	for _, stage := range d {
		lines = append(lines, escape.Line(stage.Stage)+":")
		for _, change := range stage.Changes {
			lines = append(lines, "  "+escape.Line(change))
		}
		if stage.Figures != nil {
			for line := range strings.Lines(stage.Figures.Text(0)) {
				lines = append(lines, "    "+strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), "No differences.")
}

// Markdown returns the differences for a pull request.
func (d Diff) Markdown() string {
	var out strings.Builder
	for _, stage := range d {
		fmt.Fprintf(&out, "\n### %s\n\n", escape.Markdown(stage.Stage))
		for _, change := range stage.Changes {
			fmt.Fprintf(&out, "- %s\n", escape.Markdown(change))
		}
		if stage.Figures != nil {
			fmt.Fprintf(&out, "\n%s", stage.Figures.Markdown())
		}
	}
	return cmp.Or(strings.TrimSpace(out.String()), "No differences.")
}
