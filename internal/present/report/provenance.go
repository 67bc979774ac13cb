package report

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/pipeline"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// specBudget is the bytes of spec text that the page shows.
const specBudget = 60_000

// warning is one that some stages gave.
type warning struct{ Stages, Text string }

func (w warning) cells() []string { return []string{w.Stages, w.Text} }

// warnings lists each warning once, with the stages that gave it.
func (s *stored) warnings() []warning {
	var texts []string
	givers := map[string][]string{}
	for _, r := range s.instances() {
		for _, text := range r.Manifest.Warnings {
			if givers[text] == nil {
				texts = append(texts, text)
			}
			givers[text] = append(givers[text], inert(r.Name))
		}
	}
	return mapped(texts, func(text string) warning { return warning{listed(givers[text]), inert(text)} })
}

// provenance is what the results came from.
type provenance struct {
	Seed                             int64
	Builds                           string
	Warnings, Params, Inputs, Stages *sheet
	// Changes says why stages are out of date.
	Changes *sheet
	Specs   []specText
}

type specText struct {
	Name, Text string
	Cut        bool
}

func (r *Report) provenance(budget *sheets) provenance {
	s := r.results
	p := provenance{Seed: s.study.Seed}
	p.Warnings = budget.make(textTable(mapped(r.Warnings, warning.cells), "stage", "warning"))
	p.Params = budget.make(textTable(s.parameters(), "parameter", "value"))
	changed := filtered(s.stale(), func(r *pipeline.Result) bool { return r.Reason != "" })
	p.Changes = budget.make(textTable(mapped(changed, func(r *pipeline.Result) []string { return []string{r.Name, r.Reason} }), "stage", "change"))

	var inputs, stages [][]string
	var builds []string
	for _, result := range s.all {
		m := result.Manifest
		if m == nil {
			stages = append(stages, []string{result.Name, result.Kind.Name, state(result), "", "", ""})
			continue
		}
		if !slices.Contains(builds, m.Build) {
			builds = append(builds, m.Build)
		}
		options, _ := json.Marshal(m.Options) // they were read from JSON
		stages = append(stages, []string{result.Name, m.Kind, state(result), strings.Join(m.Notes, "; "), string(m.Port(pipeline.Main).Digest), unescaped(options)})
		for _, name := range slices.Sorted(maps.Keys(m.Sources)) {
			files := result.Sources(name)
			for i, source := range m.Sources[name] {
				file := "(" + name + ")"
				if result.Current && i < len(files) {
					file = shortPath(files[i].Path, files)
				} else if result.Current {
					continue // it is the digest of a setting, not of a file
				}
				inputs = append(inputs, []string{result.Name, file, string(source.Digest)})
			}
		}
	}
	p.Builds = listed(mapped(builds, inert))
	p.Inputs = budget.make(textTable(inputs, "stage", "file", "digest"))
	p.Stages = budget.make(textTable(stages, "stage", "kind", "state", "notes", "digest", "options"))

	left := specBudget
	for _, file := range s.study.Files {
		text := inertLines(strings.TrimPrefix(withoutSecrets(file.Text, s.study.IsSecret), "\uFEFF"))
		shown := strings.ToValidUTF8(text[:min(left, len(text))], "")
		name := shortPath(file.Path, []pipeline.Source{{Path: s.study.Path}})
		p.Specs, left = append(p.Specs, specText{inert(name), shown, len(shown) < len(text)}), left-len(shown)
	}
	return p
}

// shortPath leaves out the folders that a sorted list of files shares, which mean nothing to a reader elsewhere.
func shortPath(path string, among []pipeline.Source) string {
	first, last := among[0].Path, among[len(among)-1].Path
	shared := 0
	for i := 0; i < min(len(first), len(last), len(path)) && first[i] == last[i] && first[i] == path[i]; i++ {
		if os.IsPathSeparator(path[i]) {
			shared = i + 1
		}
	}
	return filepath.ToSlash(path[shared:])
}

func state(r *pipeline.Result) string {
	switch {
	case r.Manifest == nil:
		return "not run"
	case !r.Current:
		return "out of date"
	case r.FailedCheck():
		return "check failed"
	}
	return "done"
}

func (s *stored) stale() []*pipeline.Result {
	return filtered(s.instances(), func(r *pipeline.Result) bool { return !r.Current })
}

// parameters lists the values that the results were run with.
func (s *stored) parameters() [][]string {
	stale := s.stale()
	return mapped(s.study.Params.Names(), func(name string) []string {
		if s.study.IsSecret(name) {
			return []string{name, hidden}
		}
		now := inert(table.ValueOf(s.study.Params.Lookup(name).Value()).String())
		if len(stale) == 0 {
			return []string{name, now}
		}
		return []string{name, s.ranWith(name, now)}
	})
}

// ranWith words the value that a parameter had for results of which some are out of date.
func (s *stored) ranWith(name, now string) string {
	recorded := false
	current, _ := json.Marshal(s.study.Params.Lookup(name).Value()) // it was read from YAML
	for _, r := range s.instances() {
		var then, want any
		if json.Unmarshal(r.StoredParam(name), &then) != nil || json.Unmarshal(current, &want) != nil {
			continue
		}
		recorded = true
		if !r.Current && !covers(then, want) {
			return inert(table.ValueOf(then).String()) + " (the spec now has " + now + ")"
		}
	}
	if !recorded {
		return "not recorded (the spec now has " + now + ")"
	}
	return now
}

// covers reports whether a stored option has a value, but for the defaults that it gained.
func covers(stored, value any) bool {
	options, isMapping := stored.(map[string]any)
	written, _ := value.(map[string]any)
	if !isMapping {
		return reflect.DeepEqual(stored, value)
	}
	for key := range written {
		if !covers(options[key], written[key]) {
			return false
		}
	}
	return written != nil
}

// unescaped undoes the escapes that encoding/json adds for the sake of HTML.
func unescaped(encoded []byte) string {
	return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(encoded))
}

// textTable returns nil if there are no rows.
func textTable(rows [][]string, header ...string) *table.Table {
	if len(rows) == 0 {
		return nil
	}
	columns := make([]*table.Column, len(header))
	for i, name := range header {
		columns[i] = table.NewStrings(name, mapped(rows, func(cells []string) string { return cells[i] }))
	}
	return table.New(columns...)
}
