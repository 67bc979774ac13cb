package fleet

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/studyrunner/studyrunner/pipeline/table"
)

// scope is a candidate, and the one of its pools that a setting is about.
type scope struct {
	*Candidate
	pool *Pool
}

func (s scope) isDecode() bool { return s.pool == &s.Decode }

func (s *Setting) scope(c *Candidate) scope {
	if s.decode {
		return scope{c, &c.Decode}
	}
	return scope{c, &c.Main}
}

// binding ties a setting to its field of a Candidate.
type binding struct {
	Type table.Type
	// Least and Most bound a number, and Choices a text if there are any.
	Least, Most float64
	Choices     []string

	get func(scope) table.Value
	// set takes a value that check accepts. The row is for cells that go with it.
	set func(p *Parser, s scope, v table.Value, row table.Record) error
	// fallback gives the default, or null if the setting is required.
	fallback func(scope) table.Value
}

func bind[T any](b binding, field func(scope) *T, fallback func(scope) T, toValue func(T) table.Value, fromValue func(table.Value) T) binding {
	b.get = func(s scope) table.Value { return toValue(*field(s)) }
	b.fallback = func(s scope) table.Value { return toValue(fallback(s)) }
	b.set = func(_ *Parser, s scope, v table.Value, _ table.Record) error {
		*field(s) = fromValue(v)
		return nil
	}
	return b
}

func whole(field func(scope) *int, least, most int, fallback func(scope) int) binding {
	b := binding{Type: table.Int, Least: float64(least), Most: float64(most)}
	return bind(b, field, fallback, table.IntValue[int], func(v table.Value) int { return int(v.Number()) })
}

func number(field func(scope) *float64, least, most float64, fallback func(scope) float64) binding {
	return bind(binding{Type: table.Float, Least: least, Most: most}, field, fallback, table.FloatValue, table.Value.Number)
}

func boolean(field func(scope) *bool, fallback func(scope) bool) binding {
	return bind(binding{Type: table.Bool}, field, fallback, table.BoolValue, func(v table.Value) bool { return v.Bool })
}

func choice[T ~string](field func(scope) *T, choices []T, fallback func(scope) T) binding {
	b := binding{Type: table.String}
	for _, c := range choices {
		b.Choices = append(b.Choices, string(c))
	}
	toValue := func(c T) table.Value { return table.StringValue(string(c)) }
	return bind(b, field, fallback, toValue, func(v table.Value) T { return T(v.Str) })
}

// check says what a value that is not null must be, if it is not.
func (b *binding) check(v table.Value) error {
	n := v.Number()
	inRange := b.Least <= n && n <= b.Most
	switch {
	case b.Type == table.Int && (!inRange || n != math.Trunc(n)):
		return fmt.Errorf("a whole number from %.0f to %.0f", b.Least, b.Most)
	case b.Type == table.Float && !inRange:
		return fmt.Errorf("a number from %g to %g", b.Least, b.Most)
	case b.Type == table.Bool && v.Type != table.Bool:
		return errors.New("true or false")
	case b.Choices != nil && !slices.Contains(b.Choices, v.Str):
		return errors.New(english.WordSeries(b.Choices, "or"))
	case b.Type == table.String && v.Type != table.String:
		return errors.New("text")
	}
	return nil
}

// isDefault reports whether the candidate would have this setting's value if it were left out.
func (s *Setting) isDefault(c *Candidate) bool {
	return sameValue(s.get(s.scope(c)), s.fallback(s.scope(c)))
}

func sameValue(a, b table.Value) bool {
	return a.Valid == b.Valid && a.Bool == b.Bool && a.Int == b.Int && a.Float == b.Float && a.Str == b.Str
}

// appliesTo is false for a decode setting of a candidate with one pool.
func (s *Setting) appliesTo(c *Candidate) bool { return !s.decode || c.Split() }

// hasValue is false where a setting does not apply, or is 0 to say that it is not set.
func (s *Setting) hasValue(c *Candidate) bool {
	return s.appliesTo(c) && s.check(s.get(s.scope(c))) == nil
}
