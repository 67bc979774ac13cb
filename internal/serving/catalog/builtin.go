package catalog

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// modelTable has a line for each built-in model: its name, its repository and the JSON of its Model.
// The figures are those of each publisher's config.
//
//go:embed models.txt
var modelTable string

// builtIn is a line of the table. Only the models that are asked for are decoded.
type builtIn struct {
	name, repository string
	model            func() *Model
}

var builtInModels = sync.OnceValue(func() []builtIn {
	var list []builtIn
	for line := range strings.Lines(modelTable) {
		fields := strings.SplitN(line, " ", 3)
		list = append(list, builtIn{fields[0], fields[1], sync.OnceValue(func() *Model {
			m := &Model{Name: fields[0], Repository: fields[1]}
			if err := json.Unmarshal([]byte(fields[2]), m); err != nil {
				panic(err)
			}
			m.nameFamily()
			return m
		})})
	}
	return list
})

// Models lists the built-in models.
func Models() []*Model {
	var models []*Model
	for _, entry := range builtInModels() {
		models = append(models, entry.model())
	}
	return models
}

// FindModel returns the built-in model with this name or repository. Case, hyphens, the publisher
// and the suffixes -hf and -instruct do not matter, so llama2-70b finds llama-2-70b.
func FindModel(name string) (*Model, error) {
	entries, key := builtInModels(), modelKey(name)
	if i := slices.IndexFunc(entries, func(e builtIn) bool { return e.name == name }); i >= 0 {
		return entries[i].model(), nil
	}
	// A name with other numbers is another model, however near its spelling.
	var alike []string
	for _, e := range entries {
		if modelKey(e.name) == key || modelKey(e.repository) == key {
			return e.model(), nil
		}
		if digits(e.name) == digits(key) {
			alike = append(alike, e.name)
		}
	}
	if nearest := suggest.Nearest(name, alike); nearest != "" {
		return nil, fmt.Errorf("unknown model %q; did you mean %q?", name, nearest)
	}
	return nil, fmt.Errorf("unknown model %q; `runner models` lists those built in, and any other needs its HuggingFace id or config.json", name)
}

func modelKey(name string) string {
	name = strings.ToLower(name[strings.LastIndexByte(name, '/')+1:])
	name = strings.TrimSuffix(strings.TrimSuffix(name, "-hf"), "-instruct")
	return strings.ReplaceAll(name, "-", "")
}

func digits(name string) string {
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsDigit(r) }), "")
}
