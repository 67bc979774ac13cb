package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const schemaRoot = "schema:///"

// Schemas checks nodes against JSON Schemas, compiling each on first use. Only Defaults is safe for
// concurrent use.
type Schemas struct {
	read       func(file string) ([]byte, error)
	validators map[string]*validator // by file
	raw        map[string]*Node
	mu         sync.Mutex
}

// NewSchemas returns a checker whose schemas, such as "frame.json", come from read.
func NewSchemas(read func(file string) ([]byte, error)) *Schemas {
	return &Schemas{read: read, validators: map[string]*validator{}, raw: map[string]*Node{}}
}

// Apply checks n against the schema at a location such as "load.json", and returns it with defaults filled
// in. An option set to null counts as absent. Messages start with subject, if there is one.
func (s *Schemas) Apply(location string, n *Node, subject string, errs *Errors) *Node {
	n = s.rewrite(location, n, dropNulls)
	s.validate(location, n, subject, errs)
	return s.rewrite(location, n, addDefaults)
}

// Defaults returns a JSON object with the defaults of the schema at a location filled in, and checks nothing.
func (s *Schemas) Defaults(location string, object []byte) map[string]any {
	s.mu.Lock()
	defer s.mu.Unlock()
	filled, _ := s.rewrite(location, parseJSON(object, ""), addDefaults).Value().(map[string]any)
	return filled
}

func (s *Schemas) validate(location string, n *Node, subject string, errs *Errors) {
	file, _, _ := strings.Cut(location, "#")
	if s.validators[file] == nil {
		s.validators[file] = &validator{schemas: s, needed: map[string]bool{}}
	}
	schema, err := s.validators[file].schemaFor(location, n)
	if err != nil {
		errs.Addf(n.Pos, "the schema %s is broken: %v", location, err)
		return
	}
	if err := schema.Validate(n.Value()); err != nil {
		s.report(err, n, subject, errs)
	}
}

// lookup returns the part of a schema file at a location such as "common.json#/$defs/slo", or nil.
func (s *Schemas) lookup(location string) *Node {
	file, pointer, _ := strings.Cut(strings.TrimPrefix(location, schemaRoot), "#")
	if _, loaded := s.raw[file]; !loaded {
		data, _ := s.read(file) // compiling reports a schema that is missing or broken
		s.raw[file] = parseJSON(data, file)
	}
	pointer, _ = url.PathUnescape(pointer)
	return s.raw[file].At(strings.TrimPrefix(pointer, "/"))
}

// parseJSON gives null for what is not JSON.
func parseJSON(data []byte, file string) *Node {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	_ = decoder.Decode(&decoded)
	return fromJSON(decoded, file)
}

// fromJSON converts a schema. Each node keeps its file's name in Pos, for references within the file.
func fromJSON(decoded any, file string) *Node {
	n := &Node{Pos: Pos{File: file}, defaulted: true}
	switch v := decoded.(type) {
	case []any:
		n.Form = List
		for _, item := range v {
			n.Items = append(n.Items, fromJSON(item, file))
		}
	case map[string]any:
		n.Form = Mapping
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.Fields = append(n.Fields, Field{Key: key, Value: fromJSON(v[key], file)})
		}
	case json.Number:
		if integer, err := v.Int64(); err == nil {
			n.Scalar = integer
		} else {
			n.Scalar, _ = v.Float64()
		}
	default:
		n.Scalar = v
	}
	return n.sealed()
}

// facets returns the schema and those that it brings in for a value of the given form: through $ref,
// allOf, and the one branch of a choice that takes that form.
func (s *Schemas) facets(schema *Node, form Form) []*Node {
	if schema == nil {
		return nil
	}
	all := []*Node{schema}
	if ref := schema.Get("$ref").Text(); strings.HasPrefix(ref, "#") {
		all = append(all, s.facets(s.lookup(schema.Pos.File+ref), form)...)
	} else if ref != "" {
		all = append(all, s.facets(s.lookup(ref), form)...)
	}
	if parts := schema.Get("allOf"); parts != nil {
		for _, part := range parts.Items {
			all = append(all, s.facets(part, form)...)
		}
	}
	for _, keyword := range []string{"oneOf", "anyOf"} {
		if choice := schema.Get(keyword); choice != nil && form != Scalar {
			all = append(all, s.onlyBranch(choice, form)...)
		}
	}
	return all
}

func (s *Schemas) onlyBranch(choice *Node, form Form) []*Node {
	want := map[Form]string{List: "array", Mapping: "object"}[form]
	var found []*Node
	for _, branch := range choice.Items {
		facets := s.facets(branch, form)
		if slices.ContainsFunc(facets, func(f *Node) bool { return f.Get("type").Text() == want }) {
			if found != nil {
				return nil
			}
			found = facets
		}
	}
	return found
}

// fieldEdit changes the fields of a mapping, given the properties that its schema declares.
type fieldEdit func(s *Schemas, fields []Field, properties *Node) []Field

func dropNulls(_ *Schemas, fields []Field, properties *Node) []Field {
	return slices.DeleteFunc(fields, func(f Field) bool { return f.Value.isNull() && properties.Get(f.Key) != nil })
}

func addDefaults(s *Schemas, fields []Field, properties *Node) []Field {
	for _, property := range properties.Entries() {
		if slices.ContainsFunc(fields, func(f Field) bool { return f.Key == property.Key }) {
			continue
		}
		for _, facet := range s.facets(property.Value, Scalar) {
			if value := facet.Get("default"); value != nil && !value.isNull() {
				fields = append(fields, Field{Key: property.Key, Value: value})
				break
			}
		}
	}
	return fields
}

func (s *Schemas) rewrite(location string, n *Node, edit fieldEdit) *Node {
	return s.rewriteNode(s.lookup(location), n, edit)
}

// rewriteNode applies edit to every mapping at or under n that the schema describes.
func (s *Schemas) rewriteNode(schema, n *Node, edit fieldEdit) *Node {
	if n.Form == Scalar || schema == nil {
		return n
	}
	out := *n
	out.Items, out.Fields = slices.Clone(n.Items), slices.Clone(n.Fields)
	for _, facet := range s.facets(schema, n.Form) {
		for i, item := range out.Items {
			out.Items[i] = s.rewriteNode(facet.Get("items"), item, edit)
		}
		if n.Form != Mapping {
			continue
		}
		properties := facet.Get("properties")
		out.Fields = edit(s, out.Fields, properties)
		for i, field := range out.Fields {
			inner := properties.Get(field.Key)
			if inner == nil {
				inner = facet.Get("additionalProperties")
			}
			out.Fields[i].Value = s.rewriteNode(inner, field.Value, edit)
		}
	}
	return out.sealed()
}

func (n *Node) describe() string {
	switch _, isText := n.Scalar.(string); {
	case n.Form == List:
		return "a list"
	case n.Form == Mapping:
		return "a mapping"
	case n.isNull():
		return "empty"
	case isText:
		return fmt.Sprintf("the text %.60q", n.Text())
	default:
		return n.Text()
	}
}
