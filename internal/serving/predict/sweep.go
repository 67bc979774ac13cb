package predict

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// Sweep evaluates a configs table in independent units. Run may be called for different units at
// once, and in other processes; Collect must then be called for every unit, in order.
//
// A search's unit has no result of its own. Run leaves its probes in the memo, and Collect repeats
// the search from them.
type Sweep struct {
	// Memo returns what is stored under key, or computes and stores it. By default it stores nothing.
	Memo func(key string, compute func() ([]byte, error)) ([]byte, error)

	options   Options
	simulator *simulator
	configs   *configs
	trace     *Trace
	// judged names the columns that the SLO's summary reads.
	judged []string

	results, probes table.Builder
	// reported is the config and load behind each results row.
	reported []finding
}

// finding is one evaluation, ready for a table.
type finding struct {
	config int
	// load is 0 for the trace as it is.
	load    float64
	figures table.Record
	// peak is a rate search's result in words.
	peak string
}

// Units is the number of units.
func (s *Sweep) Units() int {
	if s.options.Search == ByReplicas {
		return len(s.configs.families)
	}
	return s.configs.table.Len()
}

// Key covers all that a unit takes from the configs and the search's settings.
func (s *Sweep) Key(unit int) string {
	switch s.options.Search {
	case ByReplicas:
		f := s.configs.families[unit]
		return fmt.Sprint("replicas ", s.options.SearchMargin, s.options.MaxFailureRate, s.sizes(f), s.key(f.rows[0]))
	case ByRate:
		return fmt.Sprint("rate ", s.options.RateSearch, s.key(unit))
	}
	return s.key(unit)
}

// key has the baseline too, since its datasheet may come from another config.
func (s *Sweep) key(config int) string {
	return fmt.Sprint(s.configs.behaviour(config), s.judgedCells(config), s.simulator.baseline)
}

func (s *Sweep) judgedCells(config int) table.Record {
	if judged := s.configs.table.Only(s.judged...); len(judged.Columns()) > 0 {
		return judged.Record(config)
	}
	return nil
}

// Run computes a unit.
func (s *Sweep) Run(ctx context.Context, unit int) ([]byte, error) {
	if s.options.Search == Exhaustive {
		return s.evaluate(ctx, unit, s.trace)
	}
	_, _, err := s.search(ctx, unit)
	return nil, err
}

// Simulate runs a whole sweep here, one unit at a time, and returns its results.
func Simulate(ctx context.Context, o Options, configs, trace *table.Table) (*table.Table, error) {
	s, err := NewSweep(o, configs, trace)
	if err != nil {
		return nil, err
	}
	for unit := range s.Units() {
		var result []byte
		if o.Search == Exhaustive {
			result, err = s.Run(ctx, unit)
		}
		if err != nil {
			return nil, err
		}
		if err := s.Collect(ctx, unit, result); err != nil {
			return nil, err
		}
	}
	return s.Results(), nil
}

// Collect adds a unit's rows to the tables.
func (s *Sweep) Collect(ctx context.Context, unit int, result []byte) (err error) {
	var results, probes []finding
	if s.options.Search == Exhaustive {
		results = []finding{{config: unit}}
		results[0].figures, err = decode(result, s.simulator.blank)
	} else {
		results, probes, err = s.search(ctx, unit)
	}
	if err != nil {
		return err
	}
	for _, f := range probes {
		if err := s.probes.Add(s.row(f)); err != nil {
			return err
		}
	}
	for _, f := range results {
		row := s.row(f)
		if !row.Get("reason").Valid && s.options.Search != ByRate && s.configs.atTop(f.config) {
			metrics.AddCaveat(&row, "it is at the top of its replica range, so widen the range to see what lies beyond")
		}
		if err := s.results.Add(row); err != nil {
			return err
		}
		s.reported = append(s.reported, finding{config: f.config, load: f.load, peak: f.peak})
	}
	return nil
}

func (s *Sweep) row(f finding) table.Record {
	row := append(s.configs.table.Record(f.config), f.figures...)
	if fraction := s.trace.prefixFraction(); fraction.Valid {
		row.Set(workload.PrefixFraction, fraction)
	}
	return row
}

// Results has a row for each config, or for those that a search of replicas ended on.
func (s *Sweep) Results() *table.Table { return s.results.Table() }

// Peaks says in words what each search of a rate found.
func (s *Sweep) Peaks() (peaks []string) {
	for _, f := range s.reported {
		if f.peak != "" {
			peaks = append(peaks, s.configs.name(f.config)+" "+f.peak)
		}
	}
	return peaks
}

// Probes has a row for each simulation of a search.
func (s *Sweep) Probes() *table.Table { return s.probes.Table() }

func (s *Sweep) evaluate(ctx context.Context, config int, trace *Trace) ([]byte, error) {
	e := evaluation{candidate: s.configs.behaviour(config), trace: trace, impatient: s.options.Search != Exhaustive}
	figures, err := s.simulator.evaluate(ctx, e, s.judgedCells(config))
	return encode(figures), err
}

// Warnings says what holds for whole families of configs, and how many configs cannot run.
func (s *Sweep) Warnings() (warnings []string) {
	unfit, shortest := 0, math.MaxInt
	var example string
	for _, f := range s.configs.families {
		candidate := s.configs.behaviour(f.rows[0])
		cluster, err := s.simulator.cluster(candidate)
		if err != nil {
			unfit += len(f.rows)
			if example == "" {
				example = fmt.Sprintf("%s: %v", s.configs.name(f.rows[0]), err)
			}
			continue
		}
		shortest = min(shortest, candidate.MaxModelLen)
		for _, caveat := range cluster.Caveats {
			if !slices.Contains(warnings, caveat) {
				warnings = append(warnings, caveat)
			}
		}
	}
	warnings = append(warnings, s.trace.refusals(shortest)...)
	if unfit > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the %d configs cannot run, such as %s", unfit, s.configs.table.Len(), example))
	}
	return warnings
}
