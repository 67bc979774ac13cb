package spec

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Description is what a schema tells people.
type Description struct {
	Text    string
	Options []OptionDescription // required ones first, then by name, each followed by those inside it
}

// OptionDescription documents one option.
type OptionDescription struct {
	Name     string // such as "slo.request", "list[].tp" or "gpus.NAME.price"
	Type     string
	Default  string // as JSON, or ""
	Required bool
	Text     string
}

// Describe reads the documentation out of a schema.
func (s *Schemas) Describe(location string) Description {
	root := s.lookup(location)
	return Description{Text: root.Get("description").Text(), Options: s.describeInside(root, "", map[*Node]string{})}
}

// describeInside lists the options under schema. seen keeps a shared definition from being listed twice.
func (s *Schemas) describeInside(schema *Node, prefix string, seen map[*Node]string) []OptionDescription {
	var options []OptionDescription
	for _, facet := range s.facets(schema, Mapping) {
		options = append(options, s.describeInside(facet.Get("additionalProperties"), prefix+"NAME.", seen)...)
		properties, required := facet.Get("properties"), texts(facet.Get("required"))
		if first, repeated := seen[properties]; repeated {
			return append(options, OptionDescription{Name: prefix + "…", Text: "The keys are the same as under `" + first + "`."})
		}
		if properties != nil {
			seen[properties] = strings.TrimSuffix(prefix, ".")
		}
		for _, wanted := range []bool{true, false} {
			for _, property := range properties.Entries() {
				if slices.Contains(required, property.Key) == wanted {
					options = append(options, s.describeOption(prefix+property.Key, property.Value, wanted))
					options = append(options, s.describeInside(property.Value, prefix+property.Key+".", seen)...)
				}
			}
		}
	}
	if len(options) > 0 { // the items of a list in its place have the same keys
		return options
	}
	for _, facet := range s.facets(schema, List) {
		options = append(options, s.describeInside(facet.Get("items"), strings.TrimSuffix(prefix, ".")+"[].", seen)...)
	}
	return options
}

func (s *Schemas) describeOption(name string, schema *Node, required bool) OptionDescription {
	option := OptionDescription{Name: name, Required: required, Type: cmp.Or(strings.Join(s.typeWords(schema), ", "), "any")}
	for _, facet := range s.facets(schema, Scalar) {
		option.Text = cmp.Or(option.Text, facet.Get("description").Text())
		if value := facet.Get("default"); value != nil && option.Default == "" {
			encoded, _ := json.Marshal(value.Value()) // it was decoded from JSON
			option.Default = cmp.Or(value.Text(), string(encoded))
		}
	}
	return option
}

func (s *Schemas) typeWords(schema *Node) []string {
	var words []string
	add := func(more ...string) {
		for _, word := range more {
			if !slices.Contains(words, word) {
				words = append(words, word)
			}
		}
	}
	names := map[string]string{"string": "text", "array": "list", "object": "mapping"}
	for _, facet := range s.facets(schema, Scalar) {
		if values := cmp.Or(facet.Get("enum"), facet.Get("const")); values != nil {
			add("`" + strings.Join(texts(values), "`, `") + "`")
			continue
		}
		for _, t := range texts(facet.Get("type")) {
			add(cmp.Or(names[t], t))
		}
		if choice := cmp.Or(facet.Get("oneOf"), facet.Get("anyOf")); choice != nil {
			for _, branch := range choice.Items {
				add(s.typeWords(branch)...)
			}
		}
	}
	return words
}
