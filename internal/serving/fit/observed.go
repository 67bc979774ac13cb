package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/studyrunner/studyrunner/internal/base/readable"
	"github.com/studyrunner/studyrunner/internal/serving/catalog"
	"github.com/studyrunner/studyrunner/internal/serving/fleet"
	"github.com/studyrunner/studyrunner/internal/serving/sim"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

const (
	// stretchRequests is enough for a rate to be the load, and not chance: about 6% of noise.
	stretchRequests = 300
	// loadLevels is how many runs the stretches of one model are pooled into, by their load.
	loadLevels = 8
	// A level is simulated on at most this many replicas, each at its observed rate, which is enough to show routing.
	mostSimulatedReplicas = 4
	// It lasts this many times as long as a request, so that filling up hardly counts, within these bounds on requests.
	simulatedLifetimes             = 40
	fewestSimulated, mostSimulated = 1000, 10_000
)

// stretch is some intervals, which together have a steady load.
type stretch []workload.Interval

func (s stretch) requests() (requests float64) {
	for _, row := range s {
		requests += row.Requests
	}
	return requests
}

// ratePerReplica is the mean over time.
func (s stretch) ratePerReplica() float64 {
	seconds := 0.0
	for _, row := range s {
		seconds += float64(row.DurationS * float64(row.Replicas))
	}
	return s.requests() / seconds
}

// load is in output tokens a second for each replica, which is what sets the size of a batch.
func (s stretch) load() float64 {
	return s.ratePerReplica() * workload.MeanOver(s, func(row *workload.Interval) float64 { return row.Output.Mean })
}

// readObserved makes a run for each level of load that a model's servers were observed under.
func (rd *Reader) readObserved(ctx context.Context, input string, t *table.Table) error {
	intervals, err := workload.ReadIntervals(t)
	if err != nil {
		return err
	}
	byModel := map[string]stretch{}
	for _, row := range intervals {
		byModel[row.Model] = append(byModel[row.Model], row)
	}
	before := len(rd.Runs)
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		config, err := rd.observedConfig(t, model, len(byModel))
		if err != nil {
			return err
		}
		var server Run
		if err := rd.configure(&server, config, nil); err != nil {
			return err
		}
		if server.candidate.Split() {
			return errors.New("the metrics of separate prefill and decode pools cannot be fitted, since each pool sees only a part of a request")
		}
		steady := steadyIntervals(byModel[model], server.candidate.Main, server.candidate.Engine)
		levels := levelsOf(steady)
		for _, level := range levels {
			if err := rd.readLevel(ctx, input, level, config, server.candidate.MaxModelLen); err != nil {
				return err
			}
		}
		rd.Notes = append(rd.Notes, fmt.Sprintf("%s: pooled %d of %s into %s of load, each taken to have Poisson arrivals",
			cmp.Or(model, "the metrics"), len(steady), readable.Count(len(byModel[model]), "interval"), readable.Count(len(levels), "level")))
	}
	if len(rd.Runs) == before {
		return errors.New("no interval has a rate, mean lengths and a latency")
	}
	return nil
}

// observedConfig finds the config that serves a model: the only one, or the one that has its name.
func (rd *Reader) observedConfig(t *table.Table, model string, models int) (table.Record, error) {
	configs := rd.Configs
	if configs == nil && t.Column("gpu") == nil {
		return nil, errors.New("metrics do not say what the servers are: give configs")
	} else if configs == nil {
		configs = t.Head(1)
	}
	var named []table.Record
	for i := range configs.Len() {
		row := configs.Record(i)
		isNamed := func(column string) bool { return strings.EqualFold(row.Get(column).Str, model) }
		if models == 1 && configs.Len() == 1 || slices.ContainsFunc([]string{fleet.NameColumn, "model", "model_id"}, isNamed) {
			named = append(named, row)
		}
	}
	if len(named) != 1 {
		return nil, fmt.Errorf("%d configs have the name or model %q, and one must: give just the config that is deployed, and observe or filter one model", len(named), model)
	}
	return named[0], nil
}

