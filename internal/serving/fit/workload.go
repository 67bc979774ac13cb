package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// workloadOf returns the requests behind a results row.
func (rd *Reader) workloadOf(ctx context.Context, row table.Record, closedLoop bool) (t *table.Table, err error) {
	t = rd.Trace
	if t == nil {
		t, err = describedWorkload(ctx, row, closedLoop)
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

// describedWorkload makes the one that a benchmark's row describes, with Poisson arrivals.
func describedWorkload(ctx context.Context, row table.Record, closedLoop bool) (*table.Table, error) {
	number := func(name string) float64 { return row.Get(name).Number() }
	perRequest := func(what string) float64 {
		return firstNumber(number(what+"_tokens"), number(what+"_tokens_mean"), number("reported_"+what+"_sum")/number("completed"))
	}
	var missing error
	whole := func(v, least float64, what string) float64 {
		v = math.Round(v)
		if !(v >= least && v <= maxDescribed) && missing == nil {
			missing = fmt.Errorf("without a trace, a results row needs %s from %g to %d", what, least, maxDescribed)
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
	inputs, err := lengths(own, row.Get(spreadColumn))
	err = cmp.Or(missing, err)
	if err != nil {
		return nil, err
	}
	outputs, _ := lengths(output, row.Get(spreadColumn))

	recipe := workload.Recipe{
		Arrivals:     workload.Arrivals{Process: "poisson", Burst: 1, Rate: rate, Requests: int(requests)},
		InputTokens:  inputs,
		OutputTokens: outputs,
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

// spreadColumn says how the lengths of a benchmark's requests vary.
const spreadColumn = "length_spread"

// maxDescribed bounds each count that describes a workload.
const maxDescribed = 1_000_000

// lengths returns a distribution with that mean. A spread r is uniform from r to 100% of the nominal length, as
// benchmark tools draw them; sharegpt and eos stand for natural text. With none, the lengths are fixed.
func lengths(mean float64, spread table.Value) (*workload.Distribution, error) {
	text := strings.ToLower(strings.TrimSpace(spread.String()))
	if text == "sharegpt" || text == "eos" || text == "natural" {
		const longest = 5
		return &workload.Distribution{Name: "lognormal", Mean: &mean, Std: new(0.8 * mean), Max: new(longest * mean)}, nil
	}
	ratio, err := strconv.ParseFloat(cmp.Or(text, "1"), 64)
	if err != nil || !(ratio >= 0 && ratio <= 1) {
		return nil, fmt.Errorf("%s must be a number from 0 to 1, or natural, not %s", spreadColumn, spread.Brief())
	}
	if ratio == 1 {
		return &workload.Distribution{Name: "constant", Mean: &mean}, nil
	}
	nominal := 2 * mean / (1 + ratio)
	return &workload.Distribution{Name: "uniform", Min: new(max(1, math.Round(ratio*nominal))), Max: new(math.Round(nominal))}, nil
}

// allocate fills a pointer whose type has no name.
func allocate[T any](field **T) *T {
	*field = new(T)
	return *field
}
