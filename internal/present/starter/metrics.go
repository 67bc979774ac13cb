package starter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/studyrunner/studyrunner/internal/live/telemetry"
	"github.com/studyrunner/studyrunner/internal/traffic/workload"
	"github.com/studyrunner/studyrunner/pipeline/table"
)

// blocksInPrompt bounds the blocks of a mean prompt, and so the memory of a generated trace.
const blocksInPrompt = 100

// observed holds what the template needs of metrics. Its lines are YAML already.
type observed struct {
	ObserveOptions, GenerateOptions []string
	IsServer                        bool
	// Where keeps the busiest stretch of the busiest model.
	Where string
}

// describeMetrics chooses the intervals to size a fleet for, and goes on as for a trace that is generated from them.
func (s *study) describeMetrics(ctx context.Context, metrics *Trace) error {
	intervals, err := workload.ReadIntervals(metrics.Table)
	if err != nil {
		return err
	}
	intervals, models := ofBusiestModel(intervals)
	if len(intervals) == 0 {
		return errors.New("the metrics show no requests")
	}
	intervals = busiestStretch(intervals)
	first, last := intervals[0], intervals[len(intervals)-1]
	o := &observed{ObserveOptions: observeOptions(metrics.Metrics), IsServer: metrics.Metrics.URL != ""}
	o.Where = fmt.Sprintf("start_s >= %s && start_s <= %s", decimal(first.StartS), decimal(last.StartS))
	if models > 1 {
		o.Where += " && (model ?? \"\") == " + strconv.Quote(first.Model)
	}
	o.Where = quote(o.Where)

	recipe := workload.Recipe{Arrivals: workload.Arrivals{Process: "poisson", Burst: 1, Requests: mostRequests}}
	recipe.BlockTokens = 16
	prompt := workload.MeanOver(intervals, func(row *workload.Interval) float64 { return row.Input.Mean })
	for float64(recipe.BlockTokens*blocksInPrompt) < prompt {
		recipe.BlockTokens *= 2
	}
	if math.IsNaN(first.DurationS) {
		recipe.Rate, recipe.Requests = drawnRate, drawnRequests
		o.GenerateOptions = append(o.GenerateOptions, "rate: "+decimal(drawnRate)+" # a placeholder: one scrape shows no rate")
	}
	o.GenerateOptions = append(o.GenerateOptions, fmt.Sprint("requests: ", recipe.Requests, " # at most"), fmt.Sprint("block_tokens: ", recipe.BlockTokens))
	trace, err := workload.GenerateObserved(ctx, recipe, intervals, 0)
	if err != nil {
		return err
	}
	path := metrics.Path
	if o.IsServer {
		path = "production"
	}
	if err := s.describe(&Trace{Path: filepath.ToSlash(path), Table: trace}); err != nil {
		return err
	}
	s.Observed, s.Dropped, s.Guessed = o, "", recipe.SetsRate() // the study draws other lengths
	return nil
}

// ofBusiestModel returns that model's intervals with requests, and how many models there are.
func ofBusiestModel(intervals []workload.Interval) ([]workload.Interval, int) {
	requests := map[string]float64{}
	for _, row := range intervals {
		if row.Requests > 0 {
			requests[row.Model] += row.Requests
		}
	}
	busiest := ""
	for _, model := range slices.Sorted(maps.Keys(requests)) {
		if requests[model] > requests[busiest] {
			busiest = model
		}
	}
	return slices.DeleteFunc(intervals, func(row workload.Interval) bool { return row.Model != busiest || !(row.Requests > 0) }), len(requests)
}

// busiestStretch grows a stretch around the interval with the most tokens a second, up to mostRequests.
func busiestStretch(intervals []workload.Interval) []workload.Interval {
	load := func(i int) float64 {
		if i < 0 || i == len(intervals) {
			return -1
		}
		row := intervals[i]
		if tokens := row.Requests * (row.Input.Mean + row.Output.Mean) / row.DurationS; tokens > 0 {
			return tokens
		}
		return 0
	}
	from := 0
	for i := range intervals {
		if load(i) > load(from) {
			from = i
		}
	}
	to, requests := from+1, intervals[from].Requests
	for to-from < len(intervals) {
		next := to
		if load(from-1) > load(to) {
			next = from - 1
		}
		requests += intervals[next].Requests
		if requests > mostRequests {
			break
		}
		from, to = min(from, next), max(to, next+1)
	}
	return intervals[from:to]
}

func observeOptions(o *telemetry.Options) (lines []string) {
	var selector table.Value
	_ = selector.UnmarshalJSON(o.Selector) // none leaves it null
	for _, option := range [][2]string{
		{"url", o.URL}, {"api_key_env", o.APIKeyEnv}, {"selector", selector.String()}, {"from", o.From.String()}, {"to", o.To.String()},
	} {
		if option[1] != "" {
			lines = append(lines, option[0]+": "+quote(option[1]))
		}
	}
	if o.StepS > 0 {
		lines = append(lines, "step_s: "+decimal(o.StepS))
	}
	if o.URL != "" {
		lines = append(lines, "reuse: true # the range is over, so what was read once stands")
	}
	return lines
}
