package fit

import (
	"context"
	"math"
	"slices"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
)

// readResults makes a run of one row. It takes a TTFT, and a TPOT or else an E2E; means where there are any, or else medians.
func (rd *Reader) readResults(ctx context.Context, r *Run, p part) error {
	row := p.Record(0)
	failed, completed := row.Get("failed").Number(), row.Get("completed").Number()
	if rd.failed(r, firstNumber(row.Get("failure_rate").Number(), failed/(failed+completed))) {
		return nil
	}
	if partial := row.Get("partial"); partial.Valid && partial.Bool {
		r.LeftOut = "it was stopped early, so its latencies are partial; fit its requests instead"
		return nil
	}
	for _, choices := range [][]measure{{ttftMean, ttftMedian}, {tpotMean, e2eMean, tpotMedian, e2eMedian}} {
		for _, m := range choices {
			millis, err := figures(p.Table, m.String())
			if err != nil {
				return err
			}
			if r.observe(p.observation(0, m, millis[0])) {
				break
			}
		}
	}
	if len(r.observations) == 0 {
		return nil
	}
	r.binSingly()

	clients, err := clientsOf(row)
	if err != nil {
		return err
	}
	requests, err := rd.workloadOf(ctx, row, clients.Concurrency > 0)
	if err != nil {
		return err
	}
	if err := rd.count(requests.Len()); err != nil {
		return err
	}
	r.trace, err = predict.NewTrace(requests, clients)
	if err != nil {
		return err
	}
	r.isSummary = true
	r.predict = func(ctx context.Context, models []timing.Model) ([]float64, error) {
		outcomes, err := r.simulate(ctx, models, r.trace, sim.Observer{})
		if err != nil {
			return nil, err
		}
		return r.summarize(outcomes), nil
	}
	r.LeftOut = r.whyUnserved()
	return nil
}

// whyUnserved says why the run's config cannot serve its requests in simulation, or returns "".
func (r *Run) whyUnserved() string {
	if _, err := r.candidate.Cluster(fleet.ShippedTimer); err != nil {
		return "its config cannot be simulated: " + err.Error()
	}
	for i := range r.trace.Len() {
		if q := r.trace.At(i); int(q.InputTokens)+int(q.OutputTokens) > r.candidate.MaxModelLen {
			return r.refused(q).Error()
		}
	}
	return ""
}

func (r *Run) summarize(outcomes *metrics.Outcomes) []float64 {
	millis := make([]float64, len(r.observations))
	for k, o := range r.observations {
		values := outcomes.E2E
		switch o.measure {
		case ttftMean, ttftMedian:
			values = outcomes.TTFT
		case tpotMean, tpotMedian:
			values = outcomes.TPOT
		}
		values = slices.DeleteFunc(slices.Clone(values), math.IsNaN)
		switch {
		case len(values) == 0:
		case o.measure >= ttftMedian:
			millis[k] = stats.Quantiles(values, 0.5)[0]
		default:
			millis[k] = stats.Mean(values)
		}
	}
	return millis
}

// sample simulates the run, and returns its typical load.
func (r *Run) sample(ctx context.Context, samplers []*sampler) (typicalLoad, error) {
	var steps, sequences int64
	watch := sim.Observer{Steps: func(run sim.Steps) {
		if run.Prefills == 0 {
			steps += run.Count
			sequences += run.Count * run.Decodes
		}
	}}
	_, err := r.simulate(ctx, asModels(samplers), r.trace, watch)
	var input, output int64
	for i := range r.trace.Len() {
		q := r.trace.At(i)
		input += int64(q.InputTokens)
		output += int64(q.OutputTokens)
	}
	n, decodes := int64(r.trace.Len()), max(1, sequences/max(1, steps))
	return typicalLoad{decodeBatch(decodes, decodes*(input+output/2)/n, int64(r.deployments[0].Work().Window)), input / n}, err
}

// firstNumber returns the first that is not NaN.
func firstNumber(values ...float64) float64 {
	for _, v := range values {
		if !math.IsNaN(v) {
			return v
		}
	}
	return math.NaN()
}

// isCacheLimited reports whether the clients of a closed loop want more KV cache than the servers have.
func (r *Run) isCacheLimited() bool {
	cluster, err := r.candidate.Cluster(fleet.ShippedTimer)
	if err != nil || r.trace == nil {
		return false
	}
	pool := cluster.Main
	if cluster.Split() {
		pool = cluster.Decode
	}
	var tokens int64
	for i := range r.trace.Len() {
		tokens += int64(r.trace.At(i).InputTokens) + int64(r.trace.At(i).OutputTokens)
	}
	wanted := int64(r.trace.Concurrency) * (tokens/int64(r.trace.Len()) + pool.StateTokens)
	return wanted > pool.KVTokens*int64(pool.Replicas*max(1, pool.Ranks))
}
