package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/relational"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// placeColumn carries each request's place in its run through filtering and sorting.
const placeColumn = "fit: place"

func (rd *Reader) readOutcomes(_ context.Context, r *Run, p part) error {
	if id := p.Column(workload.ID); id != nil {
		if i := slices.Index(relational.GroupBy(table.New(id)).Shared(), true); i >= 0 {
			return fmt.Errorf("%s comes twice, so these rows are several runs; name the columns that tell them apart in by, or drop id if they are one", relational.DescribeRow(table.New(id), i))
		}
	}
	statuses, failureRate, err := readStatuses(p)
	if err != nil || rd.failed(r, failureRate) {
		return err
	}
	trace, err := asServed(p.Table, statuses)
	if errors.Is(err, metrics.ErrNothingOffered) {
		return nil
	} else if err != nil {
		return err
	}
	first, err := figures(p.Table, ttft.String())
	if err != nil {
		return err
	}
	last, err := figures(p.Table, e2e.String())
	if err != nil {
		return err
	}

	var requests []int // of each observation, in the trace
	for q, place := range trace.Table.Column(placeColumn).Ints {
		if statuses[place] != metrics.OK {
			continue
		}
		if first[place] < 0 || last[place] < 0 || first[place] > last[place] {
			return fmt.Errorf("row %d has %s, which no request can have", p.numbers[place]+1, relational.DescribeRow(p.Only("ttft_ms", "e2e_ms"), int(place)))
		}
		for m, millis := range perRequest(first[place], last[place], trace.Requests.At(q)) {
			if r.observe(p.observation(int(place), measure(m), millis)) {
				requests = append(requests, q)
			}
		}
	}
	r.binRequests(func(k int32) int32 { return trace.Requests.At(requests[k]).InputTokens })
	r.predict = func(ctx context.Context, models []timing.Model) ([]float64, error) {
		outcomes, err := r.simulate(ctx, models, trace, sim.Observer{})
		if err != nil {
			return nil, err
		}
		millis := make([]float64, len(requests))
		for k, q := range requests {
			if outcomes.Status[q] != metrics.OK {
				return nil, r.refused(trace.Requests.At(q))
			}
			millis[k] = perRequest(outcomes.TTFT[q], outcomes.E2E[q], trace.Requests.At(q))[r.observations[k].measure]
		}
		return millis, nil
	}
	return nil
}

func perRequest(ttftMs, e2eMs float64, q sim.Header) [3]float64 {
	return [...]float64{ttft: ttftMs, tpot: metrics.TPOT(ttftMs, e2eMs, int64(q.OutputTokens)), e2e: e2eMs}
}

// readStatuses takes every request to be ok if there is no status column. Those that were in flight when
// a probe was stopped early are no failures.
func readStatuses(p part) (statuses []metrics.Status, failureRate float64, err error) {
	statuses = slices.Repeat([]metrics.Status{metrics.OK}, p.Len())
	column, stopped := p.Column("status"), p.Record(0).Get("partial").Bool
	if column == nil {
		return statuses, math.NaN(), nil
	}
	failures := 0
	for i := range statuses {
		var known bool
		statuses[i], known = metrics.ParseStatus(column.Value(i).String())
		if !known {
			return nil, 0, fmt.Errorf("status must be ok, failed, timeout, rejected or unfinished, but row %d has %s",
				p.numbers[i]+1, relational.DescribeRow(table.New(column), i))
		}
		if statuses[i] != metrics.OK && (statuses[i] != metrics.Unfinished || !stopped) {
			failures++
		}
	}
	return statuses, float64(failures) / float64(p.Len()), nil
}

// asServed returns the trace that the server worked on: without the requests that it refused or failed,
// and with the times and lengths that a replay recorded in place of those that it planned.
func asServed(t *table.Table, statuses []metrics.Status) (*predict.Trace, error) {
	worked := make([]bool, t.Len())
	for i, status := range statuses {
		worked[i] = status != metrics.Rejected && status != metrics.Failed
	}
	t = t.With(table.NewInts(placeColumn, relational.CountUp(t.Len())))
	for _, names := range [][2]string{
		{workload.Arrival, "due_s"}, {workload.InputTokens, "delivered_input_tokens"}, {workload.OutputTokens, "delivered_output_tokens"},
	} {
		planned, err := figures(t, names[0])
		if err != nil {
			return nil, err
		}
		recorded, err := figures(t, names[1])
		if err != nil {
			return nil, err
		}
		if !hasAny(t, names[:]...) {
			continue
		}
		for i, v := range recorded {
			if !math.IsNaN(v) {
				planned[i] = v
			}
			// A request that failed may lack its lengths, and then cannot be simulated.
			worked[i] = worked[i] && (statuses[i] == metrics.OK || !math.IsNaN(planned[i]))
		}
		t = t.With(table.NewFloats(names[0], planned))
	}
	clients, err := clientsOf(t.Record(0))
	if err != nil {
		return nil, err
	}
	return predict.NewTrace(t.Filter(worked, true), clients)
}

// clientsOf reads the concurrency of a closed loop, if the row has one.
func clientsOf(row table.Record) (predict.Clients, error) {
	v := row.Get("concurrency")
	if !v.Valid {
		return predict.Clients{}, nil
	}
	if n := v.Number(); n < 0 || n > MaxRows || n != math.Trunc(n) {
		return predict.Clients{}, fmt.Errorf("concurrency must be a whole number from 0 to %d, not %s", MaxRows, v.Brief())
	}
	return predict.Clients{Concurrency: int(v.Number())}, nil
}

// One request's latency jumps by a whole step when a coefficient moves a little, which says nothing of the
// trend. Averages over bins do.
const (
	requestsPerBin = 10
	maxBins        = 16
)

// binRequests bins each measure twice: by arrival, which tells loads apart, and by prompt length.
func (r *Run) binRequests(inputTokens func(observation int32) int32) {
	for _, m := range []measure{ttft, tpot, e2e} {
		var byArrival []int32
		for k, o := range r.observations {
			if o.measure == m && o.split == Train {
				byArrival = append(byArrival, int32(k))
			}
		}
		n := len(byArrival)
		byLength := slices.Clone(byArrival)
		slices.SortStableFunc(byLength, func(a, b int32) int { return cmp.Compare(inputTokens(a), inputTokens(b)) })
		bins := min(n, max(n/requestsPerBin, 3), maxBins)
		for _, order := range [][]int32{byArrival, byLength} {
			for i := range bins {
				r.bins = append(r.bins, bin{m, order[i*n/bins : (i+1)*n/bins]})
			}
		}
	}
}
