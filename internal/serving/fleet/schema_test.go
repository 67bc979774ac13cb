package fleet_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/studyrunner/studyrunner/internal/base/sharedtest"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

func quoted(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// schemaOf accepts a value of the setting, a list of them or, for whole numbers, a range. The range's keys stand under a
// condition, so that the reference does not list them for every setting.
func schemaOf(s fleet.Setting) string {
	bounds := fmt.Sprintf(`"minimum": %s, "maximum": %s`, quoted(s.Least), quoted(s.Most))
	switch {
	case s.Choices != nil:
		return fmt.Sprintf(`"type": ["string", "array"], "if": {"type": "array"}, "then": {"items": {"enum": %s}, "minItems": 1}, "else": {"enum": %[1]s}`, quoted(s.Choices))
	case s.Type == table.Int:
		return fmt.Sprintf(`"type": ["integer", "array", "object"], %s, "items": {"type": "integer", %[1]s}, "minItems": 1, `+
			`"if": {"type": "object"}, "then": {"required": ["from", "to"], "additionalProperties": false, "properties": {"from": {"type": "integer", %[1]s}, `+
			`"to": {"type": "integer", %[1]s}, "step": {"type": "integer", "minimum": 1, "maximum": 16777216}}}`, bounds)
	case s.Type == table.Float:
		return fmt.Sprintf(`"type": ["number", "array"], %s, "items": {"type": "number", %[1]s}, "minItems": 1`, bounds)
	case s.Type == table.Bool:
		return `"type": ["boolean", "array"], "items": {"type": "boolean"}, "minItems": 1`
	}
	return `"type": ["string", "array"], "minLength": 1, "items": {"type": "string", "minLength": 1}, "minItems": 1`
}

func docOf(s fleet.Setting) string {
	if s.TakesAuto() {
		return s.Doc + " It can be `auto`."
	}
	return s.Doc
}

// withAuto also accepts the word auto, where the setting takes it.
func withAuto(s fleet.Setting) string {
	switch schema := schemaOf(s); {
	case !s.TakesAuto() || s.Type == table.String && s.Choices == nil:
		return schema
	case s.Choices != nil:
		return strings.TrimSuffix(schema, "]}") + `,"auto"]}`
	case s.Type == table.Int:
		return strings.Replace(schema, `"object"]`, `"object", "string"]`, 1) + `, "else": {"if": {"type": "string"}, "then": {"enum": ["auto"]}}`
	default:
		return strings.Replace(schema, `"array"]`, `"array", "string"]`, 1) + `, "if": {"type": "string"}, "then": {"enum": ["auto"]}`
	}
}

func scalingSchemaOf(s fleet.Setting) string {
	const auto = `"if": {"type": "string"}, "then": {"enum": ["auto"]}, `
	switch {
	case s.Key == "schedule":
		return auto + `"type": ["array", "string"], "minItems": 1, "maxItems": 10000, "items": {"type": "object", "required": ["from_s", "replicas"], "additionalProperties": false, ` +
			`"properties": {"from_s": {"description": "When the step starts, on the clock of the trace's arrival_s.", "type": "number", "minimum": 0, "maximum": 31622400}, ` +
			`"replicas": {"description": "The replicas to ask for, until the next step.", "type": "integer", "minimum": 0, "maximum": 100000}}}`
	case s.Searchable:
		return auto + strings.Replace(schemaOf(s), `"array"`, `"array", "string"`, 1)
	}
	return schemaOf(s)
}

// TestGeneratedSchemaIsCurrent rewrites schemas/settings.json if UPDATE is set.
func TestGeneratedSchemaIsCurrent(t *testing.T) {
	lines := []string{`"config": {"description": "The name of a single candidate. By default it is made from the labels and settings.", "type": "string", "minLength": 1}`}
	var scaling []string
	for _, s := range fleet.Settings() {
		switch {
		case s.Role != fleet.Scaling:
			lines = append(lines, fmt.Sprintf(`%q: {"description": %s, %s}`, s.Column, quoted(docOf(s)), withAuto(s)))
		case s.Key != "":
			scaling = append(scaling, fmt.Sprintf(`%q: {"description": %s, %s}`, s.Key, quoted(s.Doc), scalingSchemaOf(s)))
		}
	}
	lines = append(lines, fmt.Sprintf(`"autoscale": {"description": %s, "type": ["object", "string", "array"], %s, "minItems": 1, "items": {"type": ["object", "string"], %[2]s}}`,
		quoted("Lets the number of replicas follow the load. `replicas` is then the number at the start. Give a mapping of the keys below, the name of a policy, or a list of those. "+
			"`simulate` searches for the cheapest values of the keys that are `auto`."),
		`"if": {"type": "string"}, "then": {"enum": ["hpa", "knative", "schedule", "none"]}, "additionalProperties": false, "properties": {`+strings.Join(scaling, ", ")+"}"))
	lines = append(lines, `"labels": {"description": "Columns of your own, such as `+"`{system: split}`"+`. The config's name starts with their values.", `+
		`"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}}`)
	want := fmt.Appendf(nil, `{
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "$comment": "Generated from internal/serving/fleet/settings.go.",
  "$defs": {"settings": {"type": "object", "additionalProperties": false, "properties": {
    %s
  }}}
}
`, strings.Join(lines, ",\n    "))

	path := filepath.Join(sharedtest.Root(), "schemas", "settings.json")
	if os.Getenv("UPDATE") != "" {
		_ = os.WriteFile(path, want, 0o666)
	}
	if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
		t.Error("schemas/settings.json is stale: run scripts/generate.sh")
	}
}
