package fit

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/studyrunner/studyrunner/internal/base/stats"
	"github.com/studyrunner/studyrunner/internal/decide/metrics"
	"github.com/studyrunner/studyrunner/internal/serving/predict"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/serving/timing"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// readResults makes a run of one row. Its latencies are the means, or else the medians.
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
	for _, choices := range [][]measure{{ttftMean, ttftMedian}, {e2eMean, e2eMedian}} {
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
	trace, err := predict.NewTrace(requests, clients)
	r.predict = func(ctx context.Context, model *timing.Datasheet) ([]float64, error) {
		outcomes, err := r.simulate(ctx, model, trace)
		if err != nil {
			return nil, err
		}
		return r.summarize(outcomes, trace)
	}
	return err
}

func (r *Run) summarize(outcomes *metrics.Outcomes, trace *predict.Trace) ([]float64, error) {
	firsts, lasts := make([]float64, 0, outcomes.Len()), make([]float64, 0, outcomes.Len())
	for i, status := range outcomes.Status {
		if status == metrics.OK {
			firsts, lasts = append(firsts, outcomes.TTFT[i]), append(lasts, outcomes.E2E[i])
		}
	}
	if len(firsts) == 0 {
		return nil, r.refused(trace.Requests.At(0))
	}
	millis := make([]float64, len(r.observations))
	for k, o := range r.observations {
		values := lasts
		if o.measure == ttftMean || o.measure == ttftMedian {
			values = firsts
		}
		millis[k] = stats.Mean(values)
		if o.measure == ttftMedian || o.measure == e2eMedian {
			millis[k] = stats.Quantiles(values, 0.5)[0]
		}
	}
	return millis, nil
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

// workloadOf returns the requests behind a results row.
func (rd *Reader) workloadOf(ctx context.Context, row table.Record, closedLoop bool) (t *table.Table, err error) {
	t = rd.Trace
	if t == nil {
		t, err = imagine(ctx, row, closedLoop)
		if err != nil {
			return nil, err
		}
	} else if threshold := row.Get("threshold").Number(); threshold > 0 {
		t = workload.NewSampler(t, 0).At(threshold)
	}
	speedup := row.Get("speedup").Number()
	if rate := row.Get("rate").Number(); rate > 0 && !math.IsInf(rate, 1) && !closedLoop && t.Len() > 1 {
		speedup, err = workload.SpeedupFor(t, rate)
		if err != nil {
			return nil, err
		}
	} else if rd.Trace == nil || !(speedup > 0) {
		return t, nil
	}
	return workload.Speedup(t, speedup)
}

// imagine makes the workload that a benchmark's row describes: Poisson arrivals and fixed lengths.
func imagine(ctx context.Context, row table.Record, closedLoop bool) (*table.Table, error) {
	number := func(name string) float64 { return row.Get(name).Number() }
	perRequest := func(what string) float64 {
		return firstNumber(number(what+"_tokens"), number(what+"_tokens_mean"), number("reported_"+what+"_sum")/number("completed"))
	}
	var missing error
	whole := func(v, least float64, what string) float64 {
		v = math.Round(v)
		if !(v >= least && v <= MaxRows) && missing == nil {
			missing = fmt.Errorf("without a trace, a results row needs %s from %g to %d", what, least, MaxRows)
		}
		return v
	}
	rate := number("rate")
	if !(rate > 0) && !closedLoop {
		return nil, errors.New("without a trace, a results row needs a rate above 0 or a concurrency")
	}
	requests := whole(firstNumber(number("requests"), rate*number("duration_s"), number("completed")), 1, "requests, or rate times duration_s,")
	input, output := whole(perRequest("input"), 1, "input_tokens"), whole(perRequest("output"), 1, "output_tokens")
	shared := whole(firstNumber(number("system_prompt_tokens"), 0), 0, "a system_prompt_tokens")
	systemPrompts := whole(firstNumber(number("system_prompts"), 1), 1, "a system_prompts")
	prompts := whole(firstNumber(number("prompts"), 0), 0, "a prompts")
	own := whole(input-shared, 1, "input_tokens less system_prompt_tokens")
	if missing != nil {
		return nil, missing
	}

	recipe := workload.Recipe{
		Arrivals:     workload.Arrivals{Process: "poisson", Burst: 1, Rate: rate, Requests: int(requests)},
		InputTokens:  &workload.Distribution{Name: "constant", Mean: &own},
		OutputTokens: &workload.Distribution{Name: "constant", Mean: &output},
	}
	// The largest pieces that keep a system prompt apart, since the cache simulates them one by one.
	recipe.BlockTokens = int64(shared) / sim.BlockTokens * sim.BlockTokens
	if recipe.BlockTokens == 0 {
		recipe.BlockTokens = 8 * sim.BlockTokens
	}
	if closedLoop || math.IsInf(rate, 1) {
		recipe.Process, recipe.Rate = "at_once", 0
	}
	if shared > 0 {
		prefix := allocate(&recipe.Prefix)
		prefix.Tokens, prefix.Count, prefix.Share = int64(shared), int(systemPrompts), 1
	}
	if prompts > 0 {
		pool := allocate(&recipe.Pool)
		pool.Prompts, pool.InOrder = int(prompts), true
	}
	// A fixed seed, so that a profile depends on the measurements alone.
	return workload.Generate(ctx, recipe, nil, 0)
}

// allocate fills a pointer whose type has no name.
func allocate[T any](field **T) *T {
	*field = new(T)
	return *field
}
