package predict

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/studyrunner/studyrunner/internal/base/option"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/decide/search"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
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
	evaluator Evaluator
	configs   *configs
	trace     *Trace
	// judged has the columns of the configs that the SLO's summary reads.
	judged *table.Table

	// spare lets a sweep allocate once for each worker. A sync.Pool would do so once for each processor.
	mu    sync.Mutex
	spare []*Buffers
	// noted has, by noteKey, the details that came of a prediction in this process.
	noted map[string]noted

	results, probes table.Builder
	// reported is the config and load behind each results row.
	reported []reported
}

// NewSweep prepares to evaluate configs on a trace.
func NewSweep(o Options, configs, trace *table.Table) (s *Sweep, err error) {
	s = &Sweep{options: o, noted: map[string]noted{}, Memo: func(_ string, compute func() ([]byte, error)) ([]byte, error) { return compute() }}
	s.trace, err = NewTrace(trace, o.Clients)
	if err != nil {
		return nil, err
	}
	s.configs, err = readConfigs(configs, s.trace)
	if err != nil {
		return nil, option.Errorf("configs", "%w", err)
	}
	s.judged = s.configs.table.Only(o.Judged()...)
	if len(s.judged.Columns()) > 0 { // These turn an autoscaled fleet's cost into its mean.
		s.judged = s.judged.With(s.configs.table.Only("max_replicas", "spare_replicas").Columns()...)
	}
	if err := s.divideTrace(); err != nil {
		return nil, err
	}
	s.evaluator, err = o.evaluator(s.configs, s.trace)
	return s, err
}

// finding is one evaluation, ready for a table.
type finding struct {
	reported
	row results.Row
}

