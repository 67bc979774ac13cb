package format

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Summary says in a line what was loaded: the format, the rows, and a trace's duration and rate.
func (l *Loaded) Summary() string {
	t, noun := l.Table, "row"
	if l.IsTrace {
		noun = "request"
	}
	text := fmt.Sprintf("format %s: %s", strings.Join(l.Formats, ", "), readable.Count(t.Len(), noun))
	if l.Files > 1 {
		text += " from " + readable.Count(l.Files, "file")
	}
	switch duration := workload.Duration(t); {
	case !l.IsTrace:
		text += ", " + readable.Count(len(t.Columns()), "column")
	case t.Column("arrival_s") == nil:
		text += " without arrival times; generate can add them"
	case duration == 0:
		text += ", all at one instant, so with no rate"
	default:
		text += fmt.Sprintf(" over %s s, %s requests/s", humanize.Commaf(math.Round(duration*1e3)/1e3), table.FloatValue(workload.Rate(t)).Brief())
	}
	if l.Sorted {
		text += "; sorted by arrival"
	}
	return text
}

// emptyReplies warns of requests without output, which is how traces record failures.
func emptyReplies(t *table.Table) []string {
	outputs, empty := t.Column("output_tokens"), 0
	for i, tokens := range outputs.Ints {
		if tokens == 0 && !outputs.IsNull(i) {
			empty++
		}
	}
	if empty == 0 {
		return nil
	}
	return []string{fmt.Sprintf("kept %s with no output tokens, as failed ones have; a filter with \"where: output_tokens > 0\" drops them", readable.Count(empty, "request"))}
}

// mergeWarnings gives each warning once, with the files that it is about. Warnings are stored and files
// may move, so it leaves out their folders.
func mergeWarnings(files []Match, read []loadedFile) []string {
	var texts []string
	about := map[string][]string{}
	for i, file := range files {
		for _, warning := range read[i].Warnings {
			text := strings.ReplaceAll(strings.TrimPrefix(warning, file.Path+": "), file.Path, file.Name)
			if about[text] == nil {
				texts = append(texts, text)
			}
			about[text] = append(about[text], file.Name)
		}
	}
	const shown = 20
	var warnings []string
	for _, text := range texts[:min(len(texts), shown)] {
		who := about[text][0]
		if others := len(about[text]) - 1; others > 0 {
			who += " and " + readable.Count(others, "other file")
		}
		warnings = append(warnings, who+": "+text)
	}
	if len(texts) > shown {
		warnings = append(warnings, fmt.Sprintf("and %s about these files; load fewer at a time to see them", readable.Count(len(texts)-shown, "more warning")))
	}
	return warnings
}
