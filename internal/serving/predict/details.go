package predict

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/studyrunner/studyrunner/internal/base/parallel"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// MaxDetailValues bounds the table of requests, and that of iterations, when it is for more than one config.
const MaxDetailValues = 75_000_000

// detailColumns is about how many columns an iteration has, and how many a request gains.
const detailColumns = 10

func tooManyDetails(option string, configs int) error {
	return fmt.Errorf("%s would keep more than %d values for these %d configs, which is the limit; keep them in a stage that simulates only the winners",
		option, MaxDetailValues, configs)
}

// CheckRequestsFit refuses to keep the requests of that many configs, if they would be too many.
func (s *Sweep) CheckRequestsFit(configs int) error {
	if configs > 1 && configs*(relational.CountValues(s.trace.Table)+detailColumns*s.trace.Table.Len()) > MaxDetailValues {
		return tooManyDetails("keep_requests", configs)
	}
	return nil
}

// Details returns the wanted tables for the collected results, and nil for the others. It simulates
// them again, which is about as fast as reading them back would be, and keeps them out of the memo.
func (s *Sweep) Details(ctx context.Context, wantRequests, wantIterations bool) (requests, iterations *table.Table, err error) {
	n := len(s.reported)
	if err := s.CheckRequestsFit(n); wantRequests && err != nil {
		return nil, nil, err
	}
	requestTables, iterationTables := make([]*table.Table, n), make([]*table.Table, n)
	var iterationRows atomic.Int64
	whole := s.evaluator
	whole.StopEarly = false
	err = parallel.For(n, func(i int) error {
		trace, err := s.traceOf(ctx, s.reported[i])
		if err != nil {
			return err
		}
		config := s.reported[i].config
		kept := keptRun{candidate: s.configs.candidate(config), trace: trace}
		kept.candidate.Name = s.configs.name(config)
		var watch sim.Observer
		var placed placements
		var steps []sim.Steps
		if wantRequests {
			placed = newPlacements(trace.Table.Len())
			watch.Ended = placed.record
		}
		if wantIterations {
			watch.Steps = func(run sim.Steps) { steps = append(steps, run) }
		}
		v, err := whole.Run(ctx, kept.candidate, trace, new(Buffers), watch)
		if err != nil {
			return err
		}
		if iterationRows.Add(int64(len(steps))) > MaxDetailValues/detailColumns && n > 1 {
			return tooManyDetails("keep_iterations", n)
		}
		if wantRequests {
			requestTables[i] = kept.requestTable(v.Outcomes, placed)
		}
		iterationTables[i] = kept.iterationTable(steps)
		return nil
	})
	if err == nil && wantRequests {
		requests, err = table.Concat(requestTables...)
	}
	if err == nil && wantIterations {
		iterations, err = table.Concat(iterationTables...)
	}
	return requests, iterations, err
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