type reported struct {
	config int
	// rescaled, if set, is that config with the sizes and the autoscale that a search gave it.
	rescaled *fleet.Candidate
	// name is set once it has been collected.
	name string
	// load is 0 for the trace as it is.
	load float64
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

// firstConfig is a unit's config, or the first of its family.
func (s *Sweep) firstConfig(unit int) int {
	if s.options.Search == ByReplicas {
		return s.configs.families[unit].rows[0]
	}
	return unit
}

// searches reports whether a unit is a search, and not one simulation.
func (s *Sweep) searches(unit int) bool {
	return s.options.Search != Exhaustive || s.searchesPolicy(unit)
}

// Key covers all that a unit takes from the configs and the search's settings.
func (s *Sweep) Key(unit int) string {
	if config := s.firstConfig(unit); s.searchesPolicy(config) && config == s.configs.familyOf[config].rows[0] {
		return "policy " + s.key(config)
	}
	switch o := s.options; o.Search {
	case ByReplicas:
		f := s.configs.families[unit]
		return searchKey(struct {
			Margin         int
			MaxFailureRate float64
			Sizes          []search.Size
		}{o.SearchMargin, o.MaxFailureRate, s.sizes(f)}) + s.key(f.rows[0])
	case ByRate:
		return searchKey(o.RateSearch) + s.key(unit)
	}
	return s.key(unit)
}

func searchKey[T any](settings T) string {
	text, _ := json.Marshal(settings) // plain numbers and text cannot fail
	return string(text)
}

// key has the baseline's datasheet too, since that may come from another config.
func (s *Sweep) key(config int) string {
	key := s.configs.id(config)
	if f := s.configs.familyOf[config]; f.trace != s.trace {
		key += fmt.Sprint(" for ", f.model, " ", f.trace.Len())
	}
	if cells := s.judgedCells(config); cells != nil {
		key += searchKey(cells)
	}
	if baseline := s.evaluator.Baseline; baseline != nil {
		key += baseline.GPU.Identity()
	}
	return key
}

func (s *Sweep) judgedCells(config int) table.Record {
	if len(s.judged.Columns()) == 0 {
		return nil
	}
	return s.judged.Record(config)
}

// Run computes a unit.
func (s *Sweep) Run(ctx context.Context, unit int) ([]byte, error) {
	if !s.searches(unit) {
		c := s.newCase(unit, s.configs.familyOf[unit].trace)
		defer s.release(c)
		row, err := s.evaluator.Row(ctx, c)
		return row.Encode(), err
	}
	_, _, err := s.search(ctx, unit)
	return nil, err
}

// Simulate runs a whole sweep here, with nothing stored, and returns its results.
func Simulate(ctx context.Context, o Options, configs, trace *table.Table) (*table.Table, error) {
	s, err := NewSweep(o, configs, trace)
	if err != nil {
		return nil, err
	}
	return s.RunAll(ctx)
}

// RunAll runs and collects one unit after another, and returns the results.
func (s *Sweep) RunAll(ctx context.Context) (*table.Table, error) {
	for unit := range s.Units() {
		var result []byte
		var err error
		if !s.searches(unit) {
			result, err = s.Memo(s.Key(unit), func() ([]byte, error) { return s.Run(ctx, unit) })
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
	var found, probes []finding
	if !s.searches(unit) {
		found = []finding{{reported{config: unit}, s.evaluator.blank()}}
		err = found[0].row.Decode(result)
	} else {
		found, probes, err = s.search(ctx, unit)
	}
	if err != nil {
		return err
	}
	for _, f := range probes {
		if err := s.add(&s.probes, &f); err != nil {
			return err
		}
	}
	for _, f := range found {
		if s.repeatsFixedFleet(f) {
			continue
		}
		if f.row.Reason == "" && s.options.Search != ByRate && f.rescaled == nil && s.configs.atTop(f.config) {
			f.row.Doubt(results.Caveatf(results.TopOfRange, "it is at the top of its replica range, so widen the range to see what lies beyond"))
		}
		if err := s.add(&s.results, &f); err != nil {
			return err
		}
		s.reported = append(s.reported, f.reported)
	}
	return nil
}

// add completes a finding's row with what does not come from its simulation.
func (s *Sweep) add(rows *table.Builder, f *finding) (err error) {
	config, family := s.configs.table.Record(f.config), s.configs.familyOf[f.config]
	if f.rescaled != nil {
		config, err = f.rescaled.Rescaled(config)
		if err != nil {
			return err
		}
	}
	f.name = config.Get(fleet.NameColumn).String()
	simulation := *f.row.Simulation
	simulation.TraceModel = family.model
	f.row.Config, f.row.Simulation = fleet.AsUsed(config, &simulation), &simulation
	f.row.Doubt(family.caveats...)
	f.row.PrefixFraction = results.Number(workload.ShareKept(s.trace.Table))
	return rows.Add(f.row.Record())
}

// Results has a row for each config, or for those that a search of replicas ended on.
func (s *Sweep) Results() *table.Table { return s.results.Table() }

// Peaks says in words what each search of a rate found, in the order of the results.
func (s *Sweep) Peaks() (peaks []string) {
	for _, f := range s.reported {
		if f.peak != "" {
			peaks = append(peaks, f.peak)
		}
	}
	return peaks
}

// Confidence is the likelihood that its verdicts ask for.
func (s *Sweep) Confidence() float64 { return s.evaluator.Confidence() }

// Probes has a row for each simulation of a search.
func (s *Sweep) Probes() *table.Table { return s.probes.Table() }

// newCase lends buffers, which release takes back.
func (s *Sweep) newCase(config int, trace *Trace) *Case {
	c := &Case{Candidate: s.configs.candidate(config), Config: s.judgedCells(config), Trace: trace}
	if trace == s.configs.familyOf[config].trace && s.Units() <= mostNoted {
		c.finished = s.note
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.spare) == 0 {
		s.spare = append(s.spare, new(Buffers))
	}
	last := len(s.spare) - 1
	c.Buffers, s.spare = s.spare[last], s.spare[:last]
	return c
}

func (s *Sweep) release(c *Case) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spare = append(s.spare, c.Buffers)
}

// Warnings says what holds for whole families of configs, and how many configs cannot run.
func (s *Sweep) Warnings() (warnings []string) {
	unfit, shortest := 0, math.MaxInt
	var example string
	var caveats []results.Caveat
	for _, f := range s.configs.families {
		candidate := s.configs.candidate(f.rows[0])
		if s.searchesPolicy(f.rows[0]) {
			candidate = candidate.Fixed(1)
		}
		cluster, err := s.evaluator.Cluster(candidate)
		if err != nil {
			unfit += len(f.rows)
			if example == "" {
				example = fmt.Sprintf("%s: %v", s.configs.name(f.rows[0]), err)
			}
			continue
		}
		shortest = min(shortest, candidate.MaxModelLen)
		caveats = results.WithCaveats(caveats, slices.Concat(cluster.Caveats, f.trace.doubts(candidate), f.caveats)...)
	}
	for _, caveat := range append(caveats, s.trace.refusals(shortest)...) {
		warnings = append(warnings, caveat.Text)
	}
	if unfit > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the %d configs cannot run, such as %s", unfit, s.configs.table.Len(), example))
	}
	return warnings
}
