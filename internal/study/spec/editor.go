package spec

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
)

// object is a decoded JSON object.
type object = map[string]any

// bundle gathers schemas into one document, with every reference pointing into its $defs.
type bundle struct {
	schemas *Schemas
	defs    object
	// loose lets "${name}" or null stand for any option, since an editor sees a spec before parameters are put in.
	loose bool
}

// Standalone returns the schema at location with all that it refers to, as indented JSON.
func (s *Schemas) Standalone(location string) []byte {
	b := bundle{schemas: s, defs: object{}}
	return b.finish(b.convert(s.lookup(location)))
}

// ForEditors returns one schema for a whole spec with the given kinds, as indented JSON.
func (s *Schemas) ForEditors(kinds []string) []byte {
	b := bundle{schemas: s, defs: object{}, loose: true}
	stage := b.convert(s.lookup("frame.json#/$defs/stage"))
	frame := stage["properties"].(object)
	var cases, summaries []any
	for _, kind := range kinds {
		options := b.convert(s.lookup(kind + ".json"))
		delete(options, "$schema")
		properties, _ := options["properties"].(object)
		options["properties"] = merged(properties, object{"kind": true, "matrix": true, "after": true})
		cases = append(cases, object{
			"if":   object{"required": []string{"kind"}, "properties": object{"kind": object{"const": kind}}},
			"then": options,
		})
		summaries = append(summaries, options["description"])
	}
	frame["kind"] = object{"description": s.lookup("frame.json#/$defs/stage/properties/kind/description").Text(), "enum": kinds, "markdownEnumDescriptions": summaries}
	stage["allOf"] = cases

	b.loose = false
	root := b.convert(s.lookup("frame.json"))
	b.defs["frame.stages"].(object)["additionalProperties"] = stage
	b.defs["parameter"] = object{"type": []string{"string", "null"}, "pattern": `\$\{`, "doNotSuggest": true}
	return b.finish(root)
}

func merged(a, b object) object {
	out := object{}
	maps.Copy(out, a)
	maps.Copy(out, b)
	return out
}

func (b *bundle) finish(root object) []byte {
	if len(b.defs) > 0 {
		root["$defs"] = b.defs
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	_ = encoder.Encode(root) // it was decoded from JSON
	return out.Bytes()
}

func (b *bundle) convert(schema *Node) object {
	out := object{}
	for _, field := range schema.Entries() {
		switch value := field.Value; field.Key {
		case "$defs", "$id":
		case "$ref":
			out["$ref"] = b.define(schema.Pos.File, value.Text())
		case "properties", "patternProperties":
			properties := object{}
			for _, property := range value.Fields {
				properties[property.Key] = b.convertValue(property.Value)
			}
			out[field.Key] = properties
		case "items", "additionalProperties":
			out[field.Key] = b.convertValue(value)
		case "allOf", "anyOf", "oneOf":
			var branches []any
			for _, branch := range value.Items {
				branches = append(branches, b.convert(branch))
			}
			out[b.keyword(field.Key)] = branches
		case "if", "then", "else", "not", "dependentSchemas", "dependentRequired":
			if !b.loose { // rules between options cannot be judged while some are parameters
				out[field.Key] = b.convert(value)
			}
		default:
			out[field.Key] = value.Value()
		}
	}
	return out
}

// keyword weakens oneOf for editors, where a parameter may match several branches.
func (b *bundle) keyword(name string) string {
	if b.loose && name == "oneOf" {
		return "anyOf"
	}
	return name
}

func (b *bundle) convertValue(schema *Node) any {
	if schema.Form != Mapping {
		return schema.Value()
	}
	converted := b.convert(schema)
	if !b.loose {
		return converted
	}
	either := object{"anyOf": []any{converted, object{"$ref": "#/$defs/parameter"}}}
	if description, ok := converted["description"]; ok {
		either["description"] = description
		delete(converted, "description")
	}
	return either
}

// define copies what a reference in file points to into the bundle, and returns the new reference.
func (b *bundle) define(file, ref string) string {
	if strings.HasPrefix(ref, "#") {
		ref = file + ref
	}
	name := strings.NewReplacer(".json", "", "#/$defs/", ".", "#/", ".", "/", ".").Replace(ref)
	if _, defined := b.defs[name]; !defined {
		b.defs[name] = nil // ends a recursive definition
		b.defs[name] = b.convert(b.schemas.lookup(ref))
	}
	return "#/$defs/" + name
}
