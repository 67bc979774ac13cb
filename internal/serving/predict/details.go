package predict

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// MaxDetailValues bounds the tables of a sweep's Details together, which keeps a run under 2 GB.
const MaxDetailValues = 75_000_000

// What a row counts for against that bound: the columns that a request gains, and the whole of the others. Iterations are
// gathered in pieces and then copied, and groups are built a cell at a time.
const requestValues, iterationValues, groupValues = 10, 15, 75

// simulatedValues is the room that each request of a long trace takes from the iterations, which always keep a little.
const simulatedValues, mostSimulatedValues = 3, 63_000_000

// iterationsAtOnce is how many runs of steps are held before they become a table.
const iterationsAtOnce = 1 << 15

// Kept says which details are wanted. Its JSON form is the options of the simulate kind.
type Kept struct {
	Requests   bool `json:"keep_requests"`
	Iterations bool `json:"keep_iterations"`
}

// Details are the ports beside the results. Those that were not wanted are nil; Scaling has no rows if nothing autoscaled.
type Details struct{ Requests, Iterations, Groups, Scaling *table.Table }

// mostNoted bounds the units of a sweep whose predictions leave their groups and scaling in memory.
const mostNoted = 64

// noted is the details that need no more than the evaluation of a run.
type noted struct {
	// groups is nil if the SLO has none.
	groups *table.Table
	scales []sim.Scale
}

// detail is the details of one results row.
type detail struct {
	noted
	requests   *table.Table
	iterations []*table.Table
}

func (s *Sweep) noteOf(c *Case, v *Evaluation) (n noted, err error) {
	n.scales = v.scales
	if !s.options.SLO.Grouped() {
		return n, nil
	}
	row := s.evaluator.blank()
	row.Config = c.Config
	v.total(&row, c.Candidate)
	records, err := s.evaluator.Judge.Groups("", row, c.Trace.Table, v.Outcomes)
	if err == nil {
		n.groups, err = table.FromRecords(records...)
	}
	return n, err
}

// note spares Details a second simulation.
func (s *Sweep) note(c *Case, v *Evaluation) error {
	if !s.options.SLO.Grouped() && !c.Candidate.Autoscales() {
		return nil
	}
	n, err := s.noteOf(c, v)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noted[noteKey(c)] = n
	return err
}

func noteKey(c *Case) string {
	return fmt.Sprintf("%s %s %p", c.Candidate.ID(), searchKey(c.Config), c.Trace)
}

func tooManyDetails(what string, configs int) error {
	remedy := "keep them in a stage that simulates only the winners"
	if configs == 1 {
		remedy = "keep them for a part of the trace, which `window` can take"
	}
	return fmt.Errorf("%s would keep more than %d values for %s, which is the limit; %s", what, MaxDetailValues, readable.Count(configs, "config"), remedy)
}

// CheckDetailsFit refuses the details of that many configs if they are sure to be too many. It returns how many values they are known to have.
func (s *Sweep) CheckDetailsFit(kept Kept, configs int) (values int, err error) {
	if kept.Requests {
		values = configs * (relational.CountValues(s.trace.Table) + requestValues*s.trace.Len())
	}
	if values > MaxDetailValues {
		return 0, tooManyDetails("keep_requests", configs)
	}
	if kept.Iterations {
		values = max(values, min(simulatedValues*s.trace.Len(), mostSimulatedValues))
	}
	if slo := s.options.SLO; slo.Grouped() {
		groups, _ := slo.CountGroups(s.trace.Table) // the judge has checked them
		values += configs * groups * groupValues
	}
	if values > MaxDetailValues {
		return 0, fmt.Errorf("the port groups would have more than %d rows for %s, which is the limit; use `search: replicas`, or fewer groups",
			MaxDetailValues/groupValues, readable.Count(configs, "config"))
	}
	return values, nil
}

