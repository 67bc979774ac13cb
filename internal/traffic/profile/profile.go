// Package profile describes a request trace in a few figures and histograms, whatever its size.
//
// profile.go measures; text.go draws the result for a terminal.
package profile

import (
	"cmp"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Profile describes a trace.
type Profile struct {
	Requests      int
	Input, Output Lengths
	// Arrivals is nil if the trace has no times, or only one instant.
	Arrivals *Arrivals
	// Models are the most requested first.
	Models []Model
	// Sessions is 0 if the trace records none.
	Sessions, MostTurns int
	// PrefixReuse is the share of prompt tokens that an unlimited cache would hold, or NaN without blocks.
	PrefixReuse float64
}

// Model counts the requests for one model.
type Model struct {
	Name     string
	Requests int
}

// Of profiles a trace, cutting its duration into at most the given number of slots.
func Of(trace *table.Table, slots int) (*Profile, error) {
	p := &Profile{Requests: trace.Len(), PrefixReuse: math.NaN()}
	input, err := trace.Need(workload.InputTokens, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	output, err := trace.Need(workload.OutputTokens, table.Int, table.Float)
	if err != nil {
		return nil, err
	}
	p.Input, p.Output = lengthsOf(input), lengthsOf(output)
	hits, err := workload.PrefixHits(trace)
	if err != nil {
		return nil, err
	}
	if hits != nil {
		p.PrefixReuse = stats.Sum(hits) / p.Input.Total
	}
	if workload.Duration(trace) > 0 {
		times, err := workload.Numbers(trace, workload.Arrival)
		if err != nil {
			return nil, err
		}
		p.Arrivals = arrivalsOf(times, slots)
		p.Arrivals.addReuse(times, hits, input)
	}
	p.countModels(trace.Column("model"))
	p.countSessions(trace.Column(workload.Session))
	return p, nil
}

func (p *Profile) countModels(names *table.Column) {
	eachGroup(names, func(row, size int) { p.Models = append(p.Models, Model{names.Value(row).Brief(), size}) })
	slices.SortStableFunc(p.Models, func(a, b Model) int { return cmp.Compare(b.Requests, a.Requests) })
}

func (p *Profile) countSessions(ids *table.Column) {
	placed := 0
	eachGroup(ids, func(_, size int) { p.Sessions, p.MostTurns, placed = p.Sessions+1, max(p.MostTurns, size), placed+size })
	if placed > 0 {
		p.Sessions += p.Requests - placed // a request without a session is one of its own
	}
}

// eachGroup visits the first row of each value in an optional column, skipping nulls and empty text.
func eachGroup(c *table.Column, visit func(row, size int)) {
	if c == nil || c.Type == table.IntList {
		return
	}
	groups := relational.GroupBy(table.New(c))
	for group, size := range groups.Sizes() {
		if row := int(groups.First[group]); !c.IsNull(row) && (c.Type != table.String || c.Str(row) != "") {
			visit(row, int(size))
		}
	}
}
