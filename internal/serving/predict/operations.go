package predict

import (
	"math"
	"slices"
	"time"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/decide/results"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// maxAutoscaledSpan bounds the decisions of an autoscaler, which come every few seconds whatever the load.
const maxAutoscaledSpan = 366 * 24 * time.Hour

func (t *Trace) readThinkTimes() (err error) {
	t.ThinkTimes, err = t.clients.Turns.ThinkTimes(t.Table, t.clients.ThinkTimeS)
	t.ChainTurns = t.ThinkTimes != nil
	return err
}

func (t *Trace) readLoggedHits() (err error) {
	t.CachedTokens, err = workload.LoggedHits(t.Table)
	return err
}

// readPriorities ranks the values, among which a null is vLLM's default of 0. Text has no order, and is only a label.
func (t *Trace) readPriorities() error {
	c := t.Table.Column(workload.Priority)
	if c == nil || !c.Type.Numeric() {
		return nil
	}
	groups := relational.GroupBy(table.New(c))
	values := make([]float64, len(groups.First))
	for group, row := range groups.First {
		if !c.IsNull(int(row)) {
			values[group] = c.Number(int(row))
		}
	}
	levels := slices.Compact(slices.Sorted(slices.Values(values)))
	if len(levels) < 2 {
		return nil
	}
	t.Priorities = groups.Of
	for row, group := range groups.Of {
		rank, _ := slices.BinarySearch(levels, values[group])
		t.Priorities[row] = int32(rank)
	}
	return nil
}

// prioritize has vLLM follow a trace's priorities, unless the config's row names an order.
func prioritize(c *fleet.Candidate, row *table.Record) {
	if c.Engine == catalog.VLLM && c.Batching == sim.VLLM && !row.Get(fleet.SchedulingColumn).Valid {
		c.Scheduling = fleet.ByPriority
		row.Set(fleet.SchedulingColumn, table.StringValue(string(c.Scheduling)))
		row.Set(fleet.IDColumn, table.StringValue(c.ID()))
	}
}

// onClock puts a schedule, whose times are the trace's arrival_s, on the simulation's clock.
func (t *Trace) onClock(a sim.Autoscale) *sim.Autoscale {
	if a.Policy != sim.Scheduled {
		return &a
	}
	period := a.Period.Seconds()
	scaled := func(seconds float64) time.Duration { return metrics.FromSeconds(seconds * t.timeScale) }
	a.Phase, a.Period = scaled(math.Mod(math.Mod(t.origin, period)+period, period)), scaled(period)
	a.Schedule = slices.Clone(a.Schedule)
	for i, step := range a.Schedule {
		a.Schedule[i].From = scaled(step.From.Seconds())
	}
	return &a
}

// doubts names the settings of a candidate that the trace cannot exercise, and what of the trace it ignores or takes on trust.
func (t *Trace) doubts(c *fleet.Candidate) (caveats []results.Caveat) {
	unused := func(format string, args ...any) {
		caveats = append(caveats, results.Caveatf(results.Unexercised, format, args...))
	}
	matchesPrefixes := slices.Contains([]sim.Router{sim.PrefixAware, sim.LLMD, sim.Dynamo}, c.Router)
	switch {
	case c.Router == sim.SessionAffine && !workload.Has(t.Table, workload.Session):
		unused("the trace has no sessions, so the router session_affine acts as least_loaded")
	case matchesPrefixes && t.BlockTokens == 0:
		unused("the trace has no blocks, so the router %s goes by load alone", c.Router)
	case matchesPrefixes && !c.PrefixCache:
		unused("prefix_cache is off, so the router %s goes by load alone", c.Router)
	}
	if c.OffloadGiB > 0 && t.BlockTokens == 0 {
		unused("the trace has no blocks, so kv_offload_gib changes nothing")
	}
	switch priority := t.Table.Column(workload.Priority); {
	case priority != nil && priority.Type == table.String:
		unused("the trace's priority is text, so it does not order requests: `derive` a number, with the lowest first")
	case t.Priorities != nil && (c.Engine != catalog.VLLM || c.Batching != sim.VLLM):
		unused("the trace's priorities are ignored, since they are modelled only for vLLM")
	}
	if t.CachedTokens != nil && c.PrefixCache {
		caveats = append(caveats, results.Caveatf(results.Approximated, "the log's cached_tokens are taken to hold for any router and any size of cache"))
	}
	return caveats
}

// usage adds what a finished simulation paid for to its row.
func (v *Evaluation) usage(row *results.Row, c *fleet.Candidate) {
	gpus := 0.0
	for i, pool := range c.Paid() {
		replicas := float64(pool.Replicas)
		if i == 0 {
			replicas = v.MeanReplicas + float64(c.SpareReplicas)
		}
		gpus += float64(replicas * float64(pool.GPUs()/pool.Replicas))
	}
	s := row.Simulation
	s.GPUHours = results.Number(gpus * v.Span.Hours())
	if c.Autoscales() {
		s.MeanReplicas, s.PeakReplicas = results.Number(v.MeanReplicas), results.Count(v.PeakReplicas)
	}
}

// scalingTable has a row for each change in the size of an autoscaled fleet.
func (k keptRun) scalingTable(scales []sim.Scale) *table.Table {
	count := func(name string, get func(sim.Scale) int) *table.Column {
		return table.NewInts(name, each(scales, func(s sim.Scale) int64 { return int64(get(s)) }))
	}
	return table.New(
		table.Repeat(fleet.NameColumn, table.StringValue(k.candidate.Name), len(scales)),
		table.NewFloats("time_s", each(scales, func(s sim.Scale) float64 { return k.trace.seconds(s.At) })),
		count("replicas", sim.Scale.Replicas),
		count("starting", func(s sim.Scale) int { return s.Starting }),
		count("serving", func(s sim.Scale) int { return s.Serving }),
		count("draining", func(s sim.Scale) int { return s.Draining }),
	)
}
