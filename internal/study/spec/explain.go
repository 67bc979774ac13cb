package spec

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// violation is the validator's finding, located in both the spec and the schema.
type violation struct {
	*jsonschema.ValidationError
	keyword string
	path    string // of the value, in the checked node
	rule    *Node  // the keyword's value
	schema  *Node  // the schema that has the keyword
}

// problem is a violation in a user's words.
type problem struct {
	path    string
	pos     Pos // if it is more exact than the path's
	message string
}

func (s *Schemas) locate(err *jsonschema.ValidationError) violation {
	valuePath, _ := url.PathUnescape(strings.TrimPrefix(err.InstanceLocation, "/"))
	location := err.AbsoluteKeywordLocation
	return violation{
		ValidationError: err, keyword: path.Base(location), path: valuePath,
		rule: s.lookup(location), schema: s.lookup(location[:strings.LastIndex(location, "/")]),
	}
}

func (s *Schemas) report(err error, root *Node, subject string, errs *Errors) {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		errs.Addf(root.Pos, "%v", err)
		return
	}
	for _, p := range s.explain(invalid, root) {
		if p.pos.Line == 0 {
			p.pos = root.PosAt(p.path)
		}
		parts := slices.DeleteFunc([]string{subject, Label(p.path), p.message}, func(part string) bool { return part == "" })
		errs.Addf(p.pos, "%s", strings.Join(parts, ": "))
	}
}

func (s *Schemas) explain(err *jsonschema.ValidationError, root *Node) []problem {
	if len(err.Causes) == 0 {
		return explainLeaf(s.locate(err), root)
	}
	if keyword := path.Base(err.KeywordLocation); keyword == "oneOf" || keyword == "anyOf" {
		return s.explainChoice(s.locate(err), root)
	}
	var problems []problem
	for _, cause := range err.Causes {
		problems = append(problems, s.explain(cause, root)...)
	}
	return problems
}

// explainChoice explains the branch that the user most likely meant: the closest of those that take the
// value's type.
func (s *Schemas) explainChoice(v violation, root *Node) []problem {
	var types, needs []string
	var closest []problem
	for _, branch := range v.Causes {
		leaf := branch
		for len(leaf.Causes) == 1 {
			leaf = leaf.Causes[0]
		}
		first := s.locate(leaf)
		if first.path == v.path && first.keyword == "type" {
			types = append(types, texts(first.rule)...)
			continue
		}
		if first.path == v.path && first.keyword == "required" {
			needs = append(needs, strings.Join(texts(first.rule), " with "))
		}
		if problems := s.explain(branch, root); closest == nil || len(problems) < len(closest) {
			closest = problems
		}
	}
	switch {
	case len(needs) > 1 && len(needs)+len(types) == len(v.Causes):
		return []problem{{path: v.path, message: "needs " + strings.Join(needs, " or ")}}
	case closest == nil:
		return []problem{{path: v.path, message: wrongType(types, root.At(v.path))}}
	default:
		return closest
	}
}

func explainLeaf(v violation, root *Node) []problem {
	value, message := root.At(v.path), v.Message
	if value == nil {
		return []problem{{path: v.path, message: message}}
	}
	bounds := map[string]string{"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above", "exclusiveMaximum": "below"}
	switch v.keyword {
	case "additionalProperties":
		return unknownKeys(v, value)
	case "required":
		missing := slices.DeleteFunc(texts(v.rule), func(key string) bool { return value.Get(key) != nil })
		message = "needs " + strings.Join(missing, " and ")
	case "type":
		message = wrongType(texts(v.rule), value)
	case "enum", "const":
		message = "cannot be " + value.describe() + suggest.Hint(value.Text(), texts(v.rule))
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		message = fmt.Sprintf("must be %s %s, not %s", bounds[v.keyword], v.rule.Text(), value.Text())
	case "minItems", "minProperties", "minLength":
		if v.rule.Text() == "1" {
			message = "must not be empty"
		}
	case "not":
		if together := texts(v.rule.Get("required")); len(together) > 1 {
			message = "cannot have both " + strings.Join(together, " and ")
		}
	case "oneOf":
		var choices []string
		for _, branch := range v.rule.Items {
			choices = append(choices, texts(branch.Get("required"))...)
		}
		if len(choices) > 1 {
			message = "takes only one of " + strings.Join(choices, ", ")
		}
	case "pattern":
		if strings.Contains(v.KeywordLocation, "/propertyNames/") {
			message = "is not a valid name: use letters, digits, _ and -, and start with a letter"
			if field := root.At(parentPath(v.path)).field(Label(path.Base(v.path))); field != nil {
				return []problem{{v.path, field.Pos, message}}
			}
		}
	}
	return []problem{{path: v.path, message: message}}
}

func parentPath(path string) string { return path[:max(0, strings.LastIndex(path, "/"))] }

func unknownKeys(v violation, value *Node) []problem {
	known := v.schema.Get("properties").Keys()
	var problems []problem
	for _, field := range value.Fields {
		if !slices.Contains(known, field.Key) {
			problems = append(problems, problem{v.path, field.Pos, fmt.Sprintf("unknown key %q%s", field.Key, suggest.Hint(field.Key, known))})
		}
	}
	return problems
}

func wrongType(types []string, value *Node) string {
	words := map[string]string{
		"string": "text", "integer": "an integer", "number": "a number", "boolean": "true or false",
		"array": "a list", "object": "a mapping", "null": "empty",
	}
	var wanted []string
	for _, t := range types {
		if !slices.Contains(wanted, words[t]) {
			wanted = append(wanted, words[t])
		}
	}
	return fmt.Sprintf("must be %s, not %s", strings.Join(wanted, " or "), value.describe())
}

func texts(n *Node) []string {
	var out []string
	for _, leaf := range n.Leaves() {
		out = append(out, leaf.Text())
	}
	return out
}
