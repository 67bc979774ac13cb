// Package predict turns simulations into results rows. A Sweep evaluates a configs table on a trace,
// exhaustively or by search. Start with options.go and sweep.go; evaluation.go makes one row.
package predict

import (
	"context"
	"sync"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// simulator holds what all the simulations of a sweep share. It is safe for concurrent use.
type simulator struct {
	timer     fleet.Timer
	reference bool
	// baseline, if set, is the replica that slowdowns are measured against. A TP of 0 is each candidate's own.
	baseline *fleet.Pool
	judge    *metrics.Judge
	// blank is the cells that a simulation adds to a config's row, all null.
	blank table.Record

	// spare lets a sweep allocate once for each worker. A sync.Pool would do so once for each processor.
	mu    sync.Mutex
	spare []buffers
}

// buffers is what an evaluation leaves for the next.
type buffers struct {
	outcomes   *metrics.Outcomes
	baselineOf baselineKey
}

// cluster builds a candidate's simulation, or says why it cannot run.
func (s *simulator) cluster(c fleet.Candidate) (fleet.Cluster, error) {
	if s.reference {
		return c.ReferenceCluster()
	}
	return c.Cluster(s.timer)
}

func blankFigures(slowdowns, verdict bool) table.Record {
	var none metrics.Outcomes
	if slowdowns {
		none.Baseline = &metrics.Latencies{}
	}
	row := table.Record{{Name: "source", Value: table.NullOf(table.String)}}
	none.Summarize(&row)
	for i := range row {
		row[i].Value = table.NullOf(row[i].Value.Type)
	}
	row.Set("prefix_hit_ratio", table.NullOf(table.Float))
	row.Set("preemptions", table.NullOf(table.Int))
	if verdict {
		row.Set("attainment", table.NullOf(table.Float))
		row.Set("meets_slo", table.NullOf(table.Bool))
	}
	row.Set("reason", table.NullOf(table.String))
	row.Set("caveat", table.NullOf(table.String))
	return row
}

// evaluate returns the blank cells filled in for a candidate. settings are its cells that the SLO reads.
func (s *simulator) evaluate(ctx context.Context, e evaluation, settings table.Record) (table.Record, error) {
	e.simulator, e.outcomes = s, new(metrics.Outcomes)
	s.mu.Lock()
	if n := len(s.spare) - 1; n >= 0 {
		e.outcomes, e.baselineOf, s.spare = s.spare[n].outcomes, s.spare[n].baselineOf, s.spare[:n]
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.spare = append(s.spare, buffers{e.outcomes, e.baselineOf})
	}()
	return e.figures(ctx, settings)
}
