package fleet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Parser reads rows of a configs table. It is not safe for concurrent use.
type Parser struct {
	known []catalog.GPU
	// The candidates share these, which are keyed by the cells that named them.
	models map[naming]*Model
	gpus   map[naming]*GPU
}

// naming is a cell that names a model or GPU, and the cell with its description.
type naming struct{ name, spec string }

// NewParser returns a parser that knows these GPUs, such as catalog.GPUs(), and the built-in models.
func NewParser(gpus []catalog.GPU) *Parser {
	return &Parser{known: gpus, models: map[naming]*Model{}, gpus: map[naming]*GPU{}}
}

// Parse reads one row. Only model and gpu are required, and unknown columns are ignored. A row
// that parses may still be unable to run: Cluster says why.
func (p *Parser) Parse(row table.Record) (Candidate, error) {
	if row.Get(AutoColumn).Valid {
		return Candidate{}, ErrOpen
	}
	var c Candidate
	var given []string
	var omitted []*Setting
	split := false
	for i := range settings() {
		s := &settings()[i]
		v := row.Get(s.Column)
		if !v.Valid {
			omitted = append(omitted, s)
			continue
		}
		if err := p.read(s, &c, v, row); err != nil {
			return Candidate{}, err
		}
		given = append(given, s.Column)
		split = split || s.decode
	}
	if c.SpeculativeMethod == catalog.NoSpeculation { // so that one grid can try a method and none
		c.Speculation = sim.Speculation{}
	}
	if !split || row.Get(decodePrefix+"replicas").Number() == 0 {
		c.Decode = Pool{}
		omitted = slices.DeleteFunc(omitted, func(s *Setting) bool { return s.decode })
	}
	for _, late := range []bool{false, true} {
		for _, s := range omitted {
			if s.late != late {
				continue
			}
			v := s.fallback(s.scope(&c))
			if !v.Valid {
				return Candidate{}, fmt.Errorf("%s is missing", s.Column)
			}
			if err := s.set(p, s.scope(&c), v, row); err != nil {
				return Candidate{}, err
			}
		}
	}
	switch {
	case !c.speculates() && c.Speculation != sim.Speculation{}:
		return Candidate{}, errors.New("speculative_tokens and acceptance_length need a speculative_method")
	case c.speculates() && c.Speculation.Yield == 0:
		return Candidate{}, fmt.Errorf("speculative_method %s needs acceptance_length, which depends on your text: near 1 for chat, and up to 3 for edits", c.SpeculativeMethod)
	}
	if err := c.checkAutoscale(); err != nil {
		return Candidate{}, err
	}
	c.Name = row.Get(NameColumn).String()
	if c.Name == "" {
		c.Name = c.describe(given)
	}
	return c, nil
}

// read gives a candidate a setting's value, which comes from a row.
func (p *Parser) read(s *Setting, c *Candidate, v table.Value, row table.Record) error {
	if wanted := s.check(v); wanted != nil {
		return fmt.Errorf("%s must be %w, not %s", s.Column, wanted, v.Brief())
	}
	return s.set(p, s.scope(c), v, row)
}
