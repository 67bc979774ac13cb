// Package spec reads study specs into trees that remember where each value was written.
//
// [Read] gives a [Document] with its includes merged and its parameters settled. A [Scope] puts
// parameters into a stage's options, and [Schemas] checks those and fills in defaults. Nodes are shared,
// so nothing changes one after it is made.
package spec

import (
	"slices"
	"strconv"
	"strings"
)

// Form tells scalars, lists and mappings apart.
type Form uint8

// The forms of a Node.
const (
	Scalar Form = iota
	List
	Mapping
)

// Node is a YAML value.
type Node struct {
	Pos    Pos // zero for a default, and inside a value given with --set
	Form   Form
	Scalar any // nil, bool, int64, float64 or string
	Items  []*Node
	Fields []Field
	Base   string // the folder that a relative path here starts from
	Pasted string // a parameter that was pasted into this text, if any
	Param  string // the parameter that this is the whole of, if any

	defaulted bool
	weight    int // about the bytes that it takes once shared nodes are written out
	depth     int
}

// Field is an entry of a mapping.
type Field struct {
	Key   string
	Pos   Pos
	Value *Node
}

// sealed completes a node whose children are in place.
func (n *Node) sealed() *Node {
	const nodeWeight = 64
	text, _ := n.Scalar.(string)
	n.weight, n.depth = nodeWeight+len(text), 1
	include := func(child *Node, extra int) {
		n.weight = min(n.weight+child.weight+extra, maxWeight+1)
		n.depth = max(n.depth, child.depth+1)
	}
	for _, item := range n.Items {
		include(item, 0)
	}
	for _, field := range n.Fields {
		include(field.Value, len(field.Key))
	}
	return n
}

// Weight returns about the bytes that the node takes once aliases and parameters are written out.
func (n *Node) Weight() int { return n.weight }

// IsDefault reports whether the value comes from a schema, not from the spec.
func (n *Node) IsDefault() bool { return n.defaulted }

func (n *Node) isNull() bool { return n.Form == Scalar && n.Scalar == nil }

// Get returns the value of a mapping's key, or nil. It accepts a nil node.
func (n *Node) Get(key string) *Node {
	if field := n.field(key); field != nil {
		return field.Value
	}
	return nil
}

func (n *Node) field(key string) *Field {
	if n != nil {
		for i := range n.Fields {
			if n.Fields[i].Key == key {
				return &n.Fields[i]
			}
		}
	}
	return nil
}

// Entries returns a mapping's fields. It accepts a nil node.
func (n *Node) Entries() []Field {
	if n == nil {
		return nil
	}
	return n.Fields
}

// Keys returns a mapping's keys, as written.
func (n *Node) Keys() []string {
	var keys []string
	for _, field := range n.Entries() {
		keys = append(keys, field.Key)
	}
	return keys
}

func (n *Node) child(step string) *Node {
	if i, err := strconv.Atoi(step); err == nil && n.Form == List && i >= 0 && i < len(n.Items) {
		return n.Items[i]
	}
	return n.Get(step)
}

// At returns the node at a path such as "slo/request" or "inputs/0", or nil.
func (n *Node) At(path string) *Node {
	for _, step := range SplitPath(path) {
		n = n.child(step)
		if n == nil {
			return nil
		}
	}
	return n
}

// PosAt returns where the value at path was written, or else the nearest value around it.
func (n *Node) PosAt(path string) Pos {
	pos := n.Pos
	for _, step := range SplitPath(path) {
		n = n.child(step)
		if n == nil {
			break
		}
		if n.Pos.Line > 0 {
			pos = n.Pos
		}
	}
	return pos
}

// Without returns a mapping less the given keys.
func (n *Node) Without(keys ...string) *Node {
	out := *n
	out.Fields = slices.DeleteFunc(slices.Clone(n.Fields), func(f Field) bool { return slices.Contains(keys, f.Key) })
	return out.sealed()
}

// Text returns a scalar as text, and "" for null, for a list or mapping, and for a nil node.
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	switch v := n.Scalar.(type) {
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	default:
		return ""
	}
}

// Leaves returns the scalars at or under the node. It accepts a nil node.
func (n *Node) Leaves() []*Node {
	if n == nil {
		return nil
	}
	if n.Form == Scalar {
		return []*Node{n}
	}
	var leaves []*Node
	for _, item := range n.Items {
		leaves = append(leaves, item.Leaves()...)
	}
	for _, field := range n.Fields {
		leaves = append(leaves, field.Value.Leaves()...)
	}
	return leaves
}

// Value returns a fresh copy of the node as scalars, []any and map[string]any.
func (n *Node) Value() any {
	switch n.Form {
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return items
	case Mapping:
		fields := make(map[string]any, len(n.Fields))
		for _, field := range n.Fields {
			fields[field.Key] = field.Value.Value()
		}
		return fields
	default:
		return n.Scalar
	}
}

// JoinPath makes a path of keys and indices, escaped as in a JSON pointer.
func JoinPath(steps ...string) string {
	escaped := make([]string, len(steps))
	for i, step := range steps {
		escaped[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~", "~0"), "/", "~1")
	}
	return strings.Join(escaped, "/")
}

// SplitPath undoes JoinPath.
func SplitPath(path string) []string {
	if path == "" {
		return nil
	}
	steps := strings.Split(path, "/")
	for i, step := range steps {
		steps[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	}
	return steps
}

// Label names a path for people, as in "slo.request".
func Label(path string) string { return strings.Join(SplitPath(path), ".") }