// Details returns the wanted tables for the collected results, the groups if the SLO has any, and the scaling. It may simulate
// them again, which is about as fast as reading them back would be, and keeps them out of the memo.
func (s *Sweep) Details(ctx context.Context, kept Kept) (Details, error) {
	n := len(s.reported)
	known, err := s.CheckDetailsFit(kept, n)
	if err != nil {
		return Details{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var values atomic.Int64
	values.Store(int64(known))
	mayKeep := func(what string, rows int) bool {
		if values.Add(int64(rows*iterationValues)) > MaxDetailValues {
			stop(tooManyDetails(what, n))
		}
		return ctx.Err() == nil
	}
	requests, groups, scaling := make([]*table.Table, n), make([]*table.Table, n), make([]*table.Table, n)
	iterations := make([][]*table.Table, n)
	err = parallel.For(n, func(i int) error {
		f := s.reported[i]
		if kept == (Kept{}) && !s.options.SLO.Grouped() && !s.configs.familyOf[f.config].shared.Autoscales() {
			return nil
		}
		run, one, err := s.detail(ctx, f, kept, mayKeep)
		if err != nil {
			return err
		}
		requests[i], iterations[i] = one.requests, one.iterations
		if one.groups != nil {
			groups[i] = one.groups.With(table.Repeat(fleet.NameColumn, table.StringValue(f.name), one.groups.Len()))
		}
		if one.scales != nil && mayKeep("the port scaling", len(one.scales)) {
			scaling[i] = run.scalingTable(one.scales)
		}
		return nil
	})
	err = cmp.Or(context.Cause(ctx), err)
	if err != nil {
		return Details{}, err
	}
	var d Details
	scaling = slices.DeleteFunc(scaling, func(t *table.Table) bool { return t == nil })
	d.Scaling, err = table.Concat(append(scaling, keptRun{candidate: &fleet.Candidate{}}.scalingTable(nil))...)
	if err == nil && kept.Requests {
		d.Requests, err = table.Concat(requests...)
	}
	if err == nil && kept.Iterations {
		d.Iterations, err = table.Concat(slices.Concat(iterations...)...)
	}
	if err == nil && s.options.SLO.Grouped() {
		d.Groups, err = table.Concat(groups...)
	}
	return d, err
}

// detail simulates one results row to its end, unless all that is wanted was noted. mayKeep is asked about each piece of the iterations.
func (s *Sweep) detail(ctx context.Context, f reported, kept Kept, mayKeep func(what string, rows int) bool) (run keptRun, d detail, err error) {
	trace, err := s.traceOf(ctx, f)
	if err != nil {
		return run, d, err
	}
	c, err := s.rescaledCase(f.config, f.rescaled, trace)
	defer s.release(c)
	if err != nil {
		return run, d, err
	}
	run = keptRun{candidate: new(*c.Candidate), trace: trace}
	run.candidate.Name = f.name
	if n, found := s.noted[noteKey(c)]; found && kept == (Kept{}) {
		return run, detail{noted: n}, nil
	}
	var watch sim.Observer
	var placed placements
	if kept.Requests {
		placed = newPlacements(trace.Len())
		watch.Ended = placed.record
	}
	var steps []sim.Steps
	flush := func() {
		if mayKeep("keep_iterations", len(steps)) {
			d.iterations = append(d.iterations, run.iterationTable(steps))
		}
		steps = steps[:0]
	}
	if kept.Iterations {
		watch.Steps = func(more sim.Steps) {
			steps = append(steps, more)
			if len(steps) == iterationsAtOnce {
				flush()
			}
		}
	}
	whole := s.evaluator
	whole.StopEarly = false
	v, err := whole.Run(ctx, run.candidate, trace, c.Buffers, watch)
	if err != nil {
		return run, d, err
	}
	flush()
	if kept.Requests {
		d.requests = run.requestTable(v.Outcomes, placed)
	}
	d.noted, err = s.noteOf(c, v)
	return run, d, err
}

func (s *Sweep) traceOf(ctx context.Context, f reported) (*Trace, error) {
	if f.load == 0 {
		return s.configs.familyOf[f.config].trace, nil
	}
	var decisive *table.Table
	if _, err := s.overRates(ctx, f.config, func(load float64, offered *table.Table) {
		if load == f.load {
			decisive = offered
		}
	}); err != nil {
		return nil, err
	}
	return NewTrace(decisive, s.options.Clients)
}

// placements says where each request ran. Those that never did are unplaced.
type placements struct {
	prefill, decode, cached []int64
	unplaced                []bool
}

func newPlacements(n int) placements {
	return placements{make([]int64, n), make([]int64, n), make([]int64, n), slices.Repeat([]bool{true}, n)}
}

func (p placements) record(id int, o sim.Outcome) {
	p.prefill[id], p.decode[id], p.cached[id] = int64(o.PrefillReplica), int64(o.DecodeReplica), int64(o.CachedTokens)
	p.unplaced[id] = o.PrefillReplica == sim.Unplaced
}

// keptRun is a simulation whose details are wanted.
type keptRun struct {
	candidate *fleet.Candidate
	trace     *Trace
}

func (k keptRun) requestTable(outcomes *metrics.Outcomes, p placements) *table.Table {
	t := outcomes.Table(k.trace.Table, k.candidate.Name)
	if k.trace.Concurrency > 0 || k.trace.ChainTurns {
		var due table.ColumnBuilder
		for _, at := range outcomes.DueS {
			_ = due.Append(table.FloatValue(at)) // Floats cannot clash.
		}
		t = t.With(due.Column("due_s"))
	}
	// A reply of one token has no decode.
	undecoded := slices.Clone(p.unplaced)
	for i := range undecoded {
		undecoded[i] = undecoded[i] || k.trace.output[i] < 2
	}
	return t.With(
		table.NewInts("cached_tokens", p.cached).WithNulls(p.unplaced),
		table.NewInts("replica", p.prefill).WithNulls(p.unplaced),
		table.NewInts("decode_replica", p.decode).WithNulls(undecoded),
		k.pools("decode_pool", p.decode).WithNulls(undecoded),
	)
}

// pools names the pool that each replica belongs to, whether or not it is on loan.
func (k keptRun) pools(name string, replicas []int64) *table.Column {
	codes := make([]int32, len(replicas))
	if !k.candidate.Split() {
		return table.NewCoded(name, codes, []string{"mixed"})
	}
	for i, replica := range replicas {
		if replica >= int64(k.candidate.Main.Replicas) {
			codes[i] = 1
		}
	}
	return table.NewCoded(name, codes, []string{"prefill", "decode"})
}

func (k keptRun) iterationTable(runs []sim.Steps) *table.Table {
	replicas := each(runs, func(r sim.Steps) int64 { return int64(r.Replica) })
	return table.New(
		table.Repeat("config", table.StringValue(k.candidate.Name), len(runs)),
		k.pools("pool", replicas),
		table.NewInts("replica", replicas),
		table.NewFloats("start_s", each(runs, func(r sim.Steps) float64 { return k.trace.seconds(r.Start) })),
		table.NewFloats("duration_ms", each(runs, func(r sim.Steps) float64 { return since(r.Start, r.End) })),
		table.NewInts("iterations", each(runs, func(r sim.Steps) int64 { return r.Count })),
		table.NewInts("batch_size", each(runs, func(r sim.Steps) int64 { return r.Prefills + r.Decodes })),
		table.NewInts("prefills", each(runs, func(r sim.Steps) int64 { return r.Prefills })),
		table.NewInts("batch_tokens", each(runs, func(r sim.Steps) int64 { return r.PrefillTokens + r.Decodes })),
	)
}

func each[S, T any](runs []S, get func(S) T) []T {
	values := make([]T, len(runs))
	for i, run := range runs {
		values[i] = get(run)
	}
	return values
}