// steadyIntervals returns those that show a whole load and its latency, with their replicas counted as the config does.
func steadyIntervals(all stretch, pool fleet.Pool, engine catalog.Engine) stretch {
	isUsable := func(i int) bool {
		row := all[i]
		return row.Requests > 0 && row.DurationS > 0 && !row.Interpolated && row.Input.Mean > 0 && row.Output.Mean > 0 && (row.TPOTMs > 0 || row.TTFTMs > 0)
	}
	// Beside an idle interval, traffic may have filled only a part of this one.
	isEdge := func(i int) bool {
		return i > 0 && !(all[i-1].Requests > 0) || i+1 < len(all) && !(all[i+1].Requests > 0)
	}
	var usable, inner stretch
	for i, row := range all {
		if !isUsable(i) {
			continue
		}
		if row.Replicas == 0 {
			row.Replicas = int64(pool.Replicas)
		} else if engine == catalog.VLLM && row.Replicas%int64(pool.DP) == 0 && row.Replicas != int64(pool.Replicas) { // it reports each rank
			row.Replicas /= int64(pool.DP)
		}
		usable = append(usable, row)
		if !isEdge(i) {
			inner = append(inner, row)
		}
	}
	if inner.requests() < usable.requests()/2 {
		return usable
	}
	return inner
}

// levelsOf joins successive intervals into stretches, and pools those of like load. Each level has about as many requests.
func levelsOf(intervals stretch) []stretch {
	var stretches []stretch
	requests := math.Inf(1)
	for _, row := range intervals {
		if requests >= stretchRequests {
			stretches, requests = append(stretches, nil), 0
		}
		last := len(stretches) - 1
		stretches[last], requests = append(stretches[last], row), requests+row.Requests
	}
	if last := len(stretches) - 1; last > 0 && requests < stretchRequests/2 {
		stretches = append(stretches[:last-1], slices.Concat(stretches[last-1:]...))
	}
	slices.SortStableFunc(stretches, func(a, b stretch) int { return cmp.Compare(a.load(), b.load()) })
	levels := make([]stretch, loadLevels)
	total, below := intervals.requests(), 0.0
	for _, s := range stretches {
		level := min(loadLevels-1, int(loadLevels*(below+s.requests()/2)/total))
		levels[level], below = append(levels[level], s...), below+s.requests()
	}
	return slices.DeleteFunc(levels, func(level stretch) bool { return level == nil })
}

// readLevel reads a level as a results row, over requests with its lengths and cache reuse.
func (rd *Reader) readLevel(ctx context.Context, input string, level stretch, config table.Record, maxModelLen int) error {
	mean := func(figure func(*workload.Interval) float64) float64 { return workload.MeanOver(level, figure) }
	ttftMs := mean(func(row *workload.Interval) float64 { return row.TTFTMs })
	tpotMs := mean(func(row *workload.Interval) float64 { return row.TPOTMs })
	replicas := min(mostSimulatedReplicas, math.Round(mean(func(row *workload.Interval) float64 { return float64(row.Replicas) })))
	rate := level.ratePerReplica() * replicas

	one := *rd
	if one.Trace == nil {
		lifetimeS := firstNumber(tpotMs, 0) * mean(func(row *workload.Interval) float64 { return row.Output.Mean }) / 1000
		requests := min(mostSimulated, max(fewestSimulated, simulatedLifetimes*lifetimeS*rate))
		recipe := workload.Recipe{Arrivals: workload.Arrivals{Process: "poisson", Burst: 1, Rate: rate, Requests: int(requests)}}
		recipe.BlockTokens = 4 * sim.BlockTokens // the cache simulates blocks one by one
		trace, err := workload.GenerateObserved(ctx, recipe, level, 0)
		if err != nil {
			return err
		}
		// The server completed them all, but prompts and replies are drawn apart.
		fits := make([]bool, trace.Len())
		for i := range fits {
			fits[i] = trace.Column(workload.InputTokens).Ints[i]+trace.Column(workload.OutputTokens).Ints[i] <= int64(maxModelLen)
		}
		one.Trace = trace.Filter(fits, true)
	}
	config = slices.DeleteFunc(slices.Clone(config), func(cell table.Cell) bool { return cell.Name == "spare_replicas" || cell.Name == "autoscale" })
	config.Set("replicas", table.IntValue(int64(replicas)))
	var err error
	one.Configs, err = table.FromRecords(config)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s at %s requests a second for each replica", cmp.Or(level[0].Model, "the metrics"), readable.Number(level.ratePerReplica()))
	err = one.Read(ctx, input, table.New(
		table.NewStrings("run", []string{name}), table.NewStrings("split", []string{"train"}), table.NewFloats("rate", []float64{rate}),
		table.NewFloatsOrNull(ttftMean.String(), []float64{ttftMs}), table.NewFloatsOrNull(tpotMean.String(), []float64{tpotMs}),
	))
	if err != nil {
		return err
	}
	one.Runs[len(one.Runs)-1].Name = name
	rd.Runs, rd.rows = one.Runs, one.rows
	return nil
}
