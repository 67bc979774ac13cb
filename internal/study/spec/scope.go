package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/suggest"
)

// Scope holds the values that ${name} can stand for. Inner values hide outer ones.
type Scope struct {
	values map[string]*Node
	outer  *Scope
	// settle, if set, finishes a value on first use, since one parameter may use another.
	settle func(name string)
}

// With returns a scope that adds the given values.
func (s *Scope) With(values map[string]*Node) *Scope { return &Scope{values: values, outer: s} }

// Lookup returns the named value, or nil.
func (s *Scope) Lookup(name string) *Node {
	for ; s != nil; s = s.outer {
		if s.values[name] != nil {
			if s.settle != nil {
				s.settle(name)
			}
			return s.values[name]
		}
	}
	return nil
}

// Names returns the names in scope, sorted.
func (s *Scope) Names() []string {
	var names []string
	for ; s != nil; s = s.outer {
		names = slices.AppendSeq(names, maps.Keys(s.values))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Substitute returns n with each ${name} replaced. As a whole value it keeps the parameter's type;
// inside text it is pasted. ${name.key} reaches into a mapping or list, and $${ is a literal ${.
func (s *Scope) Substitute(n *Node, errs *Errors) *Node {
	budget := maxWeight
	out := s.substitute(n, &budget, errs)
	if err := out.withinLimits(); err != nil {
		errs.Add(err)
		return (&Node{Pos: n.Pos}).sealed()
	}
	return out
}

// substitute pastes at most about *budget bytes, after which the result is over the weight limit.
func (s *Scope) substitute(n *Node, budget *int, errs *Errors) *Node {
	if n.Form == Scalar {
		if text, ok := n.Scalar.(string); ok && strings.Contains(text, "${") && !errs.Full() {
			return s.expand(n, text, budget, errs)
		}
		return n
	}
	out := *n
	out.Items, out.Fields = slices.Clone(n.Items), slices.Clone(n.Fields)
	for i, item := range n.Items {
		out.Items[i] = s.substitute(item, budget, errs)
	}
	for i, field := range n.Fields {
		out.Fields[i].Value = s.substitute(field.Value, budget, errs)
	}
	return out.sealed()
}

func (s *Scope) expand(n *Node, text string, budget *int, errs *Errors) *Node {
	out := *n
	var pasted strings.Builder
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "${")
		if escaped, ok := strings.CutSuffix(before, "$"); ok && found {
			pasted.WriteString(escaped + "${")
			rest = after
			continue
		}
		pasted.WriteString(before)
		if !found || *budget < 0 {
			break
		}
		name, tail, closed := strings.Cut(after, "}")
		if !closed {
			errs.Addf(n.Pos, "${ has no closing }; write $${ for the characters themselves")
			return n
		}
		value := s.resolve(strings.TrimSpace(name), n.Pos, errs)
		switch {
		case value == nil:
			return n
		case pasted.Len() == 0 && rest == text && tail == "":
			whole := *value
			whole.Pos, whole.Param = n.Pos, strings.TrimSpace(name)
			return &whole
		case value.Form != Scalar || value.isNull():
			errs.Addf(n.Pos, "parameter %q is %s, which cannot be part of a text", name, value.describe())
			return n
		case pasted.Len() == 0: // a path starts where its first part does
			out.Base = value.Base
		}
		pasted.WriteString(value.Text())
		*budget -= value.weight
		out.Pasted, rest = name, tail
	}
	out.Scalar = pasted.String()
	return out.sealed()
}

func (s *Scope) resolve(name string, pos Pos, errs *Errors) *Node {
	steps := strings.Split(name, ".")
	value := s.Lookup(steps[0])
	if value == nil {
		errs.Addf(pos, "no parameter %q%s", steps[0], suggest.Hint(steps[0], s.Names()))
		return nil
	}
	for _, step := range steps[1:] {
		inner := value.child(step)
		if inner == nil {
			errs.Addf(pos, "parameter %q has no %q%s", steps[0], step, suggest.Hint(step, value.Keys()))
			return nil
		}
		value = inner
	}
	return value
}
