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

// simulatedValues is the room that each request of a long trace takes from the iterations. The longest trace leaves a little.
const simulatedValues = 3

// iterationsAtOnce is how many runs of steps are held before they become a table.
const iterationsAtOnce = 1 << 15

// Kept says which details are wanted. Its JSON form is the options of the simulate kind.
type Kept struct {
	Requests   bool `json:"keep_requests"`
	Iterations bool `json:"keep_iterations"`
}

// Details are the ports beside the results. Those that were not wanted are nil.
type Details struct{ Requests, Iterations, Groups *table.Table }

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
		values = max(values, simulatedValues*s.trace.Len())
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

// Details returns the wanted tables for the collected results, and the groups if the SLO has any. It simulates
// them again, which is about as fast as reading them back would be, and keeps them out of the memo.
func (s *Sweep) Details(ctx context.Context, kept Kept) (Details, error) {
	n := len(s.reported)
	if kept == (Kept{}) && !s.options.SLO.Grouped() {
		return Details{}, nil
	}
	known, err := s.CheckDetailsFit(kept, n)
	if err != nil {
		return Details{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var values atomic.Int64
	values.Store(int64(known))
	mayKeep := func(iterations int) bool {
		if values.Add(int64(iterations*iterationValues)) > MaxDetailValues {
			stop(tooManyDetails("keep_iterations", n))
		}
		return ctx.Err() == nil
	}
	requests, groups, iterations := make([]*table.Table, n), make([]*table.Table, n), make([][]*table.Table, n)
	err = parallel.For(n, func(i int) (err error) {
		requests[i], groups[i], iterations[i], err = s.detail(ctx, s.reported[i], kept, mayKeep)
		return err
	})
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return Details{}, err
	}
	var d Details
	if kept.Requests {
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

// detail simulates one results row to its end. mayKeep is asked about each piece of the iterations.
func (s *Sweep) detail(ctx context.Context, f reported, kept Kept, mayKeep func(iterations int) bool) (requests, groups *table.Table, iterations []*table.Table, err error) {
	trace, err := s.traceOf(ctx, f)
	if err != nil {
		return nil, nil, nil, err
	}
	c := s.newCase(f.config, trace)
	defer s.release(c)
	run := keptRun{candidate: c.Candidate, trace: trace}
	run.candidate.Name = s.configs.name(f.config)
	var watch sim.Observer
	var placed placements
	if kept.Requests {
		placed = newPlacements(trace.Len())
		watch.Ended = placed.record
	}
	var steps []sim.Steps
	flush := func() {
		if mayKeep(len(steps)) {
			iterations = append(iterations, run.iterationTable(steps))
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
		return nil, nil, nil, err
	}
	flush()
	if kept.Requests {
		requests = run.requestTable(v.Outcomes, placed)
	}
	if !s.options.SLO.Grouped() {
		return requests, nil, iterations, nil
	}
	row := whole.blank()
	row.Config = c.Config
	v.total(&row, run.candidate)
	records, err := whole.Judge.Groups(run.candidate.Name, row, trace.Table, v.Outcomes)
	if err == nil {
		groups, err = table.FromRecords(records...)
	}
	return requests, groups, iterations, err
}

func (s *Sweep) traceOf(ctx context.Context, f reported) (*Trace, error) {
	if f.load == 0 {
		return s.trace, nil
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
	p.unplaced[id] = o.Status == sim.Rejected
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

func each[T any](runs []sim.Steps, get func(sim.Steps) T) []T {
	values := make([]T, len(runs))
	for i, run := range runs {
		values[i] = get(run)
	}
	return values
}
