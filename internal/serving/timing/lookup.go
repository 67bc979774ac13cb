package timing

import (
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
)

// Entry returns the entry of exactly this scope, or nil.
func (p *Profile) Entry(s Scope) *Entry {
	if i := slices.IndexFunc(p.Entries, func(e Entry) bool { return e.Scope == s }); i >= 0 {
		return &p.Entries[i]
	}
	return nil
}

// has reports whether any entry passes the test.
func (p *Profile) has(test func(*Entry) bool) bool {
	for i := range p.Entries {
		if test(&p.Entries[i]) {
			return true
		}
	}
	return false
}

func (p *Profile) hasGPU(name string) bool {
	return p.has(func(e *Entry) bool { return e.GPU == name })
}

// Coefficients gives each term the coefficient of the narrowest entry that has one, or else the built-in
// one, times the factors of all the entries that apply. like is a GPU that stands in for one with no entry.
func (p *Profile) Coefficients(s Scope, like string) Coefficients {
	c, _ := p.resolve(s, like)
	return c
}

// resolve also reports whether the profile itself has a coefficient for the scope.
func (p *Profile) resolve(s Scope, like string) (c Coefficients, covered bool) {
	own := s
	if like != "" && !p.hasGPU(s.GPU) {
		s.GPU = strings.ToLower(like)
	}
	var factors Coefficients
	var from [Terms]int // one more than the narrowness of the entry that gave each term
	for term := range factors {
		factors[term] = 1
	}
	for i := range p.Entries {
		e := &p.Entries[i]
		if !e.Holds(s) {
			continue
		}
		rank := 1 + e.narrowness()
		for term, value := range e.Coefficients {
			if rank > from[term] {
				c[term], from[term], covered = value, rank, true
			}
		}
		for term, factor := range e.Factors {
			factors[term] *= factor
		}
	}
	if slices.Contains(from[:], 0) && p != BuiltIn() {
		for term, value := range BuiltIn().Coefficients(own, like) {
			if from[term] == 0 {
				c[term] = value
			}
		}
	}
	for term := range c {
		c[term] = min(c[term]*factors[term], MaxCoefficient)
	}
	return c, covered
}

// timed is what Time found for a deployment.
type timed struct {
	model   *Datasheet
	caveats []results.Caveat
}

// Time is a fleet.Timer. The caveats name what no measurement backs, in this profile or the built-in one.
func (p *Profile) Time(d catalog.Deployment) (Model, []results.Caveat, error) {
	t := p.time(d)
	return t.model, t.caveats, nil
}

// Datasheet returns a deployment's model.
func (p *Profile) Datasheet(d catalog.Deployment) *Datasheet { return p.time(d).model }

func (p *Profile) time(d catalog.Deployment) timed {
	if known, ok := p.timed.Load(d); ok {
		return known.(timed) //nolint:forcetypeassert // nothing else is stored
	}
	c, covered := p.resolve(ScopeOf(d), d.GPU.Like)
	t := timed{model: NewDatasheet(d, c)}
	if !covered {
		t.caveats = append(t.caveats, results.Caveatf(results.Unmeasured, "the timing profile does not cover %s, so the built-in coefficients were used", d.GPU.Name))
	}
	if gaps := p.unbacked(d); len(gaps) > 0 {
		t.caveats = append(t.caveats, results.Caveatf(results.Unmeasured, "no measurement backs %s", strings.Join(gaps, " or ")))
	}
	p.timed.Store(d, t)
	return t
}
