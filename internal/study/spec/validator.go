package spec

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// validator compiles as much of a schema file as the values seen so far need.
//
// Compiling takes time in proportion to the properties that a schema declares, and is most of a run with
// nothing to do. A property cannot affect the verdict on a value that has no key of its name.
type validator struct {
	schemas  *Schemas
	needed   map[string]bool // for each property name met, whether it is compiled
	compiler *jsonschema.Compiler
	compiled map[string]*jsonschema.Schema // by location
}

// schemaFor returns the schema at a location, complete enough to judge n.
func (v *validator) schemaFor(location string, n *Node) (*jsonschema.Schema, error) {
	if v.need(n) || v.compiler == nil {
		v.restart(v.loadExcerpt)
	}
	if schema := v.compiled[location]; schema != nil {
		return schema, nil
	}
	schema, err := v.compiler.Compile(schemaRoot + location)
	if err != nil { // a reference may point into a property that was left out
		v.restart(v.schemas.read)
		schema, err = v.compiler.Compile(schemaRoot + location)
	}
	v.compiled[location] = schema
	return schema, err
}

func (v *validator) restart(read func(file string) ([]byte, error)) {
	v.compiler, v.compiled = jsonschema.NewCompiler(), map[string]*jsonschema.Schema{}
	v.compiler.Draft = jsonschema.Draft2020
	v.compiler.LoadURL = func(url string) (io.ReadCloser, error) {
		data, err := read(strings.TrimPrefix(url, schemaRoot))
		return io.NopCloser(bytes.NewReader(data)), err
	}
}

// need marks the keys at and under n as needed, and reports whether any of them had been left out.
func (v *validator) need(n *Node) (missed bool) {
	for _, item := range n.Items {
		missed = v.need(item) || missed
	}
	for _, field := range n.Fields {
		needed, met := v.needed[field.Key]
		v.needed[field.Key] = true
		missed = v.need(field.Value) || met && !needed || missed
	}
	return missed
}

func (v *validator) loadExcerpt(file string) ([]byte, error) {
	return json.Marshal(v.excerpt(v.schemas.lookup(file)))
}

// excerpt returns a schema, or a list of them, without the properties that are not needed.
func (v *validator) excerpt(schema *Node) any {
	switch schema.Form {
	case Scalar:
		return schema.Scalar
	case List:
		items := make([]any, len(schema.Items))
		for i, item := range schema.Items {
			items[i] = v.excerpt(item)
		}
		return items
	}
	kept := map[string]any{}
	for _, field := range schema.Fields {
		switch keyword := field.Key; {
		case keyword == "description":
		case keyword == "properties" || keyword == "$defs":
			named := map[string]any{}
			for _, entry := range field.Value.Fields {
				if keyword == "$defs" || v.isNeeded(entry.Key) {
					named[entry.Key] = v.excerpt(entry.Value)
				}
			}
			kept[keyword] = named
		case slices.Contains([]string{"items", "additionalProperties", "allOf", "anyOf", "oneOf"}, keyword):
			kept[keyword] = v.excerpt(field.Value)
		default:
			kept[keyword] = field.Value.Value()
		}
	}
	return kept
}

func (v *validator) isNeeded(name string) bool {
	if _, met := v.needed[name]; !met {
		v.needed[name] = false
	}
	return v.needed[name]
}
